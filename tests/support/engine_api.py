"""`hutch serve`, and the clients of Docker's API. tests/engine/conftest.py has their fixtures."""

import http.client
import json
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness import BUILD, HUTCH, TIMEOUT, eventually

IMAGE = "hutch:busybox"
CLIENTS = BUILD / "docker-clients"


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def error(self) -> tuple[int, str]:
        return self.status, self.json["message"]


class Api:
    """Plain HTTP on a socket. Keyword arguments are the query, with JSON for a dict or a list."""

    def __init__(self, path: Path, version: str = "1.44") -> None:
        """With an empty `version`, requests have no prefix."""
        self.path = path
        self.prefix = f"/v{version}" if version else ""

    def connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(TIMEOUT)
            connection.connect(str(self.path))
        except OSError:
            connection.close()
            raise
        return connection

    @contextmanager
    def stream(
        self,
        method: str,
        path: str,
        /,
        body: object = None,
        headers: Mapping[str, str] = {},
        **query: object,
    ) -> Iterator[http.client.HTTPResponse]:
        """Enters when the headers have come. A body that is not bytes is sent as JSON."""
        if body is not None and not isinstance(body, bytes):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **headers}
        texts = {
            name: json.dumps(value) if isinstance(value, dict | list | bool) else value
            for name, value in query.items()
        }
        target = self.prefix + path + (f"?{urlencode(texts)}" if texts else "")
        with closing(http.client.HTTPConnection("docker")) as connection:
            connection.sock = self.connect()
            connection.request(method, target, body, headers)
            with connection.getresponse() as response:
                yield response

    def request(self, method: str, path: str, /, body: object = None, **options: Any) -> Answer:
        with self.stream(method, path, body, **options) as response:
            return Answer(response.status, response.headers, response.read())

    def call(self, method: str, path: str, /, body: object = None, **options: Any) -> Any:
        """The JSON of an answer that must be a success, or None if it has no body."""
        answer = self.request(method, path, body, **options)
        assert answer.status < 300, (method, path, answer.status, answer.body)
        return answer.json if answer.body else None

    def get(self, path: str, /, **query: object) -> Any:
        return self.call("GET", path, **query)

    def post(self, path: str, /, body: object = None, **query: object) -> Any:
        return self.call("POST", path, body, **query)

    def delete(self, path: str, /, **query: object) -> Any:
        return self.call("DELETE", path, **query)

    def is_listening(self) -> bool:
        try:
            return self.request("GET", "/_ping").status == 200
        except (FileNotFoundError, ConnectionError):
            return False


@dataclass
class Server:
    socket: Path
    process: subprocess.Popen[bytes]


@contextmanager
def serve(path: Path, *flags: str) -> Iterator[Server]:
    """Runs `hutch serve --socket` on the test's store."""
    command = [HUTCH, "serve", "--socket", path, *flags]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: process.poll() is not None or Api(path, "").is_listening())
            assert process.poll() is None, "the server did not start"
            yield Server(path, process)
        finally:
            process.kill()
