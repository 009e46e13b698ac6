"""`hutch events`."""

import json
import re
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

import hutch as library
from hutch_cli import await_blocked, background, hutch, refusal
from service_commands import IMAGE, actions, inspect, start

pytestmark = pytest.mark.rootless

STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z"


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
    assert shown == f"destroy {identity} {IMAGE} {event['timeNano']}"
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
    config = library.SandboxConfig("hutch", "busybox", command=["echo", "hi"])
    box = library.SandboxFactory.open(config).create("box")
    now = datetime.now(timezone.utc)
    following = library.events(since=now, follow=True)
    box.start()
    assert [next(following).action for _ in range(2)] == ["start", "die"]
    last = list(library.events())[-1]
    assert (last.id, last.attributes["exitCode"]) == (box.container_id, "0")
    assert now < last.time < now + timedelta(hours=1)
    assert re.fullmatch(f"{STAMP} hi\n", box.logs(since=now, timestamps=True).decode())
    assert box.logs(until=now.timestamp()) == b""
