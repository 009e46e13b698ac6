"""Stands in for a language model. It answers each prompt with the same calls of tools."""

Call = tuple[str, dict[str, str]]


def shell(command: str) -> Call:
    return "shell", {"command": command}


def edit(old: str, new: str) -> Call:
    return "edit", {"path": "project/menu.py", "old": old, "new": new}


SCRIPT = {
    "Install what the project needs.": [
        shell("cd project"),
        shell("python3 -m pip install --quiet --target . iniconfig"),
    ],
    "Show the prices in dollars.": [
        edit("str(cents)", 'f"${cents / 100}"'),
        shell("python3 check.py"),
    ],
    "Fix the test, attempt 1.": [edit("{cents / 100}", "{cents // 100}.{cents % 100}")],
    "Fix the test, attempt 2.": [edit("{cents / 100}", "{cents / 100:.2f}")],
    "Fix the test, attempt 3.": [edit("{cents / 100}", "{round(cents / 100, 2)}")],
}


def ask(prompt: str) -> list[Call]:
    return SCRIPT[prompt]
