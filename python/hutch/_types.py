"""The types that arguments and the fields of SandboxConfig are made of."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime

StrPath = str | os.PathLike[str]
Arguments = StrPath | Sequence[StrPath]
#: A datetime, or seconds since 1970. A datetime without a zone is local.
Time = datetime | float | None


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
