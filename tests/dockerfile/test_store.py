"""How much disk an image takes, and what other stores and registries get of it."""

import gzip
import hashlib
import subprocess

import pytest

from harness import HUTCH, TIMEOUT, needs_root, run
from hutch_cli import hutch, once
from registries import small_archive, small_image

DESCRIBE = """
    cd /w
    find . | sort | xargs stat -c '%N %F %a %u:%g %h %y'
    find . -type f | sort | xargs md5sum
"""


@needs_root
def test_debian_takes_at_most_a_tenth_more_than_its_size(store, debian_store):
    """The image's size is that of its uncompressed tar. The disk use is all blocks of the store."""
    hutch("--image-store", debian_store, "tag", "hutch:base", "debian")
    size = int(hutch("image", "inspect", "-f", "{{.Size}}", "debian"))
    used = int(run("du", "--summarize", "--block-size=1", store).split()[0])
    assert size > 100 << 20
    assert used / size <= 1.1


@pytest.mark.rootless
@pytest.mark.parametrize(
    ("script", "is_adopted"),
    [
        ("rm -r d f; mkdir d; echo 3 >d/new; ln d/new hard; ln -s d soft; mkfifo -m 0 fifo", True),
        ("mv d moved; echo 3 >>moved/x; : >.wh.f", False),
    ],
)
def test_a_step_has_the_files_that_its_tar_gives(
    project, other_store, monkeypatch, script, is_adopted
):
    first = "FROM base\nRUN mkdir -p /w/d && echo 1 >/w/d/x && echo 2 >/w/f\n"
    project.build(first)
    with monkeypatch.context() as patch:
        patch.setenv("HUTCH_DEBUG", "1")
        built = project.build(f"{first}RUN cd /w; {script}")
    assert ("adopted the layer" in built.log) == is_adopted

    saved = subprocess.check_output([HUTCH, "save", built.id], timeout=TIMEOUT)
    subprocess.check_output([HUTCH, "--root", other_store, "load"], input=saved, timeout=TIMEOUT)
    assert once(built.id, DESCRIBE, "--root", other_store) == built.sh(DESCRIBE)


@pytest.mark.rootless
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.usefixtures("own_logins")
def test_an_image_is_pushed_from_an_image_store(store, other_store, registry, version):
    name = small_image(f"{registry.host}/app:1")
    if version == 1:
        archive = store / "images/archives" / hashlib.sha256(small_archive()).hexdigest()
        archive.parent.mkdir(exist_ok=True)
        archive.write_bytes(gzip.compress(small_archive()))
        (store / "images/splits" / archive.name).unlink()
        (store / "format").write_text("hutch-store 1\n")
    listing = ["find", store, "-printf", r"%p %i %s %C@\n"]
    before = run(*listing)
    hutch("--root", other_store, "--image-store", store, "push", name)
    assert run(*listing) == before
    hutch("--root", other_store, "pull", name)
    assert hutch("--root", other_store, "images", "-q") == hutch("images", "-q")
