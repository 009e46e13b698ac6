"""NetworkStore: the networks on which sandboxes reach each other by name."""

import builtins
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from hutch import _native
from hutch._encoding import encode_all, encode_name, encode_path, encode_variables, to_prune_filter
from hutch._handles import Handle
from hutch._types import StrPath


@dataclass(frozen=True)
class NetworkEndpoint:
    """A sandbox's place on a network. The other members find it by any of its `dns_names`."""

    network: str
    network_id: str
    sandbox_id: str
    sandbox_name: str
    endpoint_id: str
    address: str
    prefix_length: int
    gateway: str
    mac_address: str
    aliases: list[str]
    dns_names: list[str]


@dataclass(frozen=True)
class NetworkInfo:
    """A network, with the sandboxes that are running on it. A `built_in` one stands for a mode."""

    id: str
    name: str
    driver: str
    created: str
    built_in: bool
    internal: bool
    subnet: str
    gateway: str
    ip_range: str
    labels: dict[str, str]
    members: list[NetworkEndpoint]


class NetworkStore(Handle):
    """The networks of a store. Every method is thread-safe, and raises hutch.Error on failure.

    A `network` or `sandbox` is a name, an id, or at least 12 digits of an id.
    """

    def __init__(self, root: StrPath | None = None) -> None:
        """`root` means what the field of SandboxConfig does."""
        self._native = _native.NetworkStore.open(encode_path(root))

    def create(
        self,
        name: str,
        *,
        internal: bool = False,
        subnet: str = "",
        gateway: str = "",
        ip_range: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> NetworkInfo:
        """Makes a network. An `internal` one gives its members no outbound access.

        No member gets the `gateway`. Those that ask for no address get one from `ip_range`.
        """
        options = _native.NetworkOptions(
            internal, subnet, gateway, ip_range, encode_variables(labels)
        )
        return self._native.create(encode_name(name), options)

    def list(self) -> builtins.list[NetworkInfo]:
        """By name, with the built-in ones."""
        return self._native.list()

    def find(self, network: str) -> NetworkInfo:
        """Raises NotFoundError if there is no such network."""
        return self._native.find(encode_name(network))

    def remove(self, network: str) -> None:
        """Removes a network that no running sandbox is on."""
        self._native.remove(encode_name(network))

    def prune(
        self,
        *,
        labels: Sequence[str] = (),
        spared_labels: Sequence[str] = (),
        until: datetime | None = None,
    ) -> builtins.list[str]:
        """Removes the networks that no running sandbox is on, and returns their names.

        A network must have all of `labels`, lack one of `spared_labels`, and be older than
        `until`. A label is NAME or NAME=VALUE.
        """
        return self._native.prune(to_prune_filter(labels, spared_labels, until))

    def connect(
        self, network: str, sandbox: str, *, aliases: Sequence[str] = (), address: str = ""
    ) -> None:
        """Puts a sandbox on a network, at once if it is running. That lasts across restarts."""
        options = _native.ConnectOptions(encode_all(aliases), address)
        self._native.connect(encode_name(network), encode_name(sandbox), options)

    def disconnect(self, network: str, sandbox: str) -> None:
        """Takes a sandbox off a network, at once if it is running."""
        self._native.disconnect(encode_name(network), encode_name(sandbox))
