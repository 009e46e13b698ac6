import io
import ipaddress
import json
import re
import struct
import subprocess
from pathlib import Path

import pytest
from PIL import Image

import hutch
from desktops import await_page, button_in, connect, drive, screen_of
from harness import (
    HUTCH,
    ROOTLESS,
    TIMEOUT,
    command_lines,
    eventually,
    needs_many_ids,
    output_of,
    require_program,
    run,
)
from mcp_client import McpClient
from node import JavaScriptError

HEADING = "你好世界欢迎光临"


def vnc(sandbox, *words: object, password: str | None = None) -> subprocess.CompletedProcess:
    command = [Path(__file__).with_name("vnc.pl"), sandbox.host_port]
    command += [password or sandbox.vnc_password, *words]
    return subprocess.run(
        ["perl", *map(str, command)], capture_output=True, text=True, timeout=TIMEOUT, check=False
    )


def listeners() -> set[tuple[ipaddress.IPv4Address | ipaddress.IPv6Address, int]]:
    """The TCP addresses and ports that are listened on in our network namespace."""
    found = set()
    for table in ("tcp", "tcp6"):
        for line in Path("/proc/net", table).read_text().splitlines():
            _, local, _, state, *_ = line.split()
            if state == "0A":
                address, port = local.split(":")
                words = [int(word, 16) for word in re.findall(".{8}", address)]
                packed = struct.pack(f"={len(words)}I", *words)
                found.add((ipaddress.ip_address(packed), int(port, 16)))
    return found


def chinese_in(picture: Path) -> str:
    require_program("tesseract")
    # Its threads only spin on a busy machine.
    return "".join(
        run(
            "env", "OMP_THREAD_LIMIT=1", "tesseract", picture, "-", "-l", "chi_sim", "--psm", "6"
        ).split()
    )


def focus_text_area(sandbox) -> None:
    x, y = button_in(screen_of(sandbox))
    sandbox.click(x, y + 140)


def text_area(node) -> str:
    return node("return page.inputValue('textarea')")


@pytest.mark.rootless
def test_a_vnc_client_sees_and_clicks_the_page_that_playwright_opened(desktop, node, tmp_path):
    frame = tmp_path / "frame.png"
    assert vnc(desktop, "save", frame).stderr == ""
    assert HEADING in chinese_in(frame)

    with Image.open(frame) as picture:
        assert picture.size == (1280, 800)
        assert vnc(desktop, "click", *button_in(picture)).stderr == ""
    await_page(node, "events.join() == 'click'")


@pytest.mark.rootless
def test_a_download_reaches_the_host(desktop, node, tmp_path):
    node("await page.click('a')")
    eventually(lambda: "报告.txt" in output_of(desktop, "ls /home/browser/Downloads").split())
    assert desktop.download_file("/home/browser/Downloads/报告.txt", tmp_path)
    assert (tmp_path / "报告.txt").read_text() == "季度报告\n"


def test_vnc_refuses_another_password(desktop, tmp_path):
    assert re.fullmatch("[A-Za-z0-9]{8}", desktop.vnc_password)
    assert "login failed" in vnc(desktop, "save", tmp_path / "f.png", password="guess").stderr


@pytest.mark.rootless
def test_novnc_shows_the_desktop_in_a_browser_and_shares_its_clipboard(desktop, browsers, node):
    viewer = browsers.run("viewer", network="host")
    assert viewer.vnc_password != desktop.vnc_password
    viewer.wait_for_port(9222, TIMEOUT)
    connect(node, 9222, "viewer")
    node(
        "await viewer.goto(url); await viewer.waitForSelector('html.noVNC_connected')",
        url=desktop.view_url(),
    )
    eventually(lambda: button_in(screen_of(viewer)))
    viewer.click(*button_in(screen_of(viewer)))
    await_page(node, "events.join() == 'click'")

    node(
        """await viewer.$eval("#noVNC_clipboard_text", (field, text) => {
             field.value = text;
             field.dispatchEvent(new Event("change"));
           }, text)""",
        text="粘贴 ü 🙂",
    )
    eventually(lambda: output_of(desktop, "xclip -o -sel clipboard || :") == "粘贴 ü 🙂")
    output_of(desktop, "printf '复制 é' | xclip -sel clipboard")
    eventually(lambda: node("return viewer.inputValue('#noVNC_clipboard_text')") == "复制 é")


@pytest.mark.rootless
def test_the_browser_obeys_an_allow_list(browsers, site, node):
    port = site.server_port
    allowed, denied = f"allowed.test:{port}", f"denied.test:{port}"
    box = browsers.run("box", ports=["0:9222"], allowed_hosts=[allowed], allowed_local_ports=[port])
    assert run(HUTCH, "port", "--wait", "2m", "box", "9222") == f"127.0.0.1:{box.port(9222)}\n"
    connect(node, box.port(9222))
    # In a new tab each time, where no error page is still on its way.
    visit = """page = await page.context().newPage();
               await page.goto(`http://${host}/page.html`);
               return page.innerText("h1");"""

    assert node(visit, host=allowed).replace(" ", "") == HEADING
    with pytest.raises(JavaScriptError, match="Failed to fetch"):
        node("await page.evaluate(`fetch('//${host}', {mode: 'no-cors'})`)", host=denied)
    with pytest.raises(JavaScriptError, match="ERR_NAME_NOT_RESOLVED"):
        node(visit, host=denied)
    assert denied not in site.requests
    log = map(json.loads, run(HUTCH, "net-log", "--json", "box").splitlines())
    assert {each["allowed"] for each in log if each["host"] == "denied.test"} == {False}

    # Nothing but the list stood in the way.
    run(HUTCH, "update", "--allow-host", denied, "box")
    assert node(visit, host=denied).replace(" ", "") == HEADING
    assert denied in site.requests


@pytest.mark.rootless
def test_chromium_has_its_own_sandbox_and_is_not_root(desktop, node):
    report = node("await page.goto('chrome://sandbox'); return page.innerText('body')")
    assert "You are adequately sandboxed" in report
    assert re.search(r"Layer 1 Sandbox\s+Namespace", report)
    assert "--no-sandbox" not in output_of(desktop, "ps -ww -C chromium -o args=")
    # As the browser itself sees it, since with a single id all users are one outside.
    ids = output_of(desktop, "cat /proc/$(pgrep -ox chromium)/status")
    assert re.search(r"CapEff:\s+0+\n", ids)
    if ROOTLESS != "single":
        assert re.search(r"Uid:(\s+1000){4}\n", ids)
    assert output_of(desktop, "df --output=size -h /dev/shm").split()[1] == "1.0G"


def test_a_start_does_not_read_the_fonts_again(desktop):
    assert output_of(desktop, "find /home/browser -name '*.cache-*'") == ""


def test_each_button_clicks(desktop, node):
    x, y = button_in(screen_of(desktop))
    desktop.click(x, y, count=0)
    desktop.click(x, y, "right")
    desktop.click(x, y, count=2)
    await_page(node, "events.join() == 'contextmenu,click,click,dblclick'")
    desktop.click(x, y, "wheel_down", 3)
    await_page(node, "scrollY > 0")


def test_text_in_any_script_is_typed_as_it_is(desktop, node):
    # Many times more distinct characters than the keyboard has spare keys.
    text = "Hello, <World> & \"$HOME\" 'x' ~|\\\nÄé ß Жж 🙂 " + "".join(
        map(chr, range(0x4E00, 0x4F00))
    )
    focus_text_area(desktop)
    desktop.type(text)
    await_page(node, f"document.querySelector('textarea').value.endsWith({json.dumps(text[-1])})")
    assert text_area(node) == text

    # All those changes of layout keep the window manager busy, and it passes the clicks on.
    desktop.click(*button_in(screen_of(desktop)))
    desktop.type(" ")
    await_page(node, "events.join() == 'click,click'")


def test_keys_and_chords_are_pressed(desktop, node):
    focus_text_area(desktop)
    desktop.type("old")
    for chord in ("ctrl+A", "a", "shift+b", "+", "Enter", "c", "d", "BackSpace", "Left", "-"):
        desktop.key(chord)
    await_page(node, r"document.activeElement.value == 'aB+\n-c'")


def test_bad_input_is_refused_and_nothing_is_pressed(desktop, node):
    focus_text_area(desktop)
    for reason, attempt in {
        "off the screen": lambda: desktop.click(1280, 0),
        "-1,0 is off": lambda: desktop.click(-1, 0),
        "no button": lambda: desktop.click(0, 0, "fourth"),
        "count of clicks": lambda: desktop.click(0, 0, count=101),
        "no key 'Any'": lambda: desktop.key("x+Any"),
        "no key ''": lambda: desktop.key(""),
        r"U\+001B": lambda: desktop.type("abc\x1b"),
        "longer than": lambda: desktop.type("x" * 70_000),
    }.items():
        with pytest.raises(hutch.InvalidArgumentError, match=reason):
            attempt()
    desktop.type("!")
    eventually(lambda: text_area(node))
    assert text_area(node) == "!"


def test_an_mcp_client_sees_clicks_and_types(desktop, node, shared_root, monkeypatch):
    monkeypatch.setenv("HUTCH_ROOT", str(shared_root))
    client = McpClient(node, desktop.session_id)
    assert list(client.tools())[-6:] == ["screenshot", "click", "mouse", "type", "key", "clipboard"]
    ((kind, file),) = client.call("screenshot").images
    assert kind == "image/png"
    x, y = button_in(Image.open(io.BytesIO(file)))
    client.ok("click", x=x, y=y, button="right")
    client.ok("click", x=x, y=y + 140)
    client.ok("type", text="你好!")
    client.ok("key", key="BackSpace")
    await_page(node, "events == 'contextmenu' && document.activeElement.value == '你好'")
    assert "off the screen" in client.failure("click", x=5000, y=0)
    assert "one of left" in client.failure("click", x=0, y=0, button="fourth")


def test_a_password_with_a_backslash_is_taken_as_it_is(browsers, tmp_path):
    box = browsers.run("box", 0, environment={"VNC_PASSWORD": r"a\cb"})
    box.wait_for_port(5900, TIMEOUT)
    assert vnc(box, "save", tmp_path / "frame.png").stderr == ""


@pytest.mark.rootless
@pytest.mark.parametrize(
    ("entrypoint", "environment", "is_exposed"),
    [
        (None, {}, False),
        (None, {"DESKTOP_LISTEN": "all"}, True),
        ("desktop-0.1.sh", {}, False),
        ("desktop-0.1.sh", {"DESKTOP_LISTEN": "all"}, True),
    ],
)
def test_on_the_hosts_network_it_listens_on_loopback(browsers, entrypoint, environment, is_exposed):
    image = {}
    if entrypoint:
        # Hutch knows the Entrypoint of release 0.1 by its digest, so the copy must stay exact.
        maker = browsers.run("maker")
        script = Path(__file__).with_name(entrypoint).read_bytes()
        maker.write_file("/usr/local/bin/hutch-desktop", script, mode=0o755)
        run(HUTCH, "commit", "--pause=false", "maker", "old:1")
        run(HUTCH, "rm", "-f", "maker")
        image = {"image_name": "old", "image_tag": "1"}
    before = listeners()
    box = browsers.run("box", network="host", environment=environment, **image)
    for port in (5900, 6080, 9222):
        box.wait_for_port(port, TIMEOUT)
    exposed = {port for address, port in listeners() - before if not address.is_loopback}
    assert exposed == ({5900, 6080} if is_exposed else set())
    assert "X11" not in "".join(re.findall("@.*", Path("/proc/net/unix").read_text()))
    assert not any(box.vnc_password.encode() in line for line in command_lines())


def test_the_command_line_works_a_desktop_that_has_no_network(browsers, tmp_path):
    box = browsers.run("box", environment={"DESKTOP_SIZE": "900x700", "VNC_PASSWORD": "a&b c#"})
    box.upload_file(Path(__file__).with_name("page.html"), "/srv")
    run(HUTCH, "key", "box", "ctrl+l")
    run(HUTCH, "type", "box", input="file:///srv/page.html\n")
    eventually(lambda: button_in(screen_of(box)))
    run(HUTCH, "click", "box", "400", "600", "--count", "0")
    run(HUTCH, "screenshot", "box", tmp_path / "screen.png")
    assert HEADING in chinese_in(tmp_path / "screen.png")
    assert screen_of(box).size == (900, 700)
    assert json.loads(run(HUTCH, "inspect", "box"))[0]["vnc_password"] == "a&b c#"


@pytest.mark.full
def test_the_desktop_comes_back_after_a_crash_and_after_a_restart(browsers, node, tmp_path):
    box = browsers.run("box", 0, ports=["0:9222"], auto_remove=False)
    box.screenshot()
    for program in ("chromium", "Xtigervnc"):
        old = output_of(box, "pgrep -ox chromium")
        output_of(box, f"kill -KILL $(pgrep -ox {program})")
        eventually(lambda old=old: old not in output_of(box, "pgrep -x chromium || :"))
        drive(node, box)
        node("await page.setContent('<body bgcolor=#00aa00>')")
        eventually(lambda: button_in(screen_of(box)))

    box.key("ctrl+w")  # The window closes, and never answers.
    run(HUTCH, "stop", "box")
    again = browsers.run("box", 0, ports=["0:9222"], auto_remove=False)
    assert again.vnc_password == box.vnc_password
    drive(node, again)
    assert vnc(again, "save", tmp_path / "frame.png").stderr == ""


@pytest.mark.full
def test_a_commit_keeps_what_the_image_asks_for_but_not_the_password(browsers, node):
    box = browsers.run("box")
    box.screenshot()
    run(HUTCH, "commit", "--pause=false", "box", "mine:1")
    copy = browsers.run("copy", image_name="mine", image_tag="1", ports=["0:9222"])
    assert copy.vnc_password != box.vnc_password
    assert box.vnc_password not in output_of(copy, "env")
    drive(node, copy)
    assert node("return page.evaluate('6 * 7')") == 42


@pytest.mark.full
@needs_many_ids
@pytest.mark.parametrize(
    "options", [{"read_only": True, "tmpfs": ["/tmp"]}, {"user": "browser", "cap_drop": ["ALL"]}]
)
def test_the_browser_works_in_a_tighter_sandbox(browsers, options):
    page = {"BROWSER_URL": "data:text/html,<body bgcolor=00aa00>"}
    box = browsers.run("box", environment=page, **options)
    eventually(lambda: button_in(screen_of(box)))


@pytest.mark.full
@needs_many_ids
def test_without_its_profile_chromium_stays_off_and_the_log_says_why(browsers):
    box = browsers.run("box", security_opt=["seccomp=builtin"])
    assert screen_of(box).size == (1280, 800)
    assert "seccomp=browser" in run("sh", "-c", '"$0" logs box 2>&1', HUTCH)
    assert "chromium" not in output_of(box, "ps -e")
