"""The host, and a whole store."""

import json
from dataclasses import dataclass
from typing import Any, cast

from hutch import _native
from hutch._encoding import encode_path
from hutch._types import StrPath


@dataclass(frozen=True)
class HostInfo:
    """`version` is Hutch's, and `memory` is in bytes."""

    version: str
    hostname: str
    operating_system: str
    kernel: str
    machine: str
    platform: str
    cpus: int
    memory: int
    cgroup_version: int
    rootless: bool
    cgroup_controllers: list[str]


def describe_host() -> HostInfo:
    """Unlike `doctor`, this tries nothing, and returns at once."""
    return _native.describe_host()


def doctor(root: StrPath | None = None) -> dict[str, Any]:
    """Tries what this host can do, and returns what `hutch doctor --json` prints."""
    return cast(dict[str, Any], json.loads(_native.examine_host(encode_path(root))))


def reset(root: StrPath | None = None) -> None:
    """Kills a store's sandboxes, and deletes the store with all that is in it."""
    _native.reset_store(encode_path(root))


def use_delegated_cgroup() -> bool:
    """For the main process of a systemd service with Delegate=yes: keeps its sandboxes inside it.

    Returns False, and does nothing, if the process's cgroup was not delegated.
    """
    return _native.use_delegated_cgroup()
