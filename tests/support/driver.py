"""Runs the hutch command as root or as an unprivileged user, in the tests' own namespaces."""

import json
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import TIMEOUT

#: It has no account, and so no subordinate ids.
USER_ID = 64124


@dataclass
class Operator:
    program: Path
    root: Path
    rootless: bool
    flags: list[str]
    environment: dict[str, str]

    def command(self, *words: str | Path) -> list[str | Path]:
        user = ["setpriv", f"--reuid={USER_ID}", f"--regid={USER_ID}", "--clear-groups"]
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        hutch = [self.program, "--root", self.root, *self.flags, *words]
        return [*(user if self.rootless else []), "env", "--ignore-environment", *variables, *hutch]

    def attempt(self, *words: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            self.command(*words),
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
            timeout=TIMEOUT,
            cwd="/",
        )

    def __call__(self, *words: str | Path, stdin: str = "") -> str:
        done = self.attempt(*words, stdin=stdin)
        assert done.returncode == 0, f"{words}: {done.returncode}\n{done.stdout}{done.stderr}"
        return done.stdout

    def refusal(self, *words: str | Path, stdin: str = "") -> str:
        done = self.attempt(*words, stdin=stdin)
        assert done.returncode == 125, done
        return done.stderr

    def make_home(self) -> None:
        self.root.mkdir(0o700)
        if self.rootless:
            os.chown(self.root, USER_ID, USER_ID)


@dataclass
class Box:
    hutch: Operator
    id: str

    def sh(self, script: str) -> str:
        done = self.hutch.attempt("exec", self.id, "bash", "-eo", "pipefail", "-c", script)
        assert done.returncode == 0, f"{done}\n{self.hutch('net-log', self.id)}"
        return done.stdout

    def failure_of(self, script: str) -> str:
        done = self.hutch.attempt("exec", self.id, "bash", "-c", script)
        assert done.returncode not in (0, 125, 126, 127), done
        return done.stdout + done.stderr

    def start(self, script: str) -> subprocess.Popen[str]:
        command = self.hutch.command("exec", "-i", self.id, "bash", "-c", script)
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd="/")

    def inspect(self) -> dict[str, Any]:
        return json.loads(self.hutch("inspect", self.id))[0]

    def log(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.hutch("net-log", "--json", self.id).splitlines()]

    def verdicts(self, protocol: str = "tcp") -> list[tuple[str, int, bool, str]]:
        events = [event for event in self.log() if event["protocol"] == protocol]
        return [(event["host"], event["port"], event["allowed"], event["rule"]) for event in events]

    def gateway(self) -> int | None:
        supervisor = self.inspect()["state"]["supervisor_pid"]
        for child in Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split():
            if Path(f"/proc/{child}/comm").read_text() == "hutch-gateway\n":
                return int(child)
        return None


#: The fixture `start`, which takes the flags of `hutch run`.
Start = Callable[..., Box]


def peak_memory_of(pid: int | None) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) << 10


def threads_of(pid: int | None) -> int:
    return len(list(Path(f"/proc/{pid}/task").iterdir()))
