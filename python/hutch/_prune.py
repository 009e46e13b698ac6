"""What a store's parts take on the disk, and the calls that free it."""

import os
from collections.abc import Sequence
from datetime import datetime

from hutch import _native
from hutch._records import PrunedSandboxes, PrunedStore, StoreUsage
from hutch._types import StrPath, encode_all


def to_prune_filter(
    labels: Sequence[str], spared_labels: Sequence[str], until: datetime | None
) -> _native.PruneFilter:
    seconds = None if until is None else until.timestamp()
    return _native.PruneFilter(encode_all(labels), encode_all(spared_labels), seconds)


def measure_store(root: StrPath | None = None) -> StoreUsage:
    """What `hutch system df` shows. This looks at each file of each sandbox and volume."""
    return _native.measure_store(os.fsencode(root or ""))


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
    return _native.prune_sandboxes(os.fsencode(root or ""), wanted)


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
    return _native.prune_store(os.fsencode(root or ""), all, volumes, wanted)
