"""Makes contexts, and describes the files that a build made of them."""

import io
import subprocess
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from building import Project
from harness import HUTCH, TIMEOUT

_KINDS = {tarfile.FIFOTYPE: "<fifo>", tarfile.CHRTYPE: "<device>"}


def fill(project: Project, files: Mapping[str, str]) -> None:
    """A name that ends in a slash is a directory, and "-> TARGET" is a link."""
    for name, content in files.items():
        path = project.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            path.mkdir(exist_ok=True)
        elif content.startswith("-> "):
            path.symlink_to(content.removeprefix("-> "))
        else:
            path.write_text(content)


class Files:
    """What a build wrote as a tar."""

    def __init__(self, tar: bytes) -> None:
        self.entries: dict[str, tarfile.TarInfo] = {}
        self._contents: dict[str, str] = {}
        with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
            for info in archive:
                self.entries[info.name] = info
                data = archive.extractfile(info) if info.isreg() else None
                self._contents[info.name] = data.read().decode("latin-1") if data else ""

    def _leaves(self) -> Iterator[tuple[str, str]]:
        parents = {str(Path(name).parent) for name in self.entries}
        for name, info in self.entries.items():
            if info.issym() or info.islnk():
                yield name, f"{'->' if info.issym() else '=>'} {info.linkname}"
            elif not info.isdir():
                yield name, _KINDS.get(info.type, self._contents[name])
            elif name not in parents:
                yield f"{name}/", ""

    def below(self, prefix: str = "") -> dict[str, str]:
        """In the form that `fill` takes, with only empty directories. "=>" is a hard link."""
        leaves = self._leaves()
        return {name.removeprefix(prefix): text for name, text in leaves if name.startswith(prefix)}

    def modes(self, *names: str) -> list[str]:
        return [f"{self.entries[name].mode:o}" for name in names]

    def owners(self, *names: str) -> list[str]:
        return [f"{self.entries[name].uid}:{self.entries[name].gid}" for name in names]


def output_of(*words: str | Path, stdin: bytes = b"") -> Files:
    """`words` are a build's, starting with the verb."""
    command = [HUTCH, words[0], "-o", "type=tar,dest=-", *words[1:]]
    done = subprocess.run(command, input=stdin, capture_output=True, check=False, timeout=TIMEOUT)
    assert done.returncode == 0, done.stderr.decode()
    return Files(done.stdout)


def files_of(project: Project, steps: str, *flags: str | Path, base: str = "scratch") -> Files:
    """`steps` are parted by "; "."""
    return output_of(*project.words(dockerfile_of(steps, base), *flags))


def dockerfile_of(steps: str, base: str = "scratch") -> str:
    return "\n".join([f"FROM {base}", *steps.split("; "), ""])
