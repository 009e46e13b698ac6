"""Sandbox, with the calls for its session. Its bases have the others, by topic."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from hutch import _native
from hutch._connectivity import Connectivity
from hutch._desktop import Desktop
from hutch._encoding import encode_name, encode_path
from hutch._errors import NotFoundError, logged
from hutch._exec import Exec
from hutch._files import Files
from hutch._jobs import Jobs
from hutch._kernels import Kernels
from hutch._lifecycle import Lifecycle
from hutch._references import refer_to_sandbox
from hutch._run import Run
from hutch._sessions import Artifact, FileChange, SkillInfo, SnapshotInfo
from hutch._shell import Shells
from hutch._steps import if_cancelled
from hutch._types import StrPath
from hutch._unattended import DEFAULT_WAIT, UnattendedCommands


class Sandbox(Connectivity, Desktop, Exec, Files, Jobs, Kernels, Lifecycle, Run, Shells):
    """A sandbox, made by a SandboxFactory. Every method is thread-safe.

    Dropping the object leaves the sandbox running. Leaving a `with` block removes it.

    A relative path in the sandbox starts at its working directory. A call that takes `wait` first
    gives the commands that nobody waits for that many seconds to finish their work, and fails if
    they have not.
    """

    def __init__(
        self, native: _native.Sandbox, wrap: Callable[[_native.Sandbox], "Sandbox"] | None = None
    ) -> None:
        if wrap is None:
            raise TypeError("a Sandbox is made by SandboxFactory.run")
        self._native = native
        self._wrap = wrap
        self._unattended = UnattendedCommands()

    @property
    def container_id(self) -> str:
        """64 hex digits."""
        return self._native.container_id

    @property
    def session_id(self) -> str:
        """The id that `SandboxFactory.run` was given."""
        return self._native.session_id

    def attach(self, host_path: StrPath) -> str:
        """Puts a copy of a file or tree in /mnt/agents/upload, and returns its path there.

        Raises hutch.Error.
        """
        return os.fsdecode(self._native.attach(encode_path(host_path)))

    def skills(self) -> list[SkillInfo]:
        """The versions of the skills that its session has, by name. Raises hutch.Error."""
        return self._native.skills()

    def save_artifact(
        self, container_path: StrPath, name: str = "", *, wait: float = DEFAULT_WAIT
    ) -> Artifact:
        """Keeps a regular file as the next version of `name`, by default the file's own.

        Raises hutch.Error.
        """
        path = self._await_file(container_path, wait)
        return self._native.save_artifact(path, encode_name(name))

    def fork(
        self, session_id: str, *, snapshot: str | None = None, wait: float = DEFAULT_WAIT
    ) -> "Sandbox":
        """Starts a new session with this one's settings, files and workspace, or a snapshot's.

        Processes are not copied, and published ports become free ones. Raises hutch.Error.
        """
        if snapshot is None:
            self._unattended.wait(self._native, wait)
        fork = self._native.fork(encode_name(session_id), _encode_snapshot(snapshot))
        if_cancelled(partial(_discard_fork, fork))
        return self._wrap(fork)

    def create_snapshot(self, name: str, *, wait: float = DEFAULT_WAIT) -> SnapshotInfo:
        """Keeps the files and the workspace, as long as the sandbox exists. Raises hutch.Error."""
        self._unattended.wait(self._native, wait)
        return self._native.create_snapshot(encode_name(name))

    def snapshots(self) -> list[SnapshotInfo]:
        """Oldest first. Raises hutch.Error."""
        return self._native.snapshots()

    def restore_snapshot(self, name: str) -> None:
        """Goes back to a snapshot. A running sandbox is killed and started. Raises hutch.Error."""
        self._native.restore_snapshot(encode_name(name))

    def remove_snapshot(self, name: str) -> None:
        """Raises hutch.Error."""
        self._native.remove_snapshot(encode_name(name))

    def diff(self, snapshot: str | None = None, *, wait: float = DEFAULT_WAIT) -> list[FileChange]:
        """How the files and workspace differ from a snapshot or the image. Raises hutch.Error."""
        self._unattended.wait(self._native, wait)
        return self._native.diff(_encode_snapshot(snapshot))

    def remove(self, *, volumes: bool = True) -> bool:
        """Stops the sandbox, with its stop signal and grace period, and then deletes it.

        Its anonymous volumes go too, unless `volumes` is false or another sandbox mounts them.
        """
        with logged(f"remove {self.session_id!r}"):
            self._native.remove(volumes)
            return True
        return False

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(NotFoundError):
            self._native.remove(True)

    def __reduce__(self) -> tuple[object, ...]:
        return _without_factory, (refer_to_sandbox(self._native),)

    def __repr__(self) -> str:
        return f"<hutch.Sandbox {self.session_id!r} {self.container_id[:12]}>"


def _without_factory(native: _native.Sandbox) -> Sandbox:
    return Sandbox(native, _without_factory)


def _discard_fork(fork: _native.Sandbox) -> None:
    if fork.discard():
        # It would keep the id from being used for another fork.
        sessions = _native.SessionStore.open(fork.store_root)
        sessions.remove_workspace(encode_name(fork.session_id), False)


def _encode_snapshot(name: str | None) -> bytes | None:
    return None if name is None else encode_name(name)
