from pathlib import Path

from iniconfig import IniConfig


def price(cents: int) -> str:
    return str(cents)


items = IniConfig("menu.ini")["cents"].items()
rows = "".join(f"<li>{name}: {price(int(cents))}</li>" for name, cents in items)
Path("index.html").write_text(f"<ul>{rows}</ul>\n")
