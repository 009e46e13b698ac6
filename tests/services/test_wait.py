"""`hutch wait` for a start, an exit or a removal. test_health.py has the waits for health."""

import fcntl
import os

import pytest

from harness import TIMEOUT
from hutch_cli import await_blocked, background, hutch, refusal
from service_commands import inspect, start

pytestmark = pytest.mark.rootless


@pytest.mark.parametrize("condition", ["not-running", "next-exit", "healthy"])
def test_a_slow_start_does_not_outlast_the_timeout(condition, store):
    start("true", "--health-cmd=true", verb="create")
    directory = store / "sandboxes" / inspect()["id"]
    # This is what a start leaves while it is at work.
    lock = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (directory / "created").unlink()
        error = refusal("wait", f"--condition={condition}", "--timeout=50ms", "box")
        assert "is still starting" in error
    finally:
        os.close(lock)


@pytest.mark.parametrize(
    ("condition", "flags"), [("next-exit", []), ("next-exit", ["--rm"]), ("removed", ["--rm"])]
)
def test_a_wait_before_the_start_gets_the_status(condition, flags):
    start("exit 7", *flags, verb="create")
    with background("wait", f"--condition={condition}", "box") as waiter:
        await_blocked(waiter)
        hutch("start", "box")
        assert waiter.communicate(timeout=TIMEOUT) == ("7\n", "")


def test_waiting_for_a_start_and_a_removal():
    start("sleep 1d", verb="create")
    assert "is not running" in refusal("wait", "--condition=running", "--timeout=0", "box")
    assert "not a condition" in refusal("wait", "--condition=done", "box")
    with (
        background("wait", "--condition=running", "box") as running,
        background("wait", "--condition=removed", "box") as removed,
    ):
        await_blocked(running)
        await_blocked(removed)
        hutch("start", "box")
        assert running.wait(TIMEOUT) == 0
        hutch("stop", "box")
        await_blocked(removed)
        hutch("rm", "box")
        assert removed.communicate(timeout=TIMEOUT) == ("143\n", "")
