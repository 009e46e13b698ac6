import asyncio
import json
import select
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

import hutch
import hutch.aio
from harness import HUTCH, eventually, needs_cgroups, output_of

pytestmark = pytest.mark.rootless


def until(events: Iterator[hutch.FileEvent], kind: str, path: str) -> list[tuple[str, str]]:
    """The events before that one, each only the first time that it comes."""
    seen = {}
    for event in events:
        if (event.kind, event.path) == (kind, path):
            return list(seen)
        seen[event.kind, event.path] = True
    raise AssertionError(f"the watch ended after {list(seen)}")


def supervisors_children(box) -> list[str]:
    pid = box.inspect()["state"]["supervisor_pid"]
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def test_it_reports_the_changes_in_a_directory(box):
    box.make_directory("/w/sub")
    with box.watch("/w/./") as events:
        output_of(box, "cd /w; echo > a; echo > sub/deep; mv a b; rm b; mkdir end")
        assert next(events) == hutch.FileEvent("created", "/w/a", is_directory=False)
        assert until(events, "removed", "/w/b") == [
            ("modified", "/w/a"),
            ("removed", "/w/a"),
            ("created", "/w/b"),
        ]
        assert next(events) == hutch.FileEvent("created", "/w/end", is_directory=True)
        box.write_file("/w/saved", "x")
        assert next(events) == hutch.FileEvent("created", "/w/saved", is_directory=False)


def test_a_recursive_watch_follows_new_and_moved_directories_but_no_link(box):
    output_of(box, "mkdir -p /w/old /out/in /linked; touch /out/in/f; ln -s /linked /w/link")
    with box.watch("/w", recursive=True) as events:
        output_of(box, "cd /w; : > /linked/f; : > old/f; mkdir -p a/b/c; : > a/b/c/f; : > 1")
        made = ["/w/old/f", "/w/a", "/w/a/b", "/w/a/b/c", "/w/a/b/c/f"]
        assert set(until(events, "created", "/w/1")) == {("created", path) for path in made}

        output_of(box, "cd /w; mv /out moved; mv a /left; : > 2")
        assert set(until(events, "created", "/w/2")) == {
            ("created", "/w/moved"),
            ("created", "/w/moved/in"),
            ("created", "/w/moved/in/f"),
            ("removed", "/w/a"),
        }
        output_of(box, "cd /w; : > /left/b/f; echo >> moved/in/f; : > 3")
        assert until(events, "created", "/w/3") == [("modified", "/w/moved/in/f")]


def test_the_whole_sandbox_can_be_watched(box):
    with box.watch("/", recursive=True) as events:
        box.write_file("/etc/new", "")
        assert next(events) == hutch.FileEvent("created", "/etc/new", is_directory=False)


def test_one_file_is_watched_across_its_replacement(box):
    with box.watch("/etc/passwd") as events:
        output_of(box, "cd /etc; cp passwd new; mv new passwd; echo >> passwd; rm passwd")
        assert until(events, "removed", "/etc/passwd") == [
            ("created", "/etc/passwd"),
            ("modified", "/etc/passwd"),
        ]


def test_a_link_is_watched_with_what_it_leads_to(box):
    output_of(box, "mkdir /w /a /b; touch /a/f /b/f; ln -s /a/f /w/hop; ln -s hop /w/link")
    with box.watch("/w/link") as events:
        box.write_file("/w/link", "saved")
        box.make_directory("/w/other")
        output_of(box, "rm /w/hop")
        assert until(events, "removed", "/w/link") == [("created", "/w/link")]
        output_of(box, "ln -s ../b/f /w/hop")
        assert next(events).kind == "created"
        output_of(box, "rm /a/f; echo >> /b/f; rm /w/link")
        assert until(events, "removed", "/w/link") == [("modified", "/w/link")]


def test_a_file_that_is_a_mount_is_watched(box):
    assert " /etc/hosts " in output_of(box, "cat /proc/mounts")
    with box.watch("/etc/hosts") as events:
        output_of(box, "echo >> /etc/hosts")
        assert next(events) == hutch.FileEvent("modified", "/etc/hosts", is_directory=False)


@pytest.mark.parametrize("command", ["rmdir /w", "mv /w /elsewhere"])
def test_it_ends_with_its_directory(box, command):
    box.make_directory("/w")
    events = box.watch("/w")
    output_of(box, command)
    assert list(events) == [hutch.FileEvent("removed", "/w", is_directory=True)]


def test_it_ends_with_the_sandbox_and_needs_one_that_runs(box):
    with pytest.raises(hutch.NotFoundError):
        box.watch("/none")
    events = box.watch("/tmp")
    box.kill()
    assert list(events) == []
    with pytest.raises(hutch.Error, match="not running"):
        box.watch("/tmp")


def test_it_keeps_no_sandbox_from_being_idle(factory):
    box = factory.run("box")
    events = box.watch("/tmp")
    box.set_idle_timeout(0.1)
    assert list(events) == []


@needs_cgroups
def test_it_does_not_hold_up_a_snapshot_or_a_pause(box):
    with box.watch("/tmp") as events:
        box.create_snapshot("one")
        box.pause()
        box.make_directory("/tmp/new")
        assert next(events).path == "/tmp/new"


def test_a_reader_that_falls_behind_is_told_and_then_goes_on(factory):
    count = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if count > 100_000:
        pytest.skip("this host's queue takes too long to fill")
    box = factory.run("box", tmpfs=["/w:size=1m"])
    with box.watch("/w", recursive=True) as events:
        # Long names fill the connection sooner.
        fill = f"for i in $(seq {count + 40_000}); do : > $name$((i % 2)); done"
        output_of(box, f"cd /w; name=$(printf %040d 0); {fill}; mkdir late")
        until(events, "overflow", "/w")
        output_of(box, ": > /w/late/f")
        assert until(events, "created", "/w/late/f") == []


def test_a_task_can_wait_for_changes_and_be_cancelled(config):
    async def main() -> None:
        box = await (await hutch.aio.SandboxFactory.open(config)).run("box")
        async with await box.watch("/tmp") as events:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(anext(events), 0.05)
            await box.make_directory("/tmp/new")
            assert (await anext(events)).path == "/tmp/new"

    asyncio.run(main())


def test_a_killed_client_leaves_no_watcher(box):
    before = supervisors_children(box)
    command = [HUTCH, "file", "watch", "--json", "box", "/tmp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
        try:
            eventually(
                lambda: (
                    box.write_file("/tmp/f", "") or select.select([client.stdout], [], [], 0.1)[0]
                )
            )
            event = json.loads(client.stdout.readline())
        finally:
            client.kill()
    assert event == {"kind": "created", "path": "/tmp/f", "is_directory": False}
    eventually(lambda: supervisors_children(box) == before)
