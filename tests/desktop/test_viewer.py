"""`hutch view`, on a small image that only claims to be a desktop."""

import gzip
import http.client
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import hutch
from harness import HUTCH, ROOTLESS, TIMEOUT, command_lines, eventually, run

PASSWORD = "a&b c#"
FRAGMENT = "password=a%26b%20c%23"
#: What the sandbox answers to anyone, on the ports of VNC and of noVNC.
ANSWER = b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\nContent-Length: 8\r\n\r\n<p>Mine!"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "Sec-WebSocket-Version": "13",
}


@pytest.fixture
def box(foreign_image) -> hutch.Sandbox:
    config = hutch.SandboxConfig("hutch", "browser", environment={"VNC_PASSWORD": PASSWORD})
    serve = "for port in 5900 6080; do nc -ll -p $port -e cat /answer - & done; wait"
    sandbox = hutch.SandboxFactory.open(config).run("box", default_command=f"sh -c '{serve}'")
    sandbox.write_file("/answer", ANSWER)
    sandbox.wait_for_port(5900, TIMEOUT)
    return sandbox


def get(url: str, path: str = "", **headers: str) -> http.client.HTTPResponse:
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=TIMEOUT)
    connection.request("GET", path or parts.path, headers=headers)
    # The response keeps the socket open for as long as it needs it.
    with connection.sock:
        return connection.getresponse()


def viewers_on(url: str) -> list[int]:
    """The processes that listen where `url` leads."""
    wanted = f":{urlsplit(url).port:04X}"
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    sockets = {f"socket:[{row[9]}]" for row in rows if row[1].endswith(wanted) and row[3] == "0A"}
    found = []
    for name in Path("/proc").glob("[0-9]*/comm"):
        try:
            if name.read_text() == "hutch-viewer\n" and sockets & {
                str(fd.readlink()) for fd in name.with_name("fd").iterdir()
            }:
                found.append(int(name.parent.name))
        except OSError:
            continue
    return found


def is_refused(url: str) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) != 0


def opened_by_view(directory: Path) -> tuple[str, str]:
    """The address that `view` prints, and the one that it gives to the browser."""
    browser = directory / "browser"
    browser.write_text('#!/bin/sh\nprintf %s "$*" >"$0.tmp" && mv "$0.tmp" "$0.url"\n')
    browser.chmod(0o755)
    printed = run("env", f"BROWSER={browser}", HUTCH, "view", "box").strip()
    eventually(browser.with_suffix(".url").exists)
    return printed, browser.with_suffix(".url").read_text()


@pytest.mark.rootless
def test_the_pages_come_from_the_host(box):
    url = box.view_url()
    assert url.endswith(FRAGMENT)
    assert run(HUTCH, "view", "--open=false", "box") == url + "\n"
    page = get(url)
    assert page.read() == Path("/usr/share/novnc/vnc.html").read_bytes()
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    script = get(url, "/core/rfb.js?v=1")
    assert script.headers["Content-Type"] == "text/javascript"
    assert script.headers["Content-Encoding"] == "gzip"
    assert gzip.decompress(script.read()) == Path("/usr/share/novnc/core/rfb.js").read_bytes()
    for path in ("/websockify", "/answer", "/app", "/../hutch-viewer", "/launch/"):
        missing = get(url, path)
        assert (missing.status, missing.read()) == (404, b"")


@pytest.mark.rootless
def test_what_the_sandbox_sends_arrives_only_as_websocket_frames(box):
    url = box.view_url()
    assert get(url, "/websockify", Origin="http://127.0.0.1:1", **UPGRADE).status == 403
    final_binary_frame = bytes([0x82, len(ANSWER)])
    with get(url, "/websockify", Origin=f"http://{urlsplit(url).netloc}", **UPGRADE) as upgraded:
        assert upgraded.status == 101
        assert upgraded.fp.read(2 + len(ANSWER)) == final_binary_frame + ANSWER


def test_a_malformed_request_ends_only_its_own_connection(box):
    url = box.view_url()
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), TIMEOUT) as connection:
        connection.sendall(b"\x16\x03\x01 no HTTP\r\n\r\n")
        assert connection.recv(1) == b""
    assert get(url).status == 200


@pytest.mark.rootless
def test_the_password_is_not_among_the_browsers_arguments(box, tmp_path):
    printed, opened = opened_by_view(tmp_path)
    assert FRAGMENT not in opened
    assert not any(PASSWORD.encode() in line for line in command_lines())
    assert printed.endswith(get(opened).headers["Location"])
    assert printed.endswith(FRAGMENT)


@pytest.mark.skipif(bool(ROOTLESS), reason="needs a second user")
@pytest.mark.usefixtures("box")
def test_the_browsers_address_gives_another_user_no_password(tmp_path):
    _, opened = opened_by_view(tmp_path)
    program = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).url)"
    command = [sys.executable, "-I", "-c", program, opened]
    assert FRAGMENT in subprocess.check_output(command, env={}, text=True, timeout=TIMEOUT)
    for user in (1234, 65534):
        reached = subprocess.check_output(command, env={}, text=True, timeout=TIMEOUT, user=user)
        assert reached.endswith("/vnc.html#autoconnect=1&resize=scale\n")


@pytest.mark.rootless
@pytest.mark.usefixtures("box")
def test_the_viewer_ends_with_the_sandbox():
    for ending in (["stop", "-t0"], ["rm", "-f"]):
        run(HUTCH, "start", "box")
        url = run(HUTCH, "view", "--open=false", "box")
        assert get(url).status == 200
        run(HUTCH, *ending, "box")
        eventually(lambda url=url: is_refused(url))


@pytest.mark.skipif(bool(ROOTLESS), reason="only root can look into the viewer")
def test_the_viewer_has_no_privileges_and_is_replaced_if_it_is_killed(box):
    url = box.view_url()
    (viewer,) = viewers_on(url)
    status = Path(f"/proc/{viewer}/status").read_text()
    assert "Uid:\t65534\t65534\t65534\t65534\n" in status
    assert "CapPrm:\t0000000000000000\n" in status
    os.kill(viewer, signal.SIGKILL)
    eventually(lambda: is_refused(url))
    assert get(box.view_url()).status == 200
