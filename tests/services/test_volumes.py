"""Volumes: their verbs, the flags that mount them, and how they are filled from an image."""

import json
import os
import stat
import struct
import tarfile
from pathlib import Path

import pytest

from crafted import directory, entry, file, hard_link, load_image, symlink
from harness import ROOTLESS, eventually, needs_many_ids, needs_root, run
from hutch import Error, NotFoundError, SandboxConfig, SandboxFactory, VolumeStore
from hutch_cli import attempt, hutch, inside, once, refusal, start

pytestmark = pytest.mark.rootless


@pytest.fixture
def plain() -> str:
    return load_image("plain")


@pytest.fixture
def database() -> str:
    return load_image("database", [directory("db"), file("db/seed", "1")], Volumes={"/db": {}})


def volumes() -> list[str]:
    return hutch("volume", "ls", "-q").split()


def mountpoint(name: str) -> Path:
    return Path(hutch("volume", "inspect", "-f", "{{.Mountpoint}}", name))


def test_the_verbs(store):
    assert hutch("volume", "create", "--label", "team=a", "first") == "first"
    assert hutch("volume", "create", "first") == "first"
    unnamed = hutch("volume", "create")
    assert len(unnamed) == 64

    [shown] = json.loads(hutch("volume", "inspect", "first"))
    assert shown.pop("CreatedAt").endswith("Z")
    assert shown == {
        "Driver": "local",
        "Labels": {"team": "a"},
        "Mountpoint": f"{store}/volumes/first/_data",
        "Name": "first",
        "Options": None,
        "Scope": "local",
    }
    listed = hutch("volume", "ls", "-f", "label=team")
    assert listed.split() == ["DRIVER", "VOLUME", "NAME", "local", "first"]
    assert hutch("volume", "ls", "-f", "name=^fi", "--format", "{{.Name}} {{.Size}}") == "first 0B"

    assert "no volume 'missing'" in refusal("volume", "rm", "missing", "first")
    assert volumes() == [unnamed]
    hutch("volume", "rm", "-f", "missing")


def test_events_tell_of_volumes(plain):
    once(plain, "true", "-v", "data:/data")
    hutch("volume", "rm", "data")
    flags = ("--since", "1h", "--until", "0s", "--filter", "type=volume")
    assert (
        hutch("events", *flags, "--format", "{{.Action}} {{.Actor.ID}}")
        == "create data\ndestroy data"
    )


def test_a_bad_name_or_driver_makes_nothing():
    for name in ("x", "../up", ".hidden", "a b", "a/b", "n" * 256):
        assert "volume name" in refusal("volume", "create", name)
        assert "no volume" in refusal("volume", "rm", name)
    assert "only volume driver" in refusal("volume", "create", "-d", "nfs", "remote")
    assert "takes no options" in refusal("volume", "create", "-o", "size=1g", "limited")
    assert volumes() == []


def test_data_outlives_sandboxes_and_is_shared_at_once(plain):
    start("reader", plain, "-v", "data:/data:ro,z")
    once(plain, "echo kept > /elsewhere/file", "-v", "data:/elsewhere:Z,cached")
    assert inside("reader", "cat /data/file") == "kept"
    assert "Read-only" in attempt("exec", "reader", "touch", "/data/new").stderr
    hutch("rm", "-f", "-v", "reader")
    assert once(plain, "cat /data/file", "--mount", "src=data,dst=/data") == "kept"


def test_a_flag_may_be_repeated_but_not_contradicted(plain):
    once(plain, "touch /data/file", "-v", "data:/data", "-v", "data:/data")
    assert "two mounts" in refusal("run", "-v", "data:/data", "-v", "data:/data:ro", plain, "true")


def test_a_volume_in_use_stays(plain):
    hutch("create", "--name", "user", "-v", "data:/data", plain, "true")
    assert "in use by the sandbox 'user'" in refusal("volume", "rm", "-f", "data")
    assert "data" not in hutch("volume", "prune", "-a", "-f")
    assert hutch("volume", "ls", "-q", "-f", "dangling=true") == ""
    hutch("rm", "user")
    assert hutch("volume", "ls", "-q", "-f", "dangling=true") == "data"
    hutch("volume", "rm", "data")


def test_a_sandbox_with_a_damaged_record_keeps_its_volumes(plain, store):
    container = hutch("run", "-d", "-v", "data:/data", plain, "true")
    hutch("wait", container)
    (store / "sandboxes" / container / "sandbox.json").write_text("")
    assert "in use" in refusal("volume", "rm", "data")


def test_prune_spares_named_volumes_and_reports_the_space(plain):
    once(plain, "true", "--mount", "src=named,dst=/data,volume-label=keep=yes")
    hutch("volume", "create", "other")
    script = "dd if=/dev/zero of=/data/big bs=1000 count=2000; chmod 0 /data"
    hutch("run", "--name", "job", "-v", "/data", plain, "sh", "-c", script)
    hutch("rm", "job")
    [unnamed] = set(volumes()) - {"named", "other"}

    assert hutch("volume", "prune") == ""
    assert hutch("volume", "prune", "-f").startswith(
        f"Deleted Volumes:\n{unnamed}\n\nTotal reclaimed space: 2.0"
    )
    hutch("volume", "prune", "-a", "-f", "--filter", "label!=keep")
    assert volumes() == ["named"]


def test_anonymous_volumes_go_with_rm_v_and_with_rm_flag(plain):
    flags = ("-v", "/one", "--mount", "dst=/two", "-v", "named:/three")
    once(plain, "touch /one/a /two/b", *flags)
    assert volumes() == ["named"]

    hutch("rm", "-f", "-v", start("job", plain, *flags))
    assert volumes() == ["named"]
    assert attempt("run", *flags, plain, "no-such-program").returncode == 127
    assert volumes() == ["named"]

    hutch("rm", "-f", start("job", plain, *flags))
    unnamed, _ = set(volumes()) - {"named"}
    once(plain, "true", "-v", f"{unnamed}:/by-its-name")
    assert len(volumes()) == 3


def test_volumes_from(plain, tmp_path):
    flags = ("-v", "/own", "-v", f"{tmp_path}:/bound", "-v", "named:/named:ro", "--tmpfs", "/mem")
    hutch("run", "--name", "lender", *flags, plain, "touch", "/own/a", "/bound/b", "/mem/c")
    script = "ls /own /bound; test ! -e /mem; touch /own/new; ! touch /named/new"
    assert once(plain, script, "--volumes-from", "lender") == "/bound:\nb\n\n/own:\na"
    script = "ls /own; touch /bound/own-mount; ! touch /own/more"
    assert once(plain, script, "--volumes-from", "lender:ro", "--tmpfs", "/bound") == "a\nnew"
    assert "no sandbox 'nobody'" in refusal("run", "--volumes-from", "nobody", plain, "true")

    start("borrower", plain, "--volumes-from", "lender")
    hutch("rm", "-v", "lender")
    assert inside("borrower", "ls /own") == "a\nnew"
    hutch("rm", "-f", "-v", "borrower")
    assert volumes() == ["named"]


def test_an_inherited_bind_is_not_passed_on_with_an_ipc_namespace(plain, tmp_path):
    hutch("create", "--name", "lender", "-v", f"{tmp_path}:/dev/shm", plain, "true")
    start("borrower", plain, "--volumes-from", "lender", "--ipc", "shareable")
    assert "no /dev/shm of its own" in refusal("run", "--ipc", "container:borrower", plain, "true")


@needs_many_ids
def test_an_empty_volume_is_filled_as_the_image_shows_it():
    lower = [
        directory("srv"),
        directory("srv/db"),
        file("srv/db/deleted"),
        file("srv/db/changed", "old\n"),
        directory("srv/db/emptied"),
        file("srv/db/emptied/old"),
        file("srv/db/one", "1\n", 0o600, 70, pax_headers={"SCHILY.xattr.user.note": "kept"}),
        hard_link("srv/db/same", "srv/db/one"),
    ]
    upper = [
        symlink("data", "srv/db"),
        directory("srv/db", 0o2750, 999),
        file("srv/db/.wh.deleted"),
        file("srv/db/changed", "new\n"),
        file("srv/db/emptied/.wh..wh..opq"),
        symlink("srv/db/link", "/etc/passwd"),
        entry("srv/db/pipe", tarfile.FIFOTYPE, 0o640, 5),
    ]
    image = load_image("layered", lower, upper)
    script = "cd /data; find . | sort | xargs stat -c '%n %F %u:%g %a %Y'; stat -c %h one; cat c*"
    expected = once(image, script)
    assert ". directory 999:999 2750" in expected
    assert once(image, script, "-v", "data:/data") == expected
    # Each has other ids on the host.
    start("neighbour", image)
    assert once(image, script, "-v", "data:/srv/db", "--userns", "host") == expected
    assert once(image, "cat /v/changed; touch /v/mine", "-v", "data:/v", "-u", "999") == "new"
    assert once(image, "stat -c %u /v/mine", "-v", "data:/v") == "999"
    if not ROOTLESS:
        assert os.getxattr(mountpoint("data") / "one", "user.note") == b"kept"
        assert os.listxattr(mountpoint("data") / "emptied") == []


@needs_root
def test_a_sandbox_sees_the_large_ids_that_others_brought_to_a_volume(plain):
    image = load_image("large", [directory("db", 0o1777), file("db/filled", "", 0o600, 200_000)])
    hutch("create", "-v", "data:/db:ro", image, "true")
    once(plain, "touch /db/written", "-v", "data:/db", "-u", "300000")
    script = "cat /backup/*; stat -c %u /backup/*"
    assert once(plain, script, "-v", "data:/backup:ro") == "200000\n300000"


def test_a_restart_policy_keeps_the_volumes(database):
    script = "echo -n x >> /db/seed; test $(cat /db/seed) = 1xxx"
    hutch("run", "-d", "--name", "db", "--restart", "on-failure:5", database, "sh", "-c", script)
    eventually(lambda: hutch("ps", "-a", "-q", "-f", "status=exited"))
    hutch("rename", "db", "renamed")
    assert once(database, "cat /db/seed", "--volumes-from", "renamed") == "1xxx"
    assert len(volumes()) == 1


def test_only_an_empty_volume_is_filled(database):
    assert once(database, "ls /db", "-v", "data:/db:nocopy") == ""
    assert once(database, "ls /db", "--mount", "src=data,dst=/db,volume-nocopy") == ""
    assert once(database, "ls /db; mv /db/seed /db/mine", "-v", "data:/db") == "seed"
    assert once(database, "ls /db", "-v", "data:/db") == "mine"


def test_a_running_sandbox_sees_the_fill(database):
    start("server", database, "-v", "data:/www:ro")
    hutch("create", "-v", "data:/db:ro", database, "true")
    assert inside("server", "cat /www/seed") == "1"


def test_a_link_in_the_image_cannot_fill_a_volume_from_the_host(tmp_path):
    (tmp_path / "secret").touch()
    image = load_image("linked", [symlink("a", str(tmp_path)), symlink("b", f"../../..{tmp_path}")])
    assert once(image, "ls /a/ /b/ | grep -c secret || true", "-v", "/a", "-v", "/b") == "0"


@needs_root
def test_no_file_in_a_volume_grants_rights(store):
    capability = struct.pack("<5I", 0x02000001, 1 << 7, 0, 0, 0).decode(errors="surrogateescape")
    layer = [
        directory("v"),
        file("v/setuid", mode=0o6755),
        file("v/capable", mode=0o755, pax_headers={"SCHILY.xattr.security.capability": capability}),
        entry("v/device", tarfile.CHRTYPE, 0o666, devmajor=1, devminor=3),
    ]
    image = load_image("privileged-files", layer)
    assert any(os.listxattr(path) for path in store.glob("images/layers/*/v/capable"))
    script = "cp /bin/busybox /v/new; mkdir /v/shared; chmod g+s /v/shared; ! chmod u+s /v/new"
    once(image, script, "-v", "data:/v")

    files = mountpoint("data")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in files.iterdir()}
    assert modes == {"setuid": 0o755, "capable": 0o755, "new": 0o755, "shared": 0o2755}
    assert os.listxattr(files / "capable") == []
    assert [stat.S_IMODE(path.stat().st_mode) for path in files.parents[:3]] == [0o700] * 3


def test_a_subpath_stays_inside_its_volume(plain, tmp_path):
    once(plain, f"mkdir /v/sub; touch /v/sub/file; ln -s {tmp_path} /v/out", "-v", "data:/v")
    mount = "src=data,dst=/v,volume-subpath="
    assert once(plain, "ls /v", "--mount", mount + "sub") == "file"
    assert "through a link" in refusal("run", "--mount", mount + "out", plain, "true")
    assert "No such file" in refusal("run", "--mount", mount + "missing", plain, "true")


def test_v_creates_a_missing_directory_and_mount_does_not(plain, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    once(plain, "touch /out/made", "-v", f"{tmp_path}/link/new/deep/:/out")
    assert (tmp_path / "new/deep/made").exists()

    bind = f"type=bind,src={tmp_path}/other,dst=/out"
    assert "No such file" in refusal("run", "--mount", bind, plain, "true")
    assert "memory" in refusal("run", "-v", f"{tmp_path}/other:/out", "-m", "bogus", plain, "true")
    assert not (tmp_path / "other").exists()
    once(plain, "! touch /out/file", "--mount", bind + ",bind-create-src,readonly")
    assert (tmp_path / "other").is_dir()


def test_mount_takes_a_tmpfs_and_any_path(plain, tmp_path):
    (tmp_path / 'a,b:"c').write_text("odd")
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"mount_specs": ['type=bind,"src=./a,b:""c",dst=/file']}))
    tmpfs = "type=tmpfs,dst=/t,tmpfs-size=1m,tmpfs-mode=750"
    script = "cat /file; echo; stat -c %a /t; echo $(($(stat -f -c '%b * %S' /t)))"
    assert once(plain, script, "--config", config, "--mount", tmpfs) == "odd\n750\n1048576"


@needs_root
def test_a_bind_can_leave_out_the_mounts_below_it(plain, tmp_path):
    below = tmp_path / "below"
    below.mkdir()
    run("mount", "-t", "tmpfs", "none", below)
    try:
        (below / "setuid").touch()
        (below / "setuid").chmod(0o4755)
        bind = f"type=bind,src={tmp_path},dst=/b"
        assert once(plain, "ls /b/below", "--userns", "host", "--mount", bind) == "setuid"
        assert once(plain, "ls /b/below", "--mount", bind + ",bind-recursive=disabled") == ""
    finally:
        run("umount", below)


def test_an_images_volumes_are_writable_and_stay_out_of_commits(database):
    script = "cat /db/seed; echo 2 > /db/seed"
    assert hutch("run", "--name", "db", "--read-only", database, "sh", "-ec", script) == "1"
    assert hutch("start", "-a", "db") == "2"
    assert hutch("diff", "db") == ""
    hutch("commit", "db", "committed")
    assert once("committed", script, "--read-only") == "1"
    assert once(database, "ls /db", "--tmpfs", "/db") == ""


def test_an_image_that_an_older_release_stored_has_its_volumes_too(store):
    image = load_image("old", Volumes={"/data": {}})
    for path in store.glob("images/records/*"):
        record = json.loads(path.read_text())
        del record["revision"], record["config"]["volumes"]
        path.write_text(json.dumps(record))
    assert once(image, "echo written > /data/file; cat /data/file", "--read-only") == "written"


def test_an_image_cannot_cover_the_kernels_files_or_the_workspace():
    paths = ["/", "/proc/sys", "/sys/fs/cgroup", "/dev", "/mnt", "/mnt/agents/upload", "a/../b/"]
    image = load_image("greedy", Volumes={path: {} for path in [*paths, "/etc"]})
    start("job", image, "--agent", "--hostname", "burrow")
    [shown] = json.loads(hutch("inspect", "job"))
    assert [mount["destination"] for mount in shown["mounts"]] == ["/b", "/etc"]
    assert inside("job", "cat /etc/hostname") == "burrow"

    image = load_image("greedier", Volumes={f"/{number}": {} for number in range(257)})
    assert "limit of 256 volumes" in refusal("run", image, "true")


def test_cp_reaches_the_volumes_of_a_sandbox_that_is_not_running(database, tmp_path):
    hutch("create", "--name", "db", "-v", "data:/db", database, "true")
    hutch("cp", "db:/db/seed", tmp_path / "copy")
    hutch("cp", tmp_path / "copy", "db:/db/")
    assert once(database, "cat /db/copy", "-v", "data:/db") == "1"


def test_forks_and_snapshots_copy_anonymous_volumes(database):
    start("db", database, "-v", "/second", "-v", "reference:/reference:ro")
    inside("db", "echo before > /db/seed; touch /second/file")
    hutch("stop", "-t0", "db")
    hutch("snapshot", "create", "db", "good")
    hutch("start", "db")
    inside("db", "echo after > /db/seed; rm /second/file")
    hutch("stop", "-t0", "db")
    assert hutch("diff", "db", "good") == "C /db/seed\nD /second/file"

    hutch("fork", "db", "now")
    hutch("fork", "--snapshot", "good", "db", "then")
    assert inside("now", "cat /db/seed; echo fork > /db/seed") == "after"
    assert inside("then", "cat /db/seed /second/file") == "before"

    start("borrower", database, "--volumes-from", "db")
    assert "another sandbox mounts" in refusal("snapshot", "restore", "db", "good")
    assert inside("borrower", "cat /db/seed") == "after"
    hutch("rm", "-f", "borrower")
    hutch("snapshot", "restore", "db", "good")
    hutch("start", "db")
    assert inside("db", "cat /db/seed /second/file") == "before"
    hutch("rm", "-f", "-v", "db", "now", "then")
    assert volumes() == ["reference"]


def test_a_fork_shares_a_writable_volume_only_on_request(plain):
    hutch("stop", "-t0", start("db", plain, "-v", "data:/data"))
    assert "would write to the volume 'data' too" in refusal("fork", "db", "twin")
    hutch("stop", "-t0", start("job", plain, "--mount", "src=data,dst=/data,fork=share"))
    hutch("fork", "job", "twin")
    inside("twin", "touch /data/shared")
    hutch("rm", "db", "job")
    assert "in use by the sandbox 'twin'" in refusal("volume", "rm", "data")
    assert once(plain, "ls /data", "-v", "data:/data") == "shared"


def test_a_disk_limit_refuses_a_volume_that_it_cannot_cover(plain):
    message = refusal("run", "--disk-limit", "8m", "-v", "data:/data", plain, "true")
    assert "cannot cover the volume 'data'" in message
    assert volumes() == []


@needs_many_ids
def test_reset_deletes_volumes(plain, store):
    once(plain, "mkdir -m 700 /v/d; touch /v/d/file; chown -R 70 /v", "-v", "data:/v")
    hutch("reset", "--force")
    assert not (store / "volumes").exists()


def test_the_library(database):
    store = VolumeStore()
    made = store.create("data", labels={"team": "a"})
    assert (made.name, made.labels, made.anonymous, made.users) == (
        "data",
        {"team": "a"},
        False,
        [],
    )

    factory = SandboxFactory.open(SandboxConfig(database, mounts=["data:/data:ro", "/scratch"]))
    box = factory.run("box")
    assert factory.run("box").container_id == box.container_id
    assert store.find("data").users == [box.container_id]
    named, from_image, _ = box.mounts
    assert (named.name, named.source, named.read_only) == ("data", str(made.mountpoint), True)
    assert store.find(from_image.name).anonymous
    assert store.size(from_image.name) > 0
    with pytest.raises(Error, match="in use"):
        store.remove("data")

    assert box.remove()
    assert store.list() == [made]
    assert factory.run("box").remove(volumes=False)
    assert len(store.prune().names) == 2
    assert store.prune(all=True, labels=["team=b"]).names == []
    store.remove("data")
    with pytest.raises(NotFoundError):
        store.find("data")
