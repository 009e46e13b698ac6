"""The code interpreter, on Debian's ipykernel."""

import asyncio
import base64
import io
import json
import os
import pickle
import random
import re
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

import hutch.aio
from harness import (
    BUILD,
    CHECKOUT,
    HUTCH,
    ROOTLESS,
    TIMEOUT,
    eventually,
    needs_cgroups,
    needs_many_ids,
    output_of,
    require_setup,
    run,
)
from hutch import Kernel, Sandbox, SandboxConfig, SandboxFactory

SLEEP = "import time; print('begun', flush=True); time.sleep(3600)"
DEAF = f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); {SLEEP}"


@pytest.fixture(scope="module")
def kernel_store(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    archive = BUILD / "test-kernel.tar"
    require_setup(archive.exists(), "scripts/make-test-images has not run")
    if not ROOTLESS:
        yield BUILD / "test-images"
        return
    root = tmp_path_factory.mktemp("kernel-images")
    run(HUTCH, "--root", root, "import", archive, "test-kernel")
    yield root
    run(HUTCH, "--root", root, "reset", "--force")


@pytest.fixture
def config(kernel_store: Path) -> SandboxConfig:
    return SandboxConfig("test-kernel", image_stores=[kernel_store])


@pytest.fixture
def kernel(box: Sandbox) -> Kernel:
    return box.kernel()


def begin_in_another_process(code: str) -> subprocess.Popen[str]:
    """Returns once the code has printed its first line."""
    client = subprocess.Popen(
        [HUTCH, "kernel", "run", "box", code],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert client.stdout.readline() == "begun\n"
    return client


def end_of(client: subprocess.Popen[str]) -> tuple[int, str]:
    output, _ = client.communicate(timeout=TIMEOUT)
    return client.returncode, output


def commands_in(box: Sandbox) -> str:
    return " ".join(" ".join(process.arguments) for process in box.processes())


def test_a_cell_gives_text_figures_tables_and_tracebacks(box, kernel):
    first = kernel.run("import sys; x = 6; print('名'); print('warn', file=sys.stderr); x * 7")
    assert (first.status, first.restarted, first.error) == ("ok", False, None)
    assert (first.stdout, first.stderr, first.value.text) == ("名\n", "warn\n", "42")
    assert kernel.run("import asyncio; await asyncio.sleep(0); x").text == "6\n"
    assert kernel.run("!echo from a shell").stdout.strip() == "from a shell"
    assert "Return the number of items" in kernel.run("len?").stdout
    assert kernel.run("").outputs == []

    failed = kernel.run("print('before'); 1 / 0")
    assert (failed.status, failed.stdout) == ("error", "before\n")
    assert (failed.error.error_name, failed.error.error_value) == (
        "ZeroDivisionError",
        "division by zero",
    )
    assert "1 / 0" in " ".join(failed.error.text.split())
    assert "\x1b" not in failed.error.text
    assert kernel.run("def").error.error_name == "SyntaxError"
    assert kernel.run("input()").error.error_name == "StdinNotImplementedError"
    assert kernel.run("%no_such_magic").status == "error"

    figure = kernel.run("""
import matplotlib.pyplot as plt, pandas
plt.figure(facecolor="red").add_subplot().plot([1, x])
plt.show()
pandas.DataFrame({"units": [x]})""")
    assert [output.kind for output in figure.outputs if output.data] == ["display", "result"]
    picture = Image.open(io.BytesIO(*figure.images))
    assert (picture.format, picture.convert("RGB").getpixel((0, 0))) == ("PNG", (255, 0, 0))
    (table,) = figure.tables
    assert "<th>units</th>" in table
    assert "<td>6</td>" in table
    assert pickle.loads(pickle.dumps(figure)) == figure

    forms = {"application/json": {"a": [1]}, "image/png": "A", "image/svg+xml": "<svg/>", "\n": ""}
    odd = kernel.run(f"display({forms!r}, raw=True)")
    assert odd.outputs[0].data == {"application/json": b'{"a": [1]}', "image/svg+xml": b"<svg/>"}
    assert odd.omitted_values == 2

    assert [(one.name, one.language) for one in box.kernels()] == [("python", "python")]
    assert box.jobs() == []
    assert output_of(box, "ls -A /dev/shm") == ""


def test_a_timeout_an_interrupt_or_a_lost_client_ends_the_cell_and_keeps_the_kernel(kernel):
    kernel.interrupt()
    assert kernel.run("x = 1").status == "ok"
    late = kernel.run(SLEEP, timeout=1)
    assert (late.status, late.ending) == ("timed_out", "")

    client = begin_in_another_process(f"x += 1; {SLEEP}")
    assert kernel.run("x = 'never'", timeout=0.1).status == "timed_out"
    assert run(HUTCH, "kernel", "interrupt", "box") == "python\n"
    code, output = end_of(client)
    assert code == 130
    assert "KeyboardInterrupt" in output

    client = begin_in_another_process("x += 1; print('begun', flush=True)\nwhile True: print(x)")
    client.kill()
    end_of(client)

    def refuse(output: hutch.CellOutput) -> None:
        raise KeyError(output.text)

    # This also shows that output comes while the cell runs.
    with pytest.raises(KeyError, match="begun"):
        kernel.run(f"x += 1; {SLEEP}", on_output=refuse)
    after = kernel.run("x")
    assert (after.text, after.restarted) == ("4\n", False)


def test_cells_from_many_callers_take_turns(box, config):
    def count(_: int) -> int:
        return int(box.kernel().run("n = globals().get('n', 0) + 1; n").text)

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(count, range(12))) == list(range(1, 13))
    assert pickle.loads(pickle.dumps(box.kernel())).run("n").text == "12\n"

    async def cancel_a_cell() -> str:
        sandbox = await (await hutch.aio.SandboxFactory.open(config)).get("box")
        kernel, begun = await sandbox.kernel(), asyncio.Event()
        cell = asyncio.ensure_future(kernel.run(SLEEP, on_output=lambda _: begun.set()))
        await begun.wait()
        cell.cancel()
        return (await kernel.run("n")).text

    assert asyncio.run(cancel_a_cell()) == "12\n"


def test_a_callback_holds_none_of_the_threads_that_calls_share(kernel):
    holders = []

    def look(_: object) -> None:
        names = {thread.ident: thread.name for thread in threading.enumerate()}
        for thread, frame in sys._current_frames().items():
            if "call_from_thread" in {each.name for each in traceback.extract_stack(frame)}:
                holders.append(names[thread])

    asyncio.run(hutch.aio.Kernel.from_sync(kernel).run("print(1)", on_output=look))
    assert holders
    assert not any("shared" in name for name in holders)


def test_a_subprocess_may_print_any_bytes(box, kernel):
    # The subprocess waits until we have its output, which could otherwise miss the cell's end.
    def printed_by(script: str) -> str:
        wait = "until rm /tmp/seen 2>/dev/null; do sleep 0.01; done"
        code = f"import os; os.system({f'{script}; echo .; {wait}'!r});"

        def notice(output: hutch.CellOutput) -> None:
            if output.text.endswith(".\n"):
                box.write_file("/tmp/seen", "")

        return kernel.run(code, on_output=notice, timeout=TIMEOUT).stdout

    assert printed_by(r"printf '\377'") == "\ufffd.\n"
    assert printed_by("yes 語語 | head -n 30000") == "語語\n" * 30000 + ".\n"


def test_a_new_kernel_starts_in_a_directory_that_was_made_again(box):
    box.make_directory("/tmp/project")
    kernel = box.kernel(cwd="/tmp/project")
    kernel.run("import os; os.rmdir('/tmp/project'); os.mkdir('/tmp/project'); os._exit(1)")
    assert kernel.run("import os; print(os.getcwd())").stdout == "/tmp/project\n"


def test_a_kernel_that_ends_is_replaced(box, kernel):
    died = kernel.run("x = 1; import os; os._exit(9)")
    assert (died.status, died.ending) == ("died", "it ended with status 9")
    fresh = kernel.run("x")
    assert (fresh.restarted, fresh.error.error_name) == (True, "NameError")

    client = begin_in_another_process(f"import os; os.system('setsid sleep 777 &'); {SLEEP}")
    kernel.restart()
    assert end_of(client) == (137, "hutch: the kernel is gone: it was killed\n")
    assert "777" not in commands_in(box)
    fresh = kernel.run("os")
    assert (fresh.restarted, fresh.error.error_name) == (False, "NameError")

    kernel.remove()
    assert box.kernels() == []
    assert "python" not in commands_in(box)


@pytest.mark.full
def test_every_other_end_of_a_kernel_costs_only_its_variables(box, kernel):
    def is_new() -> bool:
        result = kernel.run("6 * 7")
        assert result.text == "42\n"
        return result.restarted

    deaf = kernel.run(DEAF, timeout=2)
    assert (deaf.status, "after an interrupt" in deaf.ending, is_new()) == ("timed_out", True, True)
    client = begin_in_another_process(DEAF)
    client.kill()
    end_of(client)
    assert is_new()
    assert (kernel.run("exit()").status, is_new(), is_new()) == ("died", True, False)

    pid = kernel.run("import os; os.getpid()").text.strip()
    output_of(box, f"kill -9 {pid}; while [ -e /proc/{pid} ]; do sleep 0.1; done")
    assert is_new()
    kill_driver = f"import os; os.kill(os.getppid(), 9); {SLEEP}"
    assert (kernel.run(kill_driver).status, is_new()) == ("died", True)
    # What comes before the driver has begun its answer is passed over, so this goes on writing.
    garbage = """
import os, time
answer = os.open(f"/proc/{os.getppid()}/fd/1", os.O_WRONLY)
while os.write(answer, b"x" * 999):
    time.sleep(0.1)"""
    assert ("malformed" in kernel.run(garbage, timeout=TIMEOUT).ending, is_new()) == (True, True)

    client = begin_in_another_process(SLEEP)
    box.stop(0)
    assert end_of(client)[0] == 137
    with pytest.raises(hutch.Error, match="not running"):
        kernel.run("1")
    box.start()
    assert box.kernels() == []
    assert is_new()


@pytest.mark.full
@needs_cgroups
def test_a_kernel_survives_sleep_and_is_replaced_at_the_memory_limit(factory):
    box = factory.run("box", mem_limit="256m", idle_action="pause")
    assert box.stats()["memory_limit"] == 256 << 20
    kernel = box.kernel()
    kernel.run("x = 1")
    box.set_idle_timeout(0.5)
    eventually(lambda: box.asleep)
    assert kernel.run("import time; time.sleep(2); x", timeout=TIMEOUT).text == "1\n"

    greedy = kernel.run("hoard = b'x' * (768 << 20)")
    assert (greedy.status, "memory" in greedy.ending) == ("died", True)
    assert kernel.run("1").restarted


def test_output_is_bounded(kernel):
    pieces = []
    code = "print('a' + '名' * 1_000_000 + 'z'); 'b' + 'x' * 5000"
    long = kernel.run(code, output_limit=1000, on_output=pieces.append)
    assert "".join(one.text for one in pieces if one.kind == "stdout") == f"a{'名' * 1_000_000}z\n"
    start, missing, end = re.fullmatch(
        r"(a名+)\n\[(\d+) bytes are left out\]\n(名+z\n)", long.stdout
    ).groups()
    kept = len((start + end).encode())
    assert (990 < kept <= 1000, kept + int(missing)) == (True, 3_000_003)
    assert (long.value.text[:3], len(long.value.text) < 1100) == ("'bx", True)
    assert long.omitted_bytes == int(missing) + 4003

    many = kernel.run("for n in range(1100): display(n)\n'last'")
    assert [one.text for one in many.outputs] == [*map(str, range(101, 1100)), "'last'"]
    assert many.omitted_values == 101
    huge = kernel.run("display({'text/plain': 'big', 'text/html': 'x' * (33 << 20)}, raw=True)")
    assert (huge.text, huge.outputs[0].data, huge.omitted_values) == ("big\n", {}, 1)

    chance = random.Random(21)
    for _ in range(20):
        writes = [(chance.choice(["stdout", "stderr"]), "é" * chance.randrange(9)) for _ in "12345"]
        limit = chance.randrange(60)
        write = "print(text, end='', file=vars(sys)[to], flush=True)"
        code = f"import sys\nfor to, text in {writes}: {write}"
        result = kernel.run(code, output_limit=limit)
        total = sum(len(text.encode()) for _, text in writes)
        kept = len(re.sub(r"\n.*\n", "", result.text).encode())
        assert (kept <= limit, kept + result.omitted_bytes) == (True, total)
        assert (result.omitted_bytes > 0, "\ufffd" in result.text) == (total > limit, False)

    assert kernel.run(f"len('{'x' * 300_000}')").text == "300000\n"
    for code, problem in [("#" * (17 << 20), "longer than 16 MiB"), ("'\ud800'", "UTF-8")]:
        with pytest.raises(hutch.InvalidArgumentError, match=problem):
            kernel.run(code)


@needs_many_ids
def test_kernels_are_chosen_by_language_and_found_by_name(factory):
    spec = {
        "argv": ["python3", "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": "Other",
        "language": "Snake",
        "interrupt_mode": "message",
        "env": {"FROM_SPEC": "yes"},
    }
    box = factory.run("box", user="nobody", environment={"JUPYTER_PATH": "/tmp"})
    box.write_file("/tmp/kernels/other/kernel.json", json.dumps(spec).encode())
    broken = {**spec, "argv": ["sh", "-c", "echo no licence >&2"], "language": "none"}
    box.write_file("/tmp/kernels/broken/kernel.json", json.dumps(broken).encode())
    for module in ("json", "random"):
        box.write_file(f"/tmp/{module}.py", b"raise SystemExit('shadowed')")
    box.write_file("/tmp/mine.py", b"value = 7")

    kernel = box.kernel("snake", name="a", cwd="/tmp")
    code = "import mine, os; print(mine.value, os.getcwd(), os.environ['FROM_SPEC'], os.getuid())"
    assert kernel.run(code).text == "7 /tmp yes 65534\n"
    late = kernel.run(SLEEP, timeout=1)
    assert (late.status, late.ending) == ("timed_out", "")

    for arguments, problem in [
        ({"name": "a"}, "is for 'snake'"),
        ({"language": "cobol"}, "no Jupyter kernel for cobol; it has: broken, other, python3"),
        ({"language": "broken"}, "no licence"),
        ({"cwd": "/missing"}, "/missing"),
        ({"name": "../x"}, "name"),
        ({"language": ""}, "language"),
    ]:
        with pytest.raises(hutch.Error, match=problem):
            box.kernel(**arguments)
    listed = json.loads(run(HUTCH, "kernel", "ls", "--json", "box"))
    assert listed == [{"name": "a", "language": "snake"}]


def test_an_image_without_a_kernel_says_what_it_lacks(factory, busybox_store):
    bare = SandboxFactory.open(SandboxConfig("hutch:busybox", image_stores=[busybox_store]))
    boxes = {
        "has no python3": bare.run("bare"),
        "has no ipykernel": factory.run("box", tmpfs=["/usr/lib/python3/dist-packages"]),
    }
    for problem, box in boxes.items():
        with pytest.raises(hutch.Error, match=problem):
            box.kernel()
        assert box.kernels() == []


def test_the_command_line_prints_outputs_and_exits_with_the_status(factory):
    factory.run("box", read_only=True)

    def cell(*words: str, **options: str) -> tuple[int, str, str]:
        done = subprocess.run(
            [HUTCH, "kernel", *words], capture_output=True, text=True, timeout=TIMEOUT, **options
        )
        return done.returncode, done.stdout, done.stderr

    assert cell("run", "-w/etc", "box", input="import os; print(1); os.getcwd()") == (
        0,
        "1\n'/etc'\n",
        "",
    )
    code, out, err = cell("run", "box", "1 / 0")
    assert (code, out, "ZeroDivisionError" in err) == (1, "", True)
    assert cell("run", "--timeout=1s", "box", SLEEP)[0] == 124
    _, out, _ = cell("run", "--json", "box", "from PIL import Image; Image.new('L', (3, 2))")
    value, end = map(json.loads, out.splitlines())
    assert Image.open(io.BytesIO(base64.b64decode(value["data"]["image/png"]))).size == (3, 2)
    assert end == {"kind": "end", "status": "ok", "restarted": False, "ending": ""}
    assert cell("rm", "box", "missing", "python") == (
        125,
        "python\n",
        "hutch: there is no kernel 'missing'; see 'hutch kernel ls'\n",
    )


@pytest.mark.full
@pytest.mark.parametrize("language", ["python", "sh", "cpp"])
def test_the_examples_of_the_manual(language, kernel_store, tmp_path):
    page = (CHECKOUT / "docs/kernel.md").read_text()
    code, expected = re.search(
        f"```{language}\n(.*?)```\n\n```output\n(.*?)```", page, re.S
    ).groups()
    image = {
        "python": f'"test-kernel", image_stores=["{kernel_store}"]',
        "sh": f"--image-store {kernel_store} test-kernel",
        "cpp": f'"test-kernel", .image_stores = {{"{kernel_store}"}}',
    }[language]
    file = tmp_path / f"example.{language}"
    file.write_text(re.sub('"?hutch:agent"?', image, code))
    command = [sys.executable, file] if language == "python" else ["bash", "-e", file]
    if language == "cpp":
        (library,) = (BUILD / "lib").glob("**/libhutch.so")
        command = [tmp_path / "example"]
        flags = ["-std=c++20", f"-I{CHECKOUT}/include", f"-Wl,-rpath,{library.parent}"]
        run("g++", *flags, file, library, "-o", *command)
    paths = {"PATH": f"{HUTCH.parent}:{os.environ['PATH']}", "PYTHONPATH": str(BUILD / "python")}
    assert run(*command, env={**os.environ, **paths}) == expected
