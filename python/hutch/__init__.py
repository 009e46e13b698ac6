"""Linux sandboxes from OCI images, with no daemon."""

from hutch._aio import AsyncProcess
from hutch._build import build_image
from hutch._config import ProxyConfig, SandboxConfig, load_config
from hutch._errors import Error, InvalidArgumentError, NotFoundError
from hutch._factory import SandboxFactory
from hutch._images import ImageInfo, ImageStore, RegistryOptions, RemovedImages
from hutch._native import VERSION as _VERSION
from hutch._network import NetworkEvent, SecretInfo, VaultStore
from hutch._popen import Process
from hutch._sandbox import Sandbox
from hutch._sessions import (
    Artifact,
    FileChange,
    MemoryRevision,
    MemoryStoreInfo,
    SessionStore,
    SnapshotInfo,
    WorkspaceInfo,
)

__version__ = _VERSION

__all__ = [
    "Artifact",
    "AsyncProcess",
    "Error",
    "FileChange",
    "ImageInfo",
    "ImageStore",
    "InvalidArgumentError",
    "MemoryRevision",
    "MemoryStoreInfo",
    "NetworkEvent",
    "NotFoundError",
    "Process",
    "ProxyConfig",
    "RegistryOptions",
    "RemovedImages",
    "Sandbox",
    "SandboxConfig",
    "SandboxFactory",
    "SecretInfo",
    "SessionStore",
    "SnapshotInfo",
    "VaultStore",
    "WorkspaceInfo",
    "build_image",
    "load_config",
]
