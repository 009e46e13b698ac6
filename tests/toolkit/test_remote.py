"""Sends sandboxes from one store to another, as a cluster does between its nodes."""

import os
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import hutch
from harness import ROOTLESS, output_of
from hutch import SandboxConfig, SandboxFactory, _native

# overlayfs marks the first two with a device and an xattr.
WRITE = """set -e; rm /etc/group; rm -r /var; mkdir /var; echo data >/var/file; cd /var
    ln file hard; ln -s file soft; mkfifo fifo; truncate -s 64M hole; chmod 4750 file"""
LOOK = "cd /var; stat -c '%N %F %a %u:%g %h %s %Y' *; du hole; cat hard; ls /etc /mnt/agents"


@pytest.fixture
def there(config: SandboxConfig, tmp_path: Path) -> Iterator[SandboxFactory]:
    yield SandboxFactory.open(SandboxConfig(**{**vars(config), "root": tmp_path / "other"}))
    hutch.reset(tmp_path / "other")


def sent_by(send: Callable[[int], None]) -> bytes:
    ours, theirs = socket.socketpair()
    with ours, ours.makefile("rb") as file, ThreadPoolExecutor() as pool:
        data = pool.submit(file.read)
        with theirs:
            send(theirs.fileno())
        return data.result()


def receive(there: SandboxFactory, data: bytes) -> hutch.Sandbox:
    stores = [os.fsencode(path) for path in there.config.image_stores]
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(data)
        ours.shutdown(socket.SHUT_WR)
        made = _native.receive_sandbox(theirs.fileno(), os.fsencode(there.config.root), stores)
    return there.get(made.container_id)


def test_a_stopped_sandbox_arrives_as_it_was(factory, there) -> None:
    box = factory.run("job", check=True, agent=True)
    output_of(box, f"touch note; {WRITE}" + ("" if ROOTLESS == "single" else "; chown 12:34 fifo"))
    expected = output_of(box, LOOK)
    with pytest.raises(hutch.Error, match="stop it first"):
        sent_by(lambda end: _native.send_sandbox(box._native, end))
    box.stop(0)
    box.create_snapshot("kept")
    moved = receive(there, sent_by(lambda end: _native.send_sandbox(box._native, end)))
    assert (moved.container_id, moved.status) == (box.container_id, "created")
    assert (moved.snapshots(), moved.diff("kept")) == (box.snapshots(), [])
    box.remove()
    moved.start()
    assert output_of(moved, LOOK) == expected


def test_shared_files_arrive_too(factory, there) -> None:
    box = factory.run("job", check=True, agent=True)
    output_of(box, f"head -c 2000000 /dev/urandom | tee /large >large; touch gone /gone; {WRITE}")
    box.stop(0)
    box.create_snapshot("first")
    fork = box.fork("fork", snapshot="first")
    look = f"md5sum /large large; ls /; {LOOK}"
    output_of(fork, "rm gone /gone")
    expected = output_of(fork, look)
    fork.stop(0)
    fork.create_snapshot("second")
    assert hutch.SessionStore(factory.config.root).workspace_ids() == ["fork", "job"]

    def carried(send: Callable[[int], None]) -> hutch.Sandbox:
        ours, theirs = socket.socketpair()
        stores = [os.fsencode(path) for path in there.config.image_stores]
        with ours, theirs, ThreadPoolExecutor() as pool:
            sending = pool.submit(send, ours.fileno())
            made = _native.receive_sandbox(theirs.fileno(), os.fsencode(there.config.root), stores)
            sending.result()
        arrived = there.get(made.container_id)
        arrived.start()
        return arrived

    copy = carried(lambda end: _native.send_fork(fork._native, end, b"copy", b"second"))
    moved = carried(lambda end: _native.send_sandbox(fork._native, end))
    for each in (copy, moved, moved.fork("child", snapshot="second")):
        assert output_of(each, look) == expected
    assert any(Path(there.config.root).glob("layers/*")) == (not ROOTLESS)


def test_a_fork_that_is_cut_short_leaves_nothing(factory, there) -> None:
    box = factory.create("job", check=True, agent=True)
    box.write_file("note", "text")
    data = sent_by(lambda end: _native.send_fork(box._native, end, b"copy", None))
    for size in [*range(0, len(data), len(data) // 12), len(data) - 1]:
        with pytest.raises(hutch.Error, match="stopped early"):
            receive(there, data[:size])
        assert there.list(all=True) == hutch.SessionStore(there.config.root).workspaces() == []
    fork = receive(there, data)
    assert (fork.session_id, fork.read_file("note")) == ("copy", b"text")
    assert fork.container_id != box.container_id
    with pytest.raises(hutch.Error, match="exists"):
        receive(there, data)
