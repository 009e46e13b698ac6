"""Small images and programs that a test makes for itself, and the command that runs them."""

import hashlib
import io
import json
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import Any

import pytest

from harness import BUILD, HUTCH, ROOTLESS, TIMEOUT, require_program, run

needs_root = pytest.mark.skipif(bool(ROOTLESS), reason="it needs the host's root")
needs_many_ids = pytest.mark.skipif(ROOTLESS == "single", reason="it needs subordinate ids")
needs_cgroups = pytest.mark.skipif(ROOTLESS == "single", reason="it needs a delegated cgroup")

_APPLETS = (
    "cat chmod chown cut dnsdomainname echo env find grep hostname id kill ls mkdir nproc ps "
    "readlink rm sh sleep stat su tail test touch tr true tty"
)


def entry(path: str, content: bytes | str = b"", **fields: Any) -> tuple[tarfile.TarInfo, bytes]:
    """A member of a layer. `fields` are those of a TarInfo."""
    data = content.encode() if isinstance(content, str) else content
    info = tarfile.TarInfo(path)
    info.size, info.mode = len(data), 0o755
    for name, value in fields.items():
        setattr(info, name, value)
    return info, data


def _tar(entries: list[tuple[tarfile.TarInfo, bytes]]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for info, data in entries:
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def load_image(name: str, *entries: tuple[tarfile.TarInfo, bytes], **config: Any) -> None:
    """Loads busybox, the probe and a user `app`, with `entries` in a layer above them."""
    base = [
        entry("bin/busybox", Path("/bin/busybox").read_bytes()),
        entry("bin/probe", (BUILD / "tests/probe/probe").read_bytes()),
        *(
            entry(f"bin/{one}", type=tarfile.SYMTYPE, linkname="busybox")
            for one in _APPLETS.split()
        ),
        entry("etc/passwd", "root:x:0:0::/:/bin/sh\napp:x:1000:100::/:/bin/sh\n"),
        entry("etc/group", "root:x:0:\nusers:x:100:\naudio:x:29:app\nvideo:x:44:\n"),
        entry("tmp", type=tarfile.DIRTYPE, mode=0o1777),
    ]
    layers = {f"{index}.tar": _tar(one) for index, one in enumerate([base, list(entries)])}
    ids = [f"sha256:{hashlib.sha256(layer).hexdigest()}" for layer in layers.values()]
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[run("uname", "-m").strip()]
    document = {
        "os": "linux",
        "architecture": config.pop("architecture", architecture),
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": ids},
    }
    manifest = [{"Config": "config.json", "RepoTags": [f"{name}:latest"], "Layers": list(layers)}]
    files = {**layers, "config.json": json.dumps(document), "manifest.json": json.dumps(manifest)}
    archive = _tar([entry(path, content) for path, content in files.items()])
    subprocess.run([HUTCH, "load", "-q"], input=archive, capture_output=True, check=True)


def compile_program(directory: Path, source: str, *flags: str) -> bytes:
    require_program("gcc")
    program = directory / "program"
    run(shutil.which("gcc"), "-static", *flags, "-o", program, "-x", "c", "-", input=source)
    return program.read_bytes()


def attempt(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [HUTCH, *words], capture_output=True, text=True, check=False, timeout=TIMEOUT
    )


def hutch(*words: str | Path) -> str:
    return run(HUTCH, *words).strip()


def refusal(*words: str | Path, status: int = 125) -> str:
    done = attempt(*words)
    assert done.returncode == status, done
    return done.stderr


def shell(script: str, *flags: str | Path, image: str = "small") -> str:
    """What a script prints in a new sandbox."""
    return hutch("run", "--rm", *flags, image, "sh", "-c", script)


def start(name: str, *flags: str | Path, script: str = "exec sleep 3600") -> None:
    hutch("run", "-d", "--name", name, *flags, "small", "sh", "-c", script)


def inside(name: str, script: str, *flags: str) -> str:
    return hutch("exec", *flags, name, "sh", "-c", script)


def inspect(name: str) -> dict[str, Any]:
    return json.loads(hutch("inspect", name))[0]
