"""The example, and the programs in docs/cluster.md."""

import re

import pytest

from harness import CHECKOUT, run
from ray_cluster import driver_command

PROGRAMS = re.findall(
    r"```python\n((?:(?!```).)*)```\n\n```output\n(.*?)```",
    (CHECKOUT / "docs/cluster.md").read_text(),
    re.DOTALL,
)


def test_the_rollouts() -> None:
    example = CHECKOUT / "examples/rollouts/rollouts.py"
    printed = run(
        *driver_command(f"import runpy; runpy.run_path({str(example)!r}, None, '__main__')")
    )
    assert [line.split()[0] for line in printed.splitlines()] == ["0.0", "1.0", "0.0", "0.5"]


@pytest.mark.parametrize(("program", "output"), PROGRAMS, ids=range(len(PROGRAMS)))
def test_a_program_of_the_manual(program: str, output: str) -> None:
    assert run(*driver_command(program)) == output
