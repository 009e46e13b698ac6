"""VolumeStore: the volumes of a store."""

import builtins
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from hutch import _native
from hutch._encoding import encode_name, encode_path, encode_variables, to_prune_filter
from hutch._handles import Handle
from hutch._types import StrPath


@dataclass(frozen=True)
class VolumeInfo:
    """`mountpoint` has its files on the host. `users` are the container ids that mount it."""

    name: str
    mountpoint: Path
    created: str
    labels: dict[str, str]
    anonymous: bool
    users: list[str]


@dataclass(frozen=True)
class PrunedVolumes:
    """What `prune` took away, and the bytes that this has freed."""

    names: list[str]
    size: int


class VolumeStore(Handle):
    """The volumes of a store. Every method is thread-safe, and raises hutch.Error on failure."""

    def __init__(self, root: StrPath | None = None) -> None:
        """`root` means what the field of SandboxConfig does."""
        self._native = _native.VolumeStore.open(encode_path(root))

    def create(
        self, name: str | None = None, *, labels: Mapping[str, str] | None = None
    ) -> VolumeInfo:
        """Without a `name`, the volume is anonymous. One that exists is returned as it is."""
        return self._native.create(encode_name(name or ""), encode_variables(labels))

    def find(self, name: str) -> VolumeInfo:
        """Raises hutch.NotFoundError if there is none."""
        return self._native.find(encode_name(name))

    def list(self) -> builtins.list[VolumeInfo]:
        """Sorted by name."""
        return self._native.list()

    def size(self, name: str) -> int:
        """The bytes that its files take on the disk. This looks at each file."""
        return self._native.size(encode_name(name))

    def remove(self, name: str) -> None:
        """Deletes it with its files. One that a sandbox mounts is refused, running or not."""
        self._native.remove(encode_name(name))

    def prune(
        self,
        *,
        all: bool = False,
        labels: Sequence[str] = (),
        spared_labels: Sequence[str] = (),
        until: datetime | None = None,
    ) -> PrunedVolumes:
        """Deletes the anonymous volumes that no sandbox mounts, and with `all` the named ones too.

        The other arguments are as for `prune_sandboxes`.
        """
        return self._native.prune(all, to_prune_filter(labels, spared_labels, until))
