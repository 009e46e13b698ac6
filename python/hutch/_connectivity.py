"""Changes to what can reach a sandbox, and what it can reach."""

from collections.abc import Sequence
from typing import Literal

from hutch import _native
from hutch._handles import SandboxCalls
from hutch._types import encode_all, encode_name


class Connectivity(SandboxCalls):
    """The methods of Sandbox that open and close its ports and its network."""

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
