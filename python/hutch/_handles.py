"""The bases of the classes whose methods block."""

from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

from hutch import _native
from hutch._unattended import UnattendedCommands


class Handle:
    """Refers to something outside this program. `hutch.aio` has a twin of each such class."""


class SandboxCalls(Handle):
    """Some of the methods of Sandbox, which derives from each of these classes."""

    _native: _native.Sandbox
    _unattended: UnattendedCommands


class _HasName(Protocol):
    @property
    def name(self) -> str: ...


Native = TypeVar("Native", bound=_HasName)


class Named(Handle, Generic[Native]):
    """Something in a sandbox that any process can find by its name, as a pickle of it does."""

    def __init__(self, sandbox: SandboxCalls, native: Native) -> None:
        self._sandbox = sandbox
        self._name = native.name
        self._native = native

    @property
    def name(self) -> str:
        """By which any process can find it in its sandbox."""
        return self._name

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}

    def __repr__(self) -> str:
        return f"<hutch.{type(self).__name__} {self._name!r} of {self._sandbox!r}>"

    @cached_property
    def _native(self) -> Native:
        return self._find()

    def _find(self) -> Native:
        """Looks it up again, at the first call after it was unpickled."""
        raise NotImplementedError
