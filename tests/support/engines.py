"""podman, dockerd and containerd with hutch-oci as their runtime, in directories of their own."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from harness import HUTCH, TIMEOUT, eventually, run
from oci import HUTCH_OCI, IN_GUEST, UNDER_SYSTEMD

IMAGE = "docker.io/library/hutch:busybox"
DRIVER = "systemd" if UNDER_SYSTEMD else "cgroupfs"
#: Overrides for `docker` that make it as users have it, in a network namespace of its own.
STOCK_DOCKER = {"default-runtime": "runc", "bridge": "", "iptables": True, "ip-forward": True}

# In namespaces of its own, where the settings of the whole machine are read-only.
_APART = """
for part in fs kernel vm; do mount -o bind,ro /proc/sys/$part /proc/sys/$part; done
busybox ip link set lo up
exec "$@"
"""


def save_image(home: Path) -> None:
    """Writes IMAGE to image.tar there."""
    hutch = [HUTCH, "--root", home / "store"]
    run(*hutch, "pull", "hutch:busybox")
    run(*hutch, "save", "-o", home / "image.tar", "hutch:busybox")
    run(*hutch, "reset", "--force")


class Client:
    def __init__(self, *command: str | Path, **variables: str) -> None:
        self.command = command
        self.environment = os.environ | variables

    def __call__(self, *words: str | Path, **options: Any) -> str:
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return run(*self.command, *words, env=self.environment, **options)

    def attempt(self, *words: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.command, *words],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )


@contextmanager
def process(
    log: Path, is_ready: Callable[[], bool], *command: str | Path
) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("w") as output:
        started = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        eventually(lambda: started.poll() is not None or is_ready())
        assert started.poll() is None, log.read_text()
        yield started
    finally:
        started.terminate()
        started.wait(TIMEOUT)


def daemon(
    log: Path, is_ready: Callable[[], bool], *command: str | Path
) -> AbstractContextManager[subprocess.Popen[bytes]]:
    wrapper = [] if IN_GUEST else ["unshare", "--mount", "--net", "sh", "-ec", _APART, "sh"]
    return process(log, is_ready, *wrapper, *command)


@contextmanager
def podman(home: Path, runtime: str = "hutch", storage_driver: str = "vfs") -> Iterator[Client]:
    (home / "containers.conf").write_text(f"""
        [containers]
        netns = "none"
        # podman asks for more than a root without CAP_SYS_RESOURCE can give.
        default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
        log_driver = "k8s-file"
        [network]
        network_config_dir = "{home}/networks"
        [engine]
        cgroup_manager = "{DRIVER}"
        events_logger = "none"
        tmp_dir = "{home}/tmp"
        runtime = "{runtime}"
        runtime_supports_json = ["hutch"]
        [engine.runtimes]
        hutch = ["{HUTCH_OCI}"]
    """)
    storage = [
        "--root",
        home / "root",
        "--runroot",
        home / "run",
        "--storage-driver",
        storage_driver,
    ]
    # Its monitor leaves a file named oom in the working directory.
    command = ["env", "--chdir", home, "podman", *storage]
    client = Client(*command, CONTAINERS_CONF=str(home / "containers.conf"))
    try:
        yield client
    finally:
        client("system", "reset", "--force")


@contextmanager
def containerd(
    home: Path, cri: str = "", version: int = 2, path: str = os.environ["PATH"]
) -> Iterator[Client]:
    """`cri` configures that plugin, which is otherwise off. `path` has the programs."""
    off = ["io.containerd.internal.v1.opt", *([] if cri else ["io.containerd.grpc.v1.cri"])]
    off += [
        f"io.containerd.snapshotter.v1.{name}" for name in ("aufs", "btrfs", "devmapper", "zfs")
    ]
    (home / "containerd.toml").write_text(f"""
        version = {version}
        root = "{home}/containerd"
        state = "{home}/containerd-state"
        disabled_plugins = {json.dumps(off)}
        grpc.address = "{home}/containerd.sock"
        {cri}
    """)
    ready = (home / "containerd.sock").exists
    command = ["env", f"PATH={path}", "containerd", "--config", home / "containerd.toml"]
    with daemon(home / "containerd.log", ready, *command) as started:
        # ctr mounts snapshots itself, so it must see what the daemon does.
        enter = ["nsenter", "--target", str(started.pid), "--mount", "--net"]
        yield Client(*enter, "ctr", "--address", home / "containerd.sock", PATH=path)


@contextmanager
def docker(home: Path, overrides: Mapping[str, object] = {}) -> Iterator[Client]:
    """`overrides` go into daemon.json."""
    settings = {
        "runtimes": {"hutch": {"path": str(HUTCH_OCI)}},
        "default-runtime": "hutch",
        "exec-opts": [f"native.cgroupdriver={DRIVER}"],
        "hosts": [f"unix://{home}/docker.sock"],
        "data-root": f"{home}/docker",
        "exec-root": f"{home}/exec",
        "pidfile": f"{home}/docker.pid",
        "deprecated-key-path": f"{home}/key.json",
        "storage-driver": "vfs",
        "bridge": "none",
        "iptables": False,
        "ip-forward": False,
    }
    (home / "daemon.json").write_text(json.dumps({**settings, **overrides}))
    client = Client("docker", "--config", home, "--host", f"unix://{home}/docker.sock")
    command = ["dockerd", "--config-file", home / "daemon.json"]
    with daemon(home / "docker.log", lambda: client.attempt("ps").returncode == 0, *command):
        yield client
