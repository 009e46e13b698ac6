"""VaultStore: the secrets of a store."""

import builtins
from collections.abc import Sequence
from dataclasses import dataclass

from hutch import _native
from hutch._encoding import encode_all, encode_path
from hutch._handles import Handle
from hutch._types import StrPath


@dataclass(frozen=True)
class SecretInfo:
    """All about a secret but its value, which no call returns."""

    vault: str
    name: str
    placeholder: str
    hosts: list[str]
    location: str
    urls: list[str]
    for_proxy: bool


class VaultStore(Handle):
    """The vaults of a store. Every method is thread-safe, and raises hutch.Error on failure."""

    def __init__(self, root: StrPath | None = None) -> None:
        """`root` means what the field of SandboxConfig does."""
        self._native = _native.VaultStore.open(encode_path(root))

    def set(
        self,
        vault: str,
        name: str,
        value: str,
        *,
        hosts: Sequence[str] = (),
        location: str | None = None,
        urls: Sequence[str] = (),
        for_proxy: bool = False,
    ) -> None:
        """Stores a secret. With no keyword, one that exists only gets a new value.

        It replaces its placeholder in requests to `hosts`, and goes to `urls` as a bearer token.
        A host gets it only inside TLS, unless its entry begins with "http://". `location` is
        "headers" (the default), "body", "query", or several with commas between.
        """
        scope = _native.SecretScope(encode_all(hosts), location or "", encode_all(urls), for_proxy)
        words = encode_all([vault, name, value])
        self._native.set(words[0], words[1], words[2], scope)

    def list(self) -> builtins.list[SecretInfo]:
        """The secrets of every vault."""
        return self._native.list()

    def remove(self, vault: str, name: str | None = None) -> None:
        """Removes a secret, or without a `name` the whole vault."""
        self._native.remove(vault, name)
