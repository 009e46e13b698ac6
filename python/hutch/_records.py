"""What the calls return. The native module makes these. Times are RFC 3339, in UTC."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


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
    """What a name means to its registry. The three fields after `name` describe its manifest."""

    name: str
    media_type: str
    digest: str
    size: int
    platforms: list[str]


@dataclass(frozen=True)
class TransferEvent:
    """What a pull or a push tells of its progress. `done` and `total` are in bytes."""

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
class BuildEvent:
    """What a build tells of one of its steps."""

    kind: Literal["started", "output", "finished", "failed", "warning"]
    #: Tells apart the steps that run side by side. It is 0 for a warning about the whole build.
    id: int
    #: Empty if the build has only one.
    stage: str
    #: The step's place in its stage, from 1, and how many that has.
    step: int
    steps: int
    instruction: str
    #: A line of output, or the warning.
    text: str
    cached: bool
    #: In seconds, once the step has ended.
    elapsed: float


@dataclass(frozen=True)
class RemovedImages:
    """What `remove` or `prune` took away."""

    names: list[str]
    ids: list[str]
    #: Of the layers that no other image has, uncompressed.
    size: int


@dataclass(frozen=True)
class PrunedSandboxes:
    """What `prune_sandboxes` took away, and its size in bytes."""

    container_ids: list[str]
    size: int


@dataclass(frozen=True)
class PrunedStore:
    """What `prune_store` took away, and its size in bytes. `sandboxes` are container ids."""

    sandboxes: list[str]
    networks: list[str]
    volumes: list[str]
    images: RemovedImages
    size: int


@dataclass(frozen=True)
class DiskUsage:
    """`active` counts those that run or are in use, and `reclaimable` the bytes of the rest."""

    count: int
    active: int
    size: int
    reclaimable: int


@dataclass(frozen=True)
class StoreUsage:
    """Each layer of an image counts once, with the size of its uncompressed tar."""

    images: DiskUsage
    sandboxes: DiskUsage
    volumes: DiskUsage


@dataclass(frozen=True)
class HostInfo:
    """`version` is Hutch's, and `memory` is in bytes."""

    version: str
    hostname: str
    operating_system: str
    kernel: str
    machine: str
    platform: str
    cpus: int
    memory: int
    cgroup_version: int
    rootless: bool
    cgroup_controllers: list[str]


@dataclass(frozen=True)
class ExecInfo:
    """A command from `Sandbox.prepare_exec`. `pid` is the host's, and 0 until it has started."""

    command: list[str]
    running: bool
    pid: int
    #: As a shell reports it. None until the command has ended.
    exit_code: int | None


@dataclass(frozen=True)
class ProcessInfo:
    """A process in a sandbox. The pids are the host's, and `uid` is as the sandbox sees it.

    `started` is as from `time.time()`, and `cpu_time` is in seconds.
    """

    pid: int
    parent_pid: int
    uid: int
    state: str
    terminal: str
    started: float
    cpu_time: float
    virtual_bytes: int
    resident_bytes: int
    name: str
    arguments: list[str]


@dataclass(frozen=True)
class NetworkEvent:
    """A connection or a look-up, and the `rule` that decided on it.

    `error` says why one that was allowed failed all the same.
    """

    time: str
    protocol: str
    host: str
    port: int
    allowed: bool
    rule: str
    error: str


@dataclass(frozen=True)
class PublishedPort:
    """A port of the host, at a numeric `address`, that leads to the sandbox's port `guest`."""

    address: str
    host: int
    guest: int
    udp: bool


@dataclass(frozen=True)
class NetworkEndpoint:
    """A sandbox's place on a network. The other members find it by any of its `dns_names`."""

    network: str
    network_id: str
    sandbox_id: str
    sandbox_name: str
    endpoint_id: str
    address: str
    prefix_length: int
    gateway: str
    mac_address: str
    aliases: list[str]
    dns_names: list[str]


@dataclass(frozen=True)
class NetworkInfo:
    """A network, with the sandboxes that are running on it. A `built_in` one stands for a mode."""

    id: str
    name: str
    driver: str
    created: str
    built_in: bool
    internal: bool
    subnet: str
    gateway: str
    ip_range: str
    labels: dict[str, str]
    members: list[NetworkEndpoint]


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


@dataclass(frozen=True)
class VolumeInfo:
    """`mountpoint` has its files on the host. `users` are the container ids that mount it."""

    name: str
    mountpoint: Path
    created: str
    labels: dict[str, str]
    anonymous: bool
    users: list[str]


@dataclass(frozen=True)
class PrunedVolumes:
    """What `prune` took away, and the bytes that this has freed."""

    names: list[str]
    size: int


@dataclass(frozen=True)
class MountInfo:
    """`name` is empty unless it is a volume. `source` is the path on the host."""

    type: Literal["bind", "volume", "tmpfs"]
    name: str
    source: str
    destination: str
    read_only: bool


@dataclass(frozen=True)
class WorkspaceInfo:
    """`path` is the session's /mnt/agents on the host. Its links are not to be trusted."""

    session_id: str
    created: str
    path: Path


@dataclass(frozen=True)
class Artifact:
    """One version of a file that a session delivered. It never changes."""

    session_id: str
    name: str
    version: int
    size: int
    digest: str
    created: str


@dataclass(frozen=True)
class SkillInfo:
    """The copy of a skill that a session was given. It never changes."""

    name: str
    #: As the front matter of its SKILL.md states it, or empty.
    version: str
    #: The same for two copies with the same files.
    digest: str


@dataclass(frozen=True)
class SnapshotInfo:
    """A sandbox's files and workspace, as they once were."""

    name: str
    created: str


@dataclass(frozen=True)
class FileChange:
    """A path that was added, changed or deleted."""

    kind: Literal["added", "changed", "deleted"]
    path: str


@dataclass(frozen=True)
class FileEvent:
    """What `watch` reports. After an overflow, events have been lost: list the files again."""

    kind: Literal["created", "modified", "removed", "overflow"]
    #: Absolute, in the sandbox.
    path: str
    is_directory: bool


@dataclass(frozen=True)
class FileInfo:
    """A file in a sandbox. `modified` is as from `time.time()`."""

    name: str
    type: Literal["file", "directory", "symlink", "fifo", "socket", "device"]
    size: int
    mode: int
    modified: float
    link_target: str


@dataclass(frozen=True)
class MemoryStoreInfo:
    """A directory that sessions share."""

    name: str
    created: str


@dataclass(frozen=True)
class JobInfo:
    """A job at one moment. `returncode` is None while it runs.

    `pid` is the host's number for it, and `started` is in seconds since 1970. The log has the bytes
    from `log_start` up to `log_end`, counted from the job's first.
    """

    name: str
    argv: list[str]
    has_terminal: bool
    pid: int
    returncode: int | None
    timed_out: bool
    out_of_memory: bool
    started: float
    log_start: int
    log_end: int


@dataclass(frozen=True)
class JobOutput:
    """Bytes of a job's log. `offset` is past the one asked for if that output is no longer kept."""

    data: bytes
    offset: int

    @property
    def end(self) -> int:
        """The offset to ask for next."""
        return self.offset + len(self.data)


@dataclass(frozen=True)
class MemoryRevision:
    """What changed in a memory store between two commands.

    `session_id` was last given a command, and is empty if the host made the change.
    `concurrent_sessions` were running too, and could write.
    """

    number: int
    time: str
    session_id: str
    concurrent_sessions: list[str]
    changes: list[FileChange]
