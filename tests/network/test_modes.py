"""A running sandbox that moves between none, limited and unrestricted."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from driver import Box
from harness import TIMEOUT, eventually, run
from internet import WEB
from routes import every_route, only_gateway, only_nat, root_routes
from vault_secret import AUTHORIZED, VALUE, credentials

FLAGS = {
    "none": ["--network", "none"],
    "limited": ["--network", "limited", "--allow-host", "site.test"],
    "unrestricted": ["--network", "unrestricted"],
}
REACHED = {"none": [], "limited": ["site.test"], "unrestricted": ["site.test", "other.test", WEB]}


def change(box: Box, mode: str) -> None:
    box.hutch("update", *FLAGS[mode], box.id)


def reached(box: Box) -> list[str]:
    hosts = " ".join(REACHED["unrestricted"])
    fetch = "if curl -sf -o /dev/null http://$host/who; then echo $host; fi"
    return box.sh(f"for host in {hosts}; do {fetch}; done").split()


@every_route
@pytest.mark.parametrize("first", FLAGS)
def test_every_mode_leads_to_every_other(start, first):
    second, third = (mode for mode in FLAGS if mode != first)
    box = start(*FLAGS[first])
    for mode in (second, third, first, third, second, first):
        change(box, mode)
        assert (box.inspect()["network"]["mode"], reached(box)) == (mode, REACHED[mode])
    assert box.hutch("port", "--listening", box.id) == ""


@every_route
@pytest.mark.parametrize("mode", ["none", "limited"])
def test_both_ends_of_a_connection_learn_that_it_was_cut(start, servers, mode):
    box = start(*FLAGS["unrestricted"])
    with servers.internet.visit(), socket.create_server((WEB, 7003)) as listener:
        listener.settimeout(TIMEOUT)
        client = box.start(f"python3 /srv/hold.py {WEB} 7003")
        peer, _ = listener.accept()
    with client, peer:
        peer.settimeout(TIMEOUT)
        assert peer.recv(10) == b"hello"
        change(box, mode)
        assert client.communicate(timeout=TIMEOUT)[0] == "cut\n"
        with pytest.raises(ConnectionResetError):
            peer.recv(10)


@only_nat
def test_datagrams_stop_in_both_directions(start, servers):
    box = start(*FLAGS["unrestricted"])
    listen = (
        f"import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.sendto(b'', ('{WEB}', 7003));"
        "print(s.recv(10))"
    )
    with servers.internet.visit():
        server = socket.socket(type=socket.SOCK_DGRAM)
    with server:
        server.bind((WEB, 7003))
        server.settimeout(TIMEOUT)
        connected = box.start(f"python3 /srv/hold.py {WEB} 7003 udp")
        assert server.recv(10) == b"hello"
        unconnected = box.start(f'python3 -c "{listen}"')
        server.connect(server.recvfrom(10)[1])

        change(box, "limited")
        assert connected.communicate(timeout=TIMEOUT)[0] == "cut\n"
        server.send(b"closed")
        with pytest.raises(OSError, match="No route to host"):
            server.recv(10)
        assert "not permitted" in box.failure_of(f"echo | python3 /srv/send.py {WEB} 7000 udp")
        eventually(lambda: (WEB, 7000, False, "only TCP and DNS") in box.verdicts("udp"))
        assert box.inspect()["network"]["route"] == "gateway"

        change(box, "unrestricted")
        server.send(b"open")
        assert unconnected.communicate(timeout=TIMEOUT)[0] == "b'open'\n"
        assert box.inspect()["network"]["route"] == "nat"


@only_nat
def test_the_hosts_rules_close_nat_without_those_in_the_sandbox(start, servers):
    box = start(*FLAGS["unrestricted"])
    change(box, "none")
    run("nsenter", f"--net=/proc/{box.inspect()['state']['pid']}/ns/net", "nft", "flush ruleset")
    box.failure_of(f"curl -sS http://{WEB}/who")
    assert servers.requests == []
    change(box, "limited")
    change(box, "unrestricted")
    assert reached(box) == REACHED["unrestricted"]


@only_nat
def test_a_sandbox_that_made_its_own_eth0_gets_the_gateway(start):
    box = start(*FLAGS["none"], "--cap-add", "NET_ADMIN")
    box.sh("ip link add eth0 type veth peer other")
    change(box, "unrestricted")
    assert "already has an interface eth0" in box.inspect()["network"]["why_no_nat"]
    assert reached(box) == REACHED["unrestricted"]


@every_route
def test_what_is_still_allowed_goes_on(start, hutch):
    box = start(*FLAGS["limited" if hutch.rootless else "unrestricted"], "--allow-local-port=9001")
    hutch("exec", "-d", box.id, "python3", "-m", "http.server", "-p", "HTTP/1.1", "80")
    host, port = hutch("publish", box.id, "80").strip().split(":")
    hutch("port", "--wait", f"{TIMEOUT}s", box.id, "80")
    with (
        socket.create_connection((host, int(port)), TIMEOUT) as visitor,
        box.start("python3 /srv/converse.py http://host.hutch.internal:9001/who") as local,
        box.start("python3 /srv/converse.py http://localhost/etc/hostname") as inner,
    ):
        for mode in ("unrestricted", "limited", "none"):
            change(box, mode)
            visitor.sendall(b"HEAD / HTTP/1.1\r\n\r\n")
            assert visitor.recv(1000).startswith(b"HTTP/1.1 200")
            for client in (local, inner):
                print(file=client.stdin, flush=True)
                assert client.stdout.readline().startswith("b'")
    assert hutch("port", "--listening", box.id) == "80\n"


def test_a_connection_that_was_never_held_to_its_name_is_cut(start):
    box = start(*FLAGS["unrestricted"])
    with box.start("python3 /srv/converse.py http://v6.test/who") as client:
        print(file=client.stdin, flush=True)
        assert client.stdout.readline() == "b'v6.test'\n"
        box.hutch("update", "--network=limited", "--allow-host=v6.test", box.id)
        assert client.communicate("\n", TIMEOUT)[0] == "cut\n"
    assert box.sh("curl -sS http://v6.test/who") == "v6.test"


@pytest.mark.parametrize("route", ["nat", "rootless"])
@pytest.mark.parametrize(("first", "last"), [("none", "limited"), ("unrestricted", "none")])
def test_the_mode_lasts_across_a_restart_and_into_a_fork(start, hutch, first, last):
    box = start(*FLAGS[first])
    change(box, last)
    hutch("stop", box.id)
    hutch("fork", box.id, "copy")
    hutch("start", box.id)
    assert reached(box) == reached(Box(hutch, "copy")) == REACHED[last]


def test_a_restart_by_policy_has_the_new_mode(start, hutch):
    box = start("--restart", "always")
    change(box, "limited")
    before = box.inspect()["state"]["pid"]
    os.kill(before, signal.SIGKILL)
    eventually(lambda: box.inspect()["state"]["pid"] not in (before, 0, None))
    assert reached(box) == REACHED["limited"]


@every_route
def test_a_vault_works_in_a_sandbox_that_started_with_no_network(vaulted, servers):
    box = vaulted(network=FLAGS["none"])
    assert box.sh("ls /sys/class/net; cat /etc/resolv.conf").split().count("eth0") == 0
    for mode in ("unrestricted", "none", "limited"):
        change(box, mode)
        assert box.inspect()["network"]["route"] == "gateway"
        if mode != "none":
            box.sh(f"curl -sSf {AUTHORIZED} https://site.test/who")
    assert credentials(servers) == [f"Bearer {VALUE}"] * 2


@only_gateway
def test_the_limits_cover_a_late_gateway(start, hutch):
    box = start("-m", "64m")
    change(box, "limited")
    assert reached(box) == REACHED["limited"]
    assert f"/hutch-{box.id}/helpers" in Path(f"/proc/{box.gateway()}/cgroup").read_text()

    box = start()
    hutch("update", "--memory=64m", box.id)
    assert "could not cover" in hutch.refusal("update", *FLAGS["limited"], box.id)
    assert (box.inspect()["network"]["mode"], reached(box)) == ("none", [])


@root_routes
def test_a_change_that_cannot_be_saved_leaves_the_network_closed(start, hutch):
    box = start(*FLAGS["unrestricted"])
    record = next(hutch.root.glob(f"sandboxes/{box.id}/sandbox.json"))
    # A file that is mounted on cannot be replaced.
    run("mount", "--bind", record, record)
    try:
        assert "closed for now" in hutch.refusal("update", *FLAGS["limited"], box.id)
        assert reached(box) == []
    finally:
        run("umount", record)
    change(box, "limited")
    assert reached(box) == REACHED["limited"]


@every_route
def test_a_member_keeps_its_peers(start, hutch):
    hutch("network", "create", "--subnet", "10.9.0.0/24", "front")
    start("--network", "name=front,alias=peer")
    box = start("--network", "front")
    for mode in ("limited", "none", "unrestricted"):
        change(box, mode)
        assert reached(box) == REACHED[mode]
        box.sh("ping -c 1 peer")


@root_routes
@pytest.mark.parametrize("peer", [WEB, f"::ffff:{WEB}"])
def test_a_paused_sandbox_loses_its_connections(start, hutch, servers, peer):
    box = start(*FLAGS["unrestricted"])
    with servers.internet.visit(), socket.create_server((WEB, 7003)) as listener:
        listener.settimeout(TIMEOUT)
        client = box.start(f"python3 /srv/hold.py {peer} 7003")
        server, _ = listener.accept()
    with client, server:
        server.settimeout(TIMEOUT)
        assert server.recv(10) == b"hello"
        hutch("pause", box.id)
        change(box, "none")
        with pytest.raises(ConnectionResetError):
            server.recv(10)
        hutch("unpause", box.id)
        assert client.communicate(timeout=TIMEOUT)[0] == "cut\n"


@only_nat
def test_a_snapshot_does_not_bring_an_earlier_mode_back(start, hutch):
    box = start(*FLAGS["unrestricted"])
    hutch("snapshot", "create", box.id, "open")
    change(box, "none")
    hutch("snapshot", "restore", box.id, "open")
    hutch("fork", "--snapshot", "open", box.id, "copy")
    assert reached(box) == reached(Box(hutch, "copy")) == []


@only_gateway
def test_a_suspended_gateway_holds_up_only_the_change_that_waits_for_it(start, hutch):
    box = start(*FLAGS["unrestricted"])
    box.sh("curl -sS http://site.test/who")
    gateway = box.gateway()
    os.kill(gateway, signal.SIGSTOP)
    changes = []
    try:
        for mode in ("none", "limited"):
            changes.append(subprocess.Popen(hutch.command("update", *FLAGS[mode], box.id)))
            eventually(lambda mode=mode: box.inspect()["network"]["mode"] == mode)
        assert box.sh("echo served") == "served\n"
        assert [one.poll() for one in changes] == [None, None]
    finally:
        os.kill(gateway, signal.SIGCONT)
    assert [one.wait(TIMEOUT) for one in changes] == [0, 0]
    assert reached(box) == REACHED["limited"]


@only_gateway
def test_a_revocation_returns_only_once_the_gateway_has_followed(start, hutch):
    box = start(*FLAGS["limited"])
    box.sh("curl -sS http://site.test/who")
    gateway = box.gateway()
    os.kill(gateway, signal.SIGSTOP)
    try:
        revocation = subprocess.Popen(hutch.command("update", "--revoke-host", "site.test", box.id))
        eventually(lambda: box.id in hutch("events", "--until=0s", "--filter=event=update"))
        hutch("update", "--idle-timeout", "1h", box.id)
        with pytest.raises(subprocess.TimeoutExpired):
            revocation.wait(0.2)
    finally:
        os.kill(gateway, signal.SIGCONT)
    assert revocation.wait(TIMEOUT) == 0
    assert reached(box) == []
