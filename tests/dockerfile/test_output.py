"""`hutch build -o`, which writes the image's files to a directory or a tar."""

import os

import pytest

from contexts import dockerfile_of, files_of, fill
from crafted import directory, file, load_image, symlink

pytestmark = pytest.mark.rootless


def test_an_output_directory_is_the_caller_s_and_keeps_what_it_has(project, tmp_path):
    out, bait = tmp_path / "out", tmp_path / "bait"
    layer = [directory("d/ro", 0o2555, 5), file("d/ro/tool", "t", 0o6755, 5), file("d/f", "new")]
    load_image("from", [*layer, symlink("d/link", str(bait))])
    text = dockerfile_of("COPY --from=from /d /")
    out.mkdir(0o700)
    bait.write_text("bait")
    (out / "f").symlink_to(bait)
    (out / "kept").touch()
    for _ in range(2):
        project.build(text, "-o", out, "--build-arg=SOURCE_DATE_EPOCH=86400")
    assert sorted(path.name for path in out.iterdir()) == ["f", "kept", "link", "ro"]
    assert [path.read_text() for path in (out / "f", bait)] == ["new", "bait"]
    modes = [path.stat().st_mode & 0o7777 for path in (out, out / "ro", out / "ro/tool")]
    assert modes == [0o700, 0o555, 0o755]
    status = (out / "ro/tool").stat()
    assert (status.st_uid, status.st_gid, status.st_mtime) == (os.getuid(), os.getgid(), 86400)


def test_an_output_follows_no_link_in_its_directory(project, tmp_path):
    fill(project, {"src/d/f": "", "out/d": f"-> {tmp_path}", "taken/d/f/kept": ""})
    text = dockerfile_of("COPY src /")
    assert "'d'" in project.failure(text, "-o", project.path / "out")
    assert not (tmp_path / "f").exists()
    assert "'d/f'" in project.failure(text, "-o", project.path / "taken")
    assert (project.path / "taken/d/f/kept").exists()


def test_with_an_epoch_an_output_is_the_same_each_time(project, tmp_path):
    fill(project, {"src/old": "", "src/d/new": ""})
    os.link(project.path / "src/old", project.path / "src/same")
    os.utime(project.path / "src/old", (5, 5))
    steps = "COPY src /a/b; COPY <<end /text\nend"
    flags = ["--no-cache", "--build-arg=SOURCE_DATE_EPOCH=86400"]
    for name in ("one", "two"):
        (project.path / "src/d/new").touch()
        outputs = ["-o", f"type=tar,dest={tmp_path / name}", "-o", tmp_path / "new/out"]
        project.build(dockerfile_of(steps, "base"), *flags, *outputs)
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()
    assert (tmp_path / "new/out/a/b/old").samefile(tmp_path / "new/out/a/b/same")
    entries = files_of(project, steps, *flags, base="base").entries
    assert {name: info.mtime for name, info in entries.items() if info.mtime != 86400} == {
        "a/b/old": 5,
        "a/b/same": 5,
    }
