"""Starts, follows and retires the agents of a directory."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from hutch._errors import logged, logger
from hutch.cluster._agent import Agent
from hutch.cluster._demand import Reservation, demand_of, release_all
from hutch.cluster._membership import living_nodes
from hutch.cluster._nodes import Locks, Node, start_actor
from hutch.cluster._peer import NodeLostError, Peer
from hutch.cluster._records import Description, Inventory
from hutch.cluster._register import Register, Session
from hutch.cluster._reservations import Reservations
from hutch.cluster._server import SWEEP_INTERVAL
from hutch.cluster._supplies import Supplies

# An agent keeps the autoscaler from removing its node, so one that has nothing ends. In seconds.
_IDLE_TIME = 60.0


class Fleet:
    def __init__(
        self, namespace: str, register: Register, reservations: Reservations, home: Path
    ) -> None:
        self._namespace = namespace
        self._register = register
        self._reservations = reservations
        self._locked = Locks()
        self.supplies = Supplies(home, register, self.using)

    def recover(self) -> None:
        spare = list(self._reservations.find_all())
        names = {
            actor["name"]
            for actor in ray.util.list_named_actors(all_namespaces=True)
            if actor["namespace"] == self._namespace
        }
        inventories = []
        for id in living_nodes():
            if (agent := Peer(self._namespace, id)).name in names:
                with logged(f"ask the node {id[:12]}"):
                    inventories.append(self._start_agent(agent))
        self._take_in(inventories, spare)
        release_all(spare)

    def retire_idle(self) -> None:
        for node in list(self._register.nodes.values()):
            is_idle = not node.users and time.monotonic() - node.last_used > _IDLE_TIME
            if node.is_followed and is_idle:
                self._retire_if_empty(node)

    @contextmanager
    def using(self, id: str) -> Iterator[Node]:
        """Starts the node's agent unless it has one, and keeps that from being retired."""
        with self._locked(id):
            if not (node := self._register.nodes.get(id)) or not node.is_followed:
                self._take_in([self._start_agent(Peer(self._namespace, id))], [])
            with self._register.lock:
                if not (node := self._register.nodes.get(id)):
                    raise NodeLostError(f"the node {id[:12]} has left the cluster", "node_lost")
                node.users += 1
        try:
            yield node
        finally:
            with self._register.lock:
                node.users -= 1
                node.last_used = time.monotonic()
                if not node.users:
                    node.early_departures.clear()

    def _start_agent(self, agent: Peer) -> Inventory:
        here = NodeAffinitySchedulingStrategy(agent.node, soft=False)
        node = Node(agent, start_actor(Agent, agent, scheduling_strategy=here))
        agent.forget()
        with self._register.lock:
            self._register.nodes[agent.node] = node
        try:
            inventory: Inventory = agent.ask("inventory")
            self.supplies.renew(node, inventory)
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
            with self._register.lock:
                for session_id in inventory.workspaces:
                    self._register.sessions.setdefault(session_id, Session(inventory.agent))
                node = self._register.nodes[inventory.agent.node]
            node.is_followed = True
            threading.Thread(target=self._follow, args=[node], daemon=True).start()

    def _adopt(self, sandbox: Description, spare: list[Reservation]) -> None:
        """Takes in a sandbox that this process did not place."""
        reference = sandbox.reference
        agent, container_id = reference.agent, reference.container_id
        if (moved := self._register.by_container.get(container_id)) and moved.agent != agent:
            agent.ask("drop_copy", container_id, reference.session_id)
            return
        if (rival := self._register.sessions.get(reference.session_id)) and rival.agent != agent:
            agent.ask("set_aside", container_id)
            return
        if sandbox.is_moving:
            agent.ask("call_off_move", container_id)
        self.supplies.provide_versions(agent, reference.session_id)
        demand, node = demand_of(sandbox.limits, sandbox.placement), agent.node
        fitting = (one for one in spare if (one.node, one.demand) == (node, demand))
        if held := next(fitting, None):
            spare.remove(held)
        self._register.record(
            sandbox, [held or self._reservations.claim(demand, sandbox.placement, node)]
        )

    def _follow(self, node: Node) -> None:
        """Returns the reservations of a node's sandboxes as they go, until the node does."""
        agent, is_in_step = node.agent, True
        while True:
            try:
                if not is_in_step or (gone := agent.ask("departures")) is None:
                    gone = agent.ask("missing", self._register.on(agent))
                self._register.depart(agent, gone)
                is_in_step = True
            except NodeLostError:
                return self._drop(node)
            except Exception as error:
                logger.error("cannot follow the node %s: %r", agent.node[:12], error)
                is_in_step = False
                time.sleep(SWEEP_INTERVAL)

    def _drop(self, node: Node) -> None:
        self._reservations.forget_nodes()
        self._register.drop(node)

    def _retire_if_empty(self, node: Node) -> None:
        with self._locked(node.agent.node), suppress(NodeLostError):
            node.last_used = time.monotonic()
            if not node.users and node.agent.ask("is_empty"):
                self.supplies.withdraw_vaults(node)
                self._drop(node)
                ray.kill(node.actor)
                # Its name must be free before the next agent can start.
                while True:
                    node.agent.ask("address")
