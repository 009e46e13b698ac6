"""Images and programs that a test makes for itself."""

import hashlib
import io
import json
import platform
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import Any

from harness import BUILD, HUTCH, TIMEOUT, require_program, run

Entry = tuple[tarfile.TarInfo, bytes]


def entry(path: str, kind: bytes, mode: int, owner: int = 0, **more: Any) -> Entry:
    info = tarfile.TarInfo(path)
    info.type, info.mode, info.uid, info.gid, info.mtime = kind, mode, owner, owner, 1_000_000_000
    for name, value in more.items():
        setattr(info, name, value)
    return info, b""


def directory(path: str, mode: int = 0o755, owner: int = 0) -> Entry:
    return entry(path, tarfile.DIRTYPE, mode, owner)


def file(path: str, text: str = "", mode: int = 0o644, owner: int = 0, **more: Any) -> Entry:
    return entry(path, tarfile.REGTYPE, mode, owner, **more)[0], text.encode()


def program(path: str, content: bytes | str) -> Entry:
    data = content.encode() if isinstance(content, str) else content
    return file(path, mode=0o755)[0], data


def compile_program(scratch: Path, source: str, *flags: str) -> bytes:
    require_program("gcc")
    output = scratch / "program"
    run("gcc", "-static", *flags, "-o", output, "-x", "c", "-", input=source)
    return output.read_bytes()


def symlink(path: str, target: str) -> Entry:
    return entry(path, tarfile.SYMTYPE, 0o777, linkname=target)


def hard_link(path: str, target: str) -> Entry:
    return entry(path, tarfile.LNKTYPE, 0o644, linkname=target)


def tar_of(*entries: Entry) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for info, content in entries:
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def _base_layer() -> list[Entry]:
    busybox = Path(shutil.which("busybox") or "busybox")
    applets = set(run(busybox, "--list").split()) - {"busybox"}
    return [
        *(directory(path) for path in ("bin", "etc", "run")),
        directory("tmp", 0o1777),
        program("bin/busybox", busybox.read_bytes()),
        program("bin/probe", (BUILD / "tests/probe/probe").read_bytes()),
        *(symlink(f"bin/{applet}", "busybox") for applet in sorted(applets)),
        file("etc/passwd", "root:x:0:0::/:/bin/sh\napp:x:1000:100::/:/bin/sh\n"),
        file("etc/group", "root:x:0:\nusers:x:100:\naudio:x:29:app\nvideo:x:44:\n"),
    ]


def load_image(name: str, *layers: list[Entry], architecture: str = "", **config: Any) -> str:
    """Loads busybox, the probe and a user `app`, with these layers on top, and returns `name`."""
    tars = [tar_of(*layer) for layer in (_base_layer(), *layers)]
    machine = platform.machine()
    settings = {
        "os": "linux",
        "architecture": architecture
        or {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine),
        "config": config,
        "rootfs": {
            "type": "layers",
            "diff_ids": [f"sha256:{hashlib.sha256(tar).hexdigest()}" for tar in tars],
        },
    }
    members = {f"{index}.tar": tar for index, tar in enumerate(tars)}
    manifest = [{"Config": "config.json", "RepoTags": [f"{name}:latest"], "Layers": list(members)}]
    members["config.json"] = json.dumps(settings).encode()
    members["manifest.json"] = json.dumps(manifest).encode()
    archive = tar_of(*((file(path)[0], content) for path, content in members.items()))
    subprocess.run([HUTCH, "load"], input=archive, capture_output=True, check=True, timeout=TIMEOUT)
    return name
