"""The disk that a store gets on overlayfs."""

import json
import random
import shutil
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import HUTCH, eventually, require_program, run

DISK = "hutch-store.ext4"
MIB = 1 << 20


@pytest.fixture
def overlay(tmp_path: Path) -> Iterator[Callable[[str], Path]]:
    """Mounts an overlayfs that has room for a given size, and returns a store's path on it."""

    def mount(size: str = "300m") -> Path:
        run("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", tmp_path)
        for name in ("lower", "upper", "work", "top"):
            (tmp_path / name).mkdir()
        options = "lowerdir=lower,upperdir=upper,workdir=work"
        run("mount", "-t", "overlay", "-o", options, "overlay", "top", cwd=tmp_path)
        return tmp_path / "top/the store"

    yield mount
    run("umount", "--recursive", "--lazy", tmp_path)


def hutch(root: Path, *words: str, before: tuple[str, ...] = ()) -> str:
    return run(*before, HUTCH, "--root", root, *words)


def refusal(root: Path, *words: str, before: tuple[str, ...] = ()) -> str:
    command = [*before, HUTCH, "--root", root, *words]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 125
    return done.stderr


def devices_of(root: Path) -> list[str]:
    listed = run("losetup", "--list", "--noheadings", "--output", "NAME,BACK-FILE")
    return [line.split()[0] for line in listed.splitlines() if str(root) in line]


def check_filesystem(root: Path) -> None:
    run("umount", root)
    assert "?" not in run("e2fsck", "-fn", root / DISK), "e2fsck would mend something"


# The sizes are one block group, a few, more than one block of descriptors, and past the largest.
@pytest.mark.parametrize("size", ["150m", "600m", "20g", "3000g"])
def test_e2fsck_finds_nothing_wrong(overlay, size):
    require_program("e2fsck")
    root = overlay(size)
    hutch(root, "ps")
    check_filesystem(root)
    assert (root / DISK).stat().st_blocks * 512 < 2 * MIB

    hutch(root, "ps")
    chance = random.Random(1)
    for number in range(40):
        (root / str(number)).mkdir()
        (root / f"{number}/file").write_bytes(chance.randbytes(chance.randrange(100_000)))
    check_filesystem(root)


def test_first_commands_share_one_disk(overlay):
    root = overlay()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: hutch(root, "volume", "create", f"v{number}"), range(8)))
    assert len(hutch(root, "volume", "ls", "-q").split()) == 8
    assert len(devices_of(root)) == 1
    assert Path("/proc/self/mounts").read_text().count(f"{root.parent}/the") == 1


def test_another_mount_namespace_shares_the_device(overlay):
    root = overlay()
    hutch(root, "volume", "create", "first")
    apart = ("unshare", "--mount", "sh", "-ec", 'umount "$0"; exec "$@"', str(root))
    hutch(root, "volume", "create", "second", before=apart)
    assert sorted(hutch(root, "volume", "ls", "-q").split()) == ["first", "second"]
    assert len(devices_of(root)) == 1


def test_a_full_disk_is_an_error_and_its_space_comes_back(overlay):
    root = overlay("150m")
    hutch(root, "pull", "hutch:busybox")
    assert shutil.disk_usage(root).total < 150 * MIB
    fill = "dd if=/dev/zero of=/f bs=1M count=200 conv=fsync 2>&1; true"
    assert "No space left" in hutch(root, "run", "--name", "a", "hutch:busybox", "sh", "-c", fill)
    hutch(root, "rm", "a")
    eventually(lambda: run("sync", "-f", root) or shutil.disk_usage(root.parent).used < 50 * MIB)
    assert hutch(root, "run", "--rm", "hutch:busybox", "echo", "ran") == "ran\n"
    eventually(lambda: not any(root.glob("sandboxes/*")))


@pytest.mark.parametrize("state", ["mounted", "unmounted", "emptied"])
def test_reset_deletes_the_disk(overlay, state):
    root = overlay()
    hutch(root, "ps")
    if state == "unmounted":
        run("umount", root)
    elif state == "emptied":
        run("find", root, "-mindepth", "1", "-delete")
    hutch(root, "reset", "-f")
    assert not any(root.glob("*"))
    assert not root.is_mount()
    eventually(lambda: not devices_of(root))


def test_other_files_are_never_covered(overlay):
    root = overlay()
    root.mkdir()
    (root / "letter").touch()
    assert "holds other files" in refusal(root, "ps")
    assert [path.name for path in root.iterdir()] == ["letter"]


def test_a_disk_that_cannot_be_mounted_is_not_taken_for_an_empty_store(overlay):
    root = overlay()
    hutch(root, "volume", "create", "kept")
    run("umount", root)
    unprivileged = ("setpriv", "--bounding-set", "-sys_admin")
    assert "--privileged" in refusal(root, "ps", before=unprivileged)
    (root / DISK).chmod(0o666)
    assert "only root can write" in refusal(root, "ps")
    (root / DISK).chmod(0o600)
    assert hutch(root, "volume", "ls", "-q") == "kept\n"


def test_too_little_space_is_refused(overlay):
    assert "needs 128 MiB" in refusal(overlay("100m"), "ps")


def test_a_write_that_the_filesystem_below_cannot_take_is_an_error(overlay):
    root = overlay("150m")
    hutch(root, "volume", "create", "kept")
    run("sync", "-f", root)
    with pytest.raises(OSError, match="No space"):
        (root.parent / "other").write_bytes(bytes(150 * MIB))
    write = ["dd", "if=/dev/zero", f"of={root}/file", "bs=1M", "count=8", "conv=fsync"]
    assert subprocess.run(write, capture_output=True, check=False).returncode != 0

    (root.parent / "other").unlink()
    run("umount", root)
    assert hutch(root, "volume", "ls", "-q") == "kept\n"
    hutch(root, "volume", "create", "later")


@pytest.mark.parametrize("remedy", ["unmount", "reset"])
def test_a_disk_that_has_failed_under_a_sandbox(overlay, remedy):
    root = overlay("150m")
    hutch(root, "run", "-d", "--name", "a", "--network", "none", "hutch:busybox", "sleep", "1h")
    run("sync", "-f", root)
    with pytest.raises(OSError, match="No space"):
        (root.parent / "other").write_bytes(bytes(150 * MIB))
    write = ["dd", "if=/dev/zero", f"of={root}/file", "bs=1M", "count=8", "conv=fsync"]
    subprocess.run(write, capture_output=True, check=False)
    # Linux 6.1 fails the sync, and leaves the disk writable.
    message = refusal(root, "volume", "create", "refused")
    assert "Read-only" in message or "cannot sync it: Input/output error" in message
    (root.parent / "other").unlink()

    if remedy == "unmount":
        subprocess.run([HUTCH, "--root", root, "kill", "a"], capture_output=True, check=False)
        eventually(lambda: subprocess.run(["umount", root], check=False).returncode == 0)
        hutch(root, "rm", "a")
        hutch(root, "volume", "create", "later")
    else:
        doctor = [HUTCH, "--root", root, "doctor", "--json"]
        report = json.loads(subprocess.run(doctor, capture_output=True, check=False).stdout)
        assert ("hutch reset" in report["features"]["store"]["fix"]) == ("Read-only" in message)
        assert devices_of(root)
        hutch(root, "reset", "-f")
        assert not root.exists()
        # The sandbox and its supervisor would keep the device.
        eventually(lambda: not devices_of(root))
