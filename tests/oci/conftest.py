from collections.abc import Iterator
from pathlib import Path

import pytest

from oci import HUTCH_OCI, Bundle, Runtime, find_peer, scratch_directory
from private_host import private_host


@pytest.fixture(scope="session", autouse=True)
def own_host(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with private_host(tmp_path_factory.mktemp("cgroups")):
        yield


@pytest.fixture(autouse=True)
def store() -> None:
    """These tests have no use for one, and some run without root."""


@pytest.fixture
def scratch() -> Iterator[Path]:
    with scratch_directory() as path:
        yield path


@pytest.fixture
def bundle(scratch: Path) -> Bundle:
    return Bundle(scratch / "bundle")


@pytest.fixture
def oci(scratch: Path) -> Iterator[Runtime]:
    runtime = Runtime(HUTCH_OCI, scratch / "state")
    yield runtime
    runtime.delete_all()


@pytest.fixture(params=["hutch-oci", "runc", "crun"])
def runtime(request: pytest.FixtureRequest, scratch: Path) -> Iterator[Runtime]:
    program = HUTCH_OCI if request.param == "hutch-oci" else find_peer(request.param)
    runtime = Runtime(program, scratch / "state")
    yield runtime
    runtime.delete_all()
