"""Lets a program that never waits for its commands still copy what they wrote."""

import threading
import time

from hutch._command import Command

GRACE_SECONDS = 0.5


class RecentCommands:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._deadlines: dict[Command, float] = {}

    def add(self, command: Command) -> None:
        now = time.monotonic()
        with self._lock:
            # One that has ended and was dropped would otherwise keep a descriptor open.
            self._deadlines = {
                each: deadline
                for each, deadline in self._deadlines.items()
                if deadline > now and each.wait(0) is None
            }
            self._deadlines[command] = now + GRACE_SECONDS

    def wait(self) -> None:
        """Gives each command the rest of its grace to end."""
        with self._lock:
            deadlines = list(self._deadlines.items())
        for command, deadline in deadlines:
            command.wait(deadline - time.monotonic())
