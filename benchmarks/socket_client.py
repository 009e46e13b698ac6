"""A client of Docker's socket that adds next to nothing to what it measures.

socket_client.py cycle SOCKET NETWORK RUNS   prints the milliseconds of each container's life
socket_client.py idle SOCKET CLIENTS         prints the server's resident MiB with those connected
"""

import json
import socket
import struct
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from typing import Any


class Connection(HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("engine")
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(path)

    def ask(self, method: str, path: str, body: object = None) -> Any:
        content = None if body is None else json.dumps(body).encode()
        self.request(method, f"/v1.41{path}", content, {"Content-Type": "application/json"})
        response = self.getresponse()
        answer = response.read()
        if response.status >= 300:
            sys.exit(f"{method} {path}: {response.status} {answer!r}")
        return json.loads(answer) if answer else None


def time_cycles(path: str, network: str, runs: int) -> None:
    engine = Connection(path)
    wanted = {"Image": "app", "Cmd": ["true"], "HostConfig": {"NetworkMode": network}}
    for _ in range(runs):
        started = time.perf_counter()
        container = "/containers/" + engine.ask("POST", "/containers/create", wanted)["Id"]
        engine.ask("POST", f"{container}/start")
        if status := engine.ask("POST", f"{container}/wait")["StatusCode"]:
            sys.exit(f"the container ended with {status}")
        engine.ask("DELETE", container)
        print((time.perf_counter() - started) * 1000)
        # The kernel and the daemons tidy up after a run for a while.
        time.sleep(0.1)


def show_idle_memory(path: str, count: int) -> None:
    clients = [Connection(path) for _ in range(count)]
    for client in clients:
        client.ask("GET", "/containers/json")
    peer = clients[0].sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    status = Path(f"/proc/{struct.unpack('3i', peer)[0]}/status").read_text()
    print(f"{int(status.split('VmRSS:')[1].split()[0]) / 1024:.1f}")


if __name__ == "__main__":
    if sys.argv[1] == "cycle":
        time_cycles(sys.argv[2], sys.argv[3], int(sys.argv[4]))
    else:
        show_idle_memory(sys.argv[2], int(sys.argv[3]))
