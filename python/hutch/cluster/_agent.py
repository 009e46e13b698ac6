"""The actor on each node. It runs the local API there, for all the sandboxes of a namespace."""

import io
import os
import pickle
import socket
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import ray

import hutch
from hutch import Sandbox
from hutch._errors import NotFoundError
from hutch._handles import Named
from hutch._launch import Launched
from hutch._unattended import UnattendedCommands
from hutch.cluster import _commands
from hutch.cluster._journal import Journal
from hutch.cluster._keeper import Keeper
from hutch.cluster._peer import PLAIN, Peer, new_id
from hutch.cluster._records import Exit
from hutch.cluster._server import Call, current_call
from hutch.cluster._transfers import Stream

# These only read or wait, so they may run again after a restart. Every other call runs at most
# once. A copy to the caller cannot be among them, since its stage goes with the agent.
_REPEATABLE = frozenset(
    [
        "artifacts",
        "clipboard",
        "cursor_position",
        "diff",
        "directory",
        "exec_info",
        "follow_net_log",
        "info",
        "inspect",
        "job",
        "jobs",
        "kernels",
        "list_files",
        "listening_ports",
        "logs",
        "net_log",
        "port",
        "ports",
        "processes",
        "read_file",
        "read_logs",
        "screenshot",
        "shells",
        "size",
        "skills",
        "snapshots",
        "stat",
        "stats",
        "view_url",
        "wait",
        "wait_for_port",
        "wait_until",
        "watch",
        "workspace_ids",
        "workspaces",
    ]
)
_MOST_REMEMBERED = 4096
_ON_THE_NODE = ("_native", "_sandbox")


@dataclass
class _Series:
    items: Iterator[Any]
    reader: Call | None = None

    def close(self) -> None:
        """Dropping the iterator closes it, once no thread is waiting in it."""
        if self.reader:
            self.reader.close()


class _Pickler(pickle.Pickler):
    """Leaves on the node what cannot travel, and gives the client a way to refer to it."""

    def __init__(self, file: io.BytesIO, agent: "Agent") -> None:
        super().__init__(file)
        self._agent = agent

    def persistent_id(self, value: Any) -> Any:
        if type(value) in PLAIN:
            return None
        if isinstance(value, Sandbox):
            return ("sandbox",)
        if isinstance(value, Named):
            state = {name: part for name, part in vars(value).items() if name not in _ON_THE_NODE}
            return ("named", type(value), {**state, "_key": self._agent.keep(value._native)})
        if isinstance(value, Iterator):
            return ("series", self._agent.hold(_Series(value)))
        return None


class Agent(Keeper):
    def __init__(self, peer: Peer) -> None:
        super().__init__(peer)
        self._journal = Journal(self.home / "journal")
        self._lock = threading.Lock()
        self._natives = OrderedDict[bytes, object]()

    def pickler(self, file: io.BytesIO) -> pickle.Pickler:
        return _Pickler(file, self)

    def keep(self, native: object) -> bytes:
        """Without this, a job, shell or kernel is looked up by its name, as for a pickle."""
        key = new_id()
        with self._lock:
            self._natives[key] = native
            if len(self._natives) > _MOST_REMEMBERED:
                self._natives.popitem(last=False)
        return key

    def do_invoke(
        self,
        container_id: str | None,
        named: tuple[type[Named[Any]], dict[str, Any]] | None,
        name: str,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        unattended: set[int],
    ) -> tuple[Any, set[int]]:
        """Calls a method of a sandbox, of something in it, or without one of the SessionStore.

        The client keeps the pids of its unattended commands. This returns those that have ended.
        """
        commands = UnattendedCommands()
        commands._pids = set(unattended)
        target: Any = self._sessions
        if container_id is not None:
            self._moves.require_none(container_id)
            target = self._residents.find(container_id)
            if name != "rename":
                shared, target = target, object.__new__(type(target))
                vars(target).update(vars(shared), _unattended=commands)
        if named is not None:
            sandbox, target = target, object.__new__(named[0])
            vars(target).update(named[1], _sandbox=sandbox)
            if native := self._natives.get(named[1]["_key"]):
                target._native = native
        if isinstance(getattr(type(target), name), property):
            return getattr(target, name), set()

        call = current_call.get().id
        is_repeatable = name in _REPEATABLE
        if not is_repeatable and self._journal.has(call):
            raise self.interrupted()
        if name == "attach" and container_id is None:
            owner = self._residents.of_session(keywords["session_id"])
            container_id = owner.container_id if owner else None
        with ExitStack() as changing:
            if not is_repeatable:
                changing.enter_context(self._journal.running(call))
                changing.enter_context(self._moves.postponed(container_id or ""))
            bound = {keyword: self.bind(value) for keyword, value in keywords.items()}
            result = getattr(target, name)(*map(self.bind, arguments), **bound)
            if name == "save_artifact":
                self.peer.directory.ask("record_artifact", result)
        if isinstance(result, hutch.Process):
            result = result._release()
        if isinstance(result, Launched):
            result = _commands.share(self, result)
        elif container_id and not named and name in ("remove", "__exit__"):
            self._residents.exists(container_id)
        return result, unattended - commands._pids

    def do_settle(self, container_id: str, unattended: set[int], seconds: float) -> None:
        commands = UnattendedCommands()
        commands._pids = unattended
        commands.wait(self._residents.find(container_id)._native, seconds)

    def do_next(self, key: bytes) -> list[Any]:
        """The next items of a series, as far as they have come. There are none at its end."""
        series: _Series = self.held(key)
        series.reader = current_call.get()
        for item in series.items:
            waiting = len(series.items._items) if isinstance(series.items, hutch.Stream) else 0
            return [item, *islice(series.items, waiting)]
        return []

    async def do_await_exit(self, key: bytes) -> Exit:
        command: _commands.Command = self.held(key)
        return await command.wait()

    def do_control(self, key: bytes, name: str, *arguments: Any) -> None:
        self.held(key).control(name, *arguments)

    def do_open_tar(
        self, container_id: str, name: str, path: Any, keywords: Mapping[str, Any]
    ) -> bytes:
        method = getattr(self._residents.find(container_id), name)

        def copy_tar(end: int) -> None:
            with (
                self._moves.postponed(container_id),
                os.fdopen(end, "r+b", buffering=0, closefd=False) as tar,
            ):
                method(container_path=path, tar=tar, **keywords)

        return self.open_stream(copy_tar)

    def do_connect(self, container_id: str, guest: int, host: int) -> bytes:
        """Looks the port up anew, since another sandbox may have its number by now.

        A `guest` of 0 means the viewer of its desktop.
        """
        sandbox = self._residents.find(container_id)
        if guest == 0:
            url = urlsplit(sandbox.view_url())
            found = [(url.hostname, url.port or 80)]
        else:
            ports = [port for port in sandbox.ports() if port.guest == guest and not port.udp]
            ports.sort(key=lambda port: port.host != host)
            found = [(port.address, port.host) for port in ports]
        if not found:
            raise NotFoundError(f"the sandbox does not publish port {guest}", "not_found")
        connection = socket.create_connection(found[0])
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setblocking(False)
        return self.hold(Stream(connection))

    async def do_address(self) -> str:
        return str(ray.util.get_node_ip_address())
