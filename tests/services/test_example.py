"""Runs examples/services, with Debian's PostgreSQL, Redis and nginx."""

import os
import sys

import pytest

from harness import BUILD, CHECKOUT, HUTCH, ROOTLESS, TIMEOUT, require_setup, run

EXAMPLE = CHECKOUT / "examples/services"


@pytest.mark.rootless
@pytest.mark.skipif(ROOTLESS == "single", reason="PostgreSQL refuses to run as root")
def test_the_script_and_the_pytest_example(monkeypatch):
    image = BUILD / "example-services.tar"
    require_setup(image.exists(), "scripts/make-test-images has not run")
    run(HUTCH, "load", "-i", image)
    monkeypatch.setenv("PATH", f"{HUTCH.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))

    assert run(EXAMPLE / "run.sh", timeout=3 * TIMEOUT) == "three pears\n" * 2
    pytest_command = [sys.executable, "-B", "-m", "pytest", "-q", EXAMPLE]
    assert "1 passed" in run(*pytest_command, timeout=3 * TIMEOUT)
    assert run(HUTCH, "ps", "-aq") + run(HUTCH, "volume", "ls", "-q") == ""
