"""Images that a test describes entry by entry, and the command that runs them."""

import hashlib
import io
import json
import platform
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import Any

from harness import HUTCH, TIMEOUT, run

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


def symlink(path: str, target: str) -> Entry:
    return entry(path, tarfile.SYMTYPE, 0o777, linkname=target)


def hard_link(path: str, target: str) -> Entry:
    return entry(path, tarfile.LNKTYPE, 0o644, linkname=target)


def _tar(entries: list[Entry]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for info, content in entries:
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def _busybox_layer() -> list[Entry]:
    program = Path(shutil.which("busybox") or "busybox")
    applets = set(run(program, "--list").split()) - {"busybox"}
    return [
        *(directory(path) for path in ("bin", "etc", "run")),
        directory("tmp", 0o1777),
        (file("bin/busybox", mode=0o755)[0], program.read_bytes()),
        *(symlink(f"bin/{applet}", "busybox") for applet in sorted(applets)),
    ]


def load_image(name: str, *layers: list[Entry], **config: Any) -> str:
    """Adds busybox with these layers on top to the default store, and returns `name`."""
    tars = [_tar(layer) for layer in (_busybox_layer(), *layers)]
    machine = platform.machine()
    settings = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine),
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
    archive = _tar([(file(path)[0], content) for path, content in members.items()])
    subprocess.run([HUTCH, "load"], input=archive, capture_output=True, check=True, timeout=TIMEOUT)
    return name


def hutch(*words: str | Path) -> str:
    """What a command that must succeed prints, without the final newline."""
    return run(HUTCH, *words, stdin=subprocess.DEVNULL).removesuffix("\n")


def attempt(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [HUTCH, *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
        timeout=TIMEOUT,
    )


def refusal(*words: str | Path) -> str:
    """The message of a command that Hutch must refuse."""
    done = attempt(*words)
    assert done.returncode == 125, done
    return done.stderr


def once(image: str, script: str, *flags: str | Path) -> str:
    """What a script prints in a sandbox that is then removed."""
    return hutch("run", "--rm", *flags, image, "sh", "-ec", script)


def start(name: str, image: str, *flags: str | Path) -> str:
    """Starts an idle sandbox, and returns `name`."""
    hutch("run", "-d", "--name", name, *flags, image, "sleep", "600")
    return name


def inside(name: str, script: str) -> str:
    return hutch("exec", name, "sh", "-ec", script)
