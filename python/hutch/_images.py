"""ImageStore: the images of a store."""

import builtins
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, cast

from hutch import _native
from hutch._encoding import encode_all, encode_path, to_prune_filter
from hutch._handles import Handle
from hutch._types import StrPath


@dataclass(frozen=True)
class RegistryCredentials:
    """A user and password, or else one of the tokens."""

    user: str = ""
    password: str = field(default="", repr=False)
    #: The token service takes this in place of a password.
    identity_token: str = field(default="", repr=False, kw_only=True)
    #: The registry itself takes this.
    registry_token: str = field(default="", repr=False, kw_only=True)


@dataclass(frozen=True, kw_only=True)
class RegistryOptions:
    """How to reach a registry. These add to what the host's files and variables say."""

    auth_file: StrPath = ""
    ca_file: StrPath = ""
    plain_http: bool = False
    #: By registry. They come before those of the host's files.
    credentials: Mapping[str, RegistryCredentials] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class ImageInfo:
    """An image. `names` are in full, `created` is RFC 3339 or empty, and `size` is unpacked."""

    id: str
    names: list[str]
    platform: str
    created: str
    size: int
    read_only: bool
    labels: dict[str, str]
    #: The digests of its uncompressed layers, lowest first.
    layers: list[str]
    #: What registries call it, as in "docker.io/library/ubuntu@sha256:...".
    digests: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class RemoteImage:
    """What a registry has under a name. The three fields after `name` describe its manifest."""

    name: str
    media_type: str
    digest: str
    size: int
    platforms: list[str]


@dataclass(frozen=True)
class TransferEvent:
    """A report on the progress of a pull or a push. `done` and `total` are in bytes."""

    kind: Literal[
        "started",
        "waiting",
        "present",
        "downloading",
        "downloaded",
        "unpacking",
        "unpacked",
        "uploading",
        "uploaded",
        "mounted",
        "retrying",
        "finished",
        "unchanged",
    ]
    #: Of a layer, or in an image's last event, of its manifest.
    digest: str
    #: The image's name, the repository that a layer was mounted from, or why a request is retried.
    text: str
    done: int
    total: int


@dataclass(frozen=True)
class HistoryEntry:
    """A step that made an image. `size` is 0 if it changed only the config."""

    created: str
    created_by: str
    comment: str
    size: int


@dataclass(frozen=True)
class RemovedImages:
    """What `remove` or `prune` took away."""

    names: list[str]
    ids: list[str]
    #: Of the layers that no other image has, uncompressed.
    size: int


class ImageStore(Handle):
    """The images of a store. Every method is thread-safe, and raises hutch.Error on failure.

    An `image` is a name, an id or a unique prefix of an id.
    """

    def __init__(self, root: StrPath | None = None, image_stores: Sequence[StrPath] = ()) -> None:
        """The arguments mean what the fields of SandboxConfig do."""
        self._native = _native.ImageStore.open(encode_path(root), encode_all(image_stores))

    def list(self) -> builtins.list[ImageInfo]:
        """Newest first."""
        return self._native.list()

    def find(self, image: str) -> ImageInfo:
        """Raises NotFoundError if the store lacks it."""
        return self._native.find(image)

    def config(self, image: str) -> dict[str, Any]:
        """Its OCI config."""
        return cast(dict[str, Any], json.loads(self._native.config(image)))

    def history(self, image: str) -> builtins.list[HistoryEntry]:
        """The steps that made it, newest first."""
        return self._native.history(image)

    def pull(
        self,
        name: str,
        *,
        platform: str = "",
        options: RegistryOptions | None = None,
        registry_mirrors: Sequence[str] = (),
        package_mirror: str = "",
        on_progress: Callable[[TransferEvent], object] | None = None,
    ) -> ImageInfo:
        """Fetches what `name` means now, or builds it if it is a built-in image."""
        mirrors = encode_all(registry_mirrors)
        wanted = _native.PullOptions(platform, _registry(options), mirrors, package_mirror)
        return self._native.pull(name, wanted, on_progress)

    def push(
        self,
        name: str,
        *,
        all_tags: bool = False,
        options: RegistryOptions | None = None,
        on_progress: Callable[[TransferEvent], object] | None = None,
    ) -> builtins.list[RemoteImage]:
        """Sends an image to the registry that its name starts with. Returns one result a tag."""
        return self._native.push(name, _registry(options), all_tags, on_progress)

    def find_remote(self, name: str, *, options: RegistryOptions | None = None) -> RemoteImage:
        """Asks the registry what `name` means now, and fetches no layer."""
        return self._native.find_remote(name, _registry(options))

    def load(
        self, path: StrPath, *, platform: str = "", name: str = ""
    ) -> builtins.list[ImageInfo]:
        """Reads an OCI layout, or what `docker save` writes. `name` replaces the archive's."""
        return self._native.load(os.fsencode(path), _native.LoadOptions(platform, name))

    def import_rootfs(
        self,
        path: StrPath,
        name: str,
        *,
        platform: str = "",
        comment: str = "",
        changes: Sequence[str] = (),
    ) -> ImageInfo:
        """Makes an image of a tar of a root filesystem. `changes` are as for `commit`."""
        options = _native.ImportOptions(platform, comment, encode_all(changes))
        return self._native.import_rootfs(os.fsencode(path), name, options)

    def commit(self, session_id: str, name: str, *, changes: Sequence[str] = ()) -> ImageInfo:
        """Makes an image of a sandbox's files. A running sandbox is paused meanwhile.

        The variables that it was started with are left out. `changes` are a Dockerfile's
        instructions for the config, such as "ENV NAME=VALUE" or "EXPOSE 80".
        """
        return self._native.commit(session_id, name, encode_all(changes))

    def save(self, images: Sequence[str], path: StrPath) -> None:
        """Writes a tar that is both an OCI layout and a Docker archive."""
        self._native.save(encode_all(images), os.fsencode(path))

    def tag(self, image: str, name: str) -> None:
        """Gives an image a further name."""
        self._native.tag(image, name)

    def remove(self, image: str, *, force: bool = False) -> RemovedImages:
        """Removes a name, and the image with its last name.

        Refuses an image that a sandbox uses; `force` then removes the names only.
        """
        return self._native.remove(image, force)

    def prune(
        self,
        *,
        all: bool = False,
        labels: Sequence[str] = (),
        spared_labels: Sequence[str] = (),
        until: datetime | None = None,
    ) -> RemovedImages:
        """Removes the unused images that have no name, or with `all` every unused one.

        The other arguments are as for `prune_sandboxes`.
        """
        return self._native.prune(all, to_prune_filter(labels, spared_labels, until))

    def login(
        self, registry: str, user: str, password: str, *, options: RegistryOptions | None = None
    ) -> None:
        """Checks the password with the registry, then keeps it where Docker does."""
        host, name, secret = encode_all([registry, user, password])
        self._native.login(host, name, secret, _registry(options))

    def check_login(
        self,
        registry: str,
        credentials: RegistryCredentials,
        *,
        options: RegistryOptions | None = None,
    ) -> None:
        """Raises hutch.Error unless the registry accepts the credentials. It keeps nothing."""
        self._native.check_login(registry, to_native_credentials(credentials), _registry(options))

    def logout(self, registry: str, *, options: RegistryOptions | None = None) -> None:
        """Forgets the password for a registry."""
        self._native.logout(registry, _registry(options))


def to_native_credentials(given: RegistryCredentials) -> _native.RegistryCredentials:
    words = encode_all([given.user, given.password, given.identity_token, given.registry_token])
    return _native.RegistryCredentials(*words)


def _registry(options: RegistryOptions | None) -> _native.RegistryOptions:
    options = options or RegistryOptions()
    credentials = {name: to_native_credentials(one) for name, one in options.credentials.items()}
    return _native.RegistryOptions(
        os.fsencode(options.auth_file),
        os.fsencode(options.ca_file),
        options.plain_http,
        credentials,
    )
