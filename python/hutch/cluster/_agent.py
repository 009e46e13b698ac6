"""The actor on each node. It runs the local API there, for all the sandboxes of a namespace."""

import asyncio
import io
import os
import pickle
import socket
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray

import hutch
from hutch import Sandbox, SandboxConfig, SandboxFactory, _native
from hutch._errors import Error, NotFoundError, logged
from hutch._handles import Named
from hutch._types import encode_all, encode_name
from hutch._unattended import UnattendedCommands
from hutch.cluster import _commands
from hutch.cluster._journal import Journal
from hutch.cluster._membership import Client
from hutch.cluster._moves import Moves
from hutch.cluster._peer import Peer, new_id
from hutch.cluster._records import (
    CALLERS_FILES,
    NOTE,
    Description,
    ElsewhereError,
    Exit,
    Image,
    Inventory,
    Limits,
    Note,
    Order,
    Reference,
)
from hutch.cluster._server import Call, Server, Stream, current_call
from hutch.cluster._streams import receive

# These may run again after a restart. Every other call runs at most once.
_REPEATABLE = frozenset(
    [
        "diff",
        "inspect",
        "jobs",
        "list_files",
        "listening_ports",
        "logs",
        "net_log",
        "port",
        "ports",
        "processes",
        "read_file",
        "size",
        "snapshots",
        "stat",
        "stats",
        "wait",
        "wait_for_port",
        "wait_until",
    ]
)
_MOST_REMEMBERED = 4096
_ON_THE_NODE = ("_native", "_sandbox")


@dataclass
class _Series:
    items: Iterator[Any]
    reader: Call | None = None

    def close(self) -> None:
        """Dropping the iterator closes it, once no thread is waiting in it."""
        if self.reader:
            self.reader.close()


class _Pickler(pickle.Pickler):
    """Leaves on the node what cannot travel, and gives the client a way to refer to it."""

    def __init__(self, file: io.BytesIO, agent: "Agent") -> None:
        super().__init__(file)
        self._agent = agent

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, Sandbox):
            return ("sandbox",)
        if isinstance(value, Named):
            state = {name: part for name, part in vars(value).items() if name not in _ON_THE_NODE}
            return ("named", type(value), {**state, "_key": self._agent.keep(value._native)})
        if isinstance(value, Iterator):
            return ("series", self._agent.hold(_Series(value)))
        return None


class Agent(Server):
    def __init__(self, peer: Peer) -> None:
        super().__init__(peer)
        self._root = self.home / "store"
        self._sessions = hutch.SessionStore(self._root)
        self._journal = Journal(self.home / "journal")
        self._lock = threading.Lock()
        self._sandboxes: dict[str, tuple[Sandbox, Note]] = {}
        # A local object answers for a sandbox that is gone, as with the status of its command.
        self._gone = OrderedDict[str, Sandbox]()
        self._natives = OrderedDict[bytes, object]()
        self._moves = Moves(self.home / "moves")
        self._arrivals = 0
        self._arrived = threading.Condition()
        self._departures: asyncio.Queue[str] | None = None
        self._factory = lru_cache(maxsize=64)(self._open_factory)

    def pickler(self, file: io.BytesIO) -> pickle.Pickler:
        return _Pickler(file, self)

    def keep(self, native: object) -> bytes:
        """Without this, a job, shell or kernel is looked up by its name, as for a pickle."""
        key = new_id()
        with self._lock:
            self._natives[key] = native
            if len(self._natives) > _MOST_REMEMBERED:
                self._natives.popitem(last=False)
        return key

    # Keeping track.

    def recover(self) -> None:
        last_node = self.home / "node"
        rejoined = not last_node.exists() or last_node.read_text() != self.peer.node
        for native in _native.list_sandboxes(os.fsencode(self._root)):
            with suppress(Error, KeyError):
                sandbox = self._admit(self._wrap(native))
                # Its users were told that it was lost, and its reservation went with the node.
                if rejoined:
                    sandbox.stop(0)
        last_node.write_text(self.peer.node)

    def sweep(self) -> None:
        """Looking at a stopped sandbox also removes it, if its time is up."""
        for container_id in list(self._sandboxes):
            self._exists(container_id)

    def owners(self) -> set[Client]:
        return {note.owner for _, note in list(self._sandboxes.values()) if note.owner}

    def client_died(self, client: Client) -> None:
        for container_id, (_, note) in list(self._sandboxes.items()):
            if note.owner == client:
                self.threads.submit(self.do_discard, container_id, False)

    async def do_departures(self) -> list[str] | None:
        """Waits until sandboxes are gone. None means that earlier ones may have been missed."""
        if self._departures is None:
            self._departures = asyncio.Queue()
            return None
        queue = self._departures
        gone = [await queue.get()]
        return gone + [queue.get_nowait() for _ in range(queue.qsize())]

    def do_inventory(self) -> Inventory:
        """For a directory that is new to this agent."""
        # A call of the last directory may still be waiting at the old queue.
        self._departures = None
        # So may one that makes a sandbox, of which the new directory has to learn.
        with self._arrived:
            self._arrived.wait_for(lambda: self._arrivals == 0)
        workspaces = [workspace.session_id for workspace in self._sessions.workspaces()]
        sandboxes = list(filter(None, map(self.do_describe, list(self._sandboxes))))
        return Inventory(self.peer, sandboxes, workspaces)

    def do_missing(self, container_ids: list[str]) -> list[str]:
        return [each for each in container_ids if not self._exists(each)]

    def do_has_workspace(self, session_id: str) -> bool:
        return any(each.session_id == session_id for each in self._sessions.workspaces())

    def do_is_empty(self) -> bool:
        return not (self._sandboxes or self._sessions.workspaces() or self._sessions.artifacts())

    def do_describe(self, container_id: str) -> Description | None:
        try:
            return self._describe(self._find(container_id))
        except NotFoundError:
            return None

    def do_list(self, labels: Mapping[str, str]) -> list[Reference]:
        return [
            self._refer_to(sandbox)
            for sandbox, _ in list(self._sandboxes.values())
            if labels.items() <= sandbox.labels.items() and self._exists(sandbox.container_id)
        ]

    def _describe(self, sandbox: Sandbox) -> Description:
        facts = sandbox.inspect()
        given = {name: facts["limits"][name] for name in ("memory", "cpu_quota", "cpu_period")}
        return Description(
            self._refer_to(sandbox),
            Limits(**{name: value for name, value in given.items() if value}),
            Note.decode(sandbox.annotations[NOTE]).placement,
            facts["session"]["agent"],
            facts["network"]["vaults"],
            sandbox.container_id in self._moves,
        )

    def _refer_to(self, sandbox: Sandbox) -> Reference:
        return Reference(self.peer, sandbox.container_id, sandbox.session_id)

    def _wrap(self, native: _native.Sandbox) -> Sandbox:
        return Sandbox(native, self._wrap)

    def _admit(self, sandbox: Sandbox) -> Sandbox:
        note = Note.decode(sandbox.annotations[NOTE])
        with self._lock:
            return self._sandboxes.setdefault(sandbox.container_id, (sandbox, note))[0]

    def _find(self, container_id: str) -> Sandbox:
        with self._lock:
            if known := self._sandboxes.get(container_id):
                return known[0]
            if container_id in self._gone:
                return self._gone[container_id]
        raise ElsewhereError(f"there is no sandbox {container_id[:12]}", "not_found")

    def _sandbox_of(self, session_id: object) -> Sandbox | None:
        for sandbox, _ in list(self._sandboxes.values()):
            if sandbox.session_id == session_id and self._exists(sandbox.container_id):
                return sandbox
        return None

    def _exists(self, container_id: str) -> bool:
        try:
            return bool(self._find(container_id).status)
        except NotFoundError:
            pass
        with self._lock:
            known = self._sandboxes.pop(container_id, None)
            if known:
                self._gone[container_id] = known[0]
                if len(self._gone) > _MOST_REMEMBERED:
                    self._gone.popitem(last=False)
                if self._departures:
                    self.loop.call_soon_threadsafe(self._departures.put_nowait, container_id)
        return False

    # Making and removing.

    @contextmanager
    def _arriving(self) -> Iterator[None]:
        with self._arrived:
            self._arrivals += 1
        try:
            yield
        finally:
            with self._arrived:
                self._arrivals -= 1
                self._arrived.notify_all()

    def _localize(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """The node's own store lends its images to the namespace's."""
        changes = {"remove_on_exit": False} if "remove_on_exit" in fields else {}
        if "image_stores" in fields:
            return {**fields, **changes, "image_stores": self._stores(fields["image_stores"])}
        return {**fields, **changes}

    def _stores(self, given: Sequence[Any]) -> list[Any]:
        return [*given, self.node_store]

    def _open_factory(self, pickled: bytes, note: str = "") -> SandboxFactory:
        fields = self._localize(vars(pickle.loads(pickled)))
        fields.update(dict.fromkeys(CALLERS_FILES, ()), root=self._root)
        fields["annotations"] = _annotated(fields["annotations"], note)
        return SandboxFactory.open(SandboxConfig(**fields))

    def do_prepare(self, config: SandboxConfig) -> None:
        """Pulls or builds the image, unless the node has it."""
        self._open_factory(pickle.dumps(config))

    def do_make(self, order: Order, note: Note | None) -> Description | None:
        """Without a `note`, it only reuses the session's sandbox."""
        overrides = self._localize(order.overrides)
        annotation = note.encode() if note else ""
        if "annotations" in overrides:
            overrides["annotations"] = _annotated(overrides["annotations"], annotation)
        with self._arriving(), ExitStack() as stages:
            for name in CALLERS_FILES:
                if files := overrides.get(name):
                    overrides[name] = [
                        name_part + self._fetch_staged(path, stages) for name_part, path in files
                    ]
            # With the note in the factory's config, most calls need no overrides, which are slow.
            make = getattr(self._factory(pickle.dumps(order.config), annotation), order.action)
            sandbox = make(order.session_id, order.host_port, check=True, **overrides)
            if NOTE in sandbox.annotations:
                return self._settle_in(sandbox)
        if note:
            message = f"the node has a session {order.session_id!r} that the cluster did not make"
            raise Error(message, "conflict")
        # The one to reuse went meanwhile. Its successor needs a reservation and a note.
        sandbox.__exit__()
        return None

    def do_reuse(self, container_id: str, order: Order) -> Description | None:
        """None if the sandbox is gone."""
        if not self._exists(container_id):
            return None
        note = Note.decode(self._find(container_id).annotations[NOTE])
        if order.wanted.remove_on_exit and not note.owner:
            message = f"the session {order.session_id!r} exists with another remove_on_exit"
            raise Error(f"{message}; remove it, or choose another id", "conflict")
        return self.do_make(order, None)

    def _settle_in(self, sandbox: Sandbox) -> Description:
        sandbox = self._admit(sandbox)
        try:
            return self._describe(sandbox)
        except NotFoundError:
            # It has removed itself already, and the caller may still want its status.
            note = Note.decode(sandbox.annotations[NOTE])
            return Description(self._refer_to(sandbox), Limits(), note.placement, True, [])

    def _fetch_staged(self, path: Path, stages: ExitStack) -> str:
        ours = stages.enter_context(closing(self.scratch())).path / path.name
        self.fetch(self.peer.directory, path, ours)
        return str(ours)

    def do_remove(self, container_id: str | None, session_id: str, purge: bool) -> None:
        had_sandbox = container_id is not None and self._exists(container_id)
        if container_id and had_sandbox:
            self._find(container_id).__exit__()
            self._exists(container_id)
        if purge:
            with suppress(NotFoundError) if had_sandbox else nullcontext():
                self._sessions.remove_workspace(session_id)
        elif not had_sandbox:
            raise NotFoundError(f"there is no session {session_id!r}", "not_found")

    def do_discard(self, container_id: str, purge: bool) -> None:
        """Removes a sandbox without its grace period."""
        with logged(f"remove {container_id[:12]}"), suppress(NotFoundError):
            sandbox = self._find(container_id)
            with suppress(NotFoundError):
                sandbox.stop(0)
            sandbox.__exit__()
            self._exists(container_id)
            if purge:
                self._sessions.remove_workspace(sandbox.session_id)

    def do_fork(self, container_id: str, session_id: str, snapshot: str | None) -> Description:
        # If this call is a repetition, the first may have made it.
        if made := self._sandbox_of(session_id):
            return self._settle_in(made)
        with self._arriving():
            source = self._find(container_id)
            return self._settle_in(source.fork(session_id, snapshot=snapshot, wait=0))

    # Images, sandboxes and vaults that go from one node to another.

    def _images(self, image: Image) -> hutch.ImageStore:
        return hutch.ImageStore(self._root, self._stores(image.stores))

    def do_find_image(self, image: Image) -> str | None:
        try:
            return self._images(image).find(image.name).id
        except NotFoundError:
            return None

    def do_image_of(self, container_id: str) -> tuple[Image, str]:
        """By its name, as long as that means the same image."""
        sandbox = self._find(container_id)
        facts = sandbox.inspect()
        stores = tuple(Note.decode(sandbox.annotations[NOTE]).image_stores)
        named = Image(facts["image"], stores)
        is_current = self.do_find_image(named) == facts["image_id"]
        return named if is_current else replace(named, name=facts["image_id"]), facts["image_id"]

    def do_save_image(self, image: Image, path: Path) -> None:
        self._images(image).save([image.name], path)

    def do_load_image(self, source: Peer, image: Image) -> None:
        stage, directory = source.ask("open_stage")
        with closing(self.scratch()) as ours:
            try:
                source.ask("save_image", image, directory / "image")
                self.fetch(source, directory / "image", ours.path / "image")
            finally:
                source.tell("release", stage)
            hutch.ImageStore(self._root).load(ours.path / "image")

    async def do_send_fork(self, container_id: str, session_id: str, snapshot: str | None) -> bytes:
        native = self._find(container_id)._native
        names = encode_name(session_id), None if snapshot is None else encode_name(snapshot)
        return self.open_stream(lambda end: _native.send_fork(native, end, *names))

    async def do_send_sandbox(self, container_id: str) -> bytes:
        native = self._find(container_id)._native
        return self.open_stream(lambda end: _native.send_sandbox(native, end))

    def do_adopt(
        self, source: Peer, image: Image, session_id: str, operation: str, arguments: Sequence[Any]
    ) -> Description:
        """Makes the sandbox that `operation` has `source` send. A fork is started."""
        root, stores = os.fsencode(self._root), encode_all(self._stores(image.stores))

        def read(end: int) -> None:
            self._admit(self._wrap(_native.receive_sandbox(end, root, stores)))

        def drop_what_came() -> None:
            if sandbox := self._sandbox_of(session_id):
                self.do_drop_copy(sandbox.container_id, session_id)

        with self._arriving():
            # This call may be a repetition. A source says only at the end whether all was well.
            drop_what_came()
            try:
                receive(source, source.ask(operation, *arguments), read)
                if not (made := self._sandbox_of(session_id)):
                    raise NotFoundError(f"the time of {session_id!r} is up", "not_found")
                if operation == "send_fork":
                    made.start()
            except BaseException:
                drop_what_came()
                raise
            return self._settle_in(made)

    def do_begin_move(self, container_id: str) -> None:
        if (status := self._find(container_id).status) not in ("created", "exited"):
            raise Error(f"a sandbox that is {status} cannot move; stop it first", "conflict")
        self._moves.begin(container_id)

    def do_call_off_move(self, container_id: str) -> None:
        self._moves.end(container_id)

    def do_drop_copy(self, container_id: str, session_id: str) -> None:
        """Deletes what a session has here. That is no departure, since it lives on elsewhere."""
        with self._lock:
            known = self._sandboxes.pop(container_id, None)
            self._gone.pop(container_id, None)
        with logged(f"remove the copy of {session_id!r}"):
            if known:
                with suppress(NotFoundError):
                    known[0].stop(0)
                known[0].__exit__()
            with suppress(NotFoundError):
                self._sessions.remove_workspace(session_id)
            self._moves.end(container_id)

    def do_vault_names(self) -> list[str]:
        return sorted({secret.vault for secret in hutch.VaultStore(self._root).list()})

    def do_put_vault(self, name: str, offset: int, piece: bytes, is_last: bool) -> None:
        """A vault's file is copied whole, so that its placeholders are the same on every node."""
        draft = self.home / f"vault-{name}"
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.seek(offset)
            file.write(piece)
            file.truncate()
        if is_last:
            (self._root / "vaults").mkdir(mode=0o700, exist_ok=True)
            draft.replace(self._root / "vaults" / f"{name}.json")

    def do_remove_vault(self, name: str) -> None:
        with suppress(NotFoundError):
            hutch.VaultStore(self._root).remove(name)

    # The forwarded API.

    def do_invoke(
        self,
        container_id: str | None,
        named: tuple[type[Named[Any]], dict[str, Any]] | None,
        name: str,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        unattended: set[int],
    ) -> tuple[Any, set[int]]:
        """Calls a method of a sandbox, of something in it, or without one of the SessionStore.

        The client keeps the pids of its unattended commands. This returns those that have ended.
        """
        commands = UnattendedCommands()
        commands._pids = set(unattended)
        target: Any = self._sessions
        if container_id is not None:
            self._moves.require_none(container_id)
            target = self._find(container_id)
            if name != "rename":
                shared, target = target, object.__new__(type(target))
                vars(target).update(vars(shared), _unattended=commands)
        if named is not None:
            sandbox, target = target, object.__new__(named[0])
            vars(target).update(named[1], _sandbox=sandbox)
            if native := self._natives.get(named[1]["_key"]):
                target._native = native
        if isinstance(getattr(type(target), name), property):
            return getattr(target, name), set()

        call = current_call.get().id
        is_repeatable = name in _REPEATABLE
        if not is_repeatable and self._journal.has(call):
            raise self.interrupted()
        if name == "attach" and container_id is None:
            owner = self._sandbox_of(keywords["session_id"])
            container_id = owner.container_id if owner else None
        with ExitStack() as changing:
            if not is_repeatable:
                changing.enter_context(self._journal.running(call))
                changing.enter_context(self._moves.postponed(container_id or ""))
            bound = {keyword: self.bind(value) for keyword, value in keywords.items()}
            result = getattr(target, name)(*map(self.bind, arguments), **bound)
        if isinstance(result, hutch.Process):
            result = _commands.share(self, result)
        elif container_id and not named and name in ("remove", "__exit__"):
            self._exists(container_id)
        return result, unattended - commands._pids

    def do_settle(self, container_id: str, unattended: set[int], seconds: float) -> None:
        commands = UnattendedCommands()
        commands._pids = unattended
        commands.wait(self._find(container_id)._native, seconds)

    def do_next(self, key: bytes) -> list[Any]:
        """The next items of a series, as far as they have come. There are none at its end."""
        series: _Series = self.held(key)
        series.reader = current_call.get()
        for item in series.items:
            waiting = len(series.items._items) if isinstance(series.items, hutch.Stream) else 0
            return [item, *islice(series.items, waiting)]
        return []

    async def do_await_exit(self, key: bytes) -> Exit:
        command: _commands.Command = self.held(key)
        return await command.wait()

    def do_control(self, key: bytes, name: str, *arguments: Any) -> None:
        self.held(key).control(name, *arguments)

    def do_open_tar(
        self, container_id: str, name: str, path: Any, keywords: Mapping[str, Any]
    ) -> bytes:
        method = getattr(self._find(container_id), name)

        def copy_tar(end: int) -> None:
            with (
                self._moves.postponed(container_id),
                os.fdopen(end, "r+b", buffering=0, closefd=False) as tar,
            ):
                method(container_path=path, tar=tar, **keywords)

        return self.open_stream(copy_tar)

    def do_connect(self, container_id: str, guest: int, host: int) -> bytes:
        """Looks the port up anew, since another sandbox may have its number by now.

        A `guest` of 0 means the viewer of its desktop.
        """
        sandbox = self._find(container_id)
        if guest == 0:
            url = urlsplit(sandbox.view_url())
            found = [(url.hostname, url.port or 80)]
        else:
            ports = [port for port in sandbox.ports() if port.guest == guest and not port.udp]
            ports.sort(key=lambda port: port.host != host)
            found = [(port.address, port.host) for port in ports]
        if not found:
            raise NotFoundError(f"the sandbox does not publish port {guest}", "not_found")
        connection = socket.create_connection(found[0])
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setblocking(False)
        return self.hold(Stream(connection))

    async def do_address(self) -> str:
        return str(ray.util.get_node_ip_address())


def _annotated(annotations: Mapping[str, str] | None, note: str) -> dict[str, str]:
    theirs = {name: value for name, value in (annotations or {}).items() if name != NOTE}
    return {**theirs, NOTE: note} if note else theirs
