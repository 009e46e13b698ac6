import pytest

from harness import HUTCH, TIMEOUT, eventually, run
from mcp_client import McpClient


@pytest.mark.rootless
def test_a_job_starts_where_the_shell_is_and_is_written_to_and_read(client):
    client.sh("cd /tmp; export V='a \"b\" $c'")
    command = 'echo "$PWD $V"; cat; exit 3'
    assert "[running; " in client.ok("job", action="start", name="cat", command=command, wait=0)
    client.ok("job", action="write", name="cat", input="名\n", wait=0)
    text = client.ok("job", action="write", name="cat", wait=TIMEOUT)
    assert text == '/tmp a "b" $c\n名\n[exit status 3; offset 18 goes on]'
    assert client.ok("job", action="read", name="cat", offset=14).startswith("名\n[exit")
    assert client.ok("job", action="list") == f"cat (exit status 3): {command}\n"


def test_a_job_outlives_the_server_and_stops_with_all_that_it_started(connect, node, is_running):
    command = "setsid sleep 4001 & sleep 4002"
    connect().ok("job", action="start", name="server", command=command, wait=0)
    eventually(lambda: is_running("sleep 4001"))
    node("await client.close()")

    client = McpClient(node, "box")
    assert "server" in client.failure("job", action="start", name="server", command="true")
    assert "[running; " in client.ok("job", action="read", name="server", wait=0)
    assert "exit status 143" in client.ok("job", action="stop", name="server")
    assert not is_running("sleep 400")


def test_long_output_is_bounded_and_says_what_is_missing(connect):
    command = "yes | head -c 3000000; echo last"
    text = connect().ok("job", action="start", name="loud", command=command, wait=TIMEOUT)
    assert "older bytes are no longer kept]" in text.splitlines()[0]
    assert text.endswith("last\n[exit status 0; offset 3000005 goes on]")
    assert len(text) < 33_000


def test_the_persons_jobs_are_out_of_reach(connect):
    client = connect()
    run(HUTCH, "job", "start", "--name=admin", "-u0", "box", "sh")
    assert client.ok("job", action="list") == "[no output]"
    for name in ("admin", "../admin", "\0admin"):
        client.failure("job", action="write", name=name, input="touch /ran\n")
        client.failure("job", action="read", name=name)
        client.failure("job", action="stop", name=name)


def test_arguments_that_do_not_fit_the_action_are_refused(connect):
    client = connect()
    for reason, arguments in [
        ("needs the argument 'name'", {"action": "start", "command": "true"}),
        ("needs the argument 'command'", {"action": "start", "name": "a"}),
        ("only write", {"action": "start", "name": "a", "command": "cat", "input": "x"}),
        ("only start", {"action": "write", "name": "a", "command": "x"}),
        ("NUL", {"action": "start", "name": "a", "command": "a\0b"}),
    ]:
        assert reason in client.failure("job", **arguments)
    assert client.ok("job", action="list") == "[no output]"


@pytest.mark.full
def test_a_job_that_neither_reads_nor_yields_holds_up_no_call(connect, is_running):
    client = connect()
    client.ok("job", action="start", name="deaf", command="trap '' TERM; sleep 4001", wait=0)
    assert "has not read" in client.failure("job", action="write", name="deaf", input="x" * 10**7)
    assert "exit status 137" in client.ok("job", action="stop", name="deaf")
    assert not is_running("sleep 4001")
