"""The members of a shared network: what they can send each other, and their way out."""

import contextlib
import socket

import pytest

from harness import TIMEOUT, eventually, run
from internet import HOST, WEB
from routes import every_route, only_gateway
from vault_secret import AUTHORIZED, VALUE, credentials

SITE = "curl -sS http://site.test/who"
BY_ADDRESS = f"curl -sS http://{WEB}/who"


@pytest.fixture(autouse=True)
def networks(hutch):
    hutch("network", "create", "--subnet", "10.9.0.0/24", "front")
    hutch("network", "create", "--subnet", "10.8.0.0/24", "--internal", "back")


def test_a_member_can_send_only_as_itself_and_sees_only_its_own_frames(start):
    flags = ["--network", "front", "--cap-add", "NET_ADMIN", "--cap-add", "NET_RAW"]
    sender, _, watcher = (start(*flags) for _ in range(3))
    with watcher.start("python3 /srv/frames.py watch") as seen:
        assert seen.stdout.readline() == "ready\n"
        sender.sh("taskset -c 0 python3 /srv/frames.py send 10.9.0.2 10.9.0.3 10.9.0.4")
        assert seen.stdout.read().split() == ["own-ip", "own-arp", "last"]


def test_members_with_allow_lists_exchange_udp(start):
    server = start("--network", "back", "--network-alias", "echo", "--allow-host", "site.test")
    client = start("--network", "back", "--allow-host", "site.test")
    echo = (
        "from socket import *; s = socket(type=SOCK_DGRAM); s.bind(('', 7000)); s.settimeout(60);"
        "print(flush=True); text, peer = s.recvfrom(99); s.sendto(peer[0].encode(), peer)"
    )
    with server.start(f'python3 -c "{echo}"') as process:
        process.stdout.readline()
        assert client.sh("echo | python3 /srv/send.py echo 7000 udp") == "10.8.0.3"


@every_route
def test_a_member_gets_out_from_the_address_that_its_peers_know(start, servers, route):
    box = start("--network", "front")
    assert box.inspect()["network"]["route"] == ("nat" if route == "nat" else "gateway")
    assert box.sh(f"{SITE} -w ' %{{local_ip}}'") == "site.test 10.9.0.2"
    assert servers.requests[0].peer[0] == HOST
    box.failure_of(f"curl -sS http://{HOST}:9000/who")


@every_route
def test_an_internal_network_leads_nowhere_and_leaks_no_name(start, servers):
    box = start("--network", "back", "-p", "0:80")
    assert "Could not resolve" in box.failure_of("curl -sS http://inside.site.test")
    box.failure_of(BY_ADDRESS)
    assert servers.requests == []
    assert "inside" not in servers.internet.queries()


def test_a_member_keeps_its_allow_list_and_its_vault(vaulted, start, servers):
    start("--network", "name=front,alias=open")
    box = vaulted(network=["--network", "front", "--allow-host", "site.test"])
    box.sh(f"ping -c 1 open; curl -sSf {AUTHORIZED} https://site.test/who")
    assert "Could not resolve" in box.failure_of("curl -sS http://other.test")
    box.failure_of(BY_ADDRESS)
    assert credentials(servers) == [f"Bearer {VALUE}"]


@every_route
@pytest.mark.parametrize("network", ["front", "bridge"])
def test_the_way_out_comes_and_goes_with_the_network(start, hutch, servers, network):
    box = start("--network", network, "--network", "back")
    # Without lingering, what it cannot deliver does not keep its namespace for minutes.
    send_later = (
        f"from socket import *; import struct, sys; s = create_connection(('{WEB}', 7002));"
        "s.setsockopt(SOL_SOCKET, SO_LINGER, struct.pack('ii', 1, 0)); print(flush=True);"
        "sys.stdin.readline(); s.send(b'late'); sys.stdin.read()"
    )
    with servers.internet.visit(), socket.create_server((WEB, 7002)) as listener:
        listener.settimeout(TIMEOUT)
        client = box.start(f'python3 -c "{send_later}"')
        peer, _ = listener.accept()
    with client, peer:
        client.stdout.readline()
        hutch("network", "disconnect", network, box.id)
        print(file=client.stdin, flush=True)
        box.failure_of(BY_ADDRESS)
        with contextlib.suppress(BlockingIOError, ConnectionResetError):
            assert peer.recv(10, socket.MSG_DONTWAIT) == b""
    assert "Could not resolve" in box.failure_of(SITE)

    hutch("network", "connect", network, box.id)
    assert box.sh(SITE) == "site.test"


@every_route
def test_a_sandbox_that_had_no_network_gets_out_once_it_is_connected(start, hutch):
    box = start()
    hutch("network", "connect", "back", box.id)
    box.failure_of(BY_ADDRESS)
    hutch("network", "connect", "front", box.id)
    assert box.sh(SITE) == "site.test"


@every_route
def test_a_sandbox_on_anothers_network_has_its_policy_while_that_runs(start, hutch):
    fenced, free = start("--allow-host", "site.test"), start("--network", "front")
    inside = start("--network", f"container:{fenced.id}")
    assert inside.sh(SITE) == "site.test"
    inside.failure_of(BY_ADDRESS)
    beside = start("--network", f"container:{free.id}")
    beside.sh(BY_ADDRESS)
    hutch("rm", "-f", free.id)
    beside.failure_of(f"{BY_ADDRESS} --max-time 1")


@only_gateway
def test_a_late_gateway_may_not_escape_the_limits(start, hutch):
    box = start("-m", "64m")
    hutch("network", "connect", "front", box.id)
    assert box.sh(SITE) == "site.test"

    box = start()
    for change in ("connect", "disconnect"):
        hutch("network", change, "front", box.id)
        for limit in ("--memory=64m", "--cpus=1"):
            assert "could not cover the gateway" in hutch.refusal("update", limit, box.id)
    hutch("update", "--pids-limit=100", box.id)
    hutch("network", "connect", "front", box.id)
    hutch("restart", box.id)
    hutch("update", "--memory=64m", box.id)


def test_the_host_is_untouched_and_nothing_is_left(start, hutch, scratch):
    def host() -> list[str]:
        return [run("nft", "list", "ruleset"), run("ip", "-brief", "link"), run("ip", "route")]

    def helpers() -> list[str]:
        programs = run("sh", "-c", "readlink /proc/[0-9]*/exe; true").splitlines()
        return [program for program in programs if program.startswith(str(scratch))]

    eventually(lambda: "hutch" not in host()[1])
    before = host()
    boxes = [start("--network", "back") for _ in range(2)]
    boxes[0].sh(f"ping -c 1 {boxes[1].id[:12]}")
    assert host() == before
    assert helpers()
    hutch("rm", "-f", *(box.id for box in boxes))
    eventually(lambda: not helpers())


@only_gateway
def test_a_default_subnet_hides_no_route_of_the_host(hutch):
    run("ip", "route", "add", "172.18.5.0/24", "dev", "uplink")
    try:
        hutch("network", "create", "third")
    finally:
        run("ip", "route", "delete", "172.18.5.0/24")
    assert '"172.19.0.0/16"' in hutch("network", "inspect", "third")
