"""Builds: an image of a Dockerfile, or of a config's packages and setup script."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from hutch import _native
from hutch._config import to_native
from hutch._encoding import encode_all, encode_path, encode_variables
from hutch._images import ImageInfo, RegistryCredentials, to_native_credentials
from hutch._settings import SandboxConfig
from hutch._types import StrPath


@dataclass(frozen=True)
class BuildEvent:
    """A report on one step of a build."""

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


def build_image(
    config: SandboxConfig,
    name: str = "",
    *,
    no_cache: bool = False,
    host_network: bool = False,
    package_mirror: str = "",
    on_output: Callable[[str], object] | None = None,
    on_event: Callable[[BuildEvent], object] | None = None,
) -> ImageInfo:
    """Makes an image of the config's image, `packages` and `setup_script`, in the config's store.

    `on_output` gets each line of the build's log, and `on_event` the same as data. A failed step
    raises hutch.Error, with the end of its output. A factory builds by itself when it needs to.
    """
    options = _native.BuildOptions(name, no_cache, host_network, package_mirror)
    return _native.build_image(to_native(config), options, on_output, on_event)


def build_dockerfile(
    context: StrPath = ".",
    name: str = "",
    *,
    dockerfile: StrPath = "",
    dockerfile_text: str | None = None,
    target: str = "",
    build_args: Mapping[str, object] | None = None,
    labels: Mapping[str, str] | None = None,
    secrets: Mapping[str, str | bytes] | None = None,
    names: Sequence[str] = (),
    output_directory: StrPath | None = None,
    output_tar: StrPath | None = None,
    credentials: Mapping[str, RegistryCredentials] | None = None,
    config: SandboxConfig | None = None,
    no_cache: bool = False,
    host_network: bool = False,
    on_output: Callable[[str], object] | None = None,
    on_event: Callable[[BuildEvent], object] | None = None,
) -> ImageInfo:
    """Makes an image as `docker build` does. `context` is a directory or a tar.

    `config` gives the store, and the network, allowed hosts, vaults and limits of RUN. `secrets`
    has the content of each, by its id. The callbacks are as for `build_image`.
    """
    build = _native.DockerfileBuild(
        os.fsencode(context),
        os.fsencode(dockerfile),
        None if dockerfile_text is None else os.fsencode(dockerfile_text),
        target,
        encode_variables(build_args),
        encode_variables(labels),
        encode_all(names),
        to_native(config or SandboxConfig()),
    )
    # These are set apart, since pybind11 shows every argument of a call that it refuses.
    build.secrets = encode_variables(secrets)
    build.credentials = {
        registry: to_native_credentials(given) for registry, given in (credentials or {}).items()
    }
    for path, as_tar in ((output_directory, False), (output_tar, True)):
        if path is not None:
            build.add_output(os.fsencode(path), as_tar)
    options = _native.BuildOptions(name, no_cache, host_network, "")
    return _native.build_dockerfile(build, options, on_output, on_event)


def prune_build_cache(root: StrPath | None = None) -> int:
    """Removes the steps that no image needs, and RUN's cache mounts. Returns the bytes freed."""
    return _native.prune_build_cache(encode_path(root))
