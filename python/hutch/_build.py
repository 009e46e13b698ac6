"""build_image: an image of a config's packages and setup script."""

from collections.abc import Callable

from hutch import _native
from hutch._config import to_native
from hutch._records import ImageInfo
from hutch._settings import SandboxConfig


def build_image(
    config: SandboxConfig,
    name: str = "",
    *,
    no_cache: bool = False,
    host_network: bool = False,
    package_mirror: str = "",
    on_output: Callable[[str], object] | None = None,
) -> ImageInfo:
    """Makes an image of the config's image, `packages` and `setup_script`, in the config's store.

    `on_output` gets each line of the build's output. A step that fails raises hutch.Error, with the
    end of its output. A factory builds by itself when it needs to.
    """
    options = _native.BuildOptions(name, no_cache, host_network, package_mirror)
    return _native.build_image(to_native(config), options, on_output)
