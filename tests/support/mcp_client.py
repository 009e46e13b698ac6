"""The official MCP client for TypeScript, connected to `hutch mcp`."""

import base64
import os
from dataclasses import dataclass
from typing import Any

from harness import HUTCH
from node import Node


@dataclass
class Answer:
    text: str
    #: The media type and the file.
    images: list[tuple[str, bytes]]
    failed: bool


class McpClient:
    def __init__(self, node: Node, *arguments: str, negotiation: object = "auto") -> None:
        """`negotiation` is the mode of version 2 of the SDK. None means version 1, which is older
        than the revision 2026-07-28."""
        self.node = node
        self.server_pid = node(
            """
            const [{ Client }, { StdioClientTransport }] = (mode
              ? ["client", "client/stdio"]
              : ["sdk/client/index.js", "sdk/client/stdio.js"]
            ).map((name) => require(`@modelcontextprotocol/${name}`));
            const transport = new StdioClientTransport({ command, args, env });
            globalThis.client = new Client(
              { name: "test", version: "1" }, mode ? { versionNegotiation: { mode } } : {});
            globalThis.callTool = (request, options) =>
              client.callTool(request, ...(mode ? [options] : [undefined, options]));
            globalThis.protocolErrors = [];
            client.onerror = (error) => protocolErrors.push(error.message);
            await client.connect(transport);
            return transport.pid;
            """,
            command=str(HUTCH),
            args=["mcp", *arguments],
            env=dict(os.environ),
            mode=negotiation,
        )

    def tools(self) -> dict[str, Any]:
        return {tool["name"]: tool for tool in self.node("return client.listTools()")["tools"]}

    def begin(self, tool: str, /, **arguments: object) -> None:
        self.node(
            """
            globalThis.aborter = new AbortController();
            globalThis.call = callTool(request, { signal: aborter.signal, timeout: timeout });
            call.catch(() => {});
            """,
            request={"name": tool, "arguments": arguments},
        )

    def cancel(self) -> None:
        self.node("aborter.abort('no longer wanted')")

    def call(self, tool: str, /, **arguments: object) -> Answer:
        self.begin(tool, **arguments)
        result = self.node("return call")
        # An answer to a cancelled call would be one.
        assert self.node("return protocolErrors") == []
        blocks = result["content"]
        images = [each for each in blocks if each["type"] == "image"]
        return Answer(
            "".join(each.get("text", "") for each in blocks),
            [(each["mimeType"], base64.b64decode(each["data"], validate=True)) for each in images],
            result["isError"],
        )

    def ok(self, tool: str, /, **arguments: object) -> str:
        answer = self.call(tool, **arguments)
        assert not answer.failed, answer.text
        return answer.text

    def failure(self, tool: str, /, **arguments: object) -> str:
        answer = self.call(tool, **arguments)
        assert answer.failed, answer.text
        return answer.text

    def sh(self, command: str) -> str:
        return self.ok("shell", command=command)
