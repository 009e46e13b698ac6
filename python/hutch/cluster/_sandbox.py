"""ClusterSandbox: a Sandbox whose calls run on its node."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import IO, Any, Protocol, TypeVar, cast
from urllib.parse import urlsplit

from hutch import Sandbox
from hutch._config import to_update
from hutch._connectivity import PublishedPort
from hutch._errors import Error, InvalidArgumentError, NotFoundError, logged, logger
from hutch._files import descriptor_of
from hutch._launch import Launched, Request, Streams, connect_streams, failed_launch
from hutch._steps import Steps, waits
from hutch._types import StrPath
from hutch._unattended import DEFAULT_WAIT, UnattendedCommands
from hutch.cluster import _copies, _process
from hutch.cluster._forwarding import Remote, Unpickler, forward_all, modes_of, portable
from hutch.cluster._peer import NodeLostError, Peer
from hutch.cluster._records import LIMIT_FIELDS, NOTE, ElsewhereError, Reference, Started
from hutch.cluster._streams import receive, send
from hutch.cluster._tunnels import close_tunnels, reach

T = TypeVar("T")

#: These log a failure, and return False.
_FAILED_COPIES = {"upload_file": "upload to", "download_file": "download from"}


class _Factory(Protocol):
    """Keeps track of the sandboxes that it returned, and of their forks."""

    def _adopt(self, reference: Reference) -> Steps["ClusterSandbox"]: ...

    def _disown(self, container_id: str) -> None: ...


@forward_all(Sandbox, kept=("exec", "exec_async"))
class ClusterSandbox(Remote, Sandbox):
    """A sandbox on some node of a Ray cluster. It can be passed to tasks and actors.

    A `host_path` is on the caller's machine. Once its node has died, calls raise NodeLostError.
    """

    def __init__(
        self,
        reference: Reference,
        queue_timeout: float | None,
        factory: _Factory | None = None,
    ) -> None:
        if not isinstance(reference, Reference):
            raise TypeError("a ClusterSandbox is made by ClusterFactory.run")
        self._reference = reference
        self._queue_timeout = queue_timeout
        self._factory = factory
        self._unattended = UnattendedCommands()

    @property
    def container_id(self) -> str:
        """64 hex digits."""
        return self._reference.container_id

    @property
    def session_id(self) -> str:
        """Unique in its Ray namespace."""
        return self._reference.session_id

    @property
    def node_id(self) -> str:
        """Ray's id of the node on which this object last found it."""
        return self._reference.agent.node

    @property
    def annotations(self) -> dict[str, str]:
        """A copy of the annotations that it was created with."""
        return {name: value for name, value in self._now("annotations").items() if name != NOTE}

    # These change what the directory knows.

    @waits
    def fork(
        self, session_id: str, *, snapshot: str | None = None, wait: float = DEFAULT_WAIT
    ) -> Steps["ClusterSandbox"]:
        """As the local call. The fork is on this node if there is room, or else on another."""
        if snapshot is None and (self._unattended._pids or wait < 0):
            settle = (self.container_id, set(self._unattended._pids), wait)
            yield from self._on_node(lambda agent: agent.call("settle", *settle))
        fork = yield from self._ask_directory("fork", session_id, snapshot, self._queue_timeout)
        if self._factory is None:
            return ClusterSandbox(fork, self._queue_timeout)
        return (yield from self._factory._adopt(fork))

    @waits
    def move(self, node_id: str | None = None) -> Steps[None]:
        """Takes a stopped sandbox to that node, or to any other that has room. Raises hutch.Error.

        It keeps its ids, settings, files, workspace and snapshots.
        """
        self._reference = yield from self._ask_directory("move", node_id or "", self._queue_timeout)

    @waits
    def rename(self, session_id: str) -> Steps[None]:
        """Changes its session id. A session with a workspace cannot be renamed."""
        yield from self._ask_directory("rename", session_id)
        self._reference = replace(self._reference, session_id=session_id)

    @waits
    def update(self, **fields: Any) -> Steps[None]:
        """As the local call. A larger limit waits for room on the sandbox's node."""
        if fields.keys() & LIMIT_FIELDS:
            to_update(fields)
            yield from self._ask_directory("update", fields, self._queue_timeout)
        else:
            yield from self._invoke("update", **fields)

    @waits
    def remove(self, *, volumes: bool = True) -> Steps[bool]:
        """Stops the sandbox, deletes it, and returns its reservation."""
        close_tunnels(self.container_id)
        with logged(f"remove {self.session_id!r}"):
            if (yield from self._invoke("remove", volumes=volumes)):
                self._leave_factory()
                return True
        return False

    def __enter__(self) -> "ClusterSandbox":
        return self

    def __exit__(self, *exception: object) -> None:
        close_tunnels(self.container_id)
        with suppress(NotFoundError, NodeLostError):
            self._now("__exit__")
        self._leave_factory()

    def _leave_factory(self) -> None:
        if self._factory is not None:
            self._factory._disown(self.container_id)

    # Ports are given as the caller reaches them.

    def ports(self) -> list[PublishedPort]:
        """All that it publishes, each with the address at which this process can reach it."""
        ports = self._now("ports")
        return [reach(self._reference, port) for port in ports]

    def port(self, guest: int) -> int | None:
        """The number of `address(guest)`, if that port is published."""
        host = self._now("port", guest)
        return None if host is None else self._reach(host, guest).host

    def address(self, guest: int) -> tuple[str, int]:
        """Where this process can connect to the published port `guest`. Raises hutch.Error."""
        found = sorted((port for port in self._now("ports") if port.guest == guest), key=_is_udp)
        if not found:
            raise NotFoundError(f"the sandbox does not publish port {guest}", "not_found")
        port = reach(self._reference, found[0])
        if not port.address:
            message = f"the UDP port {guest} is on its node's loopback; publish it on 0.0.0.0"
            raise InvalidArgumentError(message, "invalid_argument")
        return port.address, port.host

    @property
    def host_port(self) -> int | None:
        """The port of this machine that leads to the config's `vnc_port`."""
        host = self._now("host_port")
        return None if host is None else self._reach(host).host

    def publish(self, guest: int, **options: Any) -> int:
        """As the local call, but returns the number at which this process can reach the port."""
        return self._reach(self._now("publish", guest, **options), guest).host

    def unpublish(self, guest: int, *, udp: bool = False) -> None:
        """Raises hutch.Error."""
        self._now("unpublish", guest, udp=udp)
        if not udp:
            close_tunnels(self.container_id, guest)

    def view_url(self) -> str:
        """The address of the desktop's noVNC page, as this machine reaches it."""
        url = urlsplit(self._now("view_url"))
        port = reach(self._reference, PublishedPort(url.hostname, url.port, 0, udp=False))
        return cast(str, url._replace(netloc=f"{port.address}:{port.host}").geturl())

    def _reach(self, host: int, guest: int | None = None) -> PublishedPort:
        for port in sorted(self._now("ports"), key=_is_udp):
            if port.host == host and guest in (None, port.guest):
                return reach(self._reference, port)
        raise NotFoundError("the port is no longer published", "not_found")

    # A tar is passed on as it comes.

    def copy_tar_in(self, tar: IO[bytes], container_path: StrPath, **options: bool) -> None:
        """Unpacks the rest of an open file or pipe into a directory. Raises hutch.Error."""
        source = descriptor_of(tar)
        stream = self._open_tar("copy_tar_in", container_path, options)
        send(self._reference.agent, stream, partial(_copies.pass_bytes, source))

    def copy_tar_out(self, container_path: StrPath, tar: IO[bytes], **options: bool) -> None:
        """Writes a tar of a file or tree to an open file or pipe. Raises hutch.Error."""
        sink = descriptor_of(tar)
        stream = self._open_tar("copy_tar_out", container_path, options)
        receive(self._reference.agent, stream, lambda end: _copies.pass_bytes(end, sink))

    @waits
    def _open_tar(self, name: str, path: StrPath, options: Mapping[str, bool]) -> Steps[bytes]:
        request = ("open_tar", self.container_id, name, path, options)
        return self._on_node(lambda agent: agent.call(*request))

    def __reduce__(self) -> tuple[object, ...]:
        return ClusterSandbox, (self._reference, self._queue_timeout)

    def __repr__(self) -> str:
        where = f"{self.container_id[:12]} on {self.node_id[:12]}"
        return f"<hutch.cluster.ClusterSandbox {self.session_id!r} {where}>"

    def _invoke(self, name: str, /, *arguments: Any, **keywords: Any) -> Steps[Any]:
        return self._call(None, name, arguments, keywords)

    def _call(
        self, named: object, name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Steps[Any]:
        callbacks: list[Callable[..., object]] = []
        arguments = [portable(value, callbacks) for value in arguments]
        keywords = {key: portable(value, callbacks) for key, value in keywords.items()}
        pids = self._unattended._pids
        request = ("invoke", self.container_id, named, name, arguments, keywords, set(pids))
        result, ended = yield from self._on_node(
            lambda agent: agent.call(
                *request, callbacks=callbacks, unpickler=partial(Unpickler, agent, self)
            )
        )
        pids -= ended
        return result

    def _on_node(self, call: Callable[[Peer], Steps[T]]) -> Steps[T]:
        """Follows the sandbox if it has moved."""
        try:
            return (yield from call(self._reference.agent))
        except (ElsewhereError, NodeLostError):
            pass
        yield from self._locate()
        return (yield from call(self._reference.agent))

    def _locate(self) -> Steps[None]:
        agent = yield from self._reference.agent.directory.call("locate", self._reference)
        self._reference = replace(self._reference, agent=agent)

    def _ask_directory(self, operation: str, *arguments: Any) -> Steps[Any]:
        directory = self._reference.agent.directory
        try:
            return (yield from directory.call(operation, self.container_id, *arguments))
        except Error:
            # This raises a clearer one, if the sandbox or its node has gone.
            yield from self._locate()
            raise

    def _copy(self, name: str, arguments: dict[str, Any]) -> Any:
        try:
            # This finds its node.
            self._now("session_id")
            agent = self._reference.agent
            return _copies.copy(agent, name, arguments, lambda given: self._now(name, **given))
        except Error as error:
            if name not in _FAILED_COPIES or isinstance(error, NodeLostError):
                raise
            logger.error("cannot %s %r: %s", _FAILED_COPIES[name], self.session_id, error)
            return False

    def _launch(self, request: Request) -> Launched:
        command_line, _, shell, env, cwd, *rest = request
        fields = shell, portable(env, []), portable(cwd, []), *rest

        def start(streams: Streams) -> Launched:
            sent = Request(portable(command_line, []), modes_of(streams), *fields)
            try:
                return self._join(self._now("_launch", sent))
            except NotFoundError as error:
                return failed_launch(error, streams)

        launched = connect_streams(request.streams, start)
        self._unattended.add(launched.command)
        return launched

    def _start(self, name: str, keywords: dict[str, Any]) -> Launched:
        return self._join(self._now(name, **keywords))

    def _join(self, started: Started) -> Launched:
        return _process.join(self._reference.agent, started)


def _is_udp(port: PublishedPort) -> bool:
    return port.udp
