"""ADD of archives and of URLs."""

import bz2
import gzip
import hashlib
import lzma
import os
from contextlib import ExitStack

import pytest
import zstandard

from contexts import dockerfile_of, files_of, fill
from crafted import directory, file, hard_link, load_image, symlink, tar_of
from harness import needs_many_ids, needs_root
from hutch_cli import hutch
from registries import Reply, Server

pytestmark = pytest.mark.rootless

ARCHIVE = tar_of(
    directory(".", 0o700),
    directory("d", 0o750),
    file("d/f", "text", 0o4711),
    hard_link("d/same", "d/f"),
    symlink("link", "/d/f"),
)
UNPACKED = {"d/f": "text", "link": "-> /d/f"}


class Site(Server):
    """Gives its `content` for every path, but redirects "/to/URL"."""

    def __init__(self):
        super().__init__(self.reply)
        self.content = b"served"
        self.port = self.server_address[1]
        self.url = f"http://{self.host}"
        self.flag = f"--allow-local-port={self.port}"

    def reply(self, exchange):
        path = exchange.target
        if path.startswith("/to/"):
            return Reply(302, {"Location": path.removeprefix("/to/")}, self.content)
        headers = {"Last-Modified": "Fri, 02 Jan 1970 00:00:00 GMT"} if path == "/dated" else {}
        return Reply(404 if path == "/none" else 200, headers, self.content)


@pytest.fixture
def serve(monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with ExitStack() as servers:
        yield lambda: servers.enter_context(Site())


def test_an_archive_is_known_by_its_content(project):
    packers = [bytes, gzip.compress, bz2.compress, lzma.compress, zstandard.compress]
    for number, pack in enumerate(packers):
        (project.path / f"{number}.txt").write_bytes(pack(ARCHIVE))
    files = files_of(project, "; ".join(f"ADD {n}.txt /{n}" for n in range(len(packers))))
    for number in range(len(packers)):
        assert files.below(f"{number}/") == {**UNPACKED, "d/same": f"=> {number}/d/f"}
        assert files.modes(f"{number}", f"{number}/d", f"{number}/d/f") == ["755", "750", "4711"]


def test_chmod_on_an_archive_gets_a_warning(project):
    (project.path / "a.tar").write_bytes(ARCHIVE)
    assert "--chmod does not apply" in project.build(dockerfile_of("ADD --chmod=700 a.tar /")).log


def test_what_is_no_archive_is_copied_whole(project):
    contents = {
        "text.tar": b"text",
        "text.gz": gzip.compress(b"text\n" * 500_000),
        "random.gz": gzip.compress(os.urandom(3_000_000), 1),
        "zeros.tar": bytes(1024),
        "dir/inner.tar": ARCHIVE,
    }
    fill(project, {"dir/": ""})
    for name, content in contents.items():
        (project.path / name).write_bytes(content)
    files = files_of(project, "ADD *.tar *.gz /; ADD dir /dir; COPY dir/inner.tar /copied")
    assert files.below() == {
        name: content.decode("latin-1") for name, content in {**contents, "copied": ARCHIVE}.items()
    }
    assert not project.build(dockerfile_of("ADD *.tar *.gz /")).taken


@needs_many_ids
def test_an_archive_merges_and_keeps_its_owners(project):
    load_image("old", [directory("x", 0o711, 3), file("x/kept", "k"), file("x/f", "old")])
    (project.path / "a.tar").write_bytes(tar_of(file("f", "new", owner=5), file(".wh.kept")))
    fill(project, {"plain": "p"})
    files = files_of(project, "ADD plain a.tar /x/; ADD --chown=app a.tar /y", base="old")
    assert files.below("x/") == {"kept": "k", "f": "new", "plain": "p"}
    assert files.owners("x", "x/f", "y", "y/f") == ["3:3", "5:5", "1000:100", "1000:100"]
    assert files.modes("x") == ["711"]


@needs_root
def test_an_archive_may_have_large_ids(project):
    (project.path / "a.tar").write_bytes(tar_of(file("f", owner=1_000_000)))
    built = project.build(dockerfile_of("ADD a.tar /x; COPY --chown=2000000 a.tar /", "base"))
    assert built.sh("stat -c %u /x/f /a.tar").split() == ["1000000", "2000000"]


def test_an_archive_stays_in_its_destination(project, tmp_path):
    entries = [
        symlink("abs", str(tmp_path)),
        file("abs/bait"),
        symlink("up", "../.."),
        file("up/f"),
    ]
    (project.path / "a.tar").write_bytes(tar_of(*entries))
    names = set(files_of(project, "ADD a.tar /x/y").below())
    assert names == {"x/y/abs", f"x/y{tmp_path}/bait", "x/y/up", "x/y/f"}
    assert not (tmp_path / "bait").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tar_of(file("../out")), "leads out of the root"),
        (tar_of(hard_link("f", "/etc/passwd")), "which is missing"),
        (tar_of(file("a"), file("b", "b" * 5000))[:3000], "cut short"),
        (gzip.compress(ARCHIVE)[:-20], "gzip data is damaged"),
    ],
    ids=["parent", "hard link", "cut tar", "cut gzip"],
)
def test_a_bad_archive_is_refused(project, content, message):
    (project.path / "a.tar").write_bytes(content)
    assert message in project.failure(dockerfile_of("ADD a.tar /x", "base"))


def test_a_url_becomes_a_private_file(project, serve):
    site = serve()
    site.content = ARCHIVE
    urls = f"{site.url}/dated {site.url}/a%20b.tar?c=d/e {site.url}/ {site.url}/to/{site.url}/last"
    steps = f"ADD {urls} /x/; ADD --chmod=755 {site.url}/f /y; ADD --unpack=true {site.url}/f /z"
    files = files_of(project, steps, site.flag)
    names = ["dated", "a b.tar", "__unnamed__", "last"]
    assert files.below("x/") == dict.fromkeys(names, ARCHIVE.decode("latin-1"))
    assert files.modes("x/dated", "y") == ["600", "755"]
    assert [files.entries[name].mtime for name in ("x/dated", "y")] == [86400, 0]
    assert files.below("z/").items() >= UNPACKED.items()


def test_the_cache_follows_a_url_s_content(project, serve):
    site = serve()
    text = dockerfile_of(f"ADD {site.url}/f /", "base")
    first = project.build(text, site.flag)
    assert len(site.exchanges) == 1
    assert project.build(text, site.flag).id == first.id
    site.content = b"changed"
    assert project.build(text, site.flag).sh("cat /f") == "changed"


def test_a_checksum_is_checked_and_then_spares_the_download(project, serve):
    site = serve()
    checksum = hashlib.sha256(site.content).hexdigest()
    text = dockerfile_of(f"ADD --checksum=sha256:{checksum} {site.url}/f /")
    first = project.build(text, site.flag)
    assert project.build(text, "--network=none").id == first.id
    assert len(site.exchanges) == 1
    site.content = b"changed"
    assert f"not sha256:{checksum}" in project.failure(text, site.flag, "--no-cache")


def test_a_url_obeys_the_build_s_network(project, serve):
    site, other = serve(), serve()
    text = dockerfile_of(f"ADD {other.url}/f /")
    assert "network is none" in project.failure(text, "--network=none")
    assert "not in allowed_local_ports" in project.failure(text)
    assert "not in allowed_local_ports" in project.failure(text, "--allow-host=a.localhost")
    redirected = dockerfile_of(f"ADD {site.url}/to/{other.url}/f /")
    assert f"may not reach 127.0.0.1:{other.port}" in project.failure(redirected, site.flag)
    named = dockerfile_of(f"ADD http://other.localhost:{other.port}/f /")
    assert "not in allowed_hosts" in project.failure(named, "--allow-host=allowed.localhost")
    assert not other.exchanges
    assert project.build(text, "--network=host").taken


def test_a_url_s_password_reaches_only_its_server(project, serve):
    site = serve()
    url = site.url.replace("//", "//user:opensesame@")
    built = project.build(dockerfile_of(f"ADD {url}/f /"), site.flag)
    assert site.exchanges[0].headers["Authorization"] == "Basic dXNlcjpvcGVuc2VzYW1l"
    failure = project.failure(dockerfile_of(f"ADD {url}/none /"), site.flag)
    assert "404" in failure
    assert "opensesame" not in built.log + failure + hutch("history", "--no-trunc", built.id)


def test_a_git_repository_is_refused(project):
    problem = project.failure(dockerfile_of("ADD http://localhost/a.git /x"))
    assert "a Git repository is not supported" in problem
