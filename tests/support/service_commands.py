"""What the tests of health, restarts, attaching and events share."""

from typing import Any

import hutch_cli
from harness import eventually
from hutch_cli import hutch

IMAGE = "hutch:busybox"


def start(script: str, *flags: str, name: str = "box", verb: str = "run") -> None:
    detach = ["-d"] if verb == "run" else []
    hutch(verb, *detach, f"--name={name}", *flags, IMAGE, "sh", "-c", script)


def inspect(name: str = "box") -> Any:
    return hutch_cli.inspect(name)


def state(name: str = "box") -> Any:
    return inspect(name)["state"]


def await_log(text: str, name: str = "box") -> None:
    eventually(lambda: text in hutch("logs", name))


def actions(*filters: str) -> list[str]:
    flags = [f"--filter={text}" for text in filters or ["type=container"]]
    return hutch("events", "--until=0s", "--format={{.Action}}", *flags).splitlines()
