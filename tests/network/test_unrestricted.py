import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from driver import USER_ID
from harness import TIMEOUT, eventually, run
from internet import HOST, WEB, WEB_V6, ip
from routes import every_route, only_nat, root_routes

OPEN = ("--network", "unrestricted")


def serve_files(box, address="0.0.0.0", port=80):
    server = ["python3", "-m", "http.server", "-b", address, "-d", "/srv", str(port)]
    box.hutch("exec", "-d", box.id, *server)
    box.sh(f"until curl -sg http://localhost:{port} >/dev/null; do sleep 0.05; done")


@every_route
def test_names_resolve_through_the_hosts_loopback_and_sites_answer(start, route, servers):
    box = start(*OPEN)
    assert box.inspect()["network"]["route"] == ("nat" if route == "nat" else "gateway")
    assert box.sh("getent ahostsv4 site.test").split()[0] == WEB
    assert box.sh("curl -sS --cacert /srv/public.pem https://site.test/who") == "site.test"
    assert box.sh(f"curl -sS http://{WEB}:8080/who") == f"{WEB}:8080"
    assert servers.requests[0].peer[0] == HOST
    assert "Could not resolve" in box.failure_of("curl -sS http://missing.test")
    assert box.verdicts() == [(WEB, 443, True, "unrestricted"), (WEB, 8080, True, "unrestricted")]
    assert ("site.test", 0, True, "unrestricted") in box.verdicts("dns")


@every_route
def test_other_records_and_long_replies_resolve(start):
    ask = "node -e \"dns.resolveTxt('{}', (e, texts) => console.log(e || texts[0].join('')))\""
    box = start(*OPEN)
    assert box.sh(ask.format("site.test")) == "hello\n"
    assert box.sh(ask.format("long.site.test")) == "x" * 800 + "\n"


@every_route
def test_a_host_with_only_ipv6_is_reached_by_name(start):
    assert start(*OPEN).sh("curl -sS http://v6.test/who") == "v6.test"


def test_the_gateway_carries_ipv6(start):
    assert start(*OPEN).sh(f"curl -sSg 'http://[{WEB_V6}]/who'") == f"[{WEB_V6}]"


@every_route
def test_a_client_that_half_closes_gets_its_reply(start):
    reply = start(*OPEN).sh("head -c 30000000 /dev/zero | python3 /srv/send.py site.test 7000")
    assert reply == "30000000 bytes"


@every_route
def test_large_transfers_pass_a_small_mtu(start, servers):
    ip("link", "set", "uplink", "mtu", "1280")
    try:
        box = start(*OPEN)
        assert box.sh("curl -sS 'http://site.test/zeros?size=9000000' | wc -c") == "9000000\n"
        assert (
            box.sh("head -c 9M /dev/zero | python3 /srv/send.py site.test 7000") == "9437184 bytes"
        )
    finally:
        ip("link", "set", "uplink", "mtu", "1500")


@only_nat
def test_nat_carries_udp_and_ping(start):
    box = start(*OPEN)
    assert box.sh(f"printf hello | python3 /srv/send.py {WEB} 7000 udp") == "hello"
    box.sh(f"ping -c 1 {WEB}")
    assert box.verdicts("udp") == [(WEB, 7000, True, "unrestricted")]
    assert box.gateway() is None


def test_the_gateway_refuses_udp_and_ping_at_once(start):
    box = start(*OPEN)
    assert "not permitted" in box.failure_of(f"echo | python3 /srv/send.py {WEB} 7000 udp")
    assert "Packet filtered" in box.failure_of(f"ping -c 1 -W 60 {WEB}")
    eventually(lambda: (WEB, 7000, False, "only TCP and DNS") in box.verdicts("udp"))


@every_route
def test_the_hosts_own_addresses_are_closed(start, servers):
    box = start(*OPEN)
    for host in (HOST, "self.test", "loop.test", "host.hutch.internal"):
        box.failure_of(f"curl -sS http://{host}:9000/who")
    assert servers.requests == []
    assert [rule for _, _, allowed, rule in box.verdicts() if not allowed] == [
        "the host's own address",
        "the host's own address",
        "loopback",
        "not in allowed_local_ports",
    ]


@every_route
@pytest.mark.parametrize("network", ["unrestricted", "limited", "none"])
def test_a_local_port_can_be_opened(start, network):
    box = start("--network", network, "--allow-local-port", "9001")
    assert box.sh("curl -sS http://host.hutch.internal:9001/who") == "host.hutch.internal:9001"
    box.failure_of("curl -sS http://host.hutch.internal:9000/who")
    if network != "unrestricted":
        box.failure_of(f"curl -sS http://{WEB}/who")


@every_route
def test_the_hosts_network_is_all_of_it(start):
    box = start("--network", "host")
    assert box.sh("curl -sS http://host.hutch.internal:9001/who") == "host.hutch.internal:9001"
    assert box.sh("curl -sS http://site.test/who") == "site.test"


@every_route
def test_two_sandboxes_cannot_reach_each_other(start, hutch):
    server, client = start("-p", "0.0.0.0:8090:80"), start(*OPEN)
    serve_files(server)
    address = server.sh("hostname -I").split()[0]
    assert "send.py" in run("curl", "-sS", "--noproxy", "*", f"http://{HOST}:8090")
    # Without veths, each has the same address in a network of its own.
    own = [] if hutch.rootless else [address]
    for target in (*own, f"{HOST}:8090", "host.hutch.internal:8090"):
        client.failure_of(f"curl -sS http://{target}/")
    rules = ["other sandboxes"] * len(own) + [
        "the host's own address",
        "not in allowed_local_ports",
    ]
    assert [rule for *_, rule in client.verdicts()] == rules


@only_nat
def test_a_sandbox_cannot_send_from_another_address(start, servers):
    box = start(*OPEN, "--cap-add", "NET_ADMIN")
    with servers.internet.visit(), socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((WEB, 7001))
        server.settimeout(TIMEOUT)
        box.sh(f"""
            ip address add 203.0.113.99/32 dev eth0
            python3 -c "
from socket import *
forged = socket(type=SOCK_DGRAM)
forged.bind(('203.0.113.99', 0))
forged.sendto(b'forged', ('{WEB}', 7001))
socket(type=SOCK_DGRAM).sendto(b'own', ('{WEB}', 7001))"
        """)
        assert server.recv(100) == b"own"


@only_nat
def test_nobody_outside_can_connect_to_a_sandboxs_address(start, servers):
    box = start(*OPEN)
    serve_files(box)
    address = box.inspect()["network"]["address"]
    with servers.internet.visit(), socket.socket() as client:
        ip("route", "add", address, "via", HOST)
        client.settimeout(1)
        refused = client.connect_ex((address, 80))
        ip("route", "delete", address)
    assert refused
    socket.create_connection((address, 80)).close()


@root_routes
def test_only_root_can_connect_to_a_port_that_is_not_published(start):
    box = start("-p", "8090:81")
    serve_files(box)
    serve_files(box, port=81)
    as_user = ["setpriv", f"--reuid={USER_ID}", f"--regid={USER_ID}", "--clear-groups"]
    curl = ["curl", "-sS", "--noproxy", "*"]
    unpublished = f"http://{box.inspect()['network']['address']}:80"
    assert "send.py" in run(*curl, unpublished)
    assert "send.py" in run(*as_user, *curl, "http://127.0.0.1:8090")
    could_not_connect = 7
    assert (
        subprocess.run([*as_user, *curl, unpublished], check=False).returncode == could_not_connect
    )


@only_nat
def test_a_sandbox_that_outlives_its_supervisor_has_no_network(start):
    box = start(*OPEN)
    state, network = (box.inspect()[key] for key in ("state", "network"))
    hosts_end = json.loads(ip("-json", "link", "show", network["interface"]))[0]["address"]
    with (
        Path(f"/proc/{state['pid']}/ns/net").open() as namespace,
        socket.socket(type=socket.SOCK_DGRAM) as service,
    ):
        # The open file keeps the network, as a process that is slow to die would.
        inside = ["nsenter", f"--net=/proc/{os.getpid()}/fd/{namespace.fileno()}"]
        service.bind((HOST, 9003))
        os.kill(state["supervisor_pid"], signal.SIGKILL)
        eventually(lambda: "hutch" not in run("nft", "list", "tables"))
        send = [*inside, "bash", "-c", f"echo escaped >/dev/udp/{HOST}/9003"]
        run(*send)
        # With NET_RAW, a sandbox can address its frames as it likes.
        run(*inside, "ip", "neighbour", "replace", HOST, "lladdr", hosts_end, "dev", "eth0")
        run(*send)
        service.sendto(b"from the host", (HOST, 9003))
        assert service.recv(100) == b"from the host"


@only_nat
def test_a_firewall_reload_changes_nothing(start, servers):
    box, closed = start(*OPEN), start("--allow-host", "site.test")
    run("nft", "flush", "ruleset")
    chain = "chain FORWARD { type filter hook forward priority 0; tcp dport 25 drop; }"
    run("nft", f"table ip mail {{ {chain}; }}")
    try:
        assert start(*OPEN).inspect()["network"]["route"] == "nat"
        assert box.sh("curl -sS http://site.test/who") == "site.test"
        box.failure_of(f"curl -sS http://{HOST}:9000/who")
        closed.failure_of(f"curl -sS http://{WEB}/who")
    finally:
        run("nft", "delete table ip mail")


@only_nat
@pytest.mark.parametrize("ending", ["policy drop", "counter reject", "drop"])
def test_the_gateway_stands_in_where_the_firewall_drops_forwarded_packets(start, hutch, ending):
    chain = f"chain FORWARD {{ type filter hook forward priority 0; {ending}; }}"
    run("nft", f"table ip filter {{ {chain}; }}")
    try:
        box = start(*OPEN)
        assert box.sh("curl -sS http://site.test/who") == "site.test"
        assert "drops forwarded packets" in box.inspect()["network"]["why_no_nat"]
        assert "drops forwarded packets" in hutch("doctor")
    finally:
        run("nft", "delete table ip filter")


@only_nat
@pytest.mark.parametrize("ending", ["rm", "kill"])
def test_no_rule_link_or_process_is_left(start, hutch, ending):
    box = start(*OPEN)
    box.sh("curl -sS http://site.test/who")
    gateway = Path(f"/proc/{box.gateway()}/fd/3")
    assert "hutch_" in run("nft", "list", "tables")
    assert gateway.exists()
    if ending == "rm":
        hutch("rm", "-f", box.id)
    else:
        os.kill(box.inspect()["state"]["supervisor_pid"], signal.SIGKILL)
    eventually(lambda: not gateway.exists())
    eventually(lambda: "hutch" not in run("nft", "list", "tables") + ip("link"))


@every_route
def test_what_a_command_sends_as_it_ends_is_delivered(hutch, servers):
    request = r"printf 'GET /who HTTP/1.0\r\nHost: last\r\n\r\n'"
    hutch("run", "--rm", *OPEN, "test-clients", "bash", "-c", f"{request} >/dev/tcp/{WEB}/80")
    eventually(lambda: servers.requests)


@every_route
def test_several_ports_with_udp_and_the_sandboxs_loopback(start, hutch):
    box = start("-p", "8091:80", "-p", "8092:81", "-p", "8091:80/udp")
    serve_files(box)
    serve_files(box, "127.0.0.1", 81)
    for port in (8091, 8092):
        assert "send.py" in run("curl", "-sS", "--noproxy", "*", f"http://127.0.0.1:{port}")
    assert hutch("port", box.id, "80/udp") == "127.0.0.1:8091\n"

    shout = """python3 -uc "
from socket import *
server = socket(type=SOCK_DGRAM)
server.bind(('', 80))
print('ready')
for _ in range(2):
    data, client = server.recvfrom(65536)
    server.sendto(data.upper(), client)"
    """
    with box.start(shout) as server:
        assert server.stdout.readline() == "ready\n"
        for message in (b"one", b"x" * 60000):
            with socket.socket(type=socket.SOCK_DGRAM) as client:
                client.settimeout(TIMEOUT)
                client.sendto(message, ("127.0.0.1", 8091))
                assert client.recv(65536) == message.upper()
