"""What a kernel's cell gives. The native module makes these."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class CellOutput:
    """One output of a cell. The kinds are those of Jupyter's notebooks."""

    kind: Literal["stdout", "stderr", "display", "result", "error"]
    #: What was printed, the plain form of a value, or a traceback without its colours.
    text: str
    #: The other forms of a value, by media type. Images are not in base64.
    data: dict[str, bytes] = field(repr=False)
    #: For an error, its class and its message.
    error_name: str
    error_value: str

    @property
    def image(self) -> bytes | None:
        """The value as a PNG or JPEG file, if it has such a form."""
        return self.data.get("image/png") or self.data.get("image/jpeg")

    @property
    def html(self) -> str | None:
        """The value as HTML, if it has such a form."""
        html = self.data.get("text/html")
        return None if html is None else html.decode(errors="replace")


@dataclass(frozen=True)
class CellResult:
    """How a cell ended, and its outputs in order."""

    status: Literal["ok", "error", "interrupted", "timed_out", "died"]
    outputs: list[CellOutput]
    #: The kernel of the last cell had ended, so this one ran without its variables.
    restarted: bool
    #: If the kernel ended during the cell, this says how.
    ending: str
    #: What the limits left out: bytes of text, and values or their forms.
    omitted_bytes: int
    omitted_values: int

    @property
    def text(self) -> str:
        """The text of all the outputs, as a terminal would show it."""
        printed = ("stdout", "stderr")
        return "".join(one.text + ("" if one.kind in printed else "\n") for one in self.outputs)

    @property
    def stdout(self) -> str:
        """What the code printed."""
        return "".join(one.text for one in self.outputs if one.kind == "stdout")

    @property
    def stderr(self) -> str:
        """What the code printed to stderr. A traceback is not part of it."""
        return "".join(one.text for one in self.outputs if one.kind == "stderr")

    @property
    def value(self) -> CellOutput | None:
        """That of the cell's last expression."""
        return self._last("result")

    @property
    def error(self) -> CellOutput | None:
        """The exception that ended the cell, with the traceback as its text."""
        return None if self.status == "ok" else self._last("error")

    @property
    def images(self) -> list[bytes]:
        """The PNG and JPEG files among the outputs, such as matplotlib's figures."""
        return [one.image for one in self.outputs if one.image]

    @property
    def tables(self) -> list[str]:
        """The HTML of the outputs that have a table, such as pandas's data frames."""
        return [html for one in self.outputs if (html := one.html) and "<table" in html]

    def _last(self, kind: str) -> CellOutput | None:
        return next((one for one in reversed(self.outputs) if one.kind == kind), None)
