"""The vaults and the sessions' files of a namespace, with the calls of the local stores."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, cast

from hutch import SessionStore, VaultStore
from hutch._errors import Error, NotFoundError
from hutch._sessions import Artifact, WorkspaceInfo
from hutch._steps import Steps, waits
from hutch._vaults import SecretInfo
from hutch.cluster import _copies
from hutch.cluster._forwarding import Remote, forward_all
from hutch.cluster._peer import NodeLostError, Peer


class ClusterVaults(VaultStore):
    """The head node keeps them. A node has a vault as long as one of its sandboxes uses it."""

    def __init__(self, directory: Peer) -> None:
        self._directory = directory

    def __reduce__(self) -> tuple[object, ...]:
        return ClusterVaults, (self._directory,)

    def set(self, vault: str, name: str, value: str, **scope: Any) -> None:
        """As the local call. Every node that has the vault has the value when this returns."""
        self._directory.confide("vaults", "set", [vault, name, value], scope)

    def list(self) -> "_Secrets":
        """The secrets of every vault."""
        return cast(_Secrets, self._directory.ask("vaults", "list", [], {}))

    def remove(self, vault: str, name: str | None = None) -> None:
        """Removes a secret, or without a `name` the whole vault, from every node."""
        self._directory.ask("vaults", "remove", [vault, name], {})


_Secrets = list[SecretInfo]


@forward_all(SessionStore)
class ClusterSessions(Remote, SessionStore):
    """The workspaces and artifacts of all nodes. A memory store is one node's, and is left out."""

    def __init__(self, directory: Peer) -> None:
        self._directory = directory

    def __reduce__(self) -> tuple[object, ...]:
        return ClusterSessions, (self._directory,)

    @waits
    def workspaces(self, *session_ids: str) -> Steps[list[WorkspaceInfo]]:
        """By session id. Each `path` is on its node."""
        found = yield from self._gather("workspaces", *session_ids)
        return sorted(found, key=lambda workspace: workspace.session_id)

    @waits
    def workspace_ids(self) -> Steps[list[str]]:
        """In order."""
        return sorted((yield from self._gather("workspace_ids")))

    @waits
    def artifacts(self, session_id: str | None = None) -> Steps[list[Artifact]]:
        """Of one session, or of all."""
        found = yield from self._gather("artifacts", session_id)
        return sorted(found, key=lambda one: (one.session_id, one.name, one.version))

    @waits
    def remove_artifact(self, session_id: str, name: str) -> Steps[None]:
        """Deletes every version, on every node. Their numbers are not used again."""
        had_any = yield from self._directory.call("record_artifact_removal", session_id, name)
        agents = yield from self._directory.call("agents", session_id, name)
        failures = []
        for agent in agents:
            try:
                yield from _invoke_on(agent, "remove_artifact", [session_id, name], {})
            except (NotFoundError, NodeLostError) as error:
                failures.append(error)
        if len(failures) == len(agents) and not had_any:
            raise _first_of(failures, session_id)

    def _gather(self, name: str, *arguments: Any) -> Steps[list[Any]]:
        found = []
        for agent in (yield from self._directory.call("agents")):
            with suppress(NodeLostError):
                found += yield from _invoke_on(agent, name, arguments, {})
        return found

    def _invoke(self, name: str, /, *arguments: Any, **keywords: Any) -> Steps[Any]:
        if "memory" in name:
            raise Error("a memory store belongs to one node; use SessionStore there", "unsupported")
        session_id = arguments[0] if arguments else keywords.get("session_id")
        failures = []
        for agent in (yield from self._directory.call("agents", session_id)):
            try:
                return (yield from _invoke_on(agent, name, arguments, keywords))
            except (NotFoundError, NodeLostError) as error:
                failures.append(error)
        raise _first_of(failures, session_id)

    def _copy(self, name: str, arguments: dict[str, Any]) -> Any:
        failures = []
        wants_last = name == "get_artifact" and arguments["version"] is None
        if wants_last:
            self._directory.ask("require_last_version", arguments["session_id"], arguments["name"])
        # An artifact's versions may be on nodes that the session has left.
        for agent in self._directory.ask("agents", arguments["session_id"], arguments.get("name")):
            call = partial(waits(_invoke_on), agent, name, ())
            try:
                return _copies.copy(agent, name, arguments, call)
            except (NotFoundError, NodeLostError) as error:
                if wants_last and isinstance(error, NodeLostError):
                    raise
                failures.append(error)
        raise _first_of(failures, arguments["session_id"])


def _invoke_on(
    agent: Peer, name: str, arguments: Sequence[Any], keywords: dict[str, Any]
) -> Steps[Any]:
    result, _ = yield from agent.call("invoke", None, None, name, arguments, keywords, set())
    return result


def _first_of(failures: Sequence[Error], session_id: object) -> Error:
    """The first is from the node that was most likely to have it."""
    return [*failures, NotFoundError(f"there is no session {session_id!r}", "not_found")][0]
