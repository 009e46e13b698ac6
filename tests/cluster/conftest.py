"""One cluster serves all the tests. Run them with the Python that scripts/install-ray installs."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import eventually, require_setup
from hutch import SandboxConfig
from hutch.cluster import ClusterFactory, ClusterSandbox
from library_fixtures import busybox_store, config, debian_config  # noqa: F401
from ray_cluster import Cluster, reserved

#: What each worker offers Ray. Only the reservations count, so the machine need not have them.
CPUS, MEMORY = 2, 1 << 30


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    require_setup(os.geteuid() == 0, "a cluster needs root to make its namespaces")
    with Cluster(CPUS, MEMORY) as started:
        yield started


@pytest.fixture(autouse=True)
def store(cluster: Cluster, config: SandboxConfig, monkeypatch) -> Iterator[Path]:  # noqa: F811
    """The first worker's. Every test has to leave the cluster with all its resources."""
    root = cluster.workers[0].store_of()
    monkeypatch.setenv("HUTCH_ROOT", str(root))
    yield root
    factory = ClusterFactory.open(config)
    for sandbox in factory.list(all=True):
        sandbox._reference.agent.ask("discard", sandbox.container_id, False)
    assert factory.list(all=True) == []
    for workspace in factory.sessions.workspaces():
        factory.sessions.remove_workspace(workspace.session_id)
    for session_id, name in {(one.session_id, one.name) for one in factory.sessions.artifacts()}:
        factory.sessions.remove_artifact(session_id, name)
    eventually(lambda: not reserved())


@pytest.fixture
def factory(config: SandboxConfig) -> ClusterFactory:  # noqa: F811
    return ClusterFactory.open(config)


@pytest.fixture
def box(factory: ClusterFactory) -> ClusterSandbox:
    return factory.run("box", check=True, label_selector={"name": "one"})
