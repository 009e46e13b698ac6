"""Sandbox.run: a command that returns its output."""

import pickle
import random
import subprocess

import pytest

import hutch


@pytest.mark.rootless
def test_the_streams_and_the_status_come_back_apart(box):
    done = box.run("echo out; echo err >&2; exit 3")
    assert isinstance(done, subprocess.CompletedProcess)
    assert (done.returncode, done.stdout, done.stderr) == (3, "out\n", "err\n")
    assert vars(pickle.loads(pickle.dumps(done))) == vars(done)
    merged = box.run("echo 1; echo 2 >&2; echo 3", merge_output=True)
    assert (merged.stdout, merged.stderr) == ("1\n2\n3\n", "")


def test_only_a_string_goes_to_the_shell(box):
    assert box.run(["echo", "$HOME;"]).stdout == "$HOME;\n"
    done = box.run("echo $A $PWD $(id -u)", env={"A": "b", "PATH": "/bin"}, cwd="/tmp", user=0)
    assert done.stdout == "b /tmp 0\n"
    assert box.run("echo found", env={"PATH": "/nowhere"}).stdout == "found\n"
    assert box.run("wc -c <<E\n" + "x" * 300_000 + "\nE").stdout == "300001\n"


def test_input_of_any_size_is_passed_on_or_dropped(box):
    data = random.Random(1).randbytes(3 << 20)
    assert box.run(["cat"], input=data, text=False, output_limit=len(data)).stdout == data
    assert box.run(["true"], input=data).returncode == 0
    assert box.run(["cat"]).stdout == ""
    assert box.run(r"cat; printf '\377\r\n'", input="名").stdout == "名\ufffd\r\n"


@pytest.mark.parametrize("limit", [0, 1, 7, 1001, 99_999])
def test_long_output_keeps_whole_characters_of_its_start_and_end(box, limit):
    content = "a" + "🙂" * 50_000 + "z"
    done = box.run("cat; echo -n >&2", input=content, output_limit=limit)
    head, remark, tail = done.stdout.split("\n")
    kept = len((head + tail).encode())
    assert content.startswith(head)
    assert content.endswith(tail)
    assert limit - 6 <= kept <= limit
    assert (done.stdout_omitted, done.stderr_omitted) == (200_002 - kept, 0)
    assert remark == f"[{done.stdout_omitted} bytes are left out]"


@pytest.mark.rootless
def test_a_timeout_kills_all_that_the_command_started(box):
    done = box.run("setsid sleep 4001 & yes", timeout=1)
    assert (done.returncode, done.timed_out) == (124, True)
    assert "sleep" not in [process.name for process in box.processes()]


def test_a_background_child_does_not_delay_the_result(box):
    assert box.run("sleep 4000 & echo done").stdout == "done\n"


def test_check_raises_what_subprocess_does(box):
    with pytest.raises(subprocess.CalledProcessError) as failed:
        box.run("echo why >&2; exit 2", check=True)
    assert (failed.value.returncode, failed.value.stderr) == (2, "why\n")
    with pytest.raises(subprocess.TimeoutExpired):
        box.run(["sleep", "4000"], timeout=0.1, check=True)


def test_a_command_that_cannot_start_is_an_error(box):
    with pytest.raises(hutch.Error, match="not found"):
        box.run(["no-such-program"])
    for command, options in [
        ([], {}),
        ("a\0b", {}),
        ("true", {"timeout": 0}),
        ("true", {"output_limit": -1}),
    ]:
        with pytest.raises(hutch.InvalidArgumentError):
            box.run(command, **options)
