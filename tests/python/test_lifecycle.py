"""The library does what the command does, and both see the same sandboxes."""

import json
import os
import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest

import hutch
from harness import (
    CHECKOUT,
    HUTCH,
    MEMORY_LIMIT,
    TIMEOUT,
    eventually,
    output_of,
    python_command,
    run,
)
from hutch import Sandbox, SandboxFactory

STUBBORN = ["sh", "-c", "trap '' TERM; echo ready; exec sleep 1h"]


def test_each_call_of_the_library_has_one_in_python() -> None:
    header = (CHECKOUT / "include/hutch/sandbox.hpp").read_text()
    calls = set(re.findall(r"^  Result<.*?> (\w+)\(", header, re.MULTILINE))
    done_by = {
        "begin_run": Sandbox.run,
        "check_output": Sandbox.exec,
        "claim_memory_changes": Sandbox.exec,
        "commit": hutch.ImageStore.commit,
        "discard": SandboxFactory.run,
        "info": Sandbox.inspect,
        "launch_url": Sandbox.view_url,
        "open_logs": Sandbox.logs,
        "read_file_range": Sandbox.read_file,
        "wait_until_idle": Sandbox.read_file,
    }
    assert calls - set(dir(Sandbox)) == set(done_by)


def test_an_attached_start_gives_the_commands_streams(factory: SandboxFactory) -> None:
    box = factory.create(
        "job", command=["sh", "-c", "sort; echo sorted >&2; exit 3"], open_stdin=True
    )
    process = box.start_attached(stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    with pytest.raises(hutch.Error, match="already running"):
        box.start_attached()
    assert process.communicate("b\na\n", TIMEOUT) == ("a\nb\n", "sorted\n")
    assert (process.returncode, box.logs(stderr=False)) == (3, b"a\nb\n")


def test_an_attached_start_can_write_a_terminal_to_a_file(
    factory: SandboxFactory, tmp_path: Path
) -> None:
    box = factory.create("job", command=["stty", "size"], terminal=True)
    with (tmp_path / "output").open("wb") as file:
        process = box.start_attached(stdout=file, terminal_size=(30, 100))
    assert process.wait(TIMEOUT) == 0
    assert (tmp_path / "output").read_bytes() == b"30 100\r\n"


def test_ports_lists_what_is_published(factory: SandboxFactory) -> None:
    box = factory.run("server", ports=["0:80", "0:53/udp"])
    assert set(box.ports()) == {
        hutch.PublishedPort("127.0.0.1", box.port(80), 80, udp=False),
        hutch.PublishedPort("127.0.0.1", box.port(53), 53, udp=True),
    }


def test_a_created_sandbox_takes_files_and_runs_when_started(factory: SandboxFactory) -> None:
    box = factory.create("job", command=["sh", "-c", "cat input; exit 3"], check=True)
    assert (box.status, box.logs()) == ("created", b"")
    box.write_file("input", b"\xff given\n")
    assert box.status == "created"
    box.start()
    assert box.wait() == 3
    assert (box.status, box.logs()) == ("exited", b"\xff given\n")


def test_create_and_run_share_one_sandbox(factory: SandboxFactory) -> None:
    created = factory.create("job")
    assert factory.create("job") is created
    assert factory.create("job", mem_limit="64m") is None
    assert created.status == "created"
    assert factory.run("job") is created
    assert created.status == "running"
    assert factory.create("job").status == "running"


def test_leaving_a_factory_removes_what_it_created_but_not_what_it_found(
    factory: SandboxFactory, config: hutch.SandboxConfig
) -> None:
    factory.run("theirs")
    with SandboxFactory.open(config) as other:
        other.create("mine")
        assert other.get("theirs").status == "running"
    assert [box.session_id for box in factory.list(all=True)] == ["theirs"]


def test_get_finds_a_sandbox_whatever_its_settings(
    factory: SandboxFactory, busybox_store: Path, caplog: pytest.LogCaptureFixture
) -> None:
    flags = ["--image-store", busybox_store, "--name", "other", "-m", "32m", "-l", "team=red"]
    container_id = run(HUTCH, "run", "-d", *flags, "hutch:busybox", "sleep", "1h").strip()
    found = factory.get("other")
    assert (found.container_id, found.labels) == (container_id, {"team": "red"})
    assert factory.get(container_id) is found
    found.stop(0)
    assert factory.get("other").status == "exited"
    found.remove()
    assert factory.get("other") is None
    assert caplog.records == []


def test_check_raises_what_would_be_logged(factory: SandboxFactory, box: Sandbox) -> None:
    for make in (factory.run, factory.create):
        with pytest.raises(hutch.InvalidArgumentError, match="memory limit"):
            make("bad", check=True, mem_limit="lots")
        with pytest.raises(hutch.Error, match="mem_limit") as raised:
            make("box", check=True, mem_limit="64m")
        assert raised.value.code == "conflict"


def test_list_selects_by_every_label(factory: SandboxFactory, config: hutch.SandboxConfig) -> None:
    factory.create("a", labels={"team": "red", "tier": "db"})
    factory.create("b", labels={"team": "red"})
    SandboxFactory.open(config).create("c", labels={"team": "red", "tier": "web"})

    def names(**options):
        return sorted(box.session_id for box in factory.list(**options))

    assert names(labels={"team": "red"}) == ["a", "b"]
    assert names(all=True, labels={"team": "red"}) == ["a", "b", "c"]
    assert names(all=True, labels={"team": "red", "tier": "web"}) == ["c"]
    assert names(all=True, labels={"team": "blue"}) == []
    with pytest.raises(TypeError):
        names(labels={"team": None})


def test_status_follows_each_call(box: Sandbox) -> None:
    steps = [
        (box.pause, "paused"),
        (box.unpause, "running"),
        (box.stop, "exited"),
        (box.stop, "exited"),
        (box.restart, "running"),
        (box.start, "running"),
        (box.kill, "exited"),
    ]
    for call, status in steps:
        call()
        assert box.status == status
    assert box.wait() == 128 + signal.SIGKILL


def test_a_call_in_the_wrong_status_raises(box: Sandbox) -> None:
    with pytest.raises(hutch.Error, match="not paused"):
        box.unpause()
    box.stop()
    for call in (box.pause, box.kill, box.stats):
        with pytest.raises(hutch.Error) as raised:
            call()
        assert raised.value.code == "not_running"
    box.remove()
    calls = (box.start, box.stop, box.restart, box.wait, box.logs, box.inspect, lambda: box.status)
    for call in calls:
        with pytest.raises(hutch.NotFoundError):
            call()


def test_stop_kills_a_command_that_ignores_its_signal(factory: SandboxFactory) -> None:
    box = factory.run("job", command=STUBBORN)
    eventually(box.logs)
    box.stop(timeout=0.05)
    assert box.wait() == 137


@pytest.mark.parametrize("name", [signal.SIGUSR1, "USR1", "sigusr1", "10"])
def test_kill_takes_a_number_or_a_name(factory: SandboxFactory, name: int | str) -> None:
    box = factory.run("job", command=["sleep", "1h"])
    for wrong in (0, 1000, "NOPE"):
        with pytest.raises(ValueError, match="signal"):
            box.kill(wrong)
    box.kill(name)
    assert box.wait() == 128 + signal.SIGUSR1


def test_wait_can_time_out(box: Sandbox) -> None:
    with pytest.raises(hutch.Error) as raised:
        box.wait(timeout=0.01)
    assert (raised.value.code, box.status) == ("timed_out", "running")


@pytest.mark.parametrize("auto_remove", [False, True])
def test_restart_keeps_the_files_and_replaces_the_processes(
    factory: SandboxFactory, auto_remove: bool
) -> None:
    box = factory.run("job", auto_remove=auto_remove)
    box.write_file("kept", "text")
    before = box.inspect()["state"]["pid"]
    box.restart()
    assert box.inspect()["state"]["pid"] != before
    assert output_of(box, "cat kept") == "text"
    box.stop()
    assert (factory.get("job") is None) == auto_remove


def test_the_status_of_a_removed_sandbox_reaches_its_starter(factory: SandboxFactory) -> None:
    box = factory.create("job", auto_remove=True, command=["sh", "-c", "exit 3"])
    box.start()
    eventually(lambda: factory.get("job") is None)
    assert box.wait() == 3

    # The run that this object started is not the last one.
    box = factory.create("job", auto_remove=True)
    box.start()
    run(HUTCH, "restart", "job")
    run(HUTCH, "stop", "job")
    with pytest.raises(hutch.NotFoundError):
        box.wait()


def test_an_update_lasts_across_restarts(box: Sandbox) -> None:
    box.update(mem_limit="64m", cpus=0.5, pids_limit=100, idle_timeout=3600)
    box.restart()
    limits = {"memory": 64 << 20, "cpu_quota": 50_000, "cpu_period": 100_000, "pids": 100}
    assert limits.items() <= box.inspect()["limits"].items()
    limits = box.inspect()["limits"]
    assert box.inspect()["session"]["idle_timeout"] == 3600
    assert output_of(box, MEMORY_LIMIT) == f"{64 << 20}\n"

    box.update(cpu_quota=20_000, cpus=None)
    assert box.inspect()["limits"]["cpu_quota"] == 20_000
    box.update(mem_limit=None, cpus=None, pids_limit=-1, idle_timeout=None)
    assert box.inspect()["limits"] == limits | {"memory": None, "cpu_quota": None, "pids": None}
    assert box.inspect()["session"]["idle_timeout"] is None


def test_a_refused_update_changes_nothing(box: Sandbox) -> None:
    before = box.inspect()
    with pytest.raises(ValueError, match="user is fixed"):
        box.update(mem_limit="64m", user="nobody")
    with pytest.raises(ValueError, match="pids limit"):
        box.update(mem_limit="64m", pids_limit=-2)
    with pytest.raises(TypeError, match="memory"):
        box.update(memory="64m")
    with pytest.raises(TypeError, match="cpus"):
        box.update(cpus="many")
    assert box.inspect() == before


def test_update_replaces_an_allow_list(factory: SandboxFactory) -> None:
    box = factory.create("job", allowed_hosts=["a.test", "*.b.test:443", "10.0.0.0/8"])
    box.update(allowed_hosts=["c.test", "a.test"], allowed_local_ports=[5432])
    network = box.inspect()["network"]
    assert network["allowed_hosts"] == ["c.test", "a.test"]
    assert network["allowed_local_ports"] == [5432]
    with pytest.raises(ValueError, match="limited"):
        factory.create("open", network="unrestricted").update(allowed_hosts=[])


def test_logs_can_be_cut_by_lines_and_streams(factory: SandboxFactory) -> None:
    box = factory.run("job", command=["sh", "-c", "seq 3; echo oops >&2"])
    box.wait()
    assert sorted(box.logs().split()) == [b"1", b"2", b"3", b"oops"]
    assert box.logs(stderr=False, tail=2) == b"2\n3\n"
    assert box.logs(stdout=False) == b"oops\n"
    assert box.logs(tail=0) == b""
    with pytest.raises(ValueError, match="tail"):
        box.logs(tail=-1)


def test_followed_logs_come_as_they_are_written(factory: SandboxFactory) -> None:
    script = "mkfifo go; echo first; cat go"
    box = factory.run("job", command=["sh", "-c", script])
    chunks = box.logs(follow=True)
    assert next(chunks) == b"first\n"
    threading.Thread(target=box.exec, args=["echo second > go"], kwargs={"shell": True}).start()
    assert b"".join(chunks) == b"second\n"


@pytest.mark.parametrize("call", ["box.wait()", "list(box.logs(follow=True))", "box.stop(3600)"])
def test_ctrl_c_ends_a_wait(factory: SandboxFactory, busybox_store: Path, call: str) -> None:
    eventually(factory.run("job", command=STUBBORN).logs)
    program = f"""
        import signal
        config = hutch.SandboxConfig("hutch:busybox", image_stores=[{str(busybox_store)!r}])
        box = hutch.SandboxFactory.open(config).get("job")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            {call}
        except KeyboardInterrupt:
            print(box.status)
        """
    assert run(*python_command(program)) == "running\n"


def test_inspect_and_stats_are_what_the_command_prints(factory: SandboxFactory) -> None:
    box = factory.run("job", mem_limit="64m", command=["sh", "-c", "while :; do :; done"])
    assert [box.inspect()] == json.loads(run(HUTCH, "inspect", "job"))
    (printed,) = json.loads(run(HUTCH, "stats", "--no-stream", "--json", "job"))
    stats = box.stats()
    assert stats.keys() == printed.keys()
    for key in ("id", "name", "memory_limit", "pids", "pids_limit"):
        assert stats[key] == printed[key]
    assert stats["cpu_usage_usec"] > printed["cpu_usage_usec"]
    assert stats["cpu_percent"] > 0


def test_a_created_sandbox_can_be_forked_and_committed(factory: SandboxFactory) -> None:
    box = factory.create("job")
    hutch.ImageStore().commit("job", "untouched")
    box.write_file("note", "text")
    assert hutch.FileChange("added", "/opt/note") in box.diff()
    assert output_of(box.fork("copy"), "cat note") == "text"
    assert box.status == "created"


def test_the_debug_variable_logs_the_librarys_stages(busybox_store: Path) -> None:
    program = f"""
        config = hutch.SandboxConfig("hutch:busybox", image_stores=[{str(busybox_store)!r}])
        hutch.SandboxFactory.open(config).run("job").exec(["true"]).wait()
        """
    environment = os.environ | {"HUTCH_DEBUG": "1"}
    done = subprocess.run(
        python_command(program), env=environment, capture_output=True, timeout=TIMEOUT, check=True
    )
    assert b"hutch-supervisor[" in done.stderr
    assert b"received the request exec" in done.stderr


def test_doctor_and_reset(box: Sandbox, tmp_path: Path) -> None:
    assert hutch.doctor().keys() == json.loads(run(HUTCH, "doctor", "--json")).keys()
    other = tmp_path / "other"
    hutch.VaultStore(other)
    hutch.reset(other)
    assert not other.exists()
    assert box.status == "running"
