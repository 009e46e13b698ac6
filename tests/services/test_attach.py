"""Attaching to a sandbox's streams, and detaching from them."""

import os
import pty
import select
import signal
import subprocess
from pathlib import Path

import pytest

import hutch as library
from harness import TIMEOUT, eventually
from hutch_cli import await_blocked, background, hutch, refusal
from service_commands import IMAGE, await_log, start, state

pytestmark = pytest.mark.rootless
ECHO = 'while read l; do [ "$l" = end ] && exit 5; echo out $l; echo err $l >&2; done'


def await_attached(client: subprocess.Popen[str]) -> None:
    """It blocks SIGWINCH once it has the command's streams."""

    def has_blocked_it() -> bool:
        status = Path(f"/proc/{client.pid}/status").read_text()
        blocked = int(status.split("SigBlk:")[1].split()[0], 16)
        return blocked >> (signal.SIGWINCH - 1) & 1 == 1

    eventually(has_blocked_it)


def factory(script: str, **fields) -> library.SandboxFactory:
    config = library.SandboxConfig("hutch", "busybox", command=["sh", "-c", script], **fields)
    return library.SandboxFactory.open(config)


def test_several_clients_share_the_streams_and_the_input_stays_open():
    start(ECHO, "-i")
    with (
        background("attach", "--no-stdin", "box") as reader,
        background("attach", "box", stdin=subprocess.PIPE) as first,
    ):
        await_attached(reader)
        first.stdin.write("one\n")
        first.stdin.close()
        assert first.stdout.readline() == "out one\n"
        with background("attach", "box", stdin=subprocess.PIPE) as second:
            assert second.communicate("two\nend\n", TIMEOUT)[0] == "out two\n"
        assert reader.communicate(timeout=TIMEOUT) == ("out one\nout two\n", "err one\nerr two\n")
        assert (reader.returncode, first.wait(TIMEOUT), second.returncode) == (5, 5, 5)
    assert "not running" in refusal("attach", "box")


def test_start_attaches_to_a_sandbox_that_is_running():
    start(ECHO, "-i")
    with background("start", "-ai", "box", stdin=subprocess.PIPE) as client:
        assert client.communicate("one\nend\n", TIMEOUT)[0] == "out one\n"


def test_signals_are_passed_on_unless_that_is_turned_off():
    start("trap 'exit 8' TERM; echo up; sleep 1d & wait")
    await_log("up")
    for flags, status in [(["--sig-proxy=false"], -signal.SIGTERM), ([], 8)]:
        with background("attach", *flags, "box") as client:
            await_attached(client)
            client.terminate()
            assert client.wait(TIMEOUT) == status


def test_a_client_whose_reader_leaves_does_not_end_the_command():
    start("while :; do echo line; sleep 0.01; done")
    with background("attach", "box") as client:
        client.stdout.close()
        assert client.wait(TIMEOUT) == 0
    assert state()["status"] == "running"


def test_clients_that_have_left_hold_no_descriptors():
    box = factory("exec sleep 1d", open_stdin=True).run("box")
    descriptors = Path(f"/proc/{state()['supervisor_pid']}/fd")
    if not os.access(descriptors, os.R_OK):
        pytest.skip("only root can look into a supervisor")
    before = len(list(descriptors.iterdir()))
    for _ in range(30):
        client = box.attach_streams(stdin=subprocess.PIPE, keep_stdin_open=True)
        client.stdin.close()
        client.stdout.close()
    del client
    eventually(lambda: len(list(descriptors.iterdir())) < before + 10)


def converse(words: list[str], *steps: tuple[bytes, bytes]) -> int:
    """Runs a command on a terminal. Each step types, and then waits for some output."""
    master, slave = pty.openpty()
    try:
        with background(*words, stdin=slave, stdout=slave) as client:
            await_attached(client)
            for typed, expected in steps:
                os.write(master, typed)
                seen = b""
                while expected not in seen:
                    assert select.select([master], [], [], TIMEOUT)[0], seen
                    seen += os.read(master, 4096)
            return client.wait(TIMEOUT)
    finally:
        os.close(master)
        os.close(slave)


def test_the_detach_keys_leave_a_shell_running():
    step = (b"x=$((x+21)); echo $x$x\n", b"2121")
    assert converse(["run", "-it", "--name=box", IMAGE, "sh"], step, (b"\x10\x11", b"")) == 0
    again = (step[0], b"4242")
    assert converse(["attach", "--detach-keys=ctrl-a,d", "box"], again, (b"\x01d", b"")) == 0
    assert converse(["exec", "-it", "box", "sh", "-s", "second"], step, (b"\x10\x11", b"")) == 0
    assert converse(["attach", "box"], (step[0], b"6363"), (b"\x10\x11", b"")) == 0
    assert "sh -s second" in hutch("exec", "box", "ps")
    assert converse(["attach", "box"], (b"exit $x\n", b"")) == 63
    assert "is not a key" in refusal("attach", "--detach-keys=alt-x", "box")


def test_attaching_before_a_start_misses_nothing():
    script = "echo first; cat; echo last >&2; exit 6"
    box = factory(script, open_stdin=True, auto_remove=True).create("box")
    client = box.attach_streams(stdin=subprocess.PIPE, on_waiting=lambda: hutch("start", "box"))
    assert sorted(client.communicate("given\n", TIMEOUT)[0].split()) == ["first", "given", "last"]
    assert client.returncode == 6


def test_a_client_that_waits_for_a_start_learns_of_a_removal():
    box = factory("true").create("box")
    with pytest.raises(library.NotFoundError):
        box.attach_streams(on_waiting=box.remove)


def test_a_killed_client_does_not_hinder_the_start():
    start("echo ran", verb="create")
    with background("wait", "--condition=next-exit", "box") as waiter:
        await_blocked(waiter)
    assert hutch("start", "-a", "box") == "ran"
