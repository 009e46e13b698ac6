"""What the tests of health, restarts, attaching and events share."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import HUTCH, eventually, run

IMAGE = "hutch:busybox"


def hutch(*words: str | Path) -> str:
    return run(HUTCH, *words)


def start(script: str, *flags: str, name: str = "box", verb: str = "run") -> None:
    detach = ["-d"] if verb == "run" else []
    hutch(verb, *detach, f"--name={name}", *flags, IMAGE, "sh", "-c", script)


def inspect(name: str = "box") -> Any:
    return json.loads(hutch("inspect", name))[0]


def state(name: str = "box") -> Any:
    return inspect(name)["state"]


def await_log(text: str, name: str = "box") -> None:
    eventually(lambda: text in hutch("logs", name))


def actions(*filters: str) -> list[str]:
    flags = [f"--filter={text}" for text in filters or ["type=container"]]
    return hutch("events", "--until=0s", "--format={{.Action}}", *flags).splitlines()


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
