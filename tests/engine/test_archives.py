"""Copies into and out of containers, as tars."""

import base64
import gzip
import io
import json
import os
import tarfile

import pytest

import hutch as library
from command import IMAGE, hutch, start
from harness import ROOTLESS, needs_many_ids
from tars import make_tar, read_tar

pytestmark = pytest.mark.rootless
ARCHIVE = "/containers/box/archive"
GO_CHARACTER_DEVICE = 1 << 26 | 1 << 21
GO_DIRECTORY, GO_SYMLINK, GO_SETUID, GO_STICKY = 1 << 31, 1 << 27, 1 << 23, 1 << 20


def path_stat(api, path: str) -> dict:
    headers = api.request("HEAD", ARCHIVE, path=path).headers
    return json.loads(base64.b64decode(headers["X-Docker-Container-Path-Stat"]))


@pytest.mark.parametrize("steps", [[], ["start"], ["start", "pause"], ["start", "kill"]])
def test_files_go_in_and_come_out_in_each_state(api, steps):
    if "pause" in steps and ROOTLESS == "single":
        pytest.skip("that user has no cgroups")
    hutch(f"create --name box -v data:/data {IMAGE} sleep 600")
    for step in steps:
        hutch(f"{step} box")

    api.call("PUT", ARCHIVE, make_tar({"/data/a": "volume", "etc/new/b": "root"}), path="/")
    api.call("PUT", ARCHIVE, gzip.compress(make_tar({"c": "packed"})), path="etc/new")

    answer = api.request("GET", ARCHIVE, path="/etc/new")
    assert read_tar(answer.body) == {"new": None, "new/b": "root", "new/c": "packed"}
    assert "X-Docker-Container-Path-Stat" in answer.headers
    assert path_stat(api, "/data/a")["size"] == len("volume")
    assert hutch(f"run --rm -v data:/data {IMAGE} cat /data/a") == "volume"
    assert {"Path": "/etc/new/b", "Kind": 1} in api.get("/containers/box/changes")
    assert read_tar(api.request("GET", "/containers/box/export").body)["etc/new/c"] == "packed"


def test_the_path_stat_has_gos_modes_and_follows_every_link(api):
    start("box")
    script = """
        mkdir -p /usr/lib /usr/sbin; ln -s usr/sbin /sbin; ln -s ../lib/tool /sbin/tool
        echo text >/usr/lib/tool; chmod 4750 /usr/lib/tool; touch -d @1000000000 /usr/lib/tool
        ln -s /dev/null /null; ln -s loop /loop
    """
    hutch(f"exec box sh -ec '{script}'")
    assert path_stat(api, "/usr/lib/tool") == {
        "name": "tool",
        "size": 5,
        "mode": GO_SETUID | 0o750,
        "mtime": "2001-09-09T01:46:40.000000000Z",
        "linkTarget": "",
    }
    assert path_stat(api, "/tmp")["mode"] == GO_DIRECTORY | GO_STICKY | 0o777
    link = path_stat(api, "/sbin/tool")
    assert (link["mode"], link["linkTarget"]) == (GO_SYMLINK | 0o777, "/usr/lib/tool")
    assert path_stat(api, "/null")["linkTarget"] == "/dev/null"
    assert path_stat(api, "/dev/null")["mode"] == GO_CHARACTER_DEVICE | 0o666
    assert "Too many levels" in api.request("GET", ARCHIVE, path="/loop").error[1]


def test_a_tar_follows_the_containers_links_and_stays_inside_it(api, tmp_path):
    start("box")
    hutch(f"exec box sh -c 'mkdir -p {tmp_path}; ln -s /run /var/run; ln -s ../..{tmp_path} /out'")
    api.call("PUT", ARCHIVE, make_tar({"var/run/a": "one", "out/b": "two"}), path="/")
    assert hutch(f"exec box cat /run/a {tmp_path}/b") == "onetwo"
    assert list(tmp_path.iterdir()) == []
    assert api.request("PUT", ARCHIVE, make_tar({"../c": ""}), path="/tmp").status == 400


@needs_many_ids
def test_files_keep_the_owners_that_the_container_can_have(api):
    start("box", "-u 5:6")
    api.call("PUT", ARCHIVE, make_tar({"kept": ""}, uid=7, gid=8), path="/tmp")
    api.call("PUT", ARCHIVE, make_tar({"large": ""}, uid=2_000_000, gid=8), path="/tmp")
    api.call("PUT", ARCHIVE, make_tar({"users": ""}, uid=7), path="/tmp", copyUIDGID=1)
    assert hutch("exec -w /tmp box stat -c %u:%g kept large users").split() == ["7:8", "0:0", "5:6"]


def test_docker_cp_copies_trees_and_large_files_both_ways(docker, tmp_path):
    start("box")
    content = os.urandom(3 << 20)
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/large").write_bytes(content)
    (tmp_path / "tree/link").symlink_to("large")

    docker("cp", tmp_path / "tree", "box:/renamed")
    docker("cp", "box:/renamed/.", tmp_path / "back")
    docker("cp", "box:/renamed", tmp_path / "whole")
    docker("cp", "-L", "box:/renamed/link", tmp_path / "followed")

    for copy in ("back", "whole"):
        assert (tmp_path / copy / "link").readlink().name == "large"
    assert (tmp_path / "back/large").read_bytes() == (tmp_path / "followed").read_bytes() == content
    assert "Could not find the file /none" in docker.attempt("cp", "box:/none", tmp_path).stderr


def test_a_tar_of_the_root_has_no_absolute_name(api):
    hutch(f"create --name box {IMAGE}")
    with tarfile.open(fileobj=io.BytesIO(api.request("GET", ARCHIVE, path="/").body)) as tar:
        names = tar.getnames()
    assert "./bin" in names
    assert not [name for name in names if name.startswith("/")]


def test_the_library_has_the_same_calls(tmp_path):
    box = library.SandboxFactory.open(library.SandboxConfig("hutch", "busybox")).run("box")
    hutch("exec box ln -s /tmp /opt/link")
    (tmp_path / "files.tar").write_bytes(make_tar({"link/a": "text"}, mode=0o600, mtime=9))
    with (tmp_path / "files.tar").open("rb") as tar:
        with pytest.raises(library.Error, match="link"):
            box.copy_tar_in(tar, "/opt")
        os.lseek(tar.fileno(), 0, os.SEEK_SET)
        box.copy_tar_in(tar, "/opt", follow_links=True)

    assert box.stat("/tmp/a") == library.FileInfo("a", "file", 4, 0o600, 9, "")
    assert (box.stat("link").type, box.stat("link").link_target) == ("symlink", "/tmp")
    assert box.stat("link/").type == box.stat("/").type == "directory"
    assert box.stat("/none") is box.stat("/tmp/a/below") is None
