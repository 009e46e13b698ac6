import pytest

from building import Project
from hutch_cli import hutch
from registries import TokenService, proxied_registry


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "context")


@pytest.fixture
def own_logins(tmp_path, monkeypatch):
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(tmp_path / "auth.json"))
    monkeypatch.delenv("DOCKER_AUTH_CONFIG", raising=False)
    # These keep skopeo's cache of blobs out of /var/lib.
    monkeypatch.setenv("_CONTAINERS_ROOTLESS_UID", "1")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))


@pytest.fixture
def registry(tmp_path):
    with proxied_registry(tmp_path) as proxy:
        yield proxy


@pytest.fixture
def tokens(tmp_path):
    with TokenService(tmp_path) as service:
        yield service


@pytest.fixture
def other_store(tmp_path):
    yield tmp_path / "other"
    hutch("--root", tmp_path / "other", "reset", "--force")
