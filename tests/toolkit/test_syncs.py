"""What Hutch syncs survives a power cut, though it does not sync the whole filesystem."""

import fcntl
import os
import shutil
import signal
import struct
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from command import hutch, inspect, refusal, start
from harness import HUTCH, ROOTLESS, TIMEOUT, eventually, require_program, run

#: EXT4_IOC_SHUTDOWN, and its flag for leaving the journal as it is. XFS has the same numbers.
SHUT_DOWN, WITHOUT_FLUSHING = 0x8004587D, 2
MIB = 1 << 20
#: For `Disk.failing`, since XFS goes on trimming after fstrim(8) has returned.
on_ext4 = pytest.mark.parametrize("disk", ["ext4"], indirect=True)


class Disk:
    def __init__(self, top: Path, kind: str) -> None:
        self.image, self.path = top / "image", top / "disk"
        self.options = "loop,noauto_da_alloc" if kind == "ext4" else "loop"
        self.overlays = ExitStack()
        self.path.mkdir()
        run("truncate", "-s", "320M", self.image)
        run(f"mkfs.{kind}", "-q", self.image)
        run("mount", "-o", self.options, self.image, self.path)

    def keep_overlay(self, name: str) -> None:
        """The kernel would sync everything as it destroys the overlay, and so hide our mistakes."""
        root = os.open(f"/proc/{inspect(name, '.State.Pid')}/root", os.O_PATH)
        self.overlays.callback(os.close, root)

    def cut_power(self) -> None:
        top = os.open(self.path, os.O_RDONLY)
        fcntl.ioctl(top, SHUT_DOWN, struct.pack("I", WITHOUT_FLUSHING))
        os.close(top)

    @contextmanager
    def failing(self) -> Iterator[None]:
        """Writes to free blocks fail: they become holes in the image, and its tmpfs is full."""
        top = self.image.parent
        run("fallocate", "--length", str(self.image.stat().st_size), self.image)
        run("sync", "--file-system", self.path)
        run("fstrim", self.path)
        run("mount", "-o", f"remount,size={shutil.disk_usage(top).used}", top)
        try:
            yield
        finally:
            run("mount", "-o", "remount,size=321M", top)

    def boot(self) -> None:
        self.unmount()
        eventually(lambda: not run("losetup", "--associated", self.image))
        run("mount", "-o", self.options, self.image, self.path)

    def unmount(self) -> None:
        self.overlays.close()
        run("umount", "--lazy", self.path)


@pytest.fixture(params=["ext4", "xfs"])
def disk(request, tmp_path, monkeypatch) -> Iterator[Disk]:
    if ROOTLESS:
        pytest.skip("only root can mount a disk")
    require_program(f"mkfs.{request.param}")
    run("mount", "-t", "tmpfs", "-o", "size=321M", "memory", tmp_path)
    made = Disk(tmp_path, request.param)
    monkeypatch.setenv("HUTCH_ROOT", str(made.path / "store"))
    hutch("pull hutch:busybox")
    yield made
    hutch("reset --force")
    made.unmount()
    run("umount", "--lazy", tmp_path)


def debug_log(*words: str) -> str:
    done = subprocess.run(
        [HUTCH, "--debug", *words], capture_output=True, text=True, check=True, timeout=TIMEOUT
    )
    return done.stderr


def test_a_stop_saves_the_sandboxs_own_files_and_no_others(disk):
    start("box", "--agent -v data:/data")
    changes = "echo a >/file; echo b >work; echo c >/data/file; ln -s target /link; rm /bin/yes"
    hutch(f"exec box sh -ec '{changes}'")
    disk.keep_overlay("box")
    log = debug_log("stop", "-t0", "box")
    assert "synced a tree" in log
    assert "whole filesystem" not in log

    disk.cut_power()
    disk.boot()
    hutch("start box")
    checks = "cat /file work /data/file; readlink /link; test ! -e /bin/yes"
    assert hutch(f"exec box sh -ec '{checks}'").split() == ["a", "b", "c", "target"]


def test_a_removal_saves_what_is_kept_and_frees_the_rest(disk):
    start("box", "-v data:/data")
    hutch("exec box sh -ec 'echo kept >/data/file; head -c 32m /dev/zero >/large'")
    disk.keep_overlay("box")
    run("sync", "--file-system", disk.path)
    hutch("exec box sh -c 'echo later >>/data/file'")
    before = os.statvfs(disk.path)
    log = debug_log("rm", "-f", "box")
    assert log.count("synced a tree") == 1
    assert "whole filesystem" not in log
    # XFS frees the blocks of a deleted file in the background.
    eventually(lambda: (os.statvfs(disk.path).f_bfree - before.f_bfree) * before.f_bsize > 31 * MIB)

    disk.cut_power()
    disk.boot()
    assert hutch("run --rm -v data:/data hutch:busybox cat /data/file") == "kept\nlater"


def test_a_sandbox_that_removes_itself_saves_what_outlives_it(disk):
    hutch("memory-store create notes")
    flags = "--rm --name job --memory-store notes:rw -v data:/data -v /scratch"
    writes = "echo kept | tee /data/file work memories/notes/note /scratch/file /file"
    log = debug_log("run", *flags.split(), "hutch:busybox", "sh", "-c", writes)
    assert log.count("synced a tree") == 3
    assert "synced" not in debug_log("run", "--rm", "--agent", "hutch:busybox", "touch", "work")

    disk.cut_power()
    disk.boot()
    reads = "cat /data/file work memories/notes/note"
    assert hutch(f"run {flags} hutch:busybox {reads}").split() == ["kept"] * 3


def test_a_subpath_is_saved_with_its_volume_and_leads_nowhere_else(disk, tmp_path):
    (tmp_path / "host/b").mkdir(parents=True)
    hutch("run --rm -v data:/data hutch:busybox sh -c 'mkdir -p /data/a/b; touch /data/file'")
    start("file", "--mount type=volume,src=data,dst=/file,volume-subpath=file")
    start("both", "-v data:/data --mount type=volume,src=data,dst=/b,volume-subpath=a/b")
    hutch(f"exec both sh -ec 'mv /data/a /data/old; ln -s {tmp_path}/host /data/a'")
    assert debug_log("rm", "-f", "both").count("synced") == 1

    hutch("exec file sh -c 'echo kept >/file'")
    disk.keep_overlay("file")
    hutch("rm -f file")
    disk.cut_power()
    disk.boot()
    assert hutch("run --rm -v data:/data hutch:busybox cat /data/file") == "kept"


def test_a_stop_saves_the_log(disk):
    hutch("run -d --name box hutch:busybox sh -c 'echo said; exec sleep 600'")
    eventually(lambda: hutch("logs box") == "said")
    disk.keep_overlay("box")
    hutch("stop -t0 box")
    disk.cut_power()
    disk.boot()
    assert hutch("logs box") == "said"


def test_a_removal_saves_the_anonymous_volume_that_it_keeps(disk):
    start("box", "-v /data")
    hutch("exec box sh -c 'echo kept >/data/file'")
    disk.keep_overlay("box")
    hutch("rm -f box")
    disk.cut_power()
    disk.boot()
    volume = hutch("volume ls -q")
    assert hutch(f"run --rm -v {volume}:/data hutch:busybox cat /data/file") == "kept"


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_removal_with_volumes_syncs_only_one_that_another_sandbox_keeps(store, is_shared):
    start("box", "-v /data")
    if is_shared:
        hutch("create --volumes-from box hutch:busybox true")
    hutch("exec box sh -c 'echo written >/data/file'")
    assert ("synced" in debug_log("rm", "-fv", "box")) == is_shared
    assert bool(hutch("volume ls -q")) == is_shared


def test_a_copy_into_a_stopped_sandbox_is_saved(disk, tmp_path):
    start("box")
    hutch("stop -t0 box")
    (tmp_path / "file").write_text("copied")
    assert "synced a tree" in debug_log("cp", str(tmp_path / "file"), "box:/file")
    disk.cut_power()
    disk.boot()
    hutch("start box")
    assert hutch("exec box cat /file") == "copied"


@on_ext4
@pytest.mark.parametrize("verb", ["stop -t0", "kill", "restart -t0", "rm -f"])
def test_a_failed_sync_is_reported_by_the_command_that_ends_the_run(disk, verb):
    start("box", "-v data:/data")
    with disk.failing():
        hutch("exec box sh -c 'head -c 4m /dev/zero >/data/file'")
        assert "may be lost: cannot sync" in refusal(f"{verb} box")
    if verb == "rm -f":
        assert hutch("ps -aq") == ""
    else:
        assert inspect("box", ".State.Status") == "exited"
        assert "may be lost: cannot sync" in inspect("box", ".State.Error")


@on_ext4
def test_a_failed_sync_is_reported_by_a_run_that_leaves_no_sandbox(disk):
    hutch("run --rm -v data:/data hutch:busybox touch /data/file")
    with disk.failing():
        write = "dd if=/dev/zero of=/data/file bs=1M count=4 status=none"
        message = refusal(f"run --rm -v data:/data hutch:busybox {write}")
    assert "ended with status 0, but what it wrote may be lost" in message


def test_a_stop_reports_that_it_could_not_save_its_effect_on_the_next_boot(disk):
    state = disk.path / "store/sandboxes" / start("box", "--restart unless-stopped") / "state.json"
    run("chattr", "+i", state)
    try:
        assert "may start again at boot" in refusal("stop -t0 box")
    finally:
        run("chattr", "-i", state)


@on_ext4
def test_a_failed_sync_is_reported_by_a_copy_into_a_stopped_sandbox(disk, tmp_path):
    hutch("run --name box hutch:busybox true")
    (tmp_path / "file").write_bytes(b"x" * MIB)
    with disk.failing():
        assert "may be lost: cannot sync" in refusal(f"cp {tmp_path}/file box:/file")


def test_a_programs_own_sync_holds(disk):
    start("box")
    init = inspect("box", ".State.Pid")
    hutch("exec box sh -c 'echo saved | dd of=/file conv=fsync 2>/dev/null'")
    disk.cut_power()
    os.kill(init, signal.SIGKILL)
    disk.boot()
    hutch("start box")
    assert hutch("exec box cat /file") == "saved"


def test_a_tree_that_cannot_be_walked_is_saved_with_the_filesystem(disk):
    start("box")
    deep = "/d" * 80
    hutch(f"exec box sh -ec 'mkdir -p {deep}; echo deep >{deep}/file'")
    disk.keep_overlay("box")
    assert "whole filesystem" in debug_log("stop", "-t0", "box")
    disk.cut_power()
    disk.boot()
    hutch("start box")
    assert hutch(f"exec box cat {deep}/file") == "deep"


@pytest.mark.rootless
def test_the_overlay_goes_after_the_answer_and_before_the_next_start(store):
    work = store / "sandboxes" / start("box") / "work"
    assert "left the overlay for another process" in debug_log("stop", "-t0", "box")
    if os.geteuid() == 0:
        eventually(lambda: subprocess.call(["flock", "--nonblock", work, "true"]) == 0)
    hutch("start box")
    hutch("exec box true")
