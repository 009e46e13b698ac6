"""Measures the library's calls that depend on the disk, from one Python process.

disk_client.py DIRECTORY IMAGE_STORE ROUNDS PART...   prints lines of WORK, SIDE and milliseconds
"""

import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hutch import Sandbox, SandboxConfig, SandboxFactory

MIB = 1 << 20
UNSAVED_MIB = 256
MEMORIES = 10_000
ARTIFACT_MIB = 1024
RUNS_IN_A_TURN = 10


@contextmanager
def timed(work: str, side: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    print(work, side, (time.perf_counter() - started) * 1000, sep="\t")


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Bench:
    def __init__(self, directory: Path, factory: SandboxFactory, rounds: int) -> None:
        self.directory = directory
        self.factory = factory
        self.rounds = rounds

    def hutch(self, *arguments: str | Path) -> str:
        return run("build/bin/hutch", "--root", self.directory / "store", *arguments)

    def settle(self) -> None:
        run("sync", "--file-system", self.directory)

    def write(self, name: str, mebibytes: int) -> Path:
        block = os.urandom(MIB)
        with (self.directory / name).open("wb") as file:
            for _ in range(mebibytes):
                file.write(block)
        return self.directory / name

    def live_once(self, work: str, side: str, end: Callable[[Sandbox], object]) -> None:
        # Both sides follow the same writing, which leaves the processor's caches cold.
        unsaved = self.write("unsaved", UNSAVED_MIB)
        if side == "quiet":
            self.settle()
        time.sleep(0.05)
        if work == "next":
            self.factory.run("earlier", check=True).remove()
        with timed(f"{work}-unmounted", side):
            with timed(work, side):
                sandbox = self.factory.run("job", check=True)
                sandbox.run("ln -s file /link" if work == "link" else "echo >/file", check=True)
                # Whoever destroys the overlay holds a lock on this directory.
                top = self.directory / "store/sandboxes" / sandbox.container_id
                overlay = os.open(top / "work", os.O_RDONLY)
                end(sandbox)
            fcntl.flock(overlay, fcntl.LOCK_SH)
        os.close(overlay)
        if end is Sandbox.stop:
            sandbox.remove()
        unsaved.unlink()
        self.settle()

    def busy(self) -> None:
        for _ in range(self.rounds):
            for side in ("quiet", "hutch, beside unsaved writes"):
                self.live_once("remove", side, Sandbox.remove)
                self.live_once("next", side, Sandbox.remove)
                self.live_once("stop", side, Sandbox.stop)
                self.live_once("link", side, Sandbox.stop)

    def memory(self) -> None:
        seed = self.directory / "seed"
        for number in range(MEMORIES):
            (seed / str(number % 100)).mkdir(parents=True, exist_ok=True)
            (seed / str(number % 100) / str(number)).write_text(f"fact {number}\n")
        self.hutch("memory-store", "create", "--from", seed, "notes")
        plain = self.factory.run("plain", agent=True, check=True)
        writer = self.factory.run("writer", memory_stores=["notes:rw"], check=True)
        for _ in range(self.rounds):
            for side, sandbox in (("no store", plain), ("hutch, with the store", writer)):
                for _ in range(RUNS_IN_A_TURN):
                    with timed("memory", side):
                        sandbox.run(["true"], check=True)
            writer.run("echo more >>/mnt/agents/memories/notes/0/0", check=True)
            with timed("memory", "hutch, after a change"):
                writer.run(["true"], check=True)

    def artifact(self) -> None:
        source = self.write("large", ARTIFACT_MIB)
        self.hutch("cp", source, f"{self.factory.run('maker', check=True).session_id}:/large")
        self.settle()
        for _ in range((self.rounds + 1) // 2):
            with timed("artifact", "openssl dgst"):
                digest = run("openssl", "dgst", "-sha256", "-r", source).split()[0]
            with timed("artifact", "cp"):
                run("cp", "--reflink=never", source, self.directory / "copy")
            (self.directory / "copy").unlink()
            self.settle()
            with timed("artifact", "hutch"):
                self.hutch("artifact", "save", "maker", "/large")
            if digest not in self.hutch("artifact", "ls", "--json"):
                sys.exit("the artifact has another digest")
            self.hutch("artifact", "rm", "maker", "large")
            self.settle()


def main(directory: Path, image_store: str, rounds: int, parts: list[str]) -> None:
    config = SandboxConfig("hutch:base", root=directory / "store", image_stores=[image_store])
    with SandboxFactory.open(config) as factory:
        bench = Bench(directory, factory, rounds)
        for part in parts:
            {"busy": bench.busy, "memory": bench.memory, "artifact": bench.artifact}[part]()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), sys.argv[4:])
