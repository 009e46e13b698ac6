"""Containers and their streams, through the bare API of `hutch serve`."""

import json
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from engine_api import IMAGE, Api
from harness import eventually

UPGRADE = "Connection: Upgrade\r\nUpgrade: tcp\r\n"


def create(api: Api, script: str = "exec sleep 3600", name: str = "", **fields: Any) -> str:
    body = {"Image": IMAGE, "Cmd": ["sh", "-c", script], **fields}
    return api.post("/containers/create", body, name=name)["Id"]


def start(api: Api, script: str = "exec sleep 3600", name: str = "", **fields: Any) -> str:
    container = create(api, script, name, **fields)
    api.post(f"/containers/{container}/start")
    return container


def frames(stream: bytes) -> list[tuple[int, bytes]]:
    found = []
    while stream:
        number, size = struct.unpack(">BxxxI", stream[:8])
        assert len(stream) >= 8 + size
        found.append((number, stream[8 : 8 + size]))
        stream = stream[8 + size :]
    return found


def text_of(stream: bytes, number: int = 1) -> str:
    return b"".join(data for each, data in frames(stream) if each == number).decode()


def log_of(api: Api, container: str, **query: object) -> bytes:
    return api.request("GET", f"/containers/{container}/logs", stdout=1, stderr=1, **query).body


def await_log(api: Api, container: str, text: str) -> None:
    eventually(lambda: text.encode() in log_of(api, container))


def output_of(api: Api, script: str, **fields: Any) -> str:
    """What a container prints. It must succeed."""
    container = start(api, script, **fields)
    status = api.post(f"/containers/{container}/wait")["StatusCode"]
    log = log_of(api, container)
    assert status == 0, log
    return text_of(log)


def read_until(connection: socket.socket, end: bytes) -> bytes:
    data = b""
    while not data.endswith(end):
        byte = connection.recv(1)
        assert byte, data
        data += byte
    return data


def read_to_end(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


@contextmanager
def hijack(
    api: Api, target: str, body: object = None, headers: str = UPGRADE, then: bytes = b""
) -> Iterator[socket.socket]:
    """The connection, after the answer's head. `then` is sent in one piece with the request."""
    content = b"" if body is None else json.dumps(body).encode()
    head = f"POST {api.prefix}{target} HTTP/1.1\r\n{headers}Content-Length: {len(content)}\r\n\r\n"
    with api.connect() as connection:
        connection.sendall(head.encode() + content + then)
        answer = read_until(connection, b"\r\n\r\n")
        assert answer.startswith(b"HTTP/1.1 101 " if headers else b"HTTP/1.1 200 "), answer
        yield connection
