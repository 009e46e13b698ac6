import os
import signal

import pytest

from harness import HUTCH, eventually, needs_cgroups, run
from mcp_client import McpClient

#: One of its processes leaves the session, as a daemon does.
LONG_COMMAND = "echo begun; setsid sleep 4001 & sleep 4002"


def test_the_directory_and_variables_persist(client):
    assert client.sh("pwd; echo $GIVEN") == "/opt\nyes\n"
    awkward = 'it\'s "a" $(b) `c` \\ 名\nd'
    client.ok("write_file", path="value", content=awkward)
    client.sh('export V="$(cat value)"; mkdir "$V"; cd "$V"; unset GIVEN')
    assert client.sh('printf %s "$V|$PWD|${GIVEN-unset}"') == f"{awkward}|/opt/{awkward}|unset"
    assert client.sh("cd -") == "/opt\n"

    for number, habit in enumerate(
        ["exit 3", "set -e; false", "exec >/dev/null 2>&1 9>lock", "trap : EXIT", "set -x; PATH="]
    ):
        client.call("shell", command=f"cd /tmp; export N={number}; {habit}")
        assert client.sh("echo $PWD $N; cd /") == f"/tmp {number}\n", habit


def test_the_shell_outlives_the_server_and_a_prefix_gives_another(connect, node):
    connect().sh("cd /tmp; greet() { echo hello $1; }; who=you")
    node("await client.close()")
    assert McpClient(node, "--prefix=other", "box").sh("echo $PWD $who") == "/opt\n"
    client = McpClient(node, "box")
    assert client.sh("pwd; greet $who") == "/tmp\nhello you\n"
    assert client.ok("shell", command="echo $PWD $who", restart=True) == "/opt\n"


def test_a_command_does_not_run_elsewhere_when_its_directory_has_gone(client):
    client.sh("export KEPT=yes; mkdir gone; cd gone; rmdir ../gone")
    assert "/opt/gone is gone" in client.failure("shell", command="touch ran")
    assert client.sh("pwd; echo $KEPT; test ! -e ran") == "/\nyes\n"


def test_output_and_status_are_reported(client):
    assert client.failure("shell", command="echo a; echo b >&2; exit 7") == "a\nb\n[exit status 7]"
    assert client.sh("cat") == "[no output]"
    assert client.sh(r"printf 'a\377b'") == "a\ufffdb"
    assert "syntax error" in client.failure("shell", command="if 'then' )").lower()
    assert "status 137" in client.failure("shell", command="kill -KILL $$")
    assert "NUL" in client.failure("shell", command="a\0b")
    assert client.sh("wc -c <<E\n" + "x" * 300_000 + "\nE") == "300001\n"


def test_long_output_keeps_its_start_and_end(client):
    text = client.sh("echo first; yes | head -c 10000000; echo last")
    assert text.startswith("first\n")
    assert text.endswith("last\n")
    assert f"[{10_000_011 - 32768} bytes are left out]" in text
    assert len(text) < 33_000


@pytest.mark.parametrize("margin", ["", "a", "ab", "abc"])
def test_long_output_is_cut_between_characters(connect, margin):
    client = connect()
    content = margin + "🙂" * 20_000 + margin
    client.ok("write_file", path="wide", content=content)
    for text in (client.sh("cat wide"), client.ok("read_file", path="wide")):
        head, remark, tail = text.split("\n")
        assert content.startswith(head)
        assert content.endswith(tail)
        missing = len(content.encode()) - len((head + tail).encode())
        assert remark == f"[{missing} bytes are left out]"


@needs_cgroups
def test_a_command_that_ran_out_of_memory_says_so(connect):
    client = connect("-m32m")
    limit = "cd /sys/fs/cgroup; cat memory.max memory/memory.limit_in_bytes 2>/dev/null || :"
    assert client.sh(limit) == f"{32 << 20}\n"
    greedy = "dd if=/dev/zero of=/dev/null bs=128M count=1"
    assert "out of memory" in client.failure("shell", command=greedy)
    assert "out of memory" not in client.failure("shell", command="exit 137")


def test_a_timeout_ends_that_command_and_no_other(connect, is_running):
    client = connect()
    client.sh("cd /tmp; sleep 4000 &")
    text = client.failure("shell", command=f"cd /; {LONG_COMMAND}", timeout=2)
    assert text.startswith("begun\n[timed out")
    assert [is_running(f"sleep 400{each}") for each in range(3)] == [True, False, False]
    assert client.sh("pwd") == "/tmp\n"


@pytest.mark.rootless
def test_cancelling_ends_the_command_and_the_server_goes_on(connect, is_running):
    client = connect()
    client.begin("shell", command=LONG_COMMAND, timeout=3600)
    eventually(lambda: is_running("sleep 4001") and is_running("sleep 4002"))
    assert "shell" in client.tools()
    client.cancel()
    assert client.sh("echo next") == "next\n"
    eventually(lambda: not is_running("sleep 400"))


def test_a_killed_server_takes_its_command_with_it(connect, is_running):
    client = connect()
    client.begin("shell", command=LONG_COMMAND, timeout=3600)
    eventually(lambda: is_running("sleep 4001") and is_running("sleep 4002"))
    os.kill(client.server_pid, signal.SIGKILL)
    eventually(lambda: not is_running("sleep 400"))


def test_only_the_person_starts_a_stopped_sandbox(connect, node):
    client = connect()
    run(HUTCH, "stop", "-t0", "box")
    assert "not running" in client.failure("shell", command="true")
    assert McpClient(node, "box").sh("echo back") == "back\n"
