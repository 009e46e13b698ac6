"""Sandbox: commands, ports and sessions."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
from subprocess import PIPE, STDOUT
from typing import Any

from hutch import _aio, _native
from hutch._connectivity import Connectivity
from hutch._desktop import Desktop
from hutch._errors import NotFoundError, logged
from hutch._files import Files
from hutch._jobs import Jobs
from hutch._kernels import Kernels
from hutch._launch import (
    Arguments,
    Launched,
    Request,
    Streams,
    Target,
    attach_streams,
    launch,
    prepare,
    start_attached,
    start_prepared,
)
from hutch._lifecycle import Lifecycle
from hutch._popen import Process
from hutch._records import (
    Artifact,
    ExecInfo,
    FileChange,
    MountInfo,
    NetworkEvent,
    ProcessInfo,
    PublishedPort,
    SkillInfo,
    SnapshotInfo,
)
from hutch._references import refer_to_sandbox
from hutch._run import Run
from hutch._shell import Shells
from hutch._steps import brief, if_cancelled
from hutch._types import StrPath, encode_name
from hutch._unattended import DEFAULT_WAIT, UnattendedCommands


class Sandbox(
    Desktop,
    Files,
    Jobs,
    Kernels,
    Lifecycle,
    Run,
    Connectivity,
    Shells,
):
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

    @property
    def host_port(self) -> int | None:
        """The host port that now leads to the config's `vnc_port`."""
        return self._native.host_port

    @brief
    def exec(
        self,
        command: Arguments,
        stdout: Target = PIPE,
        stderr: Target = STDOUT,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        universal_newlines: bool = True,
        *,
        stdin: Target = None,
        tty: bool | tuple[int, int] = False,
        user: str | int | None = None,
        timeout: float | None = None,
    ) -> Process[Any]:
        """Starts a command, and returns a subprocess.Popen for it at once.

        `shell` runs it under bash, or sh if there is no bash. `env` adds to the sandbox's
        variables. `stdin=None` gives it no input. `tty` is True or (rows, columns). After
        `timeout` seconds it is killed, with all that it started.

        If it cannot be started, the process has ended already, with the reason as its output.
        """
        streams = Streams(stdin, stdout, stderr)
        request = Request(command, streams, shell, env, cwd, tty, user, timeout)
        return Process(command, self._launch(request), text=universal_newlines)

    async def exec_async(
        self,
        command: Arguments,
        *,
        stdin: Target = None,
        stdout: Target = PIPE,
        stderr: Target = STDOUT,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        tty: bool | tuple[int, int] = False,
        user: str | int | None = None,
        timeout: float | None = None,
    ) -> _aio.AsyncProcess:
        """As `exec`, for asyncio. Cancelling it kills the command."""
        streams = Streams(stdin, stdout, stderr)
        request = Request(command, streams, shell, env, cwd, tty, user, timeout)
        return await _aio.start(partial(self._launch, request))

    def prepare_exec(
        self,
        command: Arguments,
        *,
        stdin: int | None = None,
        stdout: int = PIPE,
        stderr: int = STDOUT,
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        tty: bool | tuple[int, int] = False,
        user: str | int | None = None,
        timeout: float | None = None,
    ) -> str:
        """Describes a command as for `exec`, and returns an id by which any process can start it.

        Each stream is PIPE or DEVNULL, and `stderr` may be STDOUT. Raises hutch.Error.
        """
        streams = Streams(stdin, stdout, stderr)
        return prepare(self._native, Request(command, streams, False, env, cwd, tty, user, timeout))

    @brief
    def start_exec(
        self,
        exec_id: str,
        *,
        detached: bool = False,
        universal_newlines: bool = True,
        terminal_size: tuple[int, int] | None = None,
    ) -> Process[Any]:
        """Starts a prepared command, with no streams if it is `detached`.

        Raises hutch.Error, also if it has been started before.
        """
        launched = start_prepared(self._native, exec_id, detached, terminal_size)
        return Process(exec_id, launched, text=universal_newlines)

    def exec_info(self, exec_id: str) -> ExecInfo:
        """What has become of a prepared command. Raises hutch.Error."""
        return self._native.exec_info(exec_id)

    def resize_exec(self, exec_id: str, rows: int, columns: int) -> None:
        """Does nothing unless that command is running on a terminal. Raises hutch.Error."""
        self._native.resize_exec(exec_id, _native.TerminalSize(rows, columns))

    def start_attached(
        self,
        *,
        stdin: Target = None,
        stdout: Target = PIPE,
        stderr: Target = STDOUT,
        universal_newlines: bool = True,
        terminal_size: tuple[int, int] = (24, 80),
    ) -> Process[Any]:
        """As `start`, but returns a subprocess.Popen for the sandbox's own command.

        `terminal_size` applies if the config asks for a terminal. Raises hutch.Error, also if the
        sandbox is running.
        """
        launched = start_attached(self._native, Streams(stdin, stdout, stderr), terminal_size)
        return Process(self.session_id, launched, text=universal_newlines)

    def attach_streams(
        self,
        *,
        stdin: Target = None,
        stdout: Target = PIPE,
        stderr: Target = STDOUT,
        universal_newlines: bool = True,
        keep_stdin_open: bool = False,
        on_waiting: Callable[[], object] | None = None,
    ) -> Process[Any]:
        """Returns a subprocess.Popen for the sandbox's own command, from its next output on.

        It has a stdin only if the config has `open_stdin`. With `on_waiting`, the sandbox need not
        be running: that is called once no output can be missed, and this returns when anyone has
        started the sandbox. Raises hutch.Error.
        """
        streams = Streams(stdin, stdout, stderr)
        launched = attach_streams(self._native, streams, keep_stdin_open, on_waiting)
        return Process(self.session_id, launched, text=universal_newlines)

    def processes(self) -> list[ProcessInfo]:
        """Sorted by pid. Raises hutch.Error unless it is running or paused."""
        return self._native.processes()

    def ports(self) -> list[PublishedPort]:
        """All that it publishes. Raises hutch.Error unless it is running or paused."""
        return self._native.ports()

    def port(self, guest: int) -> int | None:
        """The host port that leads to the sandbox's port `guest`, if that is published."""
        with logged(f"look up a port of {self.session_id!r}"):
            return self._native.port(guest)
        return None

    def wait_for_port(self, guest: int, timeout: float) -> bool:
        """Whether something in the sandbox listens on a TCP port within `timeout` seconds."""
        with logged(f"wait for a port of {self.session_id!r}"):
            self._native.wait_for_port(guest, timedelta(seconds=timeout))
            return True
        return False

    def net_log(self) -> list[NetworkEvent]:
        """What the sandbox has connected to or been refused, oldest first. Raises hutch.Error."""
        return self._native.net_log()

    def follow_net_log(self, on_event: Callable[[NetworkEvent], object]) -> None:
        """Passes on those events, and then each new one until the sandbox stops.

        An exception in `on_event` ends the call. Raises hutch.Error.
        """
        self._native.follow_net_log(on_event)

    def attach(self, host_path: StrPath) -> str:
        """Puts a copy of a file or tree in /mnt/agents/upload, and returns its path there.

        Raises hutch.Error.
        """
        return os.fsdecode(self._native.attach(os.fsencode(host_path or "")))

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

    def set_ttl(self, seconds: float | None) -> None:
        """Removes the sandbox this long from now, or never. Raises hutch.Error."""
        self._native.set_ttl(None if seconds is None else timedelta(seconds=seconds))

    def set_idle_timeout(self, seconds: float | None) -> None:
        """Stops the sandbox when it has been idle this long, or never. Raises hutch.Error."""
        self._native.set_idle_timeout(None if seconds is None else timedelta(seconds=seconds))

    @property
    def mounts(self) -> list[MountInfo]:
        """Its binds, volumes and tmpfs mounts. Raises hutch.Error."""
        return self._native.mounts()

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

    def _launch(self, request: Request) -> Launched:
        launched = launch(self._native, request)
        command = launched.command
        if command.pid is not None:
            self._unattended.add(command.pid)
            command.attend = partial(self._unattended.discard, command.pid)
        return launched


def _without_factory(native: _native.Sandbox) -> Sandbox:
    return Sandbox(native, _without_factory)


def _discard_fork(fork: _native.Sandbox) -> None:
    if fork.discard():
        # It would keep the id from being used for another fork.
        sessions = _native.SessionStore.open(fork.store_root)
        sessions.remove_workspace(encode_name(fork.session_id), False)


def _encode_snapshot(name: str | None) -> bytes | None:
    return None if name is None else encode_name(name)
