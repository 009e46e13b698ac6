"""The process that `Sandbox.exec_async` returns, as `exec` does in `hutch.aio`."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

from hutch._command import Command, Controls
from hutch._launch import Launched
from hutch._steps import CHECK_INTERVAL
from hutch._streams import Pipe
from hutch._threads import Call, run_to_end, until_readable


class AsyncProcess(Controls):
    """Has the interface of asyncio.subprocess.Process. Its streams carry bytes."""

    def __init__(
        self,
        command: Command,
        stdin: asyncio.StreamWriter | None,
        stdout: asyncio.StreamReader | None,
        stderr: asyncio.StreamReader | None,
    ) -> None:
        self._command = command
        self.pid = command.pid
        self.stdin = stdin
        self.stdout = stdout
        self.stderr = stderr
        #: The loop lets only one task at a time wait for a descriptor.
        self._turn_to_wait = asyncio.Lock()

    @property
    def returncode(self) -> int | None:
        """The status, or None while the command runs."""
        return self._command.wait(0)

    async def wait(self) -> int:
        """Waits until the command ends. Cancelling this leaves it running."""
        self._command.attend()
        async with self._turn_to_wait:
            if process := self._command.process:
                await until_readable(process.exit_descriptor)
        while (status := self.returncode) is None:
            # Its last output is still on the way to a file.
            await run_to_end(partial(self._command.wait, CHECK_INTERVAL))
        return status

    async def communicate(self, input: bytes | None = None) -> tuple[bytes | None, bytes | None]:
        """Sends `input`, closes stdin, reads all output and waits."""
        if input and not self.stdin:
            raise ValueError("the command has no input; start it with stdin=PIPE")
        self._command.attend()
        _, stdout, stderr = await asyncio.gather(
            _feed(self.stdin, input), _read_all(self.stdout), _read_all(self.stderr)
        )
        await self.wait()
        return stdout, stderr


class _Reader(asyncio.StreamReader):
    """The loop reads ahead by itself, so only these calls show that the program does."""

    def __init__(self, command: Command) -> None:
        super().__init__()
        self._attend = command.attend

    async def read(self, n: int = -1) -> bytes:
        self._attend()
        return await super().read(n)

    async def readexactly(self, n: int) -> bytes:
        self._attend()
        return await super().readexactly(n)

    async def readuntil(self, separator: Any = b"\n") -> bytes:
        self._attend()
        return await super().readuntil(separator)


async def start(launch: Callable[[], Launched]) -> AsyncProcess:
    async with Call() as call:
        return await connect(await call.run(launch, brief=True))


async def connect(launched: Launched) -> AsyncProcess:
    command, stdin, stdout, stderr = launched
    return AsyncProcess(
        command,
        await _open_writer(stdin) if stdin else None,
        await _open_reader(stdout, command) if stdout else None,
        await _open_reader(stderr, command) if stderr else None,
    )


async def _open_reader(pipe: Pipe, command: Command) -> asyncio.StreamReader:
    reader = _Reader(command)
    protocol = asyncio.StreamReaderProtocol(reader)
    await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, pipe)
    return reader


async def _open_writer(pipe: Pipe) -> asyncio.StreamWriter:
    loop = asyncio.get_running_loop()
    # This is the one public protocol that StreamWriter.drain works with.
    protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader())
    transport, _ = await loop.connect_write_pipe(lambda: protocol, pipe)
    return asyncio.StreamWriter(transport, protocol, None, loop)


async def _feed(stdin: asyncio.StreamWriter | None, data: bytes | None) -> None:
    if stdin:
        with contextlib.closing(stdin), contextlib.suppress(ConnectionError):
            stdin.write(data or b"")
            await stdin.drain()


async def _read_all(stream: asyncio.StreamReader | None) -> bytes | None:
    return await stream.read() if stream else None
