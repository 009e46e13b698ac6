"""Builds each Dockerfile in cases/ with Hutch and with buildah, and compares the two images.

A case starts with "=== NAME [FLAG...]". Where buildah departs from Docker's reference, a line
"--- REASON" follows the Dockerfile, and then one that makes buildah give the reference's result.
"""

import functools
import hashlib
import http.server
import io
import json
import os
import posixpath
import re
import shlex
import shutil
import tarfile
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from harness import HUTCH, needs_root, require_program, run

# The context has files of other owners, and buildah runs as root.
pytestmark = needs_root

# buildah keeps caches in these two directories, whatever its --root.
APART = 'mount -t tmpfs none /var/lib && mount -t tmpfs none /var/cache && exec "$@"'
#: What buildah mounts on during RUN, and leaves in the image. Hutch must leave none of them.
MOUNT_POINTS = {"etc/hostname", "etc/hosts", "etc/resolv.conf", "run/.containerenv", "run/secrets"}

FILES = {
    "a.txt": 0o644,
    "b.txt": 0o600,
    "c.md": 0o664,
    "with space.txt": 0o644,
    "é$.txt": 0o644,
    ".hidden": 0o644,
    "script": 0o755,
    "setuid": 0o4755,
    "tree/one.txt": 0o644,
    "tree/skip.log": 0o644,
    "tree/deep/two.txt": 0o640,
    "tree/deep/skip.log": 0o644,
    "other/one.txt": 0o444,
    "ignored/secret": 0o644,
    "ignored/kept": 0o644,
    "notes.tmp": 0o644,
}
BASE = """\
FROM hutch:busybox
COPY passwd group /etc/
ENV FROM_BASE=inherited
LABEL from-base=kept
"""
TRIGGERS = """\
FROM base
ONBUILD COPY a.txt /triggered/
ONBUILD RUN echo "$FROM_BASE" > /triggered/by-run
ONBUILD ENV TRIGGERED=yes
"""

#: Its files by path, and its settings.
Image = tuple[dict[str, Any], dict[str, Any]]


@dataclass(frozen=True)
class Case:
    name: str
    flags: list[str]
    text: str
    for_buildah: str


def read_cases() -> Iterator[Case]:
    for file in sorted((Path(__file__).parent / "cases").glob("*.txt")):
        for section in re.split(r"(?m)^=== ", file.read_text())[1:]:
            head, body = section.split("\n", 1)
            name, *flags = shlex.split(head)
            texts = re.split(r"(?m)^--- .+\n", body)
            yield Case(f"{file.stem}-{name}", flags, texts[0], texts[-1])


CASES = list(read_cases())


def write_archive(path: Path, compression: str) -> None:
    members = [
        ("top", tarfile.DIRTYPE, 0o750, ""),
        ("top/file", tarfile.REGTYPE, 0o4711, ""),
        ("top/hard", tarfile.LNKTYPE, 0o4711, "top/file"),
        ("top/soft", tarfile.SYMTYPE, 0o777, "/etc/passwd"),
    ]
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, kind, mode, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.mode, member.linkname = kind, mode, target
            member.uid, member.gid = 12, 34
            content = path.name.encode() if kind == tarfile.REGTYPE else b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def write_context(context: Path) -> None:
    for name, mode in FILES.items():
        (context / name).parent.mkdir(parents=True, exist_ok=True)
        (context / name).write_text(f"{name}\n")
        (context / name).chmod(mode)
    os.chown(context / "c.md", 55, 66)
    (context / "tree/empty").mkdir(0o700)
    (context / "tree/relative").symlink_to("one.txt")
    (context / "tree/dangling").symlink_to("/nowhere")
    (context / "link").symlink_to("a.txt")
    (context / "link-to-tree").symlink_to("tree/deep")
    for compression in ("", "gz", "bz2", "xz"):
        write_archive(context / f"archive.tar.{compression}".rstrip("."), compression)
    (context / "fake.tar.gz").write_text("not an archive\n")
    (context / "passwd").write_text(
        "root:x:0:0::/root:/bin/sh\napp:x:1000:100::/home/app:/bin/sh\n"
    )
    (context / "group").write_text("root:x:0:\nusers:x:100:\naudio:x:29:app\n")
    (context / ".dockerignore").write_text("# Not copied\nignored\n!ignored/kept\n**/*.tmp\n")


def apply_layer(layer: tarfile.TarFile, files: dict[str, Any]) -> None:
    members = {posixpath.normpath(member.name).lstrip("/"): member for member in layer}
    # A whiteout hides all that is below its path, and so does any entry but a directory.
    hidden = tuple(
        re.sub(r"(^|/)\.wh\.", r"\1", path).removesuffix("/.wh..opq") + "/"
        for path, member in members.items()
        if not member.isdir()
    )
    for path in [path for path in files if f"{path}/".startswith(hidden)]:
        del files[path]
    for path, member in members.items():
        if member.islnk():
            first = posixpath.normpath(member.linkname).lstrip("/")
            files[path] = files[first]
            files[path]["names"] = sorted([*files[path].get("names", [first]), path])
        elif path not in ("", ".") and not posixpath.basename(path).startswith(".wh."):
            content = layer.extractfile(member).read() if member.isfile() else b""
            files[path] = {
                "type": member.type,
                "mode": oct(0 if member.issym() else member.mode & 0o7777),
                "owner": f"{member.uid}:{member.gid}",
                "link": member.linkname,
                "content": content if len(content) < 4096 else hashlib.sha256(content).hexdigest(),
            }


def read_image(path: Path) -> Image:
    """The files and the settings of the image in an archive of `docker save`."""
    files: dict[str, Any] = {}
    with tarfile.open(path) as archive:
        (manifest,) = json.load(archive.extractfile("manifest.json"))
        document = json.load(archive.extractfile(manifest["Config"]))
        for name in manifest["Layers"]:
            with tarfile.open(fileobj=archive.extractfile(name)) as layer:
                apply_layer(layer, files)
    settings = {key: document.get(key) for key in ("os", "architecture", "author")}
    settings |= document["config"]
    # These two are about the container in which buildah ran the steps.
    settings |= {"Hostname": None, "Image": None}
    settings["WorkingDir"] = settings.get("WorkingDir") or "/"
    settings["Env"] = sorted(settings["Env"])
    return files, {key: value for key, value in settings.items() if value}


def differing(files: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """Leaves out the hundreds of files that are the same, so that a failure can be read."""
    return {path: file for path, file in files.items() if others.get(path) != file}


class Builders:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.context = home / "context"
        self.base: Image = {}, {}
        self.variables = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home)}

    def hutch(self, *words: str | Path) -> str:
        return run(
            HUTCH, "--root", self.home / "hutch", *words, env=self.variables, cwd=self.context
        )

    def buildah(self, *words: str | Path) -> None:
        storage = ["--root", self.home / "root", "--runroot", self.home / "run"]
        command = ["buildah", *storage, "--storage-driver=vfs", *words]
        apart = ["unshare", "--mount", "sh", "-c", APART, "sh"]
        run(*apart, *command, env=self.variables, cwd=self.context)

    def dockerfile(self, text: str) -> Path:
        path = Path(tempfile.mkdtemp(dir=self.home)) / "Dockerfile"
        path.write_text(text)
        return path

    def build_with_hutch(self, name: str, text: str, *flags: str) -> None:
        self.hutch("build", "-t", name, "-f", self.dockerfile(text), *flags, ".")

    def build_with_buildah(self, name: str, text: str, *flags: str) -> None:
        usual = ["--isolation=chroot", "--format=docker", "--identity-label=false", "--pull-never"]
        # It asks for more than a root without CAP_SYS_RESOURCE can give.
        usual += ["--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096"]
        self.buildah("build", *usual, "-t", name, "-f", self.dockerfile(text), *flags, ".")


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@pytest.fixture(scope="module")
def builders(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Builders]:
    """Both have the same image `base`, and each has built `triggers` on it."""
    require_program("buildah")
    both = Builders(tmp_path_factory.mktemp("differential"))
    write_context(both.context)
    both.hutch("pull", "hutch:busybox")
    both.hutch("save", "-o", both.home / "busybox.tar", "hutch:busybox")
    both.buildah("pull", f"docker-archive:{both.home}/busybox.tar")
    both.build_with_buildah("docker.io/library/base", BASE)
    both.buildah("push", "base", f"docker-archive:{both.home}/base.tar:base:latest")
    both.hutch("load", "-i", both.home / "base.tar")
    both.base = read_image(both.home / "base.tar")
    both.build_with_hutch("triggers", TRIGGERS)
    both.build_with_buildah("triggers", TRIGGERS)

    # The port is free, since the tests have a network namespace of their own.
    handler = functools.partial(QuietFiles, directory=both.context)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 8019), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield both
        server.shutdown()
    shutil.rmtree(both.home)


@pytest.fixture(scope="module")
def by_buildah(builders: Builders, request: pytest.FixtureRequest) -> Iterator[dict[str, Future]]:
    """The image of each case that is to run. buildah sleeps much, so it builds several at once."""

    def build(case: Case) -> Image:
        archive = builders.home / f"{case.name}.tar"
        builders.build_with_buildah(f"docker-archive:{archive}", case.for_buildah, *case.flags)
        image = read_image(archive)
        archive.unlink()
        return image

    selected = {item.name for item in request.session.items}
    pool = ThreadPoolExecutor(6)
    yield {
        case.name: pool.submit(build, case)
        for case in CASES
        if f"test_both_build_the_same_image[{case.name}]" in selected
    }
    pool.shutdown(cancel_futures=True)


def test_at_least_sixty_files_are_built_unchanged_by_both():
    assert len({case.text for case in CASES if case.text == case.for_buildah}) >= 60


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_both_build_the_same_image(builders, by_buildah, case):
    builders.build_with_hutch("result", case.text, *case.flags)
    builders.hutch("save", "-o", builders.home / "result.tar", "result")

    files, settings = read_image(builders.home / "result.tar")
    their_files, their_settings = by_buildah[case.name].result()
    for path in MOUNT_POINTS:
        their_files.pop(path, None)

    assert settings == their_settings
    assert differing(files, their_files) == differing(their_files, files)
    assert (files, settings) != builders.base, "the case changes nothing"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_gives_the_same_image(builders, encoding):
    text = "# escape=`\nFROM base\nLABEL a=é `\n b=2\nRUN <<EOF\n#!/bin/sh\necho é > /out\nEOF\n"
    saved = builders.home / "Windows.Dockerfile"
    saved.write_text(text, encoding=encoding, newline="\r\n")
    fixed = ["build", "-q", "--no-cache", "--build-arg=SOURCE_DATE_EPOCH=1", "-t", "result", "."]
    clean = builders.hutch(*fixed, "-f", builders.dockerfile(text))
    assert clean.startswith("sha256:")
    assert builders.hutch(*fixed, "-f", saved) == clean
