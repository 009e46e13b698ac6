"""The example, and the programs in docs/cluster.md. They find the cluster by $RAY_ADDRESS."""

import re
import sys

import pytest

from harness import CHECKOUT, run

PROGRAMS = re.findall(
    r"```python\n((?:(?!```).)*)```\n\n```output\n(.*?)```",
    (CHECKOUT / "docs/cluster.md").read_text(),
    re.DOTALL,
)
assert PROGRAMS, "pytest would skip a test that has no parameters"


def test_the_rollouts() -> None:
    printed = run(sys.executable, CHECKOUT / "examples/rollouts/rollouts.py")
    assert [line.split()[0] for line in printed.splitlines()] == ["0.0", "1.0", "0.0", "0.5"]


@pytest.mark.parametrize(("program", "output"), PROGRAMS, ids=range(len(PROGRAMS)))
def test_a_program_of_the_manual(program: str, output: str) -> None:
    assert run(sys.executable, "-c", program) == output
