"""The types that the fields of SandboxConfig are made of, and their way into the native module."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

StrPath = str | os.PathLike[str]


class Default(str):
    """A field's default, which can be told from the same text given by the user."""

    __slots__ = ()


@dataclass
class ProxyConfig:
    """An HTTP proxy that carries a sandbox's connections to some hosts."""

    url: str = ""
    _: KW_ONLY
    hosts: Sequence[str] = ()
    ca: StrPath = ""
    basic_auth: str = ""
    client_certificate: str = ""


def encode_name(name: str) -> bytes:
    """Leaves it to the library to refuse what is not UTF-8."""
    return str.encode(name, errors="surrogatepass")


def encode_all(texts: Sequence[StrPath]) -> list[bytes]:
    if isinstance(texts, str):
        raise TypeError("expected a list, not a str")
    return [os.fsencode(text) for text in texts]


def encode_variables(variables: Mapping[str, object] | None) -> dict[bytes, bytes]:
    """A value that is not text, such as a port number, is formatted. None sets nothing."""
    return {
        os.fsencode(name): os.fsencode(value if isinstance(value, bytes) else str(value))
        for name, value in (variables or {}).items()
        if value is not None
    }


def encode_user(user: str | int | None) -> bytes:
    """Empty means the sandbox's user. The id 0 is not empty."""
    return os.fsencode("" if user is None else str(user))
