"""The fixtures of the suites that test the Python library."""

import dataclasses
from pathlib import Path

import pytest

from hutch import Sandbox, SandboxConfig, SandboxFactory


@pytest.fixture(scope="session")
def busybox_store(tmp_path_factory: pytest.TempPathFactory) -> Path:
    root = tmp_path_factory.mktemp("images")
    SandboxFactory.open(SandboxConfig("hutch", "busybox", root=root))
    return root


@pytest.fixture
def config(busybox_store: Path) -> SandboxConfig:
    return SandboxConfig("hutch", "busybox", image_stores=[busybox_store])


@pytest.fixture
def debian_config(config: SandboxConfig, debian_store: Path) -> SandboxConfig:
    return dataclasses.replace(config, image_tag="base", image_stores=[debian_store])


@pytest.fixture
def factory(config: SandboxConfig) -> SandboxFactory:
    return SandboxFactory.open(config)


@pytest.fixture
def box(factory: SandboxFactory) -> Sandbox:
    sandbox = factory.run("box")
    assert sandbox is not None
    return sandbox
