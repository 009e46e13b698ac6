"""What a store's parts take on the disk, and the calls that free it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from hutch import _native
from hutch._encoding import encode_path, to_prune_filter
from hutch._images import RemovedImages
from hutch._types import StrPath


@dataclass(frozen=True)
class DiskUsage:
    """`active` counts those that run or are in use, and `reclaimable` the bytes of the rest."""

    count: int
    active: int
    size: int
    reclaimable: int


@dataclass(frozen=True)
class StoreUsage:
    """Each layer of an image counts once, with the size of its uncompressed tar."""

    images: DiskUsage
    sandboxes: DiskUsage
    volumes: DiskUsage


@dataclass(frozen=True)
class PrunedSandboxes:
    """What `prune_sandboxes` took away, and its size in bytes."""

    container_ids: list[str]
    size: int


@dataclass(frozen=True)
class PrunedStore:
    """What `prune_store` took away, and its size in bytes. `sandboxes` are container ids."""

    sandboxes: list[str]
    networks: list[str]
    volumes: list[str]
    images: RemovedImages
    size: int


def measure_store(root: StrPath | None = None) -> StoreUsage:
    """What `hutch system df` shows. This looks at each file of each sandbox and volume."""
    return _native.measure_store(encode_path(root))


def prune_sandboxes(
    root: StrPath | None = None,
    *,
    labels: Sequence[str] = (),
    spared_labels: Sequence[str] = (),
    until: datetime | None = None,
) -> PrunedSandboxes:
    """Deletes the sandboxes that are created or exited. Their volumes and workspaces stay.

    It takes only those that have all the `labels`, lack one of the `spared_labels` if there are
    any, and were created before `until`. A label is NAME or NAME=VALUE.
    """
    wanted = to_prune_filter(labels, spared_labels, until)
    return _native.prune_sandboxes(encode_path(root), wanted)


def prune_store(
    root: StrPath | None = None,
    *,
    all: bool = False,
    volumes: bool = False,
    labels: Sequence[str] = (),
    spared_labels: Sequence[str] = (),
    until: datetime | None = None,
) -> PrunedStore:
    """As `prune_sandboxes`, and then removes the unused networks and images that have no name.

    `all` adds the images that have one, and `volumes` the unused anonymous volumes.
    """
    wanted = to_prune_filter(labels, spared_labels, until)
    return _native.prune_store(encode_path(root), all, volumes, wanted)
