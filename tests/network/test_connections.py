"""What a client learns of its connection, and what becomes of one that it leaves."""

import hashlib
import os
import select
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from driver import Box, Start, threads_of
from harness import TIMEOUT, eventually, run
from internet import HOST, WEB, WEB_V6
from routes import every_route, only_gateway
from servers import Servers

OPEN = ("--network", "unrestricted")
#: The port of the fixture `listener`.
PORT = 7100


@pytest.fixture
def listener(servers: Servers) -> Iterator[socket.socket]:
    """A server that does nothing unless the test does it, and so closes no connection."""
    with servers.internet.visit():
        server = socket.create_server((WEB, PORT), backlog=2048)
    with server:
        server.settimeout(TIMEOUT)
        yield server


def outcome_of_connecting(box: Box, host: str, port: int) -> str:
    error = f"socket.socket({'socket.AF_INET6' if ':' in host else ''}).connect_ex({host, port})"
    return box.sh(f'python3 -c "import os, socket; print(os.strerror({error}))"').strip()


def sockets_of(pid: int) -> int:
    return len(run("find", f"/proc/{pid}/fd", "-ignore_readdir_race", "-lname", "socket:*").split())


def await_connections(box: Box, most: int) -> None:
    """The gateway has a thread for each connection, and four others."""
    gateway = box.gateway()
    eventually(lambda: threads_of(gateway) <= most + 4)


def await_one_more_abandoned(box: Box) -> None:
    """Lets as much time pass as the gateway takes to see that a client has closed."""
    box.sh(f": >/dev/tcp/{WEB}/{PORT}")
    await_connections(box, 1)


@every_route
def test_a_connection_to_a_closed_port_is_refused(start: Start, route: str) -> None:
    box = start(*OPEN, "--allow-local-port", "9001", "--allow-local-port", "9002")
    hosts = [WEB, "site.test", "v6.test"] + ([] if route == "nat" else [WEB_V6])
    for host in hosts:
        assert outcome_of_connecting(box, host, 80) == "Success", host
        assert outcome_of_connecting(box, host, 81) == "Connection refused", host
    assert outcome_of_connecting(box, "host.hutch.internal", 9001) == "Success"
    assert outcome_of_connecting(box, "host.hutch.internal", 9002) == "Connection refused"
    assert outcome_of_connecting(box, HOST, 9000) == "Connection refused"


def test_a_forbidden_connection_is_refused_and_its_server_hears_nothing(
    start: Start, listener: socket.socket
) -> None:
    box = start("--allow-host", "site.test", "--allow-host", "missing.test")
    assert outcome_of_connecting(box, "site.test", 80) == "Success"
    for host, port in [("site.test", PORT), (WEB, PORT), ("missing.test", 80)]:
        assert outcome_of_connecting(box, host, port) == "Connection refused", host
    listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        listener.accept()


@only_gateway
def test_a_connection_waits_for_a_server_that_is_slow_to_accept(
    start: Start, listener: socket.socket
) -> None:
    box = start(*OPEN)
    listener.listen(0)
    with (
        socket.create_connection((WEB, PORT)),  # This fills the backlog.
        box.start(f"""python3 -uc "
import socket
peer = socket.socket()
peer.settimeout(2.5)
try:
    peer.connect(('{WEB}', {PORT}))
except TimeoutError:
    print('waiting')
peer.settimeout(None)
peer.sendall(b'hello')"
        """) as client,
    ):
        assert client.stdout.readline() == "waiting\n"
        listener.accept()[0].close()
        with listener.accept()[0] as peer:
            assert peer.recv(5) == b"hello"
    assert box.verdicts() == [(WEB, PORT, True, "unrestricted")]


@only_gateway
@pytest.mark.parametrize("text", ["", r"GET / HTTP/1.1\r\nHost: site.test\r\n\r\n"])
@pytest.mark.usefixtures("listener")
def test_abandoned_connections_are_freed(start: Start, text: str) -> None:
    box = start("--allow-host", f"site.test:{PORT}", "--allow-host", "site.test")
    # The gateway carries at most 1024 at once.
    box.sh(f"python3 /srv/abandon.py site.test {PORT} 1030 $'{text}'")
    assert box.sh("curl -sS http://site.test/who") == "site.test"
    await_connections(box, 0)


@only_gateway
def test_a_connection_that_is_given_up_while_it_is_made_is_freed(
    start: Start, listener: socket.socket, config_file: Callable[[str], list[str]]
) -> None:
    proxied = start(
        *config_file(f"networking: {{type: unrestricted, proxy: {{url: 'http://{WEB}:{PORT}'}}}}")
    )
    proxied.sh("python3 /srv/abandon.py site.test 443 3")
    await_connections(proxied, 0)

    listener.listen(0)
    direct = start(*OPEN)
    direct.sh(f"python3 /srv/abandon.py {WEB} {PORT} 3")
    await_connections(direct, 0)


@only_gateway
def test_a_client_that_only_half_closed_outlasts_one_that_closed(
    start: Start, listener: socket.socket
) -> None:
    box = start(*OPEN)
    with box.start(f"printf ask | python3 /srv/send.py {WEB} {PORT}") as client:
        with listener.accept()[0] as peer:
            assert peer.makefile("rb").read() == b"ask"
            await_one_more_abandoned(box)
            peer.sendall(b"reply")
        assert client.communicate()[0] == "reply"


@only_gateway
def test_what_a_client_sent_before_it_closed_reaches_a_slow_server(
    start: Start, listener: socket.socket
) -> None:
    box = start(*OPEN)
    digest = box.sh(f"""
        head -c 1M /dev/urandom >/tmp/data
        cat /tmp/data >/dev/tcp/{WEB}/{PORT}
        sha256sum /tmp/data
    """).split()[0]
    await_one_more_abandoned(box)
    with listener.accept()[0] as peer:
        assert hashlib.sha256(peer.makefile("rb").read()).hexdigest() == digest


@only_gateway
def test_a_request_is_delivered_although_its_client_went_while_the_gateway_waited(
    start: Start, listener: socket.socket, scratch: Path
) -> None:
    box = start("--allow-host", f"site.test:{PORT}")
    request = r"GET /last HTTP/1.1\r\nHost: site.test\r\n\r\n"
    state = box.inspect()["state"]
    # The client waits for a file, since its streams pass through the supervisor.
    script = f"""
        exec 3<>/dev/tcp/site.test/{PORT}
        until [[ -e /srv/go ]]; do sleep 0.01; done
        printf '{request}' >&3
    """
    inside = ["nsenter", "--net", "--target", str(state["pid"])]
    with box.start(script), listener.accept()[0] as peer:
        # The gateway sends no request until the supervisor has logged it.
        os.kill(state["supervisor_pid"], signal.SIGSTOP)
        try:
            (scratch / "srv/go").touch()
            eventually(lambda: not run(*inside, "ss", "-Htn"))
        finally:
            os.kill(state["supervisor_pid"], signal.SIGCONT)
        assert peer.recv(100).startswith(b"GET /last")


@only_gateway
@pytest.mark.parametrize("host", [WEB, "site.test"])
def test_a_revoked_connection_is_reset_at_a_server_that_is_not_reading(
    start: Start, listener: socket.socket, host: str
) -> None:
    box = start("--allow-host", f"{host}:{PORT}")
    flood = f"""python3 -c "
import select, socket
peer = socket.create_connection(('{host}', {PORT}))
peer.send(b'PUT / HTTP/1.1\\r\\nHost: site.test\\r\\nContent-Length: 999999999\\r\\n\\r\\n')
for _ in range(4000):
    if not select.select([], [peer], [], 0.3)[1]:
        break
    peer.send(bytes(1 << 16), socket.MSG_DONTWAIT)
print(flush=True)
open(0).read()"
    """
    with box.start(flood) as client, listener.accept()[0] as peer:
        assert client.stdout.readline() == "\n"
        box.hutch("update", "--revoke-host", f"{host}:{PORT}", box.id)
        errors = select.poll()
        errors.register(peer, select.POLLERR)
        assert errors.poll(TIMEOUT * 1000)


@only_gateway
def test_urgent_data_does_not_stall_a_connection(start: Start) -> None:
    reply = start(*OPEN).sh(f"""python3 -c "
import socket
peer = socket.create_connection(('{WEB}', 7000))
peer.send(b'ab!', socket.MSG_OOB)
peer.send(b'cd')
peer.shutdown(socket.SHUT_WR)
print(peer.recv(100).decode())"
    """)
    assert reply == "4 bytes\n"


@only_gateway
def test_a_published_connection_that_its_client_abandoned_is_freed(start: Start) -> None:
    box = start("--network", "none", "-p", "8093:80")
    supervisor = box.inspect()["state"]["supervisor_pid"]
    server = "import socket; s = socket.create_server(('', 80)); print(flush=True); open(0).read()"
    # In the tests' own namespace, a closed socket is now forgotten in a second and not a minute.
    timeout = Path("/proc/sys/net/ipv4/tcp_fin_timeout")
    with ExitStack() as cleanup:
        cleanup.callback(timeout.write_text, timeout.read_text())
        timeout.write_text("1")
        process = cleanup.enter_context(box.start(f'python3 -c "{server}"'))
        assert process.stdout.readline() == "\n"
        before = sockets_of(supervisor)
        with socket.create_connection(("127.0.0.1", 8093)):
            eventually(lambda: sockets_of(supervisor) >= before + 2)
        eventually(lambda: sockets_of(supervisor) <= before)
