"""Runs inside a sandbox, between `hutch mcp` and an IPython kernel in the directory argv[1].

Each line in is JSON: code to run, or null to interrupt it. Each line out is an object with "text",
or with "image" and "type", or with "ok", which ends the answer.
"""

import base64
import json
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import Any

try:
    import ipykernel  # noqa: F401 (the kernel would fail later, with a less clear error)
    from jupyter_client.manager import KernelManager
except ImportError:
    sys.exit("python3 has no ipykernel here; install it, or use hutch:agent")

CHARACTERS_IN_A_LINE = 16384
COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def send(**message: object) -> None:
    print(json.dumps(message, ensure_ascii=False), flush=True)


def send_text(text: str) -> None:
    for start in range(0, len(text), CHARACTERS_IN_A_LINE):
        send(text=text[start : start + CHARACTERS_IN_A_LINE])


def show(kind: str, content: dict[str, Any]) -> None:
    if kind == "stream":
        send_text(content["text"])
    elif kind == "error":
        send_text(COLOURS.sub("", "\n".join(content["traceback"])) + "\n")
    elif kind in ("display_data", "execute_result"):
        data = content["data"]
        for media_type in ("image/png", "image/jpeg"):
            with suppress(KeyError, TypeError, ValueError):
                image = base64.b64encode(base64.b64decode(data[media_type])).decode()
                return send(image=image, type=media_type)
        send_text(f"{data.get('text/plain', '')}\n")
    return None


class Kernel:
    def __init__(self, sockets: str) -> None:
        # Without a TCP port, the kernel cannot be reached from the host's network.
        self.manager = KernelManager(
            transport="ipc", ip=f"{sockets}/ipc", connection_file=f"{sockets}/connection.json"
        )
        self.manager.start_kernel(
            cwd=sys.argv[1],
            stdout=subprocess.DEVNULL,
            extra_arguments=["--HistoryManager.enabled=False"],
        )
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready()

    def run(self, code: str, cancelled: threading.Event) -> bool:
        request = self.client.execute(code, allow_stdin=False, stop_on_error=False)
        ok, begun, interrupted = True, False, False
        while self.manager.is_alive():
            try:
                message = self.client.get_iopub_msg(timeout=0.1)
            except queue.Empty:
                message = None
            if message and message["parent_header"].get("msg_id") == request:
                kind, content = message["msg_type"], message["content"]
                if content.get("execution_state") == "idle":
                    self.client.get_shell_msg()
                    return ok
                show(kind, content)
                ok = ok and kind != "error"
                if not begun:
                    begun = kind == "execute_input"
                    continue
            # The kernel ignores an interrupt until the code runs.
            if cancelled.is_set() and begun and not interrupted:
                self.manager.interrupt_kernel()
                interrupted = True
        status = self.manager.provisioner.process.returncode
        if status == -signal.SIGKILL:
            sys.exit("it was killed, perhaps for want of memory")
        sys.exit(f"it ended with status {status}")


def read_requests(requests: "queue.Queue[tuple[str, threading.Event]]") -> None:
    cancelled = threading.Event()
    # Python aborts at its exit if a thread is still reading sys.stdin.
    with open(0, "rb", closefd=False) as lines:
        for code in map(json.loads, lines):
            if code is None:
                cancelled.set()
            else:
                cancelled = threading.Event()
                requests.put((code, cancelled))


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    requests: queue.Queue[tuple[str, threading.Event]] = queue.Queue()
    threading.Thread(target=read_requests, args=[requests], daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="hutch-kernel-") as sockets:
        kernel = Kernel(sockets)
        while True:
            request = requests.get()
            if not kernel.manager.is_alive():
                send_text("[the last kernel has ended, and its variables are lost]\n")
                kernel = Kernel(sockets)
            send(ok=kernel.run(*request))


main()
