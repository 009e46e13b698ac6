"""Reserves a sandbox's resources with a placement group of one bundle, which needs no process."""

import math
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup

from hutch._errors import Error, InvalidArgumentError
from hutch._steps import raise_if_cancelled
from hutch.cluster._membership import living_nodes, node_types
from hutch.cluster._records import Limits, Placement

Demand = dict[str, float]

# Ray takes no empty bundle, and chooses the node that has the most left of what is asked for.
_MEMORY_WITHOUT_LIMIT = 1 << 20
_NODE_LABEL = "ray.io/node-id"
# Ray counts in ten-thousandths.
_DIGITS = 4


def demand_of(limits: Limits, placement: Placement) -> Demand:
    """Inside a placement group, only a limit needs its bundle to have that resource."""
    demand = {"CPU": limits.cpus, "memory": limits.memory, **placement.resources}
    if not placement.group and not limits.memory:
        demand["memory"] = _MEMORY_WITHOUT_LIMIT
    return {name: rounded for name, amount in demand.items() if (rounded := round(amount, _DIGITS))}


@dataclass(eq=False)
class Reservation:
    group: PlacementGroup
    node: str
    demand: Demand
    #: A session has it, and no longer the request that made it.
    is_kept: bool = False

    def release(self) -> None:
        ray.util.remove_placement_group(self.group)


class Reservations:
    """Those of one namespace. They are detached, so they outlive the process that made them."""

    def __init__(self, namespace: str) -> None:
        self._prefix = f"hutch/{namespace}/"
        self._nodes: dict[str, dict[str, Any]] = {}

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
        group = self._request(demand, placement, node, near)
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        try:
            while not group.wait(1):
                raise_if_cancelled()
                if time.monotonic() >= deadline:
                    where = f"the node {node[:12]}" if node else "the cluster"
                    message = f"after {timeout:g} s, {where} has no room for {_show(demand)}"
                    raise Error(message, "timed_out")
                self.require_feasible(demand, placement, node)
            return Reservation(group, _node_of(ray.util.placement_group_table(group)), demand)
        except BaseException:
            ray.util.remove_placement_group(group)
            raise

    def claim(self, demand: Demand, placement: Placement, node: str) -> Reservation:
        """For a sandbox that is there already. Ray grants it when there is room."""
        return Reservation(self._request(demand, placement, node, ""), node, demand)

    def find_all(self) -> list[Reservation]:
        """Those of an earlier process. One that Ray has yet to place has no node."""
        return [
            Reservation(_group(id), _node_of(row), _demand_in(row["bundles"][0]))
            for id, row in ray.util.placement_group_table().items()
            if row["name"].rpartition("/")[0] + "/" == self._prefix and row["state"] != "REMOVED"
        ]

    def forget_nodes(self) -> None:
        self._nodes = {}

    def require_feasible(self, demand: Demand, placement: Placement, node: str = "") -> None:
        if placement.group:
            sizes = _bundles_of(placement, node)
            where = "no bundle of the placement group"
        elif self._fits_known_node(demand, placement, node):
            return
        else:
            self._nodes = living_nodes()
            if self._fits_known_node(demand, placement, node):
                return
            sizes = [] if node else node_types()
            where = f"the node {node[:12]} is gone, or is not one that" if node else "no node"
        if not any(_fits(demand, size) for size in sizes):
            labels = f" with {dict(placement.label_selector)}" if placement.label_selector else ""
            message = f"{where} could ever hold {_show(demand)}{labels}"
            raise InvalidArgumentError(message, "invalid_argument")

    def _fits_known_node(self, demand: Demand, placement: Placement, node: str) -> bool:
        return any(
            _fits(demand, row["Resources"]) and _may_match(placement.label_selector, row["Labels"])
            for id, row in self._nodes.items()
            if node in ("", id)
        )

    def _request(
        self, demand: Demand, placement: Placement, node: str, near: str
    ) -> PlacementGroup:
        labels = {**placement.label_selector, **({_NODE_LABEL: node} if node else {})}
        return ray.util.placement_group(
            [_within_group(demand, placement) if placement.group else demand],
            "STRICT_PACK",
            name=self._prefix + uuid.uuid4().hex,
            lifetime="detached",
            _soft_target_node_id=near or None,
            bundle_label_selector=[labels] if labels else None,
        )


def is_removed(group: str) -> bool:
    return bool(ray.util.placement_group_table(_group(group)).get("state", "REMOVED") == "REMOVED")


def _group(id: str) -> PlacementGroup:
    return PlacementGroup(ray.PlacementGroupID.from_hex(id))


def _node_of(row: Mapping[str, Any]) -> str:
    return str(row["bundles_to_node_id"][0]) if row["state"] == "CREATED" else ""


def _within_group(demand: Demand, placement: Placement) -> Demand:
    """Ray names a group's resources so, and asks for them so for a task in that group."""
    index = placement.bundle_index
    suffixes = [placement.group] + ([f"{index}_{placement.group}"] if index >= 0 else [])
    return {
        f"{name}_group_{suffix}": amount
        for name, amount in {**demand, "bundle": 0.001}.items()
        for suffix in suffixes
    }


def _demand_in(bundle: Demand) -> Demand:
    demand = {name.partition("_group_")[0]: amount for name, amount in bundle.items()}
    return {name: round(amount, _DIGITS) for name, amount in demand.items() if name != "bundle"}


def _bundles_of(placement: Placement, node: str) -> list[Demand]:
    if is_removed(placement.group):
        raise InvalidArgumentError("the placement group has been removed", "invalid_argument")
    row = ray.util.placement_group_table(_group(placement.group))
    return [
        bundle
        for index, bundle in row["bundles"].items()
        if placement.bundle_index in (-1, index) and node in ("", row["bundles_to_node_id"][index])
    ]


def _fits(demand: Demand, size: Mapping[str, float]) -> bool:
    return all(amount <= size.get(name, 0) for name, amount in demand.items())


def _may_match(selector: Mapping[str, str], labels: Mapping[str, str]) -> bool:
    """Ray alone judges a selector's operators."""
    return all(
        value.startswith(("!", "in(")) or labels.get(name) == value
        for name, value in selector.items()
    )


def _show(demand: Demand) -> str:
    return ", ".join(
        f"{amount / (1 << 20):g} MiB of memory" if name == "memory" else f"{amount:g} {name}"
        for name, amount in demand.items()
    )
