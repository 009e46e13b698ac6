"""Published ports, as a client on another host meets them."""

import os
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from driver import Box, Operator, Start
from harness import TIMEOUT, eventually, run
from internet import HOST, WEB, WEB_V6, ip
from routes import every_route, only_gateway, root_routes
from servers import Servers

PORT = 8095
PUBLISH = ("-p", f"0.0.0.0:{PORT}:80")
SERVER = ("python3", "/srv/serve_lines.py")


class Client:
    def __init__(self, peer: socket.socket) -> None:
        self.socket = peer

    def tell(self, command: str) -> None:
        self.socket.sendall(f"{command}\n".encode())

    def read_line(self) -> str:
        with self.socket.makefile() as lines:
            return lines.readline().strip()

    def ask(self, command: str) -> str:
        self.tell(command)
        return self.read_line()


class Outside:
    def __init__(self, servers: Servers, cleanup: ExitStack) -> None:
        self._servers = servers
        self._cleanup = cleanup

    def connect(self, address: str = HOST, port: int = PORT, timeout: float = TIMEOUT) -> Client:
        with self._servers.internet.visit():
            peer = socket.create_connection((address, port), timeout)
        return Client(self._cleanup.enter_context(peer))

    def reach_server(self) -> Client:
        """Returns once the relay has connected both ends."""
        client = self.connect()
        assert client.ask("who")
        return client


@pytest.fixture
def outside(servers: Servers) -> Iterator[Outside]:
    with ExitStack() as cleanup:
        yield Outside(servers, cleanup)


def serve(box: Box, address: str = "0.0.0.0") -> Box:
    box.hutch("exec", "-d", box.id, *SERVER, address)
    eventually(lambda: "80" in box.hutch("port", "--listening", box.id))
    return box


@contextmanager
def firewall(rules: str) -> Iterator[None]:
    run("nft", f"table inet admin {{ {rules}; }}")
    try:
        yield
    finally:
        run("nft", "delete table inet admin")


def chain(hook: str, rules: str) -> str:
    return f"chain {hook} {{ type filter hook {hook} priority 0; {rules}; }}"


@every_route
@pytest.mark.parametrize(
    ("network", "address"),
    [("unrestricted", "0.0.0.0"), ("unrestricted", "127.0.0.1"), ("none", "::")],
)
def test_a_server_sees_its_clients_address(
    start: Start, outside: Outside, network: str, address: str
) -> None:
    serve(start("--network", network, *PUBLISH), address)
    seen = [outside.connect().ask("who").removeprefix("::ffff:") for _ in range(3)]
    assert seen == [WEB] * 3


def test_a_server_on_ipv6_sees_its_clients_address(start: Start, outside: Outside) -> None:
    serve(start("-p", f"[::]:{PORT}:80"), "::")
    assert outside.connect("2001:db8::1").ask("who") == WEB_V6


@only_gateway
def test_an_ipv6_client_reaches_a_server_that_has_only_ipv4(start: Start, outside: Outside) -> None:
    serve(start("--network", "none", "-p", f"[::]:{PORT}:80"))
    assert outside.connect("2001:db8::1").ask("who") == "127.0.0.1"


@root_routes
def test_a_stream_arrives_whole_in_each_direction(start: Start, outside: Outside) -> None:
    serve(start(*PUBLISH))
    client = outside.connect()
    assert len(client.ask("send 9000000")) == 9000000
    client.socket.sendall(b"count 9000000\n" + bytes(9000000))
    client.socket.shutdown(socket.SHUT_WR)
    assert client.read_line() == "9000000"


@only_gateway
def test_a_port_on_the_loopback_stays_closed(start: Start, outside: Outside) -> None:
    serve(start("-p", f"{HOST}:{PORT + 1}:80", "-p", f"{PORT}:80"))
    for _ in range(2):
        with socket.create_connection((HOST, PORT + 1)) as peer:
            assert Client(peer).ask("who") == HOST
    with pytest.raises(ConnectionRefusedError):
        outside.connect()


@root_routes
def test_the_hosts_firewall_judges_every_packet_as_a_local_servers(
    start: Start, outside: Outside
) -> None:
    serve(start(*PUBLISH))
    run("nft", "flush", "ruleset")
    known = "policy drop; ct state invalid drop; ct state established accept"
    strict = [
        chain("input", f"{known}; tcp dport {PORT} tcp flags syn ct state new accept"),
        chain("forward", "policy drop"),
        chain("output", f"{known}"),
    ]
    with firewall("; ".join(strict)):
        client = outside.connect()
        assert client.ask("who") == WEB

    with firewall(chain("input", f"ip saddr {WEB} drop")):
        with pytest.raises(TimeoutError):
            outside.connect(timeout=0.2)
        client.socket.settimeout(0.2)
        with pytest.raises(TimeoutError):
            client.ask("who")


@only_gateway
def test_a_port_works_where_the_firewall_closes_the_veth(start: Start, outside: Outside) -> None:
    serve(start(*PUBLISH))
    with firewall(chain("output", 'oifname "hutch*" drop')):
        assert [outside.connect().ask("who") for _ in range(3)] == [WEB] * 3


@only_gateway
def test_a_redirect_of_the_hosts_own_still_applies(start: Start, outside: Outside) -> None:
    serve(start("-p", f"0.0.0.0:{PORT + 1}:80"))
    rule = f"tcp dport {PORT} redirect to {PORT + 1}"
    with firewall(f"chain to {{ type nat hook prerouting priority -100; {rule}; }}"):
        assert [outside.connect().ask("who") for _ in range(3)] == [WEB] * 3


@only_gateway
def test_a_server_that_moves_to_the_loopback_is_still_reached(
    start: Start, outside: Outside
) -> None:
    box = serve(start(*PUBLISH))
    outside.reach_server().tell("exit")
    eventually(lambda: not box.hutch("port", "--listening", box.id))
    serve(box, "127.0.0.1")
    assert outside.connect().ask("who") == WEB


@root_routes
def test_unpublish_resets_and_a_change_of_mode_does_not(
    start: Start, hutch: Operator, outside: Outside
) -> None:
    box = serve(start("--network", "unrestricted"))
    hutch("publish", box.id, f"0.0.0.0:{PORT}:80")
    client = outside.reach_server()
    hutch("update", "--network", "none", box.id)
    assert client.ask("who") == WEB
    hutch("unpublish", box.id, "80")
    with pytest.raises(ConnectionResetError):
        client.socket.recv(1)
    with pytest.raises(ConnectionRefusedError):
        outside.connect()
    hutch("publish", box.id, f"0.0.0.0:{PORT}:80")
    assert outside.connect().ask("who") == WEB


@only_gateway
def test_a_server_does_not_take_a_cut_upload_for_a_whole_one(
    start: Start, hutch: Operator, outside: Outside
) -> None:
    box = start("--network", "none", *PUBLISH)
    script = """python3 -uc "
import socket
server = socket.create_server(('', 80))
print()
peer = server.accept()[0]
print(peer.recv(100))
peer.recv(100)" 2>&1
    """
    with box.start(script) as server:
        assert server.stdout.readline() == "\n"
        outside.connect().tell("part")
        assert "part" in server.stdout.readline()
        hutch("unpublish", box.id, "80")
        assert "ConnectionResetError" in server.communicate(timeout=TIMEOUT)[0]


@root_routes
def test_replies_are_no_way_out(
    start: Start, hutch: Operator, outside: Outside, servers: Servers
) -> None:
    box = serve(start(*PUBLISH))
    client = outside.reach_server()
    hutch("update", "--network", "none", box.id)
    count = "chain in { type filter hook prerouting priority -500; tcp dport 7999 counter; }"
    with servers.internet.visit():
        run("nft", f"table ip seen {{ {count}; }}")
    # Frames that are written whole pass none of the sandbox's own rules.
    box.sh(f"""python3 -c "
import socket, struct
frames = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
frames.bind(('eth0', 0))
ends = socket.inet_aton('{box.inspect()["network"]["address"]}') + socket.inet_aton('{WEB}')
def checksum(data):
    return struct.pack('!H', -sum(struct.unpack('!%dH' % (len(data) // 2), data)) % 0xffff)
for port in (80, 81):
    for flags in (0x02, 0x12, 0x10, 0x11, 0x04):
        tcp = struct.pack('!HHIIBBH', port, 7999, 1, 1, 0x50, flags, 512)
        tcp += checksum(ends + struct.pack('!HH', 6, 20) + tcp) + bytes(2)
        head = struct.pack('!BBHHHBB', 0x45, 0, 40, 0, 0, 64, 6)
        own = frames.getsockname()[4]
        frames.send(own + own + bytes([8, 0]) + head + checksum(head + ends) + ends + tcp)"
    """)
    assert client.ask("who") == WEB
    with servers.internet.visit():
        seen = run("nft", "list table ip seen")
        run("nft", "delete table ip seen")
    assert "packets 0 " in seen


@only_gateway
def test_an_open_connection_keeps_a_sandbox_awake_and_a_new_one_wakes_it(
    start: Start, hutch: Operator, outside: Outside
) -> None:
    def count_sleeps() -> int:
        return len(hutch("events", "--until=0s", "--filter=event=pause").splitlines())

    box = serve(start(*PUBLISH, "--idle-action", "pause"))
    client = outside.reach_server()
    hutch("update", "--idle-timeout", "0.1", box.id)
    time.sleep(0.4)
    assert count_sleeps() == 0
    client.socket.close()
    eventually(lambda: count_sleeps() == 1)
    assert outside.connect().ask("who") == WEB


@only_gateway
def test_a_reply_outlives_the_command_that_sent_it(
    hutch: Operator, scratch: Path, outside: Outside, servers: Servers
) -> None:
    flags = ("-d", "-v", f"{scratch}/srv:/srv:ro", *PUBLISH)
    box = Box(hutch, hutch("run", *flags, "test-clients", *SERVER, "0.0.0.0").strip())
    eventually(lambda: "ready" in hutch("logs", box.id))
    client = outside.reach_server()
    with servers.internet.visit(), firewall(chain("input", f"tcp sport {PORT} drop")):
        client.tell("send 10000\nexit")
        hutch("wait", box.id)
    assert len(client.read_line()) == 10000
    eventually(lambda: "hutch" not in run("nft", "list", "tables") + ip("link"))


@root_routes
@pytest.mark.parametrize("way", ["inside", "across the veth"])
def test_a_supervisor_that_is_killed_with_connections_open_leaves_no_rule_or_veth(
    start: Start, outside: Outside, way: str
) -> None:
    box = serve(start("-p", f"0.0.0.0:{PORT}:{80 if way == 'inside' else 81}"))
    state, network = (box.inspect()[key] for key in ("state", "network"))
    if way != "inside":
        # A container engine in the sandbox has such a rule.
        hook = "type nat hook prerouting priority -100"
        table = (
            f'table ip own {{ chain to {{ {hook}; iif "eth0" tcp dport 81 redirect to 80; }}; }}'
        )
        run("nsenter", f"--net=/proc/{state['pid']}/ns/net", "nft", table)
    outside.reach_server()
    stalled = outside.connect()
    stalled.tell("send 30000000")
    assert stalled.socket.recv(1)

    os.kill(state["supervisor_pid"], signal.SIGKILL)
    eventually(lambda: "hutch" not in run("nft", "list", "tables"))
    eventually(lambda: network["interface"] not in ip("link"))
    with pytest.raises(ConnectionRefusedError):
        outside.connect()
