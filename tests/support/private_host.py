"""Cgroups and system directories for the tests that start other engines."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import eventually, run
from oci import CGROUPS, IS_ROOT, PURE_V2, UNDER_SYSTEMD

CLONE_NEWCGROUP = 0x02000000
MOST_PROCESSES = "2000"
libc = ctypes.CDLL(None, use_errno=True)


def own_cgroups() -> dict[str, Path]:
    """By the name that each hierarchy has below /sys/fs/cgroup."""
    found = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        name = controllers.removeprefix("name=") or ("" if PURE_V2 else "unified")
        if (CGROUPS / name / "cgroup.procs").exists():
            found[name] = CGROUPS / name / path[1:]
    return found


def make_cgroup(path: Path) -> None:
    path.mkdir()
    for name in ("cpuset.cpus", "cpuset.mems"):
        if not PURE_V2 and (path / name).exists():
            (path / name).write_text((path.parent / name).read_text())
    if (path / "pids.max").exists():
        (path / "pids.max").write_text(MOST_PROCESSES)


def remove_cgroup(path: Path) -> bool:
    with suppress(OSError):
        (path / "cgroup.kill").write_text("1")
    for directory, _, _ in os.walk(path, topdown=False):
        with suppress(OSError):
            Path(directory).rmdir()
    return not path.exists()


def show_only(tops: dict[str, Path], view: Path) -> None:
    if not PURE_V2:
        run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", view)
    for name, top in tops.items():
        run("mount", "--bind", "--mkdir", top, view / name)
        for part in name.split(",") if "," in name else []:
            (view / part).symlink_to(name)
    run("umount", "--lazy", CGROUPS)
    run("mount", "--move", view, CGROUPS)


@contextmanager
def private_host(view: Path) -> Iterator[None]:
    """Engines choose absolute paths. In our namespaces, those lead to places of our own.

    `view` is an empty directory, for this to mount on.
    """
    if not IS_ROOT or UNDER_SYSTEMD:
        yield
        return
    origins = own_cgroups()
    # Only the root of a pure v2 tree can both hold us and offer controllers.
    parents = {"": CGROUPS} if PURE_V2 else origins
    if PURE_V2:
        available = (CGROUPS / "cgroup.controllers").read_text().split()
        (CGROUPS / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in available))
    # These stay usable when the mounts have gone.
    held = {path: os.open(path, os.O_PATH) for path in {*origins.values(), *parents.values()}}
    namespace = os.open("/proc/self/ns/cgroup", os.O_RDONLY)
    leaf = f"hutch-oci-test-{os.getpid()}"
    tops = {name: parent / leaf for name, parent in parents.items()}
    try:
        for top in tops.values():
            make_cgroup(top)
            (top / "cgroup.procs").write_text("0")
        assert libc.unshare(CLONE_NEWCGROUP) == 0
        show_only(tops, view)
        if PURE_V2:
            (CGROUPS / "tests").mkdir()
            (CGROUPS / "tests/cgroup.procs").write_text("0")
        for directory in ("/run", "/var/lib", "/dev/shm"):
            run("mount", "-t", "tmpfs", "tmpfs", directory)
        yield
    finally:
        assert libc.setns(namespace, CLONE_NEWCGROUP) == 0
        for origin in origins.values():
            Path(f"/proc/self/fd/{held[origin]}/cgroup.procs").write_text("0")
        ours = [Path(f"/proc/self/fd/{held[parent]}/{leaf}") for parent in parents.values()]
        eventually(lambda: sum(map(remove_cgroup, ours)) == len(ours))
