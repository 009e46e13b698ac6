"""SandboxFactory: makes, finds and removes sandboxes."""

import builtins
import dataclasses
import threading
import weakref
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from typing import Any, ClassVar, Literal, overload

from hutch import _native
from hutch._config import from_native, to_native
from hutch._encoding import encode_label_filter, encode_name
from hutch._errors import logged
from hutch._handles import Handle
from hutch._references import refer_to_factory
from hutch._sandbox import Sandbox
from hutch._settings import SandboxConfig
from hutch._steps import if_cancelled


class SandboxFactory(Handle):
    """Makes sandboxes from one config. Every method is thread-safe.

    Leaving a `with` block removes the sandboxes that `run` and `create` returned, and their forks.
    """

    _instance: ClassVar["SandboxFactory | None"] = None
    _instance_lock: ClassVar[threading.Lock] = threading.Lock()

    def __init__(self, native: _native.SandboxFactory) -> None:
        if not isinstance(native, _native.SandboxFactory):
            raise TypeError("a SandboxFactory is made by its get_instance or open")
        self.__setstate__(native)

    def __getstate__(self) -> _native.SandboxFactory:
        return refer_to_factory(self._native)

    def __setstate__(self, native: _native.SandboxFactory) -> None:
        self._native = native
        self._lock = threading.Lock()
        self._sandboxes = weakref.WeakValueDictionary[str, Sandbox]()

    @classmethod
    def get_instance(cls, config: SandboxConfig | None = None) -> "SandboxFactory":
        """The process-wide factory. Only the config of the first call that succeeds counts.

        Raises ValueError if that call has no config, and hutch.Error if the set-up fails.
        """
        with SandboxFactory._instance_lock:
            if SandboxFactory._instance is None:
                native = None if config is None else to_native(config)
                SandboxFactory._instance = cls(_native.SandboxFactory.get_instance(native))
            return SandboxFactory._instance

    @classmethod
    def open(cls, config: SandboxConfig) -> "SandboxFactory":
        """An independent factory. Pulls the image if the store lacks it. Raises hutch.Error."""
        return cls(_native.SandboxFactory.open(to_native(config)))

    @property
    def config(self) -> SandboxConfig:
        """A copy of the factory's config."""
        return from_native(self._native.config())

    @overload
    def run(
        self, session_id: str, host_port: int | None = None, *, check: Literal[True], **fields: Any
    ) -> Sandbox: ...
    @overload
    def run(
        self, session_id: str, host_port: int | None = None, *, check: bool = False, **fields: Any
    ) -> Sandbox | None: ...
    def run(
        self, session_id: str, host_port: int | None = None, *, check: bool = False, **fields: Any
    ) -> Sandbox | None:
        """Starts a sandbox. On failure, logs the reason and returns None, or with `check` raises.

        `fields` override those of the config for this session. `host_port` turns networking on
        and publishes `vnc_port` there; 0 picks a free port.

        A known id gives the existing sandbox, started again if it had stopped. If this call
        asks for something else than the one that made it, it fails and names the field.
        """
        return self._make("run", session_id, host_port, check, fields)

    @overload
    def create(
        self, session_id: str, host_port: int | None = None, *, check: Literal[True], **fields: Any
    ) -> Sandbox: ...
    @overload
    def create(
        self, session_id: str, host_port: int | None = None, *, check: bool = False, **fields: Any
    ) -> Sandbox | None: ...
    def create(
        self, session_id: str, host_port: int | None = None, *, check: bool = False, **fields: Any
    ) -> Sandbox | None:
        """As `run`, but starts nothing. Files can be copied in before `Sandbox.start`."""
        return self._make("create", session_id, host_port, check, fields)

    def get(self, session_id: str) -> Sandbox | None:
        """The session's sandbox, whatever its settings and status, or None if there is none.

        A container id will do too. Any other failure raises hutch.Error.
        """
        native = self._native.get(encode_name(session_id))
        return None if native is None else self._wrap(native)

    def remove(self, session_id: str, purge: bool = False) -> bool:
        """Stops a session's sandbox and deletes it. Never raises.

        `purge` also deletes its workspace, even if that is all that is left of it.
        """
        with logged(f"remove {session_id!r}", Exception):
            self._native.remove(encode_name(session_id), bool(purge))
            return True
        return False

    def list(
        self, all: bool = False, *, labels: Mapping[str, str] | None = None
    ) -> builtins.list[Sandbox]:
        """What still exists of this factory's sandboxes and their forks, or `all` of the store's.

        Each must have all of `labels`.
        """
        with logged("list sandboxes"):
            found = self._native.list(bool(all), encode_label_filter(labels))
            return [self._wrap(native) for native in found]
        return []

    def __enter__(self) -> "SandboxFactory":
        return self

    def __exit__(self, *exception: object) -> None:
        with ExitStack() as removals:
            # Not by `list`, which would hide a failure.
            for native in self._native.list(False, {}):
                removals.enter_context(self._wrap(native))

    def _make(
        self,
        action: Literal["run", "create"],
        session_id: str,
        host_port: int | None,
        check: bool,
        overrides: dict[str, Any],
    ) -> Sandbox | None:
        config = to_native(dataclasses.replace(self.config, **overrides)) if overrides else None
        make = self._native.run if action == "run" else self._native.create
        with nullcontext() if check else logged(f"{action} {session_id!r}"):
            return self._wrap(make(encode_name(session_id), host_port, config))
        return None

    def _wrap(self, native: _native.Sandbox) -> Sandbox:
        """One sandbox has one object, which remembers the commands that it started."""
        if native.is_new:
            if_cancelled(native.discard)
        with self._lock:
            return self._sandboxes.setdefault(native.container_id, Sandbox(native, self._wrap))
