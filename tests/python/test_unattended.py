"""A copy waits for the commands that the program does not wait for itself."""

from pathlib import Path
from subprocess import PIPE

import pytest

import hutch
from harness import HUTCH, eventually, output_of, run
from hutch import Sandbox

HOUR = 3600
BUSY_FOR_A_SECOND = "timeout 1 sh -c 'while :; do :; done'"


@pytest.mark.parametrize(
    "script",
    [
        "(echo a; sleep 1; echo b) >file",
        "echo a >file; sleep 1; echo b >>file",
        "(echo a; sleep 1; echo b) >file &",
        f"echo a >file; {BUSY_FOR_A_SECOND}; echo b >>file",
        "mkfifo quiet; echo a >file; read -t 1 <>quiet; echo b >>file",
        "sleep 1; printf 'a\\nb\\n' >file",
    ],
)
def test_a_download_has_the_whole_file(box: Sandbox, tmp_path: Path, script: str) -> None:
    box.exec(script, shell=True)
    assert box.download_file("/opt/file", tmp_path)
    assert (tmp_path / "file").read_text() == "a\nb\n"


def test_a_file_below_a_directory_counts(box: Sandbox, tmp_path: Path) -> None:
    output_of(box, "mkdir -p tree/sub; ln -s /opt/tree link")
    box.exec("(echo a; sleep 1; echo b) >tree/sub/file", shell=True)
    assert box.download_file("/opt/link", tmp_path / "copy")
    assert (tmp_path / "copy/sub/file").read_text() == "a\nb\n"


def test_a_pause_between_writes_below_a_directory_counts(box: Sandbox, tmp_path: Path) -> None:
    # A change in the last three seconds would be a reason of its own to wait.
    output_of(box, "mkdir tree; touch tree/file; sleep 3")
    box.exec("echo a >tree/file; sleep 1; echo b >>tree/file", shell=True)
    assert box.download_file("tree", tmp_path)
    assert (tmp_path / "tree/file").read_text() == "a\nb\n"


def test_an_upload_comes_after_the_work(box: Sandbox, tmp_path: Path) -> None:
    (tmp_path / "file").write_text("ours")
    process = box.exec(f"{BUSY_FOR_A_SECOND}; echo theirs >/file", shell=True)
    assert box.upload_file(tmp_path / "file", "/")
    process.wait()
    assert box.read_file("/file") == b"ours"


@pytest.mark.parametrize(
    ("script", "reason"),
    [("while :; do :; done", "still working"), ("sleep 3600 >>/etc/passwd", "still writing")],
)
def test_giving_up_is_a_failure(box: Sandbox, tmp_path: Path, script: str, reason: str) -> None:
    process = box.exec(script, shell=True)
    eventually(lambda: reason in failure_of_read(box))
    assert box.download_file("/etc/passwd", tmp_path, wait=0.1) is False
    assert list(tmp_path.iterdir()) == []
    assert box.read_file("/etc/passwd", wait=0)
    assert process.poll() is None
    assert box.read_file("/etc/passwd", wait=HOUR), "a command that is polled is not waited for"


def failure_of_read(box: Sandbox) -> str:
    with pytest.raises(hutch.Error) as failure:
        box.read_file("/etc/passwd", wait=0.1)
    assert failure.value.code == "timed_out"
    return str(failure.value)


@pytest.mark.parametrize(
    "script", ["echo up; sleep 3600", "nc -lp 80 >log", "while :; do sleep 1; done", "cat"]
)
def test_no_wait_for_a_command_that_sleeps_or_listens(box: Sandbox, script: str) -> None:
    process = box.exec(script, shell=True, stdin=PIPE)
    box.write_file("/file", b"x", wait=HOUR)
    assert box.read_file("/file", wait=HOUR) == b"x"
    assert process.poll() is None


def test_no_wait_for_a_command_whose_output_is_read(box: Sandbox) -> None:
    process = box.exec("echo saved >file; echo go; while :; do :; done", shell=True)
    assert process.stdout.readline() == "go\n"
    assert box.read_file("/opt/file", wait=HOUR) == b"saved\n"


def test_no_wait_in_a_sandbox_that_has_stopped(box: Sandbox) -> None:
    box.exec("while :; do :; done", shell=True)
    run(HUTCH, "kill", "box")
    run(HUTCH, "wait", "box")
    assert box.read_file("/etc/passwd", wait=HOUR)


def test_a_dropped_command_leaves_the_sandbox_idle(box: Sandbox) -> None:
    box.exec(["sleep", "3600"])
    box.set_idle_timeout(0.05)
    assert run(HUTCH, "wait", "box") == "143\n"
