"""Derives the classes and functions of `hutch.aio` from the blocking ones.

python/generate_aio_stub.py applies the same rules to their types.
"""

import functools
import inspect
import weakref
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from itertools import islice
from typing import Any, ClassVar, Generic, TypeVar, cast

from hutch._aio import connect
from hutch._handles import Handle
from hutch._popen import Process
from hutch._steps import Stream, is_brief, steps_of
from hutch._threads import Call, on_this_loop, run_to_end

T = TypeVar("T")
Blocking = TypeVar("Blocking", bound=Handle)
SomeTwin = TypeVar("SomeTwin", bound="Twin[Any]")

_classes: "dict[type[Handle], type[Twin[Any]]]" = {}
#: By the id of the blocking object, which its twin keeps alive.
_twins: "weakref.WeakValueDictionary[int, Twin[Any]]" = weakref.WeakValueDictionary()


class Twin(Generic[Blocking]):
    """Has the methods of a blocking object, as coroutines."""

    _blocking_class: ClassVar[type[Any]]
    #: The blocking object.
    sync: Blocking

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.sync = self._blocking_class(*args, **kwargs)

    @classmethod
    def from_sync(cls: type[SomeTwin], sync: Handle) -> SomeTwin:
        """The awaitable form of a blocking object."""
        if not isinstance(sync, cls._blocking_class):
            raise TypeError(f"expected a hutch.{cls.__name__}, not {sync!r}")
        return cast(SomeTwin, twin_of(sync))

    def __reduce__(self) -> tuple[object, ...]:
        return twin_of, (self.sync,)

    def __repr__(self) -> str:
        return repr(self.sync).replace("<hutch.", "<hutch.aio.", 1)


class AsyncStream(AsyncIterator[T]):
    """An iterator for `async for`, which `async with` closes. One task at a time may use it.

    Cancelling the wait for an item loses nothing, and the stream can be read again.
    """

    def __init__(self, source: Iterator[T]) -> None:
        self._source = source
        self._items = deque[T]()
        self._is_reading = False

    async def __anext__(self) -> T:
        self._refuse_second_task()
        if not self._items:
            self._is_reading = True
            try:
                await self._fetch()
            finally:
                self._is_reading = False
        if not self._items:
            raise StopAsyncIteration
        return self._items.popleft()

    async def close(self) -> None:
        """Ends the iteration."""
        self._refuse_second_task()
        source, self._source = self._source, iter(())
        self._items.clear()
        if close := getattr(source, "close", None):
            await run_to_end(close, brief=True)

    #: As `contextlib.aclosing` calls it.
    aclose = close

    async def __aenter__(self) -> "AsyncStream[T]":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _fetch(self) -> None:
        async with Call() as call:
            if isinstance(self._source, Stream):
                await call.run_steps(self._source._move_items(self._items))
            else:
                await call.run(lambda: self._items.extend(islice(self._source, 1)))

    def _refuse_second_task(self) -> None:
        if self._is_reading:
            raise RuntimeError("another task is reading this stream; cancel that first")


def twin_of(sync: Handle) -> Twin[Any]:
    """One object has one twin, so `is` means the same for both."""
    twin = object.__new__(mirror(type(sync)))
    twin.sync = sync
    return _twins.setdefault(id(sync), twin)


def mirror(blocking: type[Handle]) -> type[Twin[Any]]:
    """The class with the same public names, whose methods are coroutines."""
    if known := _classes.get(blocking):
        return known
    members: dict[str, object] = {
        "__module__": "hutch.aio",
        "__doc__": blocking.__doc__,
        "_blocking_class": blocking,
    }
    for name in dir(blocking):
        if not name.startswith("_"):
            members[name] = _mirror_member(blocking, name)
    if hasattr(blocking, "__exit__"):
        members.update(__aenter__=_enter, __aexit__=_exit)
    return _classes.setdefault(blocking, type(blocking.__name__, (Twin,), members))


def mirror_function(function: Callable[..., object]) -> Callable[..., Awaitable[object]]:
    @functools.wraps(function)
    async def call(*args: object, **kwargs: object) -> object:
        return await _call(function, args, kwargs)

    return call


def _mirror_member(blocking: type[Handle], name: str) -> object:
    member = inspect.getattr_static(blocking, name)
    if isinstance(member, classmethod | staticmethod):
        return staticmethod(mirror_function(getattr(blocking, name)))
    if isinstance(member, property | functools.cached_property):
        return property(lambda self: _to_twins(getattr(self.sync, name)), doc=member.__doc__)
    if not inspect.isfunction(member):
        return member

    @functools.wraps(member)
    async def method(self: Twin[Any], /, *args: object, **kwargs: object) -> object:
        return await _call(member, (self.sync, *args), kwargs)

    return method


async def _call(
    function: Callable[..., Any], args: tuple[object, ...], kwargs: dict[str, object]
) -> Any:
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    if kwargs.get("universal_newlines"):
        raise TypeError("the streams of an AsyncProcess carry bytes; leave out universal_newlines")
    # A step waits for its callbacks, which may take any time.
    has_callback = any(map(callable, (*args, *kwargs.values())))
    args = tuple(map(_to_argument, args))
    kwargs = {name: _to_argument(value) for name, value in kwargs.items()}
    async with Call() as call:
        if steps := steps_of(function):
            result = await call.run_steps(steps(*args, **kwargs), brief=not has_callback)
        else:
            result = await call.run(lambda: function(*args, **kwargs), brief=is_brief(function))
        if isinstance(result, Process):
            return await connect(result._release())
        return _to_twins(result)


def _to_argument(value: object) -> object:
    return on_this_loop(value) if callable(value) else value


def _to_twins(result: object) -> object:
    if isinstance(result, Handle):
        return twin_of(result)
    if isinstance(result, list):
        return [_to_twins(item) for item in result]
    return AsyncStream(result) if isinstance(result, Iterator) else result


async def _enter(self: Twin[Any]) -> Any:
    return _to_twins(self.sync.__enter__())


async def _exit(self: Twin[Any], *exception: object) -> None:
    # This removes sandboxes, which a cancellation must not stop halfway.
    await run_to_end(functools.partial(self.sync.__exit__, *exception))
