"""What Ray knows of the cluster's nodes and processes. All uses of its private API are here."""

import os
import threading
import uuid
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import ray
from ray._private.state import state
from ray._private.worker import global_worker
from ray.core.generated.gcs_pb2 import WorkerTableData

DEFAULT_NAMESPACE = "hutch"

_connecting = threading.Lock()


class Client(NamedTuple):
    """A process of the cluster: a driver or a worker."""

    node: str
    worker: str


def connect() -> None:
    """Joins the cluster as `ray.init()` does, unless the program has done so."""
    with _connecting:
        if not ray.is_initialized():
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            ray.init()


def this_client() -> Client:
    if not global_worker.connected:
        connect()
    return _client_with(global_worker.worker_id)


@lru_cache(maxsize=1)
def _client_with(worker: bytes) -> Client:
    """A program may leave one cluster and join another."""
    context = ray.get_runtime_context()
    return Client(context.get_node_id(), context.get_worker_id())


def job_namespace() -> str:
    """Ray makes up a UUID for a job that names no namespace, which no other driver could find."""
    namespace: str = ray.get_runtime_context().namespace
    try:
        return DEFAULT_NAMESPACE if str(uuid.UUID(namespace)) == namespace else namespace
    except ValueError:
        return namespace


def living_nodes() -> dict[str, dict[str, Any]]:
    return {node["NodeID"]: node for node in ray.nodes() if node["Alive"]}


def find_dead(clients: Iterable[Client]) -> list[Client]:
    """Ray's table of workers is not told of those that died with their node."""
    nodes = living_nodes()
    return [client for client in clients if client.node not in nodes or not _lives(client.worker)]


def _lives(worker: str) -> bool:
    row = state._connect_and_get_accessor().get_worker_info(ray.WorkerID.from_hex(worker))
    return bool(row and WorkerTableData.FromString(row).is_alive)


def node_types() -> list[Mapping[str, float]]:
    """The resources of each kind of node that the autoscaler may add."""
    config = state.get_cluster_config()
    groups = config.node_group_configs if config else []
    return [dict(group.resources) for group in groups if group.max_count != 0]


def inline_limit() -> int:
    """An argument that is smaller goes with its call, and never into the object store."""
    name = "max_direct_call_object_size"
    config = state.get_system_config()
    return int(config.get(name) or os.environ.get(f"RAY_{name}") or 100 << 10)
