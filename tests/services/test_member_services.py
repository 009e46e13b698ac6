"""Shared networks together with ports, volumes, restarts and renames."""

import fcntl
import json
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from command import IMAGE, hutch, inspect, refusal, start
from harness import HUTCH, eventually, fetch

pytestmark = pytest.mark.rootless


@pytest.fixture(autouse=True)
def network(store: Path) -> Path:
    """The directory of the network `app`."""
    return store / "networks" / hutch("network create --subnet 10.9.0.0/24 app")


def page_of(name: str) -> bytes:
    return fetch(hutch(f"port --wait 60 {name} 80").split(":")[1])


@contextmanager
def opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@pytest.mark.parametrize("address", ["0.0.0.0", "$(hostname -i)"])
def test_a_member_serves_a_volume_to_its_peers_and_the_host_and_so_does_its_successor(address):
    hutch(f"run --rm --network app -v site:/www {IMAGE} sh -c 'echo kept >/www/index.html'")
    start("client", "--network app")
    for ports in ("-p 0:80", "-P --expose 80"):
        server = f"sh -c 'exec httpd -f -h /www -p {address}:80'"
        hutch(f"run -d --name web --network app -v site:/www:ro {ports} {IMAGE} {server}")
        assert page_of("web") == b"kept\n"
        assert hutch("exec client wget -qO- web") == "kept"
        hutch("rm -f web")


def test_a_published_port_outlasts_a_change_of_networks():
    start("web", "-p 0:80")
    hutch("network connect app web")
    hutch("exec web sh -c 'echo hi >/tmp/index.html; httpd -h /tmp -p 10.9.0.2:80'")
    assert page_of("web") == b"hi\n"
    hutch("exec web httpd -h /tmp -p 127.0.0.1:80")
    for name in ("bridge", "app"):
        hutch(f"network disconnect {name} web")
        assert page_of("web") == b"hi\n"


def test_the_hostname_has_an_address_that_peers_can_reach_while_there_are_any():
    start("box")
    for change, address in [("connect", "10.9.0.2"), ("disconnect", "127.0.1.1")] * 2:
        hutch(f"network {change} app box")
        assert hutch("exec box hostname -i") == address


def test_a_shared_network_follows_its_sandbox_and_not_the_name():
    lender = start("web", "--network app -p 0:80")
    hutch(f"create --name side --network container:web {IMAGE} httpd -f -h /tmp")
    hutch("rename web main")
    start("web", "--network app")
    hutch("start side")
    hutch("exec side sh -c 'echo side >/tmp/index.html'")
    assert inspect("side", ".HostConfig.NetworkMode") == f"container:{lender}"
    assert page_of("main") == b"side\n"
    assert hutch("exec web wget -qO- main") == "side"

    hutch("rm -f main")
    assert "no sandbox" in refusal("restart -t0 side")


def test_a_locked_network_delays_a_connection_but_not_the_supervisor(network):
    start("box")
    with opened(network) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with subprocess.Popen([HUTCH, "network", "connect", "app", "box"]) as connecting:
            eventually(lambda: "sleep" in Path(f"/proc/{connecting.pid}/wchan").read_text())
            assert "10.9.0.2" not in hutch("exec box ip address")
            fcntl.flock(lock, fcntl.LOCK_UN)
    assert connecting.returncode == 0
    assert "10.9.0.2" in hutch("exec box ip address")


def test_a_locked_network_delays_a_restart_and_uses_none_up(network):
    start("box", "--network app --restart on-failure:1 --init=false -p 0:80")
    port = hutch("port box 80")
    with opened(network) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.kill(inspect("box", ".State.Pid"), signal.SIGKILL)
        eventually(lambda: "locked" in inspect("box", ".State.Error"))
        hutch("rename box waiting")
    eventually(lambda: inspect("waiting", ".State.Status") == "running")
    assert inspect("waiting", ".RestartCount") == 1
    assert hutch("port waiting 80") == port


def test_a_lease_on_the_hosts_file_holds_up_no_change(store):
    box = start("box", "--network app")
    # The kernel tells a holder by this signal that another process wants the file.
    handler = signal.signal(signal.SIGIO, signal.SIG_IGN)
    try:
        with opened(store / "sandboxes" / box / "hosts") as hosts:
            fcntl.fcntl(hosts, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            hutch("network disconnect app box")
            assert "/etc/hosts" in refusal("network connect app box")
    finally:
        signal.signal(signal.SIGIO, handler)
    assert "10.9.0.2" not in hutch("exec box ip address")


def test_a_connection_that_failed_leaves_no_interface():
    start("first", "--network app")
    start("box")
    assert "in use" in refusal("network connect --ip 10.9.0.2 app box")
    assert "eth0" not in hutch("exec box ip link")


def test_doctor_tries_a_bridge():
    assert json.loads(hutch("doctor --json"))["features"]["bridge"]["outcome"] == "works"
