import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import TIMEOUT, eventually
from oci import CGROUPS, PURE_V2, cgroup_directories, cgroup_file, cgroup_value, needs_root

pytestmark = needs_root

MIB = 1 << 20
MEMORY = ("memory.limit_in_bytes", "memory.max")
PIDS = ("pids.max", "pids.max")
UNIFIED = CGROUPS if PURE_V2 else CGROUPS / "unified"
pure_v2 = pytest.mark.skipif(not PURE_V2, reason="it needs controllers in cgroup v2")


def test_the_memory_limit_holds_and_events_tells_of_it(oci, bundle):
    bundle.limit(memory={"limit": 32 * MIB, "swap": 32 * MIB})
    assert cgroup_value(oci.start(bundle), *MEMORY) == str(32 * MIB)
    with subprocess.Popen(
        [*oci.command, "events", "--interval", "1h", "box"], stdout=subprocess.PIPE
    ) as events:
        first = json.loads(events.stdout.readline())
        assert first["data"]["memory"]["usage"]["limit"] == 32 * MIB
        assert oci("exec", "box", "probe", "allocate", "8") == "ok\n"
        assert oci.attempt("exec", "box", "probe", "allocate", "64").returncode == 137
        oci("kill", "box", "KILL")
        assert json.loads(events.communicate(timeout=TIMEOUT)[0]) == {"type": "oom", "id": "box"}


def test_the_pids_limit_holds(oci, bundle):
    bundle.limit(pids={"limit": 10})
    assert cgroup_value(oci.start(bundle), *PIDS) == "10"
    assert oci("exec", "box", "probe", "fork", "50") == "8 EAGAIN\n"
    statistics = json.loads(oci("events", "--stats", "box"))["data"]
    assert statistics["pids"] == {"current": 1, "limit": 10}
    assert statistics["cpu"]["usage"]["total"] > 0


def test_one_process_fits_a_pids_limit_of_one(oci, bundle):
    bundle.limit(pids={"limit": 1})
    bundle.process["args"] = ["probe", "fork", "5"]
    assert oci.run(bundle) == "0 EAGAIN\n"


def test_the_cpu_quota_throttles(oci, bundle):
    bundle.limit(cpu={"quota": 20000, "period": 100000, "burst": 1000})
    pid = oci.start(bundle.script("while :; do :; done"))
    assert cgroup_value(pid, "cpu.cfs_burst_us", "cpu.max.burst") == "1000"
    eventually(
        lambda: json.loads(oci("events", "--stats", "box"))["data"]["cpu"]["throttling"][
            "throttledPeriods"
        ]
    )


def test_io_is_throttled_by_device(oci, bundle):
    disk = sorted(Path("/sys/block").glob("*/dev"))[-1].read_text().strip()
    major, minor = map(int, disk.split(":"))
    bundle.limit(
        blockIO={"throttleReadBpsDevice": [{"major": major, "minor": minor, "rate": 9 * MIB}]}
    )
    file = cgroup_file(oci.start(bundle), "blkio.throttle.read_bps_device", "io.max")
    assert file.read_text().replace("rbps=", "").startswith(f"{disk} {9 * MIB}")


def test_device_rules_apply_in_order(oci, bundle):
    # These numbers are set aside for local use, so the kernel says ENXIO once the rules allow them.
    device = {"type": "c", "major": 60}
    bundle.linux["devices"] = [
        device | {"path": f"/dev/{minor}", "minor": minor} for minor in range(3)
    ]
    bundle.linux["resources"]["devices"] += [
        device | {"allow": True, "minor": 0, "access": "rw"},
        device | {"allow": False, "access": "rwm"},
        device | {"allow": True, "minor": 1, "access": "rw"},
        device | {"allow": True, "minor": 2, "access": "rw"},
        device | {"allow": False, "minor": 2, "access": "w"},
    ]
    bundle.script("for d in 0 1 2 null; do probe open /dev/$d r; probe open /dev/$d w; done")
    assert oci.run(bundle).split() == [
        "EPERM",
        "EPERM",
        "ENXIO",
        "ENXIO",
        "ENXIO",
        "EPERM",
        "ok",
        "ok",
    ]


def test_update_raises_and_lowers_limits(oci, bundle):
    bundle.limit(memory={"limit": 64 * MIB, "swap": 64 * MIB}, cpu={"quota": 50000})
    pid = oci.start(bundle)
    for size in (128, 32):
        oci("update", "--memory", f"{size}m", "--memory-swap", f"{size}m", "box")
        assert cgroup_value(pid, *MEMORY) == str(size * MIB)
    oci("update", "--cpu-period", "200000", "--cpuset-cpus", "0", "box")
    assert cgroup_value(pid, "cpu.cfs_quota_us", "cpu.max").split()[0] == "50000"
    assert os.sched_getaffinity(pid) == {0}
    oci("update", "--resources", "-", "box", input='{"pids": {"limit": 7}, "memory": {"limit": 0}}')
    assert (cgroup_value(pid, *PIDS), cgroup_value(pid, *MEMORY)) == ("7", str(32 * MIB))
    assert "cannot be changed" in oci.refusal(
        "update", "-r", "-", "box", input='{"devices": [{"allow": true}]}'
    )


def test_update_can_refuse_a_limit_below_the_usage(oci, bundle):
    oci.start(bundle)
    oci.shell("head -c 8000000 /dev/zero >/dev/shm/file")
    wanted = json.dumps({"memory": {"limit": 4 * MIB, "checkBeforeUpdate": True}})
    assert "already uses more" in oci.refusal("update", "-r", "-", "box", input=wanted)
    assert oci.state()["status"] == "running"


def test_pause_freezes_every_process(oci, bundle):
    bundle.linux["cgroupsPath"] = "/paused"
    oci.start(bundle)
    oci("pause", "box")
    assert oci.state()["status"] == "paused"
    assert "frozen 1" in (UNIFIED / "paused/cgroup.events").read_text()
    assert "it is paused" in oci.refusal("exec", "box", "true")
    oci("resume", "box")
    assert oci.shell("echo awake") == "awake\n"
    oci("pause", "box")
    oci("kill", "box", "KILL")
    oci.await_stop()


@pytest.mark.parametrize("path", ["/absolute", "relative"])
def test_a_cgroups_path_always_leads_to_one_place(oci, bundle, path):
    bundle.linux["cgroupsPath"] = path
    for _ in range(2):
        lines = Path(f"/proc/{oci.start(bundle)}/cgroup").read_text().splitlines()
        assert {line.split(":")[2] for line in lines} == {"/" + path.lstrip("/")}
        oci("delete", "--force", "box")


def test_a_cgroup_that_is_in_use_is_refused_and_one_that_existed_stays(oci, bundle):
    (UNIFIED / "given").mkdir()
    before = cgroup_directories()
    bundle.linux["cgroupsPath"] = "/given"
    oci.start(bundle)
    assert "holds processes or is frozen" in oci.refuses(bundle)
    assert oci.state()["status"] == "running"
    oci("delete", "--force", "box")
    assert cgroup_directories() == before


def test_a_stopped_container_keeps_its_cgroup_until_it_is_deleted(oci, bundle):
    bundle.linux["cgroupsPath"] = "/claimed"
    oci("run", "--keep", "-b", bundle.script("true").save(), "box")
    assert "delete that first" in oci.refuses(bundle)
    oci("delete", "box")
    oci.run(bundle)


def test_of_containers_that_race_for_a_cgroup_one_gets_it(oci, bundle):
    bundle.linux["cgroupsPath"] = "/contested"
    create = [*oci.command, "create", "-b", str(bundle.save())]
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    for _ in range(10):
        racers = {name: subprocess.Popen([*create, name], **quiet) for name in "abcd"}
        (winner,) = [name for name, racer in racers.items() if racer.wait() == 0]
        assert oci.state(winner)["status"] == "created"
        oci("delete", "--force", winner)


def test_device_rules_leave_a_cgroup_that_stays(oci, bundle):
    (UNIFIED / "reused").mkdir()
    device = {"type": "c", "major": 60, "minor": 0}
    bundle.linux.update(cgroupsPath="/reused", devices=[device | {"path": "/dev/local"}])
    assert oci.run(bundle.script("probe open /dev/local r")) == "EPERM\n"
    bundle.linux["resources"]["devices"].append(device | {"allow": True})
    assert oci.run(bundle) == "ENXIO\n"


def test_unified_files_are_written_as_they_are(oci, bundle):
    bundle.linux["cgroupsPath"] = "/unified-files"
    bundle.limit(unified={"cgroup.max.depth": "3"})
    oci.start(bundle)
    assert (UNIFIED / "unified-files/cgroup.max.depth").read_text() == "3\n"


@pure_v2
def test_the_controllers_of_unified_files_are_enabled(oci, bundle):
    bundle.linux["cgroupsPath"] = "/deep/down"
    bundle.limit(unified={"cpuset.cpus": "0", "memory.high": str(64 * MIB)})
    bundle.limit(hugepageLimits=[{"pageSize": "2MB", "limit": 4 * MIB}])
    bundle.script("cd /sys/fs/cgroup; cat cpuset.cpus memory.high hugetlb.2MB.max")
    assert oci.run(bundle).split() == ["0", str(64 * MIB), str(4 * MIB)]


@pure_v2
def test_a_setting_that_v2_lacks_is_refused(oci, bundle):
    bundle.limit(memory={"swappiness": 10})
    assert "linux.resources.memory.swappiness: cgroup v2 has no such" in oci.refuses(bundle)


@pure_v2
def test_exec_follows_a_first_process_that_has_moved_down(oci, bundle):
    bundle.config["mounts"][-1]["options"].remove("ro")
    oci.start(bundle)
    oci.shell(
        "cd /sys/fs/cgroup; mkdir init; echo 1 >init/cgroup.procs; echo $$ >init/cgroup.procs; "
        "echo +memory >cgroup.subtree_control"
    )
    assert oci.shell("cat /proc/self/cgroup") == "0::/init\n"


@pytest.mark.parametrize("limit", [0, 1])
def test_the_lowest_pids_limits_let_the_program_run_but_not_fork(oci, bundle, limit):
    bundle.map_ids()  # This launch takes two processes.
    bundle.limit(pids={"limit": limit})
    bundle.process["args"] = ["probe", "fork", "1"]
    assert oci.run(bundle) == "0 EAGAIN\n"


@pytest.mark.parametrize(("version", "wanted"), [("1.2.1", "9"), ("1.3.0", "0")])
def test_an_update_to_zero_pids_is_a_limit_from_version_1_3(oci, bundle, version, wanted):
    bundle.config["ociVersion"] = version
    bundle.limit(pids={"limit": 9})
    pid = oci.start(bundle)
    oci("update", "--resources", "-", "box", input='{"pids": {"limit": 0}}')
    assert cgroup_value(pid, *PIDS) == wanted
    oci("update", "--pids-limit", "0", "box")
    assert cgroup_value(pid, *PIDS) == "0"


@pytest.mark.skipif(PURE_V2, reason="it needs v1's freezer")
def test_a_frozen_cgroup_is_refused_and_stays_frozen(oci, bundle):
    cgroup = CGROUPS / "freezer/held"
    cgroup.mkdir()
    (cgroup / "freezer.state").write_text("FROZEN")
    bundle.linux["cgroupsPath"] = "/held"
    assert "is frozen" in oci.refuses(bundle)
    assert (cgroup / "freezer.state").read_text() == "FROZEN\n"
    cgroup.rmdir()
