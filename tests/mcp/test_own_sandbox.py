"""`hutch mcp --config FILE`"""

import json
import os
import signal
import socket
import subprocess
from collections.abc import Callable

import pytest

from harness import HUTCH, TIMEOUT, eventually, run
from hutch_cli import attempt
from mcp_client import McpClient
from node import JavaScriptError


@pytest.fixture
def config(tmp_path) -> Callable[..., str]:
    def write(*lines: str) -> str:
        path = tmp_path / "sandbox.yaml"
        path.write_text("\n".join(["image_name: hutch:busybox", *lines]))
        return f"--config={path}"

    return write


def sandboxes() -> list[str]:
    return run(HUTCH, "ps", "-aq").split()


@pytest.mark.rootless
def test_the_sandbox_is_as_configured_and_only_artifacts_outlast_it(node, config, tmp_path):
    client = McpClient(node, config("agent: true", "environment: {GIVEN: here}"))
    assert sandboxes() == []
    assert client.sh("echo $GIVEN | tee answer; pwd") == "here\n/mnt/agents\n"
    client.ok("save_artifact", path="answer")
    (session,) = sandboxes()

    node("await client.close()")
    eventually(lambda: not sandboxes())
    assert session not in run(HUTCH, "workspace", "ls")
    run(HUTCH, "artifact", "get", session, "answer", tmp_path)
    assert (tmp_path / "answer").read_text() == "here\n"


@pytest.mark.rootless
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_server_leaves_no_sandbox(node, config, store, is_running, ending):
    client = McpClient(node, config(), "--name=box")
    client.tools()
    client.begin("shell", command="sleep 4001", timeout=3600)
    eventually(lambda: is_running("sleep 4001"))
    os.kill(client.server_pid, ending)
    # No command may look first, since that would clean up too.
    eventually(lambda: not any(store.glob("sandboxes/*")))
    assert sandboxes() == []


def test_a_named_session_finds_its_workspace_again(node, config):
    flags = [config("agent: true"), "--name=box"]
    McpClient(node, *flags).sh("echo kept >note")
    node("await client.close()")
    eventually(lambda: not sandboxes())
    assert McpClient(node, *flags).sh("cat note") == "kept\n"


def test_a_sandbox_that_has_the_name_is_left_alone(node, config, start_box):
    start_box()
    client = McpClient(node, config(), "--name=box")
    with pytest.raises(JavaScriptError, match="'box'"):
        client.tools()
    assert run(HUTCH, "exec", "box", "pwd") == "/opt\n"
    run(HUTCH, "rm", "-f", "box")
    assert client.sh("pwd") == "/\n"


def test_it_answers_while_it_pulls_its_image(tmp_path):
    def send(**message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

    def receive() -> dict:
        return json.loads(server.stdout.readline())

    with socket.create_server(("127.0.0.1", 0)) as registry:
        registry.settimeout(TIMEOUT)
        path = tmp_path / "sandbox.yaml"
        path.write_text(f"image_name: 127.0.0.1:{registry.getsockname()[1]}/slow")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([HUTCH, "mcp", f"--config={path}"], **pipes) as server:
            send(id=1, method="tools/list")
            with registry.accept()[0]:
                send(id=2, method="tools/call", params={"name": "ports"})
                send(method="notifications/cancelled", params={"requestId": 2})
                send(id=3, method="ping")
                assert receive()["id"] == 3
                registry.close()
            assert "127.0.0.1" in receive()["error"]["message"]
            server.stdin.close()
            assert server.stdout.read() == ""


def test_mistakes_are_reported_before_any_request(config):
    for reason, arguments in [
        ("colour", [config("colour: red")]),
        ("missing.yaml", ["--config=missing.yaml"]),
        ("expected an ID, or else --config", []),
        ("expected an ID, or else --config", ["--config=sandbox.yaml", "box"]),
        ("--prefix takes", ["--prefix=mcp-a", "box"]),
        ("port", ["--allow-publish=65536", "box"]),
        ("--name needs --config", ["--name=other", "box"]),
    ]:
        done = attempt("mcp", *arguments)
        assert (done.returncode, done.stdout) == (125, "")
        assert reason in done.stderr
