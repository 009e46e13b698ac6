"""Where COPY puts files, and what they keep."""

import os
import socket
import stat
import struct

import pytest

from building import Project
from contexts import dockerfile_of, files_of, fill
from crafted import directory, file, hard_link, load_image, symlink
from harness import ROOTLESS, needs_many_ids, needs_root

pytestmark = pytest.mark.rootless

TREE = {
    "a.txt": "a",
    "b.txt": "b",
    "c[0].md": "c",
    ".hidden": "h",
    "dir/d.txt": "d",
    "dir/sub/e.md": "e",
    "dir/empty/": "",
    "dir/out": "-> /etc/passwd",
    "links/file": "-> ../a.txt",
    "links/dir": "-> /dir/sub",
    "links/up": "-> ../../../../b.txt",
}
DIR = {"d.txt": "d", "sub/e.md": "e", "empty/": "", "out": "-> /etc/passwd"}


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "context")
    fill(made, TREE)
    return made


def test_sources_and_destinations(project):
    cases = {
        "COPY a.txt @/x": {"x": "a"},
        "COPY a.txt @/x/": {"x/a.txt": "a"},
        "COPY a.txt @/x/.": {"x/a.txt": "a"},
        "WORKDIR @/w; COPY a.txt .; COPY b.txt ../w; COPY a.txt r": {
            "w/a.txt": "a",
            "w/b.txt": "b",
            "w/r": "a",
        },
        "COPY a.txt @/x; COPY b.txt @/x": {"x": "b"},
        "COPY dir @": DIR,
        "COPY dir/ @/": DIR,
        "COPY a.txt dir/sub @/": {"a.txt": "a", "e.md": "e"},
        "COPY *.txt @/": {"a.txt": "a", "b.txt": "b"},
        "COPY [^a].tx? .h* @/": {"b.txt": "b", ".hidden": "h"},
        'COPY ["c[[]0].md", "@/"]': {"c[0].md": "c"},
        "COPY d*/s* @/": {"e.md": "e"},
        "COPY */*/*.md @/": {"e.md": "e"},
        "COPY none* a.txt @/": {"a.txt": "a"},
        "COPY none* @/x/": {},
        "COPY ../../a.txt /b.txt @/": {"a.txt": "a", "b.txt": "b"},
        "COPY links/file links/up @/": {"file": "a", "up": "b"},
        "COPY links/dir @": {"e.md": "e"},
        "COPY links/dir/*.md links/f* @/": {"e.md": "e", "file": "a"},
        "COPY --parents a.txt dir/sub @/": {"a.txt": "a", "dir/sub/e.md": "e"},
        "COPY --parents dir/./sub/e.md @/": {"sub/e.md": "e"},
        "COPY --parents **/*.md @/": {"c[0].md": "c", "dir/sub/e.md": "e"},
        "COPY --exclude=*.txt --exclude=sub --exclude=out dir @": {"empty/": ""},
        "COPY --exclude=* --exclude=!sub/e.md dir @": {"sub/e.md": "e"},
        "COPY --exclude=a* *.txt @/": {"b.txt": "b"},
        "COPY <<one <<two @/\n1\none\n2\ntwo": {"one": "1\n", "two": "2\n"},
    }
    steps = [text.replace("@", f"/{number}") for number, text in enumerate(cases)]
    files = files_of(project, "; ".join(steps))
    assert {text: files.below(f"{number}/") for number, text in enumerate(cases)} == cases


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("COPY none /x", "'none' is not in the context"),
        ("COPY none/* /x", "'none/*' is not in the context"),
        ("COPY dir/out /x", "'dir/out' is not in the context"),
        ("COPY dir/o* /x", "'/etc/passwd' is not in the context"),
        ("COPY loop /x", "Too many levels of symbolic links"),
        ("COPY --parents dir/none /x", "'dir/none' is not in the context"),
        ("COPY --from=base /none /x", "'/none' is not in the stage or image"),
        ("COPY [a /x", "a '[' is not closed"),
        ("COPY a.txt /x; COPY b.txt /x/y", "'/x' is not a directory"),
        ("COPY a.txt /x; COPY dir /x", "'/x' is not a directory"),
        ("COPY a.txt /x/sub; COPY dir /x", "'/x/sub' is not a directory"),
        ("WORKDIR /x/d.txt; COPY dir /x", "'/x/d.txt' is a directory"),
        ("COPY a.txt /x; WORKDIR /x", "'/x' is not a directory"),
        ("COPY --chown=nobody a.txt /x", "/etc/passwd has no 'nobody'"),
        ("COPY --chown=0:nobody a.txt /x", "/etc/group has no 'nobody'"),
        ("WORKDIR /etc/passwd; COPY --chown=app a.txt /x", "not a regular file"),
    ],
)
def test_refusals(project, steps, message):
    fill(project, {"loop": "-> loop"})
    assert message in project.failure(dockerfile_of(steps))


def test_links_in_the_destination_stay_in_the_image(project, tmp_path):
    bait = tmp_path / "bait"
    bait.mkdir()
    links = {"abs": str(bait), "up": f"../../../../../../../..{bait}/up", "name": "/real/name"}
    load_image("linked", [symlink(name, target) for name, target in links.items()])
    files = files_of(project, "COPY a.txt /abs/; COPY dir/sub /up; COPY b.txt /name", base="linked")
    assert files.below(f"{bait}/"[1:]) == {"a.txt": "a", "up/e.md": "e"}
    assert files.below("real/") == {"name": "b"}
    assert files.below()["name"] == "-> /real/name"
    assert not list(bait.iterdir())


def test_a_link_below_the_destination_is_replaced_and_not_followed(project):
    load_image("linked", [directory("x"), symlink("x/d.txt", "/kept"), file("kept", "old")])
    files = files_of(project, "COPY dir /x", base="linked").below()
    assert (files["x/d.txt"], files["kept"]) == ("d", "old")


def test_link_places_files_as_if_the_image_were_empty(project):
    layer = [directory("real", 0o700), file("real/old", "o"), symlink("x", "real")]
    load_image("linked", layer)
    files = files_of(project, "COPY --link a.txt /x/; COPY --link b.txt /real/", base="linked")
    assert files.below("x/") == {"a.txt": "a"}
    assert files.below("real/") == {"old": "o", "b.txt": "b"}
    assert files.modes("real") == ["755"]


def test_modes_and_times(project):
    for name, mode in {"a.txt": 0o4751, "dir": 0o700, "dir/sub": 0o1750}.items():
        (project.path / name).chmod(mode)
        os.utime(project.path / name, (0, 1000 + mode))
    load_image("old", [directory("old", 0o711), directory("old/sub", 0o700), file("old/sub/f")])
    files = files_of(project, "COPY a.txt /p/q/a; COPY dir /new; COPY dir /old", base="old")
    names = ["p", "p/q/a", "new", "new/sub", "old", "old/sub"]
    assert files.modes(*names) == ["755", "4751", "755", "1750", "711", "1750"]
    times = [files.entries[name].mtime - 1000 for name in names[1:4]]
    assert times == [0o4751, 0o700, 0o1750]
    assert files.below("old/sub/") == {"e.md": "e", "f": ""}


def test_chmod(project):
    (project.path / "dir/d.txt").chmod(0o700)
    steps = "COPY --chmod=2750 dir /o; COPY --chmod=u=rX,go= dir /s; COPY --chmod=600 a.txt /p/a"
    files = files_of(project, steps)
    assert files.modes("o", "o/d.txt", "o/sub", "o/out") == ["2750", "2750", "2750", "777"]
    assert files.modes("s/d.txt", "s/sub", "s/sub/e.md") == ["500", "500", "400"]
    assert files.modes("p", "p/a") == ["755", "600"]


@needs_many_ids
def test_owners(project):
    if not ROOTLESS:
        os.chown(project.path / "a.txt", 123, 456)
    owners = {"app": "1000:100", "7": "7:7", "7:audio": "7:29", "app:8": "1000:8", "root": "0:0"}
    steps = [f"COPY --chown={text} dir /tmp/{owner}/x" for text, owner in owners.items()]
    files = files_of(
        project, "; ".join([*steps, "USER app; COPY a.txt /; WORKDIR /w"]), base="base"
    )
    for owner in owners.values():
        top = f"tmp/{owner}"
        assert set(files.owners(top, f"{top}/x", f"{top}/x/out", f"{top}/x/sub/e.md")) == {owner}
    assert files.owners("tmp", "a.txt", "w") == ["0:0", "0:0", "1000:100"]


@pytest.mark.skipif(ROOTLESS != "single", reason="it needs a user with one id")
def test_with_one_id_root_owns_everything(project):
    text = dockerfile_of("COPY --chown=app --chmod=4755 a.txt /", "base")
    built = project.build(text)
    assert "root owns their files" in built.log
    assert built.sh("stat -c '%u %a' /a.txt") == "0 755"


def test_workdir_makes_a_layer_only_for_a_new_directory(project):
    text = dockerfile_of("WORKDIR /tmp; USER later; WORKDIR /a/b; WORKDIR /a", "base")
    built = project.build(text)
    assert len(list(built.layers())) == 2
    assert built.top_layer() == ["a", "a/b"]


@needs_many_ids
def test_from_an_image_merges_its_layers_and_keeps_owners(project):
    attribute = {"SCHILY.xattr.user.note": "kept"}
    lower = [
        directory("d/private", 0o700, 5),
        file("d/private/key", "k", 0o600, 6, pax_headers=attribute),
        hard_link("d/private/same", "d/private/key"),
        file("d/gone"),
        file("d/opaque/old"),
        symlink("link", "/d"),
    ]
    load_image("from", lower, [file("d/.wh.gone"), file("d/opaque/.wh..wh..opq"), file("d/new")])
    files = files_of(project, "COPY --from=from /link /x; COPY --from=from --chown=9 /d/p* /y")
    expected = {"new": "", "opaque/": "", "private/key": "k", "private/same": "=> x/private/key"}
    assert files.below("x/") == expected
    assert files.owners("x/private", "x/private/key", "y/key") == ["5:5", "6:6", "9:9"]
    assert files.entries["x/private/key"].pax_headers.items() >= attribute.items()


def test_from_an_empty_stage(project):
    assert files_of(project, "FROM scratch; COPY --from=0 / /x").below() == {"x/": ""}


def test_hard_links_fifos_sockets_and_odd_names(project, monkeypatch):
    odd = project.path / "odd"
    fill(project, {"odd/one": "1", "odd/new\nline \udcff": "n", "odd/.wh.one": ""})
    os.link(odd / "one", odd / "two")
    os.mkfifo(odd / "fifo")
    monkeypatch.chdir(odd)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("socket")
    assert files_of(project, "COPY odd /").below() == {
        "one": "1",
        "two": "=> one",
        "fifo": "<fifo>",
        "socket": "",
        "new\nline \udcff": "n",
    }


@needs_root
def test_a_device_is_not_read_and_only_capabilities_are_kept(project):
    os.mknod(project.path / "dir/zero", stat.S_IFCHR | 0o600, os.makedev(1, 5))
    capability = struct.pack("<5I", 0x2000001, 1 << 10, 0, 0, 0)
    os.setxattr(project.path / "dir/d.txt", "security.capability", capability)
    os.setxattr(project.path / "dir/d.txt", "user.origin", b"the host's")
    files = files_of(project, "COPY dir /")
    assert files.below()["zero"] == "<device>"
    attributes = [name for name in files.entries["d.txt"].pax_headers if "xattr" in name]
    assert attributes == ["SCHILY.xattr.security.capability"]


def test_holes_stay_holes(project):
    with (project.path / "sparse").open("wb") as sparse:
        sparse.seek(1 << 30)
        sparse.write(b"middle")
        sparse.truncate(2 << 30)
    built = project.build(dockerfile_of("COPY sparse /", "base"))
    size, blocks = built.sh("stat -c '%s %b' /sparse").split()
    assert (int(size), int(blocks) < 1024) == (2 << 30, True)
    assert built.sh("dd if=/sparse bs=1M skip=1024 count=1 2>/dev/null | head -c 6") == "middle"


def test_a_bind_shows_a_filtered_copy(project):
    fill(project, {".dockerignore": "dir/sub"})
    load_image("from", [directory("d", 0o750), file("d/x", "x"), file("d/y")], [file("d/.wh.y")])
    mounts = "--mount=target=/c,rw --mount=source=links/file,target=/f"
    mounts += " --mount=from=from,source=/d,target=/d"
    script = "(ls /c/dir /d && cat /f && stat -c ' %u %a' /f /d) >/seen && rm /c/a.txt"
    built = project.build(dockerfile_of(f"RUN {mounts} {script}", "base"))
    assert built.sh("cat /seen") == "/c/dir:\nd.txt\nempty\nout\n\n/d:\nx\na 0 644\n 0 750"
    assert (project.path / "a.txt").exists()
