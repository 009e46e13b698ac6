"""Testcontainers and dockerode, under `hutch serve --` as a user's tests are."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from engine_api import IMAGE
from harness import CHECKOUT, HUTCH, TIMEOUT, run
from hutch_cli import hutch
from node import node_program

pytestmark = pytest.mark.rootless
SCRIPTS = CHECKOUT / "tests/node"


@pytest.fixture(autouse=True)
def _prepare(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    hutch("pull", IMAGE)
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def leftovers() -> list[str]:
    lists = (("ps", "-aq"), ("volume", "ls", "-q"), ("network", "ls", "-qf", "type=custom"))
    images = hutch("images", "--format", "{{.Repository}}:{{.Tag}}").split()
    return [word for words in lists for word in hutch(*words).split()] + [*{*images} - {IMAGE}]


@pytest.mark.parametrize("script", ["testcontainers.test.cjs", "dockerode.test.cjs"])
@pytest.mark.usefixtures("clients")
def test_the_clients_suite_passes_and_leaves_nothing(script: str) -> None:
    report = run(HUTCH, "serve", "--", node_program(), "--test-reporter=tap", SCRIPTS / script)
    assert re.search(r"(?m)^# pass [1-9]", report), report
    assert leftovers() == []


def test_a_killed_run_leaves_nothing() -> None:
    program = f"""
        const {{ GenericContainer, Network }} = require("testcontainers");
        new Network().start().then(async (network) => {{
          await new GenericContainer("{IMAGE}").withCommand(["sleep", "3600"])
            .withNetwork(network).start();
          console.log("started");
          setInterval(() => {{}}, 1000);
        }});"""
    command = [HUTCH, "serve", "--", node_program(), "-e", program]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=SCRIPTS, text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "started\n", process.stderr.read()
            assert len(leftovers()) == 2
        finally:
            process.send_signal(signal.SIGKILL)
        assert process.communicate(timeout=TIMEOUT) == ("", "")
    assert leftovers() == []


def test_compose_services_stay_after_the_command(clients: Path, tmp_path: Path) -> None:
    file = tmp_path / "compose.yaml"
    file.write_text(f"services: {{web: {{image: '{IMAGE}', command: sleep 3600}}}}")
    run(
        HUTCH, "serve", "--", clients / "bin/docker", "compose", "-p", "app", "-f", file, "up", "-d"
    )
    assert hutch("ps", "--format", "{{.Names}}") == "app-web-1"
