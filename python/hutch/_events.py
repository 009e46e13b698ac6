"""The events of a store."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from hutch import _native
from hutch._encoding import EPOCH, encode_path, to_nanoseconds
from hutch._types import StrPath, Time


@dataclass(frozen=True)
class Event:
    """Something that happened in a store, in the words of `docker events`."""

    time: datetime
    type: str
    action: str
    id: str
    attributes: dict[str, str]


def events(
    root: StrPath | None = None, *, since: Time = None, until: Time = None, follow: bool = False
) -> Iterator[Event]:
    """The events that a store still has, oldest first. With `follow`, new ones come too."""
    reader = _native.EventReader.open(
        encode_path(root), to_nanoseconds(since), to_nanoseconds(until), follow
    )
    # A generator would end for good when one wait is interrupted.
    return map(_to_event, iter(reader.read, None))


def _to_event(entry: tuple[int, str, str, str, dict[str, str]]) -> Event:
    return Event(EPOCH + timedelta(microseconds=entry[0] // 1000), *entry[1:])
