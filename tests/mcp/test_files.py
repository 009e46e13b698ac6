import io
import json
import os
import subprocess

import pytest
from PIL import Image

from harness import HUTCH, TIMEOUT, eventually, needs_many_ids, run


@pytest.mark.rootless
def test_a_file_is_written_edited_and_read(client):
    path = "new/-a 'b' $(c) 名.txt"
    client.sh("cd /tmp")
    assert client.ok("write_file", path=path, content="one\r\n二 two two").endswith(f"/tmp/{path}")
    assert "more than once" in client.failure("edit_file", path=path, old_text="two", new_text="")
    assert "not in" in client.failure("edit_file", path=path, old_text="three", new_text="")
    assert "empty" in client.failure("edit_file", path=path, old_text="", new_text="x")
    client.ok("edit_file", path=path, old_text="one", new_text=r"$& \1")
    assert "2 matches" in client.ok(
        "edit_file", path=path, old_text="two", new_text="two2", replace_all=True
    )
    assert client.ok("read_file", path=f"/tmp/{path}") == "$& \\1\r\n二 two2 two2"
    assert client.sh("ls -A new | wc -l") == "1\n"


@pytest.mark.rootless
def test_artifacts_are_versioned_and_outlive_the_sandbox(connect, tmp_path):
    client = connect("--agent")
    client.sh("cd /mnt/agents; echo one >报告.txt; mkfifo pipe")
    assert client.ok("save_artifact", path="报告.txt") == "saved 4 B as 报告.txt@1"
    client.sh("echo two >other")
    assert client.ok("save_artifact", path="other", name="报告.txt").endswith("@2")
    assert "not a regular file" in client.failure("save_artifact", path="pipe")
    assert "name" in client.failure("save_artifact", path="other", name=f"{tmp_path}/planted")

    run(HUTCH, "rm", "-f", "box")
    run(HUTCH, "artifact", "get", "box", "报告.txt@1", tmp_path)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"报告.txt": "one\n"}


def test_a_write_reaches_every_name_of_a_file(client):
    client.sh("cd /tmp; echo old >one; ln one other")
    client.ok("write_file", path="one", content="new")
    assert client.sh("cat other; ls -A") == "newone\nother\n"


def test_an_edit_keeps_the_mode_the_link_and_bytes_that_are_not_text(client):
    client.sh(r"printf 'a\377b' >real; chmod 751 real; ln -s real link")
    client.ok("edit_file", path="link", old_text="a", new_text="c")
    assert client.sh("stat -c %a real; readlink link; od -An -tx1 real") == "751\nreal\n 63 ff 62\n"


@pytest.mark.rootless
def test_a_tilde_is_the_home_directory_as_in_the_shell(client):
    home = run(HUTCH, "exec", "box", "sh", "-c", "printf %s ~")
    assert client.ok("write_file", path="~/x", content="x").endswith(f" {home}/x")
    client.sh("echo friend:x:7:7::/tmp/friend:/bin/sh >>/etc/passwd; export HOME=/tmp/moved")
    for path in ("~/x", "~friend/x", "~stranger", "~$(touch ran)", "./~"):
        client.ok("write_file", path=path, content="x")
    assert client.sh("cat /tmp/moved/x /tmp/friend/x; ls") == "xx~\n~$(touch ran)\n~stranger\n"
    client.ok("edit_file", path="~/x", old_text="x", new_text="y")
    assert client.ok("read_file", path="~/x") == "y"


def test_an_edit_keeps_line_ends_and_all_that_it_does_not_name(connect, tmp_path):
    client = connect(f"-v{tmp_path}:/opt")
    for before, old, new, after in [
        (b"a\r\nb\r\nc\r\n", "a\nb\n", "x\ny\nz\n", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\n", "a", "a\nnew", b"a\r\nnew\r\nb\r\n"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb\r\n", "a\nb", "a\r\nc", b"a\r\nc\r\n"),
        (b"\xef\xbb\xbfa\r\n\xe9b", "b", "b\nc", b"\xef\xbb\xbfa\r\n\xe9b\r\nc"),
        (b"a\nb\r\nc\nd\r", "a\nb\nc\n", "a\nB\nc\n", b"a\nB\r\nc\nd\r"),
        (b"a\na\r\na\n", "a", "b\nc", b"b\nc\nb\r\nc\r\nb\nc\n"),
        (b"a\r\r\nb", "\nb", "\nc", b"a\r\r\nc"),
        (b"a\r\nb\r\n", "\r\n", "\n", b"a\nb\n"),
        (b"a\nb\n", "\n", "\r\n", b"a\r\nb\r\n"),
        (b"aaa", "aa", "a", b"aa"),
    ]:
        (tmp_path / "file").write_bytes(before)
        client.ok("edit_file", path="file", old_text=old, new_text=new, replace_all=True)
        assert (tmp_path / "file").read_bytes() == after

    for content, old, reason in [
        (b"a\nb a\r\nb", "a\nb", "more than once"),
        ("ab".encode("utf-16"), "a", "UTF-16"),
        (b"a" * (15 << 20), "a" * (1 << 20) + "b", "not in"),
        (b"b" + b"a" * ((16 << 20) - 1), "b", "grow beyond"),
    ]:
        (tmp_path / "file").write_bytes(content)
        assert reason in client.failure("edit_file", path="file", old_text=old, new_text="xy")
        assert (tmp_path / "file").read_bytes() == content


def test_a_file_that_is_not_utf8_is_read_with_a_remark(connect):
    client = connect()
    client.sh(r"printf 'caf\351\n' >file")
    assert client.ok("read_file", path="file").startswith("caf\ufffd\n[the file has bytes that")


@needs_many_ids
def test_a_write_keeps_the_owner_and_the_mode(client):
    client.sh("echo old >own; cp own linked; ln linked other; chown 7:8 *; chmod 6751 *")
    for path in ("own", "linked"):
        client.ok("write_file", path=path, content="new")
    assert client.sh("stat -c '%u:%g %a' own linked; cat own other") == "7:8 6751\n" * 2 + "newnew"


@needs_many_ids
def test_a_user_writes_files_that_they_cannot_replace(connect):
    client = connect("-u1234:1234")
    prepare = """cd /tmp; for file in /opt/locked-in theirs grouped; do echo older >$file; done
                 chmod 666 /opt/locked-in theirs grouped; chown 1234:8 grouped"""
    run(HUTCH, "exec", "-u0", "box", "sh", "-c", prepare)
    for path, owner in {"locked-in": "0:0", "/tmp/theirs": "0:0", "/tmp/grouped": "1234:8"}.items():
        client.ok("write_file", path=path, content="new")
        assert client.sh(f"stat -c '%u:%g %a' {path}; cat {path}") == f"{owner} 666\nnew"
    assert "draft" not in client.sh("ls -A /opt /tmp /dev/shm")


def test_a_write_keeps_extended_attributes(connect, host_programs, tmp_path):
    (tmp_path / "file").write_text("old")
    os.setxattr(tmp_path / "file", "user.origin", b"kept")
    connect(*host_programs, f"-v{tmp_path}:/opt").ok("write_file", path="file", content="new")
    assert os.getxattr(tmp_path / "file", "user.origin") == b"kept"


def test_a_write_creates_the_target_of_a_link(client):
    client.sh("mkdir a; ln -s ../b/target a/link; ln -s a/link first; ln -s loop loop")
    client.ok("write_file", path="first", content="new")
    assert client.sh("readlink first; readlink a/link; cat b/target") == "a/link\n../b/target\nnew"
    assert "too many" in client.failure("write_file", path="loop", content="new")


def test_a_server_that_is_killed_while_it_writes_leaves_no_draft(
    start_box, host_programs, tmp_path
):
    # This `cat` waits, so the server dies with most of the content unsent.
    (tmp_path / "cat").write_text(
        "#!/bin/sh\ntouch /opt/begun; until [ -e /opt/go ]; do sleep 0.1; done; exec /usr/bin/cat"
    )
    (tmp_path / "cat").chmod(0o755)
    (tmp_path / "file").write_text("old")
    start_box(*host_programs, f"-v{tmp_path}:/opt", "-ePATH=/opt:/usr/bin")
    params = {"name": "write_file", "arguments": {"path": "file", "content": "x" * (8 << 20)}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    with subprocess.Popen([HUTCH, "mcp", "box"], stdin=subprocess.PIPE, text=True) as server:
        print(json.dumps(request), file=server.stdin, flush=True)
        eventually((tmp_path / "begun").exists)
        server.kill()
        server.wait(TIMEOUT)
    (tmp_path / "go").touch()
    eventually(lambda: not any(tmp_path.glob(".hutch-draft-*")))
    assert (tmp_path / "file").read_text() == "old"


def test_a_long_file_is_read_in_pages(connect):
    client = connect()
    client.sh("seq 5000 >numbers; seq -s , 30000 >wide; seq 9 >>wide; : >empty")
    assert client.ok("read_file", path="numbers", offset=3, limit=2) == (
        "3\n4\n[lines 3 to 4 of 5000; offset 5 goes on]"
    )
    assert client.ok("read_file", path="numbers", offset=5000) == "5000\n"
    assert "ends at line 5000" in client.failure("read_file", path="numbers", offset=5001)
    wide = client.ok("read_file", path="wide")
    assert wide.endswith(",30000\n[lines 1 to 1 of 10; offset 2 goes on]")
    assert len(wide) < 33_000
    assert client.ok("read_file", path="empty") == "[no output]"


def test_an_image_is_read_as_an_image(connect, tmp_path):
    client = connect()
    for kind in ("png", "jpeg", "gif", "webp"):
        picture = io.BytesIO()
        Image.effect_noise((20, 20), 50).save(picture, kind)
        # Base64 has three ways to end.
        for padding in range(3):
            content = picture.getvalue() + b"\0" * padding
            (tmp_path / "picture").write_bytes(content)
            run(HUTCH, "cp", tmp_path / "picture", "box:/opt/")
            assert client.call("read_file", path="picture").images == [(f"image/{kind}", content)]


def test_what_is_no_ordinary_file_is_refused(client):
    client.sh("mkfifo pipe; truncate -s 17M huge; truncate -s 9 binary")
    for path, reason in {
        "missing": "No such file",
        "/tmp": "not a regular file",
        "pipe": "not a regular file",
        "/dev/zero": "not a regular file",
        "huge": "more than 16 MiB",
        "binary": "neither text nor an image",
        "": "empty",
        "a\0b": "NUL",
    }.items():
        assert reason in client.failure("read_file", path=path)
    for path in ("/tmp", "pipe", "new/", "/"):
        assert "cannot write" in client.failure("write_file", path=path, content="x")


def test_a_full_disk_leaves_the_old_content(connect):
    client = connect("--tmpfs=/small:size=64k")
    assert client.sh("df -k /small | tail -n 1").split()[1] == "64"
    client.ok("write_file", path="/small/file", content="old")
    assert "No space" in client.failure("write_file", path="/small/file", content="x" * 100_000)
    assert "No space" in client.failure("write_file", path="/small/a/b/c", content="x" * 100_000)
    assert client.sh("ls -A /small; cat /small/file") == "file\nold"

    # A file with two names is written in place. The draft fits, but not a second copy of it.
    client.sh("ln /small/file /small/other")
    assert "No space" in client.failure("write_file", path="/small/file", content="x" * 40_000)
    assert client.sh("ls -A /small; cat /small/file") == "file\nother\nold"


@pytest.mark.rootless
def test_paths_lead_only_to_what_the_sandbox_has(connect, tmp_path):
    for name in ("private", "shown", "shared"):
        (tmp_path / name).write_text(name)
    client = connect(f"-v{tmp_path}/shown:/shown:ro", f"-v{tmp_path}/shared:/shared")
    client.sh(f"ln -s {tmp_path}/private link")
    for path in (f"{tmp_path}/private", f"../../..{tmp_path}/private", "link"):
        assert "No such file" in client.failure("read_file", path=path)
        assert "No such file" in client.failure("save_artifact", path=path)
    client.ok("write_file", path=f"{tmp_path}/private", content="changed")
    assert "cannot write" in client.failure("write_file", path="/shown", content="changed")
    client.ok("write_file", path="/shared", content="changed")
    contents = [(tmp_path / name).read_text() for name in ("private", "shown", "shared")]
    assert contents == ["private", "shown", "changed"]


@needs_many_ids
def test_the_tools_have_only_the_rights_of_the_sandbox_user(connect):
    client = connect("-u1234")
    run(HUTCH, "exec", "-u0", "box", "sh", "-c", "umask 077; echo secret >/etc/secret")
    assert "Permission denied" in client.failure("read_file", path="/etc/secret")
    assert "Permission denied" in client.failure("save_artifact", path="/etc/secret")
    assert "read-only" in client.failure("write_file", path="/etc/passwd", content="")
    assert "Permission denied" in client.failure("write_file", path="/etc/new", content="")
    client.ok("write_file", path="/tmp/mine", content="")
    assert client.sh("cd /tmp; stat -c '%u %a' mine") == "1234 644\n"
    assert client.sh("pwd") == "/tmp\n"
