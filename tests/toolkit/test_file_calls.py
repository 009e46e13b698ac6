import dataclasses
import json
import os
import random
import time

import pytest

import hutch
from harness import HUTCH, ROOTLESS, needs_many_ids, output_of, run
from hutch_cli import attempt

pytestmark = pytest.mark.rootless


def names(files: list[hutch.FileInfo]) -> list[str]:
    return [file.name for file in files]


def test_a_listing_describes_each_type(box):
    output_of(box, "mkdir -p /d/sub; cd /d; printf abc > f; chmod 640 f; ln -s /no l; mkfifo p")
    output_of(box, r"touch /d/$(printf '\377'); TZ=UTC touch -d '2001-09-09 01:46:40' /d/f")
    files = box.list_files("/d")
    assert [(file.name, file.type) for file in files] == [
        ("f", "file"),
        ("l", "symlink"),
        ("p", "fifo"),
        ("sub", "directory"),
        (os.fsdecode(b"\xff"), "file"),
    ]
    assert files[0] == hutch.FileInfo("f", "file", 3, 0o640, 1_000_000_000, "")
    assert files[1].link_target == "/no"
    assert [box.stat(f"/d/{file.name}") for file in files] == files
    assert box.list_files("/d/sub") == []
    assert box.stat("/dev/null").type == "device"
    assert box.stat("/d/none") is box.stat("/d/f/below") is box.stat("/d/l/") is None
    assert "self" in names(box.list_files("/proc"))


@pytest.mark.parametrize("state", ["created", "paused", "stopped"])
def test_the_calls_work_in_every_state_with_nothing_in_the_image(factory, state):
    box = factory.create("box") if state == "created" else factory.run("box")
    if state == "stopped":
        box.kill()
    elif state == "paused":
        if ROOTLESS == "single":
            pytest.skip("this user has no cgroup to freeze")
        box.pause()
    box.move_file("/bin", "/gone")
    box.remove_file("/gone", recursive=True)
    box.make_directory("/a/b")
    box.write_file("/a/b/f", "0123456789")
    box.move_file("/a/b", "/c/d")
    assert box.stat("/bin") is None
    assert box.list_files("/a") == []
    assert names(box.list_files("/c/d")) == ["f"]
    assert box.read_file("/c/d/f", offset=2, length=3) == b"234"


def test_a_relative_path_starts_at_the_working_directory(factory):
    box = factory.run("box", working_dir="/work")
    box.make_directory("one")
    box.move_file("one", "two/")
    assert names(box.list_files()) == ["two"]
    assert output_of(box, "find /work | sort") == "/work\n/work/two\n/work/two/one\n"


@needs_many_ids
def test_new_directories_are_the_users_and_a_move_keeps_owners(factory):
    box = factory.run("box", user="1000:1001", tmpfs=["/other"])
    box.make_directory("/a/b")
    box.make_directory("/a/b")
    output_of(box, "touch /a/b/f; chown 7:8 /a/b/f", user="0")
    box.move_file("/a", "/other/a")
    owners = output_of(box, "cd /other; stat -c '%u:%g %a' a a/b a/b/f")
    assert owners == "1000:1001 755\n1000:1001 755\n7:8 644\n"


def test_a_range_is_that_slice_of_the_file(box):
    generator = random.Random(1)
    content = generator.randbytes(700_000)
    box.write_file("/f", content)
    ranges = [(0, 0), (0, 10**30), (699_999, 5), (700_000, 1), (10**30, 1), (2**63 - 2, 9)]
    ranges += [(generator.randrange(700_000), generator.randrange(700_000)) for _ in range(10)]
    for offset, length in ranges:
        assert box.read_file("/f", offset=offset, length=length) == content[offset:][:length]
    assert box.read_file("/f", offset=699_990, limit=10) == content[-10:]
    with pytest.raises(hutch.InvalidArgumentError, match="limit"):
        box.read_file("/f", offset=699_990, limit=9)

    output_of(box, "truncate -s 100G /sparse; printf end >> /sparse")
    assert box.read_file("/sparse", offset=(100 << 30) - 1) == b"\0end"


def test_a_move_between_mounts_keeps_the_tree(factory):
    box = factory.run("box", tmpfs=["/other"])
    output_of(
        box, "mkdir -p /t/d; cd /t; echo x > d/f; ln d/f h; ln -s d/f l; mkfifo p; chmod 750 d"
    )
    describe = "find . | sort | xargs stat -c '%N %F %a %Y'; stat -c %h h; cat l"
    before = output_of(box, f"cd /t; {describe}")
    box.move_file("/t", "/other/")
    assert output_of(box, f"cd /other/t; {describe}") == before
    assert box.stat("/t") is None

    box.write_file("/new", "new")
    box.move_file("/new", "/other/t/h")
    box.move_file("/other/t/l", "/l")
    assert box.read_file("/other/t/h") == b"new"
    assert box.stat("/l").link_target == "d/f"
    assert names(box.list_files("/other")) == ["t"]


def test_a_move_that_fails_loses_nothing(factory, tmp_path):
    (tmp_path / "kept").write_text("kept")
    mounts = {"tmpfs": ["/small:size=64k", "/tree/mount"], "mounts": [f"{tmp_path}:/ro:ro"]}
    box = factory.run("box", **mounts)
    assert output_of(box, "df -k /small | awk 'END { print $2 }'") == "64\n"
    box.write_file("/large", b"x" * 200_000)
    box.write_file("/small/old", "old")
    box.make_directory("/empty")
    for source, destination, reason in [
        ("/large", "/small/old", "No space"),
        ("/empty", "/small/old", "Not a directory"),
        ("/tree", "/small/tree", "mount point"),
        ("/proc", "/small/proc", "mount point"),
        ("/ro/kept", "/small/old", "Read-only"),
        ("/large", "/ro/kept", "Read-only"),
        ("/large", "/empty", "Is a directory"),
        ("/empty", "/empty/inside", "Invalid argument"),
    ]:
        with pytest.raises(hutch.Error, match=reason):
            box.move_file(source, destination)
        assert box.stat(source)
        assert names(box.list_files("/small")) == ["old"]
        assert box.read_file("/small/old") == b"old"


def test_a_move_onto_itself_through_another_mount_loses_nothing(factory):
    box = factory.run("box", mounts=["shared:/one", "shared:/two"])
    box.write_file("/one/d/f", "kept")
    box.move_file("/one/d/f", "/two/d/f")
    with pytest.raises(hutch.InvalidArgumentError, match="inside the source"):
        box.move_file("/one/d", "/two/d/below")
    assert output_of(box, "find /one | sort; cat /one/d/f") == "/one\n/one/d\n/one/d/f\nkept"


def test_a_file_moved_to_the_host_is_not_setuid(factory, tmp_path):
    tmp_path.chmod(0o777)
    box = factory.run("box", mounts=[f"{tmp_path}:/host"])
    box.write_file("/program", "x", mode=0o6755)
    box.move_file("/program", "/host/")
    assert (tmp_path / "program").stat().st_mode & 0o7777 == 0o755


def test_a_removal_follows_no_link_and_enters_no_mount(factory):
    box = factory.run("box", tmpfs=["/outer/mount"])
    output_of(box, "mkdir /kept; touch /kept/f /outer/mount/f; ln -s /kept /link")
    output_of(box, f"mkdir -p /t{'/d' * 100}; ln -s /kept /t/link")
    with pytest.raises(hutch.Error, match="not empty"):
        box.remove_file("/t")
    with pytest.raises(hutch.Error, match="Not a directory"):
        box.remove_file("/link/", recursive=True)
    for path in ("/outer", "/outer/mount"):
        with pytest.raises(hutch.Error, match="busy"):
            box.remove_file(path, recursive=True)
    box.remove_file("/t", recursive=True)
    box.remove_file("/link", recursive=True)
    assert box.stat("/t") is box.stat("/link") is None
    assert names(box.list_files("/kept")) == names(box.list_files("/outer/mount")) == ["f"]


@pytest.mark.parametrize("is_running", [True, False])
def test_no_path_leads_to_the_host(box, tmp_path, is_running):
    (tmp_path / "file").write_text("the host's")
    output_of(box, f"ln -s {tmp_path} /absolute; ln -s {'../' * 20}{tmp_path} /relative")
    if not is_running:
        box.kill()
    for way in ("/absolute", "/relative", f"/../../..{tmp_path}"):
        assert box.stat(f"{way}/file") is None
        for call in (
            lambda path: box.list_files(os.path.split(path)[0]),
            lambda path: box.read_file(path, length=1),
            lambda path: box.move_file(path, "/taken"),
            box.remove_file,
        ):
            with pytest.raises(hutch.NotFoundError):
                call(f"{way}/file")
    box.make_directory("/absolute/new")
    assert names(box.list_files(tmp_path)) == ["new"]
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_bad_requests_are_refused(box):
    output_of(box, "mkfifo /fifo; touch /file")
    for reason, call in [
        ("empty", lambda: box.remove_file("", recursive=True)),
        ("NUL", lambda: box.make_directory("/a\0b")),
        ("shorter", lambda: box.make_directory("/a" * 3000)),
        ("end in a name", lambda: box.remove_file("/", recursive=True)),
        ("end in a name", lambda: box.remove_file("/bin/..", recursive=True)),
        ("end in a name", lambda: box.move_file("/file", "/bin/.")),
        ("regular file", lambda: box.read_file("/fifo", length=1)),
        ("regular file", lambda: box.read_file("/dev/zero", offset=1)),
        ("negative", lambda: box.read_file("/file", offset=-1)),
    ]:
        with pytest.raises(hutch.InvalidArgumentError, match=reason):
            call()
    for call in (box.list_files, box.make_directory):
        with pytest.raises(hutch.Error, match="Not a directory"):
            call("/file")
    with pytest.raises(hutch.NotFoundError):
        box.move_file("/none", "/new/none")
    assert box.stat("/new") is None


def test_a_listing_is_bounded(factory):
    box = factory.run("box", tmpfs=["/many:size=64m"])
    output_of(box, "cd /many; ln -s $(printf %04000d 0) link; seq 8500 | xargs -n 1 ln link")
    with pytest.raises(hutch.InvalidArgumentError, match="too many entries"):
        box.list_files("/many")


def test_a_workspace_is_listed_without_a_sandbox(config, tmp_path):
    factory = hutch.SandboxFactory.open(dataclasses.replace(config, agent=True))
    box = factory.run("job")
    (tmp_path / "brief").write_text("read me")
    box.attach(tmp_path / "brief")
    output_of(box, f"cd /mnt/agents; mkdir -m 0 closed; echo x > closed/f; ln -s {tmp_path} out")
    inside = box.list_files("/mnt/agents/closed")
    box.remove()

    store = hutch.SessionStore()
    assert {"closed", "out", "upload"} <= set(names(store.list_files("job")))
    assert (
        store.list_files("job", "closed") == store.list_files("job", "/mnt/agents/closed") == inside
    )
    assert names(store.list_files("job", "upload")) == ["brief"]
    assert store.list_files("job", "../..") == store.list_files("job")
    with pytest.raises(hutch.NotFoundError):
        store.list_files("job", "out")
    listed = json.loads(run(HUTCH, "workspace", "files", "--json", "job", "closed"))
    assert [(file["name"], file["size"]) for file in listed] == [("f", 2)]


def test_a_memory_stores_history_names_who_removed_a_file(factory, tmp_path):
    (tmp_path / "fact").write_text("old")
    store = hutch.SessionStore()
    store.create_memory_store("notes", tmp_path)
    with factory.run("job", memory_stores=["notes:rw"]) as box:
        box.kill()
        box.remove_file("/mnt/agents/memories/notes/fact")
    last = store.memory_history("notes")[-1]
    assert (last.session_id, last.changes) == ("job", [hutch.FileChange("deleted", "fact")])


def test_a_move_into_the_tmpfs_of_a_stopped_sandbox_is_refused(factory):
    box = factory.create("box", tmpfs=["/gone"])
    with pytest.raises(hutch.Error, match="Read-only"):
        box.move_file("/etc/passwd", "/gone/")
    assert box.stat("/etc/passwd")


def test_the_command_line_has_each_call(box):
    box.write_file("/a/\x1b[2J", "0123456789")
    run(HUTCH, "file", "mkdir", "box", "/b/c", "/b/d")
    heading, row = run(HUTCH, "file", "ls", "box", "/a").splitlines()
    assert heading.split() == ["TYPE", "MODE", "SIZE", "MODIFIED", "NAME"]
    assert row.split()[:3] + row.split()[4:] == ["file", "0644", "10", r"\x1b[2J"]
    run(HUTCH, "file", "mv", "box", "/a/\x1b[2J", "/b/f")
    assert run(HUTCH, "file", "cat", "box", "/b/f") == "0123456789"
    assert run(HUTCH, "file", "cat", "--offset", "3", "--length", "2", "box", "/b/f") == "34"
    listed = json.loads(run(HUTCH, "file", "ls", "--json", "box", "/b"))
    assert [file["name"] for file in listed] == ["c", "d", "f"]
    assert json.loads(run(HUTCH, "file", "stat", "box", "/b/f")) == listed[2]
    assert listed[2]["modified"].startswith(time.strftime("%Y", time.gmtime()))
    assert attempt("file", "rm", "box", "/b").returncode == 125
    run(HUTCH, "file", "rm", "-r", "box", "/a", "/b")
    missing = attempt("file", "stat", "box", "/b")
    assert (missing.returncode, missing.stdout) == (1, "null\n")
