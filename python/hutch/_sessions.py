"""SessionStore: what agent sessions keep outside their sandboxes. Times are RFC 3339, in UTC."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hutch import _native
from hutch._config import StrPath


@dataclass(frozen=True)
class WorkspaceInfo:
    """`path` is the session's /mnt/agents on the host. Its links are not to be trusted."""

    session_id: str
    created: str
    path: Path


@dataclass(frozen=True)
class Artifact:
    """One version of a file that a session delivered. It never changes."""

    session_id: str
    name: str
    version: int
    size: int
    digest: str
    created: str


@dataclass(frozen=True)
class SnapshotInfo:
    """A sandbox's files and workspace, as they once were."""

    name: str
    created: str


@dataclass(frozen=True)
class FileChange:
    """What became of one path."""

    kind: Literal["added", "changed", "deleted"]
    path: str


@dataclass(frozen=True)
class MemoryStoreInfo:
    """A directory that sessions share."""

    name: str
    created: str


@dataclass(frozen=True)
class MemoryRevision:
    """What changed in a memory store between two commands.

    `session_id` was last given a command, and is empty if the host made the change.
    `concurrent_sessions` were running too, and could write.
    """

    number: int
    time: str
    session_id: str
    concurrent_sessions: list[str]
    changes: list[FileChange]


class SessionStore:
    """The workspaces, artifacts and memory stores of a store. None of it needs a running sandbox.

    Every method is thread-safe, and raises hutch.Error on failure.
    """

    def __init__(self, root: StrPath | None = None) -> None:
        """`root` means what the field of SandboxConfig does."""
        self._native = _native.SessionStore.open(os.fsencode(root or ""))

    def workspaces(self) -> list[WorkspaceInfo]:
        """By session id."""
        return [
            WorkspaceInfo(one.session_id, one.created, Path(os.fsdecode(one.path)))
            for one in self._native.workspaces()
        ]

    def download_file(self, session_id: str, path: StrPath, host_path: StrPath) -> None:
        """As `Sandbox.download_file`, for a path in a workspace. No link is followed out of it."""
        self._native.download_file(
            encode_name(session_id), os.fsencode(path), os.fsencode(host_path)
        )

    def remove_workspace(self, session_id: str) -> None:
        """Ends a session. Fails while it has a sandbox."""
        self._native.remove_workspace(encode_name(session_id))

    def artifacts(self, session_id: str | None = None) -> list[Artifact]:
        """Of one session, or of all."""
        wanted = None if session_id is None else encode_name(session_id)
        return [to_artifact(one) for one in self._native.artifacts(wanted)]

    def get_artifact(
        self, session_id: str, name: str, host_path: StrPath, *, version: int | None = None
    ) -> Artifact:
        """Copies a version out, by default the last, and checks it against its digest."""
        return to_artifact(
            self._native.get_artifact(
                encode_name(session_id), encode_name(name), os.fsencode(host_path), version
            )
        )

    def remove_artifact(self, session_id: str, name: str) -> None:
        """Deletes every version. Their numbers are not used again."""
        self._native.remove_artifact(encode_name(session_id), encode_name(name))

    def create_memory_store(self, name: str, content: StrPath | None = None) -> None:
        """It starts with a copy of the directory `content`, if that is given."""
        self._native.create_memory_store(encode_name(name), os.fsencode(content or ""))

    def memory_stores(self) -> list[MemoryStoreInfo]:
        """By name."""
        return [MemoryStoreInfo(one.name, one.created) for one in self._native.memory_stores()]

    def memory_history(self, name: str) -> list[MemoryRevision]:
        """Oldest first."""
        return [
            MemoryRevision(
                one.number,
                one.time,
                one.session_id,
                one.concurrent_sessions,
                to_changes(one.changes),
            )
            for one in self._native.memory_history(encode_name(name))
        ]

    def read_memory(self, name: str, path: StrPath, *, revision: int | None = None) -> bytes:
        """A file as it was after a revision, by default the last. Files over 1 MiB are not kept."""
        return self._native.read_memory(encode_name(name), os.fsencode(path), revision)

    def remove_memory_store(self, name: str) -> None:
        """Fails while a sandbox binds it."""
        self._native.remove_memory_store(encode_name(name))


def encode_name(name: str) -> bytes:
    """Leaves it to the library to refuse what is not UTF-8."""
    return str.encode(name, errors="surrogatepass")


def to_artifact(one: _native.Artifact) -> Artifact:
    return Artifact(one.session_id, one.name, one.version, one.size, one.digest, one.created)


def to_changes(changes: list[_native.FileChange]) -> list[FileChange]:
    kinds: dict[str, Literal["added", "changed", "deleted"]] = {
        "A": "added",
        "C": "changed",
        "D": "deleted",
    }
    return [FileChange(kinds[one.kind], os.fsdecode(one.path)) for one in changes]
