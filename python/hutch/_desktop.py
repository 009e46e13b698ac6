"""The calls of a Sandbox whose image is a desktop."""

from collections.abc import Iterable
from typing import Literal

from hutch._errors import InvalidArgumentError
from hutch._handles import SandboxCalls

HeldButton = Literal["left", "middle", "right"]
Button = Literal[HeldButton, "wheel_up", "wheel_down"]


class Desktop(SandboxCalls):
    """Positions are pixels of the screen, from the top left. `hold` names keys that are down
    meanwhile, such as "shift" or "ctrl+alt".
    """

    @property
    def vnc_password(self) -> str | None:
        """The password of its desktop, if the image is one."""
        return self._native.vnc_password or None

    def view_url(self) -> str:
        """The address of the desktop's noVNC page, with the password. Raises hutch.Error."""
        return self._native.view_url()

    def screenshot(
        self, *, region: tuple[float, float, float, float] | None = None, scale: float = 1
    ) -> bytes:
        """The screen as a PNG file, with both sides multiplied by `scale`. Raises hutch.Error.

        `region` is a part of the screen: x, y, width and height.
        """
        if region is None:
            return self._native.screenshot(None, scale)
        x, y, width, height = region
        return self._native.screenshot(_whole(x, y, width, height), scale)

    def cursor_position(self) -> tuple[int, int]:
        """Where the pointer is. Raises hutch.Error."""
        return self._native.cursor_position()

    def move_mouse(self, x: float, y: float) -> None:
        """Moves the pointer. Raises hutch.Error."""
        self._native.move_mouse(*_whole(x, y))

    def click(
        self, x: float, y: float, button: Button = "left", count: int = 1, *, hold: str = ""
    ) -> None:
        """Clicks `count` times. Raises hutch.Error."""
        left, top, times = _whole(x, y, count)
        self._native.click(left, top, button, times, hold.encode())

    def double_click(self, x: float, y: float, *, hold: str = "") -> None:
        """In text, this selects a word. Raises hutch.Error."""
        self.click(x, y, count=2, hold=hold)

    def triple_click(self, x: float, y: float, *, hold: str = "") -> None:
        """In text, this selects a paragraph. Raises hutch.Error."""
        self.click(x, y, count=3, hold=hold)

    def drag(
        self, path: Iterable[tuple[float, float]], button: HeldButton = "left", *, hold: str = ""
    ) -> None:
        """Holds the button down from the first point to the last. Raises hutch.Error."""
        self._native.drag([_whole(x, y) for x, y in path], button, hold.encode())

    def scroll(self, x: float, y: float, *, dx: int = 0, dy: int = 0, hold: str = "") -> None:
        """Turns the wheel by `dx` notches to the right, and `dy` down. Raises hutch.Error."""
        left, top, right, down = _whole(x, y, dx, dy)
        self._native.scroll(left, top, right, down, hold.encode())

    def mouse_down(self, button: HeldButton = "left") -> None:
        """Presses a button where the pointer is, until `mouse_up`. Raises hutch.Error."""
        self._native.mouse_down(button)

    def mouse_up(self, button: HeldButton = "left") -> None:
        """Releases a button. Raises hutch.Error."""
        self._native.mouse_up(button)

    def type(self, text: str) -> None:
        """Presses a key for each character. Raises hutch.Error."""
        self._native.type(text.encode())

    def key(self, chord: str) -> None:
        """Presses a key, such as "Return" or "ctrl+shift+t". Raises hutch.Error."""
        self._native.key(chord.encode())

    def key_down(self, chord: str) -> None:
        """Presses keys of a US keyboard, until `key_up`. Raises hutch.Error."""
        self._native.key_down(chord.encode())

    def key_up(self, chord: str) -> None:
        """Releases keys. Raises hutch.Error."""
        self._native.key_up(chord.encode())

    def clipboard(self) -> str:
        """The clipboard's text, which is empty if that holds none. Raises hutch.Error."""
        return self._native.clipboard()

    def set_clipboard(self, text: str) -> None:
        """Puts text on the clipboard, for `key("ctrl+v")` to paste. Raises hutch.Error."""
        self._native.set_clipboard(text.encode())


def _whole(*numbers: float) -> list[int]:
    """A model may send any number, and the native module takes only a C int."""
    for number in numbers:
        if not abs(number) < 2**31 - 1:
            raise InvalidArgumentError(f"{number} is out of range")
    return [round(number) for number in numbers]
