"""These run as root, and again under scripts/as-user. No namespace of theirs has a route out."""

import dataclasses
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import BUILD, HUTCH, ROOTLESS, require_setup, run
from hutch import Sandbox, SandboxConfig, SandboxFactory


@pytest.fixture(scope="session")
def browser_config() -> SandboxConfig:
    archive = BUILD / "test-browser.tar"
    require_setup(archive.exists(), "scripts/make-test-images has not run")
    # With auto_remove, nothing waits for the disk.
    config = SandboxConfig("hutch", "browser", pull="never", auto_remove=True)
    if not ROOTLESS:
        return dataclasses.replace(config, image_stores=[BUILD / "test-images"])
    # A user needs layers with their own ids, and there is no mirror here to make them from. So the
    # image is loaded, into a tmpfs that goes with scripts/as-user, and has to be trusted by flags.
    images = Path(os.environ["XDG_RUNTIME_DIR"]) / "images"
    run(HUTCH, "--root", images, "load", "-i", archive)
    trust = {"security_opt": ["seccomp=browser"], "shm_size": "1g"}
    return dataclasses.replace(config, image_stores=[images], **trust)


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
    sandbox.exec(["python3", "-m", "http.server", "-d", "/srv", "8000"], stdout=subprocess.DEVNULL)
    sandbox.wait_for_port(8000, 60)
    return sandbox
