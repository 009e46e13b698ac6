"""Shares out the bundles of the user's placement groups among sandboxes.

Ray holds a bundle's resources already, and lends them only to a process. A placement group that
asked for them would crash the node when the outer group is removed.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup

from hutch._errors import InvalidArgumentError
from hutch.cluster._demand import Demand, Reservation, excess, total
from hutch.cluster._records import Placement


def group_with(id: str) -> PlacementGroup:
    return PlacementGroup(ray.PlacementGroupID.from_hex(id))


def is_removed(group: str) -> bool:
    return not _row_of(group)


def _row_of(group: str) -> Mapping[str, Any]:
    row: Mapping[str, Any] = ray.util.placement_group_table(group_with(group))
    return row if row and row["state"] != "REMOVED" else {}


@dataclass(frozen=True)
class Bundle:
    group: str
    index: int
    #: Empty until Ray has placed it.
    node: str
    size: Demand


def bundles_for(placement: Placement, node: str) -> Iterator[Bundle]:
    if not (row := _row_of(placement.group)):
        raise InvalidArgumentError("the placement group has been removed", "invalid_argument")
    for index, size in row["bundles"].items():
        place = row["bundles_to_node_id"][index]
        if placement.bundle_index in (-1, index) and node in ("", place):
            yield Bundle(placement.group, index, place, size)


class Bundles:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._taken = defaultdict[tuple[str, int], list[Reservation]](list)

    def try_take(
        self, demand: Demand, bundles: list[Bundle], near: str, timeout: float
    ) -> Reservation | None:
        placed = sorted((one for one in bundles if one.node), key=lambda one: one.node != near)

        def find_room() -> Bundle | None:
            return next((bundle for bundle in placed if self._has_room(bundle, demand)), None)

        with self._changed:
            bundle = self._changed.wait_for(find_room, timeout)
            return self.take(demand, bundle) if bundle else None

    def take(self, demand: Demand, bundle: Bundle) -> Reservation:
        key = bundle.group, bundle.index

        def release() -> None:
            with self._changed:
                self._taken[key].remove(reservation)
                if not self._taken[key]:
                    del self._taken[key]
                self._changed.notify_all()

        reservation = Reservation(bundle.node, demand, release)
        with self._changed:
            self._taken[key].append(reservation)
        return reservation

    def _has_room(self, bundle: Bundle, demand: Demand) -> bool:
        taken = self._taken.get((bundle.group, bundle.index), [])
        return not excess(total([demand, *(one.demand for one in taken)]), bundle.size)
