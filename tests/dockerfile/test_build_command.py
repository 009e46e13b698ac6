"""The flags of `hutch build`, and what it shows on a terminal."""

import io
import os
import pty
import re
import subprocess
import tarfile
from contextlib import suppress

import pytest

from command import hutch, refusal
from harness import HUTCH, TIMEOUT

pytestmark = pytest.mark.rootless


@pytest.fixture(autouse=True)
def context(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").write_text("data")
    (tmp_path / "Dockerfile").write_text("FROM scratch\nCOPY data /\n")
    return tmp_path


def test_every_name_and_the_id_file_get_the_id_that_is_printed(context):
    printed = hutch("buildx build --load -q -t one -t two:2 --iidfile id .")
    assert (context / "id").read_text() == printed
    assert hutch("image inspect -f {{.Id}} one two:2").split() == [printed, printed]


def test_an_environment_takes_the_shared_flags(context):
    (context / "env.yaml").write_text("{base: 'hutch:busybox', setup_script: 'touch /f'}")
    printed = hutch("build --config env.yaml -t one -t two --iidfile id")
    assert (context / "id").read_text() == printed
    assert hutch("image inspect -f {{.Id}} one two").split() == [printed, printed]


def test_an_argument_without_a_value_and_the_epoch_come_from_our_variables(monkeypatch):
    monkeypatch.setenv("GIVEN", "ours")
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    text = "FROM scratch\nARG GIVEN UNSET=default\nLABEL a=$GIVEN b=$UNSET\n"
    hutch("build -t app -f - --build-arg GIVEN --build-arg UNSET --label c=x=y .", input=text)
    shown = hutch("image inspect -f '{{json .Config.Labels}} {{.Created}}' app")
    assert shown == '{"a":"ours","b":"default","c":"x=y"} 1970-01-02T00:00:00Z'


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("id=KEY", "variable"),
        ("id=KEY,type=file", "file"),
        ("id=KEY,src=data", "data"),
        ("id=KEY,env=OTHER", "other"),
        ("id=KEY,type=env,source=OTHER", "other"),
        ("'id=KEY,\"src=a,b\"'", "comma"),
    ],
)
def test_where_a_secret_comes_from(context, monkeypatch, flag, expected):
    monkeypatch.setenv("KEY", "variable")
    monkeypatch.setenv("OTHER", "other")
    (context / "KEY").write_text("file")
    (context / "a,b").write_text("comma")
    text = "FROM hutch:busybox\nRUN --mount=type=secret,id=KEY cat /run/secrets/KEY >/seen\n"
    hutch(f"build -t app -f - --secret {flag} .", input=text)
    assert hutch("run --rm app cat /seen") == expected


def test_a_tar_on_stdout_has_no_id_after_it():
    command = [HUTCH, "build", "-o", "-", "."]
    output = subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT).stdout
    assert len(output) % 512 == 0
    with tarfile.open(fileobj=io.BytesIO(output)) as tar:
        assert [member.name for member in tar if member.isfile()] == ["data"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "expected a CONTEXT"),
        ("--config env.yaml .", "expected a CONTEXT"),
        ("--config env.yaml --allow-host a.test", "--allow-host is for a Dockerfile"),
        ("--config env.yaml -m 1g", "a limit is for a Dockerfile"),
        ("-f - -", "both the Dockerfile and the context"),
        ("https://git.test/app.git", "cannot be a URL"),
        ("--push .", "--push needs -t"),
        ("--progress json .", "auto, tty, plain or quiet"),
        ("--secret id=A,env=NOT_SET .", "'NOT_SET' is not set"),
        ("--secret id=A,src=missing .", "missing"),
        ("--secret id=A,mode=1 .", "'mode' is not supported"),
        ("-o type=oci,dest=a.tar .", "local or tar"),
        ("-o type=local .", "needs dest="),
        ("--cache-from app .", "--cache-from is not supported"),
    ],
)
def test_refusals(line, message):
    assert message in refusal(f"build {line}")


def screen_after(output):
    """What a terminal shows in the end. The display only goes up, and erases from there on."""
    rows = []
    for up, row in re.findall(r"\x1b\[(\d+)A\r\x1b\[J|\x1b\[\?7[hl]|([^\x1b\r]*\r\n)", output):
        if up:
            del rows[-int(up) :]
        elif row:
            rows.append(row.strip())
    return rows


def build_on_a_terminal():
    master, slave = pty.openpty()
    variables = {**os.environ, "TERM": "xterm"}
    command = [HUTCH, "build", "."]
    output = b""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=slave, env=variables):
        os.close(slave)
        with suppress(OSError):
            while chunk := os.read(master, 4096):
                output += chunk
    os.close(master)
    return output.decode()


def test_a_terminal_shows_output_while_a_step_runs_and_keeps_a_line_for_each(context):
    hutch("pull hutch:busybox")
    script = r"printf 'work\33[2Jing\n'; sleep 1"
    (context / "Dockerfile").write_text(f"FROM hutch:busybox\nRUN {script}\n")
    output = build_on_a_terminal()
    assert r"| work\x1b[2Jing" in output
    assert "\x1b[2J" not in output
    base, step = screen_after(output)
    assert base.endswith("[1/2] FROM hutch:busybox")
    assert re.fullmatch(r"\d+\.\ds  \[2/2\] RUN printf .*", step)
    assert screen_after(build_on_a_terminal())[-1].startswith("cached  [2/2] RUN")
