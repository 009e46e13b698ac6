"""The caller's ends of a command's streams, which are sockets that stand in for pipes."""

import errno
import io
import os
import select
import threading
from typing import Any

from hutch._errors import logger

_CHUNK_SIZE = 64 << 10


class Pipe(io.RawIOBase):
    """Owns a descriptor. Unlike a FileIO, it may be dropped without a ResourceWarning."""

    def __init__(self, fd: int, *, for_writing: bool) -> None:
        super().__init__()
        self._fd = fd
        self._for_writing = for_writing

    def fileno(self) -> int:
        if self.closed:
            raise ValueError("I/O operation on closed file")
        return self._fd

    def readable(self) -> bool:
        return not self._for_writing

    def writable(self) -> bool:
        return self._for_writing

    def readinto(self, buffer: Any) -> int:
        return os.readv(self.fileno(), [buffer])

    def write(self, data: Any) -> int:
        try:
            return os.write(self.fileno(), data)
        except ConnectionResetError:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None

    def close(self) -> None:
        if not self.closed:
            super().close()
            os.close(self._fd)


class Pump(threading.Thread):
    """Starts at once, copies until either side ends, and then closes both."""

    def __init__(self, source: Pipe, sink: Pipe) -> None:
        super().__init__(name="hutch-pump", daemon=True)
        self._source = source
        self._sink = sink
        self.lost_data = False
        self.start()

    def run(self) -> None:
        with self._source, self._sink:
            try:
                while chunk := _read_while_wanted(self._source, self._sink):
                    _write_all(self._sink, memoryview(chunk))
            except BrokenPipeError:
                pass
            except OSError as error:
                self.lost_data = True
                logger.error("cannot pass on a command's stream: %s", error)


def _read_while_wanted(source: Pipe, sink: Pipe) -> bytes:
    """Takes nothing from `source`, which may be our terminal, once `sink` has hung up."""
    events = select.poll()
    events.register(source, select.POLLIN)
    events.register(sink, 0)
    if sink.fileno() in dict(events.poll()):
        return b""
    return os.read(source.fileno(), _CHUNK_SIZE)


def _write_all(sink: Pipe, data: memoryview) -> None:
    while data:
        try:
            data = data[sink.write(data) :]
        except BlockingIOError:
            events = select.poll()
            events.register(sink, select.POLLOUT)
            events.poll()
