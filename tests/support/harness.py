"""What the pytest suites share. tests/conftest.py has their fixtures."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HUTCH_BUILD_DIR", CHECKOUT / "build"))
HUTCH = BUILD / "bin" / "hutch"
#: What scripts/as-user made us: "subordinate" or "single". Empty for root.
ROOTLESS = os.environ.get("HUTCH_TEST_USER", "")
#: The major and minor version of Linux.
KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
#: Seconds for what should happen at once, on a machine that may be very busy.
TIMEOUT = int(os.environ.get("HUTCH_TEST_TIMEOUT", "120"))
#: The network namespace that the tests have left, for those that install from its mirrors.
MACHINE_NETWORK = f"/proc/{os.getpid()}/fd/{os.open('/proc/self/ns/net', os.O_RDONLY)}"
#: Prints the memory limit of the sandbox that runs it, whether that is in cgroup v2 or in v1.
MEMORY_LIMIT = "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>&- || :"

needs_root = pytest.mark.skipif(bool(ROOTLESS), reason="it needs the host's root")
needs_many_ids = pytest.mark.skipif(ROOTLESS == "single", reason="it needs subordinate ids")
needs_cgroups = pytest.mark.skipif(ROOTLESS == "single", reason="it needs a delegated cgroup")

_CLONE_NEWNS = 0x00020000
_CLONE_NEWNET = 0x40000000


def enter_private_namespaces() -> None:
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNS | _CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot enter private namespaces")
    run("mount", "--make-rprivate", "/")
    run("busybox", "ip", "link", "set", "lo", "up")


def is_sanitized() -> bool:
    """Whether the programs have AddressSanitizer."""
    return b"__asan_init" in HUTCH.read_bytes()


def require_setup(present: object, lack: str) -> None:
    """Skips the test for want of something that scripts/test provides, and fails it in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(lack)


def require_program(name: str) -> None:
    require_setup(shutil.which(name), f"{name} is not installed")


def run(*command: str | Path, **options: Any) -> str:
    """The output of a command that must succeed."""
    options.setdefault("timeout", TIMEOUT)
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def python_command(program: str) -> list[str]:
    """Runs `program` in a new interpreter, after `import hutch`."""
    prologue = f"import sys; sys.path.insert(0, {str(BUILD / 'python')!r}); import hutch\n"
    return [sys.executable, "-c", prologue + textwrap.dedent(program)]


def eventually(condition: Callable[[], object], interval: float = 0.01) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(interval)


def fetch(port: int | str, address: str = "127.0.0.1", path: str = "/") -> bytes:
    """The body of a page, without any proxy."""
    with closing(HTTPConnection(address, int(port), timeout=TIMEOUT)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read()


def command_lines() -> list[bytes]:
    """Of every process on the host."""
    lines = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            lines.append(file.read_bytes())
        except OSError:
            continue
    return lines


def output_of(sandbox: Any, script: str, **options: Any) -> str:
    """What a shell script prints in a sandbox. It must succeed."""
    process = sandbox.exec(script, shell=True, **options)
    output, _ = process.communicate(timeout=TIMEOUT)
    assert process.returncode == 0, output
    return output
