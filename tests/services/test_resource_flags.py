"""The flags for a sandbox's cgroups, by what the kernel then shows."""

import os
import re
from pathlib import Path

import pytest

from harness import ROOTLESS, needs_cgroups, needs_root, require_setup
from hutch import SandboxConfig, SandboxFactory
from hutch_cli import attempt, hutch, inside, inspect, once, refusal, start

pytestmark = [pytest.mark.rootless, pytest.mark.usefixtures("small_image"), needs_cgroups]

MIB = 1 << 20
ALLOWED_CPUS = "grep -h Cpus_allowed_list /proc/[0-9]*/status | cut -f2"


def setting(name, *files):
    """The first of the files that the sandbox's cgroups have: its name, and its content."""
    directories = [Path(one) for one in inspect(name)["cgroups"]]
    # With a network, the limits are also on the cgroup that holds the helpers.
    directories[0] = Path(str(directories[0]).removesuffix("/hutch-container"))
    found = next(one / file for file in files for one in directories if (one / file).exists())
    return found.name, found.read_text().strip()


def number(name, *files):
    """None for no limit."""
    text = setting(name, *files)[1]
    return None if text == "max" or int(text) >= 1 << 62 else int(text)


def memory_and_swap(name):
    memory = number(name, "memory.max", "memory.limit_in_bytes")
    if setting(name, "memory.max", "memory.limit_in_bytes")[0] != "memory.max":
        return memory, number(name, "memory.memsw.limit_in_bytes")
    swap = number(name, "memory.swap.max")
    return memory, None if swap is None else memory + swap


def shares(name):
    file, value = setting(name, "cpu.shares", "cpu.weight")
    return int(value) if file == "cpu.shares" else int(value) * 1024 // 100


@pytest.fixture
def last_cpu():
    require_setup(len(os.sched_getaffinity(0)) > 1, "this machine has one processor")
    return str(max(os.sched_getaffinity(0)))


def test_swap_is_allowed_only_on_request():
    start("box", "small", "-m64m", "--memory-swap=96m")
    assert memory_and_swap("box") == (64 * MIB, 96 * MIB)
    for flags, expected in [
        (["-m128m", "--memory-swap=256m"], (128 * MIB, 256 * MIB)),
        (["-m32m", "--memory-swap=48m"], (32 * MIB, 48 * MIB)),
        (["--memory-swap=-1"], (32 * MIB, None)),
        (["--memory-swap=0"], (32 * MIB, 32 * MIB)),
        (["--memory-swap=40m"], (32 * MIB, 40 * MIB)),
        (["-m0"], (None, None)),
    ]:
        hutch("update", *flags, "box")
        assert memory_and_swap("box") == expected, flags
    assert "--memory-swap" in refusal("update", "--memory-swap=64m", "box")


@pytest.mark.parametrize("network", ["none", "limited"])
def test_cpu_shares_are_set_changed_and_reset(network):
    start("box", "small", "-c512", "--network", network)
    assert shares("box") == 512
    hutch("update", "--cpu-shares=2048", "box")
    assert shares("box") == 2048
    hutch("update", "--cpu-shares=0", "box")
    assert shares("box") == 1024


def test_a_reservation_is_in_force_or_refused():
    files = "memory.soft_limit_in_bytes", "memory.low"
    start("box", "small")
    done = attempt("update", "--memory-reservation=16m", "box")
    if done.returncode != 0:
        assert "this kernel has no --memory-reservation" in done.stderr
        assert (setting("box", *files)[0], number("box", *files)) == (files[0], None)
        pytest.skip("this kernel has no reservations under cgroup v1")
    assert number("box", *files) == 16 * MIB
    hutch("restart", "box")
    assert number("box", *files) == 16 * MIB
    hutch("update", "--memory-reservation=0", "box")
    assert not number("box", *files)


def test_a_cpuset_binds_every_command(last_cpu):
    assert set(once("small", ALLOWED_CPUS, f"--cpuset-cpus={last_cpu}").split()) == {last_cpu}
    assert (
        once("small", "grep Mems_allowed_list /proc/self/status | cut -f2", "--cpuset-mems=0")
        == "0"
    )


def test_an_update_gives_running_processes_a_cpuset(last_cpu):
    start("box", "small")
    usual = set(inside("box", ALLOWED_CPUS).split())
    hutch("update", f"--cpuset-cpus={last_cpu}", "box")
    assert set(inside("box", ALLOWED_CPUS).split()) == {last_cpu}
    hutch("update", "--cpuset-cpus", "", "box")
    assert set(inside("box", ALLOWED_CPUS).split()) == usual

    cgroups = inspect("box")["cgroups"]
    hutch("rm", "-f", "box")
    assert not any(Path(one).exists() for one in cgroups)


@pytest.mark.parametrize("flag", ["--cpuset-cpus", "--cpuset-mems"])
def test_a_cpuset_that_the_host_lacks_is_named_and_changes_nothing(flag):
    assert f"{flag} asks for 999" in refusal("run", f"{flag}=999", "small", "true")
    start("box", "small", "-m64m")
    assert flag in refusal("update", f"{flag}=999", "-m32m", "box")
    assert memory_and_swap("box")[0] == inspect("box")["limits"]["memory"] == 64 * MIB


def test_zero_is_no_limit():
    zeros = ["-m0", "--cpus=0", "--cpu-quota=0", "--cpu-period=0", "--pids-limit=0", "-c0"]
    start("made", "small", *zeros)
    start("changed", "small", "-m64m", "--cpus=0.5", "--pids-limit=20")
    hutch("update", "-m0", "--cpus=0", "--pids-limit=0", "changed")
    for name in ("made", "changed"):
        assert memory_and_swap(name) == (None, None)
        assert number(name, "pids.max") is None
        assert setting(name, "cpu.max", "cpu.cfs_quota_us")[1].split()[0] in ("max", "-1")


@needs_root
def test_throttles_reach_the_disks_cgroup():
    disks = [one for one in Path("/sys/block").iterdir() if Path("/dev", one.name).exists()]
    require_setup(disks, "this machine has no disk")
    disk, device = f"/dev/{disks[0].name}", (disks[0] / "dev").read_text().strip()
    rates = {"read-bps": 1048576, "write-bps": 2097152, "read-iops": 300, "write-iops": 400}
    start("box", "small", *(f"--device-{kind}={disk}:{rate}" for kind, rate in rates.items()))
    for kind, rate in rates.items():
        _, content = setting("box", f"blkio.throttle.{kind.replace('-', '_')}_device", "io.max")
        assert re.match(rf"{device} (.*{kind[0]}{kind.split('-')[1]}=)?{rate}\b", content)
    assert "whole disk" in refusal("run", "--device-read-bps=/dev/null:1m", "small", "true")


@pytest.mark.skipif(not ROOTLESS, reason="root has every controller")
def test_a_controller_that_the_user_lacks_is_named():
    assert "io controller" in refusal("run", "--device-read-bps=/dev/null:1m", "small", "true")


def test_python_sets_and_removes_them(last_cpu):
    config = SandboxConfig("small", mem_limit="64m", memswap_limit="96m", cpu_shares=512)
    box = SandboxFactory.open(config).run("box", check=True)
    box.update(cpuset_cpus=last_cpu)
    names = ["memory_swap", "cpu_shares", "cpuset_cpus"]
    assert [inspect("box")["limits"][one] for one in names] == [96 * MIB, 512, last_cpu]
    box.update(memswap_limit=None, mem_reservation=None, cpu_shares=None, cpuset_cpus=None)
    assert [inspect("box")["limits"][one] for one in names] == [None] * 3
    assert memory_and_swap("box") == (64 * MIB, 64 * MIB)
