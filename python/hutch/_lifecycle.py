"""The calls of a Sandbox that start, stop, change and watch it. Each raises hutch.Error."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from signal import SIGKILL
from typing import Any, Literal, cast, overload

from hutch import _native
from hutch._config import to_update
from hutch._encoding import encode_name, to_count, to_nanoseconds, to_signal, to_timeout
from hutch._errors import InvalidArgumentError
from hutch._handles import SandboxCalls
from hutch._types import Time

Status = Literal["created", "running", "paused", "exited", "restarting"]
Condition = Literal[
    "not_running", "stopped", "next_exit", "removed", "running", "healthy", "unhealthy"
]


@dataclass(frozen=True)
class ProcessInfo:
    """A process in a sandbox. The pids are the host's, and `uid` is as the sandbox sees it.

    `started` is as from `time.time()`, and `cpu_time` is in seconds.
    """

    pid: int
    parent_pid: int
    uid: int
    state: str
    terminal: str
    started: float
    cpu_time: float
    virtual_bytes: int
    resident_bytes: int
    name: str
    arguments: list[str]


@dataclass(frozen=True)
class MountInfo:
    """`name` is empty unless it is a volume. `source` is the path on the host."""

    type: Literal["bind", "volume", "tmpfs"]
    name: str
    source: str
    destination: str
    read_only: bool


@dataclass(frozen=True)
class HealthResult:
    """One run of a health check. `exit_code` is -1 if it timed out or could not be run."""

    start: str
    end: str
    exit_code: int
    output: str


@dataclass(frozen=True)
class Health:
    """`log` has the last five results, oldest first."""

    status: Literal["starting", "healthy", "unhealthy"]
    failing_streak: int
    log: list[HealthResult]


class Lifecycle(SandboxCalls):
    @property
    def status(self) -> Status:
        """As it is now. A sandbox that is in the middle of starting counts as "created"."""
        return self._native.status()

    @property
    def asleep(self) -> bool:
        """Whether it is paused only for being idle, and so wakes when it is used."""
        return cast(bool, self.inspect()["state"]["asleep"])

    @property
    def labels(self) -> dict[str, str]:
        """A copy of the labels that it was created with."""
        return self._native.labels

    @property
    def annotations(self) -> dict[str, str]:
        """A copy of the annotations that it was created with."""
        return self._native.annotations

    @property
    def health(self) -> Health | None:
        """As it is now. None if it has no health check, or has not run yet."""
        if (health := self.inspect()["state"]["health"]) is None:
            return None
        log = [HealthResult(**result) for result in health["log"]]
        return Health(health["status"], health["failing_streak"], log)

    @property
    def restart_count(self) -> int:
        """How often its restart policy has restarted it since it was last started."""
        return cast(int, self.inspect()["state"]["restart_count"])

    @property
    def starts_at_boot(self) -> bool:
        """Whether its restart policy asks that it be started when the host has booted."""
        return cast(bool, self.inspect()["service"]["starts_at_boot"])

    @property
    def mounts(self) -> list[MountInfo]:
        """Its binds, volumes and tmpfs mounts. Raises hutch.Error."""
        return self._native.mounts()

    def start(self) -> None:
        """Runs its command, on its files as they are. Does nothing if it is running or paused."""
        self._native.start()

    def stop(self, timeout: float | None = None, *, signal: int | str | None = None) -> None:
        """Sends `signal`, and kills what is left after `timeout` seconds.

        Their defaults are the config's `stop_signal` and `stop_timeout`.
        """
        self._native.stop(to_timeout(timeout), None if signal is None else to_signal(signal))

    def shut_down(self) -> None:
        """Stops it as the host's shutdown does, so "unless-stopped" still starts it at boot."""
        self._native.shut_down()

    def restart(self, timeout: float | None = None, *, signal: int | str | None = None) -> None:
        """Stops and starts it. `auto_remove` does not apply in between."""
        self._native.restart(to_timeout(timeout), None if signal is None else to_signal(signal))

    def kill(self, signal: int | str = SIGKILL) -> None:
        """Signals its command, by number or by a name such as "HUP". SIGKILL ends every process."""
        self._native.kill(to_signal(signal))

    def wait(self, timeout: float | None = None) -> int:
        """Waits until it stops, and returns its exit status, which is 128 + N after signal N.

        As in Docker, one that was never started gives 0 at once.
        """
        return self._native.wait(to_timeout(timeout)).code

    def wait_until(
        self,
        condition: Condition,
        timeout: float | None = None,
        *,
        on_waiting: Callable[[], object] | None = None,
    ) -> int:
        """As `wait`, for any condition. Those that are no end give 0.

        If the health does not come, the error has the last check's output. `on_waiting` is called
        once no change can be missed.
        """
        known = _native.WaitCondition.__members__
        if condition not in known:
            message = f"{condition!r} is not a condition; use one of {', '.join(known)}"
            raise InvalidArgumentError(message)
        return self._native.wait_until(known[condition], to_timeout(timeout), on_waiting).code

    def rename(self, session_id: str) -> None:
        """Changes its session id. A session with a workspace cannot be renamed."""
        self._native = self._native.rename(encode_name(session_id))

    def pause(self) -> None:
        """Freezes every process."""
        self._native.pause()

    def unpause(self) -> None:
        """Lets a paused sandbox go on."""
        self._native.unpause()

    def update(self, **fields: Any) -> None:
        """Changes limits and allow-lists, which are named as in SandboxConfig, across restarts.

        None removes a limit; for `pids_limit`, 0 or -1 does. If any part is refused, nothing
        changes.
        """
        self._native.update(to_update(fields))

    def set_ttl(self, seconds: float | None) -> None:
        """Removes the sandbox this long from now, or never. Raises hutch.Error."""
        self._native.set_ttl(to_timeout(seconds))

    def set_idle_timeout(self, seconds: float | None) -> None:
        """Stops the sandbox when it has been idle this long, or never. Raises hutch.Error."""
        self._native.set_idle_timeout(to_timeout(seconds))

    @overload
    def logs(
        self,
        *,
        follow: Literal[False] = False,
        tail: int | None = None,
        stdout: bool = True,
        stderr: bool = True,
        since: Time = None,
        until: Time = None,
        timestamps: bool = False,
    ) -> bytes: ...
    @overload
    def logs(
        self,
        *,
        follow: Literal[True],
        tail: int | None = None,
        stdout: bool = True,
        stderr: bool = True,
        since: Time = None,
        until: Time = None,
        timestamps: bool = False,
    ) -> Iterator[bytes]: ...
    def logs(
        self,
        *,
        follow: bool = False,
        tail: int | None = None,
        stdout: bool = True,
        stderr: bool = True,
        since: Time = None,
        until: Time = None,
        timestamps: bool = False,
    ) -> bytes | Iterator[bytes]:
        """What its own command wrote, or only the last `tail` lines of that.

        With `follow`, returns an iterator of chunks, which ends when the sandbox stops.
        `since` and `until` are datetimes, or seconds since 1970.
        """
        tail = None if tail is None else to_count("tail", tail)
        times = to_nanoseconds(since), to_nanoseconds(until), timestamps
        chunks = iter(self._native.open_logs(tail, follow, stdout, stderr, *times).read, b"")
        return chunks if follow else b"".join(chunks)

    def processes(self) -> list[ProcessInfo]:
        """Sorted by pid. Raises hutch.Error unless it is running or paused."""
        return self._native.processes()

    def stats(self) -> dict[str, Any]:
        """One entry of what `hutch stats --json` prints. Measuring the CPU takes 0.3 seconds."""
        return self._native.stats()

    def inspect(self) -> dict[str, Any]:
        """One entry of what `hutch inspect` prints."""
        return cast(dict[str, Any], json.loads(self._native.inspect()))
