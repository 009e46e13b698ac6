"""Debian's docker-registry on loopback, a token service for it, and a proxy that can misbehave."""

import base64
import http.client
import http.server
import json
import random
import socket
import socketserver
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from crafted import Entry, file
from harness import HUTCH, TIMEOUT, eventually, require_program, run

USER, PASSWORD = "writer", "p:ss word"
#: docker-registry accepts a token for this many seconds after it has expired.
LEEWAY = 60


def noise(name: str, size: int = 1000) -> list[Entry]:
    """A layer that does not compress, and is the same each time."""
    return [(file(name)[0], random.Random(name).randbytes(size))]


def small_archive(content: str = "a", size: int = 1000) -> bytes:
    ((info, data),) = noise(content, size)
    info.size = size
    return info.tobuf() + data + bytes(-size % 512 + 1024)


def small_image(name: str, content: str = "a", size: int = 1000, *flags: str) -> str:
    """Makes an image of one layer, which nothing can run, and returns `name`."""
    command = [HUTCH, "import", *flags, "-", name]
    subprocess.check_output(command, input=small_archive(content, size), timeout=TIMEOUT)
    return name


def basic(user: str = USER, password: str = PASSWORD) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def make_certificate(stem: Path) -> tuple[Path, Path]:
    """A key, and a certificate for 127.0.0.1 that it has signed."""
    key, certificate = stem.with_suffix(".key"), stem.with_suffix(".crt")
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    run(*make, "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    return key, certificate


def password_auth(home: Path) -> object:
    """The registry's settings for Basic authentication."""
    require_program("htpasswd")
    run("htpasswd", "-Bbc", "-C4", home / "htpasswd", USER, PASSWORD)
    return {"htpasswd": {"realm": "test", "path": f"{home}/htpasswd"}}


@dataclass
class Reply:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass
class Exchange:
    """A request whose body has not been read yet. `status` is 0 if it got no answer."""

    method: str
    target: str
    headers: http.client.HTTPMessage
    read: Callable[[int], bytes]
    status: int = 0

    @property
    def size(self) -> int:
        return int(self.headers.get("Content-Length", 0))

    @property
    def query(self) -> dict[str, list[str]]:
        return parse_qs(urlsplit(self.target).query)


#: Returning None cuts the connection.
Handle = Callable[[Exchange], Reply | None]


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *words) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):
            # A client tries TLS first, and its hello need not hold the end of a line.
            if self.rfile.peek(1).startswith(b"\x16"):
                self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            else:
                super().handle()

    def do_GET(self) -> None:
        left = int(self.headers.get("Content-Length", 0))

        def read(count: int) -> bytes:
            nonlocal left
            left -= count
            return self.rfile.read(count)

        exchange = Exchange(self.command, self.path, self.headers, read)
        self.server.exchanges.append(exchange)
        reply = self.server.answer(exchange)
        if reply is None:
            self.close_connection = True
            return
        read(left)
        exchange.status = reply.status
        self.send_response_only(reply.status)
        headers = {"Content-Length": str(len(reply.body))} | reply.headers
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)
            self.close_connection = len(reply.body) < int(headers["Content-Length"])

    do_HEAD = do_POST = do_PATCH = do_PUT = do_DELETE = do_GET


class Server(socketserver.ThreadingTCPServer):
    """Answers with `answer`, which a test may replace, and keeps the exchanges."""

    daemon_threads = True
    request_queue_size = 32

    def __init__(self, answer: Handle) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.exchanges: list[Exchange] = []
        self.host = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def seen(self, method: str, part: str = "") -> list[Exchange]:
        return [one for one in self.exchanges if one.method == method and part in one.target]


class Proxy(Server):
    """Stands before a registry. The tests name their images after its `host`."""

    def __init__(self, upstream: str) -> None:
        super().__init__(self.forward)
        self.upstream = upstream

    def forward(self, exchange: Exchange, target: str = "", size: int | None = None) -> Reply:
        """Passes the request on, to another `target` or with only `size` bytes of its body."""
        body = exchange.read(exchange.size if size is None else size)
        dropped = ("expect", "content-length")
        names = [name for name in exchange.headers if name.lower() not in dropped]
        headers = {name: ", ".join(exchange.headers.get_all(name)) for name in names}
        with closing(http.client.HTTPConnection(self.upstream, timeout=TIMEOUT)) as connection:
            connection.request(exchange.method, target or exchange.target, body, headers)
            answer = connection.getresponse()
            kept = {key: text for key, text in answer.getheaders() if key != "Transfer-Encoding"}
            return Reply(answer.status, kept, answer.read())


class TokenService(Server):
    """Grants the user all that is asked for, but for the repositories in `closed`."""

    def __init__(self, home: Path) -> None:
        self.key, self.certificate = make_certificate(home / "token")
        super().__init__(self.issue)
        self.closed: set[str] = set()
        #: The seconds for which the registry accepts each of the next tokens.
        self.lifetimes: list[int] = []
        #: When each token stops being accepted, by its header.
        self.ends: dict[str, int] = {}

    def issue(self, exchange: Exchange) -> Reply:
        scopes = exchange.query.get("scope", [])
        if exchange.method == "POST":
            form = parse_qs(exchange.read(exchange.size).decode())
            scopes = form.get("scope", [""])[0].split()
            known = form["refresh_token"] == [PASSWORD]
        else:
            known = exchange.headers["Authorization"] == basic()
        wanted = [scope.split(":") for scope in scopes]
        if not known or any(name in self.closed for _, name, _ in wanted):
            return Reply(401, body=b'{"details": "no entry"}')
        end = int(time.time()) + (self.lifetimes.pop(0) if self.lifetimes else 3600)
        access = [
            {"type": kind, "name": name, "actions": what.split(",")} for kind, name, what in wanted
        ]
        token = self.sign({"iss": "test", "aud": "test", "exp": end - LEEWAY, "access": access})
        self.ends[f"Bearer {token}"] = end
        return Reply(200, body=json.dumps({"token": token}).encode())

    def sign(self, claims: dict[str, Any]) -> str:
        def encode(data: bytes) -> bytes:
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        chain = ["".join(self.certificate.read_text().splitlines()[1:-1])]
        parts = ({"typ": "JWT", "alg": "RS256", "x5c": chain}, claims)
        signed = b".".join(encode(json.dumps(part).encode()) for part in parts)
        command = ["openssl", "dgst", "-sha256", "-sign", self.key]
        signature = subprocess.check_output(command, input=signed, timeout=TIMEOUT)
        return (signed + b"." + encode(signature)).decode()


@contextmanager
def docker_registry(
    home: Path, auth: object = None, enter: Sequence[str] = (), tls: bool = False
) -> Iterator[str]:
    """Serves what is stored in `home`, and gives its HOST:PORT. `enter` goes before its command.

    With `tls`, its certificate is tls.crt there.
    """
    require_program("docker-registry")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "version": "0.1",
        "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": f"{home}/blobs"}, "delete": {"enabled": True}},
        "http": {"addr": f"127.0.0.1:{port}", "secret": "test"},
    }
    if tls:
        key, certificate = make_certificate(home / "tls")
        settings["http"]["tls"] = {"key": str(key), "certificate": str(certificate)}
    config = home / f"registry-{port}.yml"
    config.write_text(json.dumps(settings | ({"auth": auth} if auth else {})))
    # It would take a variable such as REGISTRY_AUTH_FILE for a setting.
    command = [*enter, "env", "-i", "docker-registry", "serve", config]
    with subprocess.Popen(command) as process:
        try:
            sockets = Path(f"/proc/{process.pid}/net/tcp")
            listening = f"0100007F:{port:04X} 00000000:0000 0A"
            eventually(lambda: process.poll() is not None or listening in sockets.read_text())
            assert process.poll() is None, "the registry did not start"
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


@contextmanager
def proxied_registry(home: Path, auth: str | TokenService = "none") -> Iterator[Proxy]:
    """`auth` is "none", "basic" or a token service."""
    settings = None
    if isinstance(auth, TokenService):
        realm = {"realm": f"http://{auth.host}/token", "service": "test", "issuer": "test"}
        settings = {"token": realm | {"rootcertbundle": str(auth.certificate)}}
    elif auth == "basic":
        settings = password_auth(home)
    with docker_registry(home, settings) as upstream, Proxy(upstream) as proxy:
        yield proxy
