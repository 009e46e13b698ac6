import json
import subprocess

import pytest

from harness import HUTCH, TIMEOUT, eventually, run
from hutch_cli import attempt
from mcp_client import McpClient
from node import JavaScriptError


def request(number: object, method: object, params: object = None, **members: object) -> bytes:
    message = {"jsonrpc": "2.0", "id": number, "method": method} | members
    return json.dumps(message | ({} if params is None else {"params": params})).encode()


def stateless(revision: object = "2026-07-28", **changes: object) -> dict[str, object]:
    meta = {"protocolVersion": revision, "clientCapabilities": changes.get("capabilities", {})}
    return {"_meta": {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}}


def shell(number: int, command: str) -> bytes:
    return request(number, "tools/call", {"name": "shell", "arguments": {"command": command}})


def cancel(number: object) -> bytes:
    params = {"requestId": number}
    message = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}
    return json.dumps(message).encode()


def converse(*lines: bytes) -> list[dict]:
    command = [HUTCH, "mcp", "box"]
    output = subprocess.check_output(command, input=b"\n".join(lines), timeout=TIMEOUT)
    return [json.loads(line) for line in output.splitlines()]


def test_the_tools_are_listed_with_their_schemas(connect):
    tools = connect().tools()
    names = "shell job ipython read_file write_file edit_file save_artifact ports snapshot"
    assert " ".join(tools) == names
    schema = tools["shell"]["inputSchema"]
    assert (schema["required"], schema["properties"]["timeout"]["default"]) == (["command"], 120)


def test_bad_arguments_are_explained_to_the_model(connect):
    client = connect()
    for reason, arguments in [
        ("needs the argument 'command'", {}),
        ("expected a string", {"command": ["touch", "ran"]}),
        ("no argument 'user'", {"command": "touch ran", "user": "root"}),
        *(
            ("from 1 to 86400", {"command": "touch ran", "timeout": timeout})
            for timeout in (0, 1.5, 1e30, True, "", "0", "9s", "1.5", "null", "9\0")
        ),
    ]:
        assert reason in client.failure("shell", **arguments)
    assert client.ok("shell", command="ls", timeout=None) == "[no output]"
    with pytest.raises(JavaScriptError, match="no tool 'screenshot'"):
        client.call("screenshot")


def test_numbers_and_truth_values_may_come_in_quotes(connect):
    client = connect()
    client.ok("shell", command="printf 'a\\na\\n' >file", timeout="30")
    assert "timed out" in client.failure("shell", command="sleep 3600", timeout="1.0")
    edit = {"path": "file", "old_text": "a", "new_text": "b"}
    assert "more than once" in client.failure("edit_file", **edit, replace_all="false")
    assert "true or false" in client.failure("edit_file", **edit, replace_all="no")
    client.ok("edit_file", **edit, replace_all="True")
    assert client.ok("read_file", path="file", offset="2") == "b\n"


def test_null_stands_for_an_object_that_is_left_out(start_box):
    start_box()
    pong, called = converse(
        b'{"jsonrpc": "2.0", "id": 1, "method": "ping", "params": null}',
        request(2, "tools/call", {"name": "shell", "arguments": None}),
    )
    assert pong["result"] == {}
    assert "needs the argument 'command'" in called["result"]["content"][0]["text"]


def test_the_revision_that_has_batches_gets_them(start_box):
    def batch(*members: bytes) -> bytes:
        return b"[" + b",".join(members) + b"]"

    start_box()
    _, empty, large, pings, mixed = converse(
        request(0, "initialize", {"protocolVersion": "2025-03-26"}),
        batch(),
        batch(*[request(1, "ping")] * 129),
        batch(cancel(99)),
        batch(request(1, "ping")),
        batch(shell(2, "sleep 3600"), b"7", shell(3, "echo three"), request(4, "ping")),
        cancel(2),
    )
    assert [each["error"]["code"] for each in (empty, large)] == [-32600, -32600]
    assert pings == [{"jsonrpc": "2.0", "id": 1, "result": {}}]
    assert [each["id"] for each in mixed] == [None, 4, 3]
    assert mixed[2]["result"]["content"][0]["text"] == "three\n"


def test_malformed_requests_get_errors_and_the_server_goes_on(start_box):
    start_box()
    cases = [
        (b"{", None, -32700),
        (b'"\xff"', None, -32700),
        (b"1e999", None, -32700),
        (request(1, "ping") + b"\0junk", None, -32700),
        (b"7", None, -32600),
        (b"[" + request(1, "ping") + b"]", None, -32600),
        (b"[" * 1_000_000, None, -32600),
        (b'"' + b"x" * (33 << 20) + b'"', None, -32600),
        (b"{}", None, -32600),
        (request(None, "ping"), None, -32600),
        (request([1], "ping"), None, -32600),
        (request(1, "ping", jsonrpc="1.0"), 1, -32600),
        (request(2, 5), 2, -32600),
        (request("三", "resources/list"), "三", -32601),
        (request(4, "initialize"), 4, -32602),
        (request(5, "tools/call", []), 5, -32602),
        (request(6, "tools/call", {"name": 1}), 6, -32602),
        (request(7, "tools/call", {"name": "shell", "arguments": "ls"}), 7, -32602),
        (request(9, "tools/list", {"cursor": "unheard-of"}), 9, -32602),
        (shell(10, "echo \ud83d"), 10, -32700),
    ]
    unanswered = [
        b" \r",
        cancel({}),
        b'{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": 1}',
        b'{"jsonrpc": "2.0", "id": 1, "result": {}}',
    ]
    *errors, last = converse(*(line for line, _, _ in cases), *unanswered, shell(8, "echo alive"))
    assert [(each["id"], each["error"]["code"]) for each in errors] == [c[1:] for c in cases]
    assert last["result"]["content"] == [{"type": "text", "text": "alive\n"}]


def test_a_message_with_a_million_objects_is_answered(start_box):
    start_box()
    (pong,) = converse(request(1, "ping", {"unused": [{}] * 1_000_000}))
    assert pong["result"] == {}


def test_the_revision_is_the_clients_if_it_is_known(start_box):
    start_box()
    answers = converse(
        *(request(1, "initialize", {"protocolVersion": v}) for v in ("2024-11-05", "1999-01-01"))
    )
    assert [each["result"]["protocolVersion"] for each in answers] == ["2024-11-05", "2025-11-25"]


@pytest.mark.parametrize(
    ("negotiation", "revision"),
    [("auto", "2026-07-28"), ({"pin": "2026-07-28"}, "2026-07-28"), ("legacy", "2025-11-25")],
)
def test_the_sdk_gets_the_revision_that_it_asks_for(start_box, node, negotiation, revision):
    start_box()
    client = McpClient(node, "box", negotiation=negotiation)
    assert node("return client.getNegotiatedProtocolVersion()") == revision
    assert node("return client.getServerVersion()")["name"] == "hutch"
    assert "sandbox" in node("return client.getInstructions()")
    assert "shell" in client.tools()
    assert client.sh("echo hello") == "hello\n"


def test_version_1_of_the_sdk_pings_and_cancels(start_box, node, is_running):
    start_box()
    client = McpClient(node, "box", negotiation=None)
    assert "shell" in client.tools()
    client.begin("shell", command="sleep 4001", timeout=3600)
    eventually(lambda: is_running("sleep 4001"))
    assert node("return client.ping()") == {}
    client.cancel()
    assert client.sh("echo next") == "next\n"


def test_the_sdk_may_subscribe_though_nothing_changes(connect):
    client = connect()
    listen = """const subscription = await client.listen({ toolsListChanged: true });
                await subscription.close();
                return subscription.honoredFilter;"""
    assert client.node(listen) == {}
    assert client.sh("echo hello") == "hello\n"


def test_each_request_is_answered_in_its_own_revision(start_box):
    start_box()
    echo = {"name": "shell", "arguments": {"command": "echo hello"}}
    found, _, new_list, old_list, new_call, old_call = (
        answer["result"]
        for answer in converse(
            request(1, "server/discover", stateless()),
            request(2, "initialize", {"protocolVersion": "2025-06-18"}),
            request(3, "tools/list", stateless()),
            request(4, "tools/list", stateless("2025-06-18")),
            request(5, "tools/call", echo | stateless()),
            request(6, "tools/call", echo | {"_meta": {"progressToken": 1}}),
        )
    )
    assert found["supportedVersions"][:2] == ["2026-07-28", "2025-11-25"]
    added = {"resultType": "complete", "_meta": found["_meta"]}
    assert new_list == old_list | added | {"ttlMs": 0, "cacheScope": "private"}
    assert new_call == old_call | added
    assert (set(old_list), set(old_call)) == ({"tools"}, {"content", "isError"})


def test_a_request_without_a_handshake_must_have_all_that_its_revision_requires(start_box):
    start_box()
    touch = {"name": "shell", "arguments": {"command": "touch ran"}}
    unknown, *others = converse(
        request(1, "tools/call", touch | stateless("2099-01-01")),
        request(2, "tools/call", touch | stateless(None)),
        request(3, "tools/call", touch | stateless(capabilities=None)),
        request(4, "server/discover"),
        request(5, "subscriptions/listen", stateless()),
        request(6, "ping", stateless()),
    )
    assert unknown["error"]["code"] == -32022
    assert unknown["error"]["data"]["requested"] == "2099-01-01"
    assert "2026-07-28" in unknown["error"]["data"]["supported"]
    assert [each["error"]["code"] for each in others] == [-32602] * 4 + [-32601]
    assert run(HUTCH, "exec", "box", "ls") == ""


def test_subscriptions_are_bounded_and_closed_at_the_end(start_box):
    start_box()
    params = {"notifications": {"toolsListChanged": True}} | stateless()
    listens = [request(number, "subscriptions/listen", params) for number in range(129)]
    *accepted, refused, closed = converse(*listens, *map(cancel, range(1, 128)))
    key = "io.modelcontextprotocol/subscriptionId"
    assert [each["params"]["_meta"][key] for each in accepted] == list(range(128))
    assert (refused["id"], refused["error"]["code"]) == (128, -32000)
    assert (closed["id"], closed["result"]["_meta"][key]) == (0, 0)


def test_calls_run_in_order_and_one_cancelled_while_waiting_never_runs(start_box):
    start_box()
    calls = [shell(number, f"echo {number} >>log") for number in range(1, 5)]
    answers = converse(shell(0, "sleep 3600"), *calls, cancel(2), cancel("3"), cancel(0))
    assert [each["id"] for each in answers] == [1, 3, 4]
    assert run(HUTCH, "exec", "box", "cat", "log") == "1\n3\n4\n"


def test_a_flood_of_calls_is_refused(start_box):
    start_box()
    calls = [shell(number, "sleep 3600") for number in range(129)]
    (answer,) = converse(*calls, *map(cancel, reversed(range(128))))
    assert (answer["id"], answer["error"]["code"]) == (128, -32000)


def test_an_unknown_sandbox_is_an_error_before_any_request():
    done = attempt("mcp", "nobody")
    assert (done.returncode, done.stdout) == (125, "")
    assert "nobody" in done.stderr
