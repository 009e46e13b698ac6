"""What a pickle holds in place of a native sandbox or factory.

A reference finds the real object at its first use, and passes every call on to that. So unpickling
neither blocks nor fails, which would break the pool or the event loop that does it.
"""

import json
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, cast

from hutch import _native
from hutch._config import from_native, to_native
from hutch._encoding import encode_variables
from hutch._errors import NotFoundError


@dataclass
class _Reference:
    store_root: bytes

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if "_found" not in vars(self):
            _require_store(self.store_root)
            vars(self).setdefault("_found", self._find())
        return getattr(self._found, name)

    def __getstate__(self) -> dict[str, Any]:
        return asdict(self)

    def _find(self) -> object:
        raise NotImplementedError


@dataclass
class _SandboxReference(_Reference):
    container_id: str
    session_id: str

    def _find(self) -> _native.Sandbox:
        return _native.find_sandbox(self.store_root, self.container_id)


@dataclass
class _FactoryReference(_Reference):
    #: Any text in a config may be a secret, so the store keeps it all.
    config_key: str

    def _find(self) -> _native.SandboxFactory:
        config = from_native(json.loads(_native.kept_config(self.store_root, self.config_key, "")))
        config = replace(config, root=os.fsdecode(self.store_root))
        return _native.SandboxFactory.open(to_native(config))


def refer_to_sandbox(sandbox: _native.Sandbox) -> _native.Sandbox:
    reference = _SandboxReference(sandbox.store_root, sandbox.container_id, sandbox.session_id)
    return cast(_native.Sandbox, reference)


def refer_to_factory(factory: _native.SandboxFactory) -> _native.SandboxFactory:
    if not isinstance(factory, _native.SandboxFactory):
        return factory
    text = json.dumps(factory.config(), default=os.fspath).encode()
    key = _native.keep_config(factory.store_root, text, "")
    return cast(_native.SandboxFactory, _FactoryReference(factory.store_root, key))


def keep_variables(sandbox: _native.Sandbox, variables: dict[bytes, bytes]) -> str:
    """Returns a key that a pickle can hold in place of these, which may be secrets."""
    texts = {os.fsdecode(name): os.fsdecode(value) for name, value in variables.items()}
    return _native.keep_config(sandbox.store_root, json.dumps(texts).encode(), sandbox.container_id)


def kept_variables(sandbox: _native.Sandbox, key: str) -> dict[bytes, bytes]:
    _require_store(sandbox.store_root)
    text = _native.kept_config(sandbox.store_root, key, sandbox.container_id)
    return encode_variables(json.loads(text))


def _require_store(store_root: bytes) -> None:
    """Opening a store would create it."""
    if not (root := Path(os.fsdecode(store_root))).is_dir():
        raise NotFoundError(f"the pickle refers to the store {root}, which this machine lacks")
