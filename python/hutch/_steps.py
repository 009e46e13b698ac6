"""Lets a call be written once, for both blocking callers and `hutch.aio`.

A call that waits for long is a generator, which yields a descriptor whenever it has to wait for
that to become readable. `waits` turns it into a blocking call. `hutch.aio` runs the same generator,
and waits in the event loop.
"""

import functools
import select
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar

from hutch import _native

P = ParamSpec("P")
T = TypeVar("T")

Steps = Generator[int, None, T]

#: The seconds between two looks at whether a blocked call was cancelled.
CHECK_INTERVAL = 0.1


class Cancelled(BaseException):
    """Ends a blocking call whose task was cancelled. Only `hutch.aio` catches it."""


@dataclass
class Cancellation:
    """What a call on a worker thread shares with the task that awaits it."""

    requested: bool = False
    undo: list[Callable[[], object]] = field(default_factory=list)


#: None outside `hutch.aio`.
cancellation: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


def raise_if_cancelled() -> None:
    """The native module calls this several times a second while it waits."""
    if (current := cancellation.get()) and current.requested:
        raise Cancelled


def if_cancelled(undo: Callable[[], object]) -> None:
    """Has `undo` called if the task is cancelled, and so never gets this call's result."""
    if current := cancellation.get():
        current.undo.append(undo)


def waits(steps: Callable[P, Steps[T]]) -> Callable[P, T]:
    """Makes a blocking call of a generator."""

    @functools.wraps(steps)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return block_on(steps(*args, **kwargs))

    vars(call)["steps"] = steps
    return call


def block_on(steps: Steps[T]) -> T:
    try:
        while True:
            _block_until_readable(next(steps))
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        steps.close()


def steps_of(function: Callable[..., T]) -> Callable[..., Steps[T]] | None:
    """The generator behind a call that `waits` made."""
    return getattr(function, "steps", None)


def brief(function: Callable[P, T]) -> Callable[P, T]:
    """Marks a call that only asks a supervisor for something, so many can share a few threads."""
    vars(function)["is_brief"] = True
    return function


def is_brief(function: Callable[..., object]) -> bool:
    return hasattr(function, "is_brief")


def finish(pending: "_native.Pending[T]") -> Steps[T]:
    """The result of some work, which is abandoned if the caller stops waiting."""
    with closing(pending):
        return (yield from _next_result(pending))


class Stream(Iterator[T]):
    """An iterator of things as they happen. Closing or dropping it stops the listening.

    One thread or task at a time may use it.
    """

    def __init__(
        self, pending: "_native.Pending[Any]", unpack: Callable[[Any], Iterable[T] | None]
    ) -> None:
        """`unpack` gives the items in one result of `pending`, or None if that marks the end."""
        self._pending: _native.Pending[Any] | None = pending
        self._unpack = unpack
        self._items = deque[T]()

    def __next__(self) -> T:
        self._fill()
        if not self._items:
            raise StopIteration
        return self._items.popleft()

    def close(self) -> None:
        """Ends the iteration."""
        pending, self._pending = self._pending, None
        self._items.clear()
        if pending:
            pending.close()

    def __enter__(self) -> "Stream[T]":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @waits
    def _fill(self) -> Steps[None]:
        return self._move_items(self._items)

    def _move_items(self, items: deque[T]) -> Steps[None]:
        """Waits until `items` has some, unless the stream ends first."""
        while not items and self._pending:
            unpacked = self._unpack((yield from _next_result(self._pending)))
            if unpacked is None:
                self.close()
            else:
                items.extend(unpacked)


def _next_result(pending: "_native.Pending[T]") -> Steps[T]:
    while (result := pending.poll()) is None:
        yield pending.descriptor
    return result


def _block_until_readable(descriptor: int) -> None:
    events = select.poll()
    events.register(descriptor, select.POLLIN)
    while not events.poll(CHECK_INTERVAL * 1000 if cancellation.get() else None):
        raise_if_cancelled()
