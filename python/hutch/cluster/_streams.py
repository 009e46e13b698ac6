"""Joins a socket of this process to one that an actor holds. One piece is in flight each way."""

import asyncio
import socket
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from hutch._errors import Error
from hutch.cluster._peer import PIECE, Peer, background_loop

T = TypeVar("T")


_running: set["Future[Any]"] = set()


def in_background(work: Coroutine[Any, Any, T]) -> "Future[T]":
    future = asyncio.run_coroutine_threadsafe(work, background_loop())
    # The loop holds its tasks only weakly.
    _running.add(future)
    future.add_done_callback(_running.discard)
    return future


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """The first is for the event loop. With room for a whole piece, a stream takes fewer calls."""
    ends = socket.socketpair()
    for end in ends:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, PIECE)
    ends[0].setblocking(False)
    return ends


async def ask(peer: Peer, operation: str, *arguments: Any) -> Any:
    reply = peer.submit(operation, *arguments)
    # Ray's futures cannot be cancelled, and `result_of` explains their errors.
    with suppress(Exception):
        await asyncio.shield(asyncio.wrap_future(reply))
    return peer.result_of(reply)


async def pull(peer: Peer, stream: bytes, sink: socket.socket, first: bytes = b"") -> None:
    """Ends with the stream, or when nothing reads `sink` any more."""
    loop = asyncio.get_running_loop()
    offset = 0
    with suppress(ConnectionError):
        await loop.sock_sendall(sink, first)
        while piece := await ask(peer, "read", stream, offset):
            offset += len(piece)
            await loop.sock_sendall(sink, piece)


async def push(peer: Peer, stream: bytes, source: socket.socket) -> None:
    """Ends with `source`, or when nothing reads the stream any more."""
    loop = asyncio.get_running_loop()
    offset = 0
    with suppress(ConnectionError):
        while piece := await loop.sock_recv(source, PIECE):
            if not await ask(peer, "write", stream, offset, piece):
                break
            offset += len(piece)
    await ask(peer, "finish", stream)


def receive(peer: Peer, stream: bytes, read: Callable[[int], T]) -> T:
    """Has `read` take the whole of a stream from a descriptor, on the calling thread."""
    try:
        return _with_pump(lambda end: pull(peer, stream, end), read)
    finally:
        peer.tell("release", stream)


def send(peer: Peer, stream: bytes, write: Callable[[int], object]) -> None:
    """Has `write` fill a stream, and waits until the actor has dealt with all of it."""
    _with_pump(lambda end: push(peer, stream, end), write)


def _with_pump(
    pump: Callable[[socket.socket], Coroutine[Any, Any, None]], work: Callable[[int], T]
) -> T:
    pumped, worked = socket_pair()

    async def pump_and_close() -> None:
        with pumped:
            await pump(pumped)

    with worked:
        pumping = in_background(pump_and_close())
        try:
            result = work(worked.fileno())
        except (Error, OSError):
            # If the other end failed first, this one saw only that the stream broke.
            if _has_hung_up(worked):
                worked.close()
                pumping.result()
            raise
    pumping.result()
    return result


def _has_hung_up(end: socket.socket) -> bool:
    try:
        end.send(b"")
    except ConnectionError:
        return True
    return False
