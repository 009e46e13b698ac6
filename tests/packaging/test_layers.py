"""The build keeps the front ends from the internals."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, TIMEOUT

FRONT_ENDS = ["hutch_cli", "hutch_verbs", "hutch_mcp", "hutch_python"]
INTERNALS = [
    "runtime/core/impl.hpp",
    "runtime/config/settings.hpp",
    "runtime/sandbox/client/handle.hpp",
    "images/store.hpp",
    "netns/vaults.hpp",
    "base/store_directory.hpp",
]


def can_include(target: str, header: str, source: Path) -> bool:
    """With the flags that the target's own sources get."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    entry = next(one for one in entries if f"/{target}.dir/" in one["command"])
    words = shlex.split(entry["command"])
    source.write_text(f'#if !__has_include("{header}")\n#error out of reach\n#endif\n')
    command = [*words[: words.index("-o")], "-E", source]
    done = subprocess.run(command, cwd=entry["directory"], capture_output=True, timeout=TIMEOUT)
    assert done.returncode == 0 or b"out of reach" in done.stderr, done.stderr
    return done.returncode == 0


@pytest.mark.parametrize("target", FRONT_ENDS)
def test_a_front_end_sees_the_public_api_and_no_internals(target: str, tmp_path: Path) -> None:
    source = tmp_path / "probe.cpp"
    assert can_include(target, "hutch/hutch.hpp", source)
    assert [header for header in INTERNALS if can_include(target, header, source)] == []


@pytest.mark.parametrize("header", INTERNALS)
def test_the_core_sees_those_internals(header: str, tmp_path: Path) -> None:
    assert can_include("hutch_core", header, tmp_path / "probe.cpp")
