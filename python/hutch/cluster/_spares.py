"""Passes a short-lived sandbox's reservation on to the next, as Ray does with a task's worker."""

import math
import threading
import time
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from hutch.cluster._peer import background_loop

#: The seconds for which a reservation waits for a successor.
LINGER = 0.1
# An older one goes back to Ray, so that tasks which wait for its resources get their turn.
_LONGEST_LEASE = 2.0


@dataclass(eq=False)
class Lease:
    #: Requests of one kind ask for the same resources and labels.
    kind: object
    node: str
    end: Callable[[], None]
    granted: float = field(default_factory=time.monotonic)
    expiry: float = 0.0


class Spares:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._leases: list[Lease] = []
        self._requests = 0

    def offer(self, lease: Lease) -> None:
        now = time.monotonic()
        with self._lock:
            if is_kept := not self._requests and now < lease.granted + _LONGEST_LEASE:
                lease.expiry = now + LINGER
                self._leases.append(lease)
        if is_kept:
            loop = background_loop()
            loop.call_soon_threadsafe(loop.call_later, LINGER, self._end_until, lease.expiry)
        else:
            lease.end()

    def take(self, kind: object, nodes: Container[str]) -> Lease | None:
        with self._lock:
            for lease in self._leases:
                if lease.kind == kind and lease.node in nodes:
                    self._leases.remove(lease)
                    return lease
        return None

    @contextmanager
    def given_up(self) -> Iterator[None]:
        """Keeps none while a request is with Ray, since that may need their room."""
        with self._lock:
            self._requests += 1
        try:
            self._end_until(math.inf)
            yield
        finally:
            with self._lock:
                self._requests -= 1

    def _end_until(self, moment: float) -> None:
        with self._lock:
            due = [lease for lease in self._leases if lease.expiry <= moment]
            self._leases = [lease for lease in self._leases if lease.expiry > moment]
        for lease in due:
            lease.end()
