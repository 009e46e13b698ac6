"""The process that `Sandbox.exec_async` returns."""

import asyncio
import contextlib
import os

from hutch._command import Command
from hutch._controls import Controls
from hutch._launch import Launched
from hutch._streams import Pipe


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

    @property
    def returncode(self) -> int | None:
        """The status, or None while the command runs."""
        return self._command.wait(0)

    async def wait(self) -> int:
        """Waits until the command ends. Cancelling this leaves it running."""
        if process := self._command.process:
            await _until_readable(process.exit_descriptor)
        while (status := self.returncode) is None:
            # Its last output is still on the way to a file.
            await asyncio.to_thread(self._command.wait, 1)
        return status

    async def communicate(self, input: bytes | None = None) -> tuple[bytes | None, bytes | None]:
        """Sends `input`, closes stdin, reads all output and waits."""
        if input and not self.stdin:
            raise ValueError("the command has no input; start it with stdin=PIPE")
        _, stdout, stderr = await asyncio.gather(
            _feed(self.stdin, input), _read_all(self.stdout), _read_all(self.stderr)
        )
        await self.wait()
        return stdout, stderr


async def connect(launched: Launched) -> AsyncProcess:
    return AsyncProcess(
        launched.command,
        await _open_writer(launched.stdin) if launched.stdin else None,
        await _open_reader(launched.stdout) if launched.stdout else None,
        await _open_reader(launched.stderr) if launched.stderr else None,
    )


async def _open_reader(pipe: Pipe) -> asyncio.StreamReader:
    reader = asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol(reader)
    await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, pipe)
    return reader


async def _open_writer(pipe: Pipe) -> asyncio.StreamWriter:
    loop = asyncio.get_running_loop()
    # This is the one public protocol that StreamWriter.drain works with.
    protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader())
    transport, _ = await loop.connect_write_pipe(lambda: protocol, pipe)
    return asyncio.StreamWriter(transport, protocol, None, loop)


async def _until_readable(fd: int) -> None:
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    # A loop keeps one reader for each descriptor, and several tasks may be waiting.
    own = os.dup(fd)
    try:
        loop.add_reader(own, readable.set)
        await readable.wait()
    finally:
        loop.remove_reader(own)
        os.close(own)


async def _feed(stdin: asyncio.StreamWriter | None, data: bytes | None) -> None:
    if stdin:
        with contextlib.closing(stdin), contextlib.suppress(ConnectionError):
            stdin.write(data or b"")
            await stdin.drain()


async def _read_all(stream: asyncio.StreamReader | None) -> bytes | None:
    return await stream.read() if stream else None
