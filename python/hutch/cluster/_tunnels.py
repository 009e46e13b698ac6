"""Brings a port on a node's loopback to the caller's, so that the network need not see it."""

import asyncio
import ipaddress
import socket
import struct
import threading
from contextlib import suppress
from dataclasses import replace

from hutch._connectivity import PublishedPort
from hutch._errors import Error
from hutch.cluster._membership import this_client
from hutch.cluster._records import Reference
from hutch.cluster._streams import ask, in_background, pull, push

_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
# The seconds without a connection after which a tunnel asks whether its sandbox is still there.
_CHECK_INTERVAL = 10.0

_lock = threading.Lock()
_tunnels: dict[tuple[Reference, PublishedPort], "_Tunnel"] = {}


class _Tunnel:
    def __init__(self, sandbox: Reference, port: PublishedPort) -> None:
        self.key = (sandbox, port)
        family = socket.AF_INET6 if ":" in port.address else socket.AF_INET
        try:
            self._listener = socket.create_server((port.address, port.host), family=family)
        except OSError:
            self._listener = socket.create_server((port.address, 0), family=family)
        self._listener.setblocking(False)
        self.port: int = self._listener.getsockname()[1]
        in_background(self._serve())

    def close(self) -> None:
        with _lock:
            if _tunnels.get(self.key) is self:
                del _tunnels[self.key]
        # This refuses new connections at once, and wakes the task that then closes it.
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    async def _serve(self) -> None:
        sandbox, loop = self.key[0], asyncio.get_running_loop()
        with self._listener, suppress(Error, OSError):
            while True:
                accepting = asyncio.ensure_future(loop.sock_accept(self._listener))
                while not (await asyncio.wait([accepting], timeout=_CHECK_INTERVAL))[0]:
                    if not await _is_there(sandbox):
                        self.close()
                in_background(self._carry((await accepting)[0]))
        self.close()

    async def _carry(self, connection: socket.socket) -> None:
        sandbox, port = self.key
        agent = sandbox.agent
        with connection, suppress(Error, OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            stream = await ask(agent, "connect", sandbox.container_id, port.guest, port.host)

            upload = asyncio.ensure_future(push(agent, stream, connection))
            try:
                await pull(agent, stream, connection)
                connection.shutdown(socket.SHUT_WR)
                await upload
            except Error:
                # An orderly end would pass a reply that was cut short for a whole one.
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            finally:
                upload.cancel()
                await asyncio.gather(upload, return_exceptions=True)
                agent.tell("release", stream)


async def _is_there(sandbox: Reference) -> bool:
    with suppress(Error):
        return not await ask(sandbox.agent, "missing", [sandbox.container_id])
    return False


def reach(sandbox: Reference, port: PublishedPort) -> PublishedPort:
    """The address and number at which this process finds a port of the sandbox's node.

    A UDP port on another node's loopback is out of reach, and has no address.
    """
    address = ipaddress.ip_address(port.address)
    if address.is_unspecified:
        return replace(port, address=sandbox.agent.ask("address"))
    if not address.is_loopback or this_client().node == sandbox.agent.node:
        return port
    if port.udp:
        return replace(port, address="")
    # The session id may change.
    key = (replace(sandbox, session_id=""), port)
    with _lock:
        if key not in _tunnels:
            _tunnels[key] = _Tunnel(*key)
        return replace(port, host=_tunnels[key].port)


def close_tunnels(container_id: str, guest: int | None = None) -> None:
    for (sandbox, port), tunnel in list(_tunnels.items()):
        if sandbox.container_id == container_id and guest in (None, port.guest):
            tunnel.close()
