"""Runs each fenced block of the README and the manual. docs/testing.md has the rules."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import BUILD, CHECKOUT, HUTCH, run

BLOCK = re.compile(
    r"^(?P<excuse><!-- not run: .+ -->\n)?(?P<indent> *)```(?P<language>\w*)\n"
    r"(?P<code>(?:.*\n)*?)(?P=indent)```\n"
    r"(?:\n```output\n(?P<output>(?:.*\n)*?)```\n)?",
    re.MULTILINE,
)
NOT_CODE = {"", "text", "json", "ini", "mermaid"}


@dataclass(frozen=True)
class Example:
    place: str
    language: str
    code: str
    output: str | None


def examples() -> Iterator[Example]:
    for page in [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]:
        text = page.read_text()
        for block in BLOCK.finditer(text):
            if not block["excuse"] and block["language"] not in NOT_CODE:
                line = text.count("\n", 0, block.start()) + 1
                code = re.sub(f"(?m)^{block['indent']}", "", block["code"])
                yield Example(f"{page.name}:{line}", block["language"], code, block["output"])


def command_for(example: Example, directory: Path) -> list[str | Path]:
    file = directory / f"example.{'py' if example.language == 'python' else example.language}"
    file.write_text(example.code)
    match example.language:
        case "sh":
            return ["bash", "-euo", "pipefail", file]
        case "python" if "def test_" in example.code:
            return [sys.executable, "-m", "pytest", "-p", "hutch.pytest_plugin", file]
        case "python":
            return [sys.executable, "-W", "error", file]
        case "yaml":
            return [sys.executable, "-c", f"import hutch; hutch.load_config({str(file)!r})"]
        case "cpp":
            (library,) = (BUILD / "lib").glob("**/libhutch.so")
            flags = ["-std=c++20", f"-I{CHECKOUT}/include", f"-Wl,-rpath,{library.parent}"]
            run("g++", *flags, file, library, "-o", directory / "example")
            return [directory / "example"]
    pytest.fail(f"nothing can run {example.language}; mark the block as not run")


@pytest.mark.parametrize("example", list(examples()), ids=lambda example: example.place)
def test_example(example: Example, tmp_path: Path) -> None:
    environment = {
        **os.environ,
        "PATH": f"{HUTCH.parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(BUILD / "python"),
    }
    output = run(*command_for(example, tmp_path), cwd=tmp_path, env=environment)
    if example.output is not None:
        assert output == example.output


def test_the_readme_has_an_example_for_each_interface() -> None:
    in_readme = {each.language for each in examples() if each.place.startswith("README")}
    assert in_readme >= {"sh", "cpp", "python"}
