"""Arguments in a form that could be taken for something else."""

import enum
import math
import os
from pathlib import Path
from subprocess import PIPE

import pytest

from harness import TIMEOUT, output_of
from hutch import Sandbox, SandboxFactory, VolumeStore


def test_a_prune_refuses_labels_as_a_dict() -> None:
    volumes = VolumeStore()
    volumes.create("kept", labels={"team": "blue"})
    with pytest.raises(TypeError, match="expected a list"):
        volumes.prune(all=True, labels={"team": "red"})
    with pytest.raises(TypeError, match="datetime"):
        volumes.prune(all=True, until=1e9)
    assert [volume.name for volume in volumes.list()] == ["kept"]


def test_variables_as_a_list_are_refused(factory: SandboxFactory, box: Sandbox) -> None:
    variables = ["NAME=value"]
    with pytest.raises(TypeError, match="expected a dict"):
        factory.run("a", environment=variables)
    with pytest.raises(TypeError, match="expected a dict"):
        box.exec(["true"], env=variables)


def test_a_variable_has_its_text_and_not_its_repr(box: Sandbox) -> None:
    class Mode(str, enum.Enum):
        FAST = "fast"

    env = {"A": Mode.FAST, "B": bytearray(b"raw"), "C": Path("/path"), "D": 80}
    assert output_of(box, "echo $A $B $C $D", env=env) == "fast raw /path 80\n"


def test_escaped_bytes_in_text_arrive_as_they_were(box: Sandbox) -> None:
    text = os.fsdecode(b"\xff")
    box.exec("cat >piped", shell=True, stdin=PIPE).communicate(text, TIMEOUT)
    box.write_file("written", text)
    assert box.read_file("piped") == box.read_file("written") == b"\xff"


@pytest.mark.parametrize("timeout", [1e10, 1e13, math.inf])
def test_a_very_long_timeout_does_not_end_a_call(box: Sandbox, timeout: float) -> None:
    assert box.run("sleep 0.1", timeout=timeout).returncode == 0
    assert box.spawn("sleep 0.1").wait(timeout) == 0


def test_a_very_short_timeout_is_not_zero(box: Sandbox) -> None:
    assert box.run("sleep 3600", timeout=1e-4).timed_out
