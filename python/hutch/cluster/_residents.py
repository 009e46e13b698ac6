"""The sandboxes that an agent has, and their comings and goings."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from hutch import Sandbox
from hutch._errors import NotFoundError
from hutch.cluster._records import NOTE, ElsewhereError, Note

_MOST_REMEMBERED = 4096


class Residents:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sandboxes: dict[str, tuple[Sandbox, Note]] = {}
        # A local object answers for a sandbox that is gone, as with the status of its command.
        self._gone = OrderedDict[str, Sandbox]()
        self._arrivals = 0
        self._arrived = threading.Condition()
        self._departures: asyncio.Queue[str] | None = None
        self._announce: Callable[[str], object] | None = None

    def __contains__(self, container_id: str) -> bool:
        return container_id in self._sandboxes

    def ids(self) -> list[str]:
        return list(self._sandboxes)

    def all(self) -> list[tuple[Sandbox, Note]]:
        return list(self._sandboxes.values())

    def admit(self, sandbox: Sandbox) -> Sandbox:
        note = Note.decode(sandbox.annotations[NOTE])
        with self._lock:
            return self._sandboxes.setdefault(sandbox.container_id, (sandbox, note))[0]

    def forget(self, container_id: str) -> Sandbox | None:
        """This announces no departure."""
        with self._lock:
            self._gone.pop(container_id, None)
            known = self._sandboxes.pop(container_id, None)
        return known[0] if known else None

    def find(self, container_id: str) -> Sandbox:
        with self._lock:
            if known := self._sandboxes.get(container_id):
                return known[0]
            if container_id in self._gone:
                return self._gone[container_id]
        raise ElsewhereError(f"there is no sandbox {container_id[:12]}", "not_found")

    def of_session(self, session_id: str) -> Sandbox | None:
        for sandbox, _ in self.all():
            if sandbox.session_id == session_id and self.exists(sandbox.container_id):
                return sandbox
        return None

    def exists(self, container_id: str) -> bool:
        """Announces the departure of one that is found to be gone."""
        try:
            return bool(self.find(container_id).status)
        except NotFoundError:
            pass
        with self._lock:
            if known := self._sandboxes.pop(container_id, None):
                self._gone[container_id] = known[0]
                if len(self._gone) > _MOST_REMEMBERED:
                    self._gone.popitem(last=False)
                if self._announce:
                    self._announce(container_id)
        return False

    async def departures(self) -> list[str] | None:
        """Waits until sandboxes are gone. None means that earlier ones may have been missed."""
        if (queue := self._departures) is None:
            self._departures = queue = asyncio.Queue()
            loop = asyncio.get_running_loop()
            self._announce = partial(loop.call_soon_threadsafe, queue.put_nowait)
            return None
        gone = [await queue.get()]
        return gone + [queue.get_nowait() for _ in range(queue.qsize())]

    @contextmanager
    def arriving(self) -> Iterator[None]:
        with self._arrived:
            self._arrivals += 1
        try:
            yield
        finally:
            with self._arrived:
                self._arrivals -= 1
                self._arrived.notify_all()

    def start_over(self) -> None:
        """For a new directory."""
        # A call of the last one may still be waiting at the old queue.
        self._departures = None
        # So may one that makes a sandbox, of which the new directory has to learn.
        with self._arrived:
            self._arrived.wait_for(lambda: self._arrivals == 0)
