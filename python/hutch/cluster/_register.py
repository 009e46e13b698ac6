"""What the directory knows: where each session is, and what it has reserved."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from hutch._errors import NotFoundError
from hutch.cluster._demand import Reservation, release_all
from hutch.cluster._nodes import Node
from hutch.cluster._peer import Peer
from hutch.cluster._records import Description, Reference

_SHORT_ID = 12


@dataclass
class Session:
    """It outlives its sandbox if it has a workspace, so that the next one starts on that node."""

    agent: Peer
    sandbox: Description | None = None
    reservations: list[Reservation] = field(default_factory=list)
    #: More than the call that made its sandbox has returned that.
    is_shared: bool = False


class Register:
    def __init__(self) -> None:
        #: It is never held across a call to another process.
        self.lock = threading.RLock()
        self.nodes: dict[str, Node] = {}
        self.sessions: dict[str, Session] = {}
        self.by_container: dict[str, Session] = {}

    def find(self, container_id: str) -> tuple[Session, Description]:
        session = self.by_container.get(container_id)
        if not session or not (sandbox := session.sandbox):
            raise NotFoundError(f"the sandbox {container_id[:12]} no longer exists", "not_found")
        return session, sandbox

    def matching(self, text: str) -> list[Session]:
        """By session id, and then by container id or at least its first digits."""
        with self.lock:
            found = [self.sessions[text]] if text in self.sessions else []
            if len(text) >= _SHORT_ID:
                found += [one for id, one in self.by_container.items() if id.startswith(text)]
        return found

    def on(self, agent: Peer) -> list[str]:
        """The container ids of its sandboxes."""
        with self.lock:
            return [id for id, session in self.by_container.items() if session.agent == agent]

    def references(self, container_ids: Sequence[str]) -> list[Reference]:
        """Of those that it knows."""
        with self.lock:
            sessions = filter(None, map(self.by_container.get, container_ids))
            return [session.sandbox.reference for session in sessions if session.sandbox]

    def vaults_in_use(self) -> set[tuple[Peer, str]]:
        """Each with the agent of a sandbox that needs it."""
        with self.lock:
            sandboxes = filter(None, (session.sandbox for session in self.by_container.values()))
            return {(one.reference.agent, name) for one in sandboxes for name in one.vaults}

    def record(self, sandbox: Description, reservations: list[Reservation]) -> Reference:
        reference = sandbox.reference
        session = Session(reference.agent, sandbox, reservations)
        for reservation in reservations:
            reservation.is_kept = True
        with self.lock:
            spare = self._unlist(reference.session_id)
            self.sessions[reference.session_id] = session
            self.by_container[reference.container_id] = session
            node = self.nodes.get(reference.agent.node)
            has_gone = node is None or reference.container_id in node.early_departures
        release_all(spare)
        if has_gone:
            self.depart(reference.agent, [reference.container_id])
        return reference

    def rename(self, container_id: str, session_id: str) -> None:
        with self.lock:
            if (session := self.by_container.get(container_id)) and (sandbox := session.sandbox):
                del self.sessions[sandbox.reference.session_id]
                renamed = replace(sandbox.reference, session_id=session_id)
                session.sandbox = replace(sandbox, reference=renamed)
                self.sessions[session_id] = session

    def forget(self, session_id: str) -> None:
        with self.lock:
            spare = self._unlist(session_id)
        release_all(spare)

    def depart(self, agent: Peer, container_ids: Sequence[str]) -> None:
        spare = []
        with self.lock:
            for container_id in container_ids:
                session = self.by_container.get(container_id)
                if session and session.agent == agent and (sandbox := session.sandbox):
                    spare += self._unlist(sandbox.reference.session_id)
                    if sandbox.has_workspace:
                        self.sessions[sandbox.reference.session_id] = session
                elif (node := self.nodes.get(agent.node)) and node.users:
                    node.early_departures.add(container_id)
        for reservation in spare:
            (reservation.pass_on or reservation.release)()

    def exchange(self, container_id: str, old: list[Reservation], new: Reservation) -> None:
        with self.lock:
            if session := self.by_container.get(container_id):
                session.reservations = [one for one in session.reservations if one not in old]
                session.reservations.append(new)
        release_all(old if session else [new])

    def drop(self, node: Node) -> None:
        """Gives up a node, with all its sessions."""
        with self.lock:
            if self.nodes.get(node.agent.node) is not node:
                return
            del self.nodes[node.agent.node]
            lost = [id for id, session in self.sessions.items() if session.agent == node.agent]
            spare = [reservation for id in lost for reservation in self._unlist(id)]
        release_all(spare)

    def _unlist(self, session_id: str) -> list[Reservation]:
        if (session := self.sessions.pop(session_id, None)) is None:
            return []
        if session.sandbox:
            self.by_container.pop(session.sandbox.reference.container_id, None)
        spare, session.sandbox, session.reservations = session.reservations, None, []
        return spare
