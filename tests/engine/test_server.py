"""The server itself: HTTP, its limits, and clients that are slow, wrong or many."""

import json
import os
import re
import resource
import socket
import stat
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from driver import USER_ID
from engine_api import Api, Server, serve
from engine_containers import create, hijack, read_to_end, read_until, start, text_of
from harness import ROOTLESS, TIMEOUT, eventually, is_sanitized, needs_root
from hutch_cli import hutch

pytestmark = pytest.mark.rootless
PING = b"GET /_ping HTTP/1.1\r\n\r\n"
CREATE = b"POST /containers/create HTTP/1.1\r\n"


def statuses(api: Api, request: bytes) -> list[int]:
    with api.connect() as connection:
        try:
            connection.sendall(request)
            connection.shutdown(socket.SHUT_WR)
        except BrokenPipeError:
            pass  # The server need not read all of a request that it refuses.
        return [int(code) for code in re.findall(rb"HTTP/1.1 (\d+) ", read_to_end(connection))]


def threads_of(server: Server) -> list[Path]:
    return list(Path(f"/proc/{server.process.pid}/task").iterdir())


def figure(file: Path, name: str) -> int:
    return int(re.search(rf"(?m)^{name}:\s*(\d+)", file.read_text())[1])


@pytest.mark.parametrize("version", ["", "1.24", "1.32", "1.41", "1.44"])
def test_ping(server: Server, version: str) -> None:
    api = Api(server.socket, version)
    assert api.request("GET", "/_ping").body == b"OK"
    head = api.request("HEAD", "/_ping")
    assert (head.status, head.headers["Api-Version"], head.body) == (200, "1.44", b"")


def test_what_is_not_served(server: Server, api: Api) -> None:
    for version, problem in (("1.45", "too new"), ("1.23", "too old"), ("1.2.3", "not a version")):
        status, message = Api(server.socket, version).request("GET", "/_ping").error
        assert (status, problem in message) == (400, True)
    assert api.request("GET", "/nothing").error == (404, "page not found")
    for path in ("/swarm", "/services/web", "/nodes", "/plugins", "/session"):
        assert api.request("GET", path).status == 501


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (PING * 3, [200, 200, 200]),
        (b"HEAD /nothing HTTP/1.1\r\n\r\n" + PING, [404, 200]),
        (b"GET /_ping HTTP/1.0\r\n\r\n" + PING, [200]),
        (b"GET /_ping HTTP/1.1\r\nConnection: close\r\n\r\n" + PING, [200]),
        (b"POST /nothing HTTP/1.1\r\nContent-Length: 23\r\n\r\n" + PING + PING, [404, 200]),
        (
            CREATE + b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n" + PING,
            [400, 200],
        ),
        (CREATE + b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\n{}", [100, 400]),
        (b"\x16\x03\x01 hello\r\n\r\n" + PING, [400]),
        (b"GET /containers/a%00b/logs HTTP/1.1\r\n\r\n", [400]),
        (CREATE + b"Content-Length: -1\r\n\r\n" + PING, [400]),
        (CREATE + b"Content-Length: 9\r\n\r\n{}", [400]),
        (CREATE + b"Transfer-Encoding: gzip\r\n\r\n" + PING, [400]),
        (CREATE + b"Transfer-Encoding: chunked\r\n\r\nxyz\r\n" + PING, [400]),
        (CREATE + b"A: b\r\n" * 257 + b"\r\n", [431]),
        (CREATE + b"A: " + b"b" * (2 << 20), [431]),
        (b"GET /" + b"a" * (2 << 20), [431]),
        (b"GET /_ping HT", []),
    ],
    ids=range(17),
)
def test_requests_get_these_statuses(api: Api, request_: bytes, expected: list[int]) -> None:
    assert statuses(api, request_) == expected
    assert api.is_listening()


def test_a_request_may_come_a_byte_at_a_time(api: Api) -> None:
    body = json.dumps({"Image": "absent"}).encode()
    request = CREATE + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (
        len(body),
        body,
    )
    with api.connect() as connection:
        for byte in request:
            connection.sendall(bytes([byte]))
            time.sleep(0.001)
        assert read_until(connection, b"}\n").endswith(b'{"message":"No such image: absent"}\n')


def test_json_has_limits(api: Api) -> None:
    for body, problem in (
        (b'{"a":"%s"}' % (b"x" * (1 << 20)), "larger than the limit of 1"),
        (b'{"a":%s%s}' % (b"[" * 400_000, b"]" * 400_000), "deeper than the limit of 32"),
        (b"[]", "must be a JSON object"),
        (b'{"Image":', "invalid JSON"),
        (b'{"Image":"\xff"}', "invalid JSON"),
    ):
        status, message = api.request("POST", "/containers/create", body).error
        assert (status, problem in message) == (400, True), message


def test_stalled_clients_harm_no_other(server: Server, api: Api) -> None:
    noisy = start(api, "while :; do seq 10000; usleep 20000; done")
    with ExitStack() as stack:
        for request in (
            b"GET /_pi",
            CREATE + b"Content-Length: 100\r\n\r\n{",
            f"GET /containers/{noisy}/logs?stdout=1&follow=1 HTTP/1.1\r\n\r\n".encode(),
            f"POST /containers/{noisy}/attach?stdout=1&stream=1 HTTP/1.1\r\n\r\n".encode(),
        ):
            stack.enter_context(api.connect()).sendall(request)
        eventually(lambda: len(threads_of(server)) == 5)
        assert api.post(f"/containers/{start(api, 'exit 7')}/wait")["StatusCode"] == 7
        api.delete(f"/containers/{noisy}", force=True)
    eventually(lambda: len(threads_of(server)) == 1)


@pytest.mark.skipif(bool(ROOTLESS), reason="it takes 30 seconds, and is the same for every user")
def test_a_head_that_stalls_gets_a_408(api: Api) -> None:
    with api.connect() as connection:
        connection.settimeout(30 + TIMEOUT)
        connection.sendall(b"GET /_ping HTTP/1.1\r\n")
        assert read_to_end(connection).startswith(b"HTTP/1.1 408 ")


def test_many_followers_leave_the_user_some_inotify_instances(server: Server, api: Api) -> None:
    running, created = start(api), create(api, "exit 3")
    with ExitStack() as stack:
        logs = [
            stack.enter_context(
                api.stream("GET", f"/containers/{running}/logs", stdout=1, follow=1)
            )
            for _ in range(140)
        ]
        removal = stack.enter_context(
            api.stream("POST", f"/containers/{created}/wait", condition="removed")
        )
        events = stack.enter_context(api.stream("GET", "/events", filters={"event": ["die"]}))
        held = 0
        for descriptor in Path(f"/proc/{server.process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                held += descriptor.readlink().name == "anon_inode:inotify"
        assert 0 < held <= 64

        hutch("exec", running, "sh", "-c", "echo later >/proc/1/fd/1")
        assert {text_of(log.read(14)) for log in logs} == {"later\n"}
        api.post(f"/containers/{created}/start")
        assert json.loads(events.readline())["id"] == created
        api.delete(f"/containers/{created}", force=True)
        assert json.load(removal)["StatusCode"] == 3


def test_idle_clients_cost_little_and_wake_nothing(server: Server, api: Api) -> None:
    running, created = start(api), create(api)
    with ExitStack() as stack:
        for _ in range(100):
            connection = stack.enter_context(api.connect())
            connection.sendall(PING)
            read_until(connection, b"OK")
        eventually(lambda: len(threads_of(server)) == 1)
        # The program's own pages are left out, since their number depends on how it was built.
        if not is_sanitized():
            assert figure(Path(f"/proc/{server.process.pid}/status"), "RssAnon") < 3 << 10

        stack.enter_context(api.stream("POST", f"/containers/{running}/wait"))
        stack.enter_context(api.stream("GET", f"/containers/{running}/logs", stdout=1, follow=1))
        stack.enter_context(hijack(api, f"/containers/{running}/attach?stream=1&stdout=1"))
        stack.enter_context(hijack(api, f"/containers/{created}/attach?stream=1&stdout=1"))

        def switches() -> list[int]:
            return [
                figure(task / "status", "voluntary_ctxt_switches") for task in threads_of(server)
            ]

        def sleeps() -> bool:
            before = switches()
            time.sleep(0.3)
            return switches() == before

        eventually(sleeps)
        assert len(threads_of(server)) == 5
    eventually(lambda: len(threads_of(server)) == 1)


def test_past_the_limit_on_connections(server: Server, api: Api) -> None:
    usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < 2048:
        pytest.skip("the limit on descriptors is too low")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (usual, most))
        connections = [stack.enter_context(api.connect()) for _ in range(1025)]
        assert connections.pop(0).recv(1) == b"", "the one that is idle longest makes room"
        for connection in connections:
            connection.sendall(b"GET")
        eventually(lambda: len(threads_of(server)) == 1025)
        assert read_until(stack.enter_context(api.connect()), b"}\n").startswith(b"HTTP/1.1 503 ")
        connections[0].close()
        eventually(api.is_listening)


def test_the_socket_is_for_its_owner_whatever_the_umask(tmp_path: Path) -> None:
    mask = os.umask(0)
    try:
        with serve(tmp_path / "s") as server:
            assert stat.S_IMODE(server.socket.stat().st_mode) == 0o600
    finally:
        os.umask(mask)


@needs_root
def test_another_user_is_refused_even_if_the_mode_allows(server: Server) -> None:
    server.socket.chmod(0o666)
    handle = os.open(server.socket, os.O_PATH)
    program = f"""if True:
        import socket
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect("/proc/self/fd/{handle}")
            print(connection.recv(12).decode())"""
    done = subprocess.run(
        ["/usr/bin/python3", "-Sc", program],
        user=USER_ID,
        pass_fds=[handle],
        cwd="/",
        capture_output=True,
        timeout=TIMEOUT,
        check=True,
    )
    os.close(handle)
    assert done.stdout == b"HTTP/1.1 403\n"
