"""Writes the module hutch._settings from include/hutch/settings.def. CMake runs it.

The dataclass is generated as source, not built at import, so that type checkers and editors see it.
"""

import re
import sys
from pathlib import Path

#: For each C++ type: its annotation, and what `{}` stands for.
TYPES = {
    "bool": ("bool", "False"),
    "int": ("int", "0"),
    "std::string": ("str", '""'),
    "StringWithDefault": ("str", '""'),
    "std::filesystem::path": ("StrPath | None", "None"),
    "Size": ("str | int | None", "None"),
    "Duration": ("str | float | None", "None"),
    # They may hold secrets, and a config is often logged.
    "Variables": ("Mapping[str, str] | None", "field(default=None, repr=False)"),
    "Labels": ("Mapping[str, str] | None", "None"),
    "Packages": ("Mapping[str, Sequence[str]] | None", "None"),
    "std::optional<double>": ("float | None", "None"),
    "std::optional<std::int64_t>": ("int | None", "None"),
    "std::optional<std::string>": ("str | None", "None"),
    "std::optional<ProxyConfig>": ("ProxyConfig | None", "None"),
    "std::vector<int>": ("Sequence[int]", "()"),
    "std::vector<std::string>": ("Sequence[str]", "()"),
    "std::vector<std::filesystem::path>": ("Sequence[StrPath]", "()"),
}

#: The fields from this one on are keyword-only.
FIRST_KEYWORD = "root"

SETTING = re.compile(
    r'^HUTCH_\w*SETTING\((?P<type>[^,]+),\s+(?P<name>\w+),\s+(?P<initial>.+?),\s+"(?P<flag>[-\w]*)"',
    re.MULTILINE,
)

MODULE = '''"""Generated from hutch/settings.def, which describes the fields."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from hutch._types import Default, ProxyConfig, StrPath


@dataclass
class SandboxConfig:
    """What a sandbox is made from. Text fields take the syntax of their `hutch run` flag."""

{fields}


#: The C++ type of each field.
TYPES = {types!r}
'''


def declare(setting: re.Match[str]) -> str:
    annotation, empty = TYPES[setting["type"]]
    initial = setting["initial"].replace("StringWithDefault::by_default", "Default")
    default = {"{}": empty, "true": "True", "false": "False"}.get(initial, initial)
    marker = "    _: KW_ONLY\n" if setting["name"] == FIRST_KEYWORD else ""
    return f"{marker}    {setting['name']}: {annotation} = {default}"


def main(definitions: Path, module: Path) -> None:
    text = definitions.read_text()
    settings = list(SETTING.finditer(text))
    if len(settings) != text.count("\nHUTCH_"):
        sys.exit(f"{definitions} has a setting in a form that {__file__} does not know")
    module.write_text(
        MODULE.format(
            fields="\n".join(map(declare, settings)),
            types={setting["name"]: setting["type"] for setting in settings},
        )
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
