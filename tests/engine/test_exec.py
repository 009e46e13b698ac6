"""Commands in a running container, on the bare API."""

import hashlib
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest

import hutch as library
from engine_api import IMAGE, Api, Server, serve
from engine_containers import (
    frames,
    hijack,
    read_to_end,
    read_until,
    start,
    text_of,
)
from harness import eventually
from hutch_cli import hutch

pytestmark = pytest.mark.rootless


def prepare(api: Api, container: str, script: str, **fields: Any) -> str:
    body = {"Cmd": ["sh", "-c", script], "AttachStdout": True, "AttachStderr": True, **fields}
    return api.post(f"/containers/{container}/exec", body)["Id"]


@pytest.mark.parametrize(("keys", "typed"), [("", b"\x10\x11"), ("ctrl-a,d", b"\x01d")])
def test_keys_detach_from_an_exec(api: Api, keys: str, typed: bytes) -> None:
    fields = {"Tty": True, "AttachStdin": True, "DetachKeys": keys}
    command = prepare(api, start(api), "echo up; cat", **fields)
    with hijack(api, f"/exec/{command}/start", {"Tty": True}) as stream:
        read_until(stream, b"up\r\n")
        api.post(f"/exec/{command}/resize", h=12, w=34)
        stream.sendall(typed)
        assert read_to_end(stream) == b""
    report = api.get(f"/exec/{command}/json")
    assert (report["Running"], report["DetachKeys"]) == (True, keys)


def test_an_exec_never_keeps_a_variable_that_it_should_unset(api: Api) -> None:
    container = start(api, Env=["KEPT=1"])
    command = prepare(api, container, "echo ${OWN-unset} $KEPT", Env=["OWN=1", "OWN", "ABSENT"])
    with hijack(api, f"/exec/{command}/start", {}) as stream:
        assert text_of(read_to_end(stream)) == "unset 1\n"
    body = {"Cmd": ["env"], "Env": ["KEPT"]}
    status, message = api.request("POST", f"/containers/{container}/exec", body).error
    assert (status, "'KEPT'" in message) == (400, True)


def test_exec_carries_much_in_both_directions(api: Api) -> None:
    data = os.urandom(8 << 20)
    command = prepare(api, start(api), "cat; exit 4", AttachStdin=True)
    with hijack(api, f"/exec/{command}/start", {}) as stream, ThreadPoolExecutor() as pool:
        output = pool.submit(read_to_end, stream)
        stream.sendall(data)
        stream.shutdown(socket.SHUT_WR)
        returned = b"".join(piece for _, piece in frames(output.result()))
    assert hashlib.sha256(returned).digest() == hashlib.sha256(data).digest()
    assert api.get(f"/exec/{command}/json")["ExitCode"] == 4


def test_an_exec_passes_from_server_to_server(server: Server, api: Api, tmp_path: Path) -> None:
    container = start(api)
    script = "until [ -e /go ]; do usleep 10000; done; stty size >/size; exit $CODE"
    command = prepare(api, container, script, Tty=True, Env=["CODE=6"])
    other = Api(tmp_path / "s")
    with serve(other.path):
        before = other.get(f"/exec/{command}/json")
        assert (before["Running"], before["ExitCode"], before["Pid"]) == (False, None, 0)
        assert before["ContainerID"] == container
        other.post(f"/exec/{command}/start", {"Detach": True})
    assert api.request("POST", f"/exec/{command}/start", {}).status == 409
    assert api.get(f"/exec/{command}/json")["Running"]
    api.post(f"/exec/{command}/resize", h=12, w=34)
    server.process.kill()
    hutch("exec", container, "touch", "/go")
    with serve(other.path):
        eventually(lambda: other.get(f"/exec/{command}/json")["ExitCode"] == 6)
    assert hutch("exec", container, "cat", "/size") == "12 34"


def test_an_exec_that_cannot_run_or_is_cut_short(api: Api) -> None:
    container = start(api)
    missing = prepare(api, container, "", Cmd=["absent"])
    with hijack(api, f"/exec/{missing}/start", {}) as stream:
        assert "'absent'" in text_of(read_to_end(stream))
    assert api.get(f"/exec/{missing}/json")["ExitCode"] == 127
    for body in ({"Cmd": []}, {"Cmd": ["id"], "Privileged": True}):
        assert api.request("POST", f"/containers/{container}/exec", body).status == 400
    for unknown in (container, container[:32] + "/../sandbox.json", "x"):
        assert api.request("GET", f"/exec/{unknown}/json").status == 404

    long, late = prepare(api, container, "sleep 3600"), prepare(api, container, "true")
    with hijack(api, f"/exec/{long}/start", {}) as stream:
        api.post(f"/containers/{container}/kill")
        assert read_to_end(stream) == b""
    assert api.get(f"/exec/{long}/json")["ExitCode"] == 137
    assert api.request("POST", f"/exec/{late}/start", {}).status == 409
    assert api.request("POST", f"/containers/{container}/exec", {"Cmd": ["id"]}).status == 409


def test_prepared_commands_in_python_and_how_many_are_kept() -> None:
    config = library.SandboxConfig(image_name=IMAGE, annotations={"a": "b"}, stop_timeout="0")
    with library.SandboxFactory.open(config).run("box") as sandbox:
        assert sandbox.annotations == {"a": "b"}
        running = sandbox.prepare_exec("cat", stdin=subprocess.PIPE)
        process = sandbox.start_exec(running)
        others = [sandbox.prepare_exec("true") for _ in range(520)]
        with pytest.raises(library.NotFoundError):
            sandbox.exec_info(others[0])
        assert sandbox.exec_info(others[-256]) == library.ExecInfo(["true"], False, 0, None)
        assert sandbox.exec_info(running).running
        assert process.communicate("typed") == ("typed", None)
        assert sandbox.exec_info(running).exit_code == 0
