"""Gives arguments the types that the native module takes.

pybind11 quotes every argument of a call that it refuses. So a call that has a secret among its
arguments converts them all here first.
"""

import operator
import os
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta, timezone

from hutch import _native
from hutch._errors import InvalidArgumentError
from hutch._types import Arguments, StrPath, Time

EPOCH = datetime.fromtimestamp(0, timezone.utc)
_LATEST_NANOSECOND = 2**63 - 1
# In seconds. The library would take less for 0, and much more would overflow its clocks.
_SHORTEST_DURATION = 0.001
_LONGEST_DURATION = 100 * 365 * 24 * 3600


def encode_name(name: str) -> bytes:
    """Leaves it to the library to refuse what is not UTF-8."""
    return str.encode(name, errors="surrogatepass")


def encode_path(path: StrPath | None) -> bytes:
    """None gives the empty path, which the library takes for its default or refuses."""
    return os.fsencode(path or "")


def encode_all(texts: Sequence[StrPath]) -> list[bytes]:
    # These can be iterated too, but would give their letters or only their keys.
    if isinstance(texts, str | Mapping):
        raise TypeError(f"expected a list, not a {type(texts).__name__}")
    return [os.fsencode(text) for text in texts]


def encode_command(command: Arguments) -> list[bytes]:
    return encode_all([command] if isinstance(command, str | bytes | os.PathLike) else command)


def encode_input(data: str | bytes) -> bytes:
    if isinstance(data, str):
        return data.encode(errors="surrogateescape")
    return data if isinstance(data, bytes) else memoryview(data).tobytes()


def encode_variables(variables: Mapping[str, object] | None) -> dict[bytes, bytes]:
    """A value that is not text, such as a port number, is formatted. None sets nothing."""
    if variables and not isinstance(variables, Mapping):
        raise TypeError(f"expected a dict, not a {type(variables).__name__}")
    return {
        os.fsencode(name): _encode_value(value)
        for name, value in (variables or {}).items()
        if value is not None
    }


def _encode_value(value: object) -> bytes:
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    return os.fsencode(value if isinstance(value, str | bytes | os.PathLike) else str(value))


def encode_label_filter(labels: Mapping[str, str] | None) -> dict[bytes, bytes]:
    # Leaving out a label without a value would match more sandboxes than the caller meant.
    if labels is not None and (not isinstance(labels, Mapping) or None in labels.values()):
        raise TypeError('labels must be names with values, as in {"team": "red"}')
    return encode_variables(labels)


def encode_user(user: str | int | None) -> bytes:
    """Empty means the sandbox's user. The id 0 is not empty."""
    return os.fsencode("" if user is None else str(user))


def to_count(name: str, value: int) -> int:
    """A number of bytes or lines."""
    count = operator.index(value)
    if not 0 <= count <= sys.maxsize:
        raise InvalidArgumentError(f"{name} must be from 0 to {sys.maxsize}")
    return count


def to_duration(seconds: float) -> timedelta:
    if 0 < seconds < _SHORTEST_DURATION:
        return timedelta(seconds=_SHORTEST_DURATION)
    return timedelta(seconds=max(min(seconds, _LONGEST_DURATION), -_LONGEST_DURATION))


def to_timeout(seconds: float | None) -> timedelta | None:
    return None if seconds is None else to_duration(seconds)


def to_nanoseconds(time: Time) -> int | None:
    if time is None:
        return None
    if isinstance(time, datetime):
        count = (time.astimezone(timezone.utc) - EPOCH) // timedelta(microseconds=1) * 1000
    else:
        count = int(time * 1e9)
    return min(max(count, 0), _LATEST_NANOSECOND)


def to_signal(signal: int | str) -> int:
    return _native.signal_number(signal) if isinstance(signal, str) else signal


def to_terminal_size(tty: bool | tuple[int, int] | None) -> _native.TerminalSize | None:
    size = (24, 80) if tty is True else tty
    return _native.TerminalSize(*size) if size else None


def to_prune_filter(
    labels: Sequence[str], spared_labels: Sequence[str], until: datetime | None
) -> _native.PruneFilter:
    if until is not None and not isinstance(until, datetime):
        raise TypeError(f"until must be a datetime, not a {type(until).__name__}")
    seconds = None if until is None else until.timestamp()
    return _native.PruneFilter(encode_all(labels), encode_all(spared_labels), seconds)
