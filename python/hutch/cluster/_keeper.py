"""The part of an agent that serves the directory: it makes, moves and removes sandboxes."""

import os
import pickle
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import hutch
from hutch import Sandbox, SandboxConfig, SandboxFactory, _native
from hutch._encoding import encode_all, encode_name
from hutch._errors import Error, NotFoundError, logged, logger
from hutch.cluster._artifacts import skip_versions
from hutch.cluster._membership import Client
from hutch.cluster._moves import Moves
from hutch.cluster._peer import Peer
from hutch.cluster._records import (
    CALLERS_FILES,
    NOTE,
    Description,
    Image,
    Inventory,
    Limits,
    Note,
    Order,
    Reference,
    vaults_in,
    vaults_of,
)
from hutch.cluster._residents import Residents
from hutch.cluster._server import home_of, node_store
from hutch.cluster._streams import receive
from hutch.cluster._transfers import TransferServer

_STORE = "store"
# Each of these fields of a config gives the session a workspace.
_WORKSPACE_FIELDS = ("agent", "memory_stores", *CALLERS_FILES)
# The prefix of a vault's file until all of it has come.
_DRAFT = "vault-"


class Keeper(TransferServer):
    def __init__(self, peer: Peer) -> None:
        super().__init__(peer)
        self._root = self.home / _STORE
        self._sessions = hutch.SessionStore(self._root)
        self._residents = Residents()
        self._moves = Moves(self.home / "moves")
        self._factory = lru_cache(maxsize=64)(self._open_factory)

    # Keeping track.

    def recover(self) -> None:
        last_node = self.home / "node"
        rejoined = not last_node.exists() or last_node.read_text() != self.peer.node
        for native in _native.list_sandboxes(os.fsencode(self._root)):
            with suppress(Error, KeyError):
                sandbox = self._residents.admit(self._wrap(native))
                # Its users were told that it was lost, and its reservation went with the node.
                if rejoined:
                    sandbox.stop(0)
        last_node.write_text(self.peer.node)

    def sweep(self) -> None:
        """Looking at a stopped sandbox also removes it, if its time is up."""
        for container_id in self._residents.ids():
            self._residents.exists(container_id)

    def owners(self) -> set[Client]:
        return {note.owner for _, note in self._residents.all() if note.owner}

    def client_died(self, client: Client) -> None:
        for sandbox, note in self._residents.all():
            if note.owner == client:
                self.threads.submit(self.do_discard, sandbox.container_id, False)

    async def do_departures(self) -> list[str] | None:
        return await self._residents.departures()

    def do_inventory(self) -> Inventory:
        """For a directory that is new to this agent."""
        self._residents.start_over()
        workspaces = self._sessions.workspace_ids()
        sandboxes = list(filter(None, map(self.do_describe, self._residents.ids())))
        vaults = {secret.vault for secret in hutch.VaultStore(self._root).list()}
        vaults |= {draft.name.removeprefix(_DRAFT) for draft in self.home.glob(f"{_DRAFT}*")}
        return Inventory(self.peer, sandboxes, workspaces, self._sessions.artifacts(), vaults)

    def do_missing(self, container_ids: list[str]) -> list[str]:
        return [each for each in container_ids if not self._residents.exists(each)]

    def do_has_workspace(self, session_id: str) -> bool:
        return session_id in self._sessions.workspace_ids()

    def do_is_empty(self) -> bool:
        return not (
            self._residents.ids() or self._sessions.workspace_ids() or self._sessions.artifacts()
        )

    def do_describe(self, container_id: str) -> Description | None:
        try:
            return self._describe(self._residents.find(container_id))
        except NotFoundError:
            return None

    def do_list(
        self, labels: Mapping[str, str], container_ids: Sequence[str] | None
    ) -> tuple[list[Reference], list[str]]:
        """Of these sandboxes or of all, those that have the labels, and those that are not here."""
        residents = {sandbox.container_id: sandbox for sandbox, _ in self._residents.all()}
        wanted = residents if container_ids is None else container_ids
        found = [
            self._refer_to(sandbox)
            for sandbox in filter(None, map(residents.get, wanted))
            if labels.items() <= sandbox.labels.items()
            and self._residents.exists(sandbox.container_id)
        ]
        return found, [id for id in container_ids or () if id not in self._residents]

    def _describe(self, sandbox: Sandbox) -> Description:
        facts = sandbox.inspect()
        given = {name: facts["limits"][name] for name in ("memory", "cpu_quota", "cpu_period")}
        return Description(
            self._refer_to(sandbox),
            Limits(**{name: value for name, value in given.items() if value}),
            Note.decode(sandbox.annotations[NOTE]).placement,
            facts["session"]["agent"],
            vaults_in(facts["network"]["vaults"], facts["network"]["proxy"]),
            sandbox.container_id in self._moves,
        )

    def _describe_new(self, sandbox: Sandbox, order: Order) -> Description:
        """The order tells as much as `inspect` would, in far less time."""
        config = order.wanted
        has_workspace = any(getattr(config, name) for name in _WORKSPACE_FIELDS)
        return Description(
            self._refer_to(sandbox),
            Limits.of(config),
            order.placement,
            has_workspace,
            vaults_of(config),
        )

    def _refer_to(self, sandbox: Sandbox) -> Reference:
        return Reference(self.peer, sandbox.container_id, sandbox.session_id)

    def _wrap(self, native: _native.Sandbox) -> Sandbox:
        return Sandbox(native, self._wrap)

    # Making and removing.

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
        with self._residents.arriving(), ExitStack() as stages:
            for name in CALLERS_FILES:
                if files := overrides.get(name):
                    overrides[name] = [
                        name_part + self._fetch_staged(path, stages) for name_part, path in files
                    ]
            # With the note in the factory's config, most calls need no overrides, which are slow.
            make = getattr(self._factory(order.pickled_config, annotation), order.action)
            sandbox = make(order.session_id, order.host_port, check=True, **overrides)
            if note and sandbox._native.is_new and sandbox.container_id not in self._residents:
                return self._describe_new(self._residents.admit(sandbox), order)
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
        if not self._residents.exists(container_id):
            return None
        note = Note.decode(self._residents.find(container_id).annotations[NOTE])
        if order.wanted.remove_on_exit and not note.owner:
            message = f"the session {order.session_id!r} exists with another remove_on_exit"
            raise Error(f"{message}; remove it, or choose another id", "conflict")
        return self.do_make(order, None)

    def _settle_in(self, sandbox: Sandbox) -> Description:
        sandbox = self._residents.admit(sandbox)
        try:
            return self._describe(sandbox)
        except NotFoundError:
            # It has removed itself already, and the caller may still want its status.
            note = Note.decode(sandbox.annotations[NOTE])
            return Description(self._refer_to(sandbox), Limits(), note.placement, True, set())

    def _fetch_staged(self, path: Path, stages: ExitStack) -> str:
        ours = stages.enter_context(closing(self.scratch())).path / path.name
        self.fetch(self.peer.directory, path, ours)
        return str(ours)

    def do_remove(self, container_id: str | None, session_id: str, purge: bool) -> None:
        had_sandbox = container_id is not None and self._residents.exists(container_id)
        if container_id and had_sandbox:
            self._residents.find(container_id).__exit__()
            self._residents.exists(container_id)
        if purge:
            with suppress(NotFoundError) if had_sandbox else nullcontext():
                self._sessions.remove_workspace(session_id)
        elif not had_sandbox:
            raise NotFoundError(f"there is no session {session_id!r}", "not_found")

    def do_discard(self, container_id: str, purge: bool) -> None:
        """Removes a sandbox without its grace period."""
        with logged(f"remove {container_id[:12]}"), suppress(NotFoundError):
            sandbox = self._residents.find(container_id)
            with suppress(NotFoundError):
                sandbox.stop(0)
            sandbox.__exit__()
            self._residents.exists(container_id)
            if purge:
                self._sessions.remove_workspace(sandbox.session_id)

    def do_fork(self, container_id: str, session_id: str, snapshot: str | None) -> Description:
        # If this call is a repetition, the first may have made it.
        if made := self._residents.of_session(session_id):
            return self._settle_in(made)
        with self._residents.arriving():
            source = self._residents.find(container_id)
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
        sandbox = self._residents.find(container_id)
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
        native = self._residents.find(container_id)._native
        names = encode_name(session_id), None if snapshot is None else encode_name(snapshot)
        return self.open_stream(lambda end: _native.send_fork(native, end, *names))

    async def do_send_sandbox(self, container_id: str) -> bytes:
        native = self._residents.find(container_id)._native
        return self.open_stream(lambda end: _native.send_sandbox(native, end))

    def do_adopt(
        self, source: Peer, image: Image, session_id: str, operation: str, arguments: Sequence[Any]
    ) -> Description:
        """Makes the sandbox that `operation` has `source` send. A fork is started."""
        root, stores = os.fsencode(self._root), encode_all(self._stores(image.stores))

        def read(end: int) -> None:
            self._residents.admit(self._wrap(_native.receive_sandbox(end, root, stores)))

        def drop_what_came() -> None:
            if sandbox := self._residents.of_session(session_id):
                self.do_drop_copy(sandbox.container_id, session_id)

        with self._residents.arriving():
            # This call may be a repetition. A source says only at the end whether all was well.
            drop_what_came()
            try:
                receive(source, source.ask(operation, *arguments), read)
                if not (made := self._residents.of_session(session_id)):
                    raise NotFoundError(f"the time of {session_id!r} is up", "not_found")
                if operation == "send_fork":
                    made.start()
            except BaseException:
                drop_what_came()
                raise
            return self._settle_in(made)

    def do_begin_move(self, container_id: str) -> None:
        if (status := self._residents.find(container_id).status) not in ("created", "exited"):
            raise Error(f"a sandbox that is {status} cannot move; stop it first", "conflict")
        self._moves.begin(container_id)

    def do_call_off_move(self, container_id: str) -> None:
        self._moves.end(container_id)

    def do_drop_copy(self, container_id: str, session_id: str) -> None:
        """Deletes what a session has here. That is no departure, since it lives on elsewhere."""
        copy = self._residents.forget(container_id)
        with logged(f"remove the copy of {session_id!r}"):
            if copy:
                with suppress(NotFoundError):
                    copy.stop(0)
                copy.__exit__()
            with suppress(NotFoundError):
                self._sessions.remove_workspace(session_id)
            self._moves.end(container_id)

    def do_set_aside(self, container_id: str) -> None:
        """Its id was used again while its node was away. Its files may be the only copy."""
        sandbox = self._residents.find(container_id)
        root = self.home / "displaced" / container_id[:12]
        lenders = self._stores([self._root, *Note.decode(sandbox.annotations[NOTE]).image_stores])

        def read(end: int) -> None:
            _native.receive_sandbox(end, os.fsencode(root), encode_all(lenders))

        try:
            sandbox.stop(0)
            receive(self.peer, self.peer.ask("send_sandbox", container_id), read)
        except Error:
            self._residents.forget(container_id)
            raise
        self.do_drop_copy(container_id, sandbox.session_id)
        logger.warning("the earlier session %r is now in the store %s", sandbox.session_id, root)

    def do_skip_versions(self, session_id: str, last: Mapping[str, int]) -> None:
        skip_versions(self._root, session_id, last)

    def do_put_vault(self, name: str, offset: int, piece: bytes, is_last: bool) -> None:
        """A vault's file is copied whole, so that its placeholders are the same on every node."""
        draft = self.home / (_DRAFT + name)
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
        (self.home / (_DRAFT + name)).unlink(missing_ok=True)


def has_image(namespace: str, image: Image) -> bool:
    """Whether an agent would find it on this node."""
    own = home_of(namespace) / _STORE
    lenders = [*image.stores, str(own)] if own.exists() else image.stores
    try:
        hutch.ImageStore(node_store(), lenders).find(image.name)
    except NotFoundError:
        return False
    return True


def _annotated(annotations: Mapping[str, str] | None, note: str) -> dict[str, str]:
    theirs = {name: value for name, value in (annotations or {}).items() if name != NOTE}
    return {**theirs, NOTE: note} if note else theirs
