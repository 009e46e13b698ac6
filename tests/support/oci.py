"""Bundles, and a runtime's command line, for tests/oci."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from harness import BUILD, CHECKOUT, TIMEOUT, eventually, require_setup, run

HUTCH_OCI = BUILD / "bin" / "hutch-oci"
CGROUPS = Path("/sys/fs/cgroup")
PURE_V2 = (CGROUPS / "cgroup.controllers").exists()
IN_GUEST = "cgroup_no_v1=all" in Path("/proc/cmdline").read_text()
UNDER_SYSTEMD = IN_GUEST and Path("/run/systemd/private").exists()
IS_ROOT = os.geteuid() == 0
SPARE_IDS = [{"containerID": 0, "hostID": 710000000, "size": 65536}]

needs_root = pytest.mark.skipif(not IS_ROOT, reason="it runs as root")

_APPLETS = (
    "cat cut echo env false grep head hostname id ionice ls mkdir mknod mount readlink sed sh "
    "sleep sort stat stty tail touch tr true tty uname wc"
)


class Bundle:
    """Busybox, the probe, and the config of `hutch-oci spec` with a writable root."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rootfs = path / "rootfs"
        for name in ("bin", "dev", "etc", "mnt", "proc", "sys", "tmp"):
            (self.rootfs / name).mkdir(parents=True)
        shutil.copy("/bin/busybox", self.rootfs / "bin")
        shutil.copy(BUILD / "tests/probe/probe", self.rootfs / "bin")
        for name in _APPLETS.split():
            (self.rootfs / "bin" / name).symlink_to("busybox")
        (self.rootfs / "etc/passwd").write_text("root:x:0:0::/root:\napp:x:1000:1000::/home/app:\n")
        run(HUTCH_OCI, "spec", "--bundle", path, *([] if IS_ROOT else ["--rootless"]))
        self.config = json.loads((path / "config.json").read_text())
        self.process, self.linux = self.config["process"], self.config["linux"]
        self.process.update(terminal=False, args=["sleep", "3600"])
        self.config["root"]["readonly"] = False

    def save(self) -> Path:
        (self.path / "config.json").write_text(json.dumps(self.config))
        return self.path

    def script(self, text: str) -> "Bundle":
        self.process["args"] = ["sh", "-c", text]
        return self

    def mount(
        self, destination: str, kind: str, source: object, *options: str, **more: Any
    ) -> None:
        entry = {"destination": destination, "type": kind, "source": str(source)}
        self.config["mounts"].append({**entry, "options": options, **more})

    def namespace(self, kind: str, path: str | None = "") -> None:
        """Creates one, joins the one at `path`, or with None has none."""
        others = [each for each in self.linux["namespaces"] if each["type"] != kind]
        entry = {"type": kind, "path": path} if path else {"type": kind}
        self.linux["namespaces"] = others + ([] if path is None else [entry])

    def map_ids(self) -> None:
        self.namespace("user")
        self.linux.update(uidMappings=SPARE_IDS, gidMappings=SPARE_IDS)

    def grant(self, *names: str) -> None:
        for capabilities in self.process["capabilities"].values():
            capabilities.extend(f"CAP_{name}" for name in names)

    def limit(self, **resources: Any) -> None:
        self.linux.setdefault("resources", {}).update(resources)


class Runtime:
    """hutch-oci, runc or crun, with a --root of its own."""

    def __init__(self, program: str | Path, root: Path) -> None:
        self.command = [str(program), "--root", str(root)]
        self.name = Path(program).name
        self.root = root
        self._output = root.with_suffix(".output")

    def choose(self, usual: object, **exceptions: object) -> object:
        """What to expect of this runtime. The keywords are the names of those that differ."""
        return exceptions.get(self.name, usual)

    def attempt(self, *words: object, **options: Any) -> subprocess.CompletedProcess[str]:
        """The output goes to files, which a container that stays can hold without harm."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        errors = self._output.with_suffix(".errors")
        for file in (self._output, errors):
            file.unlink(missing_ok=True)
        with self._output.open("w") as stdout, errors.open("w") as stderr:
            done = subprocess.run(
                [*self.command, *map(str, words)],
                **{"stdout": stdout, "stderr": stderr, "text": True, **options},
                timeout=TIMEOUT,
                check=False,
            )
        done.stdout, done.stderr = self._output.read_text(), errors.read_text()
        return done

    def __call__(self, *words: object, **options: Any) -> str:
        done = self.attempt(*words, **options)
        assert done.returncode == 0, f"{words}: {done.returncode}\n{done.stdout}{done.stderr}"
        return done.stdout

    def refusal(self, *words: object, **options: Any) -> str:
        done = self.attempt(*words, **options)
        assert done.returncode in {1, 255}, f"{words}: {done.returncode}\n{done.stderr}"
        return done.stderr

    def run(self, bundle: Bundle, *flags: object, **options: Any) -> str:
        return self("run", "--bundle", bundle.save(), *flags, "once", **options)

    def refuses(self, bundle: Bundle, *flags: object) -> str:
        """Why it cannot be created. Nothing may be left of the attempt."""
        before = cgroup_directories()
        message = self.refusal("create", "--bundle", bundle.save(), *flags, "refused")
        assert not (self.root / "refused").exists()
        assert cgroup_directories() == before
        return message

    def create(self, bundle: Bundle, name: str = "box", *flags: object) -> int:
        self("create", "--bundle", bundle.save(), *flags, name)
        return self.state(name)["pid"]

    def start(self, bundle: Bundle, name: str = "box") -> int:
        pid = self.create(bundle, name)
        self("start", name)
        return pid

    def shell(self, script: str, *flags: object) -> str:
        return self("exec", *flags, "box", "sh", "-c", script)

    def state(self, name: str = "box") -> dict[str, Any]:
        return json.loads(self("state", name))

    def await_stop(self, name: str = "box") -> None:
        eventually(lambda: self.state(name)["status"] == "stopped")

    def delete_all(self) -> None:
        for name in self("list", "--quiet").split() if self.root.exists() else []:
            self("delete", "--force", name)


@contextmanager
def scratch_directory() -> Iterator[Path]:
    """Its path is short enough for sockets, and a user namespace can reach it."""
    path = Path(tempfile.mkdtemp(prefix="oci-"))
    path.chmod(0o755)
    if IS_ROOT:
        # Whatever is left mounted there then goes with this mount.
        run("mount", "--bind", path, path)
    try:
        yield path
    finally:
        if IS_ROOT:
            run("umount", "--recursive", "--lazy", path)
        shutil.rmtree(path)


def find_peer(name: str) -> Path:
    program = CHECKOUT / "build/oci-peers/bin" / name
    require_setup(program.exists(), "scripts/install-oci-peers has not run")
    return program.resolve()


def namespace_of(pid: int | str, kind: str) -> str:
    return str(Path(f"/proc/{pid}/ns/{kind}").readlink())


def interfaces_of(pid: int) -> dict[str, Any]:
    shown = run("nsenter", f"--net=/proc/{pid}/ns/net", "ip", "-json", "address")
    return {link["ifname"]: link for link in json.loads(shown)}


def cgroup_directories() -> set[str]:
    """Of the tests alone, if they run as root. Otherwise none."""
    return {path for path, _, _ in os.walk(CGROUPS)} if IS_ROOT and not UNDER_SYSTEMD else set()


def cgroup_file(pid: int, v1_name: str, v2_name: str) -> Path:
    """A file of the cgroup that a process is in."""
    controller = "" if PURE_V2 else v1_name.partition(".")[0]
    for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            return CGROUPS / controllers / path[1:] / (v2_name if PURE_V2 else v1_name)
    pytest.skip(f"this host has no {controller} controller")


def cgroup_value(pid: int, v1_name: str, v2_name: str) -> str:
    return cgroup_file(pid, v1_name, v2_name).read_text().strip()
