import pytest

from harness import HUTCH, eventually, fetch, run
from mcp_client import McpClient


def test_by_default_ports_are_only_listed(connect):
    client = connect()
    client.sh("httpd -p 8000")
    assert client.ok("ports") == "8000 is listening\n"
    assert "no argument" in client.failure("ports", action="publish", port=8000)
    assert run(HUTCH, "port", "box") == ""


@pytest.mark.rootless
def test_only_an_allowed_port_is_published_and_only_on_loopback(start_box, node):
    start_box()
    client = McpClient(node, "--allow-publish=8000", "--allow-publish=8001", "box")
    client.sh("echo preview >index.html")
    client.ok("job", action="start", name="web", command="httpd -f -p 8000", wait=0)
    eventually(lambda: "8000 is listening" in client.ok("ports"))
    assert "allowed: 8000, 8001" in client.failure("ports", action="publish", port=22)

    address = client.ok("ports", action="publish", port=8000).split()[-1]
    host, port = address.split(":")
    assert fetch(port, host) == b"preview\n"
    assert run(HUTCH, "port", "box") == f"8000/tcp -> {address}\n"
    assert f"port {address.removeprefix('127.0.0.1:')} of the host's 127." in client.ok("ports")
    client.ok("ports", action="unpublish", port=8000)
    with pytest.raises(ConnectionRefusedError):
        fetch(port, host)
