"""NetworkStore: the networks on which sandboxes reach each other by name."""

import builtins
import os
from collections.abc import Mapping, Sequence
from datetime import datetime

from hutch import _native
from hutch._handles import Handle
from hutch._prune import to_prune_filter
from hutch._records import NetworkInfo
from hutch._types import StrPath, encode_all, encode_name, encode_variables


class NetworkStore(Handle):
    """The networks of a store. Every method is thread-safe, and raises hutch.Error on failure.

    A `network` or `sandbox` is a name, an id, or at least 12 digits of an id.
    """

    def __init__(self, root: StrPath | None = None) -> None:
        """`root` means what the field of SandboxConfig does."""
        self._native = _native.NetworkStore.open(os.fsencode(root or ""))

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
