"""A command in a sandbox, as both the Popen and the asyncio process see it."""

import select
import signal
import time
from collections.abc import Callable

from hutch import _native
from hutch._errors import Error, logger
from hutch._streams import Relay

HUTCH_FAILED = 125
_LONGEST_POLL = 3600.0


class Command:
    """Thread-safe. It lets go of the native process, and so of its descriptor, once that ends."""

    def __init__(self, outcome: _native.Process | int) -> None:
        """`outcome` is the status of a command that could not be started, or else its process."""
        self.process = None if isinstance(outcome, int) else outcome
        self.pid = None if isinstance(outcome, int) else outcome.pid
        #: False if it was running already, and this only attached to it.
        self.is_new = False
        self.timed_out = False
        self.out_of_memory = False
        #: They write the command's output to the caller's files.
        self.relays: list[Relay] = []
        #: Called when the program shows that it follows the command's progress itself.
        self.attend: Callable[[], None] = lambda: None
        self._status = outcome if isinstance(outcome, int) else None
        self._signals_sent: set[int] = set()
        self._terminated: _native.Process | None = None

    def wait(self, timeout: float | None) -> int | None:
        """The status, once all output is in its files. None if that takes more than `timeout`."""
        self.attend()
        deadline = None if timeout is None else time.monotonic() + timeout
        while process := self.process:
            events = select.poll()
            events.register(process.exit_descriptor, select.POLLIN)
            left = _time_left(deadline)
            if events.poll(None if left is None else min(left, _LONGEST_POLL) * 1000):
                self._status = self._collect(process)
                self.process = None
            elif left == 0:
                return None
        for relay in self.relays:
            relay.join(_time_left(deadline))
            if relay.is_alive():
                return None
        if self._status == 0 and any(relay.lost_data for relay in self.relays):
            return HUTCH_FAILED
        return self._status

    def send_signal(self, number: int) -> None:
        if process := self.process:
            self._signals_sent.add(number)
            process.send_signal(number)

    def end(self, number: signal.Signals) -> None:
        """Sends SIGTERM or SIGKILL to all that the command started."""
        if process := self.process or self._terminated:
            self._signals_sent.add(number)
            # What outlives SIGTERM, and the first process, must stay within reach of SIGKILL.
            self._terminated = process if number == signal.SIGTERM else None
            process.kill(number)

    def resize(self, rows: int, columns: int) -> None:
        if process := self.process:
            process.resize(_native.TerminalSize(rows, columns))

    def _collect(self, process: _native.Process) -> int:
        try:
            status = process.wait()
        except Error as error:
            if error.code == "not_running":
                return 128 + signal.SIGKILL
            logger.error("cannot learn how a command ended: %s", error)
            return HUTCH_FAILED
        self.timed_out = status.timed_out
        self.out_of_memory = status.out_of_memory
        # Popen reports the caller's own signal as negative. `docker exec` reports the rest.
        if status.signal in self._signals_sent and not status.timed_out:
            return -status.signal
        return status.code


class Controls:
    """What the Popen and the asyncio process have in common."""

    _command: Command

    @property
    def timed_out(self) -> bool:
        """Whether the `timeout` of `exec` ended it. Known once there is a `returncode`."""
        return self._command.timed_out

    @property
    def out_of_memory(self) -> bool:
        """Whether the memory limit ended it. Known once there is a `returncode`."""
        return self._command.out_of_memory

    def send_signal(self, sig: int) -> None:
        """Signals the command's first process. Does nothing once that has ended."""
        self._command.send_signal(sig)

    def terminate(self) -> None:
        """Sends SIGTERM to every process that the command started."""
        self._command.end(signal.SIGTERM)

    def kill(self) -> None:
        """Sends SIGKILL to every process that the command started."""
        self._command.end(signal.SIGKILL)

    def resize(self, rows: int, columns: int) -> None:
        """Changes the size of the terminal that `tty` gave it."""
        self._command.resize(rows, columns)


def _time_left(deadline: float | None) -> float | None:
    return None if deadline is None else max(deadline - time.monotonic(), 0)
