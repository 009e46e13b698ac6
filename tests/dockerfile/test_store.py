"""How much disk an image takes, and what other stores and registries get of it."""

import gzip
import hashlib
import subprocess

import pytest

from building import Project
from crafted import hutch, needs_root, once
from harness import HUTCH, TIMEOUT, run
from registries import proxied_registry, small_archive, small_image

DESCRIBE = """
    cd /w
    find . | sort | xargs stat -c '%N %F %a %u:%g %h %y'
    find . -type f | sort | xargs md5sum
"""


@pytest.fixture
def other(tmp_path):
    """A second store."""
    yield tmp_path / "other"
    hutch("--root", tmp_path / "other", "reset", "--force")


@needs_root
def test_debian_takes_at_most_a_tenth_more_than_its_size(store, debian_store):
    """The image's size is that of its uncompressed tar. The disk use is all blocks of the store."""
    hutch("--image-store", debian_store, "tag", "hutch:base", "debian")
    size = int(hutch("image", "inspect", "-f", "{{.Size}}", "debian"))
    used = int(run("du", "--summarize", "--block-size=1", store).split()[0])
    print(f"{used} of {size} bytes")
    assert size > 100 << 20
    assert used / size <= 1.1


@pytest.mark.rootless
@pytest.mark.parametrize(
    ("script", "is_renamed"),
    [
        ("rm -r d f; mkdir d; echo 3 >d/new; ln d/new hard; ln -s d soft; mkfifo -m 0 fifo", True),
        ("mv d moved; echo 3 >>moved/x; : >.wh.f", False),
    ],
)
def test_a_step_has_the_files_that_its_tar_gives(tmp_path, other, monkeypatch, script, is_renamed):
    project = Project(tmp_path / "context")
    first = "FROM base\nRUN mkdir -p /w/d && echo 1 >/w/d/x && echo 2 >/w/f\n"
    project.build(first)
    with monkeypatch.context() as patch:
        patch.setenv("HUTCH_DEBUG", "1")
        built = project.build(f"{first}RUN cd /w; {script}")
    assert ("adopted the layer" in built.log) == is_renamed

    saved = subprocess.check_output([HUTCH, "save", built.id], timeout=TIMEOUT)
    subprocess.check_output([HUTCH, "--root", other, "load"], input=saved, timeout=TIMEOUT)
    assert once(built.id, DESCRIBE, "--root", other) == built.sh(DESCRIBE)


@pytest.mark.rootless
@pytest.mark.parametrize("version", [1, 2])
def test_an_image_is_pushed_from_an_image_store(store, other, tmp_path, monkeypatch, version):
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(tmp_path / "auth.json"))
    with proxied_registry(tmp_path) as registry:
        name = small_image(f"{registry.host}/app:1")
        if version == 1:
            archive = store / "images/archives" / hashlib.sha256(small_archive()).hexdigest()
            archive.parent.mkdir(exist_ok=True)
            archive.write_bytes(gzip.compress(small_archive()))
            (store / "images/splits" / archive.name).unlink()
            (store / "format").write_text("hutch-store 1\n")
        listing = ["find", store, "-printf", r"%p %i %s %C@\n"]
        before = run(*listing)
        hutch("--root", other, "--image-store", store, "push", name)
        assert run(*listing) == before
        hutch("--root", other, "pull", name)
    assert hutch("--root", other, "images", "-q") == hutch("images", "-q")
