"""Sandboxes, images and the host as Docker shows them: --format, --filter and inspect."""

import json
import os
import re

import pytest

import hutch as library
from command import IMAGE, hutch, inspect, refusal, start
from harness import ROOTLESS, eventually, needs_cgroups

pytestmark = pytest.mark.rootless


def names(flags):
    return sorted(hutch("ps --format {{.Names}} " + flags).split())


def test_inspect_follows_a_sandbox_through_its_life():
    flags = "-e A=1 -l a=b -w /tmp -u 0:0 --entrypoint sh --read-only --shm-size 1m"
    container_id = hutch(f"create --name box {flags} {IMAGE} -c 'exit 3'")
    state = "inspect -f '{{.State.Status}} {{.State.Running}} {{.State.ExitCode}}' box"
    assert hutch(state) == "created false 0"
    assert inspect("box", ".State.StartedAt") == "0001-01-01T00:00:00Z"
    assert hutch("inspect -f '{{.ID}} {{.Name}} {{.Path}} {{.Args}}' box") == (
        f"{container_id} /box sh [-c exit 3]"
    )
    config = inspect("box", ".Config")
    assert (config["Entrypoint"], config["Cmd"]) == (["sh"], ["-c", "exit 3"])
    assert (config["User"], config["WorkingDir"], config["Image"]) == ("0:0", "/tmp", IMAGE)
    assert [entry for entry in config["Env"] if not entry.startswith("PATH=")] == ["A=1"]
    assert config["Labels"]["a"] == "b"
    assert inspect("box", ".Image") == inspect(IMAGE, ".Id")
    host = inspect("box", ".HostConfig")
    assert (host["ReadonlyRootfs"], host["ShmSize"], host["Memory"]) == (True, 1 << 20, 0)
    hutch("start box")
    hutch("wait box")
    assert hutch(state) == "exited false 3"


def test_only_a_format_or_the_container_family_gives_dockers_object():
    start("box")
    [ours] = json.loads(hutch("inspect box"))
    [dockers] = json.loads(hutch("container inspect box"))
    assert "State" not in ours
    assert dockers["State"]["Pid"] == ours["state"]["pid"] > 0
    assert json.loads(hutch("inspect --format json box")) == [dockers]
    assert "has no field 'Status'" in refusal("inspect -f {{.State.Health.Status}} box")


def test_ports_mounts_networks_and_health_are_where_scripts_look(tmp_path):
    hutch("network create back")
    start(
        "web",
        f"--network back --network-alias www -p 80 --expose 7-9 -v data:/data -v {tmp_path}:/src:ro"
        " --health-cmd true --health-interval 50ms --restart on-failure:2",
    )
    port = hutch(
        """inspect -f '{{(index (index .NetworkSettings.Ports "80/tcp") 0).HostPort}}' web"""
    )
    assert hutch("port web 80") == f"127.0.0.1:{port}"
    assert inspect("web", ".HostConfig.PortBindings") == {
        "80/tcp": [{"HostIp": "127.0.0.1", "HostPort": ""}]
    }
    address = hutch("inspect -f '{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}' web")
    assert f"inet {address}/" in hutch("exec web ip -4 address")
    assert inspect("web", ".NetworkSettings.Networks.back.Aliases") == ["www"]
    mounts = {one["Destination"]: (one["Type"], one["RW"]) for one in inspect("web", ".Mounts")}
    assert mounts == {"/data": ("volume", True), "/src": ("bind", False)}
    policy = inspect("web", ".HostConfig.RestartPolicy")
    assert policy == {"Name": "on-failure", "MaximumRetryCount": 2}
    eventually(lambda: inspect("web", ".State.Health.Status") == "healthy")
    assert inspect("web", ".Config.Healthcheck.Test") == ["CMD-SHELL", "true"]

    row = json.loads(hutch("ps --format json"))
    assert re.fullmatch(r"Up .* \(healthy\)", row["Status"])
    assert row["Ports"] == f"7-9/tcp, 127.0.0.1:{port}->80/tcp"
    assert (row["Networks"], row["LocalVolumes"]) == ("back", "1")
    start("plain")
    for wanted in ("health=healthy", "network=back", "volume=data", "volume=/src", "expose=8-20"):
        assert names(f"-f {wanted}") == ["web"], wanted
    assert names(f"-f publish={port}") == ["web"]
    assert names("-f health=none") == ["plain"]
    assert names(f"-f publish={port}/udp") == names("-f publish=8") == []


def test_inspect_tries_each_type_in_turn():
    start("same")
    hutch(f"tag {IMAGE} same")
    for kind in ("network", "volume"):
        hutch(f"{kind} create same")
    hutch("volume create Only_Volume")
    assert inspect("same", ".Name") == "/same"
    assert "same:latest" in inspect("--type image same", ".RepoTags")
    assert inspect("--type network same", ".Driver") == "bridge"
    assert inspect("--type volume same", ".Driver") == "local"
    box, image, volume = json.loads(hutch(f"inspect same {IMAGE} Only_Volume"))
    assert (box["image_id"], volume["Name"]) == (image["Id"], "Only_Volume")
    assert "no such image, network or volume" in refusal("inspect Nothing")
    assert "no sandbox" in refusal(f"inspect --type container {IMAGE}")
    assert "unknown type" in refusal("inspect --type plugin same")


def test_ps_takes_dockers_filters():
    first = start("one", "-l tier=db")
    hutch(f"create --name source {IMAGE} true")
    hutch("commit -c 'LABEL from=image' source derived")
    hutch("run -d --name two derived sh -c 'exit 7'")
    hutch("wait two")
    cases = {
        "": ["one"],
        "-a -f name=^/one$ -f name=tw": ["one", "two"],
        f"-a -f id={first[:5]} -f label=tier=db": ["one"],
        "-a -f label=from=image": ["two"],
        "-f status=created -f status=exited": ["source", "two"],
        "-a -f exited=7": ["two"],
        "-a -f exited=0": [],
        "-a -f ancestor=derived": ["two"],
        f"-a -f ancestor={IMAGE}": ["one", "source", "two"],
        "-a -f ancestor=absent": [],
        "-a -f since=one -f before=two": ["source"],
        "-l": ["two"],
        "-n 2": ["source", "two"],
    }
    assert {flags: names(flags) for flags in cases} == cases
    for wrong in ("color=red", "status=up", "health=ill", "exited=x", "publish=x", "since=nobody"):
        assert wrong.partition("=")[2] in refusal(f"ps -f {wrong}")


def test_a_table_is_laid_out_as_dockers_and_no_label_forges_a_row():
    label = "x.the-note=a\tb\nc\x1b"
    hutch(f"create --name a-long-name -l '{label}' {IMAGE} sh -c 'echo \"0123456789\" more'")
    assert hutch(
        r"""ps -a --format 'table {{.State}}\t{{.Names | upper}}\t{{.Label "x.the-note"}}'"""
    ) == ("STATE     NAMES         the note\n" r"created   A-LONG-NAME   a\x09b\x0ac\x1b")
    assert hutch("ps -a --format {{.Command}}") == r'''"sh -c echo \"0123456…"'''
    assert hutch("ps --format 'table {{.ID}}'") == "CONTAINER ID"
    assert hutch("ps --format {{.ID}}") == ""
    assert "not closed" in refusal("ps --format {{.ID")


def test_ps_measures_what_a_sandbox_wrote():
    hutch(f"run --name box {IMAGE} dd if=/dev/urandom of=/file bs=1000 count=2000")
    written = inspect("-s box", ".SizeRw")
    assert 2_000_000 <= written < 2_200_000
    assert inspect("-s box", ".SizeRootFs") == written + inspect(IMAGE, ".Size")
    assert re.search(r"SIZE\n.* 2\.?\d*MB \(virtual [\d.]+MB\)$", hutch("ps -as"))


def test_images_take_dockers_filters():
    hutch(f"create --name box {IMAGE} true")
    hutch("commit -c 'LABEL stage=test' box team/app:1")
    hutch("tag team/app:1 team/app:2")
    unnamed = hutch("commit box")
    cases = {
        "team/app": ["team/app:1", "team/app:2"],
        "'team/*:2'": ["team/app:2"],
        "-f 'reference=hu*'": [IMAGE],
        "-f dangling=true": ["<none>:<none>"],
        "-f dangling=false -f label=stage": ["team/app:1", "team/app:2"],
        "-f before=team/app:1": [IMAGE],
        "-f since=team/app:1": ["<none>:<none>"],
        "-f until=1970-01-01T00:00:00Z": [],
    }
    listing = "images --format {{.Repository}}:{{.Tag}} "
    assert {flags: hutch(listing + flags).split() for flags in cases} == cases
    assert hutch("image ls -q --no-trunc -f dangling=true") == unnamed
    assert hutch("images --digests").split()[:4] == ["REPOSITORY", "TAG", "DIGEST", "IMAGE"]


@needs_cgroups
def test_stats_and_limits_have_dockers_fields():
    start("box", "-m 64m --cpus 0.5")
    hutch(f"create --name new {IMAGE} true")
    assert hutch("inspect -f '{{.HostConfig.Memory}} {{.HostConfig.NanoCpus}}' box") == (
        f"{64 << 20} 500000000"
    )
    row = hutch("stats --no-stream --format '{{.Name}} {{.CPUPerc}} {{.MemUsage}} {{.PIDs}}'")
    assert re.fullmatch(r"box \d+\.\d\d% [\d.]+[KM]iB / 64MiB 2", row)
    assert hutch("stats -a --no-stream --format {{.Name}}={{.PIDs}}").split() == ["box=2", "new=0"]


def test_info_and_version_describe_this_host_and_store(store):
    start("box")
    hutch(f"create {IMAGE} true")
    info = json.loads(hutch("system info -f json"))
    counts = [
        info[key] for key in ("Containers", "ContainersRunning", "ContainersStopped", "Images")
    ]
    assert counts == [2, 1, 1, 1]
    assert (info["KernelVersion"], info["Architecture"]) == (os.uname().release, os.uname().machine)
    assert (info["NCPU"], info["DockerRootDir"]) == (len(os.sched_getaffinity(0)), str(store))
    assert ("name=rootless" in info["SecurityOptions"]) == bool(ROOTLESS)
    assert f"Kernel Version: {os.uname().release}\n" in hutch("info")
    assert hutch("version -f {{.Server.Version}}") == library.__version__
    host = library.describe_host()
    assert (host.memory, host.rootless) == (info["MemTotal"], bool(ROOTLESS))
    assert host.memory == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
