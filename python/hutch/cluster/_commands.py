"""An agent's side of a command, whose streams and status a client reads."""

import asyncio
import os
import select
import signal
import socket
from contextlib import suppress
from typing import Any, cast

from hutch import _native
from hutch._errors import Error
from hutch._launch import Launched
from hutch._streams import Pipe
from hutch.cluster._records import Exit, Started
from hutch.cluster._server import Server, current_call
from hutch.cluster._transfers import Stream

# A command that ends this soon needs only the call that starts it. In seconds.
_LINGER = 0.002
#: It has to fit in a socket that nobody reads yet.
_FIRST_BYTES = 32 << 10


class Command:
    def __init__(self, process: _native.Process) -> None:
        self._process = process
        self._woken = asyncio.Event()
        self._closed = False

    async def wait(self) -> Exit:
        loop = asyncio.get_running_loop()
        descriptor = self._process.exit_descriptor
        loop.add_reader(descriptor, self._woken.set)
        try:
            await self._woken.wait()
        finally:
            loop.remove_reader(descriptor)
        if self._closed:
            raise Error("nobody waits for the command any more")
        return _collect(self._process)

    def control(self, name: str, *arguments: Any) -> None:
        if name == "resize":
            self._process.resize(_native.TerminalSize(*arguments))
        else:
            getattr(self._process, name)(*arguments)

    def close(self) -> None:
        """The command goes on, as it does when a local process object is dropped."""
        self._closed = True
        self._woken.set()


def share(server: Server, launched: Launched) -> Started:
    command = launched.command
    process = command.process
    end: Exit | None = None
    if process is None:
        end = Exit(cast(int, command.wait(0)), 0, command.timed_out, command.out_of_memory)
    else:
        events = select.poll()
        events.register(process.exit_descriptor, select.POLLIN)
        if events.poll(_LINGER * 1000):
            with suppress(Error):
                end = _collect(process)
    outputs = [_share_output(server, pipe) for pipe in (launched.stdout, launched.stderr)]
    stdin = _hold(server, launched.stdin) if launched.stdin else None
    key = server.hold(Command(process)) if process is not None and end is None else None

    def abandon() -> None:
        if key is not None and is_new:
            server.held(key).control("kill", signal.SIGKILL)
        for held in filter(None, (key, stdin, *(output[1] for output in outputs if output))):
            asyncio.run_coroutine_threadsafe(server.do_release(held), server.loop)

    # The local undoing would keep the process open, and so the sandbox from becoming idle.
    undo = current_call.get().cancellation.undo
    is_new, undo[:] = bool(undo), [abandon]
    return Started(command.pid, key, end, stdin, outputs, is_new)


def _collect(process: _native.Process) -> Exit:
    status = process.wait()
    return Exit(status.code, status.signal, status.timed_out, status.out_of_memory)


def _share_output(server: Server, output: Pipe | None) -> tuple[bytes, bytes | None] | None:
    if output is None:
        return None
    first = b""
    os.set_blocking(output.fileno(), False)
    with suppress(BlockingIOError, ConnectionError):
        while len(first) < _FIRST_BYTES:
            if not (piece := os.read(output.fileno(), _FIRST_BYTES - len(first))):
                return first, None
            first += piece
    return first, _hold(server, output)


def _hold(server: Server, pipe: Pipe) -> bytes:
    with pipe:
        end = socket.socket(fileno=os.dup(pipe.fileno()))
    end.setblocking(False)
    return server.hold(Stream(end))
