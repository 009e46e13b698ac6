"""What a context may be, what it hides, and when its files count as changed."""

import ctypes
import gzip
import os
import shutil
import subprocess
import threading

import pytest

from building import Project, store_entries
from contexts import dockerfile_of, files_of, fill, output_of
from crafted import directory, file, symlink, tar_of
from harness import HUTCH, ROOTLESS, TIMEOUT, eventually, is_sanitized, run
from hutch_cli import attempt, hutch, once, refusal

pytestmark = pytest.mark.rootless

ALL = dockerfile_of("COPY . /")
SOURCES = dockerfile_of("COPY src /")


def saying(word):
    return dockerfile_of(f"COPY <<end /said\n{word}\nend")


def said(*words, **options):
    return output_of("build", *words, **options).below()["said"].strip()


def test_the_dockerfile_is_found_by_three_names(project, tmp_path):
    assert "no Dockerfile or Containerfile" in refusal("build", project.path)
    for name in ("Containerfile", "dockerfile", "Dockerfile"):
        project.write(name, saying(name))
        assert said(project.path) == name
    (tmp_path / "outside").write_text(saying("outside"))
    assert said("-f", tmp_path / "outside", project.path) == "outside"


def test_a_dockerfile_that_links_out_or_is_a_fifo_is_not_read(project, tmp_path):
    (tmp_path / "outside").write_text(saying("outside"))
    fill(project, {"Dockerfile": "-> ../outside"})
    assert "no Dockerfile" in refusal("build", project.path)
    assert "leads outside" in refusal("build", "-f", project.path / "Dockerfile", project.path)
    os.mkfifo(project.path / "outside")
    assert "not a regular file" in refusal("build", project.path)


def test_a_tar_is_a_context(tmp_path):
    tar = tar_of(
        file("Dockerfile", ALL),
        file("other/Named", saying("named")),
        file(".dockerignore", "Dockerfile\nother\n.dockerignore"),
        file("owned", "text", 0o640, 1234),
        symlink("out", str(tmp_path)),
        file("out/bait"),
    )
    files = output_of("build", "-", stdin=gzip.compress(tar))
    assert set(files.below()) == {"owned", "out", f"{tmp_path}/bait"[1:]}
    assert files.owners("owned") + files.modes("owned") == ["0:0", "640"]
    assert not (tmp_path / "bait").exists()
    (tmp_path / "context").write_bytes(tar)
    assert said("-f", "other/Named", tmp_path / "context") == "named"
    assert "has no file 'none'" in refusal("build", "-f", "none", tmp_path / "context")
    (tmp_path / "context").write_bytes(tar[:1024])
    assert "cut short" in refusal("build", tmp_path / "context")
    assert not store_entries("images/scratch")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_stream_that_is_no_tar_is_the_dockerfile(encoding):
    text = f"FROM scratch\n{' ' * 600}COPY . /empty\n"
    assert output_of("build", "-", stdin=text.encode(encoding)).below() == {"empty/": ""}


def test_a_tar_may_be_empty(tmp_path):
    (tmp_path / "tar").write_bytes(tar_of())
    assert said("-f", "-", tmp_path / "tar", stdin=saying("given").encode()) == "given"


def test_a_tar_and_its_directory_share_the_cache(project, tmp_path):
    fill(project, {"src/a": "a"})
    project.path.chmod(0o700)
    first = project.build(ALL)
    tar = tar_of(file("Dockerfile", ALL), directory("src"), file("src/a", "a"))
    (tmp_path / "tar").write_bytes(tar)
    assert hutch("build", "-q", tmp_path / "tar") == first.id


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_dockerignore(project, encoding):
    kept = ["#c", "docs/keep.md", "src/a.c", "src/b.md", "vendor/x/LICENSE", "README.md"]
    hidden = ["a.md", "docs/b.md", "src/deep/a.o", "vendor/x/y", "vendor/z/y", "tmp1/f", "a b"]
    fill(project, dict.fromkeys(kept + hidden, ""))
    lines = "*.md|#c| ! README.md||/docs/|!./docs/keep.md|**/*.o|vendor|!vendor/*/LICENSE|tmp?"
    lines += "| a b |../src|*ocker*"
    (project.path / ".dockerignore").write_bytes(lines.replace("|", "\r\n").encode(encoding))
    assert set(files_of(project, "COPY . /").below()) == {*kept, "src/deep/"}


def test_what_is_ignored_cannot_be_reached(project):
    fill(project, {".dockerignore": "secret\nd\n!d/none", "secret": "", "link": "-> secret"})
    fill(project, {"d/f": ""})
    for source in ("secret", "link", "d", "d/f"):
        assert ".dockerignore excludes it" in project.failure(dockerfile_of(f"COPY {source} /x"))
    assert files_of(project, "COPY s* d* /x/; COPY --parents s* /y/").below() == {"y/": ""}
    project.write(".dockerignore", "a\n[b\n")
    assert "'.dockerignore': line 2: the pattern '[b'" in project.failure(ALL)


def test_an_ignore_file_that_links_out_is_refused(project, tmp_path):
    (tmp_path / "rules").write_text("secret")
    fill(project, {".dockerignore": "-> ../rules"})
    assert "'.dockerignore' is a link to no file" in project.failure(ALL)


def test_which_ignore_file_applies(project):
    fill(project, dict.fromkeys(["src/docker", "src/container", "src/own"], ""))
    fill(project, dict.fromkeys(["Dockerfile", "Containerfile", "sub/Named"], SOURCES))

    def hidden(name):
        files = output_of("build", "-f", project.path / name, project.path)
        return {"docker", "container", "own"} - set(files.below())

    project.write(".containerignore", "src/container")
    assert hidden("Dockerfile") == {"container"}
    fill(project, {".dockerignore": "src/docker", "sub/Named.dockerignore": "src/own"})
    assert hidden("Dockerfile") == {"docker"}
    assert hidden("Containerfile") == {"container"}
    assert hidden("sub/Named") == {"own"}


def test_a_context_does_not_show_the_store(project, monkeypatch):
    monkeypatch.setenv("HUTCH_ROOT", str(project.path / "in/store"))
    fill(project, {"in/f": "", "link": "-> in/store/format"})
    try:
        assert files_of(project, "COPY in /").below() == {"f": ""}
        assert "is not in the context" in project.failure(dockerfile_of("COPY link /"))
        assert "cannot be a context" in refusal("build", project.path / "in/store")
    finally:
        hutch("reset", "--force")


def test_a_directory_that_turns_into_a_link_leads_nowhere(project, tmp_path):
    fill(project, {"src/d/f": "inside", "link": f"-> {tmp_path}/outside"})
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/f").write_text("leaked")
    swapped, done = project.path / "src/d", threading.Event()

    def swap():
        while not done.wait(0.0001):
            for old, new in [("src/d", "away"), ("link", "src/d"), ("src/d", "link")]:
                (project.path / old).rename(project.path / new)
            (project.path / "away").rename(swapped)

    thread = threading.Thread(target=swap)
    thread.start()
    try:
        words = project.words(SOURCES, "--no-cache", "-o", "type=tar,dest=-")
        tars = [attempt(*words).stdout for _ in range(10)]
    finally:
        done.set()
        thread.join()
    assert any("inside" in tar for tar in tars)
    assert not any("leaked" in tar for tar in tars)


def settle(project):
    """Builds SOURCES until that needs no helper. A very new file is read once more."""

    def needs_no_helper():
        project.build(SOURCES)
        with pytest.MonkeyPatch.context() as patched:
            patched.setenv("HUTCH_HELPER_DIR", "/nonexistent")
            return attempt("build", project.path).returncode == 0

    eventually(needs_no_helper)


def opened_by_a_cached_build(project):
    """The entries of "src", by inotify."""
    libc, in_open = ctypes.CDLL(None), 0x20
    with os.fdopen(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as watch:
        assert libc.inotify_add_watch(watch.fileno(), bytes(project.path / "src"), in_open) > 0
        assert not project.build(SOURCES).taken
        events = watch.read()
    return {path.name for path in (project.path / "src").iterdir() if path.name.encode() in events}


def test_only_files_that_changed_are_read_again(project):
    fill(project, {"src/same": "", "src/touched": "", "src/ignored/f": ""})
    project.write(".dockerignore", "src/ignored")
    settle(project)
    project.write("src/ignored/new", "")
    assert not opened_by_a_cached_build(project)
    (project.path / "src/touched").touch()
    assert opened_by_a_cached_build(project) == {"touched"}


@pytest.mark.skipif(ROOTLESS != "subordinate", reason="it needs a user with subordinate ids")
def test_a_context_may_hold_what_only_a_subordinate_id_can_read(project):
    fill(project, {"src/private/f": "f"})
    settle(project)
    mount = f"--volume={project.path}/src:/src"
    once("base", "chmod 700 /src/private; chown 5 /src/private", mount)
    try:
        assert files_of(project, "COPY src /").below() == {"private/f": "f"}
    finally:
        once("base", "chown 0 /src/private", mount)


def test_the_key_follows_names_modes_links_and_bytes(project, tmp_path):
    fill(project, {"src/a": "one", "src/b": "one", "src/link": "-> a", "src/d/": ""})
    src = project.path / "src"
    settle(project)

    def rewrite_with_the_old_time():
        old = (src / "a").stat()
        (src / "a").write_text("two")
        os.utime(src / "a", ns=(old.st_atime_ns, old.st_mtime_ns))

    changes = [
        rewrite_with_the_old_time,
        lambda: (src / "b").write_text("two"),
        lambda: ((src / "b").unlink(), os.link(src / "a", src / "b")),
        lambda: (src / "a").chmod(0o600),
        lambda: (src / "d").chmod(0o700),
        lambda: (src / "link").rename(src / "d/link"),
        lambda: ((src / "d/link").unlink(), (src / "d/link").symlink_to("b")),
        lambda: os.truncate(src / "a", 1 << 20),
        lambda: (src / "e").mkdir(),
    ]
    for number, change in enumerate(changes):
        change()
        assert project.build(SOURCES).taken, number
    moved = Project(tmp_path / "moved")
    run("cp", "-r", "--preserve=links,mode", "--sparse=never", src, moved.path)
    assert not moved.build(SOURCES).taken


def test_the_key_follows_a_here_document(project):
    assert [said(*project.words(saying(word))[1:]) for word in "aba"] == list("aba")
    assert not project.build(saying("b")).taken


def test_a_step_is_cached_by_the_bytes_that_it_copied(project):
    path = project.write("src/f", "")
    done = threading.Event()

    def flip():
        with path.open("r+b", buffering=0) as opened:
            while not done.wait(0.0002):
                os.pwrite(opened.fileno(), b"a" if path.read_bytes() == b"b" else b"b", 0)

    thread = threading.Thread(target=flip)
    thread.start()
    try:
        for number in range(6):
            project.build(dockerfile_of(f"COPY src /{number}"))
    finally:
        done.set()
        thread.join()
    for letter in "ab":
        path.write_text(letter)
        for number in range(6):
            assert files_of(project, f"COPY src /{number}").below() == {f"{number}/f": letter}


def test_the_index_may_be_damaged_is_bounded_and_is_pruned(project):
    fill(project, {"src/f": "f"})
    settle(project)
    (index,) = store_entries("images/digests")
    whole = index.read_bytes()
    for damaged in (b"", whole[:40], bytes(len(whole)), whole[:8] + bytes(64) + whole[72:-9]):
        index.write_bytes(damaged)
        assert not project.build(SOURCES).taken
    for number in range(1100):
        shutil.copy(index, index.with_name(f"old{number}"))
    project.build(ALL)
    assert len(store_entries("images/digests")) == 1024
    hutch("builder", "prune", "-f")
    assert not store_entries("images/digests")


def test_memory_does_not_grow_with_a_file(project):
    if is_sanitized():
        pytest.skip("a sanitized program needs more memory")
    with (project.path / "large").open("wb") as large:
        large.writelines([b"x" * (1 << 20)] * 128)
    command = [HUTCH, *project.words(ALL, "-q")]
    # A small program forks the build, since a child's peak starts at the size of its parent.
    done = subprocess.run(
        ["busybox", "time", "-f", "%M", *command], capture_output=True, check=True, timeout=TIMEOUT
    )
    assert int(done.stderr) < 64 << 10
