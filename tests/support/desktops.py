"""Drives a desktop's browser from Node, and looks at its screen."""

import io

from PIL import Image

from harness import TIMEOUT

BUTTON_COLOUR = (0x00, 0xAA, 0x00)


def connect(node, devtools_port: int, name: str = "page") -> None:
    """Gives Node a global for the browser's first tab."""
    node(
        """
        const browser = await require("playwright-core").chromium.connectOverCDP(
          `http://127.0.0.1:${port}`, { noDefaults: true, timeout: timeout });
        const context = browser.contexts()[0];
        context.setDefaultTimeout(timeout / 2);
        globalThis[name] = context.pages()[0] ?? await context.waitForEvent("page");
        """,
        port=devtools_port,
        name=name,
    )


def drive(node, sandbox) -> None:
    sandbox.wait_for_port(9222, TIMEOUT)
    connect(node, sandbox.port(9222))


def await_page(node, condition: str) -> None:
    node(
        """await page.waitForFunction(condition).catch(async () => {
             throw Error(await page.evaluate("`${events}; ${document.activeElement.value}`"));
           })""",
        condition=condition,
    )


def screen_of(sandbox) -> Image.Image:
    return Image.open(io.BytesIO(sandbox.screenshot()))


def button_in(picture: Image.Image) -> tuple[int, int] | None:
    """The middle of the page's green button."""
    small = picture.convert("RGB").resize((picture.width // 8, picture.height // 8), Image.NEAREST)
    spots = [
        divmod(index, small.width)
        for index, colour in enumerate(small.getdata())
        if max(abs(have - want) for have, want in zip(colour, BUTTON_COLOUR, strict=True)) < 8
    ]
    if len(spots) < 50:
        return None
    row, column = (sum(axis) // len(spots) for axis in zip(*spots, strict=True))
    return column * 8, row * 8
