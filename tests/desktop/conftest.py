"""These tests run as root, and again under scripts/as-user. No namespace of theirs has a route out."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import BUILD, HUTCH, ROOTLESS, require_setup, run
from hutch import Sandbox, SandboxConfig, SandboxFactory


@pytest.fixture(scope="session")
def browser_config(tmp_path_factory: pytest.TempPathFactory) -> Iterator[SandboxConfig]:
    archive = BUILD / "test-browser.tar"
    require_setup(archive.exists(), "scripts/make-test-images has not run")
    if not ROOTLESS:
        yield SandboxConfig("hutch", "browser", image_stores=[BUILD / "test-images"], pull="never")
        return
    # A user needs layers with their own ids, and here there is no mirror to make them from.
    images = tmp_path_factory.mktemp("images")
    run(HUTCH, "--root", images, "load", "-i", archive)
    yield SandboxConfig(
        "hutch",
        "browser",
        image_stores=[images],
        pull="never",
        security_opt=["seccomp=browser"],
        shm_size="1g",
    )
    run(HUTCH, "--root", images, "reset", "--force")


@pytest.fixture
def browsers(browser_config: SandboxConfig) -> SandboxFactory:
    return SandboxFactory.open(browser_config)


@pytest.fixture(scope="module")
def shared_root(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    root = tmp_path_factory.mktemp("shared")
    yield root
    run(HUTCH, "--root", root, "reset", "--force")


@pytest.fixture(scope="module")
def shared_desktop(browser_config: SandboxConfig, shared_root: Path) -> Sandbox:
    """Chromium takes seconds to start, so most tests take turns at this one."""
    factory = SandboxFactory.open(dataclasses.replace(browser_config, root=shared_root))
    sandbox = factory.run("desktop", 0, ports=["0:9222"])
    assert sandbox is not None
    sandbox.upload_file(Path(__file__).with_name("page.html"), "/srv")
    sandbox.write_file("/srv/report.txt", "季度报告\n".encode())
    sandbox.exec(["python3", "-m", "http.server", "-d", "/srv", "8000"], stdout=-3)
    sandbox.wait_for_port(8000, 60)
    return sandbox
