"""Runs `hutch` on the test's own store, with a word for each argument."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import HUTCH, TIMEOUT, eventually, run


def hutch(*words: str | Path) -> str:
    """What a command that must succeed prints, without the final newline."""
    return run(HUTCH, *words, stdin=subprocess.DEVNULL).removesuffix("\n")


def attempt(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [HUTCH, *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
        timeout=TIMEOUT,
    )


def refusal(*words: str | Path, status: int = 125) -> str:
    """The message of a command that Hutch must refuse."""
    done = attempt(*words)
    assert done.returncode == status, done
    return done.stderr


def once(image: str, script: str, *flags: str | Path) -> str:
    """What a script prints in a sandbox that is then removed."""
    return hutch("run", "--rm", *flags, image, "sh", "-ec", script)


def start(name: str, image: str, *flags: str | Path, script: str = "exec sleep 3600") -> str:
    """Starts a sandbox, which is idle unless it gets a script, and returns `name`."""
    hutch("run", "-d", "--name", name, *flags, image, "sh", "-c", script)
    return name


def inside(name: str, script: str, *flags: str) -> str:
    return hutch("exec", *flags, name, "sh", "-ec", script)


def inspect(name: str) -> dict[str, Any]:
    return json.loads(hutch("inspect", name))[0]


@contextmanager
def background(*words: str, **options: Any) -> Iterator[subprocess.Popen[str]]:
    """A command that is killed at the end, if it has not ended."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([HUTCH, *words], text=True, **(pipes | options)) as process:
        try:
            yield process
        finally:
            process.kill()


def await_blocked(process: subprocess.Popen[str]) -> None:
    """Waits until a command sleeps in poll(2)."""
    eventually(lambda: "poll" in Path(f"/proc/{process.pid}/wchan").read_text())
