"""Builds Hutch from a copy of the checkout, and uses the result while neither exists."""

import os
import shutil
from pathlib import Path
from typing import Any

from harness import BUILD, CHECKOUT, run

BUILD_TIMEOUT = 1400
CONSUMER = CHECKOUT / "tests/packaging/consumer"


def copy_checkout(target: Path) -> Path:
    """Takes what git does not ignore, committed or not."""
    git = ["git", "-c", "safe.directory=*", "-C", CHECKOUT]
    for name in run(*git, "ls-files", "-z", "-co", "--exclude-standard").split("\0"):
        if (CHECKOUT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, target / name)
    return target


def build_environment() -> dict[str, str]:
    """Compiles as the build under test did, so that ccache has most of the results."""
    werror = "HUTCH_WERROR:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()
    return {**os.environ, "CMAKE_GENERATOR": "Ninja", "CMAKE_ARGS": f"-DHUTCH_WERROR={werror}"}


def run_without_checkout(*command: str | Path, **options: Any) -> str:
    hide = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"'
    options.setdefault("cwd", "/")
    return run("unshare", "--mount", "sh", "-c", hide, "sh", BUILD, CHECKOUT, *command, **options)
