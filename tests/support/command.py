"""Runs `hutch` on the test's own store, with command lines as a script would have them."""

import json
import shlex
from typing import Any

import hutch_cli
from harness import HUTCH, run

IMAGE = "hutch:busybox"


def hutch(line: str, **options: Any) -> str:
    """What a command prints, without its last newline. It must succeed."""
    return run(HUTCH, *shlex.split(line), **options).removesuffix("\n")


def refusal(line: str) -> str:
    """What a command says as it fails with Hutch's own status."""
    return hutch_cli.refusal(*shlex.split(line))


def inspect(name: str, path: str) -> Any:
    """A part of Docker's object, such as ".State.Status"."""
    return json.loads(hutch(f"inspect -f '{{{{json {path}}}}}' {name}"))


def start(name: str, flags: str = "", image: str = IMAGE) -> str:
    """Starts a sandbox that only sleeps, and returns its container id."""
    return hutch(f"run -d --name {name} {flags} {image} sleep 3600")
