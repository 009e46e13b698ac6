"""Health checks, and waiting for their result."""

import pytest

import hutch as library
from crafted import load_image
from harness import TIMEOUT, eventually, needs_cgroups
from hutch_cli import await_blocked, background, hutch, refusal
from service_commands import IMAGE, actions, inspect, start, state

pytestmark = pytest.mark.rootless
OFTEN = "--health-interval=20ms"


def first_result(*flags: str) -> dict:
    start("sleep 1d", OFTEN, "--health-retries=1", *flags)
    hutch("wait", "--condition=unhealthy", "box")
    return state()["health"]["log"][0]


def test_health_follows_the_check():
    check = "echo in $PWD with $GIVEN; cat /tmp/ready"
    start("sleep 1d", f"--health-cmd={check}", OFTEN, "-w/tmp", "-eGIVEN=yes")
    assert hutch("wait", "--condition=unhealthy", "box") == ""
    health = state()["health"]
    assert health["failing_streak"] >= 3
    assert health["log"][-1]["exit_code"] == 1
    assert health["log"][-1]["output"].startswith("in /tmp with yes\ncat: can't open")

    with background("wait", "--condition=healthy", "box") as waiter:
        await_blocked(waiter)
        hutch("exec", "box", "touch", "/tmp/ready")
        assert waiter.wait(TIMEOUT) == 0
    assert state()["health"]["failing_streak"] == 0
    eventually(lambda: [one["exit_code"] for one in state()["health"]["log"]] == [0] * 5)
    assert actions("event=health_status") == ["health_status: unhealthy", "health_status: healthy"]
    assert hutch("logs", "box") == ""
    hutch("kill", "box")
    assert state()["health"]["status"] == "unhealthy"


def test_a_wait_that_fails_shows_the_last_output_escaped():
    first_result(r"--health-cmd=printf 'no database\033[2J'; exit 3")
    problem = refusal("wait", "--condition=healthy", "--timeout=50ms", "box")
    assert r"is not healthy; its last health check ended with 3: no database\x1b[2J" in problem
    with background("wait", "--condition=healthy", "box") as waiter:
        await_blocked(waiter)
        hutch("kill", "box")
        assert "has exited with 137; its last health check" in waiter.communicate()[1]


def test_a_sandbox_that_removes_itself_leaves_the_wait_its_last_output():
    # There is only one check, so the kill cannot cut another short.
    once = ["--health-start-period=200ms", "--health-start-interval=200ms", "--health-interval=1h"]
    start("sleep 1d", "--rm", *once, "--health-retries=1", "--health-cmd=echo refused; false")
    hutch("wait", "--condition=unhealthy", "box")
    with background("wait", "--condition=healthy", "box") as waiting:
        await_blocked(waiting)
        hutch("kill", "box")
        assert waiting.communicate(timeout=TIMEOUT)[1].endswith("ended with 1: refused\n")


def test_a_check_that_hangs_is_killed():
    result = first_result("--health-cmd=sleep 1d", "--health-timeout=50ms")
    assert (result["exit_code"], result["output"]) == (-1, "Health check exceeded timeout (0.05s)")


def test_output_is_cut_at_a_whole_character():
    result = first_result("--health-cmd=printf x; yes é | head -n 100000 | tr -d '\\n'; false")
    assert result["output"] == "x" + "é" * 2047 + "..."


def test_output_need_not_be_text():
    assert first_result(r"--health-cmd=printf 'a\377'; false")["output"] == r"a\xff"


def test_what_a_check_leaves_behind_does_not_pile_up():
    start("sleep 1d", "--health-cmd=sleep 2d & false", OFTEN)
    eventually(lambda: state()["health"]["failing_streak"] > 5)
    assert hutch("exec", "box", "ps").count("sleep 2d") <= 3


def test_failures_in_the_start_period_do_not_count():
    period = ["--health-start-period=1h", "--health-start-interval=10ms", "--health-interval=1h"]
    start("sleep 1d", "--health-cmd=false", "--health-retries=1", *period)
    eventually(lambda: len(state()["health"]["log"]) == 5)
    assert (state()["health"]["status"], state()["health"]["failing_streak"]) == ("starting", 0)


def test_a_check_is_no_activity():
    start("sleep 1d", "--health-cmd=echo busy", OFTEN, "--idle-timeout=500ms")
    assert hutch("wait", "box") == "143"


@needs_cgroups
def test_checks_rest_during_a_pause():
    start("sleep 1d", "--health-cmd=true", OFTEN)
    hutch("wait", "--condition=healthy", "box")
    hutch("pause", "box")
    assert "is not unhealthy" in refusal("wait", "--condition=unhealthy", "--timeout=0.2", "box")
    last = state()["health"]["log"][-1]
    hutch("unpause", "box")
    eventually(lambda: last not in state()["health"]["log"])
    assert actions("event=health_status") == ["health_status: healthy"]


def test_an_images_check_and_shell():
    given = {"Test": ["CMD-SHELL", "ok"], "Interval": 20_000_000}
    load_image("checked", Healthcheck=given, Shell=["echo", "shell"])
    hutch("run", "-d", "--name=box", "--health-retries=9", "checked", "sleep", "1d")
    hutch("wait", "--condition=healthy", "box")
    assert state()["health"]["log"][0]["output"] == "shell ok\n"
    hutch("commit", "--pause=false", "box", "committed")
    hutch("create", "--name=copy", "committed", "true")
    check = inspect("copy")["service"]["health_check"]
    assert (check["test"], check["interval"], check["retries"]) == (["CMD-SHELL", "ok"], 0.02, 9)
    hutch("run", "-d", "--name=plain", "--no-healthcheck", "checked", "sleep", "1d")
    assert state("plain")["health"] is None
    assert "has no health check" in refusal("wait", "--condition=healthy", "plain")


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (["--health-cmd=true", "--no-healthcheck"], "no_healthcheck conflicts"),
        (["--health-retries=-1"], "cannot be negative"),
        (["--health-interval=-1s"], "health_interval"),
        (["--restart=sometimes"], "not a restart policy"),
        (["--restart=always", "--rm"], "cannot have a restart policy"),
        (["--stop-signal=NOPE"], "unknown signal"),
    ],
)
def test_wrong_settings_are_refused(flags, problem):
    assert problem in refusal("run", *flags, IMAGE, "true")


def test_health_in_python():
    config = library.SandboxConfig(
        "hutch", "busybox", health_argv=["/check"], health_interval=0.02, health_retries=1
    )
    box = library.SandboxFactory.open(config).create("box")
    assert box.health is None
    box.wait_until("unhealthy", on_waiting=box.start)
    assert box.health.log[0].exit_code == -1
    with pytest.raises(library.Error, match="/check") as caught:
        box.wait_until("healthy", 0.05)
    assert caught.value.code == "timed_out"
    box.write_file("/check", "#!/bin/sh\necho fine", mode=0o755)
    box.wait_until("healthy")
    assert (box.health.status, box.health.log[-1].output) == ("healthy", "fine\n")
    with pytest.raises(library.InvalidArgumentError):
        box.wait_until("well")
