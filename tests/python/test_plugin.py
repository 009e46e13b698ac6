import os
import sys
from pathlib import Path

from harness import BUILD, HUTCH, run

USERS_TESTS = """
import pytest

@pytest.mark.parametrize("round", range(2))
def test_each_gets_a_new_one(sandbox, round):
    assert sandbox.exec(["mkdir", "/once"]).wait() == 0
    assert sandbox.exec(["pwd"]).stdout.read() == "/configured\\n"

@pytest.mark.sandbox(hostname="marked", host_port=0)
def test_marker(sandbox):
    assert sandbox.exec(["hostname"]).stdout.read() == "marked\\n"
    assert sandbox.host_port > 0

@pytest.mark.xfail(strict=True)
def test_failure(sandbox):
    raise AssertionError

def test_the_others_are_gone(sandbox, sandbox_config):
    import hutch
    assert len(hutch.SandboxFactory.open(sandbox_config).list(all=True)) == 1
"""


def test_the_fixture_gives_each_test_a_sandbox(tmp_path: Path) -> None:
    (tmp_path / "pytest.ini").write_text("[pytest]\nhutch_config = sandbox.yaml\n")
    (tmp_path / "sandbox.yaml").write_text("base: hutch:busybox\nworking_dir: /configured\n")
    (tmp_path / "test_user.py").write_text(USERS_TESTS)
    command = [sys.executable, "-m", "pytest", "--strict-markers", "-p", "hutch.pytest_plugin"]
    output = run(*command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(BUILD / "python")})
    assert "4 passed, 1 xfailed" in output
    assert run(HUTCH, "ps", "-a", "-q") == ""
