"""Volumes under commands that overlap, or are killed."""

import os
import signal
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from crafted import directory, file, load_image
from harness import HUTCH, ROOTLESS, TIMEOUT, eventually, require_program
from hutch_cli import attempt, hutch, inside, once, refusal, start

RENAMES = "rename,renameat,renameat2"


def seeded(name: str, files: int = 3) -> str:
    """An image whose /db has files that no other image has."""
    entries = [file(f"db/{name}-{number}", name) for number in range(files)]
    return load_image(name, [directory("db"), *entries])


def tampered(trace: Path, injection: str, *words: str) -> list[str | Path]:
    require_program("strace")
    return ["strace", "-o", trace, "-e", f"inject={injection}", HUTCH, *words]


@contextmanager
def held_after(calls: str, trace: Path, *words: str) -> Iterator[subprocess.Popen[str]]:
    """Runs a command up to the first of these system calls, and to its end after the block."""
    trace.write_text("")
    command = tampered(trace, f"{calls}:signal=STOP:when=1", *words)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            eventually(lambda: "stopped by SIGSTOP" in trace.read_text())
            yield process
        finally:
            os.killpg(process.pid, signal.SIGCONT)
        process.wait(TIMEOUT)


def killed_at_each_rename(trace: Path, prepare, *words: str) -> Iterator[None]:
    """Yields after each run of the command, which is killed one rename later than the last."""
    kills = 0
    for call in RENAMES.split(","):
        for number in count(1):
            prepare()
            command = tampered(trace, f"?{call}:signal=KILL:when={number}", *words)
            done = subprocess.run(command, capture_output=True, check=False, timeout=TIMEOUT)
            yield
            if done.returncode == 0:
                break
            assert done.returncode == -signal.SIGKILL, done
            kills += 1
    assert kills > 0


@pytest.mark.rootless
def test_sandboxes_that_race_all_see_one_whole_fill():
    images = [seeded("left", 200), seeded("right", 200)] * 3
    script = "ls /db | cut -d- -f1 | uniq -c"
    with ThreadPoolExecutor(len(images)) as pool:
        seen = set(pool.map(lambda image: once(image, script, "-v", "data:/db").strip(), images))
    assert seen in ({"200 left"}, {"200 right"})


@pytest.mark.skipif(bool(ROOTLESS), reason="a helper copies then, and strace holds only `hutch`")
def test_a_slow_fill_holds_up_nobody_and_then_gives_way(tmp_path):
    slow, quick = seeded("slow"), seeded("quick")
    with held_after(
        "sync_file_range", tmp_path / "trace", "create", "-v", "data:/db", slow, "true"
    ) as held:
        assert "in use" in refusal("volume", "rm", "data")
        assert once(quick, "cat /db/*", "-v", "data:/db") == "quick" * 3
    assert held.returncode == 0
    assert once(slow, "cat /db/*", "-v", "data:/db") == "quick" * 3


def test_a_removal_that_has_looked_for_users_still_yields_to_a_new_one(tmp_path):
    image = seeded("image")
    once(image, "touch /db/precious", "-v", "data:/db")
    with held_after("getdents64", tmp_path / "trace", "volume", "rm", "data") as held:
        start("user", image, "-v", "data:/db")
    assert held.returncode == 125
    inside("user", "test -e /db/precious")


@pytest.mark.rootless
def test_no_sandbox_loses_its_volume_to_removals():
    image = seeded("image")
    with ThreadPoolExecutor(2) as pool:
        script = "for i in 1 2 3; do touch /db/$i; usleep 2000; done; cat /db/image-*"
        runs = pool.submit(lambda: {once(image, script, "-v", "data:/db") for _ in range(15)})
        for _ in range(5000):
            if runs.done():
                break
            attempt("volume", "rm", "data")
        assert runs.result() == {"image" * 3}


def test_a_killed_fill_is_whole_or_absent(tmp_path):
    image = seeded("image")
    words = ("create", "-v", "data:/db", "-v", "/own", image, "true")

    def clear():
        for container in hutch("ps", "-a", "-q").split():
            hutch("rm", "-v", container)
        assert hutch("volume", "ls", "-q") in ("", "data")
        hutch("volume", "rm", "-f", "data")

    for _ in killed_at_each_rename(tmp_path / "trace", clear, *words):
        assert once(image, "cat /v/* 2>/dev/null || true", "-v", "data:/v") in ("", "image" * 3)


@pytest.mark.parametrize("flags", [("-v",), ()])
def test_a_killed_removal_takes_the_volumes_only_if_it_was_to(tmp_path, flags):
    image = seeded("image")

    def create():
        hutch("rm", "-f", "-v", "job")
        hutch("volume", "prune", "-f")
        hutch("create", "--name", "job", "-v", "/db", "-v", "/other", image, "true")

    for _ in killed_at_each_rename(tmp_path / "trace", create, "rm", *flags, "job"):
        is_gone = hutch("ps", "-a", "-q") == ""
        assert len(hutch("volume", "ls", "-q").split()) == (0 if is_gone and flags else 2)


def changed_since_a_snapshot(image: str) -> None:
    """Leaves a stopped sandbox `db`, whose own volume has a file that its snapshot `old` lacks."""
    hutch("rm", "-f", "-v", "borrower", "db")
    hutch("create", "--name", "db", "-v", "/db", image, "touch", "/db/later")
    hutch("snapshot", "create", "db", "old")
    hutch("start", "-a", "db")


def test_a_killed_rollback_takes_nothing_from_a_later_borrower(tmp_path):
    image = seeded("image")
    words = ("snapshot", "restore", "db", "old")
    for _ in killed_at_each_rename(
        tmp_path / "trace", lambda: changed_since_a_snapshot(image), *words
    ):
        hutch("run", "--name", "borrower", "--volumes-from", "db", image, "touch", "/db/precious")
        hutch("start", "-a", "db")
        once(image, "test -e /db/precious", "--volumes-from", "db")


def test_no_borrower_comes_between_a_rollbacks_check_and_its_decision(tmp_path):
    image = seeded("image")
    changed_since_a_snapshot(image)
    volume = Path(hutch("inspect", "-f", "{{(index .Mounts 0).Source}}", "db")).parent
    # A borrower needs the volume's lock to become its user.
    with held_after("renameat2", tmp_path / "trace", "snapshot", "restore", "db", "old") as held:
        lock = subprocess.run(["flock", "--shared", "--nonblock", volume, "true"], check=False)
    assert (lock.returncode, held.returncode) == (1, 0)
