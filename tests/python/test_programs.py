"""Three programs in the style of the Docker-based package, each many times in a row."""

import dataclasses
import socket
from pathlib import Path

import pytest

from harness import TIMEOUT
from hutch import SandboxConfig, SandboxFactory

pytestmark = pytest.mark.parametrize("rounds", [10, pytest.param(200, marks=pytest.mark.full)])


def test_run_echo_remove(debian_config: SandboxConfig, rounds: int) -> None:
    config = dataclasses.replace(debian_config, mem_limit="512m", network_disabled=False)
    factory = SandboxFactory.open(config)
    for number in range(rounds):
        process = factory.run("session").exec(["echo", f"hello {number}"])
        assert list(process.stdout) == [f"hello {number}\n"]
        assert process.wait() == 0
        assert factory.remove("session")
    assert factory.list(all=True) == []


def test_upload_cat_write_download(
    debian_config: SandboxConfig, rounds: int, tmp_path: Path
) -> None:
    factory = SandboxFactory.open(debian_config)
    for number in range(rounds):
        sandbox = factory.run("session")
        (tmp_path / "in.txt").write_text(f"in {number}")
        assert sandbox.upload_file(str(tmp_path / "in.txt"), "/tmp")
        assert sandbox.exec(["cat", "/tmp/in.txt"]).stdout.read() == f"in {number}"
        sandbox.exec(["bash", "-c", f"echo out {number} > /tmp/out.txt"])
        assert sandbox.download_file("/tmp/out.txt", str(tmp_path / "out.txt"))
        assert (tmp_path / "out.txt").read_text() == f"out {number}\n"
        assert sandbox.remove()


def test_run_with_host_port_and_connect(config: SandboxConfig, rounds: int) -> None:
    server = "nc -ll -p 5900 -e echo RFB 003.008"
    factory = SandboxFactory.open(dataclasses.replace(config, default_command=server))
    for _ in range(rounds):
        sandbox = factory.run("session", host_port=15900)
        assert sandbox.wait_for_port(5900, TIMEOUT)
        with socket.create_connection(("127.0.0.1", sandbox.host_port), TIMEOUT) as connection:
            assert connection.recv(12) == b"RFB 003.008\n"
        assert sandbox.remove()
