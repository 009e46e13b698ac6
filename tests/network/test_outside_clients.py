"""Published ports, as a client on another host meets them."""

import os
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from driver import Box, Operator
from harness import TIMEOUT, eventually, run
from internet import HOST, WEB, WEB_V6, ip
from servers import Servers

PORT = 8095
PUBLISH = ("-p", f"0.0.0.0:{PORT}:80")
SERVER = ("python3", "/srv/serve_lines.py")
#: On the route `gateway` the host does not forward.
with_veth = pytest.mark.parametrize("route", ["nat", "gateway"])
one_route = pytest.mark.parametrize("route", ["gateway"])

Start = Callable[..., Box]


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

    @property
    def is_direct(self) -> bool:
        """The relay has a socket on the host for each connection that it carries."""
        assert self.ask("who")
        published, own = self.socket.getpeername()[1], self.socket.getsockname()[1]
        return not run("ss", "-Htn", f"sport = {published} and dport = {own}")


class Outside:
    def __init__(self, servers: Servers, cleanup: ExitStack) -> None:
        self._servers = servers
        self._cleanup = cleanup

    def connect(self, address: str = HOST, port: int = PORT, timeout: float = TIMEOUT) -> Client:
        with self._servers.internet.visit():
            peer = socket.create_connection((address, port), timeout)
        return Client(self._cleanup.enter_context(peer))

    def connect_directly(self) -> Client:
        """The first connection is relayed, and so are those just after a refusal."""
        deadline = time.monotonic() + TIMEOUT
        while not (client := self.connect()).is_direct:
            client.socket.close()
            assert time.monotonic() < deadline
        return client


@pytest.fixture
def outside(servers: Servers) -> Iterator[Outside]:
    with ExitStack() as cleanup:
        yield Outside(servers, cleanup)


def serve(box: Box, address: str = "0.0.0.0", port_count: int = 1) -> Box:
    box.hutch("exec", "-d", box.id, *SERVER, address, str(port_count))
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


@pytest.mark.parametrize("route", ["nat", "gateway", "rootless"])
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


def test_so_does_a_server_on_ipv6(start: Start, outside: Outside) -> None:
    serve(start("-p", f"[::]:{PORT}:80"), "::")
    assert outside.connect("2001:db8::1").ask("who") == WEB_V6


@one_route
def test_an_ipv6_client_reaches_a_server_that_has_only_ipv4(start: Start, outside: Outside) -> None:
    serve(start("--network", "none", "-p", f"[::]:{PORT}:80"))
    assert outside.connect("2001:db8::1").ask("who") == "127.0.0.1"


@with_veth
def test_the_kernel_carries_a_connection_without_the_supervisor(
    start: Start, outside: Outside
) -> None:
    supervisor = serve(start(*PUBLISH)).inspect()["state"]["supervisor_pid"]
    first = outside.connect()
    assert not first.is_direct
    os.kill(supervisor, signal.SIGSTOP)
    try:
        client = outside.connect()
        assert len(client.ask("send 9000000")) == 9000000
        client.socket.sendall(b"count 9000000\n" + bytes(9000000))
        client.socket.shutdown(socket.SHUT_WR)
        assert client.read_line() == "9000000"
    finally:
        os.kill(supervisor, signal.SIGCONT)
    assert first.ask("who") == WEB


@one_route
def test_ports_beyond_the_sixteenth_stay_with_the_relay(start: Start, outside: Outside) -> None:
    serve(start("-p", "0.0.0.0:8100-8116:80-96"), port_count=17)
    for expected in ([False] * 17, [True] * 16 + [False]):
        assert [outside.connect(port=port).is_direct for port in range(8100, 8117)] == expected


@one_route
def test_a_port_on_the_loopback_stays_closed(start: Start, outside: Outside) -> None:
    serve(start("-p", f"{HOST}:{PORT + 1}:80", "-p", f"{PORT}:80"))
    for _ in range(2):
        with socket.create_connection((HOST, PORT + 1)) as peer:
            assert Client(peer).ask("who") == HOST
    with pytest.raises(ConnectionRefusedError):
        outside.connect()


@with_veth
def test_the_hosts_firewall_judges_every_packet_as_a_local_servers(
    start: Start, outside: Outside
) -> None:
    serve(start(*PUBLISH))
    client = outside.connect_directly()
    run("nft", "flush", "ruleset")
    known = "policy drop; ct state invalid drop; ct state established accept"
    strict = [
        chain("input", f"{known}; tcp dport {PORT} tcp flags syn ct state new accept"),
        chain("forward", "policy drop"),
        chain("output", f'{known}; oifname "hutch*" accept'),
    ]
    with firewall("; ".join(strict)):
        assert client.is_direct
        assert outside.connect().is_direct

    with firewall(chain("input", f"ip saddr {WEB} drop")):
        with pytest.raises(TimeoutError):
            outside.connect(timeout=0.2)
        client.socket.settimeout(0.2)
        with pytest.raises(TimeoutError):
            client.ask("who")


@one_route
def test_the_relay_stands_in_where_the_firewall_closes_the_veth(
    start: Start, outside: Outside
) -> None:
    serve(start(*PUBLISH))
    outside.connect_directly()
    with firewall(chain("output", 'oifname "hutch*" drop')):
        assert [outside.connect().ask("who") for _ in range(3)] == [WEB] * 3


@one_route
def test_a_redirect_of_the_hosts_own_still_applies(start: Start, outside: Outside) -> None:
    serve(start("-p", f"0.0.0.0:{PORT + 1}:80"))
    rule = f"tcp dport {PORT} redirect to {PORT + 1}"
    with firewall(f"chain to {{ type nat hook prerouting priority -100; {rule}; }}"):
        assert [outside.connect().ask("who") for _ in range(3)] == [WEB] * 3
        assert len(run("ss", "-Htn", "sport", "=", str(PORT + 1)).splitlines()) == 1


@one_route
def test_a_server_that_moves_to_the_loopback_is_still_reached(
    start: Start, outside: Outside
) -> None:
    box = serve(start(*PUBLISH))
    outside.connect_directly().tell("exit")
    eventually(lambda: not box.hutch("port", "--listening", box.id))
    serve(box, "127.0.0.1")
    assert outside.connect().ask("who") == WEB
    outside.connect().tell("exit")
    eventually(lambda: not box.hutch("port", "--listening", box.id))
    serve(box)
    outside.connect_directly()


@one_route
def test_a_server_learns_of_a_small_mtu(start: Start, outside: Outside) -> None:
    serve(start(*PUBLISH))
    client = outside.connect_directly()
    ip("route", "add", WEB, "dev", "uplink", "mtu", "1280")
    try:
        assert len(client.ask("send 900000")) == 900000
    finally:
        ip("route", "delete", WEB)


@with_veth
def test_unpublish_resets_and_a_change_of_mode_does_not(
    start: Start, hutch: Operator, outside: Outside
) -> None:
    box = serve(start("--network", "unrestricted"))
    hutch("publish", box.id, f"0.0.0.0:{PORT}:80")
    clients = [outside.connect(), outside.connect_directly()]
    hutch("update", "--network", "none", box.id)
    assert [client.is_direct for client in clients] == [False, True]
    hutch("unpublish", box.id, "80")
    for client in clients:
        with pytest.raises(ConnectionResetError):
            client.socket.recv(1)
    with pytest.raises(ConnectionRefusedError):
        outside.connect()
    hutch("publish", box.id, f"0.0.0.0:{PORT}:80")
    outside.connect_directly()


@with_veth
def test_replies_are_no_way_out(
    start: Start, hutch: Operator, outside: Outside, servers: Servers
) -> None:
    box = serve(start(*PUBLISH))
    client = outside.connect_directly()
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
    assert client.is_direct
    with servers.internet.visit():
        seen = run("nft", "list table ip seen")
        run("nft", "delete table ip seen")
    assert "packets 0 " in seen


@one_route
def test_an_open_connection_keeps_a_sandbox_awake_and_a_new_one_wakes_it(
    start: Start, hutch: Operator, outside: Outside
) -> None:
    def count_sleeps() -> int:
        return len(hutch("events", "--until=0s", "--filter=event=pause").splitlines())

    box = serve(start(*PUBLISH, "--idle-action", "pause"))
    client = outside.connect_directly()
    hutch("update", "--idle-timeout", "0.1", box.id)
    time.sleep(0.4)
    assert count_sleeps() == 0
    client.socket.close()
    eventually(lambda: count_sleeps() == 1)
    assert outside.connect().ask("who") == WEB


@one_route
def test_a_reply_outlives_the_command_that_sent_it(
    hutch: Operator, scratch: Path, outside: Outside, servers: Servers
) -> None:
    flags = ("-d", "-v", f"{scratch}/srv:/srv:ro", *PUBLISH)
    box = Box(hutch, hutch("run", *flags, "test-clients", *SERVER, "0.0.0.0").strip())
    eventually(lambda: "ready" in hutch("logs", box.id))
    client = outside.connect_directly()
    with servers.internet.visit(), firewall(chain("input", f"tcp sport {PORT} drop")):
        client.tell("send 10000\nexit")
        hutch("wait", box.id)
    assert len(client.read_line()) == 10000
    eventually(lambda: "hutch" not in run("nft", "list", "tables") + ip("link"))


@one_route
def test_a_dead_supervisor_leaves_no_rule(start: Start, outside: Outside) -> None:
    box = serve(start(*PUBLISH))
    client = outside.connect_directly()
    state, network = (box.inspect()[key] for key in ("state", "network"))
    with Path(f"/proc/{state['pid']}/ns/net").open() as namespace:
        os.kill(state["supervisor_pid"], signal.SIGKILL)
        eventually(lambda: "hutch" not in run("nft", "list", "tables"))
        with pytest.raises(ConnectionRefusedError):
            outside.connect()
        with suppress(ConnectionError):
            assert not client.ask("who")
        # Only a socket whose FIN came too late for the rules keeps the veth, until it gives up.
        inside = ["nsenter", f"--net=/proc/{os.getpid()}/fd/{namespace.fileno()}"]
        eventually(lambda: box.inspect()["state"]["status"] == "exited")
        run(*inside, "ss", "--kill", "--tcp")
    eventually(lambda: network["interface"] not in ip("link"))
