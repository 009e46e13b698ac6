"""ClusterFactory: makes, finds and removes sandboxes on the nodes of a Ray cluster."""

import builtins
import copy
import dataclasses
import os
import pickle
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, overload

from ray.util.placement_group import PlacementGroup

from hutch import SandboxConfig
from hutch._config import to_native
from hutch._encoding import encode_label_filter, encode_name
from hutch._errors import Error, InvalidArgumentError, logged
from hutch._handles import Handle
from hutch._steps import Steps, block_on, waits
from hutch.cluster import _copies
from hutch.cluster._directory import Directory
from hutch.cluster._membership import connect, job_namespace
from hutch.cluster._nodes import start_actor
from hutch.cluster._peer import NodeLostError, Peer, until_done
from hutch.cluster._records import CALLERS_FILES, Limits, Order, Placement, Reference
from hutch.cluster._sandbox import ClusterSandbox
from hutch.cluster._stores import ClusterSessions, ClusterVaults
from hutch.cluster._tunnels import close_tunnels

_HEAD = "node:__internal_head__"
# A factory looks for sandboxes that are gone when it has this many more than twice those it had.
_PRUNING_MARGIN = 64

#: The sandboxes that were found, and the ids of those that were not on their node.
_Listing = tuple[list[Reference], list[str]]


@dataclass(frozen=True)
class _Scheduling:
    """The keywords of `open`, which `run` and `create` take too."""

    resources: Mapping[str, float] | None = None
    label_selector: Mapping[str, str] | None = None
    placement_group: PlacementGroup | None = None
    bundle_index: int = -1
    queue_timeout: float | None = 300.0

    def __post_init__(self) -> None:
        resources = self.resources or {}
        _refuse_if(resources.keys() & {"CPU", "memory"}, "use cpus and mem_limit, not resources")
        _refuse_if(not all(n >= 0 for n in resources.values()), "a resource cannot be negative")
        _refuse_if(not (self.queue_timeout or 0) >= 0, "queue_timeout cannot be negative")
        _refuse_if(
            self.bundle_index != -1 and not self.placement_group, "there is no placement_group"
        )

    @property
    def placement(self) -> Placement:
        group = self.placement_group.id.hex() if self.placement_group else ""
        given = dict(self.resources or {}), dict(self.label_selector or {})
        return Placement(*given, group, self.bundle_index)


class ClusterFactory(Handle):
    """As SandboxFactory, for a Ray cluster. It is thread-safe, and can be passed to tasks.

    Leaving a `with` block removes the sandboxes that `run` and `create` returned, and their forks.
    """

    _instance: ClassVar["ClusterFactory | None"] = None
    _instance_lock: ClassVar[threading.Lock] = threading.Lock()

    def __init__(self, directory: Peer, config: SandboxConfig, scheduling: _Scheduling) -> None:
        if not isinstance(directory, Peer):
            raise TypeError("a ClusterFactory is made by its get_instance or open")
        self._directory = directory
        self._config = config
        self._pickled_config = pickle.dumps(config)
        self._scheduling = scheduling
        self._lock = threading.Lock()
        self._sandboxes = weakref.WeakValueDictionary[str, ClusterSandbox]()
        self._own: set[str] = set()
        self._prune_at = _PRUNING_MARGIN

    @classmethod
    def open(
        cls,
        config: SandboxConfig,
        *,
        namespace: str | None = None,
        resources: Mapping[str, float] | None = None,
        label_selector: Mapping[str, str] | None = None,
        placement_group: PlacementGroup | None = None,
        bundle_index: int = -1,
        queue_timeout: float | None = 300.0,
    ) -> "ClusterFactory":
        """Joins the cluster, unless the program has called `ray.init`. Raises hutch.Error.

        `namespace` is by default the job's, or "hutch" if that has none. A sandbox waits for room
        for at most `queue_timeout` seconds. The other keywords mean what they do for Ray's tasks.
        """
        scheduling = _Scheduling(
            resources, label_selector, placement_group, bundle_index, queue_timeout
        )
        config = SandboxConfig(**_checked(config, vars(config)))
        connect()
        directory = Peer(namespace or job_namespace())
        start_actor(Directory, directory, resources={_HEAD: 0.0001})
        directory.forget()
        return cls(directory, config, scheduling)

    @classmethod
    def get_instance(cls, config: SandboxConfig | None = None) -> "ClusterFactory":
        """The process-wide factory. Only the config of the first call that succeeds counts."""
        with ClusterFactory._instance_lock:
            if ClusterFactory._instance is None:
                _refuse_if(config is None, "the first call of get_instance needs a config")
                ClusterFactory._instance = cls.open(config or SandboxConfig())
            return ClusterFactory._instance

    @property
    def config(self) -> SandboxConfig:
        """A copy of the factory's config."""
        return copy.deepcopy(self._config)

    @property
    def vaults(self) -> ClusterVaults:
        """The VaultStore of the namespace."""
        return ClusterVaults(self._directory)

    @property
    def sessions(self) -> ClusterSessions:
        """The SessionStore of the namespace."""
        return ClusterSessions(self._directory)

    @overload
    def run(
        self, session_id: str, host_port: int | None = None, *, check: Literal[True], **fields: Any
    ) -> ClusterSandbox: ...
    @overload
    def run(
        self, session_id: str, host_port: int | None = None, *, check: bool = False, **fields: Any
    ) -> ClusterSandbox | None: ...
    @waits
    def run(
        self, session_id: str, host_port: int | None = None, *, check: bool = False, **fields: Any
    ) -> Steps[ClusterSandbox | None]:
        """As `SandboxFactory.run`. It also takes the keywords of `open`, but for `namespace`."""
        return self._make("run", session_id, host_port, check, fields)

    @overload
    def create(
        self, session_id: str, host_port: int | None = None, *, check: Literal[True], **fields: Any
    ) -> ClusterSandbox: ...
    @overload
    def create(
        self, session_id: str, host_port: int | None = None, *, check: bool = False, **fields: Any
    ) -> ClusterSandbox | None: ...
    @waits
    def create(
        self, session_id: str, host_port: int | None = None, *, check: bool = False, **fields: Any
    ) -> Steps[ClusterSandbox | None]:
        """As `run`, but starts nothing. It has its reservation already."""
        return self._make("create", session_id, host_port, check, fields)

    @waits
    def get(self, session_id: str) -> Steps[ClusterSandbox | None]:
        """The session's sandbox, whichever driver made it, or None. A container id will do too."""
        encode_name(session_id)
        found = yield from self._directory.call("get", session_id)
        return None if found is None else self._wrap(found)

    @waits
    def remove(self, session_id: str, purge: bool = False) -> Steps[bool]:
        """Deletes a session's sandbox, and with `purge` its workspace too. Never raises."""
        with logged(f"remove {session_id!r}", Exception):
            container_id = yield from self._directory.call("remove", session_id, bool(purge))
            close_tunnels(container_id)
            self._disown(container_id)
            return True
        return False

    @waits
    def list(
        self, all: bool = False, *, labels: Mapping[str, str] | None = None
    ) -> Steps[builtins.list[ClusterSandbox]]:
        """What is left of this factory's sandboxes and their forks, or `all` of the namespace's.

        Each must have all of `labels`.
        """
        with logged("list sandboxes"):
            return (yield from self._list(all, labels))
        return []

    def __enter__(self) -> "ClusterFactory":
        return self

    def __exit__(self, *exception: object) -> None:
        with ExitStack() as removals:
            for reference in block_on(self._locate(self._own)):
                removals.enter_context(self._wrap(reference))

    def __reduce__(self) -> tuple[object, ...]:
        return ClusterFactory, (self._directory, self._config, self._scheduling)

    def _list(
        self, all: bool, labels: Mapping[str, str] | None
    ) -> Steps[builtins.list[ClusterSandbox]]:
        wanted = {os.fsdecode(k): os.fsdecode(v) for k, v in encode_label_filter(labels).items()}
        if all:
            agents = yield from self._directory.call("agents")
            found, _ = yield from _list_on(dict.fromkeys(agents), wanted)
        else:
            found, absent = yield from self._list_these(self._own, wanted)
            # They may have moved since the directory answered.
            found += (yield from self._list_these(absent, wanted))[0]
        # One that is moving is on two nodes for a moment.
        return [self._wrap(one) for one in {one.container_id: one for one in found}.values()]

    def _list_these(
        self, container_ids: Iterable[str], labels: Mapping[str, str]
    ) -> Steps[_Listing]:
        homes = defaultdict[Peer, builtins.list[str]](builtins.list)
        for reference in (yield from self._locate(container_ids)):
            homes[reference.agent].append(reference.container_id)
        return (yield from _list_on(homes, labels))

    def _locate(self, container_ids: Iterable[str]) -> Steps[builtins.list[Reference]]:
        """Asks the directory where its own sandboxes are, and forgets those that are gone."""
        with self._lock:
            asked = builtins.list(container_ids)
        found: builtins.list[Reference] = (
            (yield from self._directory.call("references", asked)) if asked else []
        )
        with self._lock:
            self._own -= set(asked) - {reference.container_id for reference in found}
            self._prune_at = 2 * len(self._own) + _PRUNING_MARGIN
        return found

    def _make(
        self,
        action: str,
        session_id: str,
        host_port: int | None,
        check: bool,
        overrides: dict[str, Any],
    ) -> Steps[ClusterSandbox | None]:
        encode_name(session_id)
        given = {name: overrides.pop(name) for name in vars(self._scheduling) if name in overrides}
        wanted = dataclasses.replace(self._config, **overrides) if overrides else self._config
        with nullcontext() if check else logged(f"{action} {session_id!r}"), ExitStack() as stages:
            scheduling = (
                dataclasses.replace(self._scheduling, **given) if given else self._scheduling
            )
            overrides = _checked(wanted, overrides) if overrides else {}
            for name in CALLERS_FILES:
                if files := getattr(wanted, name):
                    overrides[name] = [self._stage(name, file, stages) for file in files]
            placement, timeout = scheduling.placement, scheduling.queue_timeout
            order = Order(
                action, session_id, host_port, self._pickled_config, overrides, placement, timeout
            )
            made = yield from self._directory.call("make", order)
            return (yield from self._adopt(made))
        return None

    def _stage(self, field: str, entry: Any, stages: ExitStack) -> tuple[str, Path]:
        """The node is not known yet, so the files wait at the directory."""
        name, equals, path = "", "", os.fspath(entry)
        if field != "uploads" and "=" in path.partition("/")[0]:
            name, equals, path = path.partition("=")
        stage = stages.enter_context(_copies.stage_on(self._directory))
        staged = stage / _copies.name_of(path)
        _copies.put(self._directory, path, staged, {})
        return name + equals, staged

    def _adopt(self, reference: Reference) -> Steps[ClusterSandbox]:
        # A ttl or another process removes a sandbox without telling this factory.
        with self._lock:
            self._own.add(reference.container_id)
            if is_due := len(self._own) >= self._prune_at:
                self._prune_at *= 2
        if is_due:
            with suppress(Error):
                yield from self._locate(self._own)
        return self._wrap(reference)

    def _disown(self, container_id: str) -> None:
        with self._lock:
            self._own.discard(container_id)

    def _wrap(self, reference: Reference) -> ClusterSandbox:
        """One sandbox has one object, which remembers the commands that it started."""
        made = ClusterSandbox(reference, self._scheduling.queue_timeout, self)
        with self._lock:
            sandbox = self._sandboxes.setdefault(reference.container_id, made)
        sandbox._reference = reference
        return sandbox


def _list_on(homes: Mapping[Peer, list[str] | None], labels: Mapping[str, str]) -> Steps[_Listing]:
    """Asks each agent for the sandboxes with these container ids, or with None for all."""
    replies = []
    for agent, container_ids in homes.items():
        with suppress(NodeLostError):
            replies.append((agent, agent.submit("list", labels, container_ids)))
    found, absent = [], []
    for agent, reply in replies:
        with suppress(NodeLostError):
            here, not_here = agent.result_of((yield from until_done(reply)))
            found += here
            absent += not_here
    return found, absent


def _checked(config: SandboxConfig, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Checks what does not depend on a node, and returns a copy of `fields` that can be pickled."""
    to_native(config)
    Limits.of(config)
    _refuse_if(config.root, "each node chooses its own store, by $HUTCH_ROOT; leave out root")
    return {
        name: copy.deepcopy(dict(value) if isinstance(value, Mapping) else value)
        for name, value in fields.items()
        if name != "root"
    }


def _refuse_if(condition: object, message: str) -> None:
    if condition:
        raise InvalidArgumentError(message)
