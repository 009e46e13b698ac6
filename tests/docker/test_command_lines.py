"""Runs the scripts of command_lines.txt under Debian's dockerd and under Hutch."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from engines import STOCK_DOCKER, docker
from harness import HUTCH, TIMEOUT, require_setup, run
from private_host import private_host

DEBIANS_CLIENT = Path("/usr/bin/docker")
CLEAN_UP = """
docker ps -aq | xargs -r docker rm -fv
docker network prune -f
docker volume ls -q | xargs -r docker volume rm
docker rmi -f checked flat mine:2 mine:3
docker image prune -f
"""
_, *PARAGRAPHS = Path(__file__).with_name("command_lines.txt").read_text().split("\n\n")
SCRIPTS = {title[2:]: lines for title, *lines in map(str.splitlines, PARAGRAPHS)}


class Engine:
    """Runs shell lines in which `docker` is the given program."""

    def __init__(self, home: Path, program: Path, **variables: str) -> None:
        (home / "bin").mkdir()
        (home / "bin/docker").symlink_to(program)
        self.environment = os.environ | variables | {"PATH": f"{home}/bin:{os.environ['PATH']}"}

    def shell(self, script: str, directory: Path) -> str:
        return subprocess.run(
            ["bash", "-c", script],
            cwd=directory,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            timeout=TIMEOUT,
            check=False,
        ).stdout

    def outcomes(self, lines: list[str], directory: Path) -> list[tuple[str, str, int]]:
        """Each line, with its output and its status."""
        directory.mkdir()
        script = "".join(f'{line.removeprefix("! ")}\necho "<$?>"\n' for line in lines)
        try:
            found = re.findall(r"(?s)(.*?)<(\d+)>\n", self.shell(script, directory))
        finally:
            self.shell(f"exec 2>&1; {CLEAN_UP}", directory)
        return [
            (line, output, int(status)) for line, (output, status) in zip(lines, found, strict=True)
        ]


@pytest.fixture(scope="module")
def engines(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[Engine, Engine]]:
    require_setup(os.geteuid() == 0, "dockerd needs root")
    require_setup(DEBIANS_CLIENT.exists(), "docker.io is not installed")
    ours, theirs = tmp_path_factory.mktemp("hutch"), tmp_path_factory.mktemp("docker")
    hutch = [HUTCH, "--root", ours / "store"]
    with private_host(tmp_path_factory.mktemp("cgroups")), docker(theirs, STOCK_DOCKER) as client:
        run(*hutch, "pull", "hutch:busybox")
        run(*hutch, "tag", "hutch:busybox", "app:1")
        run(*hutch, "save", "-o", ours / "image.tar", "app:1")
        client("load", "-i", ours / "image.tar")
        host = f"unix://{theirs}/docker.sock"
        yield (
            Engine(theirs, DEBIANS_CLIENT, DOCKER_HOST=host, DOCKER_CONFIG=str(theirs)),
            Engine(ours, HUTCH, HUTCH_ROOT=str(ours / "store")),
        )


@pytest.mark.parametrize("title", SCRIPTS)
def test_both_engines_agree(engines: tuple[Engine, Engine], title: str, tmp_path: Path) -> None:
    lines = SCRIPTS[title]
    expected = engines[0].outcomes(lines, tmp_path / "docker")
    wrong = [line for line, _, status in expected if line.startswith("! ") != (status != 0)]
    assert wrong == [], "these lines do not test what they are meant to"

    # Where Docker itself fails with 1 or 64, Hutch's status is 125.
    assert engines[1].outcomes(lines, tmp_path / "hutch") == [
        (line, output, 125 if status and not line.startswith("! docker exec") else status)
        for line, output, status in expected
    ]
