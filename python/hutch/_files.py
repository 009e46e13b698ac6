"""The calls of a Sandbox that copy files in and out, and that work on them in place."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Literal

from hutch._encoding import encode_input, encode_path
from hutch._errors import InvalidArgumentError, logged
from hutch._handles import SandboxCalls
from hutch._native import DEFAULT_READ_LIMIT
from hutch._steps import Stream
from hutch._types import StrPath
from hutch._unattended import DEFAULT_WAIT

Progress = Callable[[int], object]

#: No file is longer.
_END = 2**63


@dataclass(frozen=True)
class FileInfo:
    """A file in a sandbox. `modified` is as from `time.time()`."""

    name: str
    type: Literal["file", "directory", "symlink", "fifo", "socket", "device"]
    size: int
    mode: int
    modified: float
    link_target: str


@dataclass(frozen=True)
class FileEvent:
    """What `watch` reports. After an overflow, events have been lost: list the files again."""

    kind: Literal["created", "modified", "removed", "overflow"]
    #: Absolute, in the sandbox.
    path: str
    is_directory: bool


class Files(SandboxCalls):
    def upload_file(
        self,
        host_path: StrPath,
        container_path: StrPath,
        *,
        progress: Progress | None = None,
        wait: float = DEFAULT_WAIT,
    ) -> bool:
        """Copies a file or tree to `container_path/<its name>`, and creates that directory.

        `progress` is told the number of bytes copied so far.
        """
        source, directory = encode_path(host_path), encode_path(container_path)
        with logged(f"upload to {self._native.session_id!r}"):
            name = source.rstrip(b"/").rpartition(b"/")[2]
            self._unattended.wait(self._native, wait, directory + b"/" + name)
            self._native.upload_file(source, directory, progress)
            return True
        return False

    def download_file(
        self,
        container_path: StrPath,
        host_path: StrPath,
        *,
        progress: Progress | None = None,
        wait: float = DEFAULT_WAIT,
    ) -> bool:
        """Copies a file or tree out, and creates missing parents.

        It lands under its own name if `host_path` is a directory or ends in a slash, and otherwise
        becomes `host_path`.
        """
        with logged(f"download from {self._native.session_id!r}"):
            source = self._await_file(container_path, wait)
            self._native.download_file(source, encode_path(host_path), progress)
            return True
        return False

    def read_file(
        self,
        container_path: StrPath,
        *,
        offset: int = 0,
        length: int | None = None,
        limit: int = DEFAULT_READ_LIMIT,
        wait: float = DEFAULT_WAIT,
    ) -> bytes:
        """The content of a regular file, or at most `length` bytes of it from `offset` on.

        A result of more than `limit` bytes is an error. Raises hutch.Error.
        """
        if min(offset, length or 0, limit) < 0:
            raise InvalidArgumentError("offset, length and limit cannot be negative")
        path = self._await_file(container_path, wait)
        if offset == 0 and length is None:
            return self._native.read_file(path, limit)
        wanted = limit + 1 if length is None else min(length, limit + 1)
        content = self._native.read_file_range(path, min(offset, _END), min(wanted, _END))
        if len(content) > limit:
            message = f"the range is larger than the limit of {limit} bytes; raise that"
            raise InvalidArgumentError(message)
        return content

    def stat(self, container_path: StrPath, *, wait: float = DEFAULT_WAIT) -> FileInfo | None:
        """None if nothing is there. A symlink is not followed. Raises hutch.Error."""
        return self._native.stat(self._await_file(container_path, wait))

    def list_files(
        self, container_path: StrPath = ".", *, wait: float = DEFAULT_WAIT
    ) -> list[FileInfo]:
        """The entries of a directory, sorted by name. Raises hutch.Error."""
        return self._native.list_files(self._await_file(container_path, wait))

    def make_directory(self, container_path: StrPath, *, wait: float = DEFAULT_WAIT) -> None:
        """Creates missing parents too. One that exists is no error. Raises hutch.Error."""
        self._unattended.wait(self._native, wait)
        self._native.make_directory(encode_path(container_path))

    def move_file(
        self, source: StrPath, destination: StrPath, *, wait: float = DEFAULT_WAIT
    ) -> None:
        """As `os.replace`, but it also moves between mounts, and creates missing parents.

        A `destination` that ends in a slash is the directory to move into. Raises hutch.Error.
        """
        self._native.move_file(self._await_file(source, wait), encode_path(destination))

    def remove_file(
        self, container_path: StrPath, *, recursive: bool = False, wait: float = DEFAULT_WAIT
    ) -> None:
        """Deletes a file, a symlink, an empty directory, or a whole tree. Raises hutch.Error."""
        self._native.remove_file(self._await_file(container_path, wait), recursive)

    def watch(self, container_path: StrPath = ".", *, recursive: bool = False) -> Stream[FileEvent]:
        """The changes to a file or in a directory from now on. Raises hutch.Error.

        It ends when the sandbox stops, or the directory has gone.
        """
        changes = self._native.watch(encode_path(container_path), recursive)
        return Stream(changes, lambda events: events or None)

    def write_file(
        self,
        container_path: StrPath,
        content: str | bytes,
        *,
        mode: int | None = None,
        wait: float = DEFAULT_WAIT,
    ) -> None:
        """Saves a whole file, as an editor does, and creates missing parents. Text is UTF-8.

        A link is followed. An existing file keeps its owner, and its mode unless one is given. A
        new one gets 0o644. Raises hutch.Error.
        """
        path, data = encode_path(container_path), encode_input(content)
        self._unattended.wait(self._native, wait, path)
        self._native.write_file(path, data, mode)

    def copy_in(
        self,
        host_path: StrPath,
        container_path: StrPath,
        *,
        follow_link: bool = False,
        keep_owners: bool = False,
    ) -> None:
        """Copies by the rules of `hutch cp`, and waits for no command. Raises hutch.Error."""
        self._native.copy_in(
            encode_path(host_path), encode_path(container_path), follow_link, keep_owners
        )

    def copy_out(
        self,
        container_path: StrPath,
        host_path: StrPath,
        *,
        follow_link: bool = False,
        keep_owners: bool = False,
    ) -> None:
        """Copies by the rules of `hutch cp`, and waits for no command. Raises hutch.Error."""
        self._native.copy_out(
            encode_path(container_path), encode_path(host_path), follow_link, keep_owners
        )

    def copy_tar_in(
        self,
        tar: IO[bytes],
        container_path: StrPath,
        *,
        keep_owners: bool = False,
        skip_unmapped_owners: bool = False,
        follow_links: bool = False,
    ) -> None:
        """Unpacks the rest of an open file or pipe into a directory. Raises hutch.Error.

        With `skip_unmapped_owners`, a file whose owner the sandbox cannot have is root's. With
        `follow_links`, a directory of the tar may be a symlink in the sandbox.
        """
        descriptor, path = descriptor_of(tar), encode_path(container_path)
        self._native.copy_tar_in(descriptor, path, keep_owners, skip_unmapped_owners, follow_links)

    def copy_tar_out(
        self, container_path: StrPath, tar: IO[bytes], *, follow_link: bool = False
    ) -> None:
        """Writes a tar of a file or tree to an open file or pipe. Raises hutch.Error."""
        self._native.copy_tar_out(encode_path(container_path), descriptor_of(tar), follow_link)

    def export_rootfs(self, host_path: StrPath) -> None:
        """Writes its root filesystem as a tar, without its mounts. Raises hutch.Error."""
        self._native.export_rootfs(encode_path(host_path))

    def size(self) -> int:
        """The bytes that the files which it wrote take on the disk. Raises hutch.Error."""
        return self._native.size()

    def _await_file(self, container_path: StrPath, wait: float) -> bytes:
        path = encode_path(container_path)
        self._unattended.wait(self._native, wait, path, reading=True)
        return path


def descriptor_of(file: IO[bytes]) -> int:
    """Brings the descriptor to where the file object is, which may have read ahead or held back."""
    file.flush()
    if file.seekable():
        os.lseek(file.fileno(), file.tell(), os.SEEK_SET)
    return file.fileno()
