"""Restart policies, and how a stop or a restart ends a run."""

import fcntl
import os
import re
import resource
import select
import signal
import socket
from collections.abc import Iterator
from pathlib import Path

import pytest

import hutch as library
from harness import ROOTLESS, TIMEOUT, eventually, needs_cgroups
from hutch_cli import await_blocked, background, hutch, refusal
from service_commands import actions, await_log, inspect, start, state

pytestmark = pytest.mark.rootless
STUBBORN = "trap 'echo asked' TERM; trap 'exit 9' USR1; echo up; while :; do sleep 0.05; done"


@pytest.fixture
def restarting(store) -> Iterator[int]:
    """A sandbox between two runs. It stays there while the yielded descriptor is locked."""
    start("echo ran; exec sleep 1d", "--restart=always", "-p0:80")
    await_log("ran")
    lock = os.open(store / "sandboxes" / inspect()["id"], os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_SH)
    hutch("kill", "-sUSR1", "box")
    eventually(lambda: state()["status"] == "restarting")
    yield lock
    os.close(lock)


@pytest.mark.parametrize(
    ("policy", "code", "runs"), [("on-failure:2", 3, 3), ("on-failure", 0, 1), ("no", 3, 1)]
)
def test_a_policy_ends(policy, code, runs):
    start(f"echo ran; exit {code}", f"--restart={policy}")
    assert hutch("logs", "-f", "box").split("\n") == ["ran"] * runs
    assert hutch("wait", "--condition=stopped", "box") == str(code)
    assert (state()["status"], state()["restart_count"]) == ("exited", runs - 1)
    assert actions() == ["create"] + ["start", "die"] * runs


@needs_cgroups
@pytest.mark.usefixtures("restarting")
def test_a_sandbox_between_runs_does_not_fail_the_stats_of_others():
    start("sleep 1d", name="other")
    rows = hutch("stats", "--no-stream", "--format={{.Name}} {{.PIDs}}", *hutch("ps", "-q").split())
    assert re.fullmatch("other [1-9]\nbox 0", rows)


def test_a_start_resets_the_count_and_a_wait_sees_each_exit():
    start("sleep 1d", "--restart=unless-stopped", "--health-cmd=true", "--health-interval=20ms")
    with background("wait", "box") as waiter:
        await_blocked(waiter)
        hutch("kill", "-sHUP", "box")
        assert waiter.communicate(timeout=TIMEOUT)[0] == "129\n"
    hutch("wait", "--condition=healthy", "box")
    assert state()["restart_count"] == 1
    hutch("restart", "box")
    assert state()["restart_count"] == 0


@pytest.mark.parametrize("network", [[], ["--network=unrestricted"], ["--allow-host=a.test"]])
def test_a_published_port_keeps_its_number(network):
    script = "echo run >> /runs; exec nc -ll -p 80 -e cat /runs"
    start(script, "--restart=always", "-p0:80", *network)
    address = hutch("port", "--wait=1m", "box", "80").strip()
    for runs in (2, 3):
        hutch("kill", "-sUSR1", "box")
        eventually(lambda runs=runs: state()["restart_count"] == runs - 1)
        assert hutch("port", "--wait=1m", "box", "80").strip() == address
        with socket.create_connection(tuple(address.split(":")), TIMEOUT) as client:
            assert client.recv(100) == b"run\n" * runs


@pytest.mark.parametrize(
    "command",
    [["stop"], ["kill"], ["kill", "-sTERM"], ["update", "--restart=no"], ["rm", "-f"]],
    ids=" ".join,
)
def test_the_cycle_ends_between_two_runs(restarting, command):
    supervisor = os.pidfd_open(state()["supervisor_pid"])
    hutch(*command, "box")
    assert select.select([supervisor], [], [], TIMEOUT)[0]
    os.close(supervisor)
    assert hutch("ps", "-q") == ""
    assert actions("event=start") == ["start"]


@pytest.mark.parametrize("command", [["stop"], ["kill"], ["kill", "-sTERM"]], ids=" ".join)
def test_the_cycle_ends_during_a_run(command):
    start("exec sleep 1d", "--restart=always")
    hutch(*command, "box")
    hutch("wait", "--condition=stopped", "box")
    assert (state()["restart_count"], state()["stopped_on_request"]) == (0, True)


def test_a_stop_ends_the_cycle_wherever_it_is():
    start("exit 1", "--restart=always", verb="create")
    for _ in range(15):
        hutch("start", "box")
        hutch("stop", "box")
        assert state()["status"] == "exited"


def test_what_works_between_two_runs(restarting, tmp_path):
    assert state()["exit_code"] == 128 + signal.SIGUSR1
    assert "127.0.0.1:" in hutch("port", "box", "80")
    for command in (["exec", "box", "true"], ["pause", "box"], ["attach", "box"]):
        assert "is restarting" in refusal(*command)
    assert "is restarting" in refusal("cp", "box:/etc/passwd", tmp_path)
    assert "is running" in refusal("rm", "box")
    hutch("commit", "--pause=false", "box", "kept")
    hutch("update", "--idle-timeout=1h", "box")
    hutch("kill", "-sHUP", "box")
    fcntl.flock(restarting, fcntl.LOCK_UN)
    await_log("ran\nran")
    assert inspect()["session"]["idle_timeout"] == 3600


@needs_cgroups
def test_limits_that_change_between_two_runs_apply_to_the_next(restarting):
    cpu = str(min(os.sched_getaffinity(0)))
    hutch("update", "--pids-limit=77", *([] if ROOTLESS else [f"--cpuset-cpus={cpu}"]), "box")
    fcntl.flock(restarting, fcntl.LOCK_UN)
    hutch("wait", "--condition=running", "box")
    limits = [Path(cgroup, "pids.max") for cgroup in inspect()["cgroups"]]
    assert {limit.read_text() for limit in limits if limit.exists()} == {"77\n"}
    allowed = hutch("exec", "box", "grep", "Cpus_allowed_list", "/proc/1/status")
    assert ROOTLESS or allowed.split()[1] == cpu


@pytest.mark.parametrize("flags", [["-vkept:/data"], ["-v/data"], ["-v/data", "--init=false"]])
def test_restarts_and_checks_work_with_volumes_and_without_an_init(flags):
    check = ["--health-cmd=grep -q xxx /data/runs", "--health-interval=20ms"]
    script = "printf x >> /data/runs; grep -q xxx /data/runs && exec sleep 1d"
    start(script, "--restart=on-failure", *check, *flags)
    hutch("wait", "--condition=healthy", "--timeout=1m", "box")
    assert state()["restart_count"] == 2


@needs_cgroups
def test_a_sandbox_restarts_when_the_one_whose_namespace_it_shares_is_back(store):
    start("exec sleep 1d", "--restart=always", name="main")
    start("exec sleep 2d", "--restart=always", "--pid=container:main")
    lock = os.open(store / "sandboxes" / inspect("main")["id"], os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_SH)
    hutch("kill", "-sUSR1", "main")
    eventually(lambda: "not running" in state()["error"])
    os.close(lock)
    hutch("wait", "--condition=running", "--timeout=1m", "box")
    assert "sleep 2d" in hutch("exec", "main", "ps")


@needs_cgroups
def test_a_fork_has_the_policy_and_its_own_count():
    start("exec sleep 1d", "--restart=always")
    hutch("kill", "-sHUP", "box")
    eventually(lambda: state()["restart_count"] == 1)
    hutch("fork", "box", "twin")
    assert (inspect("twin")["service"]["restart"], state("twin")["restart_count"]) == ("always", 0)


def test_a_supervisor_that_is_killed_between_two_runs(restarting):
    os.kill(state()["supervisor_pid"], signal.SIGKILL)
    fcntl.flock(restarting, fcntl.LOCK_UN)
    eventually(lambda: state()["status"] == "exited")
    assert inspect()["service"]["starts_at_boot"]


def test_a_restart_that_cannot_start_says_why():
    start("rm /bin/sh; exit 1", "--restart=always")
    assert hutch("wait", "--condition=stopped", "box") == "1"
    assert "cannot run 'sh'" in state()["error"]
    assert state()["restart_count"] == 1


def test_the_time_to_live_ends_the_cycle():
    start("exit 1", "--restart=always", "--ttl=500ms")
    eventually(lambda: "destroy" in actions())


def test_update_sets_a_policy():
    start("sleep 1d")
    hutch("update", "--restart=on-failure:1", "box")
    hutch("kill", "-sHUP", "box")
    eventually(lambda: state()["restart_count"] == 1)
    start("sleep 1d", "--rm", name="brief")
    assert "cannot have a restart policy" in refusal("update", "--restart=always", "brief")


def test_the_stop_signal_and_timeout():
    start(STUBBORN, "--stop-signal=USR1", "--stop-timeout=-1")
    await_log("up")
    hutch("stop", "box")
    assert state()["exit_code"] == 9
    start(STUBBORN, "--stop-timeout=0", name="hasty")
    await_log("up", "hasty")
    hutch("restart", "--signal=USR1", "-t", "-1", "hasty")
    hutch("stop", "hasty")
    codes = hutch("events", "--until=0s", "-fevent=die", "--format={{.Actor.Attributes.exitCode}}")
    assert codes.split() == ["9", "9", "137"]


@pytest.mark.parametrize("flags", [[], ["--rm"]])
def test_a_stop_cancels_a_restart_that_holds_no_lock(flags):
    start(STUBBORN, *flags)
    await_log("up")
    with background("restart", "-t1h", "box") as restart:
        await_log("asked")
        hutch("rename", "box", "other")
        hutch("stop", "-t0", "other")
        assert "was stopped meanwhile" in restart.communicate(timeout=TIMEOUT)[1]
    assert len(hutch("ps", "-aq").split()) == (0 if flags else 1)
    assert actions("event=start") == ["start"]


@pytest.mark.parametrize(("policy", "starts"), [("always", 2), ("no", 1)])
def test_a_restart_that_is_killed_leaves_the_start_to_the_policy(policy, starts):
    start(STUBBORN, f"--restart={policy}")
    await_log("up")
    with background("restart", "-t1h", "box") as restart:
        await_log("asked")
        restart.kill()
        restart.wait(TIMEOUT)
    hutch("kill", "-sUSR1", "box")
    eventually(lambda: actions("event=die") and state()["status"] != "restarting")
    assert state()["status"] == ("running" if starts == 2 else "exited")
    eventually(lambda: len(actions("event=start")) == starts)


def test_restarts_and_stops_in_python():
    config = library.SandboxConfig("hutch", "busybox", command=["sleep", "1d"], stop_timeout=3600)
    box = library.SandboxFactory.open(config).run("box")
    box.update(restart="unless-stopped")
    assert box.wait_until("next_exit", on_waiting=lambda: box.kill("HUP")) == 129
    box.wait_until("running")
    assert box.restart_count == 1
    box.shut_down()
    assert box.starts_at_boot
    box.start()
    box.stop(signal="INT")
    assert (box.wait(), box.starts_at_boot) == (130, False)


def test_a_supervisor_that_ran_out_of_descriptors_can_be_stopped_once_it_has_some(store):
    start("while :; do echo tick; sleep 0.05; done")
    await_log("tick")
    supervisor = state()["supervisor_pid"]
    log = store / "sandboxes" / hutch("ps", "-q", "--no-trunc").strip() / "log"

    def await_more_ticks() -> None:
        ticks = log.read_bytes().count(b"tick")
        eventually(lambda: log.read_bytes().count(b"tick") > ticks + 3)

    _, most = resource.prlimit(supervisor, resource.RLIMIT_NOFILE)
    resource.prlimit(supervisor, resource.RLIMIT_NOFILE, (3, most))
    with background("stop", "-t0", "box") as stop:
        try:
            await_blocked(stop)
            await_more_ticks()
        finally:
            resource.prlimit(supervisor, resource.RLIMIT_NOFILE, (most, most))
        assert stop.wait(TIMEOUT) == 0
