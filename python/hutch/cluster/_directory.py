"""The actor that knows where each session of a namespace is, and holds its reservation.

It keeps nothing that it cannot learn again from the agents and from Ray, except for the vaults.
Each request has a thread, and holds the lock of its session.
"""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from hutch._errors import Error, NotFoundError, logged, logger
from hutch._steps import if_cancelled
from hutch.cluster._agent import Agent
from hutch.cluster._bundles import is_removed
from hutch.cluster._demand import Demand, Reservation, demand_of, excess, total
from hutch.cluster._membership import living_nodes
from hutch.cluster._nodes import Locks, Node, start_actor
from hutch.cluster._peer import NodeLostError, Peer
from hutch.cluster._records import (
    Description,
    Image,
    Inventory,
    Limits,
    Note,
    Order,
    Placement,
    Reference,
)
from hutch.cluster._reservations import NODE_LABEL, Reservations
from hutch.cluster._server import SWEEP_INTERVAL, Server, current_call
from hutch.cluster._supplies import Supplies

# An agent keeps the autoscaler from removing its node, so one that has nothing ends. In seconds.
_IDLE_TIME = 60.0
_SHORT_ID = 12


@dataclass
class _Session:
    """It outlives its sandbox if it has a workspace, so that the next one starts on that node."""

    agent: Peer
    sandbox: Description | None = None
    reservations: list[Reservation] = field(default_factory=list)
    #: More than the call that made its sandbox has returned that.
    is_shared: bool = False


class Directory(Server):
    def __init__(self, peer: Peer) -> None:
        super().__init__(peer)
        self._reservations = Reservations(peer.namespace)
        self._nodes: dict[str, Node] = {}
        self._supplies = Supplies(self.home / "vaults", self._nodes, self._using)
        self._locked = Locks()
        # Guards the nodes and these two, and is never held across a call to another process.
        self._lock = threading.RLock()
        self._sessions: dict[str, _Session] = {}
        self._by_container: dict[str, _Session] = {}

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
            with self._room(demand, order.placement, order.timeout, node=home) as (node, held):
                self._supplies.provide(node, order)
                return self._record_new(
                    self._ask_to_make(node, "make", order, note), held, not home
                )

    def do_get(self, text: str) -> Reference | None:
        """By session id, or else by container id or at least its first digits."""
        with self._lock:
            found = [self._sessions[text]] if text in self._sessions else []
            if len(text) >= _SHORT_ID:
                found += [one for id, one in self._by_container.items() if id.startswith(text)]
        for sandbox in filter(None, (session.sandbox for session in found)):
            reference = sandbox.reference
            with suppress(NodeLostError):
                if not reference.agent.ask("missing", [reference.container_id]):
                    return reference
        return None

    def do_locate(self, reference: Reference) -> Peer:
        """Says what has become of a sandbox that is no longer where it was."""
        session = self._by_container.get(reference.container_id)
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

    def do_agents(self, session_id: str | None = None) -> list[Peer]:
        """That of the session comes first."""
        home = self._sessions.get(session_id or "")
        agents = [node.agent for node in list(self._nodes.values()) if node.is_followed]
        return sorted(agents, key=lambda agent: not home or agent != home.agent)

    def do_remove(self, session_id: str, purge: bool) -> str | None:
        """Returns the container id that the session had."""
        with self._locked("session", session_id):
            if (session := self._sessions.get(session_id)) is None:
                raise NotFoundError(f"there is no session {session_id!r}", "not_found")
            container_id = session.sandbox.reference.container_id if session.sandbox else None
            session.agent.ask("remove", container_id, session_id, purge)
            if purge:
                self._forget(session_id)
            return container_id

    def do_rename(self, container_id: str, session_id: str) -> None:
        with self._changing(container_id, session_id) as (session, sandbox):
            if session_id != sandbox.reference.session_id:
                self._require_free(session_id)
            session.agent.ask("invoke", container_id, None, "rename", [session_id], {}, set())
            with self._lock:
                self._sessions.pop(sandbox.reference.session_id, None)
                renamed = replace(sandbox.reference, session_id=session_id)
                session.sandbox = replace(sandbox, reference=renamed)
                if container_id in self._by_container:
                    self._sessions[session_id] = session

    def do_update(
        self, container_id: str, fields: Mapping[str, Any], timeout: float | None
    ) -> None:
        """Reserves what the new limits add before they apply, and then returns what is spare."""
        with self._locked("sandbox", container_id):
            session, sandbox = self._find(container_id)
            agent, placement = session.agent, sandbox.placement
            demand = demand_of(sandbox.limits.changed(fields), placement)
            self._reservations.require_feasible(demand, placement, agent.node)
            if lack := excess(demand, _total(session.reservations)):
                more = self._reservations.reserve(lack, placement, timeout, node=agent.node)
                self._exchange(container_id, [], more)
            try:
                agent.ask("invoke", container_id, None, "update", [], fields, set())
            finally:
                self._trim(session, container_id)

    def do_fork(
        self, container_id: str, session_id: str, snapshot: str | None, timeout: float | None
    ) -> Reference:
        with self._locked("session", session_id):
            self._require_free(session_id)
            session, source = self._find(container_id)
            home, placement = session.agent, source.placement
            demand = demand_of(source.limits, placement)
            arguments = [container_id, session_id, snapshot]
            with self._room(demand, placement, timeout, near=home.node) as (node, held):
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
            with self._room(demand, placement, timeout, node=home.node) as (node, held):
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
                with self._room(demand, placement, timeout, node=target) as (node, held):
                    moved = self._supplies.carry(
                        sandbox, node, session_id, "send_sandbox", container_id
                    )
                    self._record(moved, [held])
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
    def _changing(self, container_id: str, *others: str) -> Iterator[tuple[_Session, Description]]:
        """Locks a sandbox, its session id, which may change until then, and the `others`."""
        while True:
            own = self._find(container_id)[1].reference.session_id
            with ExitStack() as locks:
                for session_id in sorted({own, *others}):
                    locks.enter_context(self._locked("session", session_id))
                locks.enter_context(self._locked("sandbox", container_id))
                session, sandbox = self._find(container_id)
                if sandbox.reference.session_id == own:
                    yield session, sandbox
                    return

    def _try_reuse(self, order: Order) -> Reference | None:
        session = self._sessions.get(order.session_id)
        if not session or not (sandbox := session.sandbox):
            return None
        container_id, session.is_shared = sandbox.reference.container_id, True
        with suppress(NodeLostError), self._using(session.agent.node) as node:
            self._supplies.provide(node, replace(order, overrides={}))
            if self._ask_to_make(node, "reuse", container_id, order):
                return sandbox.reference
        self._depart(session.agent, [container_id])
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
        if session := self._sessions.get(session_id):
            with suppress(NodeLostError):
                if session.agent.ask("has_workspace", session_id):
                    return session.agent.node
            self._forget(session_id)
        return ""

    def _require_free(self, session_id: str) -> None:
        found = self.do_get(session_id)
        if (found and found.session_id == session_id) or self._home_of(session_id):
            advice = "remove it and its workspace, or choose another id"
            raise Error(f"the session {session_id!r} exists; {advice}", "conflict")

    def _find(self, container_id: str) -> tuple[_Session, Description]:
        session = self._by_container.get(container_id)
        if not session or not (sandbox := session.sandbox):
            raise NotFoundError(f"the sandbox {container_id[:12]} no longer exists", "not_found")
        return session, sandbox

    # Reservations. Each belongs to a request, or to the session of a sandbox.

    @contextmanager
    def _room(
        self, demand: Demand, placement: Placement, timeout: float | None, **where: str
    ) -> Iterator[tuple[Node, Reservation]]:
        """The reservation is released, unless the block gives it to a session."""
        held = self._reservations.reserve(demand, placement, timeout, **where)
        try:
            with self._using(held.node) as node:
                yield node, held
        finally:
            if not held.is_kept:
                held.release()

    def _record(self, sandbox: Description, reservations: list[Reservation]) -> Reference:
        reference = sandbox.reference
        session = _Session(reference.agent, sandbox, reservations)
        for reservation in reservations:
            reservation.is_kept = True
        with self._lock:
            spare = self._unlist(reference.session_id)
            self._sessions[reference.session_id] = session
            self._by_container[reference.container_id] = session
            node = self._nodes.get(reference.agent.node)
            has_gone = node is None or reference.container_id in node.early_departures
        _release(spare)
        if has_gone:
            self._depart(reference.agent, [reference.container_id])
        return reference

    def _record_new(self, sandbox: Description, held: Reservation, purge: bool = True) -> Reference:
        """As locally, it is removed if its call is cancelled, unless another has returned it."""
        reference = self._record(sandbox, [held])

        def take_back() -> None:
            with self._locked("session", reference.session_id):
                if not self._find(reference.container_id)[0].is_shared:
                    reference.agent.ask("discard", reference.container_id, purge)

        if_cancelled(take_back)
        return reference

    def _unlist(self, session_id: str) -> list[Reservation]:
        if (session := self._sessions.pop(session_id, None)) is None:
            return []
        if session.sandbox:
            self._by_container.pop(session.sandbox.reference.container_id, None)
        spare, session.sandbox, session.reservations = session.reservations, None, []
        return spare

    def _forget(self, session_id: str) -> None:
        with self._lock:
            spare = self._unlist(session_id)
        _release(spare)

    def _depart(self, agent: Peer, container_ids: Sequence[str]) -> None:
        spare = []
        with self._lock:
            for container_id in container_ids:
                session = self._by_container.get(container_id)
                if session and session.agent == agent and (sandbox := session.sandbox):
                    spare += self._unlist(sandbox.reference.session_id)
                    if sandbox.has_workspace:
                        self._sessions[sandbox.reference.session_id] = session
                elif (node := self._nodes.get(agent.node)) and node.users:
                    node.early_departures.add(container_id)
        _release(spare)

    def _exchange(self, container_id: str, old: list[Reservation], new: Reservation) -> None:
        with self._lock:
            if session := self._by_container.get(container_id):
                session.reservations = [one for one in session.reservations if one not in old]
                session.reservations.append(new)
        _release(old if session else [new])

    def _trim(self, session: _Session, container_id: str) -> None:
        """Ray cannot shrink a reservation, so this needs room for a smaller one beside it."""
        sandbox: Description | None = session.agent.ask("describe", container_id)
        with self._lock:
            if not sandbox or not session.sandbox:
                return
            session.sandbox = sandbox
            demand, held = demand_of(sandbox.limits, sandbox.placement), session.reservations
            # After an update that was refused, what it added can go as it is.
            spare = [held.pop()] if _total(held[:-1]) == demand and len(held) > 1 else []
        _release(spare)
        if excess(_total(held), demand):
            with suppress(Error):
                less = self._reservations.reserve(
                    demand, sandbox.placement, 0, node=session.agent.node
                )
                self._exchange(container_id, list(held), less)

    # Agents.

    def recover(self) -> None:
        spare = list(self._reservations.find_all())
        names = {
            actor["name"]
            for actor in ray.util.list_named_actors(all_namespaces=True)
            if actor["namespace"] == self.peer.namespace
        }
        inventories = []
        for id in living_nodes():
            if (agent := Peer(self.peer.namespace, id)).name in names:
                with logged(f"ask the node {id[:12]}"):
                    inventories.append(self._start_agent(agent))
        self._take_in(inventories, spare)
        _release(spare)

    def sweep(self) -> None:
        # As Ray does with the tasks and actors of a placement group that is removed.
        sessions = list(self._by_container.values())
        grouped = [one for one in (s.sandbox for s in sessions) if one and one.placement.group]
        removed = set(filter(is_removed, {sandbox.placement.group for sandbox in grouped}))
        for sandbox in grouped:
            if sandbox.placement.group in removed:
                sandbox.reference.agent.tell("discard", sandbox.reference.container_id, False)
        for node in list(self._nodes.values()):
            is_idle = not node.users and time.monotonic() - node.last_used > _IDLE_TIME
            if node.is_followed and is_idle:
                self._retire_if_empty(node)

    @contextmanager
    def _using(self, id: str) -> Iterator[Node]:
        """Starts the node's agent unless it has one, and keeps that from being retired."""
        with self._locked("node", id):
            if not (node := self._nodes.get(id)) or not node.is_followed:
                self._take_in([self._start_agent(Peer(self.peer.namespace, id))], [])
            with self._lock:
                if not (node := self._nodes.get(id)):
                    raise NodeLostError(f"the node {id[:12]} has left the cluster", "node_lost")
                node.users += 1
        try:
            yield node
        finally:
            with self._lock:
                node.users -= 1
                node.last_used = time.monotonic()
                if not node.users:
                    node.early_departures.clear()

    def _start_agent(self, agent: Peer) -> Inventory:
        here = NodeAffinitySchedulingStrategy(agent.node, soft=False)
        node = Node(agent, start_actor(Agent, agent, scheduling_strategy=here))
        agent.forget()
        with self._lock:
            self._nodes[agent.node] = node
        try:
            self._supplies.renew_vaults(node)
            inventory: Inventory = agent.ask("inventory")
        except BaseException:
            self._drop(node)
            raise
        return inventory

    def _take_in(self, inventories: Sequence[Inventory], spare: list[Reservation]) -> None:
        """Where two nodes have one id, the first in this order keeps it."""
        sandboxes = [sandbox for inventory in inventories for sandbox in inventory.sandboxes]
        for sandbox in sorted(sandboxes, key=lambda sandbox: sandbox.is_moving):
            with logged(f"take in {sandbox.reference.session_id!r}"):
                self._adopt(sandbox, spare)
        for inventory in inventories:
            with self._lock:
                for session_id in inventory.workspaces:
                    self._sessions.setdefault(session_id, _Session(inventory.agent))
                node = self._nodes[inventory.agent.node]
            node.is_followed = True
            self.threads.submit(self._follow, node)

    def _adopt(self, sandbox: Description, spare: list[Reservation]) -> None:
        """Takes in a sandbox that this process did not place."""
        reference = sandbox.reference
        agent, container_id = reference.agent, reference.container_id
        known = self._sessions.get(reference.session_id), self._by_container.get(container_id)
        if any(session and session.agent != agent for session in known):
            # It has moved, or it was given up with its node and the session has gone on.
            agent.ask("drop_copy", container_id, reference.session_id)
            return
        if sandbox.is_moving:
            agent.ask("call_off_move", container_id)
        demand, node = demand_of(sandbox.limits, sandbox.placement), agent.node
        fitting = (one for one in spare if (one.node, one.demand) == (node, demand))
        if held := next(fitting, None):
            spare.remove(held)
        self._record(sandbox, [held or self._reservations.claim(demand, sandbox.placement, node)])

    def _follow(self, node: Node) -> None:
        """Returns the reservations of a node's sandboxes as they go, until the node does."""
        agent, is_in_step = node.agent, True
        while True:
            try:
                if not is_in_step or (gone := agent.ask("departures")) is None:
                    with self._lock:
                        known = [id for id, one in self._by_container.items() if one.agent == agent]
                    gone = agent.ask("missing", known)
                self._depart(agent, gone)
                is_in_step = True
            except NodeLostError:
                return self._drop(node)
            except Exception as error:
                logger.error("cannot follow the node %s: %r", agent.node[:12], error)
                is_in_step = False
                time.sleep(SWEEP_INTERVAL)

    def _drop(self, node: Node) -> None:
        self._reservations.forget_nodes()
        with self._lock:
            if self._nodes.get(node.agent.node) is not node:
                return
            del self._nodes[node.agent.node]
            lost = [id for id, session in self._sessions.items() if session.agent == node.agent]
            spare = [reservation for id in lost for reservation in self._unlist(id)]
        _release(spare)

    def _retire_if_empty(self, node: Node) -> None:
        with self._locked("node", node.agent.node), suppress(NodeLostError):
            node.last_used = time.monotonic()
            if not node.users and node.agent.ask("is_empty"):
                self._supplies.withdraw_vaults(node)
                self._drop(node)
                ray.kill(node.actor)
                # Its name must be free before the next agent can start.
                while True:
                    node.agent.ask("address")


def _release(reservations: Sequence[Reservation]) -> None:
    for reservation in reservations:
        reservation.release()


def _total(reservations: Sequence[Reservation]) -> Demand:
    return total(reservation.demand for reservation in reservations)
