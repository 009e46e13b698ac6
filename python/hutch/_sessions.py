"""SessionStore: what agent sessions keep outside their sandboxes."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hutch import _native
from hutch._encoding import encode_name, encode_path
from hutch._files import FileInfo
from hutch._handles import Handle
from hutch._types import StrPath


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
class SkillInfo:
    """The copy of a skill that a session was given. It never changes."""

    name: str
    #: As the front matter of its SKILL.md states it, or empty.
    version: str
    #: The same for two copies with the same files.
    digest: str


@dataclass(frozen=True)
class SnapshotInfo:
    """A sandbox's files and workspace, as they once were."""

    name: str
    created: str


@dataclass(frozen=True)
class FileChange:
    """A path that was added, changed or deleted."""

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


class SessionStore(Handle):
    """The workspaces, artifacts and memory stores of a store. None of it needs a running sandbox.

    Every method is thread-safe, and raises hutch.Error on failure.
    """

    def __init__(self, root: StrPath | None = None) -> None:
        """`root` means what the field of SandboxConfig does."""
        self._native = _native.SessionStore.open(encode_path(root))

    def workspaces(self, *session_ids: str) -> list[WorkspaceInfo]:
        """All of them, or those that the given sessions have, by session id.

        To have a path, a workspace that shares a snapshot's files is copied once its sandbox stops.
        """
        return self._native.workspaces([encode_name(one) for one in session_ids])

    def workspace_ids(self) -> list[str]:
        """Only their session ids, which takes no copy."""
        return self._native.workspace_ids()

    def download_file(self, session_id: str, path: StrPath, host_path: StrPath) -> None:
        """As `Sandbox.download_file`, for a path in a workspace. No link is followed out of it."""
        self._native.download_file(
            encode_name(session_id), os.fsencode(path), os.fsencode(host_path)
        )

    def list_files(self, session_id: str, path: StrPath = ".") -> list[FileInfo]:
        """As `Sandbox.list_files`, for a path in a workspace. No link is followed out of it."""
        return self._native.list_files(encode_name(session_id), os.fsencode(path))

    def attach(self, session_id: str, host_path: StrPath) -> str:
        """As `Sandbox.attach`, whether or not the session has a sandbox."""
        return os.fsdecode(self._native.attach(encode_name(session_id), os.fsencode(host_path)))

    def skills(self, session_id: str) -> list[SkillInfo]:
        """The versions of the skills that a session has, by name."""
        return self._native.skills(encode_name(session_id))

    def remove_workspace(self, session_id: str, *, force: bool = False) -> None:
        """Ends a session. Fails while it has a sandbox, unless `force` is to delete that."""
        self._native.remove_workspace(encode_name(session_id), force)

    def artifacts(self, session_id: str | None = None) -> list[Artifact]:
        """Of one session, or of all."""
        wanted = None if session_id is None else encode_name(session_id)
        return self._native.artifacts(wanted)

    def get_artifact(
        self, session_id: str, name: str, host_path: StrPath, *, version: int | None = None
    ) -> Artifact:
        """Copies a version out, by default the last, and checks it against its digest."""
        return self._native.get_artifact(
            encode_name(session_id), encode_name(name), os.fsencode(host_path), version
        )

    def remove_artifact(self, session_id: str, name: str) -> None:
        """Deletes every version. Their numbers are not used again."""
        self._native.remove_artifact(encode_name(session_id), encode_name(name))

    def create_memory_store(self, name: str, content: StrPath | None = None) -> None:
        """It starts with a copy of the directory `content`, if that is given."""
        self._native.create_memory_store(encode_name(name), encode_path(content))

    def memory_stores(self) -> list[MemoryStoreInfo]:
        """By name."""
        return self._native.memory_stores()

    def memory_history(self, name: str) -> list[MemoryRevision]:
        """Oldest first."""
        return self._native.memory_history(encode_name(name))

    def read_memory(self, name: str, path: StrPath, *, revision: int | None = None) -> bytes:
        """A file as it was after a revision, by default the last. Files over 1 MiB are not kept."""
        return self._native.read_memory(encode_name(name), os.fsencode(path), revision)

    def remove_memory_store(self, name: str) -> None:
        """Fails while a sandbox binds it."""
        self._native.remove_memory_store(encode_name(name))
