"""What a sandbox can make its gateway and its supervisor hold."""

import socket
from contextlib import ExitStack

import pytest

from driver import Box, Operator, Start, peak_memory_of
from harness import MEMORY_LIMIT, is_sanitized, run
from internet import SLOW_NAME_SERVER, WEB
from routes import only_gateway
from servers import Servers

MEBIBYTE = 1 << 20
#: The tests' rootless user has no cgroups.
pytestmark = only_gateway


def require_memory_limit(box: Box, size: int) -> None:
    assert box.sh(MEMORY_LIMIT) == f"{size}\n"


def test_large_request_bodies_with_a_secret_fit_a_small_memory_limit(
    start: Start, hutch: Operator, servers: Servers
) -> None:
    if is_sanitized():
        pytest.skip("a sanitized gateway needs more memory")
    value = "sk-a-value-for-the-body"
    hutch("vault", "set", "keys", "TOKEN", "--host", "site.test", "--in", "body", stdin=value)
    box = start("-m", "32m", "--allow-host", "site.test", "--vault", "keys")
    require_memory_limit(box, 32 * MEBIBYTE)
    assert box.sh("python3 /srv/upload.py 32 6") == "200\n" * 32
    expected = bytes(6 * MEBIBYTE) + value.encode()
    assert [request.body == expected for request in servers.requests] == [True] * 32
    assert peak_memory_of(box.gateway()) < 32 * MEBIBYTE


def test_connections_wait_their_turn_under_a_small_memory_limit(
    start: Start, hutch: Operator, servers: Servers
) -> None:
    box = start("-m", "32m", "--allow-host", f"{WEB}:7101")
    require_memory_limit(box, 32 * MEBIBYTE)
    count_established = f"""python3 -c "
import select, socket
peers = [socket.socket() for _ in range(200)]
for peer in peers:
    peer.setblocking(False)
    peer.connect_ex(('{WEB}', 7101))
waiting = set(peers)
while ready := select.select([], waiting, [], None if len(waiting) > 200 - $0 else 0.5)[1]:
    waiting -= set(ready)
print(200 - len(waiting))"
    """
    with servers.internet.visit():
        listener = socket.create_server((WEB, 7101), backlog=2048)
    with listener:
        assert box.sh(count_established.replace("$0", "128")) == "128\n"
        hutch("update", "-m", "256m", box.id)
        assert box.sh(count_established.replace("$0", "200")) == "200\n"


def test_a_published_port_holds_little_for_clients_that_do_not_read(start: Start) -> None:
    box = start("--network", "none", "-p", "8094:80")
    flood = """python3 -uc "
import select, socket
server = socket.create_server(('', 80))
print()
peers = [server.accept()[0] for _ in range(48)]
for _ in range(1000):
    ready = select.select([], peers, [], 0.5)[1]
    if not ready:
        break
    for peer in ready:
        peer.send(bytes(1 << 16), socket.MSG_DONTWAIT)
print()
open(0).read()"
    """
    with ExitStack() as cleanup:
        server = cleanup.enter_context(box.start(flood))
        assert server.stdout.readline() == "\n"
        for _ in range(48):
            cleanup.enter_context(socket.create_connection(("127.0.0.1", 8094)))
        assert server.stdout.readline() == "\n"
        sockets = run("ss", "-Htn", "state", "established", "sport", "=", "8094").splitlines()
    unsent = sorted(int(line.split()[1]) for line in sockets)
    assert len(unsent) == 48
    # Only the first 16 connections may have large buffers.
    assert 0 < unsent[-17] < MEBIBYTE // 4


@pytest.mark.parametrize("pattern", ["slow.test", "n{}.slow.test"])
def test_slow_lookups_hold_up_no_other(start: Start, pattern: str) -> None:
    box = start("--network", "unrestricted")
    names = " ".join(pattern.format(number) for number in range(100))
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(SLOW_NAME_SERVER)
        assert box.sh(f"python3 /srv/lookups.py {names} site.test") == "site.test\n"
        assert b"slow" in silent.recv(512)
