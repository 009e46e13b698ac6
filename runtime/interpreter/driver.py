"""Runs in a sandbox, between Hutch's clients and the Jupyter kernel for the language argv[1].

messages.hpp describes what it reads and writes. The image chooses the Python, so this keeps to what
3.8 has. It never waits for a client, since one may be suspended or killed at any point.
"""

from __future__ import annotations

import base64
import json
import os
import re
import signal
import sys
import tempfile
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

ADVICE = "install it, or use hutch:agent"

try:
    import zmq
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import KernelManager
except ImportError:
    sys.exit(f"python3 has no ipykernel here; {ADVICE}")

SECONDS_TO_YIELD = 5
CHARACTERS_IN_A_PIECE = 16 << 10
LARGEST_VALUE = 32 << 20
MOST_FORMS = 32
LARGEST_BACKLOG = 64 << 20

COLOURS = re.compile(r"\x1b\[[0-9;:]*m")
MEDIA_TYPE = re.compile(r"[\w.+-]{1,127}/[\w.+-]{1,127}", re.ASCII)
BINARY_TYPE = re.compile(r"(image|audio|video)/[^+]*|application/pdf")

# With -m, a file such as random.py in the working directory would stand in for Python's own, and
# the kernel would not start. IPython puts that directory back on the path, after the library.
#
# ipykernel's thread for the output of subprocesses ends at the first read that is not whole UTF-8.
# All later output is then lost, and blocks once the pipe is full. So it gets one that goes on.
LAUNCH_IPYKERNEL = """
import sys
sys.path = list(filter(None, sys.path))
import codecs, os, runpy
from ipykernel.iostream import OutStream

def forward(self, theirs=getattr(OutStream, "_watch_pipe_fd", None)):
    if not vars(self).keys() >= set(["_fid", "_should_watch", "_original_stdstream_copy"]):
        return theirs(self)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    while (data := os.read(self._fid, 1 << 16)) and self._should_watch:
        self.write(decoder.decode(data))
        os.write(self._original_stdstream_copy, data)

OutStream._watch_pipe_fd = forward
runpy.run_module("ipykernel_launcher", run_name="__main__", alter_sys=True)
"""


def encode(value: object) -> bytes:
    text = value if isinstance(value, str) else json.dumps(value)
    return text.encode(errors="replace")


def without_colours(text: object) -> str:
    return COLOURS.sub("", str(text))


class Outbox:
    """What has yet to go to stdout."""

    def __init__(self) -> None:
        os.set_blocking(1, False)
        self.pieces: deque[memoryview] = deque()
        self.size = 0

    def add(self, data: bytes) -> None:
        self.pieces.append(memoryview(data))
        self.size += len(data)

    def send(self, kind: str, *fields: bytes) -> None:
        head = " ".join([kind, *(str(len(field)) for field in fields)])
        self.add(b"".join([head.encode(), b"\n", *fields]))

    def flush(self) -> None:
        with suppress(BlockingIOError):
            while self.pieces:
                written = os.write(1, self.pieces[0])
                self.size -= written
                if rest := self.pieces.popleft()[written:]:
                    self.pieces.appendleft(rest)

    def clear(self) -> None:
        self.pieces.clear()
        self.size = 0

    def omit(self, size: int = 0, values: int = 0) -> None:
        self.send("omitted", encode(size), encode(values))

    def print(self, stream: str, text: str) -> None:
        if self.size > LARGEST_BACKLOG:
            self.omit(size=len(encode(text)))
            return
        for start in range(0, len(text), CHARACTERS_IN_A_PIECE):
            self.send(stream, encode(text[start : start + CHARACTERS_IN_A_PIECE]))

    def shorten(self, text: object) -> bytes:
        """Three such fields fit in a message."""
        data, half = encode(text), LARGEST_VALUE // 8
        if len(data) <= 2 * half:
            return data
        self.omit(size=len(data) - 2 * half)
        return data[:half] + b"\n[...]\n" + data[-half:]

    def show(self, kind: str, forms: dict[str, Any]) -> None:
        if self.size > LARGEST_BACKLOG and kind == "display":
            self.omit(values=1)
            return
        fields = [self.shorten(forms.pop("text/plain", ""))]
        for media_type, value in forms.items():
            try:
                is_binary = BINARY_TYPE.fullmatch(media_type)
                data = base64.b64decode(value) if is_binary else encode(value)
            except (TypeError, ValueError):
                self.omit(values=1)
                continue
            fits = sum(map(len, [*fields, media_type, data])) <= LARGEST_VALUE
            if fits and len(fields) < 2 * MOST_FORMS and MEDIA_TYPE.fullmatch(media_type):
                fields += [encode(media_type), data]
            else:
                self.omit(values=1)
        self.send(kind, *fields)


def find_kernel(language: str) -> str:
    specs = KernelSpecManager().get_all_specs()
    if language in specs:
        return language
    # The kernel named python3 is that of the Python on the path.
    for name in sorted(specs, key=lambda name: (name != "python3", name)):
        if specs[name]["spec"].get("language", "").lower() == language.lower():
            return str(name)
    if language == "python":
        sys.exit(f"python3 has no ipykernel here; {ADVICE}")
    sys.exit(f"the image has no Jupyter kernel for {language}; it has: {', '.join(sorted(specs))}")


def provide_temporary_directory() -> None:
    """IPython does not start without one, and a sandbox with a read-only root may have none."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        os.environ["TMPDIR"] = "/dev/shm"


class Kernel:
    def __init__(self, name: str, directory: Path) -> None:
        self.context = zmq.Context()
        # At this mark ZeroMQ would drop messages, the one that ends a cell among them.
        self.context.setsockopt(zmq.RCVHWM, 0)
        self.context.setsockopt(zmq.IMMEDIATE, 1)
        self.context.setsockopt(zmq.RECONNECT_IVL, 20)
        # No port can be reached from the host's network. Once connected, we need no files either.
        place = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        with tempfile.TemporaryDirectory(prefix="hutch-kernel-", dir=place) as sockets:
            self.manager = KernelManager(
                kernel_name=name,
                context=self.context,
                transport="ipc",
                ip=f"{sockets}/ipc",
                connection_file=f"{sockets}/connection.json",
            )
            argv = self.manager.kernel_spec.argv
            if "ipykernel_launcher" in argv and "-m" in argv:
                at = argv.index("-m")
                argv[at : at + 2] = ["-c", LAUNCH_IPYKERNEL]
                argv.append("--HistoryManager.enabled=False")
            self.manager.start_kernel(cwd=str(directory), stdout=DEVNULL)
            self.process = self.manager.provisioner.process
            self.shell = self.manager.connect_shell()
            self.control = self.manager.connect_control()
            self.iopub = self.manager.connect_iopub()
            self.wait_until_ready()

    def wait_until_ready(self) -> None:
        """A subscriber misses what comes before it is connected, so we ask until we hear."""
        # A kernel may publish before its other sockets are connected, and would miss a cell.
        senders = self.shell, self.control
        while not (self.iopub.poll(50) and all(one.poll(50, zmq.POLLOUT) for one in senders)):
            if self.process.poll() is not None:
                # The client shows the last line of stderr, which is the kernel's own reason.
                sys.exit(1)
            self.send(self.shell, "kernel_info_request")

    def send(self, socket: zmq.Socket, kind: str, **content: object) -> str:
        message = self.manager.session.msg(kind, content)
        # A kernel that has died takes nothing, and we will hear of its end.
        with suppress(zmq.Again):
            socket.send_multipart(self.manager.session.serialize(message), zmq.NOBLOCK)
        return str(message["header"]["msg_id"])

    def receive(self, socket: zmq.Socket) -> tuple[str, str, dict[str, Any]]:
        """Returns the id of the request that a message answers, its type and its content."""
        # Session.recv also parses dates, and is then slower than a kernel that prints in a loop.
        _, parts = self.manager.session.feed_identities(socket.recv_multipart())
        header, parent, _, content = (json.loads(p.decode(errors="replace")) for p in parts[1:5])
        return parent.get("msg_id", ""), header["msg_type"], content

    def interrupt(self) -> None:
        if self.manager.kernel_spec.interrupt_mode == "message":
            self.send(self.control, "interrupt_request")
        else:
            self.signal(signal.SIGINT)

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def ending(self) -> str | None:
        status = self.process.poll()
        if status is None:
            return None
        if status == -signal.SIGKILL:
            return "it was killed, perhaps for want of memory"
        return f"it ended with status {status}" if status >= 0 else f"signal {-status} ended it"

    def close(self) -> None:
        self.signal(signal.SIGKILL)
        self.process.wait()
        self.context.destroy(linger=0)


@dataclass
class Cell:
    id: str
    code: str
    #: When its client stopped waiting for it.
    cancelled: float | None = None
    request: str = ""
    executing: bool = False
    wants_interrupt: bool = False
    interrupts: int = 0
    failed: bool = False
    replied: bool = False
    idle: bool = False
    exits: bool = False

    def receive(self, kind: str, content: dict[str, Any], outbox: Outbox) -> None:
        if kind == "stream":
            outbox.print("err" if content["name"] == "stderr" else "out", str(content["text"]))
        elif kind in ("display_data", "update_display_data", "execute_result"):
            outbox.show("result" if kind == "execute_result" else "display", content["data"])
        elif kind == "error":
            texts = "\n".join(content["traceback"]), content["ename"], content["evalue"]
            outbox.send("error", *(outbox.shorten(without_colours(text)) for text in texts))
        elif kind == "execute_reply":
            self.replied, self.failed = True, content["status"] != "ok"
            for payload in content.get("payload", []):
                if payload["source"] == "page":  # The answer to "name?".
                    outbox.print("out", without_colours(payload["data"]["text/plain"]) + "\n")
                elif payload["source"] == "ask_exit":
                    self.exits = not payload.get("keepkernel")
        elif kind == "execute_input":
            self.executing = True
        elif kind == "status":
            self.idle = content["execution_state"] == "idle"


class Driver:
    def __init__(self, language: str) -> None:
        self.signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup)
        for number in (signal.SIGCHLD, signal.SIGURG):
            signal.signal(number, lambda *_: None)
        self.kernel_name = find_kernel(language)
        # The code may delete this and make it again.
        self.directory = Path.cwd()
        self.kernel: Kernel | None = None
        self.lost_variables = False
        self.outbox = Outbox()
        self.unread = bytearray()
        self.running: Cell | None = None
        self.waiting: Cell | None = None

    def serve(self) -> None:
        while True:
            ready = self.wait()
            # An interrupt that was sent before a cell is not meant for that cell.
            self.read_signals()
            if 0 in ready:
                self.read_requests()
            heard = self.read_kernel(ready)
            if self.kernel and not heard and (ending := self.kernel.ending()):
                self.drop_kernel(ending)
            if self.running and self.kernel:
                self.advance(self.running, self.kernel)
            if self.waiting and not self.running:
                cell, self.waiting = self.waiting, None
                self.begin(cell)
            self.outbox.flush()

    def wait(self) -> dict[Any, int]:
        poller = zmq.Poller()
        sockets = [self.kernel.iopub, self.kernel.shell] if self.kernel else []
        for source in (0, self.signals, *sockets):
            poller.register(source, zmq.POLLIN)
        if self.outbox.pieces:
            poller.register(1, zmq.POLLOUT)
        is_ending = self.kernel and self.kernel.ending()
        return dict(
            poller.poll(50 if is_ending or (self.running and self.running.cancelled) else None)
        )

    def read_signals(self) -> None:
        with suppress(BlockingIOError):
            if signal.SIGURG in os.read(self.signals, 4096) and self.running:
                self.running.wants_interrupt = True

    def read_requests(self) -> None:
        data = os.read(0, 1 << 20)
        if not data:
            sys.exit()
        self.unread += data
        if b"\n" in data:
            *lines, self.unread = self.unread.split(b"\n")
            for line in lines:
                # A client that was killed may have left half a line.
                with suppress(ValueError):
                    self.take_request(json.loads(line))

    def take_request(self, request: list[str] | None) -> None:
        """Clients take turns, so a new cell also means that nobody waits for an earlier one."""
        if self.running and not self.running.cancelled:
            self.running.cancelled = time.monotonic()
            self.running.wants_interrupt = True
        self.waiting = Cell(*request) if request else None

    def read_kernel(self, ready: dict[Any, int]) -> bool:
        """Returns whether the kernel said anything."""
        if not self.kernel:
            return False
        sockets = [one for one in (self.kernel.iopub, self.kernel.shell) if one in ready]
        for socket in sockets:
            # A cell can publish any message. One that is malformed must not cost it its kernel.
            with suppress(AttributeError, LookupError, TypeError, ValueError):
                request, kind, content = self.kernel.receive(socket)
                if self.running and request == self.running.request:
                    self.running.receive(kind, content, self.outbox)
        return bool(sockets)

    def begin(self, cell: Cell) -> None:
        if self.kernel and (ending := self.kernel.ending()):
            self.drop_kernel(ending)
        self.outbox.clear()
        if not self.kernel:
            self.kernel = Kernel(self.kernel_name, self.directory)
        self.outbox.add(encode(cell.id))
        self.outbox.send("begun", b"restarted" if self.lost_variables else b"")
        self.lost_variables = False
        self.running = cell
        if not cell.code:
            self.end("ok")
            return
        cell.request = self.kernel.send(
            self.kernel.shell,
            "execute_request",
            code=cell.code,
            silent=False,
            store_history=True,
            user_expressions={},
            allow_stdin=False,
            stop_on_error=False,
        )

    def advance(self, cell: Cell, kernel: Kernel) -> None:
        overdue = time.monotonic() - cell.cancelled if cell.cancelled else 0
        # An interrupt that strikes the kernel's own code leaves the request without a reply.
        if cell.idle and (cell.replied or cell.interrupts):
            if cell.exits:
                self.drop_kernel("the code asked it to exit")
            elif cell.interrupts:
                self.end("interrupted")
            else:
                self.end("error" if cell.failed else "ok")
        elif overdue > SECONDS_TO_YIELD:
            self.drop_kernel("it was killed, since the code went on after an interrupt")
        # The kernel ignores an interrupt until the code runs. IPython may also swallow one in the
        # hooks that it runs first, so a second is sent before the kernel is given up.
        elif cell.executing and (
            cell.wants_interrupt or (cell.interrupts == 1 and overdue > SECONDS_TO_YIELD / 2)
        ):
            kernel.interrupt()
            cell.wants_interrupt = False
            cell.interrupts += 1

    def drop_kernel(self, ending: str) -> None:
        if self.kernel:
            self.kernel.close()
        self.kernel, self.lost_variables = None, True
        if self.running:
            self.end("died", ending)

    def end(self, status: str, ending: str = "") -> None:
        self.outbox.send("end", encode(status), encode(ending))
        self.running = None


provide_temporary_directory()
Driver(sys.argv[1]).serve()
