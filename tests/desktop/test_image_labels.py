"""What an image from elsewhere gets by claiming to be a desktop."""

import io

import pytest
from PIL import Image

import hutch
from harness import HUTCH, run
from hutch_cli import attempt, refusal

pytestmark = pytest.mark.usefixtures("foreign_image")

PROBE = "unshare -Upnf true 2>/dev/null && echo may || echo may-not; df -m /dev/shm | tail -n 1"


def grants(*words: str) -> tuple[str, str, str]:
    done = attempt("run", *words, "sh", "-c", PROBE)
    namespaces, _, megabytes, *_ = done.stdout.split()
    return namespaces, megabytes, done.stderr


def test_it_gets_nothing_until_the_user_gives_it():
    flags = ["--security-opt", "seccomp=browser", "--shm-size", "1024m"]
    namespaces, megabytes, advice = grants("--name", "first", "hutch:browser")
    assert (namespaces, megabytes) == ("may-not", "64")
    assert " ".join(flags) in advice
    assert grants(*flags, "hutch:browser") == ("may", "1024", "")

    run(HUTCH, "commit", "first", "derived")
    assert grants("derived")[:2] == ("may-not", "64")


def test_a_config_file_can_name_a_profile(tmp_path):
    for name, namespaces in {"browser": "may", "builtin": "may-not"}.items():
        (tmp_path / "box.yaml").write_text(f"security_opt: [seccomp={name}]")
        assert grants("--config", str(tmp_path / "box.yaml"), "hutch:busybox")[0] == namespaces


@pytest.mark.parametrize("flag", ["-m", "-i", "-u"])
def test_the_browser_profile_allows_no_other_namespace(flag):
    done = attempt("run", "--security-opt=seccomp=browser", "hutch:busybox", "unshare", "-U", flag)
    assert "not permitted" in done.stderr


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ("echo '<script>'", "no screenshot"),
        ("cat /plain.png; echo '<script>'", "no screenshot"),
        ("head -c -1 /plain.png", "no screenshot"),
        ("cat /annotated.png", "no screenshot"),
        ("head -c 100000000 /dev/zero", "more than 64 MiB"),
        (r"printf 'a\n\033[2Jb' >&2; exit 1", r"\x1b[2Jb"),
    ],
)
def test_its_screenshots_are_not_trusted(program, reason, tmp_path):
    box = hutch.SandboxFactory.open(hutch.SandboxConfig("hutch", "browser")).run("box")
    box.write_file(
        "/usr/local/bin/hutch-desktop-control", f"#!/bin/sh\n{program}\n".encode(), mode=0o755
    )
    for name, extras in {"plain": {}, "annotated": {"icc_profile": b"anything"}}.items():
        picture = io.BytesIO()
        Image.new("RGB", (9, 9)).save(picture, "PNG", **extras)
        box.write_file(f"/{name}.png", picture.getvalue())
    (tmp_path / "screen.png").write_text("the last good one")
    assert reason in refusal("screenshot", "box", tmp_path / "screen.png")
    assert (tmp_path / "screen.png").read_text() == "the last good one"


@pytest.mark.parametrize("password", ["", "ninechars", "密码"])
def test_a_password_that_vnc_would_weaken_is_refused(password):
    problem = refusal("run", "-e", f"VNC_PASSWORD={password}", "hutch:browser", "true")
    assert "1 to 8 printable ASCII" in problem


def test_an_image_without_the_label_has_no_desktop():
    box = hutch.SandboxFactory.open(hutch.SandboxConfig("hutch", "busybox")).run("box")
    assert box.vnc_password is None
    for call in (box.screenshot, box.view_url, lambda: box.key("a")):
        with pytest.raises(hutch.Error, match="has no desktop"):
            call()


def test_a_chosen_password_is_not_committed(tmp_path):
    run(HUTCH, "run", "--name", "box", "-e", "VNC_PASSWORD=s3cr3t-x", "hutch:browser", "true")
    run(HUTCH, "commit", "box", "mine")
    run(HUTCH, "save", "-o", tmp_path / "mine.tar", "mine")
    saved = (tmp_path / "mine.tar").read_bytes()
    assert b"hutch.desktop" in saved
    assert b"s3cr3t-x" not in saved


@pytest.mark.parametrize(
    ("program", "call", "reason"),
    [
        ("echo 1 99999", "cursor_position", "no position"),
        ("echo 1", "cursor_position", "no position"),
        (r"printf '\377'", "clipboard", "no clipboard"),
        ("echo Then nothing was pressed. >&2; exit 2", "clipboard", "hutch pull hutch:browser"),
    ],
)
def test_its_other_answers_are_not_trusted(program, call, reason):
    box = hutch.SandboxFactory.open(hutch.SandboxConfig("hutch", "browser")).run("box")
    box.write_file("/usr/local/bin/hutch-desktop-control", f"#!/bin/sh\n{program}\n", mode=0o755)
    with pytest.raises(hutch.Error, match=reason):
        getattr(box, call)()
