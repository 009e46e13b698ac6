import os
import random
import tarfile
from pathlib import Path, PurePosixPath

import pytest

import hutch
from harness import HUTCH, output_of, run
from hutch import Sandbox


def test_upload_a_file_and_a_tree(box: Sandbox, tmp_path: Path) -> None:
    (tmp_path / "tree/sub").mkdir(parents=True)
    (tmp_path / "tree/sub/$ é").write_text("leaf")
    assert box.upload_file(tmp_path / "tree", PurePosixPath("/new/place")) is True
    assert box.upload_file(str(tmp_path / "tree/sub/$ é"), "/new") is True
    assert output_of(box, "cat '/new/place/tree/sub/$ é' '/new/$ é'") == "leafleaf"


def test_copies_by_the_rules_of_cp(box: Sandbox, tmp_path: Path) -> None:
    (tmp_path / "file").write_text("content")
    (tmp_path / "link").symlink_to("file")
    box.copy_in(tmp_path / "link", "kept")
    box.copy_in(tmp_path / "link", "file", follow_link=True)
    assert output_of(box, "readlink /kept; cat /file") == "file\ncontent"
    box.copy_out("kept", tmp_path / "back", follow_link=True)
    assert not (tmp_path / "back").is_symlink()
    assert (tmp_path / "back").read_text() == "content"
    with pytest.raises(hutch.NotFoundError):
        box.copy_out("missing", tmp_path)


def test_a_tar_starts_where_the_file_object_is(box: Sandbox, tmp_path: Path) -> None:
    box.write_file("/tree/leaf", "green")
    with (tmp_path / "archive").open("wb") as file:
        file.write(b"prefix")
        box.copy_tar_out("/tree", file)
    with (tmp_path / "archive").open("rb") as file:
        assert file.read(6) == b"prefix"
        with tarfile.open(fileobj=file) as tar:
            assert tar.getnames() == ["tree", "tree/leaf"]
        file.seek(6)
        box.copy_tar_in(file, "/tmp")
    assert box.read_file("/tmp/tree/leaf") == b"green"


def test_large_files_that_were_just_written_arrive_whole(box: Sandbox, tmp_path: Path) -> None:
    # The sender reuses its memory, within a file and from one to the next.
    generator = random.Random(1)
    files = {str(name): generator.randbytes(generator.randrange(8 << 20)) for name in range(8)}
    (tmp_path / "tree").mkdir()
    for name, content in files.items():
        (tmp_path / "tree" / name).write_bytes(content)
    box.copy_in(tmp_path / "tree", "/tree")
    box.copy_out("/tree", tmp_path / "back")
    assert [
        name
        for name, content in files.items()
        if (tmp_path / "back" / name).read_bytes() != content
    ] == []


def test_progress_is_told_the_size(box: Sandbox, tmp_path: Path) -> None:
    (tmp_path / "file").write_bytes(b"x" * 1_000_000)
    up: list[int] = []
    down: list[int] = []
    assert box.upload_file(tmp_path / "file", "/", progress=up.append)
    assert box.download_file("/file", tmp_path / "copy", progress=down.append)
    assert up == sorted(up)
    assert up[-1] == down[-1] == 1_000_000


def test_an_exception_in_progress_undoes_the_copy(box: Sandbox, tmp_path: Path) -> None:
    box.write_file("/file", b"x" * 1_000_000)
    (tmp_path / "file").write_text("good")
    with pytest.raises(ZeroDivisionError):
        box.download_file("/file", tmp_path, progress=lambda size: size / 0)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["good"]


@pytest.mark.parametrize(
    ("target", "result"),
    [("", "file"), ("new/", "new/file"), ("renamed", "renamed"), ("a/b/c", "a/b/c")],
)
def test_where_a_download_lands(box: Sandbox, tmp_path: Path, target: str, result: str) -> None:
    output_of(box, "echo x >file")
    assert box.download_file("/opt/file", f"{tmp_path}/{target}") is True
    assert (tmp_path / result).read_text() == "x\n"


def test_download_a_tree(box: Sandbox, tmp_path: Path) -> None:
    output_of(box, "mkdir -p tree/sub; echo x >tree/sub/leaf")
    assert box.download_file("/opt/tree", tmp_path)
    assert box.download_file("/opt/tree", tmp_path / "renamed")
    leaves = sorted(str(leaf.relative_to(tmp_path)) for leaf in tmp_path.rglob("leaf"))
    assert leaves == ["renamed/sub/leaf", "tree/sub/leaf"]


def test_failed_copies_give_false(
    box: Sandbox, tmp_path: Path, caplog: pytest.LogCaptureFixture
) -> None:
    assert box.upload_file(tmp_path / "absent", "/opt") is False
    assert box.download_file("/absent", tmp_path / "new/file") is False
    assert box.download_file("", tmp_path) is False
    assert box.download_file("/etc/passwd", "") is False
    assert ["absent" in message for message in caplog.messages] == [True, True, False, False]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("size", [0, 1, 3_000_001])
def test_write_and_read(box: Sandbox, size: int) -> None:
    data = os.urandom(size)
    box.write_file(PurePosixPath("/new/dir/file"), data)
    assert box.exec(["cat", "/new/dir/file"], universal_newlines=False).stdout.read() == data
    assert box.read_file("/new/dir/file") == data


def test_write_sets_the_mode(box: Sandbox) -> None:
    box.write_file("/plain", bytearray(b"x"))
    box.write_file("/script", b"#!/bin/sh\nstat -c %a /plain", mode=0o755)
    assert output_of(box, "/script") == "644\n"


def test_text_is_utf8_and_a_mode_stays(box: Sandbox) -> None:
    box.write_file("/script", "", mode=0o755)
    box.write_file("/script", "#!/bin/sh\necho é")
    assert output_of(box, "/script") == "é\n"


def test_relative_paths_start_at_the_working_directory(box: Sandbox, tmp_path: Path) -> None:
    box.write_file("a.txt", "text")
    assert box.download_file("a.txt", tmp_path)
    assert box.upload_file(tmp_path / "a.txt", "sub")
    assert box.read_file("sub/a.txt") == b"text"
    assert output_of(box, "cat /opt/a.txt /opt/sub/a.txt") == "texttext"


def test_read_follows_links_inside_and_fills_holes(box: Sandbox) -> None:
    output_of(box, "echo x | dd of=/sparse bs=1M seek=1; truncate -s 2M /sparse; ln -s /sparse /to")
    run(HUTCH, "stop", "box")
    assert box.read_file("/to") == (bytes(1 << 20) + b"x\n").ljust(2 << 20, b"\0")


def test_read_is_bounded(box: Sandbox) -> None:
    output_of(box, "truncate -s 300M /large; printf abc >/small")
    with pytest.raises(hutch.Error, match="larger than the limit"):
        box.read_file("/large")
    with pytest.raises(hutch.Error, match="limit of 2 bytes"):
        box.read_file("/small", limit=2)
    assert box.read_file("/small", limit=3) == b"abc"


def test_read_and_write_raise(box: Sandbox) -> None:
    with pytest.raises(hutch.NotFoundError, match="/absent"):
        box.read_file("/absent")
    with pytest.raises(ValueError, match="not a regular file"):
        box.read_file("/bin")
    with pytest.raises(ValueError, match="does not name a file"):
        box.write_file("/opt/", b"x")
    with pytest.raises(hutch.Error, match="not a regular file"):
        box.write_file("/opt", b"x")
    with pytest.raises(TypeError):
        box.write_file("/file", 5)
