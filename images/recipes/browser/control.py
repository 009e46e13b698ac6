#!/usr/bin/python3 -I
"""Hutch runs this inside a desktop sandbox, to see the screen and to use the mouse and keyboard.

    hutch-desktop-control screenshot             writes a PNG
    hutch-desktop-control click X Y BUTTON COUNT
    hutch-desktop-control type                   reads UTF-8
    hutch-desktop-control key CHORD

The status is 2 if the request is at fault. Then nothing was pressed.
"""

import fcntl
import os
import select
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from Xlib import XK, X, error
from Xlib.display import Display
from Xlib.ext.xtest import fake_input
from Xlib.protocol.event import ClientMessage
from Xlib.protocol.rq import Event
from Xlib.xobject.drawable import Window

STATE = Path("/dev/shm/hutch-desktop")
SECONDS_TO_START = 40
SECONDS_TO_ANSWER = 30

ALIASES = {
    "alt": "Alt_L",
    "control": "Control_L",
    "ctrl": "Control_L",
    "del": "Delete",
    "enter": "Return",
    "esc": "Escape",
    "meta": "Super_L",
    "pagedown": "Page_Down",
    "pageup": "Page_Up",
    "shift": "Shift_L",
    "super": "Super_L",
} | {f"arrow{way}": way for way in ("up", "down", "left", "right")}

#: Keysyms that are pressed together.
Chord = list[int]


class BadRequestError(Exception):
    pass


def keysym_of_character(character: str) -> int:
    if character in "\n\t":
        return XK.XK_Return if character == "\n" else XK.XK_Tab
    if unicodedata.category(character) == "Cc":
        raise BadRequestError(f"no key types U+{ord(character):04X}")
    return ord(character) + (0 if ord(character) < 0x100 else 0x1000000)


def keysym_of_name(name: str) -> int:
    if len(name) == 1:
        return keysym_of_character(name)
    wanted = "XK_" + ALIASES.get(name.lower(), name)
    known = {other.lower(): keysym for other, keysym in vars(XK).items()}
    if keysym := vars(XK).get(wanted) or known.get(wanted.lower()):
        return keysym
    raise BadRequestError(f"there is no key {name!r}; use names such as Return, F5 or ctrl+a")


def parse_chord(text: str) -> Chord:
    *held, last = text.split("+")
    if not last and held[-1:] == [""]:
        held, last = held[:-1], "+"
    # "ctrl+A" is how people write ctrl+a.
    last = last.lower() if held and len(last) == 1 and last.isascii() else last
    return [keysym_of_name(name) for name in (*held, last)]


class Desktop:
    def __init__(self) -> None:
        """Waits for a desktop that is starting, and for the browser's window."""
        deadline = time.monotonic() + SECONDS_TO_START
        while not self.try_connect():
            if time.monotonic() > deadline:
                sys.exit("the desktop is not running; see the sandbox's log")
            time.sleep(0.05)
        while not (self.windows("_NET_CLIENT_LIST") or time.monotonic() > deadline):
            if os.path.exists(STATE / "no-browser"):  # noqa: PTH110 (no error if it is closed to us)
                break
            time.sleep(0.05)

    def try_connect(self) -> bool:
        with suppress(error.DisplayError, error.ConnectionClosedError):
            self.display = Display()
            self.root = self.display.screen().root
            return True
        return False

    def windows(self, name: str) -> list[int]:
        found = self.root.get_full_property(self.display.intern_atom(name), X.AnyPropertyType)
        return [window for window in found.value if window] if found else []

    def settle(self) -> None:
        """Waits until the active window has taken in all that was sent to it."""
        self.await_window_manager()
        protocols, ping = map(self.display.intern_atom, ("WM_PROTOCOLS", "_NET_WM_PING"))
        for active in self.windows("_NET_ACTIVE_WINDOW"):
            window = self.display.create_resource_object("window", active)
            with suppress(error.BadWindow):
                if ping in window.get_wm_protocols():
                    return self.ping(window, protocols, ping)
        return time.sleep(0.1)

    def await_window_manager(self) -> None:
        """It holds each click back until it has seen it, and meanwhile keys would overtake."""
        window = self.root.create_window(0, 0, 1, 1, 0, 0, event_mask=X.PropertyChangeMask)
        kind = self.display.intern_atom("_NET_REQUEST_FRAME_EXTENTS")
        request = ClientMessage(window=window, client_type=kind, data=(32, [0] * 5))
        self.root.send_event(request, X.SubstructureRedirectMask)
        self.await_event(lambda event: event.type == X.PropertyNotify and event.window == window)

    def ping(self, window: Window, protocols: int, ping: int) -> None:
        question = [ping, time.monotonic_ns() % 2**31, window.id, 0, 0]
        self.root.change_attributes(event_mask=X.SubstructureNotifyMask)
        message = ClientMessage(window=window, client_type=protocols, data=(32, question))
        window.send_event(message, onerror=error.CatchError())
        self.await_event(
            lambda event: event.type == X.ClientMessage and list(event.data[1]) == question,
            unless=lambda: window.id not in self.windows("_NET_CLIENT_LIST"),
        )

    def await_event(
        self, is_awaited: Callable[[Event], bool], unless: Callable[[], bool] = lambda: False
    ) -> None:
        self.display.flush()
        deadline = time.monotonic() + SECONDS_TO_ANSWER
        while not unless():
            while self.display.pending_events():
                if is_awaited(self.display.next_event()):
                    return
            if time.monotonic() > deadline:
                sys.exit("the window does not answer, so some of the input may be lost")
            select.select([self.display], [], [], 0.1)

    def click(self, x: int, y: int, button: int, count: int) -> None:
        screen = self.root.get_geometry()
        if not (0 <= x < screen.width and 0 <= y < screen.height):
            raise BadRequestError(f"{x},{y} is off the screen of {screen.width}x{screen.height}")
        fake_input(self.display, X.MotionNotify, x=x, y=y)
        for _ in range(count):
            # To Chromium, two presses in the same millisecond are no double click.
            fake_input(self.display, X.ButtonPress, button, time=10)
            fake_input(self.display, X.ButtonRelease, button)
        self.settle()


class Keyboard:
    """What the layout lacks, such as Chinese, is lent a spare key for as long as it takes."""

    def __init__(self, desktop: Desktop) -> None:
        self.desktop = desktop
        self.display = desktop.display
        first, last = self.display.display.info.min_keycode, self.display.display.info.max_keycode
        layout = dict(enumerate(self.display.get_keyboard_mapping(first, last - first + 1), first))
        # Chromium ignores the first key code.
        self.spare = [code for code, keysyms in layout.items() if not any(keysyms) and code > first]
        self.width = len(layout[first])
        #: The key codes to press for each keysym.
        self.keys: dict[int, list[int]] = {}
        for code, keysyms in layout.items():
            self.keys.setdefault(keysyms[0], [code])
        for code, keysyms in layout.items():
            self.keys.setdefault(keysyms[1], [*self.keys[XK.XK_Shift_L], code])

    def press(self, chords: list[Chord]) -> None:
        borrowed: set[int] = set()
        try:
            for batch, missing in list(self.batches(chords)):
                keys = dict(self.keys)
                for keysym, code in zip(missing, self.spare, strict=False):
                    borrowed.add(code)
                    self.display.change_keyboard_mapping(code, [(keysym, keysym)])
                    keys[keysym] = [code]
                if missing:
                    # Chromium hears of the layout on another connection, which keys could overtake.
                    self.desktop.settle()
                for chord in batch:
                    self.strike([code for keysym in chord for code in keys[keysym]])
                # A program looks a key up when it comes to the event, so it must stay lent.
                self.desktop.settle()
        finally:
            for code in borrowed:
                self.display.change_keyboard_mapping(code, [(X.NoSymbol,) * self.width])
            self.display.sync()

    def batches(self, chords: list[Chord]) -> Iterator[tuple[list[Chord], set[int]]]:
        """Runs of chords for which the spare keys suffice, with the keysyms that need them."""
        batch: list[Chord] = []
        missing: set[int] = set()
        for chord in chords:
            wanted = {keysym for keysym in chord if keysym not in self.keys}
            if len(wanted) > len(self.spare):
                sys.exit("the keyboard has no spare key for that")
            if len(missing | wanted) > len(self.spare) or len(batch) == 100:
                yield batch, missing
                batch, missing = [], set()
            batch.append(chord)
            missing |= wanted
        yield batch, missing

    def strike(self, codes: list[int]) -> None:
        codes = list(dict.fromkeys(codes))
        for code in codes:
            fake_input(self.display, X.KeyPress, code)
        for code in reversed(codes):
            fake_input(self.display, X.KeyRelease, code)


def screenshot() -> None:
    from PIL import ImageGrab  # It is slow to load.

    Desktop()
    ImageGrab.grab(xdisplay=os.environ["DISPLAY"]).save(sys.stdout.buffer, "PNG", compress_level=3)


def main() -> None:
    if sys.argv[1:] == ["screenshot"]:
        return screenshot()
    # The input of two callers must not mingle.
    fcntl.flock(os.open(__file__, os.O_RDONLY), fcntl.LOCK_EX)
    match sys.argv[1:]:
        case ["click", x, y, button, count]:
            return Desktop().click(int(x), int(y), int(button), int(count))
        case ["type"]:
            text = sys.stdin.buffer.read().decode().replace("\r\n", "\n")
            chords = [[keysym_of_character(character)] for character in text]
        case ["key", chord]:
            chords = [parse_chord(chord)]
        case _:
            raise BadRequestError(__doc__)
    return Keyboard(Desktop()).press(chords)


if __name__ == "__main__":
    try:
        main()
    except BadRequestError as refusal:
        print(refusal, file=sys.stderr)
        sys.exit(2)
