"""Builds Dockerfiles with the command, and reads what their logs say of each step."""

import io
import json
import os
import re
import subprocess
import tarfile
import textwrap
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from crafted import load_image
from harness import HUTCH, TIMEOUT
from hutch_cli import attempt, background, hutch, once, refusal

#: A step with this gives other files each time that it runs.
MARK = "cat /proc/sys/kernel/random/uuid"
#: The steps that mount this share the directory /meet.
MEET = "--mount=type=cache,id=meet,target=/meet"


def wait_for(path: str) -> str:
    """A script that fails if the file does not appear."""
    return f"timeout {TIMEOUT} sh -c 'until [ -e {path} ]; do sleep 0.02; done'"


def steps_in(log: str, outcome: str) -> list[str]:
    """The instructions that ended as DONE, CACHED or FAILED, without FROM, in order of start."""
    ended = re.findall(rf"^#(\d+) {outcome} \d+\.\d\ds", log, re.MULTILINE)
    started = re.findall(r"^#(\d+) \[.*?\d+/\d+\] (?!FROM)(.*)$", log, re.MULTILINE)
    return [instruction for number, instruction in started if number in ended]


def read_until(process: subprocess.Popen[str], text: str) -> None:
    """Reads a build's log up to a line of a step's output."""
    assert any(re.fullmatch(rf"#\d+   {text}\n", line) for line in process.stderr), text


@dataclass
class Built:
    id: str
    log: str

    @property
    def taken(self) -> list[str]:
        return steps_in(self.log, "DONE")

    def sh(self, script: str) -> str:
        return once(self.id, script)

    def layers(self) -> Iterator[tarfile.TarFile]:
        saved = subprocess.run([HUTCH, "save", self.id], capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(saved)) as archive:
            for name in json.load(archive.extractfile("manifest.json"))[0]["Layers"]:
                with tarfile.open(fileobj=archive.extractfile(name)) as layer:
                    yield layer

    def top_layer(self) -> list[str]:
        names = [layer.getnames() for layer in self.layers()]
        return sorted(name.removeprefix("./") for name in names[-1])


@dataclass
class Project:
    """A context, and a store that has the image `base`."""

    path: Path

    def __post_init__(self) -> None:
        self.path.mkdir(exist_ok=True)
        load_image("base")

    def write(self, name: str, text: str) -> Path:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def words(self, dockerfile: str, *flags: str | Path) -> list[str | Path]:
        self.write("Dockerfile", textwrap.dedent(dockerfile).lstrip())
        return ["build", *flags, self.path]

    def build(self, dockerfile: str, *flags: str | Path) -> Built:
        done = attempt(*self.words(dockerfile, *flags))
        assert done.returncode == 0, done.stderr
        return Built(done.stdout.strip(), done.stderr)

    def failure(self, dockerfile: str, *flags: str | Path) -> str:
        return refusal(*self.words(dockerfile, *flags))

    def start(self, dockerfile: str, *flags: str) -> AbstractContextManager[subprocess.Popen[str]]:
        return background(*self.words(dockerfile, *flags))


def store_entries(area: str) -> list[Path]:
    return list(Path(os.environ["HUTCH_ROOT"]).glob(f"{area}/*"))


def release(name: str) -> None:
    """Makes the file /meet/NAME, for the steps that wait for it."""
    (directory,) = store_entries("images/cache-mounts/*/0")
    (directory / name).touch()


def sandboxes_started() -> int:
    flags = ["--until=0s", "--filter=type=container", "--filter=event=start"]
    return len(hutch("events", *flags).splitlines())
