import json
import socket
import subprocess
import time
from pathlib import Path

import pytest

import hutch
from harness import HUTCH, ROOTLESS, TIMEOUT, eventually, needs_cgroups, run
from hutch_cli import refusal

pytestmark = pytest.mark.rootless

IDLE = 0.05


def fall_asleep(box: hutch.Sandbox) -> None:
    box.set_idle_timeout(IDLE)
    eventually(lambda: box.asleep)


def count_wakes() -> int:
    events = run(HUTCH, "events", "--until=0s", "--filter=event=unpause", "--format={{.Action}}")
    return len(events.split())


@pytest.fixture
def box(factory: hutch.SandboxFactory) -> hutch.Sandbox:
    if ROOTLESS == "single":
        pytest.skip("pausing needs a cgroup")
    return factory.run("box", idle_action="pause")


def test_commands_copies_and_jobs_wake_it_with_its_processes(box):
    job = box.spawn("n=0; while read line; do echo $((n += 1)); done")
    uses = [
        lambda: box.run(["true"], check=True),
        lambda: box.write_file("/tmp/a", "a"),
        lambda: box.start_exec(box.prepare_exec(["true"])).wait(),
        lambda: box.spawn(["true"]).wait(),
        lambda: job.write("\n"),
        box.unpause,
    ]
    fall_asleep(box)
    for use in uses:
        eventually(lambda: box.asleep)
        before = count_wakes()
        use()
        assert count_wakes() > before
    job.write("\n")
    job.close_input()
    assert (job.wait(), job.logs()) == (0, b"1\n2\n")


def test_looking_does_not_wake_it(box):
    job = box.spawn(["sleep", "1d"])
    fall_asleep(box)
    assert (box.status, box.logs(), job.logs(), job.status) == ("paused", b"", b"", "running")
    assert "(Paused while idle)" in run(HUTCH, "ps")
    assert json.loads(run(HUTCH, "inspect", "box"))[0]["session"]["idle_action"] == "pause"
    assert count_wakes() == 0


def test_a_change_of_its_network_does_not_wake_it(box):
    fall_asleep(box)
    box.change_network(mode="limited")
    assert count_wakes() == 0
    assert "nameserver" in box.run("cat /etc/resolv.conf").stdout


@needs_cgroups
def test_a_connection_wakes_it(factory):
    box = factory.run("box", idle_action="pause", ports=["127.0.0.1::80"])
    box.spawn(f"sleep {4 * IDLE}; nc -ll -p 80 -e cat")
    fall_asleep(box)
    box.wait_for_port(80, TIMEOUT)
    eventually(lambda: box.asleep)
    with socket.create_connection(("127.0.0.1", box.port(80)), TIMEOUT) as connection:
        connection.sendall(b"hello")
        assert connection.recv(5) == b"hello"
        time.sleep(4 * IDLE)
        assert box.status == "running"
    eventually(lambda: box.asleep)


def test_ports_that_were_published_late_wake_it(box):
    box.spawn("nc -ll -p 80 -e echo hello")
    box.wait_for_port(80, TIMEOUT)
    tcp, udp = box.publish(80), box.publish(53, udp=True)
    fall_asleep(box)
    with socket.create_connection(("127.0.0.1", tcp), TIMEOUT) as connection:
        assert connection.recv(5) == b"hello"
    eventually(lambda: box.asleep)
    before = count_wakes()
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"hello", ("127.0.0.1", udp))
    eventually(lambda: count_wakes() > before)


@needs_cgroups
def test_input_to_its_own_command_wakes_it(factory):
    box = factory.run("box", idle_action="pause", command=["cat"], open_stdin=True)
    process = box.attach_streams(stdin=subprocess.PIPE)
    fall_asleep(box)
    assert process.communicate("hello", timeout=TIMEOUT)[0] == "hello"


def test_a_client_that_waits_for_a_job_keeps_it_awake(box):
    job = box.spawn(["sleep", "1d"])
    fall_asleep(box)
    with job.logs(follow=True):
        eventually(lambda: box.status == "running")
        time.sleep(4 * IDLE)
        assert (box.status, count_wakes()) == ("running", 1)
    eventually(lambda: box.asleep)
    assert box.spawn(["sleep", str(4 * IDLE)]).wait(TIMEOUT) == 0


def test_a_job_that_writes_keeps_it_awake(box):
    job = box.spawn("for i in $(seq 30); do echo; sleep 0.05; done")
    box.set_idle_timeout(1)
    eventually(lambda: job.status == "exited")
    assert count_wakes() == 0


@pytest.mark.parametrize("was_asleep", [False, True])
def test_a_pause_that_was_asked_for_stays(box, was_asleep):
    if was_asleep:
        fall_asleep(box)
    box.pause()
    box.set_idle_timeout(IDLE)
    time.sleep(4 * IDLE)
    box.write_file("/tmp/a", "a")
    for start in (box.run, box.spawn, box.prepare_exec):
        with pytest.raises(hutch.Error, match="is paused"):
            start(["true"])
    assert (box.status, box.asleep) == ("paused", False)
    box.unpause()
    eventually(lambda: box.asleep)
    assert box.run("echo awake").stdout == "awake\n"


def test_lifting_the_timeout_wakes_it_for_good(box):
    fall_asleep(box)
    box.set_idle_timeout(None)
    time.sleep(4 * IDLE)
    assert box.status == "running"


@needs_cgroups
def test_it_can_be_forked_and_stopped_in_its_sleep(factory):
    script = "trap 'exit 7' TERM; touch /tmp/ready; sleep 1d & wait"
    box = factory.run("box", idle_action="pause", command=["sh", "-c", script])
    eventually(lambda: box.stat("/tmp/ready"))
    fall_asleep(box)
    fork = box.fork("fork")
    eventually(lambda: box.asleep and fork.asleep)
    box.stop(TIMEOUT)
    assert box.wait() == 7
    box.start()
    eventually(lambda: box.asleep)


def test_its_memory_is_reclaimed(box):
    size = 16 << 20
    box.run(f"dd if=/dev/urandom of=/cached bs={size} count=1 conv=fsync", check=True)
    pid = box.inspect()["state"]["pid"]
    # A sandbox sees its own cgroup there, and looking from outside does not wake it.
    cgroup = Path(f"/proc/{pid}/root/sys/fs/cgroup")
    usage = next(
        filter(Path.exists, [cgroup / "memory.current", cgroup / "memory/memory.usage_in_bytes"])
    )
    assert int(usage.read_text()) > size
    fall_asleep(box)
    eventually(lambda: int(usage.read_text()) < size / 4)
    assert len(box.read_file("/cached")) == size


def test_networks_whose_connections_could_not_wake_it_are_refused(box, factory):
    run(HUTCH, "network", "create", "shared")
    factory.run("awake")
    create = ["create", "--idle-action=pause", "--network"]
    for command in [
        [*create, "shared", "hutch:busybox"],
        [*create, "host", "hutch:busybox"],
        [*create, "container:awake", "hutch:busybox"],
        ["create", "--network", "container:box", "hutch:busybox"],
        ["network", "connect", "shared", run(HUTCH, *create, "bridge", "hutch:busybox").strip()],
    ]:
        assert "could not wake it" in refusal(*command), command
    assert len(run(HUTCH, "ps", "-aq").split()) == 3


def test_an_unknown_action_is_refused(config):
    config.idle_action = "sleep"
    with pytest.raises(hutch.InvalidArgumentError, match="'stop' or 'pause'"):
        hutch.SandboxFactory.open(config)


@pytest.mark.skipif(ROOTLESS != "single", reason="this user has cgroups")
def test_it_is_refused_without_a_cgroup():
    assert "needs a cgroup" in refusal(
        "run", "--rm", "--idle-action=pause", "hutch:busybox", "true"
    )
