"""Linux sandboxes from OCI images, with no daemon.

In a result, a time that is text is RFC 3339, in UTC.
"""

from hutch._aio import AsyncProcess
from hutch._build import BuildEvent, build_dockerfile, build_image, prune_build_cache
from hutch._cells import CellOutput, CellResult
from hutch._config import load_config
from hutch._connectivity import NetworkEvent, PublishedPort
from hutch._errors import Error, InvalidArgumentError, NotFoundError
from hutch._events import Event, events
from hutch._exec import ExecInfo
from hutch._factory import SandboxFactory
from hutch._files import FileEvent, FileInfo
from hutch._host import HostInfo, describe_host, doctor, reset, use_delegated_cgroup
from hutch._images import (
    HistoryEntry,
    ImageInfo,
    ImageStore,
    RegistryCredentials,
    RegistryOptions,
    RemoteImage,
    RemovedImages,
    TransferEvent,
)
from hutch._jobs import Job, JobInfo, JobOutput
from hutch._kernels import Kernel
from hutch._lifecycle import Health, HealthResult, MountInfo, ProcessInfo
from hutch._native import VERSION as _VERSION
from hutch._networks import NetworkEndpoint, NetworkInfo, NetworkStore
from hutch._popen import Process
from hutch._prune import (
    DiskUsage,
    PrunedSandboxes,
    PrunedStore,
    StoreUsage,
    measure_store,
    prune_sandboxes,
    prune_store,
)
from hutch._run import CompletedProcess
from hutch._sandbox import Sandbox
from hutch._sessions import (
    Artifact,
    FileChange,
    MemoryRevision,
    MemoryStoreInfo,
    SessionStore,
    SkillInfo,
    SnapshotInfo,
    WorkspaceInfo,
)
from hutch._settings import SandboxConfig
from hutch._shell import Shell
from hutch._steps import Stream
from hutch._types import ProxyConfig
from hutch._vaults import SecretInfo, VaultStore
from hutch._volumes import PrunedVolumes, VolumeInfo, VolumeStore

__version__ = _VERSION

__all__ = [
    "Artifact",
    "AsyncProcess",
    "BuildEvent",
    "CellOutput",
    "CellResult",
    "CompletedProcess",
    "DiskUsage",
    "Error",
    "Event",
    "ExecInfo",
    "FileChange",
    "FileEvent",
    "FileInfo",
    "Health",
    "HealthResult",
    "HistoryEntry",
    "HostInfo",
    "ImageInfo",
    "ImageStore",
    "InvalidArgumentError",
    "Job",
    "JobInfo",
    "JobOutput",
    "Kernel",
    "MemoryRevision",
    "MemoryStoreInfo",
    "MountInfo",
    "NetworkEndpoint",
    "NetworkEvent",
    "NetworkInfo",
    "NetworkStore",
    "NotFoundError",
    "Process",
    "ProcessInfo",
    "ProxyConfig",
    "PrunedSandboxes",
    "PrunedStore",
    "PrunedVolumes",
    "PublishedPort",
    "RegistryCredentials",
    "RegistryOptions",
    "RemoteImage",
    "RemovedImages",
    "Sandbox",
    "SandboxConfig",
    "SandboxFactory",
    "SecretInfo",
    "SessionStore",
    "Shell",
    "SkillInfo",
    "SnapshotInfo",
    "StoreUsage",
    "Stream",
    "TransferEvent",
    "VaultStore",
    "VolumeInfo",
    "VolumeStore",
    "WorkspaceInfo",
    "build_dockerfile",
    "build_image",
    "describe_host",
    "doctor",
    "events",
    "load_config",
    "measure_store",
    "prune_build_cache",
    "prune_sandboxes",
    "prune_store",
    "reset",
    "use_delegated_cgroup",
]
