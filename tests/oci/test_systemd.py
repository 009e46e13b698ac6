"""Limits of `hutch-oci` and `hutch` under systemd, as root and rootless."""

import json
import os
from pathlib import Path

import pytest

from harness import HUTCH, eventually, run
from oci import CGROUPS, IS_ROOT, UNDER_SYSTEMD, needs_root

pytestmark = pytest.mark.skipif(not UNDER_SYSTEMD, reason="scripts/test-oci-hosts limits runs it")

MIB = 1 << 20
SPIN = "while :; do :; done"


def reload_systemd():
    systemctl = ["systemctl", *([] if IS_ROOT else ["--user"])]
    run(*systemctl, "daemon-reload")
    # It rewrites the cgroups after its answer, and before the next one.
    run(*systemctl, "show", "--property", "Version")


def cgroup_of(pid):
    return CGROUPS / Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::/")


def outermost(pid):
    """The cgroup that has other containers' for siblings."""
    own = cgroup_of(pid)
    return next(
        each
        for each in (own, *own.parents)
        if each.parent == CGROUPS or each.parent.suffix == ".slice"
    )


def expect(cgroup, files):
    """Now, and after a reload."""
    for step in (reload_systemd, None):
        assert {name: (cgroup / name).read_text().strip() for name in files} == {
            name: str(value) for name, value in files.items()
        }
        if step:
            step()


def expect_to_outrun(winner, loser):
    """The processes compete for one processor, with weights that are a hundredfold apart."""

    def used():
        texts = [(cgroup_of(pid) / "cpu.stat").read_text() for pid in (winner, loser)]
        return [int(text.split()[1]) for text in texts]

    for pid in winner, loser:
        for each in (cgroup_of(pid) / "cgroup.procs").read_text().split():
            os.sched_setaffinity(int(each), {0})
    before = used()
    eventually(lambda: sum(used()) - sum(before) > 2_000_000)
    more, less = (now - then for now, then in zip(used(), before, strict=True))
    assert more > 5 * less


@pytest.fixture
def disk():
    return Path("/sys/block/vda/dev").read_text().strip()


@pytest.fixture
def scoped(oci):
    oci.command.append("--systemd-cgroup")
    return oci


@pytest.fixture
def hutch(scratch):
    def call(*words):
        return run(HUTCH, "--root", scratch / "store", *words)

    yield call
    call("reset", "--force")


def start_sandbox(hutch, *flags, script="sleep 3600"):
    name = hutch("run", "--detach", *flags, "hutch:busybox", "sh", "-c", script).strip()
    return name, json.loads(hutch("inspect", name))[0]["state"]["pid"]


def test_containers_compete_by_their_shares(scoped, bundle):
    pids = []
    for name, shares in ("heavy", 20_000), ("light", 50):
        bundle.limit(cpu={"shares": shares})
        pids.append(scoped.start(bundle.script(SPIN), name))
    expect_to_outrun(*pids)
    scoped("update", "--cpu-share", 50, "heavy")
    scoped("update", "--cpu-share", 20_000, "light")
    reload_systemd()
    expect_to_outrun(*reversed(pids))


def test_a_containers_limits_outlast_updates_and_reloads(scoped, bundle):
    def resources(n):
        return {
            "memory": {"limit": 64 * n * MIB, "swap": 96 * n * MIB, "reservation": 16 * n * MIB},
            "cpu": {"shares": 512 * n, "quota": 12_345 * n, "period": 50_000, "burst": 1000 * n},
            "pids": {"limit": 30 * n},
            "unified": {"memory.min": f"{n}M", "memory.high": f"{60 * n}M"},
        }

    bundle.limit(**resources(1))
    pid = scoped.start(bundle)
    for n, weight in (1, 59), (2, 100), (4, 174):
        if n > 1:
            scoped("update", "--resources", "-", "box", input=json.dumps(resources(n)))
        relative = {"cpu.weight": weight, "memory.low": 16 * n * MIB, "memory.min": n * MIB}
        expect(outermost(pid), relative)
        absolute = {
            "memory.max": 64 * n * MIB,
            "memory.swap.max": 32 * n * MIB,
            "memory.high": 60 * n * MIB,
            "cpu.max": f"{12_345 * n} 50000",
            "cpu.max.burst": 1000 * n,
            "pids.max": 30 * n,
        }
        expect(cgroup_of(pid), relative | absolute)


def test_a_container_can_be_idle_and_compete_again(scoped, bundle):
    # systemd escapes a name that starts like a controller's file.
    bundle.linux["cgroupsPath"] = "::cpu.idler"
    bundle.limit(cpu={"idle": 1})
    scope = outermost(scoped.start(bundle))
    expect(scope, {"cpu.idle": 1})
    scoped("update", "--cpu-idle", 0, "--cpu-share", 2048, "box")
    expect(scope, {"cpu.idle": 0, "cpu.weight": 174})


@needs_root
def test_a_containers_cpuset_io_and_huge_pages_outlast_a_reload(scoped, bundle, disk):
    device = dict(zip(("major", "minor"), map(int, disk.split(":")), strict=True))
    bundle.limit(
        cpu={"cpus": "1"},
        blockIO={"weight": 1000, "throttleReadBpsDevice": [device | {"rate": MIB}]},
        hugepageLimits=[{"pageSize": "2MB", "limit": 4 * MIB}],
    )
    pid = scoped.start(bundle)
    expect(outermost(pid), {"io.weight": "default 10000"})
    throttle = f"{disk} rbps={MIB} wbps=max riops=max wiops=max"
    expect(cgroup_of(pid), {"cpuset.cpus": 1, "io.max": throttle, "hugetlb.2MB.max": 4 * MIB})


@needs_root
def test_a_disks_own_weight_reaches_the_scope(scoped, bundle, disk):
    device = dict(zip(("major", "minor"), map(int, disk.split(":")), strict=True))
    run("modprobe", "bfq")
    Path("/sys/block/vda/queue/scheduler").write_text("bfq")
    bundle.limit(blockIO={"weight": 50, "weightDevice": [device | {"weight": 500}]})
    scope = outermost(scoped.start(bundle))
    expect(scope, {"io.bfq.weight": f"default 50\n{disk} 500"})
    resources = {"blockIO": {"weightDevice": [device | {"weight": 20}]}}
    scoped("update", "--resources", "-", "box", input=json.dumps(resources))
    expect(scope, {"io.bfq.weight": f"default 50\n{disk} 20"})


@needs_root
def test_a_container_outside_systemds_tree_keeps_its_controllers(oci, bundle):
    bundle.limit(cpu={"cpus": "1"})
    pid = oci.start(bundle)
    expect(cgroup_of(pid), {"cpuset.cpus": 1})
    oci("delete", "--force", "box")
    (CGROUPS / "hutch-oci").rmdir()


def test_sandboxes_compete_by_their_shares(hutch):
    heavy, heavy_pid = start_sandbox(hutch, "--cpu-shares=10240", script=SPIN)
    light, light_pid = start_sandbox(hutch, "--cpu-shares=103", script=SPIN)
    expect_to_outrun(heavy_pid, light_pid)
    hutch("update", "--cpu-shares=103", heavy)
    hutch("update", "--cpu-shares=10240", light)
    reload_systemd()
    expect_to_outrun(light_pid, heavy_pid)


@pytest.mark.parametrize("network", ["none", "limited"])
def test_a_sandboxs_limits_outlast_updates_and_reloads(hutch, network):
    def flags(n):
        memory = [f"--memory={64 * n}m", f"--memory-reservation={16 * n}m"]
        return [*memory, f"--cpus={n / 2}", f"--cpu-shares={512 * n}", f"--pids-limit={30 * n}"]

    name, pid = start_sandbox(hutch, "--network", network, *flags(1))
    for n in 1, 3:
        if n > 1:
            hutch("update", *flags(n), name)
        expect(outermost(pid), {"cpu.weight": 50 * n, "memory.low": 16 * n * MIB})
        limits = {"memory.max": 64 * n * MIB, "cpu.max": f"{50_000 * n} 100000", "pids.max": 30 * n}
        expect(cgroup_of(pid).parent, limits)
    hutch("update", "--cpu-shares=0", "--memory-reservation=0", name)
    expect(outermost(pid), {"cpu.weight": 100, "memory.low": 0})


@needs_root
@pytest.mark.parametrize("network", ["none", "limited"])
def test_a_sandboxs_cpuset_and_throttles_outlast_a_reload(hutch, network, disk):
    name, pid = start_sandbox(hutch, "--network", network, "--device-read-bps=/dev/vda:1m")
    expect(outermost(pid), {"io.max": f"{disk} rbps={MIB} wbps=max riops=max wiops=max"})
    hutch("update", "--cpuset-cpus=1", name)
    expect(outermost(pid), {"cpuset.cpus": 1})
    assert hutch("exec", name, "grep", "Cpus_allowed_list", "/proc/self/status").split()[1] == "1"
