import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from harness import HUTCH, run
from installing import BUILD_TIMEOUT, build_environment, copy_checkout, run_without_checkout

pytestmark = pytest.mark.full

OFFLINE = ["--no-index", "--no-build-isolation", "--no-cache-dir"]
PROGRAM = """
import hutch
with hutch.SandboxFactory.open(hutch.SandboxConfig("hutch:busybox")).run("a") as sandbox:
    print(sandbox.exec(["echo", "hutch", hutch.__version__]).stdout.read(), end="")
"""
USERS_TEST = """
import hutch, pytest

@pytest.fixture
def sandbox_config():
    return hutch.SandboxConfig("hutch:busybox")

def test(sandbox):
    assert sandbox.exec(["true"]).wait() == 0
"""


def make_venv(path: Path, *options: str) -> Path:
    run(sys.executable, "-m", "venv", *options, path)
    return path / "bin"


def assert_usable(venv: Path) -> None:
    assert run_without_checkout(venv / "python", "-c", PROGRAM) == run(HUTCH, "version")
    assert (venv / "hutch").read_bytes().startswith(b"\x7fELF")
    command = ["run", "--rm", "hutch:busybox", "echo", "hi"]
    assert run_without_checkout(venv / "hutch", *command) == "hi\n"


def test_a_wheel_from_the_sdist_in_a_new_venv(tmp_path: Path) -> None:
    source = copy_checkout(tmp_path / "source")
    make_sdist = "from setuptools import build_meta; build_meta.build_sdist('..')"
    run(sys.executable, "-c", make_sdist, cwd=source)
    shutil.rmtree(source)
    pip = make_venv(tmp_path / "builder", "--system-site-packages") / "pip"
    make_wheel = [pip, "wheel", *OFFLINE, *tmp_path.glob("hutch-*.tar.gz")]
    run(*make_wheel, cwd=tmp_path, env=build_environment(), timeout=BUILD_TIMEOUT)

    (wheel,) = tmp_path.glob("hutch-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"hutch/py.typed", "hutch/_native.pyi", "hutch/cluster/aio.pyi"} <= set(names)
    assert any(name.endswith(".data/data/libexec/hutch/novnc/core/rfb.js.gz") for name in names)
    assert [name for name in names if "libhutch" in name] == ["hutch/libhutch.so.0.2"]
    venv = make_venv(tmp_path / "venv")
    run(venv / "pip", "install", "--no-index", wheel)
    assert_usable(venv)


def test_pip_install_from_git(tmp_path: Path) -> None:
    source = copy_checkout(tmp_path / "source")
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@test.invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Add everything"]):
        run(*git, *step)
    venv = make_venv(tmp_path / "venv", "--system-site-packages")
    install = [venv / "pip", "install", *OFFLINE, f"git+{source.as_uri()}"]
    run(*install, env=build_environment(), timeout=BUILD_TIMEOUT)
    shutil.rmtree(source)
    assert_usable(venv)

    (tmp_path / "test_user.py").write_text(USERS_TEST)
    output = run_without_checkout(venv / "python", "-m", "pytest", "test_user.py", cwd=tmp_path)
    assert "1 passed" in output
