"""What real images have in their layers, and what their programs do to those."""

import pytest

from crafted import directory, file, hard_link, load_image, symlink
from harness import HUTCH, ROOTLESS, needs_many_ids, run
from hutch_cli import hutch, inside, once, start

pytestmark = pytest.mark.rootless

renames_directories = pytest.mark.skipif(
    bool(ROOTLESS), reason="overlayfs renames no lower directory without root"
)

NAME_FILES = ("hostname", "hosts", "resolv.conf")


@pytest.mark.parametrize("cover", [(), ("--tmpfs", "/run"), ("-v", "empty:/run:ro,nocopy")])
def test_the_files_in_etc_are_there_wherever_their_links_lead(cover, tmp_path):
    image = load_image(
        "linked", [symlink(f"etc/{name}", f"../run/net/{name}") for name in NAME_FILES]
    )
    start("box", image, "--network", "unrestricted", "--hostname", "burrow", *cover)
    assert inside("box", "cat /etc/hostname; grep -c burrow /etc/hosts") == "burrow\n1"
    assert inside("box", "cat /etc/resolv.conf").startswith("nameserver ")
    hutch("stop", "-t0", "box")
    assert hutch("diff", "box") == ""
    hutch("cp", "box:/etc/hostname", tmp_path)
    assert (tmp_path / "hostname").read_text() == "burrow\n"
    own = ("-v", f"{tmp_path}/hostname:/etc/resolv.conf")
    assert once(image, "cat /etc/resolv.conf", *own, *cover) == "burrow"


@needs_many_ids
@pytest.mark.parametrize(("mode", "owner"), [(0o700, 0), (0o700, 1000), (0o000, 0), (0o777, 0)])
def test_a_layer_does_not_choose_the_mode_or_owner_of_the_root(mode, owner):
    image = load_image("closed", [directory("./", mode, owner), file("greeting", "hi")])
    assert once(image, "stat -c '%a %u:%g' /; cat /greeting", "-u", "70") == "755 0:0\nhi"


#: Every name, type, owner, mode and content below the places that the renames touch.
TREE = """cd /; for path in $(find a b srv | sort); do
  stat -c '%n %F %u %a' $path; test ! -f $path || cat $path; done"""


@renames_directories
@pytest.mark.parametrize(
    "script",
    [
        "mv a/dir a/renamed",
        "mv a/dir b/moved; echo new > b/moved/one; rm b/moved/sub/deep; touch b/moved/sub/added",
        "mv a/dir/sub b/sub; mv a/dir b/sub/parent",
        "mv a/dir a/x; mv b/other a/dir; mv a/x b/other",
        "mv a/dir a/x; mv a/x/sub a/x/bus; mv a/x a/dir",
        "mv a/dir tmp/x; rm -r a; mkdir -p a/new; mv tmp/x a/new/dir",
        "mv a/dir a/x; rm -r a/x/sub; mkdir a/x/sub a/dir; mv b/other srv/mounted",
    ],
)
def test_a_directory_of_the_image_can_be_renamed(script):
    lower = [
        *(directory(path) for path in ("a", "b", "b/other", "srv", "a/dir/sub")),
        directory("a/dir", 0o750, 70),
        file("a/dir/one", "1\n"),
        hard_link("a/dir/same", "a/dir/one"),
        file("a/dir/deleted"),
        file("a/dir/sub/deep", "deep\n"),
        file("b/other/theirs", "theirs\n"),
    ]
    image = load_image("tree", lower, [file("a/dir/.wh.deleted"), file("a/dir/two", "2\n")])
    start("box", image)
    hutch("snapshot", "create", "box", "before")
    # After EXDEV, mv would copy the directory, and its files would be new ones.
    inode = inside("box", "stat -c %i /a/dir/two")
    inside("box", f"cd /; {script}")
    assert inside("box", "stat -c %i $(find /a /b -name two)") == inode
    expected = inside("box", TREE)

    hutch("commit", "box", "committed")
    assert once("committed", TREE) == expected
    hutch("fork", "box", "fork")
    assert inside("fork", TREE) == expected

    before = set(once(image, "find /a /b /srv").split())
    after = set(inside("box", "find /a /b /srv").split())
    changes = [line.split() for line in hutch("diff", "box").splitlines()]
    assert {path for kind, path in changes if kind == "A"} == after - before
    highest_gone = {path for path in before - after if path.rpartition("/")[0] in after}
    assert {path for kind, path in changes if kind == "D"} == highest_gone
    assert hutch("diff", "box", "before") == hutch("diff", "box")

    hutch("snapshot", "create", "box", "after")
    assert hutch("diff", "box", "after") == ""
    hutch("snapshot", "restore", "box", "after")
    assert inside("box", TREE) == expected


@renames_directories
@pytest.mark.parametrize(
    ("script", "own"),
    [
        ("mv /etc/ssl /etc/old; mv /etc/new /etc/ssl", "new"),
        ("mv /etc/ssl /etc/old; mkdir /etc/ssl; mv /etc/new/certs /etc/ssl/", "new"),
        ("mv /etc/ssl /etc/old; ln -s old /etc/ssl", "usual"),
        ("mv /etc/ssl /etc/old", None),
    ],
)
def test_a_vaults_authority_follows_a_renamed_directory(script, own):
    bundle = "certs/ca-certificates.crt"
    layer = [file(f"etc/ssl/{bundle}", "usual\n"), file(f"etc/new/{bundle}", "new\n")]
    run(HUTCH, "vault", "set", "keys", "TOKEN", "--host", "site.test", input="a-secret-value\n")
    start("box", load_image("trusting", layer), "--vault", "keys", "--allow-host", "site.test")
    inside("box", script)
    hutch("restart", "-t0", "box")
    assert inside("box", f"head -n1 /etc/old/{bundle}") == "usual"
    if own:
        seen = inside("box", f"cat /etc/ssl/{bundle}")
        assert seen.startswith(f"{own}\n")
        assert "BEGIN CERTIFICATE" in seen
        assert seen == inside("box", "cat $SSL_CERT_FILE")
