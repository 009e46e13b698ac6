"""Linux sandboxes from OCI images, with no daemon."""

from hutch._aio import AsyncProcess
from hutch._build import build_image
from hutch._config import load_config
from hutch._errors import Error, InvalidArgumentError, NotFoundError
from hutch._factory import SandboxFactory
from hutch._host import doctor, reset
from hutch._images import ImageStore, RegistryOptions
from hutch._native import VERSION as _VERSION
from hutch._popen import Process
from hutch._records import (
    Artifact,
    FileChange,
    ImageInfo,
    MemoryRevision,
    MemoryStoreInfo,
    MountInfo,
    NetworkEvent,
    PrunedVolumes,
    PublishedPort,
    RemovedImages,
    SecretInfo,
    SnapshotInfo,
    VolumeInfo,
    WorkspaceInfo,
)
from hutch._sandbox import Sandbox
from hutch._service import Event, Health, HealthResult, events, use_delegated_cgroup
from hutch._sessions import SessionStore
from hutch._settings import SandboxConfig
from hutch._types import ProxyConfig
from hutch._vaults import VaultStore
from hutch._volumes import VolumeStore

__version__ = _VERSION

__all__ = [
    "Artifact",
    "AsyncProcess",
    "Error",
    "Event",
    "FileChange",
    "Health",
    "HealthResult",
    "ImageInfo",
    "ImageStore",
    "InvalidArgumentError",
    "MemoryRevision",
    "MemoryStoreInfo",
    "MountInfo",
    "NetworkEvent",
    "NotFoundError",
    "Process",
    "ProxyConfig",
    "PrunedVolumes",
    "PublishedPort",
    "RegistryOptions",
    "RemovedImages",
    "Sandbox",
    "SandboxConfig",
    "SandboxFactory",
    "SecretInfo",
    "SessionStore",
    "SnapshotInfo",
    "VaultStore",
    "VolumeInfo",
    "VolumeStore",
    "WorkspaceInfo",
    "build_image",
    "doctor",
    "events",
    "load_config",
    "reset",
    "use_delegated_cgroup",
]
