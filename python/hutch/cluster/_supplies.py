"""Gives a node the images and vaults that a sandbox needs there."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import hutch
from hutch import SandboxConfig
from hutch._errors import Error
from hutch.cluster._membership import living_nodes
from hutch.cluster._nodes import Locks, Node
from hutch.cluster._peer import NodeLostError
from hutch.cluster._records import Description, Image, Order

_VAULT_PIECE = 32 << 10


class Supplies:
    def __init__(
        self,
        vault_root: Path,
        nodes: dict[str, Node],
        using: Callable[[str], AbstractContextManager[Node]],
    ) -> None:
        """`using` gives a node by its id, with an agent that it starts if need be."""
        self._vault_root = vault_root
        self._nodes = nodes
        self._using = using
        self._locked = Locks()

    def provide(self, node: Node, order: Order) -> None:
        for config in (order.config, order.wanted) if order.overrides else (order.config,):
            self.provide_vaults(node, config.vaults)
            self._provide_image(node, config)

    def _provide_image(self, node: Node, config: SandboxConfig) -> None:
        image = Image.of(config)
        key = (image, config.platform, repr(config.packages), config.setup_script)
        if key in node.images:
            return
        with self._locked("image", node.agent, image.name):
            if key in node.images:
                return
            try:
                node.agent.ask("prepare", config)
            except Error as error:
                is_missing = not isinstance(error, ValueError | NodeLostError)
                if not is_missing or node.agent.ask("find_image", image):
                    raise
                if not self._copy_image_from_any(node, image):
                    raise Error(f"{error}; and no node has it", error.code) from None
                node.agent.ask("prepare", config)
            node.images.add(key)

    def _copy_image_from_any(self, target: Node, image: Image) -> bool:
        # The nodes that have an agent already come first.
        for other in sorted(living_nodes(), key=lambda id: id not in self._nodes):
            with suppress(NodeLostError), self._using(other) as source:
                if source is not target and source.agent.ask("find_image", image):
                    target.agent.ask("load_image", source.agent, image)
                    return True
        return False

    def carry(
        self, sandbox: Description, target: Node, session_id: str, operation: str, *arguments: Any
    ) -> Description:
        """Has `target` make the sandbox that `operation` sends, after what that needs."""
        source = sandbox.reference.agent
        image, image_id = source.ask("image_of", sandbox.reference.container_id)
        with self._locked("image", target.agent, image.name):
            if not target.agent.ask("find_image", replace(image, name=image_id)):
                # Where the name means another image, it stays that one's.
                is_taken = target.agent.ask("find_image", image)
                sent = replace(image, name=image_id) if is_taken else image
                target.agent.ask("load_image", source, sent)
        self.provide_vaults(target, sandbox.vaults)
        made: Description = target.agent.ask(
            "adopt", source, image, session_id, operation, arguments
        )
        return made

    def call_vaults(self, name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        """Calls a method of the namespace's VaultStore, and passes a change on to the nodes."""
        with self._locked("vaults"):
            result = getattr(hutch.VaultStore(self._vault_root), name)(*arguments, **keywords)
            for node in list(self._nodes.values()) if arguments else []:
                if arguments[0] in node.vaults:
                    with suppress(NodeLostError):
                        self._send_vault(node, arguments[0])
            return result

    def provide_vaults(self, node: Node, names: Sequence[str]) -> None:
        """A node gets only the vaults that its sandboxes use."""
        if missing := set(names) - node.vaults:
            with self._locked("vaults"):
                known = {secret.vault for secret in hutch.VaultStore(self._vault_root).list()}
                for name in missing & known:
                    self._send_vault(node, name)

    def renew_vaults(self, node: Node) -> None:
        """Passes on the changes that a node missed while it had no agent, removals included."""
        names = node.agent.ask("vault_names")
        with self._locked("vaults"):
            for name in names:
                self._send_vault(node, name)

    def withdraw_vaults(self, node: Node) -> None:
        with self._locked("vaults"):
            while node.vaults:
                node.agent.ask("remove_vault", node.vaults.pop())

    def _send_vault(self, node: Node, name: str) -> None:
        try:
            data = (self._vault_root / "vaults" / f"{name}.json").read_bytes()
        except FileNotFoundError:
            node.agent.ask("remove_vault", name)
            node.vaults.discard(name)
            return
        for offset in range(0, len(data), _VAULT_PIECE):
            end = offset + _VAULT_PIECE
            node.agent.confide("put_vault", name, offset, data[offset:end], end >= len(data))
        node.vaults.add(name)
