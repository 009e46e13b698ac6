"""A config's namespaces and process, seen from inside. test_differential.py has the rest."""

import json
import os
import socket
import subprocess
from pathlib import Path

from harness import run
from oci import namespace_of, needs_root

pytestmark = needs_root


KINDS = {
    "cgroup": "cgroup",
    "ipc": "ipc",
    "network": "net",
    "pid": "pid",
    "time": "time",
    "uts": "uts",
    "user": "user",
}


def namespaces_of(pid):
    return {kind: namespace_of(pid, file) for kind, file in KINDS.items()}


def test_namespaces_are_created_joined_or_inherited(oci, bundle):
    bundle.namespace("time")
    bundle.map_ids()
    first = oci.start(bundle, "first")
    assert not namespaces_of(first).items() & namespaces_of("self").items()

    for kind, file in KINDS.items():
        bundle.namespace(kind, f"/proc/{first}/ns/{file}")
    assert namespaces_of(oci.start(bundle, "joining")) == namespaces_of(first)

    del bundle.config["hostname"], bundle.linux["uidMappings"], bundle.linux["gidMappings"]
    bundle.linux["namespaces"] = [{"type": "mount", "path": ""}]
    assert namespaces_of(oci.start(bundle, "inheriting")) == namespaces_of("self")


def test_a_mount_namespace_can_be_joined(oci, bundle):
    holder = ["unshare", "--mount", "sh", "-c", "echo; read line"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        path = f"/proc/{other.pid}/ns/mnt"
        bundle.namespace("mount", path)
        assert (
            oci.run(bundle.script("readlink /proc/1/ns/mnt; ls /etc"))
            == f"{Path(path).readlink()}\npasswd\n"
        )


def test_a_user_namespace_can_use_a_network_of_the_hosts(oci, bundle):
    first = oci.start(bundle, "first")
    bundle.map_ids()
    bundle.namespace("network", f"/proc/{first}/ns/net")
    assert namespaces_of(oci.start(bundle))["network"] == namespaces_of(first)["network"]
    assert oci.shell("ls /sys/class/net | grep -x lo; cat /proc/self/uid_map").split() == [
        "lo",
        "0",
        "710000000",
        "65536",
    ]


def test_clocks_are_offset(oci, bundle):
    bundle.namespace("time")
    bundle.linux["timeOffsets"] = {"boottime": {"secs": 10**9}, "monotonic": {"nanosecs": 5}}
    oci.start(bundle)
    assert oci.shell("cat /proc/1/timens_offsets").split() == [
        "monotonic",
        "0",
        "5",
        "boottime",
        str(10**9),
        "0",
    ]
    assert float(oci.shell("cut -d' ' -f1 /proc/uptime")) > 10**9


def test_scheduling_personality_and_domain_name_are_applied(oci, bundle):
    bundle.process["scheduler"] = {"policy": "SCHED_BATCH", "nice": 7}
    bundle.process["ioPriority"] = {"class": "IOPRIO_CLASS_BE", "priority": 6}
    bundle.linux["personality"] = {"domain": "LINUX32"}
    bundle.config["domainname"] = "example.test"
    pid = oci.start(bundle)
    assert (os.sched_getscheduler(pid), os.getpriority(os.PRIO_PROCESS, pid)) == (os.SCHED_BATCH, 7)
    assert run("ionice", "-p", str(pid)) == "best-effort: prio 6\n"
    assert (
        oci.shell("cat /proc/self/personality /proc/sys/kernel/domainname")
        == "00000008\nexample.test\n"
    )


def test_the_oom_score_is_set_or_left_alone(oci, bundle):
    bundle.script("cat /proc/self/oom_score_adj")
    command = ["choom", "-n", "321", "--", *oci.command, "run", "-b", bundle.save(), "once"]
    assert run(*command) == "321\n"
    bundle.process["oomScoreAdj"] = 654
    bundle.save()
    assert run(*command) == "654\n"


def test_a_capability_that_cannot_be_granted_is_a_warning(oci, bundle):
    bundle.grant("FUTURE", "SYS_TIME")
    bundle.script("grep CapEff /proc/self/status")
    oci.command[:0] = ["setpriv", "--bounding-set=-sys_time"]
    done = oci.attempt("run", "-b", bundle.save(), "once")
    assert (done.returncode, done.stdout) == (0, "CapEff:\t0000000020000420\n")
    assert "process.capabilities.bounding: this kernel has no 'CAP_FUTURE'" in done.stderr
    assert "process.capabilities.bounding: cannot grant CAP_SYS_TIME" in done.stderr


def test_another_user_can_open_its_own_output(oci, bundle):
    bundle.script("echo reopened >/dev/stdout").process["user"] = {"uid": 1000}
    assert run(*oci.command, "run", "-b", bundle.save(), "once") == "reopened\n"


def test_all_that_features_lists_is_accepted(oci, bundle, scratch):
    features = json.loads(oci("features"))
    linux, seccomp = features["linux"], features["linux"]["seccomp"]
    bundle.config["ociVersion"] = features["ociVersionMax"]
    bundle.config["hooks"] = {name: [{"path": "/bin/true"}] for name in features["hooks"]}
    bundle.linux["namespaces"] = [{"type": kind} for kind in linux["namespaces"]]
    bundle.map_ids()
    bundle.process["capabilities"] = dict.fromkeys(("bounding", "permitted"), linux["capabilities"])
    bundle.mount("/mnt", "tmpfs", "tmpfs")
    for option in features["mountOptions"]:
        if option.endswith(("bind", "idmap")):
            bundle.mount(f"/mnt/{option}", "bind", bundle.rootfs / "etc", option)
        else:
            bundle.mount(
                "/mnt" if option == "remount" else f"/mnt/{option}", "tmpfs", "tmpfs", option
            )
    tests = [{"index": 0, "value": 1, "op": operator} for operator in seccomp["operators"]]
    calls = iter(
        ["acct", "bpf", "chroot", "kcmp", "quotactl", "reboot", "swapoff", "swapon", "syslog"]
    )
    bundle.linux["seccomp"] = {
        "defaultAction": "SCMP_ACT_ALLOW",
        "architectures": seccomp["archs"],
        "flags": seccomp["supportedFlags"],
        "listenerPath": str(scratch / "agent"),
        "syscalls": [
            {"names": [next(calls)], "action": action, "args": tests}
            for action in seccomp["actions"]
        ],
    }
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(str(scratch / "agent"))
        agent.listen()
        done = oci.attempt("run", "-b", bundle.script("echo ran").save(), "once")
    assert (done.returncode, done.stdout, done.stderr) == (0, "ran\n", "")
