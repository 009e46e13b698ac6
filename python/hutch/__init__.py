"""Linux sandboxes from OCI images, with no daemon."""

from hutch._aio import AsyncProcess
from hutch._build import build_image
from hutch._config import ProxyConfig, SandboxConfig, load_config
from hutch._errors import Error, InvalidArgumentError, NotFoundError
from hutch._factory import SandboxFactory
from hutch._images import ImageInfo, ImageStore, RegistryOptions, RemovedImages
from hutch._native import VERSION as _VERSION
from hutch._popen import Process
from hutch._sandbox import Sandbox

__version__ = _VERSION

__all__ = [
    "AsyncProcess",
    "Error",
    "ImageInfo",
    "ImageStore",
    "InvalidArgumentError",
    "NotFoundError",
    "Process",
    "ProxyConfig",
    "RegistryOptions",
    "RemovedImages",
    "Sandbox",
    "SandboxConfig",
    "SandboxFactory",
    "build_image",
    "load_config",
]
