"""Keeps an agent from running a call twice."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_ID_SIZE = 16
# Far more than the calls that an agent runs at once.
_SLOTS = 1 << 16


class Journal:
    """The ids of the calls that were last begun, in a file that outlives the process.

    Ray sends a restarted actor each call that had no answer, whether or not it had arrived.
    """

    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_CLOEXEC, 0o600)
        data = os.pread(self._file, _ID_SIZE * _SLOTS, 0)
        self._ids = [data[at : at + _ID_SIZE] for at in range(0, _ID_SIZE * _SLOTS, _ID_SIZE)]
        self._earlier = set(self._ids)
        self._recent: set[bytes] = set()
        self._running: set[int] = set()
        self._next = 0
        self._lock = threading.Lock()

    def has(self, call: bytes) -> bool:
        return call in self._earlier or call in self._recent

    @contextmanager
    def running(self, call: bytes) -> Iterator[None]:
        with self._lock:
            while self._next in self._running:
                self._next = (self._next + 1) % _SLOTS
            slot, self._next = self._next, (self._next + 1) % _SLOTS
            self._recent.discard(self._ids[slot])
            self._recent.add(call)
            self._ids[slot] = call
            self._running.add(slot)
        try:
            os.pwrite(self._file, call, slot * _ID_SIZE)
            yield
        finally:
            self._running.discard(slot)
