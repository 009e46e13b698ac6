"""What clients, the directory and the agents tell each other."""

import json
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from hutch import _native
from hutch._errors import InvalidArgumentError, NotFoundError
from hutch._sessions import Artifact
from hutch._settings import SandboxConfig
from hutch.cluster._membership import Client
from hutch.cluster._peer import Peer

#: The annotation that holds a sandbox's `Note`.
NOTE = "hutch.cluster"
#: The fields of a config that name files of the caller.
CALLERS_FILES = ("uploads", "skills", "plugins")
LIMIT_FIELDS = frozenset({"mem_limit", "cpus", "cpu_quota", "cpu_period"})


class ElsewhereError(NotFoundError):
    """The agent lacks the sandbox. The directory knows whether it has moved."""


@dataclass(frozen=True)
class Placement:
    """Where a sandbox may be, and what it reserves beside its limits."""

    resources: Mapping[str, float] = field(default_factory=dict)
    label_selector: Mapping[str, str] = field(default_factory=dict)
    #: The id of a placement group.
    group: str = ""
    bundle_index: int = -1


@dataclass(frozen=True)
class Note:
    """Kept with a sandbox, so that an actor that has restarted knows it again."""

    placement: Placement
    #: Its end removes the sandbox. The local `remove_on_exit` would follow the agent.
    owner: Client | None
    image_stores: Sequence[str]

    def encode(self) -> str:
        return json.dumps(self, default=vars)

    @staticmethod
    @lru_cache(maxsize=64)
    def decode(text: str) -> "Note":
        fields = json.loads(text)
        owner = fields["owner"] and Client(*fields["owner"])
        return Note(Placement(**fields["placement"]), owner, fields["image_stores"])


@dataclass(frozen=True)
class Limits:
    memory: int = 0
    cpu_quota: int = 0
    cpu_period: int = 100_000

    @property
    def cpus(self) -> float:
        return self.cpu_quota / self.cpu_period

    def changed(self, fields: Mapping[str, Any]) -> "Limits":
        """With the fields of a config or an update. The node checks them fully."""
        limits = replace(self, cpu_period=fields.get("cpu_period") or self.cpu_period)
        if "mem_limit" in fields:
            limits = replace(limits, memory=_bytes_of(fields["mem_limit"]))
        if fields.keys() & {"cpus", "cpu_quota"}:
            quota = fields.get("cpu_quota") or (fields.get("cpus") or 0) * limits.cpu_period
            limits = replace(limits, cpu_quota=max(round(quota), 0))
        return limits

    @staticmethod
    def of(config: SandboxConfig) -> "Limits":
        return Limits().changed({name: getattr(config, name) for name in LIMIT_FIELDS})


def _bytes_of(size: str | int | None) -> int:
    try:
        return 0 if size in (None, "", -1, "-1") else _native.size_in_bytes(str(size))
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"memory limit: {error}", error.code) from None


@dataclass(frozen=True)
class Reference:
    """Enough to find a sandbox from any process."""

    agent: Peer
    container_id: str
    session_id: str


@dataclass(frozen=True)
class Description:
    """What the directory needs to know of a sandbox."""

    reference: Reference
    limits: Limits
    placement: Placement
    has_workspace: bool
    vaults: set[str]
    is_moving: bool = False


@dataclass(frozen=True)
class Inventory:
    """All that an agent has."""

    agent: Peer
    sandboxes: list[Description]
    #: Their session ids.
    workspaces: list[str]
    artifacts: list[Artifact]
    #: The names of those that it has a copy of.
    vaults: set[str]


def vaults_in(names: Sequence[str], proxy: Mapping[str, Any] | None) -> set[str]:
    """The vaults that a sandbox needs: those that it names, and those of its proxy's secrets."""
    secrets = (proxy.get(key) for key in ("basic_auth", "client_certificate")) if proxy else ()
    return {*names, *(secret.partition("/")[0] for secret in secrets if secret)}


def vaults_of(config: SandboxConfig) -> set[str]:
    return vaults_in(config.vaults, vars(config.proxy) if config.proxy else None)


@lru_cache(maxsize=64)
def _config_in(pickled: bytes) -> SandboxConfig:
    config: SandboxConfig = pickle.loads(pickled)
    return config


@dataclass(frozen=True)
class Order:
    """A call of `run` or `create`."""

    action: str
    session_id: str
    host_port: int | None
    #: The factory pickles it once, and it is the key under which an agent keeps its own factory.
    pickled_config: bytes
    overrides: Mapping[str, Any]
    placement: Placement
    timeout: float | None

    @property
    def config(self) -> SandboxConfig:
        return _config_in(self.pickled_config)

    @property
    def wanted(self) -> SandboxConfig:
        return replace(self.config, **self.overrides) if self.overrides else self.config


@dataclass(frozen=True)
class Image:
    """The fields of a config that say which image it needs, and where to look first."""

    name: str
    stores: tuple[str, ...]

    @staticmethod
    def of(config: SandboxConfig) -> "Image":
        name = config.image_name
        if "@" not in name and ":" not in name.rpartition("/")[2]:
            name = f"{name}:{config.image_tag}"
        return Image(name, tuple(map(str, config.image_stores)))


class Started(NamedTuple):
    """A command. An output is its first bytes, and the stream that has the rest, if any."""

    pid: int | None
    #: As long as it runs.
    key: bytes | None
    #: If it has ended, or could not start.
    end: "Exit | None"
    stdin: bytes | None
    outputs: list[tuple[bytes, bytes | None] | None]
    #: The call started it, and so kills it if it is cancelled.
    is_new: bool


class Exit(NamedTuple):
    code: int
    signal: int
    timed_out: bool
    out_of_memory: bool
