"""`hutch rename`."""

import hashlib

import pytest

import hutch as library
from hutch_cli import hutch, refusal
from service_commands import inspect, start

pytestmark = pytest.mark.rootless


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
    sandboxes = library.SandboxFactory.open(library.SandboxConfig("hutch", "busybox"))
    box = sandboxes.run("box")
    box.rename("new")
    assert box.session_id == "new"
    assert [one.session_id for one in sandboxes.list()] == ["new"]
    assert sandboxes.get("box") is None
