import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import (
    BUILD,
    HUTCH,
    ROOTLESS,
    enter_private_namespaces,
    eventually,
    require_setup,
    run,
)
from node import Node

sys.path.insert(0, str(BUILD / "python"))


def pytest_configure() -> None:
    # First of all: a process with threads cannot change its mount namespace.
    if os.geteuid() == 0:
        enter_private_namespaces()
    # A script's background job ignores these two, and so would every program that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def pytest_unconfigure(config: pytest.Config) -> None:
    """Ends with the line that scripts/test adds up."""
    reports = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(reports.get(kind, [])) for kind in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")


@pytest.fixture(autouse=True)
def store(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Path]:
    """The default store of this test, and of the programs that it starts."""
    require_setup(os.geteuid() == 0 or ROOTLESS, "tests need root to make their namespaces")
    root = tmp_path_factory.mktemp("store")
    monkeypatch.setenv("HUTCH_ROOT", str(root))
    yield root
    if ids := run(HUTCH, "--root", root, "ps", "-a", "-q").split():
        run(HUTCH, "--root", root, "rm", "-f", *ids)
    # A sandbox that removed itself may still be deleting its files.
    eventually(lambda: not any(root.glob("sandboxes/*.removed")))
    if ROOTLESS and any(root.iterdir()):
        run(HUTCH, "--root", root, "reset", "--force")
    else:
        shutil.rmtree(root)


@pytest.fixture
def debian_store() -> Path:
    """A store with hutch:base, which needs a package mirror to build."""
    path = BUILD / "test-images"
    require_setup(path.exists(), "scripts/make-test-images has not run")
    return path


@pytest.fixture
def node() -> Iterator[Node]:
    with tempfile.TemporaryDirectory() as scratch:
        process = Node(Path(scratch))
        yield process
        process.close()
