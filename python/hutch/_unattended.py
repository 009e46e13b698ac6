"""Lets a program that never waits for its commands still copy what they wrote."""

from functools import partial

from hutch import _native
from hutch._command import Command
from hutch._encoding import to_duration
from hutch._errors import Error, InvalidArgumentError

#: In seconds.
DEFAULT_WAIT = 30.0


class UnattendedCommands:
    """The commands that the program has neither waited for, polled nor read from. Thread-safe.

    It keeps only their pids, so that a dropped process object lets the sandbox become idle.
    """

    def __init__(self) -> None:
        self._pids: set[int] = set()

    def add(self, command: Command) -> None:
        if command.pid is not None:
            self._pids.add(command.pid)
            command.attend = partial(self._pids.discard, command.pid)

    def wait(
        self, sandbox: _native.Sandbox, seconds: float, path: bytes = b"", *, reading: bool = False
    ) -> None:
        """Waits until none is working or writing `path`. Raises hutch.Error if time runs out."""
        if seconds < 0:
            raise InvalidArgumentError("wait cannot be negative")
        pids = self._pids.copy()
        if not pids or seconds == 0:
            return
        try:
            living = sandbox.wait_until_idle(list(pids), path, reading, to_duration(seconds))
        except Error as error:
            if error.code != "timed_out":
                raise
            advice = "wait for it first, or pass wait=0 to go ahead regardless"
            raise Error(f"after {seconds:g} s, {error}; {advice}", error.code) from None
        self._pids.difference_update(pids.difference(living))
