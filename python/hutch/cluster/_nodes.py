"""How the directory starts actors, and what it keeps for each node."""

import threading
import time
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import ray

from hutch._steps import raise_if_cancelled
from hutch.cluster._peer import Peer
from hutch.cluster._server import MOST_CALLS, Server


def start_actor(kind: type[Server], peer: Peer, **options: Any) -> Any:
    """Returns the actor that has the peer's name, which is a new one if there is none."""
    actor = ray.remote(kind).options(
        name=peer.name,
        namespace=peer.namespace,
        get_if_exists=True,
        lifetime="detached",
        num_cpus=0,
        max_restarts=-1,
        max_task_retries=-1,
        max_concurrency=MOST_CALLS,
        enable_task_events=False,
        **options,
    )
    return actor.remote(peer)


@dataclass
class Node:
    agent: Peer
    actor: Any
    #: The directory knows its sandboxes, and hears of those that go.
    is_followed: bool = False
    users: int = 0
    last_used: float = field(default_factory=time.monotonic)
    #: Sandboxes that were gone before the call that made them had its answer.
    early_departures: set[str] = field(default_factory=set)
    #: The keys of the images that it has.
    images: set[object] = field(default_factory=set)
    #: The vaults whose changes it gets, and whether it has a copy. One may not exist for now.
    vaults: dict[str, bool] = field(default_factory=dict)
    #: How many calls are making a sandbox there that needs each vault.
    awaited_vaults: Counter[str] = field(default_factory=Counter)


class Locks:
    """A lock for each key, as long as a thread wants it."""

    def __init__(self) -> None:
        self._locks = weakref.WeakValueDictionary[object, threading.Lock]()
        self._lock = threading.Lock()

    @contextmanager
    def __call__(self, *key: object) -> Iterator[None]:
        with self._lock:
            lock = self._locks.setdefault(key, threading.Lock())
        while not lock.acquire(timeout=1):
            raise_if_cancelled()
        try:
            yield
        finally:
            lock.release()
