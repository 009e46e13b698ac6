"""Turns the arguments of `exec` and `start_attached`, which are Popen's, into a started command."""

import os
import signal
import socket
from collections.abc import Callable, Mapping
from subprocess import DEVNULL, PIPE, STDOUT
from typing import IO, Any, NamedTuple

from hutch import _native
from hutch._command import HUTCH_FAILED, Command
from hutch._encoding import (
    encode_command,
    encode_path,
    encode_user,
    encode_variables,
    to_terminal_size,
    to_timeout,
)
from hutch._errors import Error, InvalidArgumentError
from hutch._steps import if_cancelled
from hutch._streams import Pipe, Relay
from hutch._types import Arguments, StrPath

Target = int | IO[Any] | None

_LAUNCH_STATUSES = {"command_not_executable": 126, "command_not_found": 127}
# It must fit in a socket that nobody reads yet.
_LONGEST_REASON = 4096
# In seconds. A process of a frozen sandbox may not die until that is thawed.
_KILL_TIMEOUT = 5.0


class Streams(NamedTuple):
    stdin: Target
    stdout: Target
    stderr: Target


class Request(NamedTuple):
    command: Arguments
    streams: Streams
    shell: bool
    env: Mapping[str, str] | None
    cwd: StrPath | None
    tty: bool | tuple[int, int]
    user: str | int | None
    timeout: float | None

    def __repr__(self) -> str:
        # A traceback may show it, and `env` may hold secrets.
        return "Request(...)"


class Launched(NamedTuple):
    """A stream is None unless the caller asked for a PIPE."""

    command: Command
    stdin: Pipe | None
    stdout: Pipe | None
    stderr: Pipe | None


def launch(sandbox: _native.Sandbox, request: Request) -> Launched:
    def start(streams: Streams) -> Launched:
        try:
            return mark_new(_take_streams(_exec(sandbox, request._replace(streams=streams))))
        except Error as error:
            return failed_launch(error, streams)

    return connect_streams(request.streams, start)


def start_attached(
    sandbox: _native.Sandbox, streams: Streams, terminal_size: tuple[int, int]
) -> Launched:
    size = _native.TerminalSize(*terminal_size)

    def start(ours: Streams) -> Launched:
        return mark_new(_take_streams(sandbox.start_attached(*_modes(ours), size)))

    return connect_streams(streams, start)


def attach_streams(
    sandbox: _native.Sandbox,
    streams: Streams,
    keep_stdin_open: bool,
    on_waiting: Callable[[], object] | None,
) -> Launched:
    def attach(ours: Streams) -> Launched:
        return _take_streams(sandbox.attach_streams(*_modes(ours), keep_stdin_open, on_waiting))

    return connect_streams(streams, attach)


def attach_job(job: _native.Job, streams: Streams) -> Launched:
    return connect_streams(streams, lambda ours: _take_streams(job.attach(*_modes(ours))))


def prepare(sandbox: _native.Sandbox, request: Request) -> str:
    stdin, stdout, stderr = request.streams
    if stdin not in (None, PIPE, DEVNULL) or {stdout, stderr} - {PIPE, DEVNULL, STDOUT}:
        message = "any process may start a prepared command, so its streams cannot be files"
        raise InvalidArgumentError(message)
    return sandbox.prepare_exec(encode_command(request.command), _options(request))


def start_prepared(
    sandbox: _native.Sandbox, exec_id: str, detached: bool, terminal_size: tuple[int, int] | None
) -> Launched:
    size = to_terminal_size(terminal_size)
    return mark_new(_take_streams(sandbox.start_exec(exec_id, detached, size)))


def mark_new(launched: Launched) -> Launched:
    """Marks a command that this call started. It is killed if the caller never gets it."""

    def kill() -> None:
        launched.command.end(signal.SIGKILL)
        launched.command.wait(_KILL_TIMEOUT)

    launched.command.is_new = True
    if_cancelled(kill)
    return launched


def connect_streams(streams: Streams, start: Callable[[Streams], Launched]) -> Launched:
    """Starts a command, and joins its streams to the caller's files."""
    # First, so that a closed file is refused before anything runs.
    in_file = _share_file(streams.stdin, inherited=None, for_writing=False)
    out_file = _share_file(streams.stdout, inherited=1, for_writing=True)
    err_file = _share_file(streams.stderr, inherited=2, for_writing=True)
    if out_file and err_file and os.path.sameopenfile(out_file.fileno(), err_file.fileno()):
        # As one stream, they stay in the order in which they were written.
        streams, err_file = streams._replace(stderr=STDOUT), None
    command, stdin, stdout, stderr = start(streams)

    try:
        if stdin and in_file:
            Relay(in_file, stdin)
        for stream, file in ((stdout, out_file), (stderr, err_file)):
            if stream and file:
                command.relays.append(Relay(stream, file))
    except BaseException:
        if command.is_new:
            command.end(signal.SIGKILL)
        raise
    return Launched(
        command,
        None if in_file else stdin,
        None if out_file else stdout,
        None if err_file else stderr,
    )


def _share_file(target: Target, *, inherited: int | None, for_writing: bool) -> Pipe | None:
    """A descriptor of our own, since the caller may close the file as soon as `exec` returns."""
    if target in (PIPE, DEVNULL) or (target == STDOUT and inherited == 2):
        return None
    fd = inherited if target is None else target if isinstance(target, int) else target.fileno()
    return None if fd is None else Pipe(os.dup(fd), for_writing=for_writing)


def _exec(sandbox: _native.Sandbox, request: Request) -> _native.Process:
    options = _options(request)
    options.shell = request.shell
    return sandbox.exec(encode_command(request.command), options)


def _take_streams(process: _native.Process) -> Launched:
    stdin, stdout, stderr = (
        None if fd < 0 else Pipe(fd, for_writing=index == 0)
        for index, fd in enumerate(process.release_streams())
    )
    return Launched(Command(process), stdin, stdout, stderr)


def _options(request: Request) -> _native.ExecOptions:
    stdin, stdout, stderr = _modes(request.streams)
    return _native.ExecOptions(
        env=encode_variables(request.env),
        cwd=encode_path(request.cwd),
        user=encode_user(request.user),
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        tty=to_terminal_size(request.tty),
        timeout=to_timeout(request.timeout),
    )


def _modes(streams: Streams) -> tuple[_native.Input, _native.Output, _native.Output]:
    stdin = _native.Input.null if streams.stdin in (None, DEVNULL) else _native.Input.pipe
    return stdin, _output(streams.stdout), _output(streams.stderr)


def _output(target: Target) -> _native.Output:
    if target == STDOUT:
        return _native.Output.merge
    return _native.Output.null if target == DEVNULL else _native.Output.pipe


def failed_launch(error: Error, streams: Streams) -> Launched:
    """What a command would look like that wrote `error` to stderr, or else stdout, and exited."""
    reason = f"hutch: {error}"[:_LONGEST_REASON].encode() + b"\n"
    has_stderr = streams.stderr not in (STDOUT, DEVNULL)
    return Launched(
        Command(_LAUNCH_STATUSES.get(error.code, HUTCH_FAILED)),
        ended_stream(b"", for_writing=True) if streams.stdin == PIPE else None,
        None if streams.stdout == DEVNULL else ended_stream(b"" if has_stderr else reason),
        ended_stream(reason) if has_stderr else None,
    )


def ended_stream(content: bytes, *, for_writing: bool = False) -> Pipe:
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.sendall(content)
    return Pipe(ours.detach(), for_writing=for_writing)
