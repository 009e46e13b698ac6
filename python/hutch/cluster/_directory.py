"""The actor that knows where each session of a namespace is, and holds its reservation.

It keeps nothing that it cannot learn again from the agents and from Ray, except for the vaults and
the artifacts' numbers. Each request has a thread, and holds the lock of its session.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from hutch._errors import Error, NotFoundError
from hutch._sessions import Artifact
from hutch._steps import if_cancelled
from hutch.cluster._bundles import is_removed
from hutch.cluster._demand import Demand, Reservation, demand_of, excess, release_all, total_of
from hutch.cluster._fleet import Fleet
from hutch.cluster._membership import living_nodes
from hutch.cluster._nodes import Locks, Node
from hutch.cluster._peer import NodeLostError, Peer
from hutch.cluster._records import (
    Description,
    Image,
    Limits,
    Note,
    Order,
    Placement,
    Reference,
    vaults_of,
)
from hutch.cluster._register import Register, Session
from hutch.cluster._reservations import NODE_LABEL, Reservations
from hutch.cluster._server import current_call
from hutch.cluster._transfers import TransferServer


class Directory(TransferServer):
    def __init__(self, peer: Peer) -> None:
        super().__init__(peer)
        self._reservations = Reservations(peer.namespace)
        self._register = Register()
        self._fleet = Fleet(peer.namespace, self._register, self._reservations, self.home)
        self._supplies = self._fleet.supplies
        self._locked = Locks()

    def recover(self) -> None:
        self._fleet.recover()

    def sweep(self) -> None:
        # As Ray does with the tasks and actors of a placement group that is removed.
        sessions = list(self._register.by_container.values())
        grouped = [one for one in (s.sandbox for s in sessions) if one and one.placement.group]
        removed = set(filter(is_removed, {sandbox.placement.group for sandbox in grouped}))
        for sandbox in grouped:
            if sandbox.placement.group in removed:
                sandbox.reference.agent.tell("discard", sandbox.reference.container_id, False)
        self._supplies.withdraw_unused_vaults()
        self._fleet.retire_idle()

    # Sessions.

    def do_make(self, order: Order) -> Reference:
        wanted = order.wanted
        with self._locked("session", order.session_id):
            if found := self._try_reuse(order):
                return found
            owner = current_call.get().client if wanted.remove_on_exit else None
            note = Note(order.placement, owner, Image.of(wanted).stores)
            demand = demand_of(Limits.of(wanted), order.placement)
            home = self._home_of(order.session_id)
            # The node opens a factory with the config, which may build an image with its vaults.
            vaults = vaults_of(order.config) | vaults_of(wanted)
            room = self._room(
                order.session_id, vaults, demand, order.placement, order.timeout, node=home
            )
            with room as (node, held):
                self._supplies.provide_images(node, order)
                return self._record_new(
                    self._ask_to_make(node, "make", order, note), held, not home
                )

    def do_get(self, text: str) -> Reference | None:
        """By session id, or else by container id or at least its first digits."""
        for sandbox in filter(None, (session.sandbox for session in self._register.matching(text))):
            reference = sandbox.reference
            with suppress(NodeLostError):
                if not reference.agent.ask("missing", [reference.container_id]):
                    return reference
        return None

    def do_locate(self, reference: Reference) -> Peer:
        """Says what has become of a sandbox that is no longer where it was."""
        session = self._register.by_container.get(reference.container_id)
        if session and session.agent != reference.agent:
            return session.agent
        if reference.agent.node not in living_nodes():
            where = f"its node {reference.agent.node[:12]} has left the cluster"
            raise NodeLostError(
                f"the sandbox {reference.session_id!r} is lost: {where}", "node_lost"
            )
        if session:
            return session.agent
        raise NotFoundError(f"the sandbox {reference.session_id!r} no longer exists", "not_found")

    def do_references(self, container_ids: Sequence[str]) -> list[Reference]:
        return self._register.references(container_ids)

    def do_agents(self, session_id: str | None = None, artifact: str | None = None) -> list[Peer]:
        """Those with the later versions of the artifact come first, and then the session's."""
        home = self._register.sessions.get(session_id or "")
        last = (
            self._supplies.versions.by_node(session_id, artifact) if session_id and artifact else {}
        )
        agents = [node.agent for node in list(self._register.nodes.values()) if node.is_followed]
        return sorted(
            agents, key=lambda one: (-last.get(one.node, 0), not home or one != home.agent)
        )

    def do_record_artifact(self, artifact: Artifact) -> None:
        """The caller is the agent that saved it."""
        self._supplies.versions.record(current_call.get().client.node, [artifact])

    def do_record_artifact_removal(self, session_id: str, name: str) -> bool:
        """A node that is away deletes its versions when it returns."""
        return self._supplies.versions.record_removal(session_id, name)

    def do_require_last_version(self, session_id: str, name: str) -> None:
        """An earlier version from another node must not pass for the last."""
        nodes = self._supplies.versions.nodes_with_last(session_id, name)
        if nodes and nodes.isdisjoint(living_nodes()):
            raise NodeLostError(
                f"the last version of the artifact {name!r} is on a node that has left the cluster;"
                " ask for an earlier one, or if the node is back, run a sandbox there",
                "node_lost",
            )

    def do_remove(self, session_id: str, purge: bool) -> str | None:
        """Returns the container id that the session had."""
        with self._locked("session", session_id):
            if (session := self._register.sessions.get(session_id)) is None:
                raise NotFoundError(f"there is no session {session_id!r}", "not_found")
            container_id = session.sandbox.reference.container_id if session.sandbox else None
            session.agent.ask("remove", container_id, session_id, purge)
            if purge:
                self._register.forget(session_id)
            return container_id

    def do_rename(self, container_id: str, session_id: str) -> None:
        with self._changing(container_id, session_id) as (session, sandbox):
            if session_id != sandbox.reference.session_id:
                self._require_free(session_id)
                self._supplies.provide_versions(session.agent, session_id)
            session.agent.ask("invoke", container_id, None, "rename", [session_id], {}, set())
            self._register.rename(container_id, session_id)

    def do_update(
        self, container_id: str, fields: Mapping[str, Any], timeout: float | None
    ) -> None:
        """Reserves what the new limits add before they apply, and then returns what is spare."""
        with self._locked("sandbox", container_id):
            session, sandbox = self._register.find(container_id)
            agent, placement = session.agent, sandbox.placement
            demand = demand_of(sandbox.limits.changed(fields), placement)
            self._reservations.require_feasible(demand, placement, agent.node)
            if lack := excess(demand, total_of(session.reservations)):
                more = self._reservations.reserve(lack, placement, timeout, node=agent.node)
                self._register.exchange(container_id, [], more)
            try:
                agent.ask("invoke", container_id, None, "update", [], fields, set())
            finally:
                self._trim(session, container_id)

    def do_fork(
        self, container_id: str, session_id: str, snapshot: str | None, timeout: float | None
    ) -> Reference:
        with self._locked("session", session_id):
            self._require_free(session_id)
            session, source = self._register.find(container_id)
            home, placement = session.agent, source.placement
            demand = demand_of(source.limits, placement)
            arguments = [container_id, session_id, snapshot]
            room = partial(self._room, session_id, source.vaults, demand, placement, timeout)
            with room(near=home.node) as (node, held):
                if node.agent == home:
                    return self._record_new(home.ask("fork", *arguments), held)
                try:
                    return self._record_new(
                        self._supplies.carry(source, node, session_id, "send_fork", *arguments),
                        held,
                    )
                except Error as error:
                    if error.code != "unsupported":
                        raise
            # It depends on something of its source's node.
            with room(node=home.node) as (node, held):
                return self._record_new(home.ask("fork", *arguments), held)

    def do_move(self, container_id: str, target: str, timeout: float | None) -> Reference:
        with self._changing(container_id) as (session, sandbox):
            home, placement = session.agent, sandbox.placement
            session_id = sandbox.reference.session_id
            if target == home.node:
                return sandbox.reference
            if not target:
                labels = {**placement.label_selector, NODE_LABEL: f"!{home.node}"}
                placement = replace(placement, label_selector=labels)
            demand = demand_of(sandbox.limits, placement)
            try:
                home.ask("begin_move", container_id)
                room = self._room(
                    session_id, sandbox.vaults, demand, placement, timeout, node=target
                )
                with room as (node, held):
                    moved = self._supplies.carry(
                        sandbox, node, session_id, "send_sandbox", container_id
                    )
                    self._register.record(moved, [held])
            except BaseException:
                with suppress(NodeLostError):
                    home.ask("call_off_move", container_id)
                raise
            with suppress(NodeLostError):
                home.ask("drop_copy", container_id, session_id)
            return moved.reference

    def do_vaults(self, name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        return self._supplies.call_vaults(name, arguments, keywords)

    @contextmanager
    def _changing(self, container_id: str, *others: str) -> Iterator[tuple[Session, Description]]:
        """Locks a sandbox, its session id, which may change until then, and the `others`."""
        while True:
            own = self._register.find(container_id)[1].reference.session_id
            with ExitStack() as locks:
                for session_id in sorted({own, *others}):
                    locks.enter_context(self._locked("session", session_id))
                locks.enter_context(self._locked("sandbox", container_id))
                session, sandbox = self._register.find(container_id)
                if sandbox.reference.session_id == own:
                    yield session, sandbox
                    return

    def _try_reuse(self, order: Order) -> Reference | None:
        session = self._register.sessions.get(order.session_id)
        if not session or not (sandbox := session.sandbox):
            return None
        container_id, session.is_shared = sandbox.reference.container_id, True
        with (
            suppress(NodeLostError),
            self._fleet.using(session.agent.node) as node,
            self._supplies.providing_vaults(node, vaults_of(order.config)),
        ):
            self._supplies.provide_images(node, replace(order, overrides={}))
            if self._ask_to_make(node, "reuse", container_id, order):
                return sandbox.reference
        self._register.depart(session.agent, [container_id])
        return None

    def _ask_to_make(self, node: Node, operation: str, *arguments: Any) -> Any:
        try:
            return node.agent.ask(operation, *arguments)
        except NotFoundError:
            # Somebody may have removed an image there.
            node.images.clear()
            raise

    def _home_of(self, session_id: str) -> str:
        """The node that has the session's workspace, if any."""
        if session := self._register.sessions.get(session_id):
            with suppress(NodeLostError):
                if session.agent.ask("has_workspace", session_id):
                    return session.agent.node
            self._register.forget(session_id)
        return ""

    def _require_free(self, session_id: str) -> None:
        found = self.do_get(session_id)
        if (found and found.session_id == session_id) or self._home_of(session_id):
            advice = "remove it and its workspace, or choose another id"
            raise Error(f"the session {session_id!r} exists; {advice}", "conflict")

    # Reservations. Each belongs to a request, or to the session of a sandbox.

    @contextmanager
    def _room(
        self,
        session_id: str,
        vaults: set[str],
        demand: Demand,
        placement: Placement,
        timeout: float | None,
        **where: str,
    ) -> Iterator[tuple[Node, Reservation]]:
        """A node that is ready for the session.

        The reservation is released, unless the block gives it to the session.
        """
        held = self._reservations.reserve(demand, placement, timeout, **where)
        try:
            with (
                self._fleet.using(held.node) as node,
                self._supplies.providing_vaults(node, vaults),
            ):
                self._supplies.provide_versions(node.agent, session_id)
                yield node, held
        finally:
            if not held.is_kept:
                held.release()

    def _record_new(self, sandbox: Description, held: Reservation, purge: bool = True) -> Reference:
        """As locally, it is removed if its call is cancelled, unless another has returned it."""
        reference = self._register.record(sandbox, [held])

        def take_back() -> None:
            with self._locked("session", reference.session_id):
                if not self._register.find(reference.container_id)[0].is_shared:
                    reference.agent.ask("discard", reference.container_id, purge)

        if_cancelled(take_back)
        return reference

    def _trim(self, session: Session, container_id: str) -> None:
        """Ray cannot shrink a reservation, so this needs room for a smaller one beside it."""
        sandbox: Description | None = session.agent.ask("describe", container_id)
        with self._register.lock:
            if not sandbox or not session.sandbox:
                return
            session.sandbox = sandbox
            demand, held = demand_of(sandbox.limits, sandbox.placement), session.reservations
            # After an update that was refused, what it added can go as it is.
            spare = [held.pop()] if total_of(held[:-1]) == demand and len(held) > 1 else []
        release_all(spare)
        if excess(total_of(held), demand):
            with suppress(Error):
                less = self._reservations.reserve(
                    demand, sandbox.placement, 0, node=session.agent.node
                )
                self._register.exchange(container_id, list(held), less)
