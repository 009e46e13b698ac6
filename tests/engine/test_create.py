"""What becomes of each field of POST /containers/create."""

import json
import socket
from pathlib import Path
from typing import Any

import pytest

from crafted import load_image
from engine_api import IMAGE, Api
from engine_containers import await_log, create, output_of, start
from harness import HUTCH, TIMEOUT, needs_cgroups, needs_many_ids, run
from hutch_cli import attempt, hutch, inspect

pytestmark = pytest.mark.rootless


def test_defaults_follow_docker_and_keep_the_protections(api: Api) -> None:
    script = "echo $$; pwd; grep Seccomp: /proc/self/status; cat /proc/self/uid_map"
    pid, directory, seccomp, mapping, *_ = output_of(api, script, name="box").splitlines()
    assert (pid, directory, seccomp) == ("1", "/", "Seccomp:\t2")
    assert mapping.split() != ["0", "0", "4294967295"]
    report = inspect("box")
    assert (report["network"]["mode"], report["image"]) == ("unrestricted", IMAGE)
    assert inspect(create(api, HostConfig={"PidsLimit": 0}))["limits"]["pids"] == 4096
    assert output_of(api, "echo $$", HostConfig={"Init": True}) != "1\n"


def test_entrypoint_and_cmd(api: Api) -> None:
    image = load_image("entry", Entrypoint=["echo", "entry"], Cmd=["echo", "cmd"])
    for fields, expected in (
        ({"Cmd": None}, "entry echo cmd"),
        ({"Cmd": "one word"}, "entry one word"),
        ({"Cmd": None, "Entrypoint": []}, "cmd"),
        ({"Cmd": ["echo", "own"], "Entrypoint": [""]}, "own"),
        ({"Cmd": None, "Entrypoint": ["echo", "a"]}, "a"),
        ({"Cmd": ["c"], "Entrypoint": ["echo", "a", "b"]}, "a b c"),
    ):
        assert output_of(api, "", Image=image, **fields) == f"{expected}\n"
    assert inspect(hutch("ps", "-aq").split()[0])["entrypoint"] == ["echo", "a", "b"]


@needs_many_ids
def test_the_process(api: Api) -> None:
    output = output_of(
        api,
        'echo "$KEPT ${GONE-unset} $OWN"; id -u; id -G; pwd; hostname; ulimit -Sn; ulimit -Hn',
        Image=load_image("variables", Env=["KEPT=1", "GONE=1", "OWN=1"]),
        Env=["GONE", "OWN=a=b c"],
        User="1000:100",
        WorkingDir="/made/here",
        Hostname="host",
        HostConfig={"GroupAdd": ["44"], "Ulimits": [{"Name": "nofile", "Soft": 50, "Hard": 60}]},
    )
    assert output.splitlines() == [
        "1 unset a=b c",
        "1000",
        "100 44",
        "/made/here",
        "host",
        "50",
        "60",
    ]


@needs_cgroups
def test_limits_and_their_update(api: Api) -> None:
    host = {"Memory": 64 << 20, "NanoCpus": 500_000_000, "PidsLimit": 30, "CpuShares": 512}
    container = start(api, HostConfig=host)

    def limits() -> list[Any]:
        report = inspect(container)
        (file,) = [path for top in report["cgroups"] if (path := Path(top, "pids.max")).exists()]
        keys = ("memory", "cpu_quota", "cpu_shares")
        return [*map(report["limits"].get, keys), file.read_text(), report["service"]["restart"]]

    assert limits() == [64 << 20, 50_000, 512, "30\n", "no"]
    change = {
        "Memory": 96 << 20,
        "NanoCpus": 0,
        "PidsLimit": 40,
        "RestartPolicy": {"Name": "always"},
    }
    assert api.post(f"/containers/{container}/update", change) == {"Warnings": []}
    assert limits() == [96 << 20, 50_000, 512, "40\n", "always"]
    answer = api.request("POST", f"/containers/{container}/update", {"BlkioWeight": 300})
    assert (answer.status, "BlkioWeight" in answer.json["message"]) == (400, True)


def test_mounts(api: Api, tmp_path: Path) -> None:
    odd = tmp_path / 'a,readonly,"b:c'
    odd.mkdir()
    host = {
        "Binds": [f"{tmp_path}:/bound:ro", "named:/named/"],
        "Mounts": [
            {"Type": "bind", "Source": str(odd), "Target": "/odd"},
            {
                "Type": "tmpfs",
                "Target": "/small",
                "TmpfsOptions": {"SizeBytes": 8192, "Mode": 0o750},
            },
        ],
        "Tmpfs": {"/scratch": "size=1m"},
        "ReadonlyRootfs": True,
    }
    script = """set -e; touch /odd/file /named/a /anonymous/a /scratch/a; stat -c %a /small
        for path in /a /bound/a; do touch $path 2>&- || echo read-only; done
        dd if=/dev/zero of=/small/a bs=4096 count=3 2>/dev/null || echo full"""
    volumes = {"/anonymous": {}, "/named": {}, "/bound/": {}}
    output = output_of(api, script, name="box", HostConfig=host, Volumes=volumes)
    assert output.split() == ["750", "read-only", "read-only", "full"]
    assert (odd / "file").exists()
    assert len(hutch("volume", "ls", "-q").split()) == 2
    api.delete("/containers/box", v=True)
    assert hutch("volume", "ls", "-q") == "named"


def test_ports_are_on_loopback_unless_an_address_is_given(api: Api) -> None:
    bindings = {"80/tcp": [{"HostPort": ""}], "81/tcp": [{"HostIp": "0.0.0.0", "HostPort": "0"}]}
    script = "exec nc -ll -p 80 -e echo hello"
    container = start(api, script, HostConfig={"PortBindings": bindings})
    ports = {port["guest"]: port for port in inspect(container)["network"]["ports"]}
    assert (ports[80]["address"], ports[81]["address"]) == ("127.0.0.1", "0.0.0.0")

    taken = {"80": [{"HostPort": str(ports[80]["host"])}]}
    second = create(api, HostConfig={"PortBindings": taken})
    status, message = api.request("POST", f"/containers/{second}/start").error
    assert (status, str(ports[80]["host"]) in message) == (500, True)

    body = {"Image": IMAGE, "HostConfig": {"NetworkMode": "host", "PortBindings": taken}}
    assert "host's network" in api.post("/containers/create", body)["Warnings"][0]


def test_networks_by_name_or_id_with_aliases(api: Api) -> None:
    front = hutch("network", "create", "--subnet", "10.9.0.0/24", "front")
    hutch("network", "create", "back")
    endpoints = {
        "back": {},
        "front": {"Aliases": ["web"], "IPAMConfig": {"IPv4Address": "10.9.0.77"}},
    }
    server = start(
        api, HostConfig={"NetworkMode": front}, NetworkingConfig={"EndpointsConfig": endpoints}
    )
    assert [one["name"] for one in inspect(server)["network"]["networks"]] == ["front", "back"]
    assert "10.9.0.77" in output_of(
        api, "nslookup -type=a web", HostConfig={"NetworkMode": "front"}
    )
    for fields, mode in (
        ({"NetworkDisabled": True}, "none"),
        ({"HostConfig": {"NetworkMode": "none"}}, "none"),
        ({"HostConfig": {"NetworkMode": f"container:{server}"}}, "container"),
    ):
        assert inspect(create(api, **fields))["network"]["mode"] == mode


def test_a_seccomp_profile_comes_in_the_request(api: Api) -> None:
    rule = {"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}
    profile = json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]})
    output = output_of(api, "! mkdir /a 2>&1", HostConfig={"SecurityOpt": [f"seccomp={profile}"]})
    assert "Operation not permitted" in output


def test_a_health_check(api: Api) -> None:
    check = {"Test": ["CMD-SHELL", "echo checked >/proc/1/fd/1"], "Interval": 20_000_000}
    container = start(api, Healthcheck=check, StopSignal="SIGUSR1", StopTimeout=3)
    await_log(api, container, "checked")
    service = inspect(container)["service"]
    assert (service["health_check"]["interval"], service["stop_signal"]) == (0.02, 10)
    assert service["stop_timeout"] == 3


def test_labels_give_an_allow_list_and_a_vault(api: Api) -> None:
    run(HUTCH, "vault", "set", "team", "KEY", "--host", "api.test", input="not-a-real-key")
    hutch("network", "create", "project")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(TIMEOUT)
        port = listener.getsockname()[1]
        labels = {
            "hutch.allow-host": "api.test, *.example.test",
            "hutch.vault": "team",
            "hutch.allow-local-port": str(port),
        }
        script = f"echo $KEY | nc host.hutch.internal {port}; nslookup other.test; echo done"
        container = start(api, script, Labels=labels, HostConfig={"NetworkMode": "project"})
        with listener.accept()[0] as connection:
            assert connection.recv(100).startswith(b"hutch-secret-")
    await_log(api, container, "done")
    network = inspect(container)["network"]
    assert (network["mode"], network["networks"][0]["name"]) == ("limited", "project")
    assert sorted(network["allowed_hosts"]) == ["*.example.test", "api.test"]
    events = map(json.loads, hutch("net-log", "--json", container).splitlines())
    assert {event["allowed"] for event in events if event["host"] == "other.test"} == {False}

    nothing = inspect(create(api, Labels={"hutch.allow-host": ""}))["network"]
    assert (nothing["mode"], nothing["allowed_hosts"]) == ("limited", [])


def test_labels_give_time_limits(api: Api) -> None:
    session = inspect(create(api, Labels={"hutch.ttl": "1h", "hutch.idle-timeout": "90s"}))[
        "session"
    ]
    assert (bool(session["expires_at"]), session["idle_timeout"]) == (True, 90)


def test_the_label_for_package_managers_is_the_flag(api: Api) -> None:
    network = inspect(create(api, Labels={"hutch.allow-package-managers": "false"}))["network"]
    assert (network["mode"], network["allowed_hosts"]) == ("limited", [])
    body = {"Image": IMAGE, "Labels": {"hutch.allow-package-managers": "true"}}
    status, message = api.request("POST", "/containers/create", body).error
    assert (status, "where its package managers fetch from" in message) == (400, True)


def test_a_disk_limit_is_kept_or_refused_as_the_flag_is(api: Api) -> None:
    typed = attempt("create", "--disk-limit", "8m", IMAGE)
    for fields in (
        {"Labels": {"hutch.disk-limit": "8m"}},
        {"HostConfig": {"StorageOpt": {"size": "8m"}}},
    ):
        answer = api.request("POST", "/containers/create", {"Image": IMAGE, **fields})
        if typed.returncode == 0:
            assert inspect(answer.json["Id"])["session"]["disk_limit"] == 8 << 20
        else:
            assert (answer.status, "disk" in answer.json["message"]) == (400, True)


def test_what_cannot_be_honoured_is_named_and_creates_nothing(api: Api) -> None:
    limited = {"hutch.allow-host": "a.test"}
    for name, top, host in (
        ("MacAddress", {"MacAddress": "02:00:00:00:00:01"}, {}),
        ("Memory", {"Memory": 1 << 30}, {}),
        ("Tty must be", {"Tty": "yes"}, {}),
        ("Healthcheck.Interval", {"Healthcheck": {"Interval": 5}}, {}),
        ("hutch.allow-hosts", {"Labels": {"hutch.allow-hosts": "a.test"}}, {}),
        ("Hutch.vault", {"Labels": {"Hutch.vault": "team"}}, {}),
        ("absent", {"Labels": {"hutch.vault": "absent"}}, {}),
        ("allow-list", {"Labels": limited}, {"NetworkMode": "host"}),
        ("HostConfig.BlkioWeight", {}, {"BlkioWeight": 300}),
        ("HostConfig.KernelMemory", {}, {"KernelMemory": 1 << 30}),
        ("HostConfig.MemorySwappiness", {}, {"MemorySwappiness": 0}),
        ("HostConfig.DeviceRequests", {}, {"DeviceRequests": [{"Count": -1}]}),
        ("HostConfig.MaskedPaths", {}, {"MaskedPaths": []}),
        ("HostConfig.Runtime", {}, {"Runtime": "runsc"}),
        ("HostConfig.FutureLimit", {}, {"FutureLimit": 1}),
        ("HostConfig.LogConfig.Type", {}, {"LogConfig": {"Type": "syslog"}}),
        ("set max-file to 2", {}, {"LogConfig": {"Config": {"max-size": "10m"}}}),
        ("hutch.allow-package-managers", {"Labels": {"hutch.allow-package-managers": "1"}}, {}),
        ("has a size too", {"Labels": {"hutch.disk-limit": "8m"}}, {"StorageOpt": {"size": "9m"}}),
        ("HostConfig.Binds", {}, {"Binds": ["./relative:/a"]}),
        ("apparmor", {}, {"SecurityOpt": ["apparmor=strict"]}),
        ("sctp", {}, {"PortBindings": {"80/sctp": [{}]}}),
        ("PortBindings", {}, {"PortBindings": {"80": [{"HostPort": "0.0.0.0:80"}]}}),
        ("network absent not found", {}, {"NetworkMode": "absent"}),
        ("memory limit", {}, {"Memory": 1000}),
    ):
        body = {"Image": IMAGE, **top, "HostConfig": host}
        status, message = api.request("POST", "/containers/create", body).error
        assert (status, name in message) == (400, True), message
    assert hutch("ps", "-aq") == ""


def test_names_and_images(api: Api) -> None:
    container = create(api, name="/box")
    status, message = api.request("POST", "/containers/create", {"Image": IMAGE}, name="box").error
    assert (status, f'"/box" is already in use by container "{container}"' in message) == (
        409,
        True,
    )
    assert api.request("POST", "/containers/create", {"Image": IMAGE}, name="a b").status == 400
    answer = api.request("POST", "/containers/create", {"Image": "absent:1"})
    assert answer.error == (404, "No such image: absent:1")
    answer = api.request("POST", "/containers/create", {"Image": IMAGE}, platform="linux/s390x")
    assert answer.status == 404, answer
