"""An actor's side of streams, and of the files that wait on its disk."""

import asyncio
import os
import socket
import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hutch import _native
from hutch._errors import Error
from hutch.cluster._peer import PIECE, Peer, new_id
from hutch.cluster._server import Server
from hutch.cluster._streams import receive, socket_pair


@dataclass
class Stream:
    """One end of a socket. `work` has the other, if that is in this process."""

    end: socket.socket
    work: "Future[Any] | None" = None
    read: int = 0
    written: int = 0
    users: int = 0
    closed: bool = False

    def close(self) -> None:
        """A read or a write that is waiting has to end before the descriptor can go."""
        self.closed = True
        if self.users == 0:
            self.end.close()
        else:
            with suppress(OSError):
                self.end.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> socket.socket:
        self.users += 1
        return self.end

    def __exit__(self, *exception: object) -> None:
        self.users -= 1
        if self.closed:
            self.close()


@dataclass
class Stage:
    """A directory in which files wait on their way to or from a client."""

    path: Path

    def close(self) -> None:
        delete_tree(self.path)


def delete_tree(top: Path) -> None:
    """A sandbox's tree may be deeper than a path can be long, so each directory is moved up."""
    directories = [top]
    for directory in directories:
        for child in list(directory.iterdir()):
            if child.is_symlink() or not child.is_dir():
                child.unlink()
                continue
            # A copy keeps its modes, and only root can empty a directory that is not writable.
            child.chmod(0o700)
            directories.append(child.rename(top / new_id().hex()))
    for directory in reversed(directories):
        directory.rmdir()


class TransferServer(Server):
    def __init__(self, peer: Peer) -> None:
        super().__init__(peer)
        self._stages = self.home / f"{'agent' if peer.node else 'directory'}-stages"
        with suppress(OSError):
            delete_tree(self._stages)
        self._stages.mkdir(mode=0o700, parents=True, exist_ok=True)

    async def do_release(self, key: bytes) -> None:
        """Deleting files takes too long for the event loop."""
        if key in self._held and isinstance(self.held(key), Stage):
            await self.on_thread(self.take(key).close)
        else:
            await super().do_release(key)

    # Streams. An offset that is not the next one means that Ray has repeated a call.

    def open_stream(self, work: Callable[[int], object]) -> bytes:
        """Has `work` read or write a new stream, on a thread of its own."""
        ours, theirs = socket_pair()

        def work_and_close() -> object:
            with theirs:
                return work(theirs.fileno())

        return self.hold(Stream(ours, self.threads.submit(work_and_close)))

    async def do_read(self, key: bytes, offset: int) -> bytes:
        stream: Stream = self.held(key)
        if offset != stream.read:
            raise self.interrupted()
        piece = b""
        with stream as end:
            try:
                piece = await self.loop.sock_recv(end, PIECE)
            except ConnectionError:
                # A command's stream stands in for a pipe, which knows no reset.
                if end.family != socket.AF_UNIX:
                    raise Error("the connection was reset") from None
        stream.read += len(piece)
        if not piece and stream.work:
            await asyncio.wrap_future(stream.work)
        return piece

    async def do_write(self, key: bytes, offset: int, piece: bytes) -> bool:
        stream: Stream = self.held(key)
        if offset != stream.written:
            raise self.interrupted()
        stream.written += len(piece)
        with stream as end, suppress(ConnectionError):
            await self.loop.sock_sendall(end, piece)
            return True
        return False

    async def do_finish(self, key: bytes) -> None:
        """Ends the writing, and waits for whatever was reading."""
        stream: Stream = self.held(key)
        with suppress(OSError):
            stream.end.shutdown(socket.SHUT_WR)
        if stream.work:
            try:
                await asyncio.wrap_future(stream.work)
            finally:
                await self.do_release(key)

    # Staging.

    def do_open_stage(self) -> tuple[bytes, Path]:
        path = Path(tempfile.mkdtemp(dir=self._stages))
        return self.hold(Stage(path)), path

    async def do_receive_files(self, path: Path, keep_owners: bool) -> bytes:
        if keep_owners and os.geteuid() != 0:
            raise Error("a rootless node cannot keep the owners of a copy", "unsupported")
        name = os.fsencode(path)
        return self.open_stream(
            lambda end: _native.receive_files(end, name, b"files", True, keep_owners, None)
        )

    async def do_send_files(self, path: Path) -> bytes:
        return self.open_stream(lambda end: _native.send_files(os.fsencode(path), end, False, None))

    def fetch(self, source: Peer, theirs: Path, ours: Path) -> None:
        """Copies a file or tree that another actor has staged."""
        name = os.fsencode(ours)
        receive(
            source,
            source.ask("send_files", theirs),
            lambda end: _native.receive_files(end, name, b"files", True, False, None),
        )

    def scratch(self) -> Stage:
        return Stage(Path(tempfile.mkdtemp(dir=self._stages)))
