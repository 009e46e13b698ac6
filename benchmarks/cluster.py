"""Compares the cluster's calls with the local ones, and then holds many sandboxes on three nodes.

scripts/bench-cluster runs it.
"""

import dataclasses
import os
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray

import hutch
from hutch.cluster import ClusterFactory
from hutch.cluster._spares import LINGER
from ray_cluster import Cluster, Node, reserved

TARGET = 2
THREADS = 8
MIB = 1 << 20
NODE = {"name": "one"}
NEXT_RUN = "`run`, after a sandbox of its size was removed"
NEW_RUN = "`run` with a new reservation"
FIRST_EXEC = "The first `exec` after `run`"
LATER_EXEC = "`exec`"
FLOOR = "An empty call"
#: The titles of the processes whose cost is reported.
ROLES = {
    "directory": "ray::Directory",
    "agents": "ray::Agent",
    "GCS": "gcs_server",
    "raylets": "raylet/raylet",
}


class Idler:
    def do_nothing(self) -> None:
        pass


def time_calls(factories: dict[str, Any], rounds: int) -> None:
    """The sides take turns, so that a change in the machine's load reaches both."""
    times = defaultdict[tuple[str, str], list[float]](list)
    options = {"num_cpus": 0, "enable_task_events": False, "label_selector": NODE}
    idler = ray.remote(Idler).options(**options).remote()

    def timed(call: str, work: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        start = time.perf_counter()
        result = work(*arguments, **keywords)
        times[call, side].append((time.perf_counter() - start) * 1000)
        return result

    def run_true(sandbox: hutch.Sandbox) -> None:
        process = sandbox.exec(["true"])
        if process.communicate()[0] or process.returncode:
            sys.exit("cannot run a command")

    def remove(sandbox: hutch.Sandbox) -> None:
        if not sandbox.remove():
            sys.exit("cannot remove a sandbox")

    for number in range(rounds):
        for side in factories:
            factory = factories[side]
            time.sleep(LINGER * 1.5)
            sandbox = timed(NEW_RUN, factory.run, f"first-{number}", check=True)
            timed(FLOOR, lambda: ray.get(idler.do_nothing.remote()))
            timed("`remove`", remove, sandbox)
            # What a removal leaves for later is no part of the next call.
            time.sleep(LINGER / 2)
            sandbox = timed(NEXT_RUN, factory.run, f"second-{number}", check=True)
            timed(FIRST_EXEC, run_true, sandbox)
            for _ in range(10):
                timed(LATER_EXEC, run_true, sandbox)
            remove(sandbox)
    print("| Call | Local, ms | Cluster, ms | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    for call in (NEXT_RUN, NEW_RUN, LATER_EXEC, FIRST_EXEC, "`remove`"):
        local, remote = (statistics.median(times[call, side]) for side in factories)
        verdict = "" if remote <= TARGET * local else ", **missed**"
        print(f"| {call} | {local:.1f} | {remote:.1f} | {remote / local:.2f} | {TARGET}{verdict} |")
    floor = statistics.median(times[FLOOR, "cluster"])
    print(f"\nAfter `run`, a call to a Ray actor that does nothing takes {floor:.1f} ms.")


def processes_of(nodes: Iterable[Node], title: str) -> list[Path]:
    found = []
    for process in (Path(f"/proc/{pid}") for node in nodes for pid in node.processes()):
        with suppress(OSError):
            if title.encode() in (process / "cmdline").read_bytes().partition(b"\0")[0]:
                found.append(process)
    return found


def cpu_seconds(processes: Iterable[Path]) -> float:
    fields = [(process / "stat").read_text().rpartition(")")[2].split() for process in processes]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def resident_mib(process: Path) -> float:
    return int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / MIB


def hold(cluster: Cluster, config: hutch.SandboxConfig, count: int) -> None:
    factory = ClusterFactory.open(config)
    for node in cluster.nodes:
        factory.run(f"warm-{node.name}", check=True, label_selector={"name": node.name}).remove()
    roles = {role: processes_of(cluster.nodes, title) for role, title in ROLES.items()}

    def measure(name: str, work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        before = {role: cpu_seconds(processes) for role, processes in roles.items()}
        start = time.perf_counter()
        with ThreadPoolExecutor(THREADS) as pool:
            results = list(pool.map(work, items))
        while name == "remove" and reserved():
            time.sleep(0.2)
        rate = count / (time.perf_counter() - start)
        costs = ((cpu_seconds(roles[role]) - before[role]) * 1000 / count for role in roles)
        print(f"| `{name}` | {rate:.0f} | {' | '.join(f'{cost:.1f}' for cost in costs)} |")
        return results

    print(f"\n{count} sandboxes, {THREADS} threads. The CPU that a call takes is in ms.\n")
    print(f"| Call | A second | {' | '.join(roles)} |\n|{' --- |' * (len(roles) + 2)}")
    boxes = measure("run", lambda n: factory.run(f"held-{n}", check=True), range(count))
    statuses = measure("exec", lambda box: box.exec(["true"]).wait(), boxes)
    if any(statuses) or len(factory.list(all=True)) != count:
        sys.exit("not all sandboxes were alive at once")
    before = {role: cpu_seconds(processes) for role, processes in roles.items()}
    time.sleep(10)
    idle = {role: f"{(cpu_seconds(roles[role]) - before[role]) * 10:.1f}%" for role in roles}
    memory = {role: [round(resident_mib(one)) for one in roles[role]] for role in roles}
    if not all(measure("remove", lambda box: box.remove(), boxes)):
        sys.exit("cannot remove all sandboxes")
    print(f"\nOn each node: {sorted(Counter(box.node_id for box in boxes).values())}")
    print(f"CPU while they were idle: {idle}\nResident MiB of each process: {memory}")


def main(rounds: int = 100, count: int = 500) -> None:
    # Ray is told of more than the machine has. An idle sandbox uses next to none of its limits.
    size = count // 3 + 2
    with (
        tempfile.TemporaryDirectory() as root,
        Cluster(size, size * 64 * MIB, head_cpus=size) as cluster,
    ):
        limits: dict[str, Any] = {"cpus": 1, "mem_limit": "64m", "pids_limit": 64}
        config = hutch.SandboxConfig("hutch:busybox", **limits)
        with hutch.SandboxFactory.open(dataclasses.replace(config, root=root)) as local:
            remote = ClusterFactory.open(config, label_selector=NODE)
            time_calls({"local": local, "cluster": remote}, rounds)
        hutch.reset(root)
        hold(cluster, config, count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
