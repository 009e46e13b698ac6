"""A bad config is an error that names the field, and leaves nothing behind."""

import json
import re
import socket
from pathlib import Path

import pytest

from oci import SPARE_IDS, needs_root

pytestmark = needs_root

NOFILE = {"type": "RLIMIT_NOFILE", "soft": 1, "hard": 1}
TMPFS = {"destination": "/mnt", "type": "tmpfs"}
MOUNT_NAMESPACE = {"type": "mount"}
DEVICE = {"major": 1, "minor": 1}


def seccomp(**rule):
    rule = {"names": ["mkdir"], "action": "SCMP_ACT_ERRNO", **rule}
    return {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}


# Where to put a value, the value, and how the error goes on from that path.
INVALID = [
    ("ociVersion", None, ": it is missing"),
    ("ociVersion", "1.2", ": '1.2' is not a version"),
    ("ociVersion", "2.0.0", ": only version 1"),
    ("root", None, ": it is missing"),
    ("root.path", "nowhere", ": cannot open"),
    ("root.path", "config.json", ": cannot open"),
    ("root.readonly", "yes", ": expected true or false"),
    ("hostname", "a\0b", ": expected a string without a NUL"),
    ("annotations", {"": "x"}, "['']: a key cannot be empty"),
    ("annotations", {"a": 1}, "['a']: expected a string"),
    ("annotations", ["a"], ": expected an object"),
    ("process.cwd", "tmp", ": 'tmp' is not an absolute path"),
    ("process.args", [], ": it must name a program"),
    ("process.args", ["sh", 1], "[1]: expected a string"),
    ("process.env", ["A=b", "C"], "[1]: expected NAME=VALUE"),
    ("process.user.uid", -1, ": expected a whole number"),
    ("process.user.gid", 2**32 - 1, ": expected a whole number"),
    ("process.oomScoreAdj", 1.5, ": expected a whole number"),
    ("process.rlimits", [NOFILE, NOFILE], "[1].type: RLIMIT_NOFILE is listed twice"),
    ("process.rlimits", [NOFILE | {"type": "RLIMIT_FUN"}], "[0].type: 'RLIMIT_FUN' is not"),
    ("process.rlimits", [NOFILE | {"soft": 2}], "[0].soft: it is above"),
    ("process.scheduler.policy", "SCHED_FAST", ": 'SCHED_FAST' is not"),
    ("process.execCPUAffinity.final", "3-1", ": '3-1' is not a list"),
    ("mounts", [{"type": "tmpfs"}], "[0].destination: it is missing"),
    ("mounts", [{"destination": "/mnt"}], "[0].type: it is missing"),
    ("mounts", [TMPFS | {"uidMappings": SPARE_IDS}], "[0]: uidMappings and gidMappings go"),
    ("mounts", [TMPFS | {"gidMappings": SPARE_IDS}], "[0]: uidMappings and gidMappings go"),
    ("mounts", [TMPFS | {"options": ["idmap"]}], "[0].options: idmap needs"),
    (
        "mounts",
        [TMPFS | {"source": "/", "options": ["bind", "readonly"]}],
        "[0].options: a bind cannot have",
    ),
    ("process.user", {"username": "nobody"}, ".uid: it is missing"),
    ("hooks.prestart", [{"path": "sh"}], "[0].path: 'sh' is not an absolute path"),
    ("hooks.poststop", [{"path": "/bin/sh", "timeout": 0}], "[0].timeout: expected a whole"),
    ("linux.namespaces", [MOUNT_NAMESPACE] * 2, "[1].type: 'mount' is listed twice"),
    ("linux.namespaces", [{"type": "fun"}], "[0].type: 'fun' is not"),
    ("linux.namespaces", [{"type": "pid", "path": "ns"}], "[0].path: 'ns' is not an absolute"),
    (
        "linux.namespaces",
        [{"type": "pid", "path": "/proc/self/ns/net"}],
        ": '/proc/self/ns/net' is not a pid",
    ),
    ("linux.memoryPolicy", {"nodes": "0"}, ".mode: it is missing"),
    ("linux.memoryPolicy", {"mode": "MPOL_BIND"}, ".nodes: MPOL_BIND needs some"),
    ("linux.memoryPolicy", {"mode": "MPOL_LOCAL", "nodes": "0"}, ".nodes: MPOL_LOCAL takes none"),
    ("linux.memoryPolicy", {"mode": "MPOL_BIND", "nodes": "0-9999"}, ".nodes: '0-9999' is not"),
    ("linux.memoryPolicy", {"mode": "MPOL_LOCAL", "flags": ["x"]}, ".flags[0]: 'x' is not"),
    ("linux.memoryPolicy", {"mode": "MPOL_BIND", "nodes": "8000"}, ": Invalid argument"),
    ("linux.netDevices", {"none": {}}, "['none']: there is no such interface"),
    ("linux.netDevices", {"lo": {}}, "['lo']: the container already has an interface 'lo'"),
    ("linux.netDevices", {"lo": {"name": "new"}}, "['lo']: cannot move it"),
    ("linux.netDevices", {"lo": {"name": "a%s"}}, "['lo']: 'a%s' cannot be the name"),
    ("linux.netDevices", {"lo": {"name": "a" * 16}}, f"['lo']: '{'a' * 16}' cannot be the name"),
    ("linux.uidMappings", SPARE_IDS, ": it needs a user namespace"),
    ("linux.timeOffsets", {"boottime": {"secs": 1}}, ": it needs a new time namespace"),
    ("linux.sysctl", {"vm.no_such": "1"}, "['vm/no_such']: it is in none of"),
    ("linux.sysctl", {"net/../vm/no_such": "1"}, "['net/../vm/no_such']: it is not the name"),
    ("linux.maskedPaths", ["proc"], "[0]: 'proc' is not an absolute path"),
    ("linux.readonlyPaths", ["proc"], "[0]: 'proc' is not an absolute path"),
    ("linux.rootfsPropagation", "wide", ": expected shared"),
    ("linux.cgroupsPath", "/a/../..", ": it must lead down"),
    ("linux.devices", [{"path": "/dev/x", "type": "c"}], "[0].major: it is missing"),
    ("linux.intelRdt", {"closID": "a"}, ": it is not supported"),
    ("linux.personality", {"domain": "LINUX", "flags": ["x"]}, ".flags: the specification"),
    ("linux.resources.cpu", {"quota": 1000, "burst": 2000}, ".burst: it is above the quota"),
    ("linux.resources.memory", {"limit": 2**30, "swap": 2**20}, ".swap: it includes memory"),
    ("linux.resources.memory.kernel", 2**30, ": Linux no longer"),
    ("linux.resources.cpu.cpus", "1000-1001", ": cannot write"),
    ("linux.resources.blockIO.weightDevice", [DEVICE], "[0].weight: it is missing"),
    ("linux.resources.rdma", {"mlx": {}}, "['mlx']: it needs hcaHandles or hcaObjects"),
    ("linux.resources.unified", {"fun.max": "1"}, "['fun.max']: this host cannot enforce it"),
    ("linux.resources.unified", {"../x.y": "1"}, "['../x.y']: expected one word"),
    ("linux.resources.devices", [{"allow": True, "access": "x"}], "[0].access: expected some"),
    (
        "linux.seccomp",
        seccomp() | {"defaultErrnoRet": 1},
        ".defaultErrnoRet: SCMP_ACT_ALLOW returns no",
    ),
    ("linux.seccomp", seccomp(action="SCMP_ACT_KILL", errnoRet=1), ".syscalls[0].errnoRet: "),
    ("linux.seccomp", seccomp(names=[]), ".syscalls[0].names: it must name"),
    ("linux.seccomp", seccomp(names=["no_such_call"]), ": the seccomp profile denies"),
    ("linux.seccomp", seccomp(args=[{"index": 6}]), ".syscalls[0].args[0].index: expected"),
    ("linux.seccomp", seccomp(action="SCMP_ACT_NOTIFY"), ".listenerPath: it is missing"),
    ("linux.seccomp", seccomp() | {"listenerMetadata": "x"}, ".listenerMetadata: it needs"),
    ("linux.seccomp", seccomp() | {"architectures": ["Z80"]}, ".architectures[0]: 'Z80' is not"),
]


def put(config, path, value):
    *parents, key = path.split(".")
    for parent in parents:
        config = config.setdefault(parent, {})
    config[key] = value


def test_an_invalid_value_is_named_by_its_path(oci, bundle):
    original = bundle.config
    for path, value, rest in INVALID:
        bundle.config = json.loads(json.dumps(original))
        put(bundle.config, path, value)
        assert f" {path}{rest}" in oci.refuses(bundle)


def test_broken_json_is_named_by_its_position(oci, bundle):
    (bundle.path / "config.json").write_text('{\n"ociVersion": oops}')
    assert re.search(
        "config.json: it is not JSON.*line 2", oci.refusal("run", "-b", bundle.path, "box")
    )


def test_a_config_that_is_not_utf8_is_refused_for_that(oci, bundle):
    (bundle.path / "config.json").write_text(json.dumps(bundle.config), encoding="utf-16")
    assert "saved as UTF-8" in oci.refusal("run", "-b", bundle.path, "box")


def test_unknown_properties_are_ignored(oci, bundle):
    for section in (bundle.config, bundle.process, bundle.linux, bundle.config["mounts"][0]):
        section["comExample"] = {"anything": [1]}
    bundle.config["annotations"] = {"org.example.unknown": "x"}
    done = oci.attempt("run", "-b", bundle.script("echo ran").save(), "box")
    assert (done.returncode, done.stdout, done.stderr) == (0, "ran\n", "")


@pytest.mark.parametrize("path", [None, "/proc/self/ns/{}"])
def test_what_would_change_the_callers_namespace_is_refused(oci, bundle, path):
    # Our network namespace is the tests' own, and the name is the one that is in force.
    bundle.config["hostname"] = socket.gethostname()
    bundle.namespace("uts", path and path.format("uts"))
    assert "hostname: it needs a uts namespace" in oci.refuses(bundle)
    del bundle.config["hostname"]
    bundle.namespace("network", path and path.format("net"))
    bundle.linux["sysctl"] = {"net.core.somaxconn": "77"}
    assert "would change the host" in oci.refuses(bundle)
    bundle.linux.update(sysctl={}, netDevices={"lo": {"name": "new"}})
    assert "netDevices: it needs a network namespace" in oci.refuses(bundle)


def test_a_user_namespace_needs_a_mount_namespace_and_the_users_id(oci, bundle):
    bundle.map_ids()
    bundle.namespace("mount", None)
    assert "a user namespace needs a mount namespace" in oci.refuses(bundle)
    bundle.linux["uidMappings"] = [SPARE_IDS[0] | {"containerID": 1}]
    assert "uidMappings: a new user namespace needs a mapping for the id" in oci.refuses(bundle)


@pytest.mark.parametrize(
    ("path", "sign"),
    [
        ("process.selinuxLabel", "/sys/fs/selinux/enforce"),
        ("linux.mountLabel", "/sys/fs/selinux/enforce"),
        ("process.apparmorProfile", "/proc/self/attr/apparmor"),
    ],
)
def test_a_label_that_the_host_cannot_apply_is_refused(oci, bundle, path, sign):
    if Path(sign).exists():
        pytest.skip("this host has that security module")
    put(bundle.config, path, "label")
    assert f"{path}: this host has no" in oci.refuses(bundle)


@pytest.mark.parametrize(
    ("mount", "cause"),
    [
        (("/mnt", "bind", "/no/such", "bind"), "mounting '/no/such' on '/mnt'"),
        (("/mnt", "nosuchfs", "x"), "use the filesystem nosuchfs"),
        (("/mnt", "tmpfs", "tmpfs", "colour=red"), "the option 'colour=red'"),
        (("/sys/firmware", "tmpfs", "tmpfs", "tmpcopyup"), "cannot be copied up"),
        (("/proc/sys", "tmpfs", "tmpfs"), "cannot be covered"),
    ],
)
def test_a_mount_that_cannot_be_made_is_refused(oci, bundle, mount, cause):
    bundle.mount(*mount)
    assert cause in oci.refuses(bundle)
