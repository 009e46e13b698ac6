"""Reserves a sandbox's resources with a placement group of one bundle, which needs no process."""

import math
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup

from hutch._errors import Error, InvalidArgumentError
from hutch._steps import raise_if_cancelled
from hutch.cluster._bundles import Bundles, bundles_for, group_with
from hutch.cluster._demand import Demand, Reservation, demand_of, excess, show, total
from hutch.cluster._membership import living_nodes, node_types
from hutch.cluster._records import Limits, Placement
from hutch.cluster._spares import Lease, Spares

NODE_LABEL = "ray.io/node-id"
# The seconds between two looks at a request that is queued. Ray waits only for whole seconds.
_CHECK_INTERVAL = 1
_LONGEST_PAUSE = 2
_WITHOUT_ROOM = ("NO_RESOURCES", "INFEASIBLE")


class Reservations:
    """Those of one namespace. They are detached, so they outlive the process that made them."""

    def __init__(self, namespace: str) -> None:
        self._prefix = f"hutch/{namespace}/"
        self._nodes: dict[str, dict[str, Any]] = {}
        self._bundles = Bundles()
        self._spares = Spares()

    def reserve(
        self,
        demand: Demand,
        placement: Placement,
        timeout: float | None,
        *,
        node: str = "",
        near: str = "",
    ) -> Reservation:
        """Waits for room: on `node` if that is given, and by preference on `near`."""
        self.require_feasible(demand, placement, node)
        deadline = math.inf if timeout is None else time.monotonic() + timeout

        def keep_waiting() -> None:
            raise_if_cancelled()
            if time.monotonic() >= deadline:
                where = f"the node {node[:12]}" if node else "the cluster"
                where = "the placement group" if placement.group else where
                message = f"after {timeout:g} s, {where} has no room for {show(demand)}"
                raise Error(message, "timed_out")
            self.require_feasible(demand, placement, node)

        while placement.group:
            bundles = [
                bundle
                for bundle in bundles_for(placement, node)
                if placement.label_selector.get(NODE_LABEL) != f"!{bundle.node}"
            ]
            if taken := self._bundles.try_take(demand, bundles, near, _CHECK_INTERVAL):
                return taken
            keep_waiting()
        kind = (demand, placement.label_selector)
        nodes = self._nodes.keys() & {node or near} if node or near else self._nodes
        if not (lease := self._spares.take(kind, nodes)):
            with self._spares.given_up():
                group, place = self._queue(demand, placement, node, near, keep_waiting)
            lease = Lease(kind, place, partial(ray.util.remove_placement_group, group))
            if place not in self._nodes:
                self.forget_nodes()
        return Reservation(lease.node, demand, lease.end, partial(self._spares.offer, lease))

    def claim(self, demand: Demand, placement: Placement, node: str) -> Reservation:
        """For a sandbox that is there already. Ray grants it when there is room."""
        if not placement.group:
            return _held_by(self._request(demand, placement, node), node, demand)
        try:
            bundles = list(bundles_for(placement, node))
            taken = self._bundles.try_take(demand, bundles, node, 0)
            return taken or self._bundles.take(demand, bundles[0])
        except (InvalidArgumentError, IndexError):
            # Its bundle has gone.
            return self.claim(demand_of(Limits(), Placement(demand)), Placement(), node)

    def find_all(self) -> Iterator[Reservation]:
        """Those of an earlier process."""
        for id, row in ray.util.placement_group_table().items():
            if row["name"].rpartition("/")[0] + "/" == self._prefix and row["state"] != "REMOVED":
                yield _held_by(group_with(id), _node_of(row), total([row["bundles"][0]]))

    def forget_nodes(self) -> None:
        self._nodes = {}

    def require_feasible(self, demand: Demand, placement: Placement, node: str = "") -> None:
        sizes: list[Mapping[str, float]]
        if placement.group:
            sizes = [bundle.size for bundle in bundles_for(placement, node)]
            what = "no bundle of the placement group"
        elif self._fits_known_node(demand, placement, node):
            return
        else:
            self._nodes = living_nodes()
            if self._fits_known_node(demand, placement, node):
                return
            sizes = [] if node else node_types()
            what = "no node"
        if all(excess(demand, size) for size in sizes):
            labels = {**placement.label_selector, **({NODE_LABEL: node} if node else {})}
            message = f"{what}{f' with {labels}' if labels else ''} could ever hold {show(demand)}"
            raise InvalidArgumentError(message, "invalid_argument")

    def _fits_known_node(self, demand: Demand, placement: Placement, node: str) -> bool:
        return any(
            not excess(demand, row["Resources"]) and _may_match(placement, row["Labels"])
            for id, row in self._nodes.items()
            if node in ("", id)
        )

    def _queue(
        self,
        demand: Demand,
        placement: Placement,
        node: str,
        near: str,
        keep_waiting: Callable[[], None],
    ) -> tuple[PlacementGroup, str]:
        """Returns a new group that has its room, and its node."""
        if near and (group := self._try_at_once(demand, placement, near)):
            return group, near
        group = self._request(demand, placement, node)
        try:
            while not (group.wait(_CHECK_INTERVAL) and (place := _node_of(_row_of(group)))):
                keep_waiting()
        except BaseException:
            ray.util.remove_placement_group(group)
            raise
        return group, place

    def _try_at_once(
        self, demand: Demand, placement: Placement, node: str
    ) -> PlacementGroup | None:
        """Gives Ray one attempt to find room on a node."""
        group = self._request(demand, placement, node)
        pause = 0.001
        while (row := _row_of(group))["state"] != "CREATED":
            if row["stats"]["scheduling_state"] in _WITHOUT_ROOM or pause > _LONGEST_PAUSE:
                ray.util.remove_placement_group(group)
                return None
            time.sleep(pause)
            pause *= 1.5
        return group

    def _request(self, demand: Demand, placement: Placement, node: str) -> PlacementGroup:
        labels = {**placement.label_selector, **({NODE_LABEL: node} if node else {})}
        return ray.util.placement_group(
            [demand],
            # With STRICT_PACK, Ray ignores the labels.
            "PACK",
            name=self._prefix + uuid.uuid4().hex,
            lifetime="detached",
            bundle_label_selector=[labels] if labels else None,
        )


def _held_by(group: PlacementGroup, node: str, demand: Demand) -> Reservation:
    return Reservation(node, demand, partial(ray.util.remove_placement_group, group))


def _row_of(group: PlacementGroup) -> Mapping[str, Any]:
    row: Mapping[str, Any] = ray.util.placement_group_table(group)
    return row


def _node_of(row: Mapping[str, Any]) -> str:
    return str(row["bundles_to_node_id"][0])


def _may_match(placement: Placement, labels: Mapping[str, str]) -> bool:
    """Ray alone judges a selector that has a list."""
    return all(
        "in(" in value or (labels.get(name) == value.removeprefix("!")) != value.startswith("!")
        for name, value in placement.label_selector.items()
    )
