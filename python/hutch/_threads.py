"""Runs blocking work for a task, on a thread, and cleans up after it if the task is cancelled."""

import asyncio
import inspect
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import TypeVar

from hutch._errors import NotFoundError, logged
from hutch._steps import CHECK_INTERVAL, Cancellation, Steps, cancellation, raise_if_cancelled

T = TypeVar("T")

_SHARED_THREADS = 8
#: The shared threads count as stuck when no work has started on them for this many seconds.
_STUCK_AFTER = 1.0


class _Pools:
    """Brief work shares a few threads. Other work gets one at once, since it may wait for long.

    The loop's own executor is left to the program, which needs it to look up host names.
    """

    def __init__(self) -> None:
        self._open()
        # A child has none of its parent's threads.
        os.register_at_fork(after_in_child=self._open)

    def submit(self, work: Callable[[], T], *, brief: bool) -> futures.Future[T]:
        def take_turn() -> T:
            self._last_start = time.monotonic()
            self._busy.add(threading.get_ident())
            try:
                return work()
            finally:
                self._busy.discard(threading.get_ident())

        if brief and not self.is_stuck():
            return self._shared.submit(take_turn)
        return self._unbounded.submit(work)

    def is_stuck(self) -> bool:
        is_full = len(self._busy) == _SHARED_THREADS
        return is_full and time.monotonic() - self._last_start >= _STUCK_AFTER

    def _open(self) -> None:
        self._shared = futures.ThreadPoolExecutor(_SHARED_THREADS, "hutch-aio-shared")
        self._unbounded = futures.ThreadPoolExecutor(sys.maxsize, "hutch-aio")
        self._last_start = time.monotonic()
        self._busy = set[int]()


_pools = _Pools()


class Call:
    """The scope of one awaited call.

    A thread cannot be cancelled, only asked to stop. So a cancelled call waits for its thread and
    undoes what that made, and only then lets CancelledError through.
    """

    def __init__(self) -> None:
        self._cancellation = Cancellation()
        self._context = copy_context()
        self._context.run(cancellation.set, self._cancellation)

    async def __aenter__(self) -> "Call":
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, asyncio.CancelledError) and self._cancellation.undo:
            await run_to_end(self._undo, brief=True)

    async def run(self, work: Callable[[], T], *, brief: bool = False) -> T:
        """`brief` work is the kind that waits for nothing but an answer from a supervisor."""

        def unless_cancelled() -> T:
            raise_if_cancelled()
            return work()

        return await run_to_end(
            lambda: self._context.run(unless_cancelled), brief=brief, on_cancel=self._interrupt
        )

    async def run_steps(self, steps: Steps[T], *, brief: bool = True) -> T:
        """Holds a thread for each step, and none in between."""
        self._cancellation.undo.append(steps.close)
        while isinstance(outcome := await self.run(partial(_advance, steps), brief=brief), int):
            await until_readable(outcome)
        return outcome[0]

    def _interrupt(self) -> None:
        self._cancellation.requested = True

    def _undo(self) -> None:
        while self._cancellation.undo:
            with logged("clean up after a cancelled call"), suppress(NotFoundError):
                self._cancellation.undo.pop()()


async def run_to_end(
    work: Callable[[], T], *, brief: bool = False, on_cancel: Callable[[], None] = lambda: None
) -> T:
    """If the task is cancelled, this raises that only when `work` has ended."""
    cancelled: asyncio.CancelledError | None = None
    future = _pools.submit(work, brief=brief)
    # Once for each future, since anyio repeats a cancellation at every turn of the loop.
    done = _event_for(future)
    while not future.done():
        try:
            await _until_set(done, _STUCK_AFTER if brief else None)
        except asyncio.CancelledError as error:
            cancelled = error
            on_cancel()
        if brief and _pools.is_stuck() and future.cancel():
            brief = False
            future = _pools.submit(work, brief=False)
            done = _event_for(future)
    try:
        if cancelled:
            raise cancelled
        return future.result()
    finally:
        # An exception refers to this frame. A cycle would keep descriptors open until it is found.
        del future, cancelled


async def until_readable(descriptor: int) -> None:
    """A loop keeps one reader for each descriptor, so no other task may be waiting for this one."""
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    loop.add_reader(descriptor, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(descriptor)


def on_this_loop(callback: Callable[..., object]) -> Callable[..., None]:
    """Lets a worker thread call `callback` on the running loop, which awaits it if need be."""
    loop = asyncio.get_running_loop()

    async def call(*args: object) -> None:
        cancellation.set(None)
        if inspect.isawaitable(result := callback(*args)):
            await result

    def call_from_thread(*args: object) -> None:
        future = asyncio.run_coroutine_threadsafe(call(*args), loop)
        try:
            while not future.done():
                futures.wait([future], CHECK_INTERVAL)
                raise_if_cancelled()
            future.result()
        finally:
            future.cancel()

    return call_from_thread


def _advance(steps: Steps[T]) -> int | tuple[T]:
    """The next descriptor to wait for, or else the result."""
    try:
        return next(steps)
    except StopIteration as end:
        return (end.value,)


def _event_for(future: futures.Future[T]) -> asyncio.Event:
    loop = asyncio.get_running_loop()
    done = asyncio.Event()

    def wake(_: object) -> None:
        # The loop may have been closed with this task unfinished.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(done.set)

    future.add_done_callback(wake)
    return done


async def _until_set(event: asyncio.Event, timeout: float | None) -> None:
    timer = None if timeout is None else asyncio.get_running_loop().call_later(timeout, event.set)
    try:
        await event.wait()
    finally:
        event.clear()
        if timer:
            timer.cancel()
