"""Amounts of Ray's resources."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from hutch.cluster._records import Limits, Placement

Demand = dict[str, float]

# Ray takes no empty bundle, and chooses the node that has the most left of what is asked for.
_MEMORY_WITHOUT_LIMIT = 1 << 20
# Ray counts in ten-thousandths.
_DIGITS = 4


@dataclass(eq=False)
class Reservation:
    #: Empty for one that Ray has yet to place.
    node: str
    demand: Demand
    release: Callable[[], None]
    #: Releases it when its sandbox has gone, unless the next request can use it.
    pass_on: Callable[[], None] | None = None
    #: A session has it, and no longer the request that made it.
    is_kept: bool = False


def demand_of(limits: Limits, placement: Placement) -> Demand:
    """Inside a placement group, only a limit needs the bundle to have that resource."""
    memory = limits.memory or (0 if placement.group else _MEMORY_WITHOUT_LIMIT)
    return total([{"CPU": limits.cpus, "memory": memory, **placement.resources}])


def total(demands: Iterable[Mapping[str, float]]) -> Demand:
    sums = defaultdict[str, float](float)
    for demand in demands:
        for name, amount in demand.items():
            sums[name] += amount
    return {name: rounded for name, amount in sums.items() if (rounded := round(amount, _DIGITS))}


def release_all(reservations: Iterable[Reservation]) -> None:
    for reservation in reservations:
        reservation.release()


def total_of(reservations: Iterable[Reservation]) -> Demand:
    return total(reservation.demand for reservation in reservations)


def excess(demand: Mapping[str, float], over: Mapping[str, float]) -> Demand:
    return total([{name: max(amount - over.get(name, 0), 0) for name, amount in demand.items()}])


def show(demand: Demand) -> str:
    return ", ".join(
        f"{amount / (1 << 20):g} MiB of memory" if name == "memory" else f"{amount:g} {name}"
        for name, amount in demand.items()
    )
