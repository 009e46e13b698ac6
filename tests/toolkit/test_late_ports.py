"""Ports that are published, and modes that are changed, while a sandbox runs."""

import json
import resource
import socket
import subprocess
from pathlib import Path
from typing import Any

import pytest

from harness import HUTCH, TIMEOUT, eventually, fetch, needs_cgroups, output_of, run
from hutch import Error, InvalidArgumentError, Sandbox

pytestmark = pytest.mark.rootless


def serve_echo(box: Sandbox, port: int) -> None:
    box.exec(["nc", "-ll", "-p", str(port), "-e", "cat"])
    assert box.wait_for_port(port, TIMEOUT)


def serve_page(box: Sandbox, endpoint: str) -> None:
    output_of(box, f"mkdir -p /www; echo hello >/www/index.html; httpd -h /www -p {endpoint}")


def inspect(part: str) -> dict[str, Any]:
    return json.loads(run(HUTCH, "inspect", "box"))[0][part]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_a_server_on_the_loopback_of_a_sandbox_with_no_network_is_reached(box):
    assert box.listening_ports() == []
    serve_page(box, "127.0.0.1:8000")
    serve_page(box, "443")
    assert box.listening_ports() == [443, 8000]

    port = box.publish(8000)
    assert fetch(port) == b"hello\n"
    assert box.publish(8000) == box.publish(8000, host_port=port) == box.port(8000) == port
    assert [(one.address, one.host, one.guest) for one in box.ports()] == [
        ("127.0.0.1", port, 8000)
    ]
    with pytest.raises(ConnectionRefusedError):
        fetch(port, "127.0.0.2")


def test_the_caller_may_choose_the_address_and_the_port(box):
    serve_page(box, "8000")
    first, chosen = box.publish(8000), free_port()
    assert box.publish(8000, address="127.0.0.2", host_port=chosen) == chosen
    assert fetch(chosen, "127.0.0.2") == fetch(first) == b"hello\n"
    assert box.port(8000) == first

    box.unpublish(8000)
    assert box.ports() == []
    everywhere = box.publish(8000, address="0.0.0.0")
    assert box.publish(8000) == everywhere


def test_unpublish_frees_the_port_and_cuts_only_its_connections(box):
    for guest in (7, 8):
        serve_echo(box, guest)
    port = box.publish(7)
    cut, kept = (
        socket.create_connection(("127.0.0.1", one), TIMEOUT) for one in (port, box.publish(8))
    )
    with cut, kept:
        cut.sendall(b"a")
        assert cut.recv(1) == b"a"
        box.unpublish(7)
        box.unpublish(7)
        with pytest.raises(ConnectionResetError):
            cut.recv(1)
        kept.sendall(b"b")
        assert kept.recv(1) == b"b"
    with pytest.raises(ConnectionRefusedError):
        fetch(port)
    assert box.publish(7, host_port=port) == port


def test_udp_is_published_apart_from_tcp(box):
    box.publish(53)
    port = box.publish(53, udp=True)
    with socket.socket(type=socket.SOCK_DGRAM) as rival:
        with pytest.raises(OSError, match="in use"):
            rival.bind(("127.0.0.1", port))
        box.unpublish(53, udp=True)
        rival.bind(("127.0.0.1", port))
    assert [one.udp for one in box.ports()] == [False]


@needs_cgroups
def test_a_connection_or_a_datagram_wakes_a_sandbox_that_sleeps(factory):
    def count_wakes() -> int:
        events = run(HUTCH, "events", "--until=0s", "--filter=event=unpause")
        return len(events.splitlines())

    box = factory.run("box", idle_action="pause", check=True)
    serve_page(box, "127.0.0.1:8000")
    stream, datagrams = box.publish(8000), box.publish(8000, udp=True)
    box.set_idle_timeout(0.05)
    eventually(lambda: box.asleep)
    assert (box.listening_ports(), box.asleep) == ([8000], True)
    assert fetch(stream) == b"hello\n"

    eventually(lambda: box.asleep)
    before = count_wakes()
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.sendto(b"hello", ("127.0.0.1", datagrams))
    eventually(lambda: count_wakes() > before)


@needs_cgroups
def test_a_paused_sandbox_can_be_opened_and_closed(box):
    serve_page(box, "8000")
    box.pause()
    port = box.publish(8000)
    for mode in ("unrestricted", "none"):
        box.change_network(mode=mode)
        assert (inspect("network")["mode"], box.status) == (mode, "paused")
    box.unpause()
    assert fetch(port) == b"hello\n"


def test_a_late_port_outlasts_a_restart_by_policy_but_not_a_stop(factory):
    box = factory.run("box", restart="always", command=["sleep", "1000"], check=True)
    port, closed = box.publish(8000), box.publish(8001)
    box.unpublish(8001)
    box.exec(["killall", "sleep"]).wait()
    eventually(lambda: (now := inspect("state"))["restart_count"] and now["status"] == "running")
    serve_page(box, "8000")
    assert fetch(port) == b"hello\n"
    with pytest.raises(ConnectionRefusedError):
        fetch(closed)

    box.stop()
    box.unpublish(8000)
    for call in (lambda: box.publish(8000), box.listening_ports):
        with pytest.raises(Error, match="not running"):
            call()
    box.start()
    assert box.ports() == []


def test_what_cannot_be_published_is_refused(factory):
    box = factory.run("box", host_port=0, network="none", check=True)
    before = box.ports()
    for guest, options in [(0, {}), (65536, {}), (80, {"host_port": -1}), (80, {"address": "a.b"})]:
        with pytest.raises(InvalidArgumentError):
            box.publish(guest, **options)
    with pytest.raises(Error, match="in use"):
        box.publish(80, host_port=box.host_port)
    with pytest.raises(Error, match="host_port"):
        box.unpublish(before[0].guest)
    assert box.ports() == before
    box.publish(80)
    assert box.host_port == before[0].host
    with pytest.raises(InvalidArgumentError, match="no ports to publish"):
        factory.run("guest", network="container:box", check=True).publish(80)


def test_the_command_line_publishes_a_port_that_outlives_it(box):
    serve_page(box, "127.0.0.1:8000")
    assert run(HUTCH, "port", "--listening", "box") == "8000\n"
    assert json.loads(run(HUTCH, "port", "--listening", "--json", "box")) == [8000]
    port = free_port()
    endpoint = f"127.0.0.2:{port}"
    assert run(HUTCH, "publish", "box", f"{endpoint}:8000") == endpoint + "\n"
    assert fetch(port, "127.0.0.2") == b"hello\n"
    assert run(HUTCH, "port", "box") == f"8000/tcp -> {endpoint}\n"
    assert f"{endpoint}->8000/tcp" in run(HUTCH, "ps")
    [listed] = inspect("network")["ports"]
    assert (listed["host"], listed["guest"]) == (port, 8000)
    run(HUTCH, "unpublish", "box", "8000")
    for text in ("", "http", "80:", "1:2:3:4", "80/sctp", "80-90"):
        done = subprocess.run([HUTCH, "publish", "box", text], capture_output=True, check=False)
        assert done.returncode == 125, text
    assert box.ports() == []


def test_the_gateways_sockets_are_not_the_sandboxs(factory, box):
    box.change_network(mode="limited")
    guest = factory.run("guest", network="container:box", check=True)
    serve_page(box, "8000")
    assert "127.0.0.1" in output_of(box, "netstat -ltn")
    assert box.listening_ports() == guest.listening_ports() == [8000]


def test_a_local_port_opens_in_a_sandbox_that_had_no_network(box):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(TIMEOUT)
        port = listener.getsockname()[1]
        box.change_network(allow_local_ports=[port])
        box.exec(f"echo hello | nc host.hutch.internal {port}", shell=True)
        with listener.accept()[0] as peer:
            assert peer.recv(10) == b"hello\n"


def test_another_mode_begins_with_an_empty_list(factory):
    def policy() -> tuple[str, list[str], list[str]]:
        network = inspect("network")
        return network["mode"], network["allowed_hosts"], network["package_hosts"]

    listed = {"allowed_hosts": ["a.test"], "download_hosts": ["index.test"]}
    box = factory.run("box", allow_package_managers=True, check=True, **listed)
    box.change_network(mode="limited", allow_hosts=["b.test"])
    assert policy() == ("limited", ["a.test", "b.test"], ["index.test"])
    box.change_network(mode="none")
    box.change_network(mode="limited", allow_hosts=["c.test"])
    assert policy() == ("limited", ["c.test"], [])
    box.change_network(allow_package_managers=True)
    assert policy() == ("limited", ["c.test"], ["index.test"])
    box.stop()
    box.change_network(mode="none")
    assert policy() == ("none", [], [])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"mode": ""}, "can change to"),
        ({"mode": "host"}, "can change to"),
        ({"mode": "container:box"}, "can change to"),
        ({"mode": "none", "allow_hosts": ["b.test"]}, "'limited'"),
        ({"mode": "unrestricted", "allow_package_managers": True}, "'limited'"),
        ({"mode": "unrestricted", "allow_local_ports": [0]}, "not a port"),
        ({"mode": "limited", "allow_package_managers": True}, "does not say where"),
    ],
)
def test_an_invalid_change_leaves_the_network_as_it_was(factory, change, reason):
    box = factory.run("box", allowed_hosts=["a.test"], check=True)
    before = inspect("network")
    with pytest.raises(InvalidArgumentError, match=reason):
        box.change_network(**change)
    assert inspect("network") == before


def test_a_supervisor_that_is_short_of_descriptors_still_closes_things(factory):
    box = factory.run("box", allowed_hosts=["a.test"], check=True)
    box.publish(8000)
    supervisor = inspect("state")["supervisor_pid"]
    limit = len(list(Path(f"/proc/{supervisor}/fd").iterdir())) + 24
    resource.prlimit(supervisor, resource.RLIMIT_NOFILE, (limit, limit))
    with pytest.raises(Error, match="out of descriptors"):
        box.run("true")
    box.change_network(mode="none")
    box.unpublish(8000)
    assert (inspect("network")["mode"], box.ports()) == ("none", [])


def test_a_shared_network_namespace_cannot_be_closed(factory, box):
    for name, network in [("one", "host"), ("two", "container:box")]:
        with pytest.raises(InvalidArgumentError):
            factory.run(name, network=network, check=True).change_network(mode="none")
