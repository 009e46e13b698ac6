"""A pytest plugin that gives each test a sandbox. Installing the package turns it on."""

from __future__ import annotations

import dataclasses
import uuid
from collections.abc import Iterator

import pytest

from hutch import Sandbox, SandboxConfig, SandboxFactory, load_config


def pytest_addoption(parser: pytest.Parser) -> None:
    """Adds the setting `hutch_config`."""
    parser.addini("hutch_config", "The YAML or JSON file that the fixture `sandbox` is made from")


def pytest_configure(config: pytest.Config) -> None:
    """Adds the marker `sandbox`."""
    config.addinivalue_line(
        "markers", "sandbox(**overrides): arguments of SandboxFactory.run for this test's sandbox"
    )


@pytest.fixture
def sandbox_config(pytestconfig: pytest.Config) -> SandboxConfig:
    """What `sandbox` is made from: the file that `hutch_config` names, or else the defaults."""
    file = pytestconfig.getini("hutch_config")
    return load_config(pytestconfig.rootpath / file) if file else SandboxConfig()


@pytest.fixture
def sandbox(request: pytest.FixtureRequest, sandbox_config: SandboxConfig) -> Iterator[Sandbox]:
    """A new sandbox, which is removed after the test, or when pytest is killed."""
    overrides = {}
    for marker in reversed(list(request.node.iter_markers("sandbox"))):
        overrides.update(marker.kwargs)
    host_port = overrides.pop("host_port", None)
    config = dataclasses.replace(sandbox_config, **{"remove_on_exit": True, **overrides})
    with SandboxFactory.open(config) as factory:
        started = factory.run(f"pytest-{uuid.uuid4().hex}", host_port)
        if started is None:
            pytest.fail("the sandbox did not start; the captured log says why", pytrace=False)
        yield started
