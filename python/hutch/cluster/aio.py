"""`hutch.cluster` for asyncio, as `hutch.aio` is for the local API."""

from typing import Any

from hutch import cluster
from hutch._mirror import mirror
from hutch.cluster import NodeLostError

ClusterFactory: Any = mirror(cluster.ClusterFactory)
ClusterSandbox: Any = mirror(cluster.ClusterSandbox)

__all__ = ["ClusterFactory", "ClusterSandbox", "NodeLostError"]
