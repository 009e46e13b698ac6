"""Calls that name a file of the caller's. It is staged on the node, where the local call has it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hutch import _native
from hutch._steps import raise_if_cancelled
from hutch._types import StrPath
from hutch.cluster._peer import Peer
from hutch.cluster._streams import receive, send

#: The methods that read their `host_path`. The others that have one write it.
UPLOADS = frozenset({"upload_file", "copy_in", "attach"})

Arguments = dict[str, Any]


@contextmanager
def stage_on(peer: Peer) -> Iterator[Path]:
    key, path = peer.ask("open_stage")
    try:
        yield path
    finally:
        peer.tell("release", key)


def name_of(path: str) -> str:
    """A link keeps its own name, and "." has that of the directory."""
    return Path(os.path.normpath(Path(path).absolute())).name or "root"


def put(peer: Peer, source: StrPath, target: Path, options: Arguments) -> None:
    path, progress = os.fsencode(source or ""), _interruptible(options.get("progress"))
    follow_link = options.get("follow_link", True)
    stream = peer.ask("receive_files", target, options.get("keep_owners", False))
    send(peer, stream, lambda end: _native.send_files(path, end, follow_link, progress))


def copy(agent: Peer, name: str, arguments: Arguments, call: Callable[[Arguments], Any]) -> Any:
    """Runs `call` with the staged path in place of `host_path`."""
    host_path = os.fsdecode(arguments["host_path"] or "")
    # The progress that matters is that between the machines.
    forwarded = {key: value for key, value in arguments.items() if key != "progress"}
    with stage_on(agent) as stage:
        if name in UPLOADS:
            last = host_path.rstrip("/").rpartition("/")[2]
            staged = stage / name_of(host_path)
            put(agent, host_path, staged, arguments)
            ending = "/." if last in ("", ".", "..") else ""
            return call({**forwarded, "host_path": f"{staged}{ending}"})
        result = call({**forwarded, "host_path": stage / "files"})
        if result is not False:
            _get(agent, stage / "files", host_path, name, arguments)
        return result


def _get(agent: Peer, staged: Path, host_path: str, name: str, arguments: Arguments) -> None:
    names = (arguments.get(key) for key in ("container_path", "path", "name"))
    paths = os.fsencode(host_path), os.fsencode(next(filter(None, names), "rootfs.tar"))
    flags = name not in ("copy_out", "export_rootfs"), arguments.get("keep_owners", False)
    progress = _interruptible(arguments.get("progress"))
    stream = agent.ask("send_files", staged)
    receive(agent, stream, lambda end: _native.receive_files(end, *paths, *flags, progress))


def _interruptible(progress: Callable[[int], object] | None) -> Callable[[int], object]:
    def tell(size: int) -> None:
        raise_if_cancelled()
        if progress:
            progress(size)

    return tell


def pass_bytes(source: int, sink: int) -> None:
    while piece := memoryview(os.read(source, 1 << 20)):
        raise_if_cancelled()
        while piece:
            piece = piece[os.write(sink, piece) :]
