"""A layer whose only copy is damaged is mended by what the error says to do."""

import gzip
import hashlib
import subprocess

import pytest

from crafted import file, load_image
from harness import HUTCH, TIMEOUT
from hutch_cli import background, hutch, inside, once, refusal, start
from registries import noise, small_archive, small_image

pytestmark = pytest.mark.rootless

ADVICE = "pull or load the image again, or build it with --no-cache"
LAYER = [file("text", "whole"), file("other", "untouched")]


def damage(store, name="text"):
    (path,) = store.glob(f"images/layers/*/{name}")
    path.write_text("wrong")


def saved(*words):
    return subprocess.check_output([HUTCH, *words], timeout=TIMEOUT)


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_load_mends_every_image_and_spares_running_sandboxes(store, tmp_path, is_lost):
    load_image("app", LAYER)
    load_image("above", LAYER, noise("more"))
    whole = saved("save", "app", "above")
    next(store.glob("images/layers/*/text")).unlink() if is_lost else damage(store)
    start("running", "app")
    inside("running", "echo mine >/mine")
    assert ADVICE in refusal("save", "-o", tmp_path / "tar", "app")
    # What a sandbox holds can still be rescued.
    hutch("export", "-o", tmp_path / "tar", "running")

    load_image("app", LAYER)
    assert saved("save", "app", "above") == whole
    assert once("above", "cat /text") == "whole"
    assert not list(store.glob("images/damaged/*"))
    hutch("prune")
    assert inside("running", "cat /other") == "untouched"
    hutch("restart", "-t0", "running")
    assert inside("running", "cat /text /mine") == "wholemine"

    hutch("rm", "-f", "running")
    hutch("rmi", "app", "above")
    assert not list(store.glob("images/layers/*"))


@pytest.mark.usefixtures("own_logins")
def test_a_pull_mends_an_image_whose_name_is_unchanged(store, tmp_path, registry):
    name = f"{registry.host}/app:1"
    hutch("tag", load_image("app", LAYER, noise("between"), LAYER), name)
    hutch("push", name)
    whole = saved("save", name)
    for path in store.glob("images/layers/*/text"):
        path.write_text("wrong")
    assert ADVICE in refusal("save", "-o", tmp_path / "tar", name)
    registry.exchanges.clear()
    hutch("pull", name)
    # Those are the config and that layer.
    assert len(registry.seen("GET", "/blobs/")) == 2
    assert saved("save", name) == whole


def test_a_damaged_layer_does_not_keep_another_image_out(store):
    load_image("app", LAYER)
    damage(store)
    with pytest.raises(subprocess.CalledProcessError) as failure:
        load_image("new", noise("below"), LAYER)
    assert ADVICE in failure.value.stderr.decode()
    assert once(load_image("new", noise("below"), LAYER), "cat /text") == "whole"


def test_a_load_mends_what_an_image_store_has(store, other_store, tmp_path):
    hutch("save", "-o", tmp_path / "whole.tar", load_image("app", LAYER))
    damage(store)
    flags = ["--root", other_store, "--image-store", store]
    assert ADVICE in refusal(*flags, "save", "-o", tmp_path / "tar", "app")
    hutch(*flags, "load", "-i", tmp_path / "whole.tar")
    assert saved(*flags, "save", "app") == (tmp_path / "whole.tar").read_bytes()
    assert not (store / "images/damaged").exists()


def test_a_build_mends_a_layer_that_it_makes_again(project, store, tmp_path):
    project.write("text", "whole")
    dockerfile = "FROM base\nCOPY text /"
    first = project.build(dockerfile)
    damage(store)
    assert ADVICE in refusal("save", "-o", tmp_path / "tar", first.id)
    second = project.build(dockerfile, "--no-cache")
    hutch("save", "-o", tmp_path / "tar", first.id, second.id)


def test_a_damaged_archive_of_version_1_is_mended(store, tmp_path):
    hutch("save", "-o", tmp_path / "whole.tar", small_image("app"))
    archive = store / "images/archives" / hashlib.sha256(small_archive()).hexdigest()
    archive.parent.mkdir(exist_ok=True)
    archive.write_bytes(gzip.compress(small_archive())[:500])
    (store / "images/splits" / archive.name).unlink()
    (store / "format").write_text("hutch-store 1\n")
    hutch("load", "-i", tmp_path / "whole.tar")
    assert saved("save", "app") == (tmp_path / "whole.tar").read_bytes()
    hutch("prune")
    assert not archive.exists()


def test_no_step_or_sandbox_can_change_a_layer(project, tmp_path):
    load_image("app", LAYER)
    whole = saved("save", "app")
    dockerfile = """
        FROM app AS first
        RUN ln /text /link; for n in $(seq 1000000); do echo more >>/link; done >/dev/null 2>&1 &
        FROM app
        RUN --mount=from=first,target=/m,rw echo bound >/m/link; echo bound >/m/other
        RUN --mount=type=cache,from=app,source=/bin,target=/c rm /c/sh; : >/c/probe
        COPY --from=first /link /other /copy/
        RUN echo copied >/copy/link; echo copied >/copy/other
    """
    built = [project.build(dockerfile, *flags).id for flags in (["--target=first"], [])]
    once("app", "ln /text /link; echo more >>/link; : >/other")
    assert saved("save", "app") == whole
    hutch("save", "-o", tmp_path / "tar", *built)


def test_a_removal_that_waits_for_a_stalled_save_holds_up_no_start():
    load_image("app")
    small_image("spare")
    with background("save", "app") as save:
        assert save.stdout.buffer.read(1)
        with background("rmi", "spare") as removal:
            assert "waiting until no build or transfer" in removal.stderr.readline()
            assert once("app", "echo started") == "started"
            assert removal.poll() is None
            save.kill()
            assert removal.wait(TIMEOUT) == 0
