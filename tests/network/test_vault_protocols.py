"""Secrets in HTTP/2, gRPC and WebSockets."""

import hashlib
import json
import os
import sysconfig

import pytest

from driver import threads_of
from harness import eventually
from vault_secret import AUTHORIZED, VALUE, credentials


def test_http2_is_spoken_where_the_server_speaks_it(vaulted, servers):
    hosts = ["--host", "site.test", "--host", "site.test:8443", "--in", "both"]
    box = vaulted(*hosts, network=["--network", "unrestricted"])
    version = "curl -sSf -o /dev/null -w '%{http_version}'"
    assert box.sh(f"{version} https://site.test/who") == "1.1"

    url = "https://site.test:8443"
    content = os.urandom(5 << 20)
    (servers.files / "large").write_bytes(content)
    assert box.sh(f"{version} {url}/large") == "2"
    sums = box.sh(f"cd /tmp; curl -sSf -Z -o 'got#1' '{url}/large?[1-4]'; sha256sum got?").split()
    assert sums[::2] == [hashlib.sha256(content).hexdigest()] * 4
    assert f"content-length: {len(content)}" in box.sh(f"curl -sSI {url}/large")

    reply = box.sh(f"curl -sSf {AUTHORIZED} -H 'Expect: 100-continue' -d a=$TOKEN {url}/large")
    assert reply == f"a={box.placeholder}"
    received = (servers.internet.directory / "servers.log").read_text(errors="replace")
    assert f"authorization: Bearer {VALUE}\n" in received
    assert f"content-length: {len('a=' + VALUE)}\n" in received
    box.sh(f"curl -sSf -T - -X POST {url}/large </tmp/got1 | cmp - /tmp/got1")

    reply = box.sh(f"curl -sS {AUTHORIZED} -H 'Host: other.test' {url}/large")
    assert reply == "hutch: denied: the request is for other.test\n"


@pytest.mark.parametrize("entry", ["site.test:50051", "http://site.test:50052"])
def test_grpc_gets_the_value_and_shows_the_placeholder(vaulted, entry):
    target = entry.removeprefix("http://")
    # The image has the host's Python, and lacks only this module and its libraries.
    libraries = f"/host/{sysconfig.get_config_var('MULTIARCH')}"
    host_grpc = f"PYTHONPATH=/host/python3/dist-packages LD_LIBRARY_PATH={libraries}"
    flags = ["--allow-host", target, "-v", "/usr/lib:/host:ro"]
    box = vaulted("--host", entry, "--in", "both", network=flags)
    box.sh("getent hosts site.test")
    gateway = box.gateway()
    when_idle = threads_of(gateway)
    seen = json.loads(box.sh(f"{host_grpc} python3 /srv/call_grpc.py {entry}"))
    eventually(lambda: threads_of(gateway) <= when_idle)

    value = VALUE.encode()
    message = b"\x08\x07\x12%c\x0a%c%b" % (len(value) + 2, len(value), value)
    masked = f"Bearer {box.placeholder}"
    assert seen == {
        "arrived": (b"Bearer " + value + message).hex(),
        "distinct": 150,
        "echoes": [True] * 5,
        "rest": [],
        "header": masked,
        "trailer": "\1" + masked,
        "denial": ["UNAUTHENTICATED", f"unknown: {masked}"],
    }


def test_websockets_work_and_are_masked(vaulted, servers):
    box = vaulted("--host", "ws.test")
    assert box.sh("python3 /srv/websocket.py").splitlines() == [
        json.dumps({"seen": box.placeholder}),
        box.placeholder,
        "True",
        "True",
    ]
    assert credentials(servers) == [VALUE]
