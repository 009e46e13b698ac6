"""Gives a node the images, vaults and artifact numbers that a sandbox needs there."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import hutch
from hutch import SandboxConfig
from hutch._errors import Error, NotFoundError
from hutch._steps import raise_if_cancelled
from hutch.cluster._artifacts import Versions
from hutch.cluster._keeper import has_image
from hutch.cluster._membership import living_nodes
from hutch.cluster._nodes import Locks, Node
from hutch.cluster._peer import NodeLostError, Peer
from hutch.cluster._records import Description, Image, Inventory, Order
from hutch.cluster._register import Register

_VAULT_PIECE = 32 << 10

_has_image = ray.remote(num_cpus=0)(has_image)


class Supplies:
    def __init__(
        self, home: Path, register: Register, using: Callable[[str], AbstractContextManager[Node]]
    ) -> None:
        """`using` gives a node by its id, with an agent that it starts if need be."""
        self.versions = Versions(home / "versions")
        self._vault_root = home / "vaults"
        self._register = register
        self._using = using
        self._locked = Locks()

    def renew(self, node: Node, inventory: Inventory) -> None:
        """Catches up with what happened while a node had no agent, or its agent no directory."""
        self.versions.record(node.agent.node, inventory.artifacts)
        oldest_first = sorted(inventory.artifacts, key=lambda one: one.version)
        last = {(one.session_id, one.name): one for one in oldest_first}
        for key, artifact in last.items():
            if self.versions.is_removed(artifact):
                with suppress(NotFoundError):
                    node.agent.ask("invoke", None, None, "remove_artifact", key, {}, set())
        needed = {name for sandbox in inventory.sandboxes for name in sandbox.vaults}
        with self._locked("vaults"):
            for name in inventory.vaults - needed:
                node.agent.ask("remove_vault", name)
            for name in needed:
                self._send_vault(node, name)

    def provide_versions(self, agent: Peer, session_id: str) -> None:
        """The session's next artifacts must not take the numbers of those on other nodes."""
        if last := self.versions.by_name(session_id):
            agent.ask("skip_versions", session_id, last)

    # Images.

    def provide_images(self, node: Node, order: Order) -> None:
        for config in (order.config, order.wanted) if order.overrides else (order.config,):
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
        for other in self._nodes_to_ask(target.agent.namespace, image):
            with suppress(NodeLostError), self._using(other) as source:
                if source is not target and source.agent.ask("find_image", image):
                    target.agent.ask("load_image", source.agent, image)
                    return True
        return False

    def _nodes_to_ask(self, namespace: str, image: Image) -> Iterator[str]:
        """Those that have an agent, and then the others that have the image.

        A task looks there, since an agent would stay, and keep the autoscaler from its node.
        """
        nodes = living_nodes().keys()
        with_agent = nodes & set(self._register.nodes)
        yield from with_agent
        looks = {}
        for id in nodes - with_agent:
            there = NodeAffinitySchedulingStrategy(id, soft=False)
            looks[_has_image.options(scheduling_strategy=there).remote(namespace, image)] = id
        while looks:
            raise_if_cancelled()
            for look in ray.wait(list(looks), timeout=1)[0]:
                id = looks.pop(look)
                # A node that has died, or that cannot run Hutch, has no image to give.
                with suppress(ray.exceptions.RayError):
                    if ray.get(look):
                        yield id

    def carry(
        self, sandbox: Description, target: Node, session_id: str, operation: str, *arguments: Any
    ) -> Description:
        """Has `target` make the sandbox that `operation` sends, after its image."""
        source = sandbox.reference.agent
        image, image_id = source.ask("image_of", sandbox.reference.container_id)
        with self._locked("image", target.agent, image.name):
            if not target.agent.ask("find_image", replace(image, name=image_id)):
                # Where the name means another image, it stays that one's.
                is_taken = target.agent.ask("find_image", image)
                sent = replace(image, name=image_id) if is_taken else image
                target.agent.ask("load_image", source, sent)
        made: Description = target.agent.ask(
            "adopt", source, image, session_id, operation, arguments
        )
        return made

    # Vaults. A node has only those that its sandboxes need.

    def call_vaults(self, name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        """Calls a method of the namespace's VaultStore, and passes a change on to the nodes."""
        with self._locked("vaults"):
            result = getattr(hutch.VaultStore(self._vault_root), name)(*arguments, **keywords)
            for node in list(self._register.nodes.values()) if arguments else []:
                if arguments[0] in node.vaults:
                    with suppress(NodeLostError):
                        self._send_vault(node, arguments[0])
            return result

    @contextmanager
    def providing_vaults(self, node: Node, names: set[str]) -> Iterator[None]:
        """They stay after the block only if it has put a sandbox that needs them on record."""
        if not names:
            yield
            return
        with self._register.lock:
            node.awaited_vaults += Counter(names)
        try:
            if names - node.vaults.keys():
                with self._locked("vaults"):
                    known = {secret.vault for secret in hutch.VaultStore(self._vault_root).list()}
                    for name in names - node.vaults.keys():
                        if name in known:
                            self._send_vault(node, name)
                        else:
                            node.vaults[name] = False
            yield
        finally:
            with self._register.lock:
                node.awaited_vaults -= Counter(names)

    def withdraw_unused_vaults(self) -> None:
        nodes = [one for one in list(self._register.nodes.values()) if one.is_followed]
        if not any(node.vaults for node in nodes):
            return
        with self._locked("vaults"):
            with self._register.lock:
                used = self._register.vaults_in_use()
                unused = [
                    (node, name, node.vaults.pop(name))
                    for node in nodes
                    for name in node.vaults.keys() - node.awaited_vaults.keys()
                    if (node.agent, name) not in used
                ]
            for node, name, has_copy in unused:
                if has_copy:
                    self._delete_copy(node, name)

    def withdraw_vaults(self, node: Node) -> None:
        with self._locked("vaults"):
            while node.vaults:
                name, has_copy = node.vaults.popitem()
                if has_copy:
                    node.agent.ask("remove_vault", name)

    def _delete_copy(self, node: Node, name: str) -> None:
        try:
            node.agent.ask("remove_vault", name)
        except Error:
            # The next sweep tries again, unless the node has gone.
            node.vaults[name] = True

    def _send_vault(self, node: Node, name: str) -> None:
        try:
            data = (self._vault_root / "vaults" / f"{name}.json").read_bytes()
        except FileNotFoundError:
            node.agent.ask("remove_vault", name)
            node.vaults[name] = False
            return
        for offset in range(0, len(data), _VAULT_PIECE):
            end = offset + _VAULT_PIECE
            node.agent.confide("put_vault", name, offset, data[offset:end], end >= len(data))
        node.vaults[name] = True
