"""A Node.js process with the packages of tests/node, whose globals last from call to call."""

import json
import os
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

from harness import BUILD, CHECKOUT, TIMEOUT, require_setup


class JavaScriptError(Exception):
    pass


def node_program() -> str:
    program = shutil.which("node", path=f"{BUILD}/node/bin:{os.environ['PATH']}")
    installed = program and (CHECKOUT / "tests/node/node_modules").exists()
    require_setup(installed, "scripts/install-node-clients has not run")
    return program


class Node:
    def __init__(self, scratch: Path) -> None:
        """`scratch` is its $TMPDIR, in which Playwright leaves a directory for each connection."""
        self._process = subprocess.Popen(
            [node_program(), CHECKOUT / "tests/node/evaluate.cjs"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "TMPDIR": str(scratch)},
        )
        self("globalThis.timeout = milliseconds", milliseconds=TIMEOUT * 1000)

    def __call__(self, body: str, /, **values: object) -> Any:
        """Runs the body of an async function."""
        self._process.stdin.write(json.dumps([body, values]).encode() + b"\n")
        self._process.stdin.flush()
        assert select.select([self._process.stdout], [], [], TIMEOUT + 10)[0], f"stuck: {body}"
        answer = json.loads(self._process.stdout.readline())
        if "error" in answer:
            raise JavaScriptError(answer["error"])
        return answer["result"]

    def close(self) -> None:
        self._process.communicate(timeout=TIMEOUT)
