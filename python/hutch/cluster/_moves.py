"""Keeps calls away from a sandbox that is moving, since their effects would stay with this copy."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hutch._errors import Error

# The seconds that a move waits for the calls that are under way.
_PATIENCE = 10.0


class Moves:
    """Each has a file, which outlives the agent and tells which of two copies is the older."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(exist_ok=True)
        self._directory = directory
        self._moving = {file.name for file in directory.iterdir()}
        self._in_use: list[str] = []
        self._changed = threading.Condition()

    def __contains__(self, container_id: str) -> bool:
        return container_id in self._moving

    def require_none(self, container_id: str) -> None:
        if container_id in self._moving:
            raise Error("the sandbox is moving to another node", "conflict")

    @contextmanager
    def postponed(self, container_id: str) -> Iterator[None]:
        with self._changed:
            self.require_none(container_id)
            self._in_use.append(container_id)
        try:
            yield
        finally:
            with self._changed:
                self._in_use.remove(container_id)
                self._changed.notify_all()

    def begin(self, container_id: str) -> None:
        """`end` has to follow, even if this fails."""
        (self._directory / container_id).touch()
        with self._changed:
            self._moving.add(container_id)
            if not self._changed.wait_for(lambda: container_id not in self._in_use, _PATIENCE):
                raise Error("the sandbox cannot move while a call is changing it", "conflict")

    def end(self, container_id: str) -> None:
        self._moving.discard(container_id)
        (self._directory / container_id).unlink(missing_ok=True)
