#!/usr/bin/python3 -I
"""Hutch runs this inside a desktop sandbox, to see the screen and to use the mouse and keyboard.

    screenshot [SCALE [X Y WIDTH HEIGHT]]    writes a PNG
    position                                 writes X and Y
    [hold CHORD] click X Y BUTTON COUNT
    [hold CHORD] drag BUTTON X Y X Y...
    [hold CHORD] scroll X Y RIGHT DOWN
    button-down BUTTON, button-up BUTTON
    type                                     reads UTF-8
    key CHORD, key-down CHORD, key-up CHORD
    clipboard LIMIT                          writes UTF-8
    set-clipboard                            reads UTF-8

The status is 2 if the request is at fault. Then nothing was pressed.
"""

import fcntl
import os
import select
import subprocess
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

from Xlib import XK, X, Xatom, error
from Xlib.display import Display
from Xlib.ext.xtest import fake_input
from Xlib.protocol.event import ClientMessage
from Xlib.protocol.rq import Event
from Xlib.xobject.drawable import Window

STATE = Path("/dev/shm/hutch-desktop")
SECONDS_TO_START = 40
SECONDS_TO_DRAW = 15
SECONDS_TO_ANSWER = 30
LONGEST_SIDE = 9999
WHEEL_UP, WHEEL_DOWN, WHEEL_LEFT, WHEEL_RIGHT = 4, 5, 6, 7
XCLIP = ["xclip", "-selection", "clipboard"]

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
Point = tuple[int, int]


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
        self.await_first_frame(min(deadline, time.monotonic() + SECONDS_TO_DRAW))

    def try_connect(self) -> bool:
        with suppress(error.DisplayError, error.ConnectionClosedError):
            self.display = Display()
            self.root = self.display.screen().root
            return True
        return False

    def windows(self, name: str) -> list[int]:
        found = self.root.get_full_property(self.display.intern_atom(name), X.AnyPropertyType)
        return [window for window in found.value if window] if found else []

    def await_first_frame(self, deadline: float) -> None:
        """Chromium's window is blank, and drops input, for some time after it has appeared."""
        if self.windows("_HUTCH_DRAWN") or not (windows := self.windows("_NET_CLIENT_LIST")):
            return
        window = self.display.create_resource_object("window", windows[0])
        while self.is_blank(window) and time.monotonic() < deadline:
            time.sleep(0.05)
        # A window that is blank later on is meant to be, so only the first callers wait.
        marker = self.display.intern_atom("_HUTCH_DRAWN")
        self.root.change_property(marker, Xatom.WINDOW, 32, [window.id])
        self.display.sync()

    def is_blank(self, window: Window) -> bool:
        """Whether it has fewer colours than any smoothed text has."""
        screen = self.root.get_geometry()
        try:
            size = window.get_geometry()
            corner = self.root.translate_coords(window, 0, 0)
        except (error.BadWindow, error.BadDrawable):
            return False
        left, top = max(corner.x, 0), max(corner.y, 0)
        width = min(corner.x + size.width, screen.width) - left
        height = min(corner.y + size.height, screen.height) - top
        if width <= 0 or height <= 0:
            return False
        pixels = self.root.get_image(left, top, width, height, X.ZPixmap, 0xFFFFFF).data
        return len(set(memoryview(pixels).cast("I")[::3])) < 16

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


class Mouse:
    def __init__(self, desktop: Desktop, hold: Chord) -> None:
        """The keys of `hold` are down during a click, a drag or a scroll."""
        self.desktop = desktop
        self.display = desktop.display
        self.hold = hold

    def click(self, point: Point, buttons: list[int]) -> None:
        with self.at([point]):
            for button in buttons:
                # To Chromium, two presses in the same millisecond are no double click.
                fake_input(self.display, X.ButtonPress, button, time=10)
                fake_input(self.display, X.ButtonRelease, button)

    def scroll(self, point: Point, right: int, down: int) -> None:
        sideways = [WHEEL_RIGHT if right > 0 else WHEEL_LEFT] * abs(right)
        self.click(point, sideways + [WHEEL_DOWN if down > 0 else WHEEL_UP] * abs(down))

    def drag(self, button: int, path: list[Point]) -> None:
        """Programs take a jump for no drag, so the pointer goes in steps."""
        steps = max(1, 12 // (len(path) - 1))
        with self.at(path):
            try:
                self.stroke(X.ButtonPress, button)
                for (x, y), (next_x, next_y) in pairwise(path):
                    for step in range(1, steps + 1):
                        share = step / steps
                        self.move(round(x + (next_x - x) * share), round(y + (next_y - y) * share))
                        self.display.sync()
                        time.sleep(0.01)
                self.linger(*path[-2:])
            finally:
                fake_input(self.display, X.ButtonRelease, button)

    def linger(self, before: Point, end: Point) -> None:
        """A page may start its drag late, and then accepts a drop only after further motion."""
        beside = [last + (old > last) - (old < last) for old, last in zip(before, end, strict=True)]
        for x, y in (beside, end) * 3:
            self.move(x, y)
            self.desktop.settle()
            time.sleep(0.05)

    def stroke(self, kind: int, button: int) -> None:
        fake_input(self.display, kind, button)
        self.desktop.settle()

    def move(self, x: int, y: int) -> None:
        fake_input(self.display, X.MotionNotify, x=x, y=y)

    @contextmanager
    def at(self, path: list[Point]) -> Iterator[None]:
        """Checks all points, goes to the first, and holds the keys."""
        screen = self.desktop.root.get_geometry()
        size = f"{screen.width}x{screen.height}"
        for x, y in path:
            if not (0 <= x < screen.width and 0 <= y < screen.height):
                raise BadRequestError(f"{x},{y} is off the screen of {size}")
        keyboard = Keyboard(self.desktop)
        codes = [code for code in keyboard.codes_to_hold(self.hold) if code not in keyboard.down]
        try:
            self.move(*path[0])
            keyboard.send(X.KeyPress, codes)
            yield
            if codes:
                # The window manager holds a click back, and the keys must still be down for it.
                self.desktop.await_window_manager()
        finally:
            keyboard.send(X.KeyRelease, codes[::-1])
            self.display.sync()
        self.desktop.settle()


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
        bits = self.display.query_keymap()
        self.down = {code for code in layout if bits[code // 8] >> code % 8 & 1}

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
                    *held, last = dict.fromkeys(code for keysym in chord for code in keys[keysym])
                    # A modifier that key-down has pressed must stay down.
                    codes = [*(code for code in held if code not in self.down), last]
                    self.send(X.KeyPress, codes)
                    self.send(X.KeyRelease, codes[::-1])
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

    def stroke(self, kind: int, chord: Chord) -> None:
        codes = self.codes_to_hold(chord)
        self.send(kind, codes if kind == X.KeyPress else codes[::-1])
        self.desktop.settle()

    def codes_to_hold(self, chord: Chord) -> list[int]:
        """A spare key will not do, since nobody would take it back."""
        if any(keysym not in self.keys for keysym in chord):
            raise BadRequestError("only the keys of a US keyboard can be held down")
        return list(dict.fromkeys(code for keysym in chord for code in self.keys[keysym]))

    def send(self, kind: int, codes: list[int]) -> None:
        for code in codes:
            fake_input(self.display, kind, code)


def screenshot(scale: float, region: list[int]) -> None:
    from PIL import Image, ImageGrab  # It is slow to load.

    Desktop()
    picture = ImageGrab.grab(xdisplay=os.environ["DISPLAY"])
    if region:
        x, y, width, height = region
        if not (0 <= x < x + width <= picture.width and 0 <= y < y + height <= picture.height):
            size = f"{picture.width}x{picture.height}"
            raise BadRequestError(f"the region is empty, or not within the screen of {size}")
        picture = picture.crop((x, y, x + width, y + height))
    width, height = (max(1, round(side * scale)) for side in picture.size)
    if max(width, height) > LONGEST_SIDE:
        raise BadRequestError(f"{width}x{height} is too large; a side may be {LONGEST_SIDE}")
    picture = picture.resize((width, height), Image.Resampling.LANCZOS)
    picture.save(sys.stdout.buffer, "PNG", compress_level=3)


def read_clipboard() -> bytes:
    def paste(target: str) -> bytes:
        command = [*XCLIP, "-out", "-target", target]
        try:
            done = subprocess.run(
                command, capture_output=True, timeout=SECONDS_TO_ANSWER, check=False
            )
        except subprocess.TimeoutExpired:
            sys.exit("the program that holds the clipboard does not answer")
        return done.stdout

    # Some programs would answer with a picture, whatever they are asked for.
    targets = paste("TARGETS").split()
    if b"UTF8_STRING" in targets:
        return paste("UTF8_STRING").decode(errors="replace").encode()
    return paste("STRING").decode("latin-1").encode() if b"STRING" in targets else b""


def set_clipboard(text: bytes) -> None:
    """X keeps no clipboard. xclip stays behind and serves the text, until something is copied."""
    null = subprocess.DEVNULL
    subprocess.run(XCLIP, input=text, stdout=null, stderr=null, start_new_session=True, check=True)
    deadline = time.monotonic() + SECONDS_TO_ANSWER
    while read_clipboard() != text:
        if time.monotonic() > deadline:
            sys.exit("another program has taken the clipboard")
        time.sleep(0.05)


def observe(words: list[str]) -> bool:
    """Returns False if the request is for input."""
    match words:
        case ["screenshot"]:
            screenshot(1, [])
        case ["screenshot", scale, *region]:
            screenshot(float(scale), [int(number) for number in region])
        case ["position"]:
            pointer = Desktop().root.query_pointer()
            print(pointer.root_x, pointer.root_y)
        case ["clipboard", limit]:
            Desktop()
            if len(text := read_clipboard()) > int(limit):
                sys.exit(f"the clipboard holds more than {limit} bytes")
            sys.stdout.buffer.write(text)
        case _:
            return False
    return True


def act(words: list[str], hold: Chord) -> None:
    match words:
        case ["hold", chord, *rest]:
            act(rest, parse_chord(chord))
        case ["click", x, y, button, count]:
            Mouse(Desktop(), hold).click((int(x), int(y)), [int(button)] * int(count))
        case ["drag", button, *numbers]:
            path = list(zip(map(int, numbers[::2]), map(int, numbers[1::2]), strict=True))
            Mouse(Desktop(), hold).drag(int(button), path)
        case ["scroll", x, y, right, down]:
            Mouse(Desktop(), hold).scroll((int(x), int(y)), int(right), int(down))
        case ["button-down" | "button-up" as verb, button]:
            kind = X.ButtonPress if verb == "button-down" else X.ButtonRelease
            Mouse(Desktop(), hold).stroke(kind, int(button))
        case ["type"]:
            text = sys.stdin.buffer.read().decode().replace("\r\n", "\n")
            chords = [[keysym_of_character(character)] for character in text]
            Keyboard(Desktop()).press(chords)
        case ["key", chord]:
            Keyboard(Desktop()).press([parse_chord(chord)])
        case ["key-down" | "key-up" as verb, chord]:
            kind = X.KeyPress if verb == "key-down" else X.KeyRelease
            Keyboard(Desktop()).stroke(kind, parse_chord(chord))
        case ["set-clipboard"]:
            Desktop()
            set_clipboard(sys.stdin.buffer.read())
        case _:
            raise BadRequestError(__doc__)


def main() -> None:
    if not observe(sys.argv[1:]):
        # The input of two callers must not mingle.
        fcntl.flock(os.open(__file__, os.O_RDONLY), fcntl.LOCK_EX)
        act(sys.argv[1:], [])


if __name__ == "__main__":
    try:
        main()
    except BadRequestError as refusal:
        print(refusal, file=sys.stderr)
        sys.exit(2)
