import io
import os
import signal

import pytest
from PIL import Image

from harness import HUTCH, eventually, run
from mcp_client import McpClient


@pytest.fixture
def client(connect, host_programs):
    return connect(*host_programs)


@pytest.mark.rootless
def test_variables_persist_and_images_come_back_as_images(client):
    client.sh("cd /tmp")
    assert client.ok("ipython", code="import os; x = 6; print('名', os.getcwd())") == "名 /tmp\n"
    assert client.ok("ipython", code="import asyncio; await asyncio.sleep(0); x * 7") == "42\n"
    assert client.ok("ipython", code="!echo from a shell").strip() == "from a shell"
    error = client.failure("ipython", code="print('before'); 1 / 0")
    assert error.startswith("before\n")
    assert "ZeroDivisionError" in error
    assert "\x1b" not in error
    assert "StdinNotImplementedError" in client.failure("ipython", code="input()")

    code = "from PIL import Image; red = Image.new('RGB', (x, 2), 'red'); red"
    ((kind, file),) = client.call("ipython", code=code).images
    picture = Image.open(io.BytesIO(file))
    assert (kind, picture.size, picture.getpixel((0, 0))) == ("image/png", (6, 2), (255, 0, 0))

    many = client.call("ipython", code="for _ in range(9): display(red)")
    assert (len(many.images), many.text) == (8, "[an image is left out, since 8 are shown]\n")
    noise = "Image.frombytes('L', (2400, 2400), os.urandom(2400 ** 2))"
    assert client.ok("ipython", code=noise) == "[an image of over 5 MiB is left out]\n"
    false = "display({'image/png': 'bm8gaW1hZ2U='}, raw=True)"
    assert client.ok("ipython", code=false) == "[a broken image is left out]\n"
    long = client.ok("ipython", code="print('a' + 'x' * 1_000_000 + 'z')")
    assert (long[0], long[-2], len(long) < 33_000) == ("a", "z", True)


def test_a_timeout_a_cancel_or_a_killed_server_keeps_the_kernel(client, node):
    client.ok("ipython", code="x = 1; import time")
    text = client.failure("ipython", code="time.sleep(3600)", timeout=2)
    assert "KeyboardInterrupt" in text
    assert text.endswith("[timed out, and was interrupted]")

    client.begin("ipython", code="x += 1; open('begun', 'w'); time.sleep(3600)", timeout=3600)
    eventually(lambda: run(HUTCH, "exec", "box", "ls"))
    client.cancel()
    assert client.ok("ipython", code="x") == "2\n"

    client.begin("ipython", code="x += 1; open('again', 'w'); time.sleep(3600)", timeout=3600)
    eventually(lambda: "again" in run(HUTCH, "exec", "box", "ls"))
    os.kill(client.server_pid, signal.SIGKILL)
    client = McpClient(node, "box")
    assert client.ok("ipython", code="x") == "3\n"
    assert client.ok("ipython", code="'x' in dir()", restart=True) == "False\n"


@pytest.mark.full
def test_a_kernel_that_dies_or_will_not_yield_is_replaced(client):
    assert "status 9" in client.failure("ipython", code="x = 1; import os; os._exit(9)")
    assert "NameError" in client.failure("ipython", code="x")
    deaf = "x = 1; import signal, time; signal.signal(2, signal.SIG_IGN); time.sleep(3600)"
    assert "new kernel" in client.failure("ipython", code=deaf, timeout=2)
    assert "NameError" in client.failure("ipython", code="x")


def test_a_kernel_that_dies_between_calls_loses_no_cell(client):
    pid = client.ok("ipython", code="import os; os.getpid()").strip()
    # Whether or not it has been reaped, all its threads must have gone.
    alive = f"grep -qsv ') Z' /proc/{pid}/task/*/stat"
    client.sh(f"kill -9 {pid}; while {alive}; do sleep 0.05; done")
    answer = client.ok("ipython", code="6 * 7")
    assert "variables are lost" in answer
    assert "42" in answer


def test_an_image_without_a_kernel_says_so(connect):
    assert "cannot start an IPython kernel" in connect().failure("ipython", code="1")


def test_a_python_without_ipykernel_says_what_to_install(connect, host_programs):
    client = connect(*host_programs, "--tmpfs=/usr/lib/python3/dist-packages")
    assert "has no ipykernel" in client.failure("ipython", code="1")
