"""The endpoints that describe the engine and its containers. test_replay.py has their errors."""

import json
import time

import pytest

from command import IMAGE, hutch, inspect, start
from harness import eventually, needs_cgroups

pytestmark = pytest.mark.rootless


def test_version_and_info_name_an_engine_that_clients_accept(api, docker):
    version = api.get("/version")
    assert tuple(map(int, version["Version"].split("."))) >= (24, 0, 6)
    assert version["ApiVersion"] == api.request("GET", "/_ping").headers["Api-Version"]
    assert version["ApiVersion"] == hutch("version -f {{.Server.APIVersion}}")
    own = hutch("version").removeprefix("hutch ")
    assert {"Name": "Hutch", "Version": own} in version["Components"]
    assert own in docker("version")

    start("box")
    assert (
        docker("info", "-f", "{{.ContainersRunning}} {{.Images}} {{.MemoryLimit}}") == "1 1 true\n"
    )
    assert f"Server Version: {version['Version']}" in docker("info")


def test_events_are_followed_from_now_and_can_be_read_again(api):
    start("earlier", "-l team=red")
    with api.stream("GET", "/events", filters={"label": {"team=red": True}}) as events:
        start("other")
        box = start("box", "-l team=red")
        hutch("kill box")
        heard = [json.loads(events.readline()) for _ in range(4)]
    assert [(one["Action"], one["id"]) for one in heard] == [
        (action, box) for action in ("create", "start", "kill", "die")
    ]
    assert heard[-1]["Actor"]["Attributes"] == {
        "exitCode": "137",
        "image": IMAGE,
        "name": "box",
        "team": "red",
    }

    def names(**query: object) -> list[str]:
        body = api.request("GET", "/events", filters={"event": ["start"]}, **query).body
        return [json.loads(line)["Actor"]["Attributes"]["name"] for line in body.splitlines()]

    created = "{}.{:09}".format(*divmod(heard[0]["timeNano"], 10**9))
    assert names(since=0, until=time.time()) == ["earlier", "other", "box"]
    assert names(until=created) == ["earlier", "other"]
    assert names(since=created, until=time.time() + 0.2) == ["box"]


def test_a_container_has_stopped_when_its_death_is_announced(api):
    """If it were still running at the event "die", Compose would think that it restarts."""
    hutch(f"create --name box --restart unless-stopped {IMAGE} sleep 600")
    with api.stream("GET", "/events", filters={"event": ["die"]}) as events:
        for _ in range(10):
            api.post("/containers/box/start")
            with api.connect() as connection:
                connection.sendall(b"POST /containers/box/kill HTTP/1.1\r\nHost: docker\r\n\r\n")
                assert events.readline()
                assert api.get("/containers/box/json")["State"]["Status"] == "exited"


def test_a_listing_has_ports_mounts_and_the_images_labels(api):
    hutch(f"create --name source {IMAGE}")
    hutch("commit -c 'LABEL from=image' source labelled")
    box = start("box", "-p 0:80 --expose 53/udp -v data:/data -l own=yes", "labelled")

    [entry] = api.get("/containers/json", all=1, filters={"label": ["from=image", "own"]})

    assert (entry["Id"], entry["Names"], entry["Command"]) == (box, ["/box"], "sleep 3600")
    port = int(hutch("port box 80").rpartition(":")[2])
    assert entry["Ports"] == [
        {"IP": "127.0.0.1", "PublicPort": port, "PrivatePort": 80, "Type": "tcp"},
        {"PrivatePort": 53, "Type": "udp"},
    ]
    assert [(one["Name"], one["Destination"]) for one in entry["Mounts"]] == [("data", "/data")]
    assert api.get("/containers/json", all=1, filters={"label": ["from=elsewhere"]}) == []


def test_no_expression_in_a_filter_can_stall_or_crash_the_server(api):
    start("a" * 100)
    assert api.get("/containers/json", filters={"name": ["(a*)*(a|aa)+b"]}) == []
    assert len(api.get("/containers/json", filters={"name": ["^(a?){200}$"]})) == 1
    assert len(api.get("/containers/json", filters={"name": ["(" * 250 + "a" + ")" * 250]})) == 1
    assert len(api.get("/containers/json", filters={"name": ["(?i)A$"]})) == 1
    assert len(api.get("/containers/json", filters={"name": ["b"] * 300 + ["aa"]})) == 1
    assert api.request("GET", "/containers/json", filters={"name": ["a+"] * 257}).status == 400
    for pattern in ("(" * 2000, "((a?){300}){300}", r"(a)\1"):
        assert api.request("GET", "/containers/json", filters={"name": [pattern]}).status == 400


def test_the_view_has_the_settings_of_a_sandbox_from_the_command_line(api):
    flags = (
        "--network bridge --cap-add NET_ADMIN --cap-drop CHOWN --security-opt seccomp=unconfined "
        "--dns 127.0.0.53 --dns-search a.test --add-host db=127.0.0.9 --tmpfs /t:size=1m -v /kept "
        "--device /dev/null:/dev/sink:w -P"
    )
    hutch(f"create --name box {flags} {IMAGE}")
    found = api.get("/containers/box/json")
    wanted = {
        "CapAdd": ["CAP_NET_ADMIN"],
        "CapDrop": ["CAP_CHOWN"],
        "SecurityOpt": ["no-new-privileges", "seccomp=unconfined"],
        "Dns": ["127.0.0.53"],
        "DnsSearch": ["a.test"],
        "ExtraHosts": ["db:127.0.0.9"],
        "Devices": [
            {"PathOnHost": "/dev/null", "PathInContainer": "/dev/sink", "CgroupPermissions": "w"}
        ],
        "PublishAllPorts": True,
    }
    for host in (found["HostConfig"], inspect("box", ".HostConfig")):
        assert {key: host[key] for key in wanted} == wanted
        assert "size=" in host["Tmpfs"]["/t"]
    assert found["Config"]["Volumes"] == inspect("box", ".Config.Volumes") == {"/kept": {}}
    assert "Health" not in found["State"]


@needs_cgroups
def test_stats_count_what_a_container_uses_until_it_is_removed(api, docker):
    hutch("network create app")
    start("peer", "--network app")
    start("box", "--network app -m 64m --cpus 0.1 --pids-limit 50")
    hutch("exec box ping -c 1 -s 1000 peer")
    hutch("exec -d box timeout 60 sh -c 'while :; do :; done'")

    def one_shot() -> dict:
        return api.get("/containers/box/stats", stream=0, **{"one-shot": 1})

    eventually(lambda: one_shot()["cpu_stats"]["throttling_data"]["throttled_periods"])
    reading = one_shot()
    assert reading["precpu_stats"]["cpu_usage"]["total_usage"] == 0
    assert 0 < reading["memory_stats"]["usage"] < reading["memory_stats"]["limit"] == 64 << 20
    assert reading["pids_stats"]["limit"] == 50
    assert min(reading["networks"]["eth0"][key] for key in ("rx_bytes", "tx_bytes")) > 1000
    assert docker("stats", "--no-stream", "--format={{.MemUsage}}", "box").endswith("/ 64MiB\n")

    with api.stream("GET", "/containers/box/stats") as stream:
        first, second = (json.loads(stream.readline()) for _ in range(2))
        assert (second["precpu_stats"], second["preread"]) == (first["cpu_stats"], first["read"])
        assert second["cpu_stats"]["system_cpu_usage"] > first["cpu_stats"]["system_cpu_usage"]
        hutch("rm -f box")
        stream.read()


def test_top_takes_the_columns_of_ps(api):
    start("box", "--init=false")
    table = api.get("/containers/box/top", ps_args="-o  pid,args")
    assert table == {
        "Titles": ["PID", "COMMAND"],
        "Processes": [[str(inspect("box", ".State.Pid")), "sleep 3600"]],
    }
    status, message = api.request("GET", "/containers/box/top", ps_args="-H").error
    assert (status, "-H" in message) == (400, True)


def test_df_measures_each_kind(api, docker):
    script = "head -c 100000 /dev/zero >/own; head -c 300000 /dev/zero >/data/file"
    hutch(f"run --name box -v data:/data {IMAGE} sh -c '{script}'")
    usage = api.get("/system/df")
    [image], [container], [volume] = (usage[key] for key in ("Images", "Containers", "Volumes"))
    assert (image["Containers"], image["Size"]) == (1, usage["LayersSize"])
    assert 100_000 <= container["SizeRw"] < 300_000 <= volume["UsageData"]["Size"]
    assert volume["UsageData"]["RefCount"] == 1
    assert api.get("/system/df", type="volume")["Containers"] is None
    rows = docker("system", "df", "--format={{.Type}} {{.Active}}").splitlines()
    assert rows[:3] == ["Images 1", "Containers 0", "Local Volumes 1"]


def test_prune_takes_what_the_filters_leave(api):
    start("running")
    hutch(f"create --name spared -l keep {IMAGE}")
    doomed = hutch(f"create {IMAGE}")
    assert api.post("/containers/prune", filters={"until": ["1h"]})["ContainersDeleted"] is None
    assert api.post("/containers/prune", filters={"label!": ["keep"]})["ContainersDeleted"] == [
        doomed
    ]
