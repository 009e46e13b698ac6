import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import run
from oci import HUTCH_OCI, IS_ROOT, Bundle, Runtime, find_peer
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
    """A directory that a user namespace can reach. Tests may leave mounts in it."""
    path = Path(tempfile.mkdtemp(prefix="oci-"))
    path.chmod(0o755)
    if IS_ROOT:
        run("mount", "--bind", path, path)
    yield path
    if IS_ROOT:
        subprocess.run(["umount", "--recursive", "--lazy", path], check=True)
    shutil.rmtree(path)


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
