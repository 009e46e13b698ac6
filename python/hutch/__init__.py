"""Linux sandboxes from OCI images, with no daemon."""

from hutch._aio import AsyncProcess
from hutch._build import build_dockerfile, build_image, prune_build_cache
from hutch._cells import CellOutput, CellResult
from hutch._config import load_config
from hutch._errors import Error, InvalidArgumentError, NotFoundError
from hutch._factory import SandboxFactory
from hutch._host import describe_host, doctor, reset
from hutch._images import ImageStore, RegistryCredentials, RegistryOptions
from hutch._jobs import Job
from hutch._kernels import Kernel
from hutch._native import VERSION as _VERSION
from hutch._networks import NetworkStore
from hutch._popen import Process
from hutch._prune import measure_store, prune_sandboxes, prune_store
from hutch._records import (
    Artifact,
    BuildEvent,
    DiskUsage,
    ExecInfo,
    FileChange,
    FileEvent,
    FileInfo,
    HistoryEntry,
    HostInfo,
    ImageInfo,
    JobInfo,
    JobOutput,
    MemoryRevision,
    MemoryStoreInfo,
    MountInfo,
    NetworkEndpoint,
    NetworkEvent,
    NetworkInfo,
    ProcessInfo,
    PrunedSandboxes,
    PrunedStore,
    PrunedVolumes,
    PublishedPort,
    RemoteImage,
    RemovedImages,
    SecretInfo,
    SkillInfo,
    SnapshotInfo,
    StoreUsage,
    TransferEvent,
    VolumeInfo,
    WorkspaceInfo,
)
from hutch._run import CompletedProcess
from hutch._sandbox import Sandbox
from hutch._service import Event, Health, HealthResult, events, use_delegated_cgroup
from hutch._sessions import SessionStore
from hutch._settings import SandboxConfig
from hutch._shell import Shell
from hutch._steps import Stream
from hutch._types import ProxyConfig
from hutch._vaults import VaultStore
from hutch._volumes import VolumeStore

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
