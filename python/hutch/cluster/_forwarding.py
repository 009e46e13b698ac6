"""Derives the methods of a class on the cluster from those of the local one.

So a method that the local API gains needs no work here, as long as its values can be pickled or
are of a kind that this module knows: a callback, an iterator, a process, something with a name in a
sandbox, or a `host_path`.
"""

import functools
import inspect
import io
import os
import pickle
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from pathlib import PurePath
from subprocess import DEVNULL, PIPE, STDOUT
from typing import Any, TypeVar, cast

from hutch import _native
from hutch._handles import Handle, Named
from hutch._launch import Launched, Streams, connect_streams
from hutch._popen import Process
from hutch._steps import Steps, Stream, block_on, waits
from hutch.cluster._peer import PLAIN, Callback, Event, Peer

T = TypeVar("T")


class Remote(Handle):
    """The base of the classes whose calls run on a node."""

    def _invoke(self, name: str, /, *arguments: Any, **keywords: Any) -> Steps[Any]:
        raise NotImplementedError

    def _copy(self, name: str, arguments: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _start(self, name: str, keywords: dict[str, Any]) -> Launched:
        raise NotImplementedError

    def _now(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        return block_on(self._invoke(name, *arguments, **keywords))


def forward_all(local: type, kept: tuple[str, ...] = ()) -> Callable[[type[T]], type[T]]:
    """Gives a class each public member of `local` that it neither defines nor has `kept`."""

    def decorate(remote: type[T]) -> type[T]:
        for name in dir(local):
            if not name.startswith("_") and name not in vars(remote) and name not in kept:
                setattr(remote, name, _forward(name, inspect.getattr_static(local, name)))
        return remote

    return decorate


def _forward(name: str, member: Any) -> Any:
    if isinstance(member, property):
        return property(lambda self: self._now(name), doc=member.__doc__)
    signature = inspect.signature(member)

    def bind(*arguments: Any, **keywords: Any) -> dict[str, Any]:
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        return dict(list(bound.arguments.items())[1:])

    def invoke(self: Remote, /, *arguments: Any, **keywords: Any) -> Steps[Any]:
        return self._invoke(name, *arguments, **keywords)

    def copy(self: Remote, /, *arguments: Any, **keywords: Any) -> Any:
        return self._copy(name, bind(self, *arguments, **keywords))

    def start(self: Remote, /, *arguments: Any, **keywords: Any) -> Process[Any]:
        given = bind(self, *arguments, **keywords)
        label = given.get("exec_id") or getattr(self, "session_id", None) or repr(self)
        return Process(label, _launch(self, name, given), text=given["universal_newlines"])

    # The local method's attributes would lead `hutch.aio` to its steps.
    like_local = functools.wraps(member, updated=())
    if "host_path" in signature.parameters:
        return like_local(copy)
    if "universal_newlines" in signature.parameters:
        return like_local(start)
    return waits(like_local(invoke))


def _launch(target: Remote, name: str, keywords: dict[str, Any]) -> Launched:
    """The node gives pipes, and this process joins them to the caller's files."""
    keywords = {**keywords, "universal_newlines": False}
    if "stdout" not in keywords:
        return target._start(name, keywords)

    def start(streams: Streams) -> Launched:
        modes = {key: mode for key, mode in modes_of(streams)._asdict().items() if key in keywords}
        return target._start(name, keywords | modes)

    streams = Streams(keywords.get("stdin"), keywords["stdout"], keywords.get("stderr", STDOUT))
    return connect_streams(streams, start)


def modes_of(streams: Streams) -> Streams:
    """What the node is asked for."""
    stdin, stdout, stderr = [mode if mode in (DEVNULL, STDOUT) else PIPE for mode in streams]
    return Streams(None if streams.stdin is None else stdin, stdout, stderr)


def portable(value: Any, callbacks: list[Callable[..., object]]) -> Any:
    """The local API takes more than pickle does, such as `os.environ`."""
    if type(value) in PLAIN:
        return value
    if callable(value):
        callbacks.append(value)
        return Callback(len(callbacks) - 1)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, memoryview):
        return value.tobytes()
    if isinstance(value, os.PathLike) and not isinstance(value, PurePath):
        return os.fspath(value)
    return (
        list(value) if isinstance(value, Iterator) and not isinstance(value, io.IOBase) else value
    )


class Unpickler(pickle.Unpickler):
    """Reads an agent's answer to a call of `sandbox`."""

    def __init__(self, agent: Peer, sandbox: Any, file: io.BytesIO) -> None:
        super().__init__(file)
        self._agent = agent
        self._sandbox = sandbox

    def persistent_load(self, id: Any) -> Any:
        kind, *parts = id
        if kind == "named":
            return _named(self._sandbox, *parts)
        if kind == "series":
            series = cast("_native.Pending[Any]", _Series(self._agent, *parts))
            return Stream(series, lambda items: items or None)
        return self._sandbox


class _RemoteNamed(Remote):
    """A job, a shell or a kernel. Each call carries the state from which the node finds it."""

    _sandbox: Any
    _local: tuple[type[Named[Any]], dict[str, Any]]

    def __reduce__(self) -> tuple[object, ...]:
        return _named, (self._sandbox, *self._local)

    def _invoke(self, name: str, /, *arguments: Any, **keywords: Any) -> Steps[Any]:
        return cast(Steps[Any], self._sandbox._call(self._local, name, arguments, keywords))

    def _start(self, name: str, keywords: dict[str, Any]) -> Launched:
        return cast(Launched, self._sandbox._join(self._now(name, **keywords)))


@functools.cache
def _remote_class(local: type[Named[Any]]) -> type[Any]:
    members = {"__module__": "hutch.cluster", "__doc__": local.__doc__}
    return forward_all(local, kept=("name",))(type(local.__name__, (_RemoteNamed, local), members))


def _named(sandbox: Any, local: Any, state: dict[str, Any]) -> Any:
    named = object.__new__(_remote_class(local))
    vars(named).update(state, _sandbox=sandbox, _local=(local, state))
    return named


class _Series:
    """Has what `Stream` uses of a native `Pending`. It asks for an item only when one is wanted."""

    def __init__(self, agent: Peer, key: bytes) -> None:
        self._agent = agent
        self._key = key
        self._reply: Future[bytes] | None = None
        self._ready = Event()
        self.descriptor = self._ready.descriptor
        self.close = weakref.finalize(self, agent.tell_later, "release", key)
        self.close.atexit = False

    def poll(self) -> list[Any] | None:
        self._ready.clear()
        if self._reply is None:
            self._reply = self._agent.submit("next", self._key)
            self._reply.add_done_callback(self._ready.set)
        if not self._reply.done():
            return None
        reply, self._reply = self._reply, None
        return cast(list[Any], self._agent.result_of(reply))
