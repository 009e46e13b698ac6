"""The same bundles under runc and hutch-oci must look the same from inside."""

import platform
import re
import shutil

import pytest

from oci import PURE_V2, Bundle, Runtime, find_peer, needs_root

pytestmark = needs_root

PROBE = r"""
section() { echo "== $1"; }
section process
echo $$; id; pwd; umask; hostname; env | sort; ls /proc/$$/fd
grep -E '^(Uid|Gid|Groups|Cap...|NoNewPrivs|Seccomp|SigBlk|Cpus_allowed|NSsid):' /proc/self/status
cat /proc/self/limits /proc/self/oom_score_adj /proc/self/uid_map /proc/self/gid_map
section devices
# runc adds a link to the kernel's memory, and leaves the host's group on the message queues.
stat -c '%N %F %a %u:%g %t:%T' $(ls -d /dev/* | grep -vE 'core|mqueue')
probe open /dev/zero w; probe open /dev/ptmx w
section kernel
cat /proc/self/cgroup /sys/class/net/lo/flags
for file in /proc/kcore /proc/keys /proc/timer_list; do head -c 1 $file 2>&1 | wc -c; done
ls /sys/firmware; probe open /proc/sys/kernel/hostname w; probe open /etc/passwd w
section mounts
cat /proc/self/mountinfo
section own
"""
CALLS = {
    "x86_64": {"getpgid": 121, "getsid": 124, "umask": 95},
    "aarch64": {"getpgid": 155, "getsid": 156, "umask": 166},
}[platform.machine()]


def plain(bundle):
    return ""


def another_user(bundle):
    bundle.process["user"] = {"uid": 1000, "gid": 7, "additionalGids": [8, 9], "umask": 0o27}
    bundle.process.update(cwd="/made/here", oomScoreAdj=500, noNewPrivileges=False)
    bundle.process["env"] += ["EMPTY=", "ODD=a=b c"]
    bundle.process["rlimits"] += [
        {"type": "RLIMIT_CORE", "soft": 0, "hard": 0},
        {"type": "RLIMIT_NPROC", "soft": 500, "hard": 600},
    ]
    return "stat -c %u:%a /made/here"


def ambient_capabilities(bundle):
    sets = bundle.process["capabilities"]
    sets.update(inheritable=sets["bounding"], ambient=["CAP_KILL"])
    bundle.process["user"] = {"uid": 4321, "gid": 4321}
    return ""


def no_capabilities_and_a_read_only_root(bundle):
    bundle.process["capabilities"] = {}
    bundle.config["root"] = {"path": str(bundle.rootfs), "readonly": True}
    return "touch /new /dev/shm/new 2>&1"


def user_namespace(bundle):
    bundle.map_ids()
    return ""


def shared_namespaces(bundle):
    for kind in ("cgroup", "ipc", "network"):
        bundle.namespace(kind, None)
    return "for kind in cgroup ipc net; do readlink /proc/self/ns/$kind; done"


def mounts(bundle):
    (bundle.path / "volume/inner").mkdir(parents=True)
    (bundle.path / "file").write_text("from the host\n")
    (bundle.rootfs / "secret").write_text("hidden\n")
    (bundle.rootfs / "tmp").chmod(0o1777)
    (bundle.rootfs / "etc/link").symlink_to("passwd")
    bundle.mount("/mnt/a", "bind", "volume", "rbind", "ro", "nosuid", "rprivate")
    bundle.mount("/mnt/a/inner", "tmpfs", "named", "size=1m", "mode=700", "noatime")
    bundle.mount("/mnt/b", "tmpfs", "first")
    bundle.mount("/mnt/b", "tmpfs", "second", "shared")
    bundle.mount("/mnt/c/file", "none", bundle.path / "file", "bind")
    bundle.mount("/proc/uptime", "bind", "file", "bind")
    bundle.mount("/tmp", "tmpfs", "tmpfs", "nodev")
    bundle.mount("/etc", "tmpfs", "tmpfs", "tmpcopyup")
    bundle.linux["maskedPaths"] += ["/secret", "/no/such"]
    bundle.linux["readonlyPaths"] += ["/tmp", "/no/such"]
    return "cat /secret /mnt/c/file /proc/uptime /etc/link; stat -c '%n %a' /tmp /mnt/* /etc/*"


def devices(bundle):
    local = {"type": "c", "major": 60, "fileMode": 0o640, "uid": 0, "gid": 6}
    bundle.linux["devices"] = [
        local | {"path": "/dev/allowed", "minor": 0},
        local | {"path": "/dev/deep/denied", "minor": 1},
        {"path": "/dev/fifo", "type": "p", "major": 0, "minor": 0, "fileMode": 0o600},
    ]
    bundle.linux["resources"]["devices"].append(
        {"allow": True, "type": "c", "major": 60, "minor": 0, "access": "r"}
    )
    return "probe open /dev/allowed r; probe open /dev/allowed w; probe open /dev/deep/denied r"


def sysctls(bundle):
    bundle.linux["sysctl"] = {
        "net.ipv4.ip_default_ttl": "33",
        "kernel.msgmax": "4096",
        "fs.mqueue.msg_max": "7",
    }
    return "cd /proc/sys; cat net/ipv4/ip_default_ttl kernel/msgmax fs/mqueue/msg_max"


def limits(bundle):
    bundle.limit(
        memory={"limit": 64 << 20, "reservation": 32 << 20, "swap": 128 << 20},
        cpu={"shares": 512, "quota": 150000, "period": 200000, "cpus": "0"},
        pids={"limit": 77},
    )
    v1 = "memory/*limit_in_bytes cpu/cpu.shares cpu/cpu.cfs_*_us cpuset/cpuset.cpus pids/pids.max"
    v2 = "memory.max memory.low memory.swap.max cpu.weight cpu.max cpuset.cpus pids.max"
    return f"cd /sys/fs/cgroup; grep . {v2 if PURE_V2 else v1}"


def seccomp_arguments(bundle):
    def rule(name, errno, *tests):
        arguments = [
            dict(zip(("index", "op", "value", "valueTwo"), test, strict=False)) for test in tests
        ]
        return {"names": [name], "action": "SCMP_ACT_ERRNO", "errnoRet": errno, "args": arguments}

    bundle.linux["seccomp"] = {
        "defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [
            rule("getpgid", 33, (1, "SCMP_CMP_GT", 5), (2, "SCMP_CMP_LE", 1 << 40)),
            rule("getsid", 34, (1, "SCMP_CMP_EQ", 5), (1, "SCMP_CMP_EQ", 1 << 40)),
            rule("umask", 18, (1, "SCMP_CMP_MASKED_EQ", 6, 6), (2, "SCMP_CMP_NE", 0)),
            rule("umask", 19, (1, "SCMP_CMP_LT", 1), (2, "SCMP_CMP_GE", 7)),
            {"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"},
            {"names": ["mknod", "mknodat"], "action": "SCMP_ACT_KILL_PROCESS"},
        ],
    }
    values = f"0 5 7 {1 << 40} {(1 << 40) + 1}"
    return f"""mkdir /new 2>&1; mknod /new p; echo $?
      for call in {" ".join(map(str, CALLS.values()))}; do
        for a in {values}; do for b in {values}; do probe call $call 0 $a $b; done; done
      done"""


def comparable(output):
    """Without mount ids, and the ways in which two correct runtimes may make a mount."""
    before, mountinfo, after = re.split("== mounts\n|== own\n", output)
    seen = []
    for line in mountinfo.splitlines():
        head, _, tail = line.partition(" - ")
        _, _, _, root, place, flags, *propagation = head.split()
        kind, source, _ = tail.split()
        # runc may leave out the v2 tree, and leaves the tmpfs above the v1 trees writable.
        if place in {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} and not PURE_V2:
            continue
        if root == "/null":  # Our masks are read-only, and from the host's /dev.
            flags = kind = ""
        if place.startswith("/sys/fs/cgroup") or source in {"tmpfs", "devtmpfs", "udev"}:
            source = ""
        seen.append((place, flags, [each.partition(":")[0] for each in propagation], kind, source))
    return before.splitlines(), sorted(seen), after.splitlines()


@pytest.mark.parametrize(
    "prepare",
    [
        plain,
        another_user,
        ambient_capabilities,
        no_capabilities_and_a_read_only_root,
        user_namespace,
        shared_namespaces,
        mounts,
        devices,
        sysctls,
        limits,
        seccomp_arguments,
    ],
)
def test_the_probe_sees_the_same_under_runc(oci, scratch, prepare):
    def look(runtime):
        # A new one each time, since a runtime leaves its mount points in the root.
        bundle = Bundle(scratch / "bundle")
        bundle.linux["cgroupsPath"] = "/differential"
        output = runtime.run(bundle.script(f"{PROBE}{prepare(bundle)}\necho done"))
        shutil.rmtree(bundle.path)
        return comparable(output)

    ours, theirs = look(oci), look(Runtime(find_peer("runc"), scratch / "runc"))
    assert ours[2][-1] == "done"
    for part in range(3):
        assert ours[part] == theirs[part]
