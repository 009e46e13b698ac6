"""Real engines, with hutch-oci as their runtime. docs/testing.md says on which hosts these run."""

import json
import os
import pty
from pathlib import Path

import pytest

import engines
from engines import IMAGE
from harness import eventually, require_program
from oci import (
    HUTCH_OCI,
    IS_ROOT,
    PURE_V2,
    UNDER_SYSTEMD,
    cgroup_value,
    namespace_of,
    scratch_directory,
)

MIB = 1 << 20
LIMITS = (
    "cd /sys/fs/cgroup; cat memory.max pids.max; cut -d' ' -f1 cpu.max"
    if PURE_V2
    else "cd /sys/fs/cgroup; cat memory/memory.limit_in_bytes pids/pids.max cpu/cpu.cfs_quota_us"
)
HOG = "dd if=/dev/zero of=/dev/null bs=128M count=1"
SERVE = ["sh", "-c", "trap 'exit 5' TERM; echo ready; sleep 3600 & wait"]
NAMESPACES = "for kind in ipc net pid uts mnt; do readlink /proc/self/ns/$kind; done"

needs_cgroups = pytest.mark.skipif(
    not (IS_ROOT or UNDER_SYSTEMD), reason="rootless podman has cgroups only under systemd"
)


@pytest.fixture(scope="module")
def home():
    with scratch_directory() as path:
        engines.save_image(path)
        yield path


@pytest.fixture(scope="module", params=["podman", "docker"] if IS_ROOT else ["podman"])
def started_engine(request, home):
    require_program(request.param)
    (home / request.param).mkdir()
    with getattr(engines, request.param)(home / request.param) as client:
        client("load", "--quiet", "--input", home / "image.tar")
        yield client


@pytest.fixture
def engine(started_engine):
    yield started_engine
    if names := started_engine("ps", "--all", "--quiet").split():
        started_engine.attempt("kill", *names)
        started_engine("rm", "--force", *names)


def serve(engine, *flags):
    engine("run", "--detach", "--name", "box", "--network", "none", *flags, IMAGE, *SERVE)
    eventually(lambda: "ready" in engine("logs", "box"))


def inspect(engine):
    return json.loads(engine("inspect", "box"))[0]


def test_run_has_streams_a_user_and_the_engines_policy(engine, home):
    script = (
        "cat; id -u; cat /volume/given; grep Seccomp: /proc/self/status; touch /new /run/new 2>&1"
    )
    (home / "given").write_text("from the host\n")
    flags = [
        "--user",
        "1234",
        "--read-only",
        "--tmpfs",
        "/run:mode=777",
        "-v",
        f"{home}/given:/volume/given:ro",
    ]
    output = engine(
        "run", "--rm", "-i", *flags, IMAGE, "sh", "-c", script + "; true", input="typed\n"
    )
    assert output.splitlines() == [
        "typed",
        "1234",
        "from the host",
        "Seccomp:\t2",
        "touch: /new: Read-only file system",
    ]


def test_exit_codes(engine):
    commands = {("sh", "-c", "exit 42"): 42, ("missing",): 127, ("/etc/passwd",): 126}
    assert {
        each: engine.attempt("run", "--rm", IMAGE, *each).returncode for each in commands
    } == commands


def test_terminal(engine):
    assert engine("run", "--rm", "--tty", IMAGE, "tty").strip() == "/dev/pts/0"


def test_exec_and_stop(engine):
    serve(engine, "--hostname", "named")
    assert "hutch" in {inspect(engine).get("OCIRuntime"), inspect(engine)["HostConfig"]["Runtime"]}
    assert (
        engine("exec", "-i", "--user", "7", "box", "sh", "-c", "cat; id -u; hostname", input="a\n")
        == "a\n7\nnamed\n"
    )
    assert engine("exec", "--tty", "box", "tty").strip() == "/dev/pts/0"
    assert engine.attempt("exec", "box", "sh", "-c", "exit 3").returncode == 3
    engine("stop", "--time", "3600", "box")
    assert inspect(engine)["State"]["ExitCode"] == 5
    engine("start", "box")
    engine("kill", "box")
    assert engine("wait", "box") == "137\n"


@needs_cgroups
def test_limits_update_and_pause(engine):
    serve(engine, "--memory", "48m", "--memory-swap", "48m", "--cpus", "0.5", "--pids-limit", "40")
    assert engine("exec", "box", "sh", "-c", LIMITS).split() == [str(48 * MIB), "40", "50000"]
    assert engine.attempt("exec", "box", "sh", "-c", HOG).returncode == 137
    engine("update", "--memory", "64m", "--memory-swap", "64m", "box")
    assert engine("exec", "box", "sh", "-c", LIMITS).split()[0] == str(64 * MIB)
    assert "sleep 3600" in engine("top", "box")
    engine("pause", "box")
    assert is_frozen(inspect(engine)["State"]["Pid"])
    engine("unpause", "box")
    assert not is_frozen(inspect(engine)["State"]["Pid"])


def is_frozen(pid):
    path = Path(f"/proc/{pid}/cgroup").read_text().partition("0::")[2].strip()
    return (
        "frozen 1"
        in Path(f"/sys/fs/cgroup{'' if PURE_V2 else '/unified'}{path}/cgroup.events").read_text()
    )


def test_a_pod_shares_namespaces(engine):
    if "podman" in engine.command:
        engine("pod", "create", "--name", "pod", "--share", "ipc,net,pid,uts", "--network", "none")
        engine("run", "--detach", "--name", "box", "--pod", "pod", IMAGE, *SERVE)
        flags, wanted = ["--pod", "pod"], [True, True, True, True, False]
    else:
        serve(engine, "--ipc", "shareable")
        flags = [f"--{kind}=container:box" for kind in ("ipc", "network", "pid")]
        wanted = [True, True, True, False, False]
    first = engine("exec", "box", "sh", "-c", NAMESPACES).split()
    second = engine("run", "--rm", *flags, IMAGE, "sh", "-c", NAMESPACES).split()
    assert [a == b for a, b in zip(first, second, strict=True)] == wanted
    assert namespace_of("self", "pid") not in first
    if "podman" in engine.command:
        engine("pod", "rm", "--force", "--time", "0", "pod")


def test_privileged_and_host_namespaces(engine):
    flags = ["--privileged", "--pid", "host", "--uts", "host", "--network", "host"]
    assert engine(
        "run", "--rm", *flags, IMAGE, "readlink", "/proc/self/ns/pid"
    ).strip() == namespace_of("self", "pid")


class Ctr:
    def __init__(self, client):
        self.client = client

    def run(self, name, *flags):
        """The words up to the command."""
        cgroup = ["--runc-systemd-cgroup", "--cgroup", f"system.slice:ctr:{name}"]
        runtime = ["--runc-binary", HUTCH_OCI, *(cgroup if UNDER_SYSTEMD else [])]
        return ["run", *runtime, "--snapshotter", "native", "--seccomp", *flags, IMAGE, name]

    def task(self):
        """The pid and the status of `box`."""
        return self.client("task", "list").splitlines()[1].split()[1:]


@pytest.fixture(scope="module")
def ctr(home):
    if not IS_ROOT:
        pytest.skip("it runs as root")
    require_program("containerd")
    with engines.containerd(home) as client:
        client("image", "import", "--snapshotter", "native", home / "image.tar")
        yield Ctr(client)
        for name in client("task", "list", "--quiet").split():
            client("task", "delete", "--force", name)


def test_containerd_runs_with_streams_a_terminal_and_exit_codes(ctr):
    done = ctr.client.attempt(
        *ctr.run("once", "--rm"), "sh", "-c", "echo out; echo err >&2; exit 42"
    )
    assert (done.returncode, done.stdout, done.stderr) == (42, "out\n", "err\n")
    assert (
        "executable file not found"
        in ctr.client.attempt(*ctr.run("missing", "--rm"), "missing").stderr
    )
    master, terminal = pty.openpty()
    ctr.client(*ctr.run("terminal", "--rm", "--tty"), "sh", "-c", "tty | grep pts", stdin=terminal)
    os.close(terminal)
    os.close(master)


def test_containerd_execs_limits_pauses_shares_and_stops(ctr):
    client = ctr.client
    flags = ["--detach", "--memory-limit", str(48 * MIB), "--cpus", "0.5"]
    client(*ctr.run("box", *flags), *SERVE)
    pid, _ = ctr.task()
    assert cgroup_value(pid, "memory.limit_in_bytes", "memory.max") == str(48 * MIB)
    execute = ["task", "exec", "--exec-id", "one", "box", "sh", "-c"]
    assert client.attempt(*execute, "exit 3").returncode == 3
    assert pid in client("task", "ps", "box").split()

    shared = [
        f"--with-ns={kind}:/proc/{pid}/ns/{kind[:3]}" for kind in ("ipc", "network", "pid", "uts")
    ]
    second = client(*ctr.run("second", "--rm", *shared), "sh", "-c", NAMESPACES).split()
    assert second[:4] == client(*execute, NAMESPACES).split()[:4]

    client("task", "pause", "box")
    assert is_frozen(pid)
    client("task", "resume", "box")
    client("task", "kill", "box")
    eventually(lambda: ctr.task()[1] == "STOPPED")
    assert "exit code 5" in client.attempt("task", "delete", "box").stderr
