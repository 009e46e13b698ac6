"""A place with fixed paths, in which two builds of Hutch take turns on one store."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import CHECKOUT, TIMEOUT, run

#: Set under `scripts/as-user beside`. We stay root, and Hutch runs as that user.
USER_ID = os.environ.get("HUTCH_TEST_USER_ID")
KIND = "rootless" if USER_ID else "root"
STORES = CHECKOUT / "tests/release/stores"
#: What is kept: the stores, and the host's files that their sandboxes name.
TOP = Path("/run/release")
#: What is not kept. Images have no programs, so sandboxes mount `bin` from here.
TOOLS = Path("/run/tools")
#: Runs a sandbox once, in a `Shell`.
RUN = 'hutch run --rm --pull never -v "$SHELL_MOUNT"'
_TAR = ["tar", "--xz", "--numeric-owner", "--xattrs", "--xattrs-include=*", "--directory", TOP]


class Shell:
    """Runs scripts as the user, with `hutch` and `hutch-oci` from one build."""

    def __init__(self, build: Path) -> None:
        self._variables = {
            "PATH": f"{build}/bin:{TOOLS}/host:/usr/bin:/bin",
            "LD_LIBRARY_PATH": f"{build}/lib",
            "HOME": "/nonexistent",
            "HUTCH_ROOT": f"{TOP}/store",
            "SSL_CERT_FILE": f"{TOOLS}/server.pem",
            "SHELL_MOUNT": f"{TOOLS}/bin:/bin:ro",
        }

    def command(self, script: str) -> list[str]:
        user = ["setpriv", "--reuid", USER_ID, "--regid", USER_ID, "--clear-groups"]
        variables = [f"{name}={value}" for name, value in self._variables.items()]
        shell = ["bash", "--norc", "-euo", "pipefail", "-c", script]
        return [*(user if USER_ID else []), "env", "-i", "-C", str(TOP), *variables, *shell]

    def __call__(self, script: str, timeout: int = TIMEOUT) -> str:
        return run(*self.command(script), stdin=subprocess.DEVNULL, timeout=timeout)


def archive_of(kind: str) -> Path:
    return STORES / f"{kind}.tar.xz"


def answers_of(kind: str) -> Path:
    return STORES / f"{kind}.json"


def pack(archive: Path) -> None:
    times = "--pax-option=delete=atime,delete=ctime"
    run(*_TAR, "--create", "--format=posix", times, "--sort=name", "--file", archive, ".")


def unpack(archive: Path) -> None:
    run(*_TAR, "--extract", "--file", archive)


def give_to_user(path: Path) -> None:
    if USER_ID:
        run("chown", "-hR", f"{USER_ID}:{USER_ID}", path)


def _make_tools(cleanup: ExitStack) -> None:
    shutil.copytree(CHECKOUT / "tests/release/tools", TOOLS / "host")
    (TOOLS / "bin").mkdir()
    shutil.copy("/bin/busybox", TOOLS / "bin")
    shutil.copy(TOOLS / "host/describe-tree", TOOLS / "bin")
    for applet in set(run("/bin/busybox", "--list").split()) - {"busybox"}:
        (TOOLS / "bin" / applet).symlink_to("busybox")
    names = "subjectAltName=DNS:api.test"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", TOOLS / "server.key"]
    certificate = ["-subj", "/CN=api.test", "-addext", names, "-out", TOOLS / "server.pem"]
    run("openssl", "req", "-x509", "-nodes", *key, *certificate)
    # A sandbox on the host's network keeps a copy of these, so they must not be this machine's.
    files = {"hosts": "127.0.0.1 localhost api.test\n", "resolv.conf": "nameserver 127.0.0.1\n"}
    for name, text in files.items():
        (TOOLS / name).write_text(text)
        # It may be a link into /run, which is empty now.
        if Path("/etc", name).exists():
            _mount(cleanup, "--bind", TOOLS / name, f"/etc/{name}")


def _mount(cleanup: ExitStack, *words: str | Path) -> None:
    run("mount", "--mkdir", *words)
    cleanup.callback(run, "umount", "--lazy", words[-1])


@contextmanager
def workplace(*builds: Path) -> Iterator[list[Shell]]:
    """Makes an empty TOP in our own mount namespace, and gives a shell for each build."""
    with ExitStack() as cleanup:
        if not USER_ID:
            # A stored sandbox has one id, and so one name for its cgroups, in every checkout.
            turn = os.open("/sys/fs/cgroup", os.O_RDONLY)
            cleanup.callback(os.close, turn)
            fcntl.flock(turn, fcntl.LOCK_EX)
            _mount(cleanup, "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="hutch-release-")))
        for place in (TOP, TOOLS):
            (scratch / place.name).mkdir()
            _mount(cleanup, "--bind", scratch / place.name, place)
        _make_tools(cleanup)
        give_to_user(TOP)
        shells = []
        for number, build in enumerate(builds):
            _mount(cleanup, "--bind", "--read-only", build, TOOLS / f"build-{number}")
            shells.append(Shell(TOOLS / f"build-{number}"))
        cleanup.callback(shells[0], "hutch reset --force")
        yield shells
