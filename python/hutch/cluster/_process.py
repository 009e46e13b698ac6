"""A client's side of a command. Its streams are sockets here too, so it is a `hutch.Process`."""

import signal
import socket
import weakref
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import cast

from hutch import _native
from hutch._command import Command
from hutch._errors import Error
from hutch._launch import Launched, ended_stream, mark_new
from hutch._streams import Pipe
from hutch.cluster._peer import Event, NodeLostError, Peer, background_loop
from hutch.cluster._records import Exit, Started
from hutch.cluster._streams import in_background, pull, push, socket_pair


class _RemoteProcess:
    """Has what `Command` uses of a native process."""

    def __init__(self, agent: Peer, pid: int | None, key: bytes) -> None:
        self.pid = pid
        self._agent = agent
        self._key = key
        self._ended = Event()
        self.exit_descriptor = self._ended.descriptor
        self.ending = agent.submit("await_exit", key)
        self.ending.add_done_callback(self._ended.set)
        weakref.finalize(self, agent.tell_later, "release", key).atexit = False

    def wait(self) -> Exit:
        return cast(Exit, self._agent.result_of(self.ending))

    def control(self, name: str, *arguments: int) -> None:
        self._agent.ask("control", self._key, name, *arguments)

    def kill(self, number: signal.Signals) -> None:
        self.control("kill", number)

    def send_signal(self, number: int) -> None:
        self.control("send_signal", number)


class _RemoteCommand(Command):
    def resize(self, rows: int, columns: int) -> None:
        if process := self.process:
            cast(_RemoteProcess, process).control("resize", rows, columns)

    def _collect(self, process: _native.Process) -> int:
        # No status is made up for a command that was lost, since it could pass for a failure.
        try:
            process.wait()
        except Error as error:
            if isinstance(error, NodeLostError) or error.code == "interrupted":
                raise
        return super()._collect(process)


def join(agent: Peer, started: Started) -> Launched:
    ending: Future[bytes] | None = None
    if end := started.end:
        command = Command(end.code)
        command.pid = started.pid
        command.timed_out, command.out_of_memory = end.timed_out, end.out_of_memory
    else:
        process = _RemoteProcess(agent, started.pid, cast(bytes, started.key))
        command, ending = _RemoteCommand(cast(_native.Process, process)), process.ending
    stdout, stderr = [output and _open_output(agent, *output) for output in started.outputs]
    stdin = _open_input(agent, started.stdin, ending) if started.stdin else None
    launched = Launched(command, stdin, stdout, stderr)
    return mark_new(launched) if started.is_new else launched


def _open_output(agent: Peer, first: bytes, stream: bytes | None) -> Pipe:
    if stream is None:
        return ended_stream(first)
    pumped, theirs = socket_pair()
    _pump(agent, stream, pumped, partial(pull, agent, stream, pumped, first))
    return Pipe(theirs.detach(), for_writing=False)


def _open_input(agent: Peer, stream: bytes, ending: "Future[bytes] | None") -> Pipe:
    if ending is None:
        agent.tell("release", stream)
        return ended_stream(b"", for_writing=True)
    pumped, theirs = socket_pair()

    # As locally, whatever feeds a command that has ended learns of that without writing.
    def hang_up() -> None:
        with suppress(OSError):
            pumped.shutdown(socket.SHUT_RDWR)

    ending.add_done_callback(lambda _: background_loop().call_soon_threadsafe(hang_up))
    _pump(agent, stream, pumped, partial(push, agent, stream, pumped))
    return Pipe(theirs.detach(), for_writing=True)


def _pump(
    agent: Peer, stream: bytes, end: socket.socket, copy: Callable[[], Awaitable[None]]
) -> None:
    async def run() -> None:
        # The wait for the command reports an agent that was lost.
        with end, suppress(Error):
            await copy()
        agent.tell("release", stream)

    in_background(run())
