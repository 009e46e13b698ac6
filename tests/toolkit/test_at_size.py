"""The paths that only a large store, listing or artifact takes give the same results."""

import hashlib
import json
import mmap
import os
import random
import signal
import subprocess
from pathlib import Path

import pytest

from command import IMAGE, hutch, inspect, refusal, start
from harness import HUTCH, TIMEOUT, eventually, needs_cgroups

pytestmark = pytest.mark.rootless

WRITER = "--memory-store notes:rw -w /mnt/agents/memories/notes"
MIB = 1 << 20


@pytest.fixture
def notes(store, tmp_path) -> Path:
    """The files of a memory store that is large enough to be watched."""
    (tmp_path / "seed/sub").mkdir(parents=True)
    for number in range(100):
        (tmp_path / f"seed/sub/{number}").write_text("seed")
    hutch(f"memory-store create --from {tmp_path}/seed notes")
    return store / "memory-stores/notes/files"


def scans(name: str, script: str = "true") -> bool:
    """Runs a command, and tells whether the store was scanned first."""
    command = [HUTCH, "--debug", "exec", name, "sh", "-ec", script]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=TIMEOUT)
    return "scanned the memory store" in done.stderr


def settle(name: str) -> None:
    eventually(lambda: not scans(name))


def history() -> list[str]:
    """Without the first revision, which has the seed."""
    return [
        f"{revision['session_id']} {change['kind']} {change['path']}"
        for revision in json.loads(hutch("memory-store log --json notes"))[1:]
        for change in revision["changes"]
    ]


def test_each_kind_of_change_ends_the_skipping_of_scans(notes):
    start("a", WRITER)
    changes = {
        "echo more >>sub/1": ["changed sub/1"],
        "mkdir -p new/deep; echo >new/deep/file": ["added new/deep/file"],
        "echo again >new/deep/file": ["changed new/deep/file"],
        "mv new old": ["deleted new/deep/file", "added old/deep/file"],
        "truncate -s 1 old/deep/file": ["changed old/deep/file"],
        "ln -s target link": ["added link"],
        "rm sub/2": ["deleted sub/2"],
    }
    for script in changes:
        settle("a")
        scans("a", script)
        assert scans("a"), script
    settle("a")
    scans("a", "cat sub/*; ls -R")
    settle("a")
    assert history() == [f"a {each}" for expected in changes.values() for each in expected]


def test_sessions_share_a_watch_and_get_their_own_changes(notes):
    start("a", WRITER)
    start("b", WRITER)
    settle("a")
    eventually(lambda: not scans("a") and not scans("b"))
    for name in "abba":
        settle("a" if name == "b" else "b")
        scans(name, f"echo {name} >>sub/1")
    hutch("rm -f a")
    settle("b")
    scans("b", "echo last >sub/1")
    assert scans("b")
    assert history() == [f"{name} changed sub/1" for name in "abbab"]


def test_a_write_through_a_mapping_counts_when_its_file_is_closed(notes):
    start("a", WRITER)
    with (notes / "sub/1").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        settle("a")
        mapping[:] = b"SEED"
    assert scans("a")
    assert hutch("memory-store show notes sub/1") == "SEED"


def test_a_suspended_watcher_holds_up_no_other_session(notes):
    start("a", WRITER)
    start("b", WRITER)
    settle("a")
    watcher = json.loads(hutch("inspect a"))[0]["state"]["supervisor_pid"]
    os.kill(watcher, signal.SIGSTOP)
    try:
        settle("b")
    finally:
        os.kill(watcher, signal.SIGCONT)


def test_a_long_listing_has_each_state_in_order(store):
    names = [f"box-{number}" for number in range(70)]
    for name in names[:-3]:
        hutch(f"create --name {name} -l parity={int(name[4:]) % 2} {IMAGE} true")
    for name in names[-3:]:
        start(name)
    hutch("stop -t0 box-67")
    os.kill(json.loads(hutch("inspect box-68"))[0]["state"]["supervisor_pid"], signal.SIGKILL)
    (store / "sandboxes" / inspect("box-0", ".Id") / "sandbox.json").write_text("{")

    expected = ["box-69 running", "box-68 exited", "box-67 exited"]
    expected += [f"{name} created" for name in reversed(names[1:-3])] + ["(damaged) created"]
    eventually(lambda: hutch("ps -a --format '{{.Names}} {{.State}}'").splitlines() == expected)
    assert len(hutch("ps -aq -f label=parity=1").split()) == 33


@pytest.mark.parametrize("size", [0, 4095, 4 * MIB, 4 * MIB + 1, 41 * MIB + 123])
def test_an_artifact_is_whole_and_keeps_its_holes(size, store, tmp_path):
    chance = random.Random(size)
    source = tmp_path / "file"
    with source.open("wb") as file:
        for _ in range(8 if size else 0):
            file.seek(chance.randrange(size))
            file.write(chance.randbytes(chance.randrange(MIB)))
        file.truncate(size)
    start("box")
    hutch(f"cp {source} box:/file")
    hutch("artifact save box /file")

    (artifact,) = json.loads(hutch("artifact ls --json"))
    assert artifact["digest"] == f"sha256:{hashlib.sha256(source.read_bytes()).hexdigest()}"
    (content,) = store.glob("artifacts/*/*/content")
    assert content.read_bytes() == source.read_bytes()
    assert content.stat().st_blocks * 512 < 9 * MIB


@needs_cgroups
def test_a_listing_follows_a_pause():
    start("box")
    for verb, state in [("pause", "paused"), ("unpause", "running")] * 2:
        hutch(f"{verb} box")
        assert hutch("ps --format {{.State}}") == state


def test_an_artifact_beyond_the_limit_is_refused():
    start("box")
    hutch("exec box truncate -s 5G /file")
    assert "larger than the limit" in refusal("artifact save box /file")
    assert hutch("artifact ls --json") == "[]"
