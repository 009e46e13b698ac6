"""What computer-use models send, as a real page receives it."""

import io
import json
from contextlib import suppress
from urllib.parse import quote

import pytest
from PIL import Image, ImageChops

import hutch
from desktops import await_page, button_in, screen_of
from harness import HUTCH, eventually, output_of, run
from mcp_client import McpClient

#: Two words of the same length in each. Without a font, both would be the same row of boxes.
SCRIPTS = {
    "Latin": ("ẵșğ", "łőệ"),
    "Greek": ("αβγ", "δζθ"),
    "Cyrillic": ("жщю", "бдї"),
    "Armenian": ("աբգ", "դեզ"),
    "Georgian": ("აბგ", "დევ"),
    "Hebrew": ("אבג", "דהש"),
    "Arabic": ("سلم", "كتب"),
    "Devanagari": ("कखग", "नमस"),
    "Bengali": ("কখগ", "নমস"),
    "Gurmukhi": ("ਕਖਗ", "ਨਮਸ"),
    "Gujarati": ("કખગ", "નમસ"),
    "Tamil": ("கஙச", "நமழ"),
    "Telugu": ("కఖగ", "నమస"),
    "Kannada": ("ಕಖಗ", "ನಮಸ"),
    "Malayalam": ("കഖഗ", "നമസ"),
    "Sinhala": ("කඛග", "නමස"),
    "Thai": ("กขค", "งจฉ"),
    "Lao": ("ກຂຄ", "ງຈຊ"),
    "Khmer": ("កខគ", "នមស"),
    "Myanmar": ("ကခဂ", "နမသ"),
    "Ethiopic": ("ሀለመ", "ሰረቀ"),
    "Chinese": ("你好龙", "歡迎龍"),
    "Japanese": ("あいう", "カキク"),
    "Korean": ("한국어", "가나다"),
    "Symbols": ("∑⇒⌘", "∮⊕₹"),
    "Emoji": ("🙂🚀🎉", "🐍🍕🌈"),
    "Unassigned": ("\U00050000" * 3, "\U00050001" * 3),
}
CELL_WIDTH, CELL_HEIGHT, ROWS = 200, 60, 10


@pytest.fixture
def page(desktop, node):
    """The desktop, whose page keeps its input in `seen`."""
    node(
        """await page.evaluate(() => {
             window.seen = [];
             // Dragging a selection would swallow the mouseup.
             document.documentElement.style.userSelect = "none";
             for (const type of ["mousedown", "mouseup", "keydown", "keyup"]) {
               addEventListener(type, (event) => event.repeat || seen.push(
                 [type, event.key ?? `${event.screenX},${event.screenY}`, event.shiftKey]));
             }
           })"""
    )
    # A new browser has the focus in its address bar.
    desktop.click(1000, 120)
    await_seen(node, ("mousedown", "1000,120", False), ("mouseup", "1000,120", False))
    return desktop


def await_seen(node, *events: tuple[str, str, bool]) -> None:
    # The comparison shows better than a timeout what is missing.
    with suppress(AssertionError):
        eventually(lambda: len(node("return page.evaluate('seen')")) >= len(events))
    assert node("return page.evaluate('seen.splice(0)')") == [list(event) for event in events]


def middle_of(node, selector: str) -> tuple[int, int]:
    x, y = node(
        """return page.$eval(selector, (element) => {
             const { x, y, width, height } = element.getBoundingClientRect();
             return [screenX + x + width / 2, screenY + outerHeight - innerHeight + y + height / 2];
           })""",
        selector=selector,
    )
    return round(x), round(y)


def picture_of(file: bytes) -> Image.Image:
    return Image.open(io.BytesIO(file))


@pytest.mark.rootless
def test_the_pointer_moves_and_a_button_stays_down(page, node):
    page.move_mouse(700, 300)
    assert page.cursor_position() == (700, 300)
    page.mouse_down()
    page.move_mouse(720.4, 310)
    page.mouse_up()
    await_seen(node, ("mousedown", "700,300", False), ("mouseup", "720,310", False))


def test_a_key_stays_down_across_other_input(page, node):
    page.key_down("shift")
    page.key("A")
    page.click(700, 300, hold="shift")
    page.key_up("shift")
    page.click(800, 300, hold="shift")
    page.click(900, 300)

    def click(at: str, shift: bool) -> list:
        return [("mousedown", at, shift), ("mouseup", at, shift)]

    down, up = ("keydown", "Shift", True), ("keyup", "Shift", False)
    letter = [("keydown", "A", True), ("keyup", "A", True)]
    clicks = [*click("700,300", True), up, down, *click("800,300", True), up]
    await_seen(node, down, *letter, *clicks, *click("900,300", False))


def test_a_drag_drops_one_element_on_another(page, node):
    node(
        """await page.evaluate(() => {
             document.querySelector("h1").draggable = true;
             const target = document.querySelector("textarea");
             target.ondragover = (event) => event.preventDefault();
             target.ondrop = () => events.push("drop");
           })"""
    )
    path = [middle_of(node, "h1"), middle_of(node, "textarea")]
    # On a busy machine, the page may miss a drag, as it would a person's.
    eventually(lambda: page.drag(path) or "drop" in node("return page.evaluate('events')"))


def test_the_wheel_scrolls_each_way(page, node):
    node("await page.evaluate('document.body.style.width = `5000px`')")
    page.scroll(700, 300, dx=2, dy=3)
    await_page(node, "scrollX > 0 && scrollY > scrollX")
    page.scroll(700, 300, dx=-9, dy=-9)
    await_page(node, "scrollX == 0 && scrollY == 0")


@pytest.mark.rootless
def test_clicks_select_text_and_the_clipboard_carries_it_both_ways(page, node):
    line = "wwwwwwwwww 粘贴 🙂 $HOME"
    page.set_clipboard(line)
    x, y = middle_of(node, "textarea")
    page.click(x, y)
    page.key("ctrl+v")
    await_page(node, f"document.activeElement.value == {json.dumps(line)}")

    page.set_clipboard("")
    assert page.clipboard() == ""
    page.double_click(100, y - 60)
    page.key("ctrl+c")
    eventually(lambda: page.clipboard() == "wwwwwwwwww")
    page.triple_click(150, y - 60)
    page.key("ctrl+c")
    eventually(lambda: page.clipboard() == line)


@pytest.mark.full
def test_the_clipboard_takes_a_long_text_and_gives_no_picture(shared_desktop):
    text = "é\n" * 1_000_000
    shared_desktop.set_clipboard(text)
    assert shared_desktop.clipboard() == text
    output_of(shared_desktop, "echo PNG | xclip -sel clipboard -t image/png >/dev/null 2>&1")
    eventually(lambda: shared_desktop.clipboard() == "")


def test_a_screenshot_is_scaled_or_of_a_region(page):
    x, y = button_in(screen_of(page))
    half = picture_of(page.screenshot(scale=0.5))
    assert half.size == (640, 400)
    assert half.getpixel((x // 2, y // 2)) == (0, 0xAA, 0)
    part = picture_of(page.screenshot(region=(x - 20, y - 10, 40, 20), scale=3))
    assert (part.size, part.getcolors()) == ((120, 60), [(7200, (0, 0xAA, 0))])
    assert picture_of(page.screenshot(region=(1279, 799, 1, 1), scale=0.001)).size == (1, 1)


def test_bad_actions_are_refused_and_nothing_is_pressed(page, node):
    for reason, attempt in [
        ("off the screen", lambda: page.drag([(700, 300), (700, 800)], hold="shift")),
        ("from 2 to", lambda: page.drag([(700, 300)])),
        ("can be held", lambda: page.mouse_down("wheel_up")),
        ("US keyboard", lambda: page.key_down("shift+ж")),
        ("no key 'hyper'", lambda: page.click(700, 300, hold="hyper")),
        ("at most 100", lambda: page.scroll(700, 300, dy=-101)),
        ("out of range", lambda: page.move_mouse(float("nan"), 2**40)),
        ("scale", lambda: page.screenshot(scale=float("nan"))),
        ("scale", lambda: page.screenshot(scale=0)),
        ("too large", lambda: page.screenshot(scale=8)),
        ("region", lambda: page.screenshot(region=(1200, 0, 81, 10))),
        ("region", lambda: page.screenshot(region=(0, 0, 0, 10))),
        ("longer than", lambda: page.set_clipboard("x" * (5 << 20))),
    ]:
        with pytest.raises(hutch.InvalidArgumentError, match=reason):
            attempt()
    page.key("x")
    await_seen(node, ("keydown", "x", False), ("keyup", "x", False))


@pytest.mark.full
def test_the_command_line_has_each_action(page, node, shared_root, tmp_path):
    def command(*words: object, **options) -> str:
        return run(HUTCH, "--root", shared_root, *map(str, words), **options)

    command("mouse", "move", "desktop", 700, 300)
    assert command("mouse", "position", "desktop") == "700 300\n"
    command("key", "--down", "desktop", "shift")
    command("mouse", "down", "desktop")
    command("key", "--up", "desktop", "shift")
    command("mouse", "up", "desktop")
    command("mouse", "drag", "desktop", 800, 300, 850, 320, 900, 300)
    await_seen(
        node,
        ("keydown", "Shift", True),
        ("mousedown", "700,300", True),
        ("keyup", "Shift", False),
        ("mouseup", "700,300", False),
        ("mousedown", "800,300", False),
        ("mouseup", "900,300", False),
    )
    command("mouse", "scroll", "--dx", "-1", "--dy", "2", "desktop", 700, 300)
    await_page(node, "scrollY > 0")
    command("clipboard", "set", "desktop", input="-a\n复制")
    assert command("clipboard", "get", "desktop") == "-a\n复制"
    command("screenshot", "--region", "0,0,300,100", "--scale", "0.5", "desktop", tmp_path / "s")
    assert picture_of((tmp_path / "s").read_bytes()).size == (150, 50)


def test_an_mcp_client_has_each_action(page, node, shared_root, monkeypatch):
    monkeypatch.setenv("HUTCH_ROOT", str(shared_root))
    client = McpClient(node, page.session_id)
    client.ok("key", key="shift", action="down")
    client.ok("mouse", action="down", x=700, y=300)
    client.ok("key", key="shift", action="up")
    client.ok("mouse", action="up")
    client.ok("mouse", action="drag", x=800, y=300, to_x=900, to_y=310)
    await_seen(
        node,
        ("keydown", "Shift", True),
        ("mousedown", "700,300", True),
        ("keyup", "Shift", False),
        ("mouseup", "700,300", False),
        ("mousedown", "800,300", False),
        ("mouseup", "900,310", False),
    )
    assert client.ok("mouse", action="position") == "x=900, y=310"
    client.ok("mouse", action="scroll", dy=2)
    await_page(node, "scrollY > 0")
    client.ok("clipboard", action="set", text="复制")
    assert client.ok("clipboard", action="get") == "复制"
    ((_, file),) = client.call("screenshot", x=10, y=10, width=300, height=100, percent=50).images
    assert picture_of(file).size == (150, 50)
    assert "to_x" in client.failure("mouse", action="drag", x=1, y=1)
    assert "both x and y" in client.failure("mouse", action="move", x=1)


def test_emoji_and_the_common_scripts_are_drawn(page, node):
    def corner(index: int, word: int) -> tuple[int, int]:
        return (index // ROWS * 2 + word) * CELL_WIDTH, index % ROWS * CELL_HEIGHT

    cells = "".join(
        "<p style='left: {}px; top: {}px'>{}</p>".format(*corner(index, word), words[word])
        for index, words in enumerate(SCRIPTS.values())
        for word in (0, 1)
    )
    style = """html { height: 99px; background: linear-gradient(red 1px, white 1px) no-repeat }
               p { position: absolute; margin: 8px; font: 28px/44px sans-serif }"""
    node(
        "await page.goto(url)",
        url="data:text/html;charset=utf-8," + quote(f"<style>{style}</style>{cells}"),
    )

    def top_of_page(picture: Image.Image) -> int | None:
        return next((y for y in range(200) if picture.getpixel((640, y)) == (255, 0, 0)), None)

    eventually(lambda: top_of_page(screen_of(page)))
    screen = screen_of(page)
    top = top_of_page(screen)

    def cell(index: int, word: int) -> Image.Image:
        x, y = corner(index, word)
        return screen.crop((x + 6, top + y + 2, x + CELL_WIDTH, top + y + CELL_HEIGHT))

    missing = [
        script
        for index, script in enumerate(SCRIPTS)
        if not ImageChops.difference(cell(index, 0), cell(index, 1)).getbbox()
    ]
    assert missing == ["Unassigned"]
    smiley = cell(list(SCRIPTS).index("Emoji"), 0)
    assert (
        sum(red > 240 and green > 190 and blue < 90 for red, green, blue in smiley.getdata()) > 200
    )


@pytest.mark.rootless
def test_the_first_screenshot_shows_the_browser(browsers):
    toolbar = screen_of(browsers.run("box")).crop((0, 45, 1280, 85)).convert("L")
    darkest, lightest = toolbar.getextrema()
    # A light bar, with the dark text of the address in it.
    assert darkest < 100 < 200 < lightest
    assert sum(toolbar.histogram()[200:]) > toolbar.width * toolbar.height * 0.7
