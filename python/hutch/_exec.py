"""The calls of a Sandbox that give a process to read from, write to and wait for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from subprocess import PIPE, STDOUT
from typing import Any

from hutch import _aio, _native
from hutch._handles import SandboxCalls
from hutch._launch import (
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
from hutch._popen import Process
from hutch._steps import brief
from hutch._types import Arguments, StrPath


@dataclass(frozen=True)
class ExecInfo:
    """A command from `Sandbox.prepare_exec`. `pid` is the host's, and 0 until it has started."""

    command: list[str]
    running: bool
    pid: int
    #: As a shell reports it. None until the command has ended.
    exit_code: int | None


class Exec(SandboxCalls):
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
        return Process(self._native.session_id, launched, text=universal_newlines)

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
        return Process(self._native.session_id, launched, text=universal_newlines)

    def _launch(self, request: Request) -> Launched:
        launched = launch(self._native, request)
        self._unattended.add(launched.command)
        return launched
