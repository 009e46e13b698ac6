"""The same API on a Ray cluster. It needs the extra `hutch[ray]`."""

try:
    import ray  # noqa: F401
except ImportError as error:
    raise ImportError("hutch.cluster needs Ray; install hutch[ray]", name="ray") from error

from hutch.cluster._factory import ClusterFactory
from hutch.cluster._peer import NodeLostError
from hutch.cluster._sandbox import ClusterSandbox

__all__ = ["ClusterFactory", "ClusterSandbox", "NodeLostError"]
