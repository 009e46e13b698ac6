"""The calls of a Sandbox for its published ports and its outbound network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from hutch import _native
from hutch._encoding import encode_all, encode_name, to_duration
from hutch._errors import logged
from hutch._handles import SandboxCalls


@dataclass(frozen=True)
class PublishedPort:
    """A port of the host, at a numeric `address`, that leads to the sandbox's port `guest`."""

    address: str
    host: int
    guest: int
    udp: bool


@dataclass(frozen=True)
class NetworkEvent:
    """A connection or a look-up, and the `rule` that decided on it.

    `error` says why one that was allowed failed all the same.
    """

    time: str
    protocol: str
    host: str
    port: int
    allowed: bool
    rule: str
    error: str


class Connectivity(SandboxCalls):
    @property
    def host_port(self) -> int | None:
        """The host port that now leads to the config's `vnc_port`."""
        return self._native.host_port

    def ports(self) -> list[PublishedPort]:
        """All that it publishes. Raises hutch.Error unless it is running or paused."""
        return self._native.ports()

    def port(self, guest: int) -> int | None:
        """The host port that leads to the sandbox's port `guest`, if that is published."""
        with logged(f"look up a port of {self._native.session_id!r}"):
            return self._native.port(guest)
        return None

    def wait_for_port(self, guest: int, timeout: float) -> bool:
        """Whether something in the sandbox listens on a TCP port within `timeout` seconds."""
        with logged(f"wait for a port of {self._native.session_id!r}"):
            self._native.wait_for_port(guest, to_duration(timeout))
            return True
        return False

    def publish(
        self, guest: int, *, address: str = "127.0.0.1", host_port: int = 0, udp: bool = False
    ) -> int:
        """Publishes the port `guest` until the sandbox stops, and returns the host's port.

        The sandbox needs no network, and its server may listen on the loopback only. A `host_port`
        of 0 picks a free one, or the one that already leads there. Raises hutch.Error.
        """
        options = _native.PublishOptions(encode_name(address), host_port, udp)
        return self._native.publish(guest, options)

    def unpublish(self, guest: int, *, udp: bool = False) -> None:
        """Closes every port that leads to `guest`, if any does, and resets the connections."""
        self._native.unpublish(guest, udp)

    def listening_ports(self) -> list[int]:
        """The TCP ports on which something inside listens, in order. Raises hutch.Error."""
        return self._native.listening_ports()

    def change_network(
        self,
        *,
        mode: Literal["none", "limited", "unrestricted"] | None = None,
        allow_hosts: Sequence[str] = (),
        revoke_hosts: Sequence[str] = (),
        allow_local_ports: Sequence[int] = (),
        revoke_local_ports: Sequence[int] = (),
        allow_package_managers: bool | None = None,
    ) -> None:
        """Edits the policy, and cuts the connections that it then forbids. Raises hutch.Error.

        Another `mode` begins with an empty allow-list, and then the other arguments apply.
        """
        change = _native.NetworkChange(
            encode_all(allow_hosts),
            encode_all(revoke_hosts),
            list(allow_local_ports),
            list(revoke_local_ports),
            None if mode is None else encode_name(mode),
            allow_package_managers,
        )
        self._native.change_network(change)

    def net_log(self) -> list[NetworkEvent]:
        """What the sandbox has connected to or been refused, oldest first. Raises hutch.Error."""
        return self._native.net_log()

    def follow_net_log(self, on_event: Callable[[NetworkEvent], object]) -> None:
        """Passes on those events, and then each new one until the sandbox stops.

        An exception in `on_event` ends the call. Raises hutch.Error.
        """
        self._native.follow_net_log(on_event)
