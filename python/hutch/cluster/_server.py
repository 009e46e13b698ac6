"""What the directory and the agents share: calls, and what their clients hold."""

import asyncio
import contextvars
import inspect
import io
import logging
import os
import pickle
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import hutch
from hutch._errors import Error, logger
from hutch._steps import Cancellation, Cancelled, cancellation
from hutch.cluster._membership import Client, find_dead
from hutch.cluster._peer import PIECE, Answer, Callback, Peer, Request, new_id

T = TypeVar("T")

#: In seconds.
SWEEP_INTERVAL = 2.0
#: Both of calls and of threads. A call that waits has a thread, which is made when it is needed.
MOST_CALLS = 16384
_MOST_UNDOS = 1024

_is_coroutine = cache(inspect.iscoroutinefunction)


def node_store() -> Path:
    """The store that `hutch` uses on this node."""
    if root := os.environ.get("HUTCH_ROOT"):
        return Path(root).absolute()
    if not hutch.describe_host().rootless:
        return Path("/var/lib/hutch")
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "hutch"


def home_of(namespace: str) -> Path:
    """Where this node keeps all that it has of a namespace."""
    return node_store() / "ray" / quote(namespace, safe="").replace(".", "%2E")


@dataclass
class Call:
    """A request that has a thread."""

    client: Client
    id: bytes
    cancellation: Cancellation = field(default_factory=Cancellation)
    log: list[tuple[int, str]] = field(default_factory=list)
    #: What the client is waiting for now: a callback, or the result.
    answer: "asyncio.Future[bytes]" = field(default_factory=asyncio.Future)
    #: Its thread waits for this while the client runs a callback.
    resumed: "Future[None] | None" = None

    def close(self) -> None:
        self.cancellation.requested = True
        self.resume()

    def resume(self) -> None:
        if self.resumed and not self.resumed.done():
            self.resumed.set_result(None)


current_call = contextvars.ContextVar[Call]("current_call")


class _CallLog(logging.Handler):
    """The calls that return None or False log their reason, which is for their caller."""

    def emit(self, record: logging.LogRecord) -> None:
        if call := current_call.get(None):
            call.log.append((record.levelno, record.getMessage()))
        elif logging.lastResort:
            logging.lastResort.handle(record)


@dataclass
class _Pieces:
    data: bytes | bytearray

    def close(self) -> None:
        pass


class Server:
    """The operation NAME is the method `do_NAME`. It gets a thread, unless it is a coroutine."""

    def __init__(self, peer: Peer) -> None:
        self.peer = peer
        self.node_store = node_store()
        # Hutch takes a directory for a store only if it is empty, so this comes first.
        hutch.ImageStore(self.node_store)
        self.home = home_of(peer.namespace)
        self.threads = ThreadPoolExecutor(MOST_CALLS, "hutch")
        self._held: dict[bytes, tuple[Client, Any]] = {}
        self._undos = OrderedDict[bytes, Cancellation]()
        self._started: asyncio.Future[None] | None = None
        logger.addHandler(_CallLog())
        logger.propagate = False

    async def handle(self, data: bytes) -> bytes:
        if self._started is None:
            self.loop = asyncio.get_running_loop()
            self._started = asyncio.ensure_future(self._start())
        try:
            await self._started
            request: Request = pickle.loads(data)
            if request.operation == "run_pieces":
                request = pickle.loads(self.take(*request.arguments).data)
            if request.operation == "resume":
                call: Call = self.held(*request.arguments)
                call.answer = asyncio.Future()
                call.resume()
                return await call.answer
            operation = getattr(self, f"do_{request.operation}")
            call = Call(request.client, request.id)
            if _is_coroutine(operation.__func__):
                current_call.set(call)
                return pickle.dumps(Answer("result", await operation(*request.arguments)))
            self._held[call.id] = (call.client, call)
            work = partial(operation, *request.arguments)
            self.threads.submit(lambda: contextvars.Context().run(self._run, call, work))
            return await call.answer
        except Exception as error:
            return pickle.dumps(Answer("error", error))

    def recover(self) -> None:
        """Finds what an earlier process of this actor has left. No call is served before."""

    def sweep(self) -> None:
        """Runs every few seconds."""

    def owners(self) -> set[Client]:
        """The clients for which `client_died` has work."""
        return set()

    def client_died(self, client: Client) -> None:
        pass

    def pickler(self, file: io.BytesIO) -> pickle.Pickler:
        return pickle.Pickler(file)

    async def on_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        return await self.loop.run_in_executor(self.threads, work, *arguments)

    # A client holds a thing until it releases it, or dies.

    def hold(self, thing: Any, key: bytes | None = None) -> bytes:
        key = key or new_id()
        self._held[key] = (current_call.get().client, thing)
        return key

    def held(self, key: bytes) -> Any:
        try:
            return self._held[key][1]
        except KeyError:
            raise self.interrupted() from None

    def take(self, key: bytes) -> Any:
        thing = self.held(key)
        del self._held[key]
        return thing

    def interrupted(self) -> Error:
        where = f"on the node {self.peer.node[:12]}" if self.peer.node else "for the directory"
        message = f"Hutch's process {where} has restarted; the call may have had its effect"
        return Error(message, "interrupted")

    async def do_release(self, key: bytes) -> None:
        if undone := self._undos.pop(key, None):
            self.threads.submit(_undo, undone)
        _, thing = self._held.pop(key, (None, None))
        if thing is not None:
            thing.close()

    # Calls that have a thread.

    def bind(self, value: Any) -> Any:
        """Turns a `Callback` into a function that returns when the client's has."""
        if not isinstance(value, Callback):
            return value
        call = current_call.get()

        def callback(*arguments: Any) -> None:
            call.resumed = Future()
            if not call.cancellation.requested:
                data = pickle.dumps(Answer("callback", (value.index, arguments)))
                self.loop.call_soon_threadsafe(self._answer, call, data, False)
                call.resumed.result()
            if call.cancellation.requested:
                raise Cancelled

        return callback

    def _run(self, call: Call, work: Callable[[], Any]) -> None:
        current_call.set(call)
        cancellation.set(call.cancellation)
        try:
            data = self._dump(Answer("result", work(), call.log))
        except Cancelled:
            data = pickle.dumps(Answer("error", Error("the call was cancelled", "interrupted")))
        except Exception as error:
            try:
                data = self._dump(Answer("error", error, call.log))
            except Exception:
                data = pickle.dumps(Answer("error", Error(repr(error))))
        self.loop.call_soon_threadsafe(self._answer, call, data, True)

    def _dump(self, answer: Answer) -> bytes:
        file = io.BytesIO()
        self.pickler(file).dump(answer)
        return file.getvalue()

    def _answer(self, call: Call, data: bytes, is_last: bool) -> None:
        if is_last:
            self._held.pop(call.id, None)
            if call.cancellation.requested:
                self.threads.submit(_undo, call.cancellation)
            elif call.cancellation.undo:
                # The client's cancellation may cross this answer.
                self._undos[call.id] = call.cancellation
                if len(self._undos) > _MOST_UNDOS:
                    self._undos.popitem(last=False)
        if len(data) > PIECE and not call.cancellation.requested:
            self._held[_long(call.id)] = (call.client, _Pieces(data))
            data = pickle.dumps(Answer("long", (call.id, len(data))))
        # A client that has cancelled during a callback waits for nothing.
        if not call.answer.done():
            call.answer.set_result(data)

    async def do_put_piece(self, call: bytes, offset: int, piece: bytes) -> None:
        if offset == 0:
            self.hold(_Pieces(bytearray()), call)
        self.held(call).data[offset:] = piece

    async def do_get_piece(self, call: bytes, offset: int) -> bytes:
        data: bytes = self.held(_long(call)).data
        if offset + PIECE >= len(data):
            self.take(_long(call))
        return data[offset : offset + PIECE]

    async def do_cancel(self, call: bytes) -> None:
        await self.do_release(call)
        await self.do_release(_long(call))

    async def _start(self) -> None:
        await self.on_thread(self.recover)
        self._sweeping = asyncio.create_task(self._sweep_forever())

    async def _sweep_forever(self) -> None:
        suspects: set[Client] = set()
        while True:
            await asyncio.sleep(SWEEP_INTERVAL)
            try:
                clients = {client for client, _ in list(self._held.values())} | self.owners()
                dead = set(await self.on_thread(find_dead, clients) if clients else ())
                # A process that has only just started may not be in Ray's table yet.
                for client in dead & suspects:
                    await self._clear_up_after(client)
                suspects = dead
                await self.on_thread(self.sweep)
            except Exception as error:
                logger.error("cannot tidy up: %r", error)

    async def _clear_up_after(self, client: Client) -> None:
        for key, (holder, _) in list(self._held.items()):
            if holder == client:
                await self.do_release(key)
        self.client_died(client)


def _long(call: bytes) -> bytes:
    return call + b"long"


def _undo(cancelled: Cancellation) -> None:
    for undo in reversed(cancelled.undo):
        with suppress(Error):
            undo()
