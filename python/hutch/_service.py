"""Health, events, and the rest of what concerns sandboxes that run a service."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Literal

from hutch import _native
from hutch._types import StrPath

#: A datetime, or seconds since 1970. A datetime without a zone is local.
Time = datetime | float | None

_EPOCH = datetime.fromtimestamp(0, timezone.utc)
_LATEST = 2**63 - 1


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


@dataclass(frozen=True)
class Event:
    """Something that happened in a store, in the words of `docker events`."""

    time: datetime
    type: str
    action: str
    id: str
    attributes: dict[str, str]


def to_nanoseconds(time: Time) -> int | None:
    if time is None:
        return None
    if isinstance(time, datetime):
        count = (time.astimezone(timezone.utc) - _EPOCH) // timedelta(microseconds=1) * 1000
    else:
        count = int(time * 1e9)
    return min(max(count, 0), _LATEST)


def events(
    root: StrPath | None = None, *, since: Time = None, until: Time = None, follow: bool = False
) -> Iterator[Event]:
    """The events that a store still has, oldest first. With `follow`, new ones come too."""
    reader = _native.EventReader.open(
        os.fsencode(root or ""), to_nanoseconds(since), to_nanoseconds(until), follow
    )
    # A generator would end for good when one wait is interrupted.
    return map(_to_event, iter(reader.read, None))


def _to_event(entry: tuple[int, str, str, str, dict[str, str]]) -> Event:
    return Event(_EPOCH + timedelta(microseconds=entry[0] // 1000), *entry[1:])


def use_delegated_cgroup() -> bool:
    """For the main process of a systemd service with Delegate=yes: keeps its sandboxes inside it.

    Returns False, and does nothing, if the process's cgroup was not delegated.
    """
    return _native.use_delegated_cgroup()
