"""attach, logs, events and rename."""

import hashlib
import json
import os
import pty
import re
import select
import signal
import subprocess
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

import hutch as library
from crafted import refusal
from harness import HUTCH, TIMEOUT, eventually, run
from service_commands import (
    IMAGE,
    actions,
    await_blocked,
    await_log,
    background,
    hutch,
    inspect,
    start,
    state,
)

pytestmark = pytest.mark.rootless
STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z"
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


def test_an_entry_that_a_crash_has_cut_short_hides_no_later_output(store):
    start("echo whole; sleep 1d")
    await_log("whole")
    log = store / "sandboxes" / hutch("ps", "-q", "--no-trunc").strip() / "log"
    entry = log.read_bytes()
    os.kill(state()["supervisor_pid"], signal.SIGKILL)
    log.write_bytes(entry + entry[:-3])
    eventually(lambda: state()["status"] == "exited")
    hutch("start", "box")
    eventually(lambda: hutch("logs", "box") == "whole\nwhole\n")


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
    assert hutch("start", "-a", "box") == "ran\n"


def test_times_choose_whole_lines():
    start("printf 'one\\ntw'; read x; echo o; echo three; read x", "-i")
    await_log("tw")
    middle = str(time.time())
    run(HUTCH, "attach", "box", input="\n\n")
    assert hutch("logs", "--until", middle, "box") == "one\ntwo\n"
    assert hutch("logs", "--since", middle, "box") == "three\n"
    assert hutch("logs", "--since=1h", "--tail=-1", "--details", "box") == "one\ntwo\nthree\n"
    stamped = hutch("logs", "-t", "-n2", "box")
    found = re.fullmatch(f"{STAMP} two\n({STAMP}) three\n", stamped)
    assert hutch("logs", "--since", found[1], "box") == "three\n"
    assert hutch("logs", "--since=", "--until=", "--tail=", "box") == "one\ntwo\nthree\n"
    assert "is not a time" in refusal("logs", "--since=lately", "box")


def test_following_ends_at_until():
    start("echo up; sleep 1d")
    await_log("up")
    assert hutch("logs", "-f", f"--until={time.time() + 0.3}", "box") == "up\n"


def test_a_log_without_times_still_opens(store):
    start("echo new", verb="create")
    (store / "sandboxes" / inspect()["id"] / "log").write_bytes(b"\x01\x04\x00\x00old\n")
    hutch("start", "-a", "box")
    assert hutch("logs", "box") == "old\nnew\n"
    assert hutch("logs", "-t", "box").startswith(f"{inspect()['created']} old\n")
    assert hutch("logs", "--since", state()["started_at"][:19] + "Z", "-n1", "box") == "new\n"


def test_a_sandboxs_life_in_events():
    start("exec sleep 1d", "--label=tier=db")
    start("true", name="other", verb="create")
    identity = inspect()["id"]
    hutch("update", "--ttl=1h", "box")
    hutch("restart", "box")
    hutch("rename", "box", "db")
    hutch("rm", "-f", "db")
    life = "create start update kill die stop start restart rename kill die stop destroy"
    assert actions(f"container={identity[:12]}") == actions("label=tier=db") == life.split()
    assert actions("event=create", "event=rename", "image=hutch") == ["create", "create", "rename"]
    assert actions("type=network") == actions("image=hut") == []
    line = hutch("events", "--until=0s", "-fevent=rename")
    assert re.match(f"{STAMP} container rename {identity} .*name=db, oldName=/box, tier=db", line)
    event = json.loads(hutch("events", "--until=0s", "-fevent=destroy", "--format=json"))
    assert (event["Type"], event["Actor"]["ID"], event["from"]) == ("container", identity, IMAGE)
    go_names = "--format={{.Status}} {{.ID}} {{.From}} {{.TimeNano}}"
    shown = hutch("events", "--until=0s", "-fevent=destroy", go_names)
    assert shown == f"destroy {identity} {IMAGE} {event['timeNano']}\n"
    assert "nope" in refusal("events", "--filter=nope=1")


def test_new_events_are_followed_without_waking_up():
    start("true", name="earlier", verb="create")
    with background("events", "-ftype=container", "--format={{.Actor.Attributes.name}}") as events:
        await_blocked(events)
        status = Path(f"/proc/{events.pid}/status")
        switches = re.findall(".*ctxt_switches.*", status.read_text())
        hutch("events", f"--until={time.time() + 0.3}")
        assert re.findall(".*ctxt_switches.*", status.read_text()) == switches
        start("true", name="later", verb="create")
        assert events.stdout.readline() == "later\n"


def test_events_and_logs_in_python():
    box = factory("echo hi").create("box")
    now = datetime.now(timezone.utc)
    following = library.events(since=now, follow=True)
    box.start()
    assert [next(following).action for _ in range(2)] == ["start", "die"]
    last = list(library.events())[-1]
    assert (last.id, last.attributes["exitCode"]) == (box.container_id, "0")
    assert now < last.time < now + timedelta(hours=1)
    assert re.fullmatch(f"{STAMP} hi\n", box.logs(since=now, timestamps=True).decode())
    assert box.logs(until=now.timestamp()) == b""


@pytest.mark.parametrize("verb", ["run", "create"])
def test_rename(verb):
    start("sleep 1d", "--rm", verb=verb)
    start("true", name="taken", verb="create")
    assert "is in use" in refusal("rename", "box", "taken")
    assert "already" in refusal("rename", "box", "box")
    assert "session id" in refusal("rename", "box", "")
    assert hutch("rename", "box", "new") == ""
    assert "no sandbox" in refusal("inspect", "box")
    hutch("update", "--ttl=1h", "new")
    assert inspect("new")["name"] == "new"
    hutch("rm", "-f", "new")
    for name in ("box", "new"):
        start("true", name=name, verb="create")


def test_a_workspace_keeps_its_session_id():
    start("true", "--agent", name="agent", verb="create")
    start("true", verb="create")
    assert "has a workspace" in refusal("rename", "agent", "other")
    hutch("rm", "agent")
    assert "has a workspace" in refusal("rename", "box", "agent")


def test_a_name_that_a_killed_rename_left_is_free(store):
    start("true", verb="create")
    (store / "sessions" / hashlib.sha256(b"half").hexdigest()).symlink_to(inspect()["id"])
    start("true", name="half", verb="create")
    assert inspect("half")["id"] != inspect()["id"]


def test_rename_in_python():
    sandboxes = factory("sleep 1d")
    box = sandboxes.run("box")
    box.rename("new")
    assert box.session_id == "new"
    assert [one.session_id for one in sandboxes.list()] == ["new"]
    assert sandboxes.get("box") is None
