"""A root filesystem that holds only what a test puts there, in a mount namespace of its own."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import CHECKOUT, run

DIST = CHECKOUT / "dist"

# Not a chroot, in which the kernel refuses new user namespaces.
ENTER = """
mount --bind . . && cd "$PWD"
for name in dev proc sys; do mount --rbind /$name $name; done
while [ $# -gt 0 ]; do mount --bind --read-only --mkdir "$1" "./$2"; shift 2; done
pivot_root . .
/bin/busybox umount -l .
echo ready
read -r _
"""


def released(pattern: str) -> Path:
    files = list(DIST.glob(pattern))
    assert len(files) == 1, f"scripts/release has not written one {pattern}: {files}"
    return files[0]


def unpack_archive(machine: str, directory: Path) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    archive = released(f"hutch-*-linux-{machine}.tar.xz")
    run("tar", "-x", "--strip-components=1", "-C", directory, "-f", archive)
    return directory


class BareRoot:
    def __init__(self, path: Path, pid: int) -> None:
        self.path = path
        self._pid = pid

    def write(self, name: str, content: str | bytes) -> None:
        file = self.path / name.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def shell(self, script: str, user: int = 0, **options: Any) -> str:
        """The output of a script that must succeed. Its store is /tmp/store-USER."""
        enter = ["nsenter", f"--mount=/proc/{self._pid}/ns/mnt", f"-S{user}", f"-G{user}"]
        variables = ["PATH=/bin:/usr/bin", f"HUTCH_ROOT=/tmp/store-{user}"]
        return run(*enter, "/bin/env", "-i", *variables, "sh", "-ec", script, **options)


@contextmanager
def bare_root(path: Path, binds: dict[Path, str] | None = None) -> Iterator[BareRoot]:
    """It starts with busybox, the kernel's filesystems and these read-only binds."""
    for name in ("bin", "dev", "etc", "proc", "sys", "tmp"):
        (path / name).mkdir(parents=True)
    (path / "tmp").chmod(0o1777)
    shutil.copy("/bin/busybox", path / "bin")
    run("chroot", path, "/bin/busybox", "--install", "-s", "/bin")
    pairs = [word for pair in (binds or {}).items() for word in pair]
    command = ["unshare", "--mount", "sh", "-ec", ENTER, "sh", *pairs]
    with subprocess.Popen(
        command, cwd=path, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline() == b"ready\n"
        yield BareRoot(path, holder.pid)
    shutil.rmtree(path)
