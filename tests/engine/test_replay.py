"""Sends the same requests to Debian's dockerd and to Hutch, and compares the answers."""

import base64
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

import stock_dockerd
from engine_api import IMAGE, Api
from harness import HUTCH, eventually, require_program, run
from replay import Recorder, differences
from tars import make_tar, read_tar

#: The newest that Debian 12's dockerd speaks.
VERSION = "1.41"
#: Nothing listens there.
REGISTRY = "127.0.0.1:1"
SERVICE = {"Image": "app:1", "Cmd": ["sh", "-c", "trap exit TERM; echo up; sleep 600 & wait"]}


def create(send: Recorder, name: str, **fields: object) -> None:
    send.api.post("/containers/create", SERVICE | fields, name=name)


def start(send: Recorder, name: str, **fields: object) -> None:
    create(send, name, **fields)
    send.api.post(f"/containers/{name}/start")


def system(send: Recorder) -> None:
    send.same("pong", send("ping", "GET /_ping").body)
    send("head ping", "HEAD /_ping")
    send("version", "GET /version")
    send("info", "GET /info")
    send("no page", "GET /nothing")
    send(
        "auth with no registry",
        "POST /auth",
        {"username": "u", "password": "p", "serveraddress": REGISTRY},
    )
    send("swarm", "GET /swarm")
    send("plugins", "GET /plugins")
    since = f"{time.time():.6f}"
    start(send, "box", Labels={"a": "b"}, HostConfig={"Binds": ["data:/data"]})
    send("df", "GET /system/df")
    send.api.post("/containers/box/kill")
    send.api.post("/containers/box/wait")
    send.api.delete("/containers/box")
    window = {"since": since, "until": f"{time.time():.6f}"}
    lines = send("events", "GET /events", filters={"label": ["a=b"]}, **window).body.splitlines()
    send.same("actions", [json.loads(line)["Action"] for line in lines])
    send("events of a volume", "GET /events", filters={"type": {"volume": True}}, **window)
    send("events backwards", "GET /events", since=2, until=1)
    send("events at no time", "GET /events", since="soon")


def lifecycle(send: Recorder) -> None:
    send("create", "POST /containers/create", SERVICE, name="box")
    send("create again", "POST /containers/create", SERVICE, name="box")
    send("create with a bad name", "POST /containers/create", SERVICE, name="a/b")
    send("create with no image", "POST /containers/create", SERVICE | {"Image": "none:1"})
    send(
        "create with bad JSON",
        "POST /containers/create",
        b"{",
        headers={"Content-Type": "application/json"},
    )
    send(
        "create with a tiny limit",
        "POST /containers/create",
        SERVICE | {"HostConfig": {"Memory": 9}},
    )
    for verb in ("stop", "kill", "pause", "unpause", "wait", "start"):
        send(f"{verb} a created one", f"POST /containers/box/{verb}")
    send("start again", "POST /containers/box/start")
    logs = {"stdout": 1, "stderr": 1}
    eventually(lambda: send.api.request("GET", "/containers/box/logs", **logs).body)
    send.same("frames", send("logs", "GET /containers/box/logs", **logs).body)
    send("logs of no stream", "GET /containers/box/logs")
    send.same("attached", send("attach", "POST /containers/box/attach", logs=1, **logs).body)
    send("resize with no size", "POST /containers/box/resize", h="tall", w=1)
    send("update", "POST /containers/box/update", {"Memory": 64 << 20, "MemorySwap": 64 << 20})
    send("update to a tiny limit", "POST /containers/box/update", {"Memory": 9})
    send("pause", "POST /containers/box/pause")
    send("pause again", "POST /containers/box/pause")
    send("start a paused one", "POST /containers/box/start")
    send("unpause", "POST /containers/box/unpause")
    send("unpause again", "POST /containers/box/unpause")
    send("remove a running one", "DELETE /containers/box")
    send("kill with no signal", "POST /containers/box/kill", signal="NOTHING")
    send("restart", "POST /containers/box/restart", t=1)
    create(send, "other", Cmd=["nothing"])
    send("start no program", "POST /containers/other/start")
    send("rename to a name in use", "POST /containers/box/rename", name="other")
    send("rename", "POST /containers/box/rename", name="new")
    send("kill", "POST /containers/new/kill")
    send.same("status", send("wait", "POST /containers/new/wait").json["StatusCode"])
    send("remove", "DELETE /containers/new")
    start(send, "terminal", Tty=True)
    send("resize", "POST /containers/terminal/resize", h=10, w=20)
    send("stop", "POST /containers/terminal/stop", t=1)
    for verb in ("start", "stop", "restart", "kill", "pause", "unpause", "wait"):
        send(f"{verb} none", f"POST /containers/new/{verb}")
    for verb in ("json", "stats", "top", "changes", "export"):
        send(f"{verb} of none", f"GET /containers/new/{verb}")
    send("remove none", "DELETE /containers/new")


def reports(send: Recorder) -> None:
    check = {"Test": ["CMD", "true"], "Interval": 100_000_000}
    host = {
        "PortBindings": {"80/tcp": [{"HostPort": ""}]},
        "Binds": ["data:/data"],
        "Tmpfs": {"/t": ""},
        "CapAdd": ["NET_ADMIN"],
        "Dns": ["127.0.0.53"],
        "ExtraHosts": ["a:127.0.0.9"],
    }
    create(send, "idle")
    send("inspect a created one", "GET /containers/idle/json")
    start(
        send,
        "box",
        Healthcheck=check,
        ExposedPorts={"80/tcp": {}, "81/tcp": {}},
        Labels={"a": "b"},
        Volumes={"/v": {}},
        HostConfig=host,
    )
    eventually(lambda: send.api.get("/containers/box/json")["State"]["Health"]["Log"])
    box = send("inspect", "GET /containers/box/json", size=1).json
    send.same("settings", {key: box["HostConfig"][key] for key in host.keys() - {"PortBindings"}})
    send.same(
        "config",
        [box["Config"][key] for key in ("Cmd", "Image", "Labels", "Volumes", "ExposedPorts")],
    )
    send("list", "GET /containers/json", all=1, size=1)
    for index, query in enumerate(
        [
            {},
            {"limit": 1},
            {"all": 1, "filters": {"name": ["^/idle$", "x"]}},
            {"filters": {"status": {"created": True}}},
            {"all": 1, "filters": {"label": ["a=b"], "health": ["healthy"], "volume": ["data"]}},
            {"all": 1, "filters": {"before": ["box"], "ancestor": ["app:1"], "is-task": ["false"]}},
            {"filters": {"expose": ["81"], "network": ["bridge"]}},
        ]
    ):
        send.same(
            f"list {index}", [one["Names"] for one in send.api.get("/containers/json", **query)]
        )
    send("list by an unknown filter", "GET /containers/json", filters={"colour": ["red"]})
    send("list by an unknown status", "GET /containers/json", filters={"status": ["red"]})
    send("list by bad JSON", "GET /containers/json", filters="{")
    send("stats", "GET /containers/box/stats", stream=0)
    send("stats of a created one", "GET /containers/idle/stats", stream=0)
    send("stats both ways", "GET /containers/box/stats", **{"one-shot": 1})
    send.same("titles", send("top", "GET /containers/box/top").json["Titles"])
    send("top of a created one", "GET /containers/idle/top")
    send.same("unchanged", send("no changes", "GET /containers/idle/changes").json)
    send("prune by an unknown filter", "POST /containers/prune", filters={"colour": ["red"]})
    send("prune", "POST /containers/prune")
    send.same("pruned", send("prune nothing", "POST /containers/prune").json)


def archives(send: Recorder) -> None:
    create(send, "box")
    archive = "/containers/box/archive"
    send("put", f"PUT {archive}", make_tar({"d/a": "one"}, uid=7, gid=8), path="/tmp")
    send(
        "put with owners",
        f"PUT {archive}",
        make_tar({"d/b": "two"}, uid=7),
        path="tmp",
        copyUIDGID=1,
    )
    send("put nowhere", f"PUT {archive}", make_tar({"a": ""}), path="/none")
    send("put on a file", f"PUT {archive}", make_tar({"a": ""}), path="/tmp/d/a")
    send("put no tar", f"PUT {archive}", b"text" * 500, path="/tmp")
    for path in ("/tmp/d", "/tmp/d/", "/tmp/d/.", "tmp/d/a", "/bin/sh"):
        send.same(
            f"members of {path}", read_tar(send(f"get {path}", f"GET {archive}", path=path).body)
        )
    for path in ("/", "/tmp", "/tmp/d/.", "/tmp/d/a", "/bin/sh"):
        header = send(f"head {path}", f"HEAD {archive}", path=path).headers
        status = json.loads(base64.b64decode(header["X-Docker-Container-Path-Stat"]))
        send.same(f"status of {path}", status | {"mtime": "", "size": 0})
    send("head nothing", f"HEAD {archive}", path="/none")
    send("get nothing", f"GET {archive}", path="/none")
    send("get no path", f"GET {archive}")
    changes = send("changes", "GET /containers/box/changes").json
    send.same("changed", sorted((one["Path"], one["Kind"]) for one in changes))
    send.same("exported", read_tar(send("export", "GET /containers/box/export").body)["tmp/d/a"])
    create(send, "fixed", HostConfig={"ReadonlyRootfs": True})
    send("put where read-only", "PUT /containers/fixed/archive", make_tar({"a": ""}), path="/etc")


def execs(send: Recorder) -> None:
    command = {"Cmd": ["sh", "-c", "echo out; exit 3"], "AttachStdout": True}
    create(send, "idle")
    start(send, "box")
    send("create in a created one", "POST /containers/idle/exec", command)
    send("create in none", "POST /containers/none/exec", command)
    send("create with no command", "POST /containers/box/exec", {})
    first = send("create", "POST /containers/box/exec", command).json["Id"]
    send("inspect before", f"GET /exec/{first}/json")
    send.same("frames", send("start", f"POST /exec/{first}/start", {}).body)
    eventually(lambda: not send.api.get(f"/exec/{first}/json")["Running"])
    send.same("status", send("inspect", f"GET /exec/{first}/json").json["ExitCode"])
    second = send.api.post("/containers/box/exec", {"Cmd": ["sleep", "600"], "Tty": True})["Id"]
    send("start detached", f"POST /exec/{second}/start", {"Detach": True, "Tty": True})
    send("resize", f"POST /exec/{second}/resize", h=10, w=20)
    send("inspect none", "GET /exec/none/json")
    send("start none", "POST /exec/none/start", {})
    send("resize none", "POST /exec/none/resize", h=10, w=20)


def images(send: Recorder) -> None:
    send("list", "GET /images/json")
    send("list by an unknown filter", "GET /images/json", filters={"colour": ["red"]})
    send("inspect", "GET /images/app:1/json")
    send("history", "GET /images/app:1/history")
    send("tag", "POST /images/app:1/tag", repo=f"{REGISTRY}/copy", tag="2")
    send("tag badly", "POST /images/app:1/tag", repo="UPPER")
    send("pull with no registry", "POST /images/create", fromImage=f"{REGISTRY}/none", tag="1")
    push = {"tag": "2", "headers": {"X-Registry-Auth": "e30="}}
    send("push with no registry", f"POST /images/{REGISTRY}/none/push", **push)
    send("untag", f"DELETE /images/{REGISTRY}/copy:2")
    for verb in ("json", "history", "get"):
        send(f"{verb} of none", f"GET /images/none/{verb}")
    send("tag none", "POST /images/none/tag", repo="other")
    send("remove none", "DELETE /images/none")
    create(send, "box")
    send("remove one in use", "DELETE /images/app:1")
    send("commit", "POST /commit", {}, container="box", repo="made", tag="1")
    send("commit none", "POST /commit", {}, container="none")
    saved = send("save", "GET /images/made:1/get").body
    send("remove", "DELETE /images/made:1")
    send("load", "POST /images/load", saved, quiet=1)
    context = make_tar({"Dockerfile": "FROM app:1\nCOPY a /\nRUN cat a\n", "a": "text"})
    send("build", "POST /build", context)
    send(
        "build and fail",
        "POST /build",
        make_tar({"Dockerfile": "FROM app:1\nRUN false\n"}),
        forcerm=1,
    )
    send("build with no Dockerfile", "POST /build", make_tar({"a": ""}))
    send("prune", "POST /images/prune")


def networks(send: Recorder) -> None:
    ranges = {"Config": [{"Subnet": "10.9.0.0/24", "Gateway": "10.9.0.1"}]}
    request = {"Name": "net", "CheckDuplicate": True, "IPAM": ranges, "Labels": {"a": "b"}}
    made = send("create", "POST /networks/create", request).json["Id"]
    send("create again", "POST /networks/create", request)
    send("create on the same subnet", "POST /networks/create", request | {"Name": "other"})
    send("create a predefined one", "POST /networks/create", {"Name": "host"})
    send("create with an unknown driver", "POST /networks/create", {"Name": "x", "Driver": "y"})
    send(
        "create on no subnet",
        "POST /networks/create",
        {"Name": "x", "IPAM": {"Config": [{"Subnet": "y"}]}},
    )
    start(send, "box")
    member = {
        "Container": "box",
        "EndpointConfig": {"Aliases": ["www"], "IPAMConfig": {"IPv4Address": "10.9.0.7"}},
    }
    send("connect", "POST /networks/net/connect", member)
    send("connect again", "POST /networks/net/connect", member)
    send("connect to none", "POST /networks/nothing/connect", member)
    send("connect none", "POST /networks/net/connect", {"Container": "none"})
    found = send("inspect", f"GET /networks/{made[:9]}").json
    send.same(
        "members", [(one["Name"], one["IPv4Address"]) for one in found["Containers"].values()]
    )
    send("inspect a member", "GET /containers/box/json")
    for name in ("bridge", "host", "none", "nothing"):
        send(f"inspect {name}", f"GET /networks/{name}")
    send("list", "GET /networks")
    for key, value in {"type": "builtin", "label": "a=b", "name": "ne", "driver": "null"}.items():
        send.same(
            f"by {key}",
            sorted(one["Name"] for one in send.api.get("/networks", filters={key: [value]})),
        )
    send("list by an unknown filter", "GET /networks", filters={"colour": ["red"]})
    send("remove one in use", "DELETE /networks/net")
    send("remove a predefined one", "DELETE /networks/bridge")
    send("disconnect", "POST /networks/net/disconnect", {"Container": "box"})
    send("disconnect again", "POST /networks/net/disconnect", {"Container": "box"})
    send("remove", "DELETE /networks/net")
    send("remove none", "DELETE /networks/net")
    send.api.post("/networks/create", {"Name": "spare"})
    send.same("pruned", [send(f"prune {turn}", "POST /networks/prune").json for turn in (1, 2)])


def volumes(send: Recorder) -> None:
    send.same("none", send("list none", "GET /volumes").json)
    send("create", "POST /volumes/create", {"Name": "data", "Labels": {"a": "b"}})
    send("create again", "POST /volumes/create", {"Name": "data", "Driver": "local"})
    send("create with no name", "POST /volumes/create", {})
    send("create with a bad name", "POST /volumes/create", {"Name": "a/b"})
    send("create with an unknown option", "POST /volumes/create", {"DriverOpts": {"x": "y"}})
    send("inspect", "GET /volumes/data")
    send("inspect none", "GET /volumes/none")
    send("list", "GET /volumes")
    create(send, "box", HostConfig={"Binds": ["data:/data"]})
    used = send.api.get("/volumes", filters={"dangling": ["false"], "label": ["a"]})["Volumes"]
    send.same("used", [one["Name"] for one in used])
    send("list by an unknown filter", "GET /volumes", filters={"colour": ["red"]})
    send("remove one in use", "DELETE /volumes/data", force=1)
    send("prune", "POST /volumes/prune")
    send.same("pruned", send("prune nothing", "POST /volumes/prune").json)
    send.api.delete("/containers/box")
    send("remove", "DELETE /volumes/data")
    send("remove none", "DELETE /volumes/data")
    anonymous = send.api.post("/volumes/create", {})["Name"]
    create(send, "heir", HostConfig={"Binds": [f"{anonymous}:/data"]})
    send.api.delete("/containers/heir", v=1)
    send("inspect one that was mounted by its name", f"GET /volumes/{anonymous}")
    send("remove none by force", "DELETE /volumes/data", force=1)


SCENARIOS = [system, lifecycle, reports, archives, execs, images, networks, volumes]


def members(title: str, names: str) -> list[str]:
    return [f"{title}.{name}" for name in names.split()]


#: The reason for each difference, and patterns for those that it explains.
ALLOWED = {
    "There is no daemon to describe": [
        "system/version: *.BuildTime",
        *members(
            "system/info: ",
            "ID Debug NFd NGoroutines NEventsListener RegistryConfig GenericResources *Proxy "
            "Runtimes.?.path InitBinary *Commit IPv4Forwarding BridgeNf* OSVersion Isolation",
        ),
    ],
    "Only a start shows whether swap can be limited": ["system/info: .SwapLimit"],
    "No sandbox can have these settings": [
        *members("system/info: ", "KernelMemory* OomKillDisable"),
        *(f"{name}/inspect*: .HostConfig.KernelMemory*" for name in ("reports", "networks")),
    ],
    "The masks are not recorded": [
        f"{name}/inspect*: .HostConfig.*Paths" for name in ("reports", "networks")
    ],
    "Swarm and plugins are not implemented": [
        "system/swarm: 503 is 501",
        "system/plugins: 200 is 501",
    ],
    "Later versions of the API have dropped it": ["system/df: .BuilderSize"],
    "The fault is the client's, and this dockerd takes it for its own": [
        "system/events at no time: 500 is 400",
        "lifecycle/create with bad JSON: 500 is 400",
        "lifecycle/unpause *: 500 is 409",
        "reports/list by bad JSON: 500 is 400",
        "images/tag badly: 500 is 400",
        "networks/create on no subnet: 500 is 400",
    ],
    "Hutch has the status that the specification gives": [
        "archives/put on a file: 500 is 400",
        "archives/put where read-only: 500 is 403",
    ],
    "Block I/O, single processors and the peak of memory are not measured": members(
        "reports/stats: ", "blkio_stats.* *.percpu_usage memory_stats.max_usage"
    ),
    "A failed step's status is in the message": ["images/build and fail: .errorDetail.code"],
    "Docker looks for a plugin, and Hutch names the field": [
        "networks/create with an unknown driver: 404 is 400"
    ],
    "No bridge is on the host, so it has no options": ["networks/*Options.?"],
}


@pytest.fixture(scope="module")
def dockerd(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[Api, Path]]:
    """Its API, and a tar of the image app:1."""
    require_program("dockerd")
    home = tmp_path_factory.mktemp("docker")
    hutch = [HUTCH, "--root", home / "store"]
    run(*hutch, "pull", IMAGE)
    run(*hutch, "tag", IMAGE, "app:1")
    run(*hutch, "save", "-o", home / "image.tar", "app:1")
    command = [sys.executable, "-B", stock_dockerd.__file__, home, home / "image.tar"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as engine:
        assert engine.stdout.readline() == b"ready\n"
        yield Api(home / "docker.sock", VERSION), home / "image.tar"
    assert engine.returncode == 0


def record(scenario: Callable[[Recorder], None], api: Api) -> Recorder:
    recorder = Recorder(api)
    try:
        scenario(recorder)
    finally:
        for container in api.get("/containers/json", all=1):
            api.delete(f"/containers/{container['Id']}", force=1, v=1)
        api.post("/networks/prune")
        api.post("/volumes/prune")
    return recorder


@pytest.mark.skipif(os.geteuid() != 0, reason="dockerd needs root")
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_both_engines_answer_alike(scenario, dockerd, server):
    theirs, image = dockerd
    run(HUTCH, "load", "-i", image)
    run(HUTCH, "rmi", IMAGE)

    records = record(scenario, theirs), record(scenario, Api(server.socket, VERSION))

    group = f"{scenario.__name__}/"
    found = [group + one for one in differences(*records)]
    allowed = [each for patterns in ALLOWED.values() for each in patterns if each.startswith(group)]
    unexplained = [one for one in found if not any(fnmatchcase(one, each) for each in allowed)]
    assert not unexplained, "\n".join(unexplained)
    # What Docker's stats have depends on the host's version of cgroups.
    unused = [each for each in allowed if not any(fnmatchcase(one, each) for one in found)]
    assert [each for each in unused if not each.startswith("reports/stats")] == []
