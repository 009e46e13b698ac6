"""The manual has a row for each setting that include/hutch/settings.def declares."""

import dataclasses
import re
import runpy

import pytest

from harness import CHECKOUT
from hutch import SandboxConfig

SETTING = runpy.run_path(str(CHECKOUT / "python/generate_settings.py"))["SETTING"]
DEFINITIONS = (CHECKOUT / "include/hutch/settings.def").read_text()
FLAGS = {setting["name"]: setting["flag"] for setting in SETTING.finditer(DEFINITIONS)}

SECTION = (CHECKOUT / "docs/config.md").read_text().split("\n## Settings\n")[1].split("\n## ")[0]
ROWS = re.findall(r"(?m)^\| `(\w+)` \|([^|]*)\|([^|]*)\|(.*)\|$", SECTION)


def test_each_setting_has_one_row_and_one_python_field() -> None:
    assert sorted(row[0] for row in ROWS) == sorted(FLAGS)
    assert [field.name for field in dataclasses.fields(SandboxConfig)] == list(FLAGS)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_a_row_has_the_declared_flag_and_default(row: tuple[str, ...]) -> None:
    name, flag, default, meaning = (cell.strip() for cell in row)
    declared = getattr(SandboxConfig(), name)
    assert flag == (f"`{FLAGS[name]}`" if FLAGS[name] else "")
    assert default == (f"`{declared}`".replace("True", "true") if declared else "")
    assert meaning
