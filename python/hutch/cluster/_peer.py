"""Calls to Hutch's actors. Each has one method, which takes a pickled request."""

import asyncio
import io
import os
import pickle
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import ray

from hutch._errors import Error, InvalidArgumentError, logger
from hutch._steps import Steps, if_cancelled
from hutch.cluster._membership import Client, inline_limit, this_client

#: The most that one message carries of a stream, a file or a large argument.
PIECE = 1 << 20
#: Most values are of these types. Asking abstract classes about each would slow every call.
PLAIN = frozenset({type(None), bool, int, float, str, bytes, tuple, list, set, dict})

# Debian 12's mypy does not know of eventfd.
_os: Any = os


class NodeLostError(Error):
    """The sandbox's node has left the cluster."""


class Request(NamedTuple):
    client: Client
    #: Ray sends a request again when an actor has restarted. This tells that it is the same.
    id: bytes
    operation: str
    arguments: Sequence[Any]


class Answer(NamedTuple):
    """`value` is a result, an exception, a callback's index and arguments, or for an answer that is
    too long for one piece, the call's id and the size.
    """

    kind: str
    value: Any
    #: What the call logged, with the levels.
    log: Sequence[tuple[int, str]] = ()


@dataclass(frozen=True)
class Callback:
    """Stands for one of the caller's functions among a request's arguments."""

    index: int


def new_id() -> bytes:
    return os.urandom(16)


@cache
def background_loop() -> asyncio.AbstractEventLoop:
    """One thread serves all the streams of a process."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="hutch-cluster", daemon=True).start()
    return loop


# Each actor with its method, which may not keep it alive. The key has the calling worker, since a
# program may leave one cluster and join another.
_actors: dict[tuple[str, "Peer"], tuple[Any, Any]] = {}


@dataclass(frozen=True)
class Peer:
    """The agent of a node, or without a node the directory of the namespace."""

    namespace: str
    node: str = ""

    @property
    def name(self) -> str:
        return f"hutch-agent-{self.node}" if self.node else "hutch-directory"

    @property
    def directory(self) -> "Peer":
        return Peer(self.namespace)

    def forget(self) -> None:
        """The next call looks for the actor again."""
        _actors.pop((this_client().worker, self), None)

    def submit(self, operation: str, *arguments: Any) -> "Future[bytes]":
        """Starts a call with short arguments. `result_of` reads what comes of it."""
        return self._send(self._encode(new_id(), operation, arguments))

    def result_of(self, reply: "Future[bytes]") -> Any:
        answer = pickle.loads(self._receive(reply))
        if answer.kind == "long":
            call, size = answer.value
            pieces = (self.ask("get_piece", call, offset) for offset in range(0, size, PIECE))
            answer = pickle.loads(b"".join(pieces))
        return _unwrap(answer)

    def ask(self, operation: str, *arguments: Any) -> Any:
        """Blocks until the answer has come. It cannot be cancelled."""
        return self.result_of(self.submit(operation, *arguments))

    def confide(self, operation: str, *arguments: Any) -> Any:
        """As `ask`, for a secret. It stays out of the object store, which may spill to a disk."""
        request = self._encode(new_id(), operation, arguments)
        # Ray adds a little to an argument before it compares the size.
        if len(request) + 1024 > inline_limit():
            message = "the secret is too large to be sent without Ray's object store"
            raise InvalidArgumentError(message, "invalid_argument")
        return self.result_of(self._send(request))

    def tell(self, operation: str, *arguments: Any) -> None:
        """For tidying up, which an actor that is gone does not need."""
        if ray.is_initialized():
            with suppress(Error, ray.exceptions.RayError):
                self.submit(operation, *arguments)

    def tell_later(self, operation: str, *arguments: Any) -> None:
        """For a finalizer, which may run on a thread that is inside Ray."""
        background_loop().call_soon_threadsafe(self.tell, operation, *arguments)

    def call(
        self,
        operation: str,
        *arguments: Any,
        callbacks: Sequence[Callable[..., object]] = (),
        unpickler: "Unpickler" = pickle.Unpickler,
    ) -> Steps[Any]:
        """A call of any size, which is cancelled on the actor if the caller stops waiting."""
        call = new_id()
        request = self._encode(call, operation, arguments)
        try:
            data = yield from self._exchange(call, request)
            while True:
                answer = unpickler(io.BytesIO(data)).load()
                if answer.kind == "long":
                    data = yield from self._download(*answer.value)
                elif answer.kind == "callback":
                    index, values = answer.value
                    callbacks[index](*values)
                    reply = yield from until_done(self.submit("resume", call))
                    data = self._receive(reply)
                else:
                    break
        except BaseException:
            self.tell("cancel", call)
            raise
        if_cancelled(lambda: self.tell("cancel", call))
        return _unwrap(answer)

    def _exchange(self, call: bytes, request: bytes) -> Steps[bytes]:
        if len(request) <= PIECE:
            reply = self._send(request)
        else:
            for offset in range(0, len(request), PIECE):
                sent = self.submit("put_piece", call, offset, request[offset : offset + PIECE])
                self.result_of((yield from until_done(sent)))
            reply = self.submit("run_pieces", call)
        return self._receive((yield from until_done(reply)))

    def _download(self, call: bytes, size: int) -> Steps[bytes]:
        pieces = []
        for offset in range(0, size, PIECE):
            reply = yield from until_done(self.submit("get_piece", call, offset))
            pieces.append(self.result_of(reply))
        return b"".join(pieces)

    def _encode(self, call: bytes, operation: str, arguments: Sequence[Any]) -> bytes:
        return pickle.dumps(Request(this_client(), call, operation, arguments))

    def _send(self, request: bytes) -> "Future[bytes]":
        key = (this_client().worker, self)
        if (known := _actors.get(key)) is None:
            try:
                actor = ray.get_actor(self.name, self.namespace)
            except ValueError:
                raise self._lost() from None
            known = _actors[key] = actor, actor.handle
        reply: Future[bytes] = known[1].remote(request).future()
        return reply

    def _receive(self, reply: "Future[bytes]") -> bytes:
        try:
            return reply.result()
        except (ray.exceptions.RayActorError, ray.exceptions.ActorUnschedulableError) as error:
            self.forget()
            raise self._lost() from error
        except ray.exceptions.ObjectLostError as error:
            raise self._lost() from error

    def _lost(self) -> Error:
        if self.node:
            return NodeLostError(f"the node {self.node[:12]} has left the cluster", "node_lost")
        return Error(f"Hutch is not running in Ray's namespace {self.namespace!r}", "unavailable")


Unpickler = Callable[[io.BytesIO], pickle.Unpickler]


def _unwrap(answer: Answer) -> Any:
    for level, message in answer.log:
        logger.log(level, "%s", message)
    if answer.kind == "error":
        raise answer.value
    return answer.value


class Event:
    """A descriptor that becomes readable when another thread says so."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.descriptor = -1
        self.descriptor = _os.eventfd(0, _os.EFD_CLOEXEC | _os.EFD_NONBLOCK)

    def set(self, *_: object) -> None:
        with self._lock:
            if self.descriptor >= 0:
                _os.eventfd_write(self.descriptor, 1)

    def clear(self) -> None:
        with suppress(BlockingIOError):
            _os.eventfd_read(self.descriptor)

    def close(self) -> None:
        with self._lock:
            descriptor, self.descriptor = self.descriptor, -1
            if descriptor >= 0:
                os.close(descriptor)

    __del__ = close


def until_done(reply: "Future[bytes]") -> "Steps[Future[bytes]]":
    with closing(Event()) as done:
        reply.add_done_callback(done.set)
        while not reply.done():
            yield done.descriptor
    return reply
