"""A server on the test's own store, and Docker's clients, which can reach nothing else."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest

from engine_api import CLIENTS, IMAGE, Api, Server, serve
from engines import Client
from harness import BUILD, HUTCH, ROOTLESS, TIMEOUT, require_setup, run

CLIENT_SETTINGS = ("DOCKER_", "COMPOSE_", "BUILDX_", "BUILDKIT_", "TESTCONTAINERS_", "OTEL_")


@pytest.fixture(scope="session", autouse=True)
def _hide_the_machines_engine() -> None:
    """Clients fall back on this socket. A rootless test has a /run of its own."""
    if os.geteuid() == 0 and Path("/var/run/docker.sock").is_socket():
        run("mount", "--bind", "/dev/null", "/var/run/docker.sock")


@pytest.fixture(autouse=True)
def client_home(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Sets the variables of every program that the test starts, with `docker` first in PATH.

    DOCKER_HOST names the socket of the fixture `server`, whether or not the test has one.
    """
    home = tmp_path_factory.mktemp("home")
    (home / ".docker").mkdir()
    settings = {"cliPluginsExtraDirs": [str(CLIENTS / "cli-plugins")]}
    (home / ".docker/config.json").write_text(json.dumps(settings))
    for name in list(os.environ):
        if name.startswith(CLIENT_SETTINGS) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    if not ROOTLESS:
        monkeypatch.delenv("XDG_RUNTIME_DIR", raising=False)
    for name, value in {
        "HOME": home,
        "PATH": f"{CLIENTS}/bin:{os.environ['PATH']}",
        "DOCKER_HOST": f"unix://{home}/docker.sock",
        "DOCKER_CONFIG": home / ".docker",
        "DOCKER_CLI_HINTS": "false",
        "COMPOSE_MENU": "false",
        "OTEL_SDK_DISABLED": "true",
        "DO_NOT_TRACK": "1",
    }.items():
        monkeypatch.setenv(name, str(value))
    return home


@pytest.fixture
def server(store: Path, client_home: Path) -> Iterator[Server]:
    """Its store has hutch:busybox."""
    run(HUTCH, "pull", IMAGE)
    with serve(client_home / "docker.sock") as running:
        yield running


@pytest.fixture
def services_image(store: Path) -> str:
    """Loads an image with Debian's PostgreSQL, Redis and nginx, and returns its name."""
    archive = BUILD / "example-services.tar"
    require_setup(archive.exists(), "scripts/make-test-images has not run")
    run(HUTCH, "load", "-i", archive)
    return "example-services"


@pytest.fixture
def api(server: Server) -> Api:
    return Api(server.socket)


@pytest.fixture
def clients() -> Path:
    """For a test that starts Docker's clients itself, as under `hutch serve --`."""
    require_setup(CLIENTS.exists(), "scripts/install-docker-clients has not run")
    return CLIENTS


@pytest.fixture
def docker(server: Server, clients: Path) -> Client:
    """Docker's CLI, with Compose."""
    return Client(clients / "bin/docker", DOCKER_BUILDKIT="0")


@pytest.fixture
def sdk(server: Server, clients: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Any]:
    """docker-py's client."""
    monkeypatch.setattr(sys, "path", [str(clients / "python"), *sys.path])
    from docker import DockerClient

    with closing(DockerClient(f"unix://{server.socket}", timeout=TIMEOUT)) as client:
        yield client
