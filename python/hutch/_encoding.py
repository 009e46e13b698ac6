"""Gives arguments the types that the native module takes."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta, timezone

from hutch import _native
from hutch._types import StrPath, Time

EPOCH = datetime.fromtimestamp(0, timezone.utc)
_LATEST = 2**63 - 1


def encode_name(name: str) -> bytes:
    """Leaves it to the library to refuse what is not UTF-8."""
    return str.encode(name, errors="surrogatepass")


def encode_all(texts: Sequence[StrPath]) -> list[bytes]:
    if isinstance(texts, str):
        raise TypeError("expected a list, not a str")
    return [os.fsencode(text) for text in texts]


def encode_variables(variables: Mapping[str, object] | None) -> dict[bytes, bytes]:
    """A value that is not text, such as a port number, is formatted. None sets nothing."""
    return {
        os.fsencode(name): os.fsencode(value if isinstance(value, bytes) else str(value))
        for name, value in (variables or {}).items()
        if value is not None
    }


def encode_user(user: str | int | None) -> bytes:
    """Empty means the sandbox's user. The id 0 is not empty."""
    return os.fsencode("" if user is None else str(user))


def to_nanoseconds(time: Time) -> int | None:
    if time is None:
        return None
    if isinstance(time, datetime):
        count = (time.astimezone(timezone.utc) - EPOCH) // timedelta(microseconds=1) * 1000
    else:
        count = int(time * 1e9)
    return min(max(count, 0), _LATEST)


def to_prune_filter(
    labels: Sequence[str], spared_labels: Sequence[str], until: datetime | None
) -> _native.PruneFilter:
    seconds = None if until is None else until.timestamp()
    return _native.PruneFilter(encode_all(labels), encode_all(spared_labels), seconds)
