"""Corners in which runtimes tend to differ, under hutch-oci, runc and crun.

Each test runs under all three. Where they differ it says how, and docs/oci-conformance.md says why.
"""

import json
import os
import platform
import pty
import select
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from harness import KERNEL, TIMEOUT, eventually, run
from oci import PURE_V2, Bundle, cgroup_file, cgroup_value, interfaces_of, namespace_of, needs_root

pytestmark = needs_root

#: Debian 12's libseccomp does not know this call.
MSEAL = 462
#: crun can die of SIGPIPE if a hook ends without this.
READ_STATE = "/bin/cat >/dev/null"


@pytest.fixture
def bundle(bundle):
    del bundle.linux["resources"]  # This build of crun has no eBPF, which device rules need on v2.
    return bundle


def outcome(runtime, bundle, *flags, **options):
    """The container's output, or None if the runtime refused it."""
    done = runtime.attempt("run", "--bundle", bundle.save(), *flags, "once", **options)
    return done.stdout if done.returncode == 0 else None


def has_ended(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    return True


@pytest.mark.parametrize("user_namespace", [False, True])
def test_mounts_are_listed_in_the_configs_order(runtime, bundle, user_namespace):
    for name in ("a", "b", "c"):
        (bundle.rootfs / "mnt" / name).mkdir()
    (bundle.path / "volume/inner").mkdir(parents=True)
    if user_namespace:
        bundle.map_ids()
    bundle.config["mounts"].pop()  # The cgroups, which each runtime shows in its own way.
    bundle.mount("/mnt/a", "tmpfs", "tmpfs")
    bundle.mount("/mnt/b", "bind", bundle.path / "volume", "rbind")
    bundle.mount("/mnt/c", "tmpfs", "tmpfs")
    bundle.mount("/mnt/a/file", "bind", bundle.rootfs / "etc/passwd", "bind")
    bundle.mount("/mnt/b/inner", "tmpfs", "tmpfs")
    wanted = ["/", *(mount["destination"] for mount in bundle.config["mounts"])]
    listed = runtime.run(bundle.script("cut -d ' ' -f 5 /proc/self/mountinfo")).split()
    assert [place for place in listed if place in wanted] == wanted


def test_a_config_without_namespaces_inherits_them_all(runtime, bundle):
    del bundle.linux["namespaces"], bundle.config["hostname"]
    bundle.linux.update(maskedPaths=[], readonlyPaths=[])
    bundle.config["mounts"] = bundle.config["mounts"][:3]
    pid = runtime.start(bundle)
    for kind in ("cgroup", "ipc", "mnt", "net", "pid", "user", "uts"):
        assert namespace_of(pid, kind) == namespace_of("self", kind)
    assert [file.name for file in Path(f"/proc/{pid}/root/etc").iterdir()] == ["passwd"]


def test_a_bind_on_the_root_replaces_it(runtime, bundle, scratch):
    other = Bundle(scratch / "other").rootfs
    (other / "name").write_text("other\n")
    bundle.mount("/", "bind", other, "rbind")
    bundle.config["mounts"].insert(0, bundle.config["mounts"].pop())
    bundle.config["root"]["readonly"] = True
    bundle.script("cat /name /../name /proc/1/comm; probe open /name w; true")
    assert outcome(runtime, bundle) == runtime.choose(
        "other\nother\nsh\nEROFS\n", runc=None, crun="other\nother\nsh\nok\n"
    )


@pytest.mark.parametrize(
    ("target", "place"),
    [("/mnt", "/mnt"), ("../../../../mnt", "/mnt"), ("/", ""), ("/missing/too", "/missing/too")],
)
def test_a_destination_follows_links_within_the_root(runtime, bundle, target, place):
    (bundle.rootfs / "etc/link").symlink_to(target)
    bundle.mount("/etc/link/below", "tmpfs", "marked")
    bundle.script("grep marked /proc/self/mountinfo | cut -d ' ' -f 5")
    refused = runtime.name == "crun" and "missing" in target
    assert outcome(runtime, bundle) == (None if refused else f"{place}/below\n")


@pytest.mark.parametrize("target", ["/", "/proc/sys", "link"])
def test_a_link_cannot_lead_a_mount_to_the_root_or_into_proc(runtime, bundle, scratch, target):
    (bundle.rootfs / "link").symlink_to(target)
    bundle.mount("/link", "bind", Bundle(scratch / "other").rootfs, "rbind")
    allowed = runtime.name == "crun" and target == "/proc/sys"
    assert outcome(runtime, bundle.script("echo ran")) == ("ran\n" if allowed else None)


def test_the_last_of_a_repeated_variable_counts(runtime, bundle):
    bundle.process["env"] = ["PATH=/none", "A=1", "HOME=/first", "A=2", "PATH=/bin", "HOME=/last"]
    bundle.process["args"] = ["env"]
    assert sorted(runtime.run(bundle).split()) == ["A=2", "HOME=/last", "PATH=/bin"]
    bundle.process["args"] = ["sleep", "3600"]
    runtime.start(bundle)
    seen = runtime("exec", "-e", "A=3", "-e", "A=4", "box", "/bin/env").split()
    assert [each for each in seen if each.startswith("A=")] == ["A=4"]


def test_a_created_container_holds_only_what_it_needs_to_start(runtime, bundle):
    bundle.mount("/mnt", "bind", bundle.path, "bind")
    read, write = os.pipe()
    runtime("create", "--bundle", bundle.save(), "box", pass_fds=[write])
    os.close(write)
    hung_up = select.select([read], [], [], 0)[0] == [read]
    os.close(read)
    held = Path(f"/proc/{runtime.state()['pid']}/fd")
    assert hung_up == runtime.choose(True, crun=False)
    if runtime.name == "hutch-oci":
        assert [fd.readlink().name[:6] for fd in held.iterdir() if int(fd.name) > 2] == [
            "socket"
        ] * 2


@pytest.mark.parametrize("verb", ["run", "exec"])
def test_a_gap_in_the_preserved_descriptors_stays_closed(runtime, bundle, scratch, verb):
    script = "ls /proc/$$/fd; cat <&5; true"
    if verb == "exec":
        runtime.start(bundle)
        words = ["box", "sh", "-c", script]
    else:
        words = ["--bundle", bundle.script(script).save(), "box"]
    (scratch / "given").write_text("given\n")
    opener = ["sh", "-c", f'exec "$@" 5<{scratch}/given', "sh"]
    command = [*opener, *runtime.command, verb, "--preserve-fds", "8", *words]
    done = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    assert done.stdout.split() == runtime.choose(["0", "1", "2", "5", "given"], runc=[])


@pytest.mark.parametrize("given", [None, [], ["GIVEN=hook"]])
def test_a_hooks_directory_and_environment(runtime, bundle, scratch, given):
    def noting(moment):
        root = "" if moment == "startContainer" else bundle.rootfs
        script = f"{READ_STATE}; echo {moment} $(pwd -P) ${{GIVEN-none}} >>{root}/tmp/notes"
        hook = {"path": "/bin/sh", "args": ["sh", "-c", script]}
        return hook if given is None else hook | {"env": given}

    outside = "caller" if given is None else "hook" if given else "none"
    own = "hook" if given else "none"
    wanted = {
        "prestart": (bundle.path, outside),
        "createRuntime": (bundle.path, outside),
        "createContainer": runtime.choose(
            (bundle.rootfs, outside), runc=(bundle.rootfs, own), crun=(bundle.path, outside)
        ),
        "startContainer": (
            Path("/tmp"),
            "process" if given is None or (not given and runtime.name == "runc") else own,
        ),
        "poststart": (bundle.path, outside),
        "poststop": (runtime.choose(bundle.path, runc=scratch), outside),
    }
    bundle.config["hooks"] = {moment: [noting(moment)] for moment in wanted}
    bundle.process["env"].append("GIVEN=process")
    bundle.process["cwd"] = "/tmp"
    caller = {"cwd": scratch, "env": os.environ | {"GIVEN": "caller"}}
    runtime("create", "--bundle", bundle.save(), "box", **caller)
    runtime("start", "box", **caller)
    notes = bundle.rootfs / "tmp/notes"
    eventually(lambda: "startContainer" in notes.read_text())
    runtime("delete", "--force", "box", **caller)
    lines = map(str.split, notes.read_text().splitlines())
    assert {moment: (Path(directory), value) for moment, directory, value in lines} == wanted


@pytest.mark.parametrize("annotated", [False, True])
def test_the_callers_groups_are_kept_only_on_request(runtime, bundle, annotated):
    if annotated:
        bundle.config["annotations"] = {"run.oci.keep_original_groups": "1"}
    bundle.process["user"] = {"uid": 1000, "gid": 1000}
    runtime("run", "--detach", "--bundle", bundle.save(), "box", extra_groups=[77])
    first = Path(f"/proc/{runtime.state()['pid']}/status").read_text()
    second = runtime("exec", "box", "cat", "/proc/self/status", extra_groups=[77])
    kept = annotated and runtime.name != "runc"
    assert ["Groups:\t77" in status for status in (first, second)] == [kept, kept]


def test_a_user_namespace_need_not_map_root(runtime, bundle):
    bundle.map_ids()
    only_user = [{"containerID": 1000, "hostID": 710001000, "size": 1}]
    bundle.linux.update(uidMappings=only_user, gidMappings=only_user)
    bundle.process["user"] = {"uid": 1000, "gid": 1000}
    bundle.config["mounts"][2]["options"].remove("gid=5")
    if runtime.name == "runc":
        assert outcome(runtime, bundle.script("true")) is None
        return
    pid = runtime.start(bundle)
    assert "Uid:\t710001000\t" in Path(f"/proc/{pid}/status").read_text()
    seen = runtime.shell("id -u; id -g; grep CapEff /proc/self/status")
    assert seen.split() == ["1000", "1000", "CapEff:", "0" * 16]


@pytest.mark.parametrize("signal", ["TERM", "KILL"])
def test_kill_in_the_hosts_pid_namespace(runtime, bundle, signal):
    bundle.namespace("pid", None)
    note = bundle.rootfs / "tmp/other"
    first = runtime.start(bundle.script("sleep 3600 & echo $! >/tmp/other; exec sleep 3600"))
    eventually(lambda: note.exists() and note.read_text())
    other = int(note.read_text())
    runtime("kill", "box", signal)
    eventually(lambda: has_ended(first))
    if signal == "KILL" and runtime.name != "crun":
        eventually(lambda: has_ended(other))
    else:
        assert not has_ended(other)
    runtime("delete", "box")
    eventually(lambda: has_ended(other))


def test_list_with_a_missing_root(runtime):
    done = runtime.attempt("list", "--format", "json")
    assert (done.returncode, "".join(done.stdout.split())) == runtime.choose(
        (0, "[]"), runc=(1, "")
    )
    assert runtime.root.exists() == runtime.choose(False, crun=True)


@contextmanager
def frozen_from_outside(pid, levels_up=0):
    own = cgroup_file(pid, "freezer.state", "cgroup.freeze")
    switch = own.parents[levels_up] / own.name
    frozen, thawed = ("1", "0") if PURE_V2 else ("FROZEN", "THAWED")
    switch.write_text(frozen)
    try:
        report, sign = (own.with_name("cgroup.events"), "frozen 1") if PURE_V2 else (own, frozen)
        eventually(lambda: sign in report.read_text())
        yield
    finally:
        with suppress(FileNotFoundError):
            switch.write_text(thawed)


def test_a_cgroup_that_is_frozen_from_outside_is_a_pause(runtime, bundle):
    pid = runtime.start(bundle)
    with frozen_from_outside(pid):
        assert runtime.state()["status"] == "paused"
        assert "paused" in runtime.refusal("exec", "box", "true")
        runtime("resume", "box")
        assert runtime.shell("echo ran") == "ran\n"
    with frozen_from_outside(pid):
        runtime("delete", "--force", "box")
        eventually(lambda: has_ended(pid))


def test_sigkill_ends_a_container_that_is_frozen_from_outside(runtime, bundle):
    pid = runtime.start(bundle)
    with frozen_from_outside(pid):
        runtime("kill", "box", "KILL")
        if runtime.name == "crun" and not PURE_V2:
            assert not has_ended(pid)
        else:
            runtime.await_stop()


def test_a_frozen_cgroup_above_a_container(runtime, bundle):
    bundle.linux["cgroupsPath"] = f"/frozen-{runtime.name}/box"
    with frozen_from_outside(runtime.start(bundle), levels_up=1):
        if runtime.name != "hutch-oci":
            sees_it = runtime.name == "crun" and not PURE_V2
            assert runtime.state()["status"] == ("paused" if sees_it else "running")
            return
        assert runtime.state()["status"] == "paused"
        assert "a cgroup above it is frozen" in runtime.refusal("resume", "box")
        bundle.linux["cgroupsPath"] += "2"
        assert "is frozen" in runtime.refuses(bundle)


@pytest.mark.parametrize("name", ["no_such_call", "mseal"])
def test_an_unknown_call_in_a_deny_list(runtime, bundle, name):
    rule = {"names": [name, "getsid"], "action": "SCMP_ACT_ERRNO", "errnoRet": 33}
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
    getsid = {"x86_64": 124, "aarch64": 156}[platform.machine()]
    seen = outcome(runtime, bundle.script(f"probe call {getsid}; probe call {MSEAL}"))
    if name == "mseal":
        assert seen == "EDOM\nEDOM\n"
    else:
        assert (seen and seen.split()[0]) == runtime.choose(None, runc="EDOM", crun="EDOM")


@pytest.mark.parametrize("to", ["pipe", "terminal"])
def test_line_ends_on_a_terminal(runtime, bundle, to):
    # The command waits, since a peer need not pass on the output of one that ends at once.
    bundle.script("echo a; read line").process["terminal"] = True
    master, slave = pty.openpty()
    command = [*runtime.command, "run", "--bundle", bundle.save(), "box"]
    output = slave if to == "terminal" else subprocess.PIPE
    with subprocess.Popen(command, stdin=slave, stdout=output) as process:
        source = process.stdout.fileno() if process.stdout else master
        seen = b""
        try:
            while not seen.endswith(b"\n") and select.select([source], [], [], TIMEOUT)[0]:
                seen += (piece := os.read(source, 100))
                assert piece, seen
            os.write(master, b"\n")
            assert process.wait(TIMEOUT) == 0
        finally:
            process.kill()
    os.close(master)
    os.close(slave)
    assert seen == (b"a\n" if (runtime.name, to) == ("runc", "pipe") else b"a\r\n")


@pytest.mark.parametrize("version", ["1.2.1", "1.3.0"])
def test_a_pids_limit_of_zero(runtime, bundle, version):
    bundle.config["ociVersion"] = version
    bundle.limit(pids={"limit": 0})
    wanted = runtime.choose("0" if version == "1.3.0" else "max", runc="1", crun="max")
    assert cgroup_value(runtime.start(bundle), "pids.max", "pids.max") == wanted


def test_a_poststart_hook_that_fails_is_an_error(runtime, bundle):
    hook = {"path": "/bin/sh", "args": ["sh", "-c", f"{READ_STATE}; exit 1"]}
    bundle.config["hooks"] = {"poststart": [hook]}
    if runtime.name == "runc":  # It runs these hooks too early.
        runtime.refusal("create", "--bundle", bundle.save(), "box")
    else:
        pid = runtime.create(bundle)
        runtime.refusal("start", "box")
        eventually(lambda: has_ended(pid))
    assert runtime("list", "--quiet") == ""


def test_the_callers_affinity_is_not_inherited(runtime, bundle, scratch):
    ours = os.sched_getaffinity(0)
    if len(ours) < 2:
        pytest.skip("it needs two processors")
    one = min(ours)
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, {one})}
    runtime("run", "--detach", "--bundle", bundle.save(), "box", **pinned)
    seen = [os.sched_getaffinity(runtime.state()["pid"])]
    for affinity in (None, {"initial": str(one)}, {"final": str(max(ours))}):
        process = {"args": ["/bin/sleep", "3600"], "cwd": "/", "user": {"uid": 0, "gid": 0}}
        (scratch / "process").write_text(
            json.dumps(process | ({"execCPUAffinity": affinity} if affinity else {}))
        )
        flags = ["--process", scratch / "process", "--detach", "--pid-file", scratch / "pid"]
        runtime("exec", *flags, "box", **pinned)
        seen.append(os.sched_getaffinity(int((scratch / "pid").read_text())))
    # Before Linux 6.2, a process gets all of its cpuset if its new cgroup has that controller.
    is_old = KERNEL < (6, 2)
    assert seen.pop(2) in ([{one}, ours] if is_old else [{one}])
    assert seen == [ours, ours, {max(ours)}]


@pytest.mark.parametrize(
    ("policy", "shown"),
    [
        ({"mode": "MPOL_INTERLEAVE", "nodes": "0"}, "interleave:0"),
        ({"mode": "MPOL_BIND", "nodes": "0,63", "flags": ["MPOL_F_STATIC_NODES"]}, "bind=static:0"),
        ({"mode": "MPOL_LOCAL"}, "local"),
    ],
)
def test_a_memory_policy_holds_for_every_process(runtime, bundle, policy, shown):
    if not Path("/proc/self/numa_maps").exists():
        pytest.skip("this kernel has no NUMA")
    bundle.linux["memoryPolicy"] = policy
    first = runtime.run(bundle.script("cat /proc/self/numa_maps"))
    runtime.start(bundle.script("sleep 3600"))
    assert first.split()[1] == shown
    later = runtime.shell("cat /proc/self/numa_maps")
    assert later.split()[1] == runtime.choose(shown, crun="default")


def test_net_devices_move_in_with_their_lasting_addresses(runtime, bundle):
    near, far = (f"{runtime.name[:4]}-{end}" for end in ("near", "far"))
    for command in (
        f"link add {near} mtu 1400 type veth peer name {far}",
        f"address add 192.0.2.1/24 dev {near}",
        f"address add 2001:db8::1/64 dev {near} nodad",
        f"address add 192.0.2.2/24 dev {near} valid_lft 900 preferred_lft 900",
        f"address add 198.51.100.1/24 dev {near} scope link",
    ):
        run("ip", *command.split())
    bundle.linux["netDevices"] = {near: {"name": "net0"}, far: {}}
    interfaces = interfaces_of(runtime.start(bundle))
    assert {name for name, link in interfaces.items() if "UP" in link["flags"]} == {
        "lo",
        "net0",
        far,
    }
    assert interfaces["net0"]["mtu"] == 1400
    assert [
        f"{address['local']}/{address['prefixlen']}"
        for address in interfaces["net0"]["addr_info"]
        if not address["local"].startswith("fe80:")
    ] == ["192.0.2.1/24", "2001:db8::1/64"]
