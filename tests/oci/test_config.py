"""What a config asks for, seen from inside. test_differential.py has the rest."""

import json
import os
import platform
import select
import socket
import subprocess
from pathlib import Path

import pytest

from harness import TIMEOUT, require_program, run
from oci import IN_GUEST, SPARE_IDS, interfaces_of, namespace_of, needs_root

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
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it has x86-64's numbers")


def namespaces_of(pid):
    return {kind: namespace_of(pid, file) for kind, file in KINDS.items()}


def mount_line(output, place):
    """The flags of the last mount there, its propagation, and its filesystem's options."""
    fields = [line.split() for line in output.splitlines() if line.split()[4] == place][-1]
    propagation = {field.partition(":")[0] for field in fields[6 : fields.index("-")]}
    return set(fields[5].split(",")), propagation, set(fields[-1].split(","))


def tmpfs(path, *options):
    run("mount", "--mkdir", "-t", "tmpfs", *options, "tmpfs", path)
    return path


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


# Options, and the flags, propagation and filesystem options that a tmpfs then has.
RW = {"rw", "relatime"}
OPTIONS = [
    ("defaults,silent,loud,iversion,noiversion", RW, set(), set()),
    ("ro,nosuid,nodev,noexec", {"ro", "nosuid", "nodev", "noexec", "relatime"}, set(), set()),
    ("ro,rw,nosuid,suid,nodev,dev,noexec,exec", RW, set(), set()),
    (
        "noatime,nodiratime,nosymfollow",
        {"rw", "noatime", "nodiratime", "nosymfollow"},
        set(),
        set(),
    ),
    ("noatime,atime,nodiratime,diratime,nosymfollow,symfollow", RW, set(), set()),
    ("strictatime", {"rw"}, set(), set()),
    ("strictatime,norelatime", {"rw"}, set(), set()),
    ("strictatime,nostrictatime", RW, set(), set()),
    ("noatime,relatime", RW, set(), set()),
    ("sync,dirsync,lazytime", RW, set(), {"sync", "dirsync", "lazytime"}),
    ("sync,async,lazytime,nolazytime,nomand", RW, set(), set()),
    ("shared", RW, {"shared"}, set()),
    ("rshared,private", RW, set(), set()),
    ("shared,rprivate", RW, set(), set()),
    ("unbindable", RW, {"unbindable"}, set()),
    ("runbindable", RW, {"unbindable"}, set()),
]


def test_each_mount_option_has_its_effect(oci, bundle):
    for index, (options, *_) in enumerate(OPTIONS):
        bundle.mount(f"mnt/{index}", "tmpfs", "tmpfs", *options.split(","))
    output = oci.run(bundle.script("cat /proc/self/mountinfo"))
    for index, (options, *wanted) in enumerate(OPTIONS):
        flags, propagation, of_filesystem = mount_line(output, f"/mnt/{index}")
        assert [flags, propagation, of_filesystem & {"sync", "dirsync", "lazytime"}] == wanted, (
            options
        )


def test_remount_changes_an_earlier_mount(oci, bundle):
    bundle.mount("/mnt", "tmpfs", "tmpfs", "size=1m")
    bundle.mount("/mnt", "tmpfs", "tmpfs", "remount", "ro", "size=2m")
    flags, _, of_filesystem = mount_line(oci.run(bundle.script("cat /proc/self/mountinfo")), "/mnt")
    assert "ro" in flags
    assert "size=2048k" in of_filesystem


def test_an_option_covers_the_mounts_below_only_if_it_is_recursive(oci, bundle, scratch):
    tmpfs(tmpfs(scratch / "top") / "below")
    for name, *options in (
        ["alone", "bind"],
        ["top", "rbind", "ro"],
        ["all", "rbind", "rro", "rnoexec", "rnoatime"],
    ):
        bundle.mount(f"/mnt/{name}", "none", scratch / "top", *options)
    output = oci.run(bundle.script("cat /proc/self/mountinfo"))
    assert "/mnt/alone/below" not in output
    assert [mount_line(output, place)[0] for place in ("/mnt/top", "/mnt/top/below")] == [
        {"ro", "relatime"},
        RW,
    ]
    assert mount_line(output, "/mnt/all/below")[0] == {"ro", "noexec", "noatime"}


@pytest.mark.parametrize(
    ("option", "arrives", "leaves"),
    [
        ("rprivate", False, False),
        ("slave", True, False),
        ("rslave", True, False),
        ("rshared", True, True),
    ],
)
def test_mount_events_propagate_as_asked(oci, bundle, scratch, option, arrives, leaves):
    run("mount", "--make-shared", scratch)
    volume = tmpfs(scratch / "volume", "--make-shared")
    bundle.mount("/mnt", "bind", volume, "rbind", option)
    bundle.linux["rootfsPropagation"] = "shared"
    bundle.grant("SYS_ADMIN")
    oci.start(bundle)
    tmpfs(volume / "from-host")
    oci.shell("mkdir /mnt/from-container && mount -t tmpfs tmpfs /mnt/from-container")
    assert ("from-host" in oci.shell("cat /proc/self/mountinfo")) == arrives
    ours = Path("/proc/self/mountinfo").read_text()
    assert ("from-container" in ours) == leaves
    assert str(bundle.rootfs) not in ours


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("private", set()),
        ("slave", {"master"}),
        ("shared", {"shared", "master"}),
        ("unbindable", {"unbindable"}),
    ],
)
def test_the_root_has_its_propagation(oci, bundle, scratch, name, wanted):
    run("mount", "--make-shared", scratch)
    bundle.linux["rootfsPropagation"] = name
    assert mount_line(oci.run(bundle.script("cat /proc/self/mountinfo")), "/")[1] == wanted


def test_a_bind_can_have_its_owners_mapped(oci, bundle, scratch):
    (scratch / "volume").mkdir()
    mapping = [{"containerID": 0, "hostID": 710001234, "size": 1}]
    bundle.mount(
        "/mnt",
        "bind",
        scratch / "volume",
        "bind",
        "idmap",
        uidMappings=mapping,
        gidMappings=mapping,
    )
    assert oci.run(bundle.script("stat -c %u:%g /mnt")) == "710001234:710001234\n"
    bundle.map_ids()
    bundle.mount("/tmp", "bind", scratch / "volume", "rbind", "ridmap")
    assert oci.run(bundle.script("stat -c %u /mnt /tmp /etc")).split() == ["1234", "0", "65534"]


def test_root_of_a_user_namespace_cannot_make_a_bind_writable(oci, bundle, scratch):
    (scratch / "volume").mkdir()
    os.chown(scratch / "volume", SPARE_IDS[0]["hostID"], -1)
    bundle.mount("/mnt", "bind", scratch / "volume", "bind", "ro")
    bundle.mount("/tmp", "tmpfs", "tmpfs", "ro")
    bundle.map_ids()
    bundle.grant("SYS_ADMIN")
    bundle.script(
        "for d in /tmp /mnt; do mount -o remount,bind,rw $d; touch $d/f; ls $d/*; done; true"
    )
    assert oci.run(bundle) == "/tmp/f\n"


def test_a_link_in_the_root_cannot_lead_a_mount_out_of_it(oci, bundle, scratch):
    (bundle.rootfs / "link").symlink_to(f"../../..{scratch}/outside")
    bundle.mount("/link/made", "tmpfs", "tmpfs")
    assert f" {scratch}/outside/made " in oci.run(bundle.script("cat /proc/self/mountinfo"))
    assert not (scratch / "outside").exists()


def test_a_listed_path_that_leads_to_the_root_takes_effect_or_is_refused(oci, bundle):
    (bundle.rootfs / "link").symlink_to("/")
    bundle.linux["readonlyPaths"].append("/link")
    oci.start(bundle)
    assert (
        oci.shell("probe open /etc/passwd w; probe open /proc/1/root/etc/passwd w") == "EROFS\n" * 2
    )
    assert oci.shell("cat /proc/self/mountinfo") == oci.shell("cat /proc/1/mountinfo")
    bundle.linux["maskedPaths"].append("/link")
    assert "cannot be masked" in oci.refuses(bundle)


def test_another_procfs_than_the_containers_can_be_covered(oci, bundle):
    bundle.mount("/mnt/proc", "proc", "proc")
    bundle.mount("/mnt/proc", "tmpfs", "tmpfs")
    assert oci.run(bundle.script("ls /mnt/proc")) == ""


def test_mount_data_is_read_as_mount_8_does(oci, bundle):
    bundle.mount("/mnt", "tmpfs", "tmpfs", 'size="1m",mode=700')
    assert {"size=1024k", "mode=700"} <= mount_line(
        oci.run(bundle.script("cat /proc/self/mountinfo")), "/mnt"
    )[2]


def test_an_overlay_can_have_a_long_list_of_layers(oci, bundle, scratch):
    if tuple(map(int, platform.release().split(".")[:2])) < (6, 8):
        pytest.skip("it needs Linux 6.8")
    layers = [scratch / (letter * 150) for letter in "ab"]
    for layer in layers:
        layer.mkdir()
        (layer / "file").write_text(layer.name[0])
    bundle.mount("/mnt", "overlay", "overlay", "lowerdir=" + ":".join(map(str, layers)))
    assert oci.run(bundle.script("cat /mnt/file")) == "a"


def test_no_node_is_made_in_a_dev_that_is_a_bind(oci, bundle, scratch):
    (scratch / "dev").mkdir()
    bundle.config["mounts"] = []
    bundle.mount("/dev", "bind", scratch / "dev", "rbind")
    bundle.linux["devices"] = [{"path": "/dev/extra", "type": "c", "major": 1, "minor": 3}]
    assert "/dev is a bind" in oci.refuses(bundle)
    assert list((scratch / "dev").iterdir()) == []


def test_a_device_cannot_replace_another_file(oci, bundle):
    bundle.linux["devices"] = [{"path": "/etc/passwd", "type": "c", "major": 1, "minor": 3}]
    assert "the device '/etc/passwd': another file is there" in oci.refuses(bundle)


def test_a_root_without_a_dev_mount_can_be_used_twice(oci, bundle):
    bundle.config["mounts"] = []
    for _ in range(2):
        assert oci.run(bundle.script("head -c 3 /dev/zero | wc -c")) == "3\n"


def skip_without_32_bit_calls(bundle):
    getpid = [bundle.rootfs / "bin/probe", "call-i386", "20", "0"]
    if subprocess.run(getpid, check=False).returncode != 0:
        pytest.skip("this kernel runs no 32-bit calls")


@on_x86
def test_seccomp_covers_the_listed_architectures_only(oci, bundle):
    rule = {"names": ["getpgid"], "action": "SCMP_ACT_ERRNO", "errnoRet": 33}
    bundle.script("probe call 121; probe call-i386 132 0; probe call-i386 20 0")
    skip_without_32_bit_calls(bundle)
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
    assert oci.run(bundle).split() == ["EDOM", "ENOSYS", "ENOSYS"]
    bundle.linux["seccomp"]["architectures"] = ["SCMP_ARCH_X86"]
    assert oci.run(bundle).split() == ["EDOM", "EDOM", "ok"]


@on_x86
def test_a_rule_for_a_socket_call_covers_socketcall_too(oci, bundle):
    skip_without_32_bit_calls(bundle)
    rule = {"names": ["socket"], "action": "SCMP_ACT_ERRNO"}
    bundle.linux["seccomp"] = {
        "defaultAction": "SCMP_ACT_ALLOW",
        "architectures": ["SCMP_ARCH_X86"],
        "syscalls": [
            rule | {"errnoRet": errno, "args": [{"index": 0, "op": "SCMP_CMP_EQ", "value": family}]}
            for family, errno in ((16, 33), (17, 34))
        ],
    }
    # socket for three families, then socketcall for socket and for bind.
    calls = ["359 16", "359 17", "359 9999", "102 1", "102 2"]
    seen = oci.run(bundle.script(";".join(f"probe call-i386 {call}" for call in calls))).split()
    by_rule = [error if error in {"EDOM", "ERANGE"} else "" for error in seen]
    assert by_rule == ["EDOM", "ERANGE", "", "EDOM", ""]


@pytest.mark.parametrize("no_new_privileges", [False, True])
def test_a_seccomp_profile_need_allow_none_of_the_runtimes_calls(oci, bundle, no_new_privileges):
    names = ["accept4", "capset", "dup3", "recvmsg", "sendmsg", "setgroups", "setresuid", "setsid"]
    rule = {"names": names, "action": "SCMP_ACT_KILL_PROCESS"}
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
    bundle.process["noNewPrivileges"] = no_new_privileges
    oci.start(bundle)
    assert oci.shell("grep -E '^(CapPrm|Seccomp):' /proc/1/status").split()[1::2] == [
        "0000000020000420",
        "2",
    ]


def test_a_seccomp_agent_gets_the_listener_and_the_state(oci, bundle, scratch):
    bundle.script("mkdir /tmp/a 2>/tmp/error").linux["seccomp"] = {
        "defaultAction": "SCMP_ACT_ALLOW",
        "listenerPath": str(scratch / "agent"),
        "listenerMetadata": "for you",
        "syscalls": [{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_NOTIFY"}],
    }
    assert "linux.seccomp.listenerPath: cannot connect" in oci.refusal(
        "run", "-b", bundle.save(), "once"
    )
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as agent:
        agent.bind(str(scratch / "agent"))
        agent.listen()
        pid = oci.start(bundle)
        with agent.accept()[0] as connection:
            text, (listener,), _, _ = socket.recv_fds(connection, 65536, 4)
            assert connection.recv(1) == b""
    message = json.loads(text)
    assert (message["fds"], message["pid"], message["metadata"]) == (["seccompFd"], pid, "for you")
    assert message["state"]["id"] == "box"
    assert select.select([listener], [], [], TIMEOUT)[0]
    assert oci.state()["status"] == "running"
    os.close(listener)  # Which the kernel takes for the answer ENOSYS.
    oci.await_stop()
    assert "not implemented" in (bundle.rootfs / "tmp/error").read_text()


@pytest.mark.skipif(
    not IN_GUEST, reason="it loads a profile into the kernel, so it runs in the guest"
)
def test_an_apparmor_profile_binds_every_process(oci, bundle):
    require_program("apparmor_parser")
    bundle.process["apparmorProfile"] = "hutch-test"
    assert "load that AppArmor profile" in oci.refuses(bundle)
    run("mount", "-t", "securityfs", "securityfs", "/sys/kernel/security")
    profile = "profile hutch-test flags=(attach_disconnected) { file, signal, deny /etc/passwd r, }"
    run("apparmor_parser", "--replace", "--skip-cache", input=profile)
    oci.start(bundle)
    assert (
        oci.shell("cat /proc/1/attr/current; probe open /etc/passwd r")
        == "hutch-test (enforce)\nEACCES\n"
    )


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


@pytest.mark.parametrize("user_namespace", [False, True])
def test_a_bind_of_the_bundle_does_not_hold_the_containers_mounts(oci, bundle, user_namespace):
    if user_namespace:
        bundle.map_ids()
    bundle.mount("/mnt", "bind", bundle.path, "rbind")
    listed = oci.run(bundle.script("cut -d ' ' -f 5 /proc/self/mountinfo")).split()
    assert [place for place in listed if place.startswith("/mnt")] == ["/mnt"]


def add_veth(name, peer):
    run("ip", "link", "add", name, "type", "veth", "peer", "name", peer)


@pytest.mark.parametrize("user_namespace", [False, True])
def test_a_net_device_can_be_named_by_a_template(oci, bundle, user_namespace):
    if user_namespace:
        bundle.map_ids()
    add_veth("any", "fixed")
    run("ip", "address", "add", "192.0.2.1", "peer", "192.0.2.9", "dev", "any")
    bundle.linux["netDevices"] = {"any": {"name": "net%d"}, "fixed": {"name": "net0"}}
    bundle.linux["sysctl"] = {"net.ipv4.conf.net1.arp_ignore": "2"}
    address = interfaces_of(oci.start(bundle))["net1"]["addr_info"][0]
    assert (address["local"], address["address"]) == ("192.0.2.1", "192.0.2.9")
    assert oci.shell("cat /proc/sys/net/ipv4/conf/net1/arp_ignore") == "2\n"


def test_net_devices_are_all_checked_first_and_never_moved_back(oci, bundle):
    owner = oci.start(bundle, "owner")
    bundle.namespace("network", f"/proc/{owner}/ns/net")
    add_veth("one", "two")
    bundle.linux["netDevices"] = {"one": {"name": "same"}, "two": {"name": "same"}}
    assert "already has an interface 'same'" in oci.refuses(bundle)
    assert {"one", "two"} <= interfaces_of(os.getpid()).keys()
    bundle.linux["netDevices"] = {"one": {}, "two": {}}
    oci.run(bundle.script("true"))
    assert {"one", "two"} <= interfaces_of(owner).keys()


def test_a_net_device_is_known_by_its_alternative_names(oci, bundle):
    long_name = "longer-than-any-main-name"
    add_veth("left", "right")
    run("ip", "link", "property", "add", "dev", "left", "altname", long_name, "altname", "port")
    run("ip", "link", "property", "add", "dev", "right", "altname", "other")
    bundle.linux["netDevices"] = {"left": {}, "right": {"name": "port"}}
    assert "already has an interface 'port'" in oci.refuses(bundle)
    bundle.linux["netDevices"] = {"left": {}, "port": {"name": "net0"}}
    assert "another of its names" in oci.refuses(bundle)
    bundle.linux["netDevices"] = {long_name: {}, "other": {"name": "net0"}}
    assert {"left", "net0"} <= interfaces_of(oci.start(bundle)).keys()


def test_a_root_that_is_out_of_reach_hides_the_hosts_files_too(oci, bundle, scratch):
    bundle.map_ids()
    scratch.chmod(0o700)
    oci.start(bundle)
    assert oci.shell("ls /../etc") == "passwd\n"
