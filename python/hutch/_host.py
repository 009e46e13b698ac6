"""The host, and a whole store."""

import json
import os
from typing import Any, cast

from hutch import _native
from hutch._records import HostInfo
from hutch._types import StrPath


def describe_host() -> HostInfo:
    """Unlike `doctor`, this tries nothing, and returns at once."""
    return _native.describe_host()


def doctor(root: StrPath | None = None) -> dict[str, Any]:
    """Tries what this host can do, and returns what `hutch doctor --json` prints."""
    return cast(dict[str, Any], json.loads(_native.examine_host(os.fsencode(root or ""))))


def reset(root: StrPath | None = None) -> None:
    """Kills a store's sandboxes, and deletes the store with all that is in it."""
    _native.reset_store(os.fsencode(root or ""))
