"""A Ray cluster of real nodes on one machine, for tests/cluster and the benchmark.

The caller must be in a network namespace of its own, which becomes the head's. Each worker has
another, and each node has a store and a pid namespace. No namespace has a route to anywhere else.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Mapping
from pathlib import Path

import ray

BUILD = Path(os.environ.get("HUTCH_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
HEAD = "10.77.0.1"
ADDRESS = f"{HEAD}:6379"
#: The label selectors of the two workers.
ONE, TWO = {"name": "one"}, {"name": "two"}
_START_TIMEOUT = 300

_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray reports even that reports are off. This address is one that it cannot send to.
    "RAY_USAGE_STATS_REPORT_URL": "none:",
    # Otherwise a process asks the kernel for its route to a public name server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Ray asks Google's metadata server for each of these that is missing, if it finds a TPU.
    "TPU_ACCELERATOR_TYPE": "none",
    "TPU_NAME": "none",
    "TPU_TOPOLOGY": "none",
    "TPU_WORKER_ID": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_failure_threshold": "3",
    "RAY_raylet_start_wait_time_s": str(_START_TIMEOUT),
    "PYTHONDONTWRITEBYTECODE": "1",
}

# `ray start` refuses to join a cluster under the setting above, so it is told its address instead.
_RAY_START = """
import sys
from ray._private import ray_constants, services
from ray.scripts.scripts import main
address = sys.argv.pop(1)
ray_constants.ENABLE_RAY_CLUSTER = True
services.node_ip_address_from_perspective = lambda *_: address
main()
"""


def _run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Node:
    """Ray knows it by the label `name`."""

    def __init__(self, cluster: "Cluster", name: str, number: int) -> None:
        self.name = name
        self.address = f"10.77.0.{number}"
        self.directory = cluster.directory / name
        self.store = self.directory / "store"
        self.is_head = number == 1
        self._cluster = cluster
        self._process: subprocess.Popen[bytes] | None = None
        (self.directory / "ray").mkdir(parents=True)
        self.network = Path("/proc/self/ns/net") if self.is_head else self._make_network()

    @property
    def id(self) -> str:
        """Empty while Ray does not count it as alive."""
        rows = (row for row in ray.nodes() if row["Alive"] and row["Labels"]["name"] == self.name)
        return next((row["NodeID"] for row in rows), "")

    def store_of(self, namespace: str = "hutch") -> Path:
        return self.store / "ray" / namespace / "store"

    def start(self, cpus: int, memory: int, resources: Mapping[str, float]) -> None:
        temporary = self._cluster.directory / "head" / "ray"
        role = ["--head", "--port=6379", "--include-dashboard=false", f"--temp-dir={temporary}"]
        options = [
            *(role if self.is_head else [f"--address={ADDRESS}"]),
            f"--node-ip-address={self.address}",
            f"--num-cpus={cpus}",
            "--num-gpus=0",
            f"--memory={memory}",
            f"--object-store-memory={100 << 20}",
            f"--resources={json.dumps(resources)}",
            f"--labels=name={self.name}",
            "--disable-usage-stats",
            "--block",
        ]
        # Every node has Ray's files under the head's path. As pid 1, the shell reaps.
        script = 'mount --bind "$0" "$1" && shift && "$@"; exit'
        command = [
            *("nsenter", f"--net={self.network}", "setpriv", "--pdeathsig=KILL"),
            *("unshare", "--pid", "--mount-proc", "--kill-child"),
            *("sh", "-c", script, str(self.directory / "ray"), str(temporary)),
            *(sys.executable, "-c", _RAY_START, self.address, "start", *options),
        ]
        environment = os.environ | {"HUTCH_ROOT": str(self.store), "HOME": str(self.directory)}
        # Without this file, Ray asks three clouds' metadata servers where it is.
        (self.directory / "ray_bootstrap_config.yaml").write_text("{}")
        with (self.directory / "log").open("wb") as log:
            self._process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def await_start(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT
        while "Ray runtime started" not in (log := (self.directory / "log").read_text()):
            if not self._process or self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the node {self.name} did not start:\n{log}")
            time.sleep(0.1)

    def processes(self, title: str = "") -> list[int]:
        """The pids, as we see them, of its own processes whose command line starts with `title`."""
        pids = [self._process.pid] if self._process else []
        found = []
        for pid in pids:
            try:
                for children in Path(f"/proc/{pid}/task").glob("*/children"):
                    pids += map(int, children.read_text().split())
                if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(title.encode()):
                    found.append(pid)
            except OSError:
                continue
        return found

    def kill(self) -> None:
        """As a power cut does. The kernel ends all of a pid namespace with its first process."""
        if self._process:
            for pid in self.processes()[1:2]:
                os.kill(pid, signal.SIGKILL)
            self._process.wait()
            self._process = None

    def clean_up(self) -> None:
        self.kill()
        # This removes the cgroups of the sandboxes that died with it.
        for store in self.store.glob("ray/*/store"):
            _run(BUILD / "bin/hutch", "--root", store, "reset", "--force")
        if not self.is_head:
            _run("ip", "link", "delete", self.name)
            _run("umount", self.network)

    def _make_network(self) -> Path:
        """It outlives the node, so that connections to a dead one are refused at once."""
        network = self.directory / "network"
        network.touch()
        _run("unshare", f"--net={network}", "true")
        _run("ip", "link", "add", self.name, "type", "veth", "peer", "eth0", "netns", network)
        _run("ip", "link", "set", self.name, "master", "cluster", "up")
        inside = ("nsenter", f"--net={network}", "ip")
        _run(*inside, "address", "add", f"{self.address}/24", "dev", "eth0")
        for link in ("lo", "eth0"):
            _run(*inside, "link", "set", link, "up")
        return network


class Cluster:
    """The head and two workers. This process is a driver on the head."""

    def __init__(self, cpus: int, memory: int, *, head_cpus: int = 0) -> None:
        # A thread that is older than the namespace would still be on the machine's network.
        networks = {link.readlink() for link in Path("/proc/self/task").glob("*/ns/net")}
        if len(networks) > 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise RuntimeError("Ray must run in a network namespace that has only a loopback")
        # Ray's sockets need a short path.
        self.directory = Path(tempfile.mkdtemp(prefix="hc"))
        self.nodes: list[Node] = []
        self._size = (cpus, memory)
        self._head_cpus = head_cpus

    def __enter__(self) -> "Cluster":
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        ray.shutdown()
        for node in reversed(self.nodes):
            node.clean_up()
        subprocess.run(["ip", "link", "delete", "cluster"], check=False)
        shutil.rmtree(self.directory)

    def node(self, id: str) -> Node:
        return next(node for node in self.nodes if node.id == id)

    def start_worker(self, node: Node) -> None:
        node.start(*self._size, {f"token-{node.name}": 2})

    def _start(self) -> None:
        paths = [str(BUILD / "python"), str(Path(__file__).parent)]
        os.environ.update(_ENVIRONMENT, PYTHONPATH=os.pathsep.join(paths), RAY_ADDRESS=ADDRESS)
        ray._private.ray_constants.ENABLE_RAY_CLUSTER = False
        _run("ip", "link", "add", "cluster", "address", "02:00:00:00:00:01", "type", "bridge")
        _run("ip", "address", "add", f"{HEAD}/24", "dev", "cluster")
        _run("ip", "link", "set", "cluster", "up")
        for number, name in enumerate(("head", "one", "two"), 1):
            self.nodes.append(Node(self, name, number))
        self.head, *self.workers = self.nodes
        # A head without CPUs gets no memory either, so that no sandbox fits there.
        self.head.start(self._head_cpus, self._size[1] if self._head_cpus else 1, {})
        self.head.await_start()
        for worker in self.workers:
            self.start_worker(worker)
        for worker in self.workers:
            worker.await_start()
        join()


def join(namespace: str | None = None) -> None:
    """Makes this process a driver."""
    ray.init(ADDRESS, namespace=namespace, _node_ip_address=HEAD, log_to_driver=False)


def reserved() -> list[dict[str, float]]:
    """The bundles of all placement groups, whether they have their resources or wait for them."""
    rows = ray.util.placement_group_table().values()
    return [row["bundles"][0] for row in rows if row["state"] != "REMOVED"]


def driver_command(program: str) -> list[str]:
    """Runs `program` in another driver."""
    prologue = "import hutch, hutch.cluster, ray, ray_cluster; ray_cluster.join()\n"
    return [sys.executable, "-c", prologue + textwrap.dedent(program)]
