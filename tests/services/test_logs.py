"""`hutch logs`: times, following, and logs that are old or cut short."""

import os
import re
import signal
import time

import pytest

from harness import HUTCH, eventually, run
from hutch_cli import hutch, refusal
from service_commands import await_log, inspect, start, state

pytestmark = pytest.mark.rootless

STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z"


def test_an_entry_that_a_crash_has_cut_short_hides_no_later_output(store):
    start("echo whole; sleep 1d")
    await_log("whole")
    log = store / "sandboxes" / hutch("ps", "-q", "--no-trunc").strip() / "log"
    entry = log.read_bytes()
    os.kill(state()["supervisor_pid"], signal.SIGKILL)
    log.write_bytes(entry + entry[:-3])
    eventually(lambda: state()["status"] == "exited")
    hutch("start", "box")
    eventually(lambda: hutch("logs", "box") == "whole\nwhole")


def test_times_choose_whole_lines():
    start("printf 'one\\ntw'; read x; echo o; echo three; read x", "-i")
    await_log("tw")
    middle = str(time.time())
    run(HUTCH, "attach", "box", input="\n\n")
    assert hutch("logs", "--until", middle, "box") == "one\ntwo"
    assert hutch("logs", "--since", middle, "box") == "three"
    assert hutch("logs", "--since=1h", "--tail=-1", "--details", "box") == "one\ntwo\nthree"
    stamped = hutch("logs", "-t", "-n2", "box")
    found = re.fullmatch(f"{STAMP} two\n({STAMP}) three", stamped)
    assert hutch("logs", "--since", found[1], "box") == "three"
    assert hutch("logs", "--since=", "--until=", "--tail=", "box") == "one\ntwo\nthree"
    assert "is not a time" in refusal("logs", "--since=lately", "box")


def test_following_ends_at_until():
    start("echo up; sleep 1d")
    await_log("up")
    assert hutch("logs", "-f", f"--until={time.time() + 0.3}", "box") == "up"


def test_a_log_without_times_still_opens(store):
    start("echo new", verb="create")
    (store / "sandboxes" / inspect()["id"] / "log").write_bytes(b"\x01\x04\x00\x00old\n")
    hutch("start", "-a", "box")
    assert hutch("logs", "box") == "old\nnew"
    assert hutch("logs", "-t", "box").startswith(f"{inspect()['created']} old\n")
    assert hutch("logs", "--since", state()["started_at"][:19] + "Z", "-n1", "box") == "new"
