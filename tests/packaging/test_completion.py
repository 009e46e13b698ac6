import os
import pty
import select
import subprocess
from pathlib import Path

import pytest

from harness import HUTCH, TIMEOUT, require_program, run

ODD_NAME = "odd $(name)"


def candidates(*words: str) -> list[str]:
    lines = run(HUTCH, "completion", "--candidates", "--", *words).splitlines()
    return [line.split("\t")[0] for line in lines]


@pytest.fixture
def odd_sandbox() -> None:
    run(HUTCH, "run", "--name", ODD_NAME, "hutch:busybox", "true")


@pytest.mark.usefixtures("odd_sandbox")
def test_candidates(tmp_path: Path) -> None:
    assert candidates("unpa") == candidates("--root", "unpause", "unpa") == ["unpause"]
    assert candidates("exec", "--time") == ["--timeout"]
    assert candidates("exec", "-itw", "/srv", "") == candidates("exec", "-w/srv", "") == [ODD_NAME]
    assert candidates("rm", "-f", "one", "o") == [ODD_NAME]
    assert candidates("rm", f"--root={tmp_path}", "") == []
    assert candidates("run", "--rm", "-m", "1g", "") == ["hutch:busybox"]
    assert candidates("completion", "z") == ["zsh"]
    assert candidates("run", "--env-file", "") == []
    assert candidates("exec", "id", "") == candidates("exec", "id", "ls", "-") == []


def test_an_unknown_shell_is_refused() -> None:
    done = subprocess.run([HUTCH, "completion", "csh"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (125, "")
    assert "bash, zsh or fish" in done.stderr


def type_into(shell: list[str], keys: str, prefix: Path, home: Path) -> None:
    """Types at a real terminal once there is a prompt, and waits until the shell exits."""
    terminal, theirs = pty.openpty()
    environment = {
        **os.environ,
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "HOME": str(home),
        "TERM": "dumb",
    }
    command = ["setsid", "--ctty", *shell]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, env=environment, cwd=home, **streams) as process:
        os.close(theirs)
        try:
            screen = b""
            while b"ready>" not in screen:
                assert select.select([terminal], [], [], TIMEOUT)[0], screen
                screen += os.read(terminal, 4096)
            os.write(terminal, keys.encode())
            process.wait(TIMEOUT)
        finally:
            process.kill()
            os.close(terminal)


@pytest.mark.usefixtures("odd_sandbox")
@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_tab(shell: str, prefix: Path, tmp_path: Path) -> None:
    require_program(shell)
    (tmp_path / ".bashrc").write_text(
        f"source {prefix}/share/bash-completion/completions/hutch; PS1='ready>'"
    )
    (tmp_path / ".zshrc").write_text(
        f"fpath+=({prefix}/share/zsh/*); autoload compinit; compinit -u -D; PS1='ready>'"
    )
    (tmp_path / "variables.env").touch()
    home_key = "\x01"
    lines = ["hutch unpa\t odd\t", "hutch run --env-f\t vari\t hutch:b\t"]
    keys = "".join(f"{line}{home_key}printf >>typed '%s|' \n" for line in lines) + "exit\n"
    type_into([shell, "-i"], keys, prefix, tmp_path)
    assert (tmp_path / "typed").read_text() == (
        f"hutch|unpause|{ODD_NAME}|hutch|run|--env-file|variables.env|hutch:busybox|"
    )


@pytest.mark.usefixtures("odd_sandbox")
def test_fish(prefix: Path, tmp_path: Path) -> None:
    require_program("fish")
    (tmp_path / "variables.env").touch()
    script = f"""set PATH {prefix}/bin $PATH; source {prefix}/share/fish/*/hutch.fish
        for line in 'hutch rm ' 'hutch run hutch:b' 'hutch run --env-file v'
            complete -C $line
        end"""
    environment = {**os.environ, "HOME": str(tmp_path)}
    output = run("fish", "--no-config", "-c", script, cwd=tmp_path, env=environment)
    assert output.splitlines() == [ODD_NAME, "hutch:busybox", "variables.env"]
