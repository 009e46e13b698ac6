"""Starting, stopping and waiting, and the streams of containers, on the bare API."""

import json
import re
import socket

import pytest

from engine_api import Api
from engine_containers import (
    UPGRADE,
    await_log,
    create,
    frames,
    hijack,
    log_of,
    read_to_end,
    read_until,
    start,
    text_of,
)
from harness import eventually, needs_cgroups
from hutch_cli import hutch, inspect

pytestmark = pytest.mark.rootless
ALL_STREAMS = "stream=1&stdin=1&stdout=1&stderr=1"
TRAPPING = "trap 'exit 5' USR1; echo up; sleep 3600 & wait"


def status_of(api: Api, target: str, method: str = "POST") -> int:
    return api.request(method, f"/containers/{target}").status


def test_statuses_through_a_life(api: Api) -> None:
    container = create(api, TRAPPING, name="box")
    assert [status_of(api, f"box/{verb}") for verb in ("stop", "kill")] == [304, 409]
    assert api.request("POST", "/containers/box/start", {"Memory": 1 << 30}).status == 400
    assert status_of(api, "box/start?checkpoint=a") == 400
    assert [status_of(api, "box/start") for _ in range(2)] == [204, 304]
    assert status_of(api, "box", "DELETE") == 409
    assert [status_of(api, f"box/{verb}") for verb in ("kill?signal=NO", "stop?t=x")] == [400, 400]
    await_log(api, "box", "up")
    assert status_of(api, "box/stop?signal=USR1&t=-1") == 204
    assert api.post(f"/containers/{container[:3]}/wait") == {"StatusCode": 5, "Error": None}
    assert [status_of(api, "box/restart?t=0") for _ in range(2)] == [204, 204]
    create(api, name="other")
    assert [status_of(api, f"box/rename?name={name}") for name in ("other", "new")] == [409, 204]
    assert status_of(api, "new?force=1", "DELETE") == 204
    assert api.request("POST", "/containers/new/start").error == (404, "No such container: new")


@needs_cgroups
def test_pause(api: Api) -> None:
    start(api, name="box")
    verbs = ("unpause", "pause", "pause", "start", "attach?stream=1", "unpause")
    assert [status_of(api, f"box/{verb}") for verb in verbs] == [409, 204, 409, 409, 409, 204]


def test_an_ambiguous_prefix_chooses_nothing(api: Api) -> None:
    firsts: list[str] = []
    while len(firsts) == len(set(firsts)):
        firsts.append(create(api, HostConfig={"AutoRemove": True})[0])
    assert status_of(api, firsts[-1], "DELETE") == 400
    assert len(hutch("ps", "-aq").split()) == len(firsts)


@pytest.mark.parametrize(("condition", "removes"), [("next-exit", False), ("removed", True)])
def test_a_wait_is_answered_before_the_start(api: Api, condition: str, removes: bool) -> None:
    create(api, "exit 3", name="box", HostConfig={"AutoRemove": removes})
    with api.stream("POST", "/containers/box/wait", condition=condition) as waiting:
        api.post("/containers/box/start")
        assert json.load(waiting)["StatusCode"] == 3
    assert bool(hutch("ps", "-aq")) != removes


def test_logs(api: Api) -> None:
    container = start(api, "printf 'a\\nb\\n'; echo c >&2; read line; echo d", OpenStdin=True)
    await_log(api, container, "c")
    assert sorted(frames(log_of(api, container))) == [(1, b"a\n"), (1, b"b\n"), (2, b"c\n")]
    assert len(frames(log_of(api, container, tail=1))) == 1
    assert re.fullmatch(r"\d{4}-\S+Z c\n", text_of(log_of(api, container, timestamps=1), 2))
    assert log_of(api, container, since=4_000_000_000) == log_of(api, container, until=1) == b""
    assert status_of(api, f"{container}/logs", "GET") == 400
    with api.stream("GET", f"/containers/{container}/logs", stdout=1, follow=1) as following:
        assert following.headers["Content-Type"] == "application/vnd.docker.multiplexed-stream"
        with hijack(api, f"/containers/{container}/attach?stream=1&stdin=1", then=b"\n"):
            assert text_of(following.read()) == "a\nb\nd\n"


def test_a_followed_log_ends_with_the_run(api: Api) -> None:
    policy = {"RestartPolicy": {"Name": "always"}}
    start(api, "echo up; read line; echo down", "box", OpenStdin=True, HostConfig=policy)
    with (
        api.stream("GET", "/containers/box/logs", stdout=1, follow=1) as following,
        hijack(api, "/containers/box/attach?stream=1&stdin=1", then=b"\n"),
    ):
        assert text_of(following.read()).startswith("up\ndown\n")
    eventually(lambda: inspect("box")["state"]["restart_count"] == 1)


@pytest.mark.parametrize("headers", [UPGRADE, ""], ids=["upgrade", "plain"])
def test_attach_before_the_start_with_a_half_closed_stdin(api: Api, headers: str) -> None:
    create(api, "sort; echo sorted >&2", name="box", OpenStdin=True, StdinOnce=True)
    with hijack(api, f"/containers/box/attach?{ALL_STREAMS}", None, headers, b"b\n") as stream:
        stream.sendall(b"a\n")
        stream.shutdown(socket.SHUT_WR)
        api.post("/containers/box/start")
        output = read_to_end(stream)
    assert (text_of(output), text_of(output, 2)) == ("a\nb\n", "sorted\n")


def test_without_stdin_once_the_input_outlives_a_client(api: Api) -> None:
    start(api, "cat", name="box", OpenStdin=True)
    for line in ("one\n", "two\n"):
        with hijack(api, f"/containers/box/attach?{ALL_STREAMS}", then=line.encode()) as stream:
            stream.shutdown(socket.SHUT_WR)
            read_to_end(stream)
        await_log(api, "box", line)
    with hijack(api, "/containers/box/attach?logs=1&stdout=1") as stream:
        assert text_of(read_to_end(stream)) == "one\ntwo\n"


def test_a_terminal_has_a_size_no_frames_and_keys_to_detach(api: Api) -> None:
    script = "stty -echo; while stty size; do read line; done"
    create(api, script, "box", Tty=True, OpenStdin=True, HostConfig={"ConsoleSize": [11, 77]})
    with hijack(api, f"/containers/box/attach?{ALL_STREAMS}&detachKeys=ctrl-a,d") as stream:
        api.post("/containers/box/start")
        assert read_until(stream, b"\n") == b"11 77\r\n"
        api.post("/containers/box/resize", h=33, w=99)
        stream.sendall(b"\n")
        assert read_until(stream, b"\n") == b"33 99\r\n"
        stream.sendall(b"\x01d")
        assert read_to_end(stream) == b""
    assert log_of(api, "box") == b"11 77\r\n33 99\r\n"
    assert inspect("box")["state"]["status"] == "running"
