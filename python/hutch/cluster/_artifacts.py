"""Numbers the versions of an artifact across nodes. Each stays on the node that saved it."""

import hashlib
import json
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from hutch._encoding import encode_name
from hutch._sessions import Artifact

# Among the nodes of an artifact, this key has the last version that was removed.
_REMOVED = "removed"


class Versions:
    """The last version of each artifact on each node, in a file for each session.

    The head keeps them, since a number stays taken when its version is deleted or its node is away.
    """

    def __init__(self, directory: Path) -> None:
        directory.mkdir(mode=0o700, exist_ok=True)
        self._directory = directory
        self._lock = threading.Lock()

    def record(self, node: str, artifacts: Iterable[Artifact]) -> None:
        for artifact in artifacts:
            with self._lock:
                names = self._read(artifact.session_id)
                nodes = names.setdefault(artifact.name, {})
                if artifact.version > nodes.get(node, 0):
                    nodes[node] = artifact.version
                    self._write(artifact.session_id, names)

    def record_removal(self, session_id: str, name: str) -> bool:
        """Returns whether there was a version to remove."""
        with self._lock:
            names = self._read(session_id)
            nodes = names.get(name, {})
            if (last := max(nodes.values(), default=0)) <= nodes.get(_REMOVED, 0):
                return False
            nodes[_REMOVED] = last
            self._write(session_id, names)
            return True

    def is_removed(self, artifact: Artifact) -> bool:
        return artifact.version <= self.by_node(artifact.session_id, artifact.name).get(_REMOVED, 0)

    def nodes_with_last(self, session_id: str, name: str) -> set[str]:
        """A node has another id each time that it joins. There are none after a removal."""
        nodes = self.by_node(session_id, name)
        last = max(nodes.values(), default=0)
        holders = {node for node, version in nodes.items() if version == last}
        return set() if _REMOVED in holders else holders

    def by_node(self, session_id: str, name: str) -> dict[str, int]:
        return self._read(session_id).get(name, {})

    def by_name(self, session_id: str) -> dict[str, int]:
        return {name: max(nodes.values()) for name, nodes in self._read(session_id).items()}

    def _write(self, session_id: str, names: Mapping[str, Mapping[str, int]]) -> None:
        draft = self._directory / "draft"
        draft.write_text(json.dumps(names))
        draft.replace(self._directory / _digest(session_id))

    def _read(self, session_id: str) -> dict[str, dict[str, int]]:
        path = self._directory / _digest(session_id)
        try:
            names: dict[str, dict[str, int]] = json.loads(path.read_bytes())
        except (FileNotFoundError, json.JSONDecodeError):
            # A power cut may leave an empty file. The agents' inventories fill it again.
            return {}
        return names


def skip_versions(store: Path, session_id: str, last: Mapping[str, int]) -> None:
    """Has a store number on from `last`. An empty directory is how it marks a deleted version."""
    area = store / "artifacts"
    session = area / _digest(session_id)
    for directory in (area, session):
        directory.mkdir(mode=0o700, exist_ok=True)
    for name, count in last.items():
        for version in range(1, count + 1):
            (session / f"{_digest(name)}.{version}").mkdir(mode=0o700, exist_ok=True)


def _digest(name: str) -> str:
    return hashlib.sha256(encode_name(name)).hexdigest()
