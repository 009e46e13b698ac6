"""The flags for a sandbox's processes and namespaces."""

import os
import select
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from crafted import compile_program, load_image, program
from harness import (
    ROOTLESS,
    TIMEOUT,
    eventually,
    needs_cgroups,
    needs_many_ids,
    needs_root,
    output_of,
)
from hutch import Error, SandboxConfig, SandboxFactory, load_config
from hutch_cli import attempt, background, hutch, inside, inspect, once, refusal, start
from service_commands import await_log

pytestmark = [pytest.mark.rootless, pytest.mark.usefixtures("small_image")]

WAIT = "echo ready; while :; do sleep 3600 & wait; done"


def has_ended(pidfd):
    ended = select.select([pidfd], [], [], TIMEOUT)[0]
    os.close(pidfd)
    return bool(ended)


def watchdogs_of(supervisor):
    # A health check may end at any moment, and grep passes over it then.
    children = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split()
    files = [f"/proc/{pid}/comm" for pid in children]
    found = subprocess.run(
        ["grep", "-ls", "hutch-watchdog", *files], capture_output=True, text=True, check=False
    )
    return [int(file.split("/")[2]) for file in found.stdout.split()]


def namespace_of(kind):
    return str(Path(f"/proc/self/ns/{kind}").readlink())


def test_without_the_init_the_command_is_pid_1():
    assert once("small", "echo $$", "--init=false") == "1"
    assert once("small", "echo $$") == once("small", "echo $$", "--init") == "2"
    assert once("small", "tty; echo $$ >/dev/tty", "--init=false", "-t").split() == [
        "/dev/pts/0",
        "1",
    ]


def test_without_the_init_statuses_are_the_commands():
    assert attempt("run", "--rm", "--init=false", "small", "sh", "-c", "exit 7").returncode == 7
    assert "missing" in refusal("run", "--rm", "--init=false", "small", "missing", status=127)
    load_image("garbled", [program("garbled", "no program")])
    assert "format" in refusal("run", "--rm", "--init=false", "garbled", "/garbled", status=126)


def test_without_the_init_exec_kill_and_stop_work():
    start(
        "box",
        "small",
        "--init=false",
        script=f"trap 'echo got USR1' USR1; trap 'exit 5' TERM; {WAIT}",
    )
    await_log("ready")
    assert inside("box", "cat /proc/1/comm") == "sh"
    assert attempt("exec", "box", "sh", "-c", "exit 3").returncode == 3
    hutch("kill", "-s", "USR1", "box")
    await_log("got USR1")
    hutch("stop", "-t", "3600", "box")
    assert hutch("wait", "box") == "5"

    hutch("start", "box")
    hutch("kill", "box")
    assert hutch("wait", "box") == "137"


def test_a_pid_1_that_ignores_the_stop_signal_is_killed():
    start("box", "small", "--init=false")
    hutch("stop", "-t", "1", "box")
    assert hutch("wait", "box") == "137"


@pytest.mark.parametrize("victim", ["hutch-supervisor", "hutch-watchdog"])
def test_without_the_init_it_dies_with_its_helpers(victim, tmp_path):
    stubborn = """#include <sys/prctl.h>
        #include <unistd.h>
        int main() { prctl(PR_SET_PDEATHSIG, 0); write(1, "ready", 5); pause(); }"""
    load_image("stubborn", [program("stubborn", compile_program(tmp_path, stubborn))])
    hutch("run", "-d", "--name=box", "--init=false", "stubborn", "/stubborn")
    await_log("ready")
    state = inspect("box")["state"]
    [watchdog] = watchdogs_of(state["supervisor_pid"])
    pidfds = [os.pidfd_open(pid) for pid in (state["pid"], watchdog)]
    os.kill(watchdog if victim == "hutch-watchdog" else state["supervisor_pid"], signal.SIGKILL)
    # No command runs meanwhile, since one would clean up.
    assert all(map(has_ended, pidfds))
    assert hutch("wait", "box") == "137"


@pytest.mark.parametrize("flag", ["--init", "--init=false"])
def test_a_command_that_asks_to_be_traced_keeps_its_status(flag, tmp_path):
    traced = """#include <signal.h>
        #include <sys/ptrace.h>
        int main() { ptrace(PTRACE_TRACEME, 0, 0, 0); raise(SIGWINCH); return 9; }"""
    load_image("traced", [program("traced", compile_program(tmp_path, traced))])
    assert attempt("run", "--rm", flag, "traced", "/traced").returncode == 9


def test_ulimits_bind_every_command():
    flags = ["--ulimit=nofile=50", "--ulimit=nofile=100:200", "--ulimit=core=0", "--ulimit=cpu=-1"]
    script = "ulimit -Sn; ulimit -Hn; ulimit -Hc; ulimit -t"
    start("box", "small", *flags)
    assert once("small", script, *flags) == inside("box", script) == "100\n200\n0\nunlimited"
    assert {"name": "cpu", "soft": -1, "hard": -1} in inspect("box")["ulimits"]


def test_a_ulimit_that_the_host_cannot_give_is_named():
    assert "RLIMIT_NOFILE" in refusal("run", "--ulimit=nofile=-1", "small", "true")


def test_sysctls_change_the_sandbox_alone():
    files = [Path("/proc/sys/net/core/somaxconn"), Path("/proc/sys/fs/mqueue/msg_max")]
    before = [file.read_text() for file in files]
    flags = ["--sysctl=net.core.somaxconn=77", "--sysctl=fs.mqueue.msg_max=33"]
    assert once("small", f"cat {files[0]} {files[1]}", *flags) == "77\n33"
    assert [file.read_text() for file in files] == before
    ping = "cat /proc/sys/net/ipv4/ping_group_range"
    assert once("small", ping, "--sysctl=net.ipv4.ping_group_range=0 2147483647") == once(
        "small", ping
    )


@pytest.mark.parametrize(
    "flags",
    [
        ["--sysctl=vm.swappiness=1"],
        ["--sysctl=net.missing=1"],
        ["--sysctl=net.core.somaxconn=77", "--network=host"],
        ["--sysctl=kernel.shmmni=77", "--ipc=host"],
    ],
)
def test_a_sysctl_that_is_not_the_sandboxs_is_named(flags):
    name = flags[0].split("=")[1]
    assert name in refusal("run", *flags, "small", "true").replace("/", ".")


@needs_many_ids
def test_added_groups_reach_every_command():
    flags = ["-u", "app", "--group-add=video", "--group-add=777"]
    start("box", "small", *flags)
    assert once("small", "id -G", *flags) == inside("box", "id -G") == "100 29 44 777"
    assert inside("box", "id -G", "-u", "root") == "0 44 777"
    assert "no group 'nope'" in refusal("run", "--group-add=nope", "small", "true")


@pytest.mark.skipif(ROOTLESS != "single", reason="it needs a user without subordinate ids")
@pytest.mark.parametrize("flag", ["--group-add=video", "--userns=keep-id", "--pid=host"])
def test_what_one_id_and_no_cgroup_cannot_give_is_named(flag):
    assert flag.split("=")[0] in refusal("run", flag, "small", "true")


def test_the_oom_score_reaches_every_command():
    script = "cat /proc/self/oom_score_adj"
    start("box", "small", "--oom-score-adj=950")
    assert once("small", script, "--oom-score-adj=950") == inside("box", script) == "950"


def test_the_domain_name_and_the_hosts_name():
    script = "cat /proc/sys/kernel/domainname; grep db /etc/hosts | cut -f2"
    assert once("small", script, "-hdb", "--domainname=corp.test") == "corp.test\ndb.corp.test db"
    assert (
        once("small", "hostname; echo $HOSTNAME", "--uts=host").split()
        == [socket.gethostname()] * 2
    )


@pytest.mark.parametrize(
    "kind", ["ipc", "uts", *(pytest.param(one, marks=needs_cgroups) for one in ("pid", "cgroup"))]
)
def test_a_namespace_of_the_host_is_the_only_one_shared(kind):
    kinds = ["cgroup", "ipc", "mnt", "net", "pid", "user", "uts"]
    script = f"for one in {' '.join(kinds)}; do readlink /proc/self/ns/$one; done"
    flag = "--cgroupns=host" if kind == "cgroup" else f"--{kind}=host"
    start("box", "small", flag)
    for seen in (once("small", script, flag), inside("box", script)):
        assert set(seen.split()) & set(map(namespace_of, kinds)) == {namespace_of(kind)}


def test_ipc_decides_on_dev_shm():
    marker = Path(f"/dev/shm/hutch-test-{os.getpid()}")
    try:
        once("small", f"echo shared >{marker}", "--ipc=host")
        assert marker.read_text() == "shared\n"
        assert marker.stat().st_uid != 0
        assert once("small", "ls /dev/shm", "--ipc=shareable") == ""
    finally:
        marker.unlink(missing_ok=True)
    assert "/dev/shm" not in once("small", "cat /proc/mounts", "--ipc=none")


@needs_cgroups
@pytest.mark.parametrize("end", ["exit", "kill", "lost supervisor"])
def test_among_the_hosts_processes_none_outlives_the_sandbox(end):
    start("box", "small", "--pid=host", script="sleep 3600 & echo $!; exec sleep 3600")
    eventually(lambda: hutch("logs", "box"))
    assert (
        inside("box", f"cat /proc/{os.getpid()}/comm") == Path("/proc/self/comm").read_text()[:-1]
    )
    child, state = os.pidfd_open(int(hutch("logs", "box"))), inspect("box")["state"]
    if end == "lost supervisor":
        os.kill(state["supervisor_pid"], signal.SIGKILL)
    else:
        hutch("kill", "-s", "TERM" if end == "exit" else "KILL", "box")
    assert has_ended(child)
    assert hutch("wait", "box") == ("143" if end == "exit" else "137")


@needs_root
def test_the_hosts_processes_stay_out_of_reach():
    script = f"! kill -0 {os.getpid()} 2>&1; probe open /proc/{os.getpid()}/root/etc/passwd r"
    assert once("small", script, "--pid=host").endswith("Operation not permitted\nEACCES")


@needs_cgroups
def test_a_sandbox_can_share_anothers_processes():
    start("main", "small", script="echo own >/tmp/file; echo ready; exec sleep 3600")
    await_log("ready", "main")
    start("beside", "small", "--pid=container:main")
    assert inside("beside", "cat /proc/2/root/tmp/file; ls /tmp") == "own"
    assert inside("beside", "stat -c %t:%T /proc/1/mem") == "1:3"
    assert inside("main", "ps -o comm").count("sleep") == 2

    hutch("restart", "beside")
    assert inside("main", "ps -o comm").count("sleep") == 2
    hutch("stop", "main")
    assert hutch("wait", "beside") == "137"
    assert "not running" in refusal("start", "beside")


def test_a_sandbox_can_share_anothers_ipc():
    start("main", "small", "--shm-size=1m")
    start("beside", "small", "--ipc=container:main")
    link = "readlink /proc/self/ns/ipc"
    assert inside("beside", link) == inside("main", link) != namespace_of("ipc")
    inside("beside", "echo shared >/dev/shm/file; chmod 600 /dev/shm/file")
    assert inside("main", "stat -c %u /dev/shm/file; cat /dev/shm/file") == "0\nshared"
    assert once("small", "cat /dev/shm/file", "--ipc=container:beside") == "shared"

    host_id = inspect("main")["user_namespace"]["host_id"]
    hutch("rm", "-f", "main")
    assert inside("beside", "cat /dev/shm/file") == "shared"
    if not ROOTLESS:
        # Its ids must not go to another sandbox while this one has them.
        slot = (host_id - 0x70000000) // 65536
        inode = Path("/run/hutch/id-ranges").stat().st_ino
        assert f":{inode} {slot} {slot}\n" in Path("/proc/locks").read_text()


@pytest.mark.parametrize("kind", ["ipc", pytest.param("pid", marks=needs_cgroups)])
def test_a_sandbox_shares_with_the_same_one_whatever_has_its_name(kind):
    start("main", "small")
    factory = SandboxFactory.open(SandboxConfig("small", **{kind: "container:main"}))
    beside = factory.run("beside", check=True)
    hutch("rename", "main", "renamed")
    start("main", "small")
    hutch("stop", "-t0", "beside")
    assert factory.run("beside", check=True).container_id == beside.container_id
    link = f"readlink /proc/self/ns/{kind}"
    assert inside("beside", link) == inside("renamed", link) != inside("main", link)

    hutch("stop", "-t0", "beside")
    hutch("rm", "-f", "renamed")
    assert "no such sandbox" in refusal("start", "beside")
    assert "no such sandbox" in refusal("create", f"--{kind}=container:renamed", "small", "true")


@needs_cgroups
def test_what_cannot_be_shared_is_refused():
    start("one", "small")
    start("other", "small")
    start("open", "small", "--userns=host")
    start("hosts", "small", "--ipc=host")

    def cause(*flags):
        return refusal("run", *flags, "small", "true")

    assert "--pid container:nope: there is no such sandbox" in cause("--pid=container:nope")
    assert "--userns host" in cause("--pid=container:open")
    assert "--ipc host" in cause("--ipc=container:hosts")
    assert "share with each other" in cause("--pid=container:one", "--ipc=container:other")
    assert (
        once("small", "cat /proc/1/comm", "--pid=container:open", "--userns=host") == "hutch-init"
    )
    assert (
        once("small", "cat /proc/1/comm", "--pid=container:one", "--ipc=container:one")
        == "hutch-init"
    )


@needs_root
def test_sharing_leaves_no_setuid_file_on_the_host(tmp_path):
    start("writer", "small", f"-v{tmp_path}:/work")
    script = "touch /proc/2/root/work/file; ! chmod 4755 /proc/2/root/work/file 2>&1"
    assert "not permitted" in once("small", script, "--pid=container:writer")
    assert (tmp_path / "file").stat().st_mode & 0o7777 == 0o644

    start("unguarded", "small")
    for flag in ("--pid=container:unguarded", "--ipc=container:unguarded"):
        assert "setuid" in refusal("run", flag, f"-v{tmp_path}:/work", "small", "true")
        assert once("small", "ls /work", flag, f"-v{tmp_path}:/work:ro", "-vdata:/data") == "file"


@pytest.mark.parametrize(
    "flag",
    [
        "--init=false",
        "--ipc=container:main",
        pytest.param("--pid=container:main", marks=needs_cgroups),
    ],
)
def test_restarts_and_health_checks_work_without_the_init_or_in_a_shared_namespace(flag):
    start("main", "small")
    third_time = "echo run >>/runs; [ $(grep -c run /runs) = 3 ] && touch /up && exec sleep 3600"
    checks = ["--health-cmd=test -e /up", "--health-interval=50ms", "--health-retries=10000"]
    start("box", "small", flag, "--restart=on-failure", *checks, script=third_time)
    hutch("wait", "--condition=healthy", "box")
    watchdogs = watchdogs_of(inspect("box")["state"]["supervisor_pid"])
    assert len(watchdogs) == (0 if "ipc" in flag else 1)


@needs_cgroups
def test_a_fork_keeps_the_settings():
    start("box", "small", "--init=false", "--ulimit=nofile=99", "-m64m")
    hutch("fork", "box", "copy")
    assert inside("copy", "readlink /proc/1/exe; ulimit -n") == "/bin/busybox\n99"
    assert not set(inspect("box")["cgroups"]) & set(inspect("copy")["cgroups"])


@needs_many_ids
def test_keep_id_runs_under_the_callers_ids(tmp_path):
    ids = f"{os.geteuid()}:{os.getegid()}"
    shared = tmp_path / "shared"
    shared.mkdir(0o700)
    load_image("as-app", User="app")
    flags = ["--userns=keep-id", f"-v{shared}:/work"]
    script = "echo $(id -u):$(id -g); touch /work/new; stat -c %u:%g /work"
    assert once("as-app", script, *flags).split() == [ids, ids]
    assert (shared / "new").stat().st_uid == os.geteuid()
    assert once("small", "touch /data/new; stat -c %u:%g /data/new", *flags, "-vdata:/data") == ids
    assert once("small", "id -u; su app -c 'id -u'", "-u0", *flags) == "0\n1000"

    hutch("create", "--name=box", *flags, "small", "stat", "-c", "%u:%g", "/tmp/new")
    hutch("cp", shared / "new", "box:/tmp")
    assert hutch("start", "-a", "box") == ids


def test_python_and_config_files_have_the_same_settings(tmp_path):
    file = tmp_path / "config.yaml"
    file.write_text(
        "{base: small, init: false, ulimits: [nofile=99], sysctls: {net.core.somaxconn: 77},"
        " domainname: corp.test, ipc: none}"
    )
    config = load_config(file)
    assert (config.init, config.sysctls) == (False, {"net.core.somaxconn": "77"})
    box = SandboxFactory.open(config).run("box", check=True)
    script = "cat /proc/1/comm /proc/sys/net/core/somaxconn /proc/sys/kernel/domainname; ulimit -n"
    assert output_of(box, script).split() == ["tail", "77", "corp.test", "99"]
    with pytest.raises(Error, match="another init"):
        SandboxFactory.open(SandboxConfig("small")).run("box", check=True)


def test_an_interrupt_reaches_a_command_without_the_init():
    script = f"trap 'exit 6' INT; {WAIT}"
    with background("run", "--rm", "--init=false", "small", "sh", "-c", script) as client:
        assert client.stdout.readline() == "ready\n"
        client.send_signal(signal.SIGINT)
        assert client.wait(TIMEOUT) == 6
