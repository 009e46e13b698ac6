"""`hutch.cluster` for asyncio, as `hutch.aio` is for the local API.

Type checkers read aio.pyi, which the build generates.
"""

from hutch import cluster
from hutch._mirror import mirror
from hutch.cluster import NodeLostError

ClusterFactory = mirror(cluster.ClusterFactory)
ClusterSandbox = mirror(cluster.ClusterSandbox)

__all__ = ["ClusterFactory", "ClusterSandbox", "NodeLostError"]
