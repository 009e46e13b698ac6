import json

import pytest

from harness import HUTCH, eventually, needs_cgroups, run
from mcp_client import McpClient

pytestmark = needs_cgroups


@pytest.mark.rootless
def test_a_restore_brings_files_back_and_the_tools_go_on(node, tmp_path):
    (tmp_path / "sandbox.yaml").write_text("{base: 'hutch:busybox', agent: true}")
    client = McpClient(node, f"--config={tmp_path}/sandbox.yaml")
    client.sh("echo good | tee plan >/etc/plan")
    client.ok("snapshot", action="create", name="before")
    client.sh("echo risky | tee plan >/etc/plan; cd /tmp")
    client.ok("snapshot", action="restore", name="before")
    assert client.sh("cat plan /etc/plan") == "good\ngood\n"
    assert client.ok("snapshot", action="list").startswith("before 20")
    client.ok("snapshot", action="remove", name="before")
    assert client.ok("snapshot", action="list") == "[no output]"
    node("await client.close()")
    eventually(lambda: not run(HUTCH, "ps", "-aq"))


def test_the_persons_snapshots_are_out_of_reach(connect):
    client = connect()
    run(HUTCH, "snapshot", "create", "box", "secrets")
    assert client.ok("snapshot", action="list") == "[no output]"
    for name in ("secrets", "/../secrets"):
        for action in ("restore", "remove"):
            assert "no snapshot" in client.failure("snapshot", action=action, name=name)
    assert "name" in client.failure("snapshot", action="create", name="/../planted")


def test_a_restore_undoes_neither_a_pause_nor_a_narrower_network(connect):
    client = connect("--allow-host=site.test")
    client.ok("snapshot", action="create", name="open")
    run(HUTCH, "update", "--network=none", "box")
    run(HUTCH, "pause", "box")
    assert "not running" in client.failure("snapshot", action="restore", name="open")
    run(HUTCH, "unpause", "box")
    client.ok("snapshot", action="restore", name="open")
    assert run(HUTCH, "inspect", "-f", "{{.HostConfig.NetworkMode}}", "box") == "none\n"


def test_their_number_is_limited(connect):
    client = connect()
    for number in range(8):
        client.ok("snapshot", action="create", name=str(number))
    assert "remove one" in client.failure("snapshot", action="create", name="more")


def test_a_disk_limit_also_holds_for_what_is_kept_outside_the_sandbox(start_box, node, store):
    start_box()
    # Few hosts have project quotas, and the tools only ask whether there is a limit.
    (path,) = store.glob("sandboxes/*/sandbox.json")
    record = json.loads(path.read_text())
    record["settings"].setdefault("session", {})["disk_limit"] = 1 << 20
    path.write_text(json.dumps(record))
    client = McpClient(node, "box")
    assert "disk limit" in client.failure("snapshot", action="create", name="copy")
    client.sh("head -c 600000 /dev/zero >file")
    for _ in range(2):
        client.ok("save_artifact", path="file")
    assert "disk limit" in client.failure("save_artifact", path="file", name="other")
    run(HUTCH, "artifact", "rm", "box", "file")
    client.ok("save_artifact", path="file")
