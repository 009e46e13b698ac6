"""Takes a SandboxConfig to and from the native module."""

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from hutch import _native
from hutch._encoding import encode_variables
from hutch._errors import InvalidArgumentError
from hutch._settings import TYPES, SandboxConfig
from hutch._types import Default, ProxyConfig, StrPath


def _encode_directory(path: Any) -> Any:
    if isinstance(path, Default):
        return None
    return os.fspath(path) if isinstance(path, os.PathLike) else path


#: By C++ type, for the types whose Python form is wider. The native module refuses a wrong value.
_ENCODERS: dict[str, Callable[[Any], Any]] = {
    "Size": lambda size: str(size) if isinstance(size, int) else size,
    "Duration": lambda time: str(time) if isinstance(time, int | float) else time,
    "Variables": encode_variables,
    "Labels": encode_variables,
    "Packages": lambda packages: dict(packages or {}),
    "StringWithDefault": _encode_directory,
    "std::filesystem::path": lambda path: path or "",
    "std::optional<ProxyConfig>": lambda one: one and asdict(one) | {"ca": os.fspath(one.ca)},
}

#: In a config, None leaves these without a limit. An update takes this value for that.
_OPTIONAL_LIMITS: dict[str, object] = {
    "mem_limit": "-1",
    "memswap_limit": "0",
    "mem_reservation": "0",
    "cpus": 0,
    "cpu_quota": -1,
    "cpu_shares": 0,
    "cpuset_cpus": "",
    "cpuset_mems": "",
    "ttl": "-1",
    "idle_timeout": "-1",
}


def _encode(name: str, value: object) -> object:
    encoder = _ENCODERS.get(TYPES[name])
    return encoder(value) if encoder else value


def load_config(file: StrPath) -> SandboxConfig:
    """Reads a YAML or JSON file whose keys are the fields of SandboxConfig."""
    return from_native(_native.load_config(os.fsencode(file)))


def to_native(config: SandboxConfig) -> _native.Config:
    return _native.Config({name: _encode(name, getattr(config, name)) for name in TYPES})


def from_native(values: dict[str, Any]) -> SandboxConfig:
    if values["proxy"] is not None:
        values["proxy"] = ProxyConfig(**values["proxy"])
    # These are left to the default that means the same.
    unset: tuple[object, ...] = (None, [], {})
    return SandboxConfig(**{name: value for name, value in values.items() if value not in unset})


def to_update(fields: Mapping[str, object]) -> _native.Update:
    values: dict[str, object] = {}
    for name, value in fields.items():
        if name not in TYPES:
            raise TypeError(f"a config has no field {name!r}")
        if name not in _native.UPDATABLE_FIELDS:
            known = ", ".join(_native.UPDATABLE_FIELDS)
            message = f"{name} is fixed when a sandbox is created; only these can change: {known}"
            raise InvalidArgumentError(message)
        if value is None and name not in _OPTIONAL_LIMITS:
            raise TypeError(f"{name} needs a value")
        if value is not None:
            values[name] = _encode(name, value)
    for name in fields.keys() - values.keys():
        if name not in ("cpus", "cpu_quota"):
            values[name] = _OPTIONAL_LIMITS[name]
        elif "cpus" not in values:
            # The two are one limit, so a value for either wins over None for the other.
            values.setdefault("cpu_quota", -1)
    return _native.Update(values)
