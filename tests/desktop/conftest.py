"""These run as root, and again under scripts/as-user. No namespace of theirs has a route out."""

import dataclasses
import functools
import hashlib
import http.server
import json
import os
import shutil
import tarfile
import threading
from collections.abc import Iterator
from pathlib import Path

import pytest

from crafted import tar_of
from desktops import button_in, drive, screen_of
from harness import BUILD, HUTCH, ROOTLESS, eventually, require_setup, run
from hutch import Sandbox, SandboxConfig, SandboxFactory

LABELS = {"hutch.desktop": "1", "hutch.seccomp": "browser", "hutch.shm-size": "1g"}


@pytest.fixture
def foreign_image(tmp_path: Path) -> None:
    """Loads busybox with a desktop's labels, under the built-in name."""
    run(HUTCH, "pull", "hutch:busybox")
    run(HUTCH, "save", "-o", tmp_path / "busybox.tar", "hutch:busybox")
    with tarfile.open(tmp_path / "busybox.tar") as saved:
        (manifest,) = json.load(saved.extractfile("manifest.json"))
        config = json.load(saved.extractfile(manifest["Config"]))
        layer = saved.extractfile(manifest["Layers"][0]).read()
    config["config"]["Labels"] = LABELS
    encoded = json.dumps(config).encode()
    name = hashlib.sha256(encoded).hexdigest() + ".json"
    index = [{"Config": name, "RepoTags": ["hutch:browser"], "Layers": ["layer.tar"]}]
    files = {name: encoded, "layer.tar": layer, "manifest.json": json.dumps(index).encode()}
    entries = [(tarfile.TarInfo(path), content) for path, content in files.items()]
    (tmp_path / "foreign.tar").write_bytes(tar_of(*entries))
    run(HUTCH, "load", "-i", tmp_path / "foreign.tar")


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


@pytest.fixture(scope="session")
def site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[http.server.HTTPServer]:
    """Serves page.html on our loopback, as allowed.test and denied.test, and keeps `requests`."""
    files = tmp_path_factory.mktemp("site")
    shutil.copy(Path(__file__).with_name("page.html"), files)
    (files / "report.txt").write_text("季度报告\n")
    if not ROOTLESS:  # Or else scripts/as-user has done so.
        (files / "hosts").write_text("127.0.0.1 localhost allowed.test denied.test\n")
        run("mount", "--bind", files / "hosts", "/etc/hosts")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_) -> None:
            self.server.requests.append(self.headers["Host"])

    handler = functools.partial(Handler, directory=files)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
    if not ROOTLESS:
        run("umount", "/etc/hosts")


@pytest.fixture(scope="module")
def shared_desktop(browser_config, shared_root, site) -> Sandbox:
    """Chromium takes seconds to start, so most tests take turns at this one."""
    factory = SandboxFactory.open(dataclasses.replace(browser_config, root=shared_root))
    sandbox = factory.run("desktop", 0, ports=["0:9222"], allowed_local_ports=[site.server_port])
    assert sandbox is not None
    return sandbox


@pytest.fixture
def desktop(shared_desktop, site, node):
    """It shows page.html, which is Node's `page`."""
    drive(node, shared_desktop)
    # Chromium drops input until it has drawn a page, so the last test's must not pass for this one.
    node("await page.goto('about:blank')")
    eventually(lambda: not button_in(screen_of(shared_desktop)))
    node("await page.goto(url)", url=f"http://host.hutch.internal:{site.server_port}/page.html")
    eventually(lambda: button_in(screen_of(shared_desktop)))
    return shared_desktop
