"""Calls that wait leave other threads running, and end at Ctrl-C."""

import os
import signal
import socket
import subprocess
import tarfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import hutch
from harness import TIMEOUT, eventually, python_command
from hutch import Sandbox, SandboxConfig, SandboxFactory

OPEN_BOX = "box = hutch.SandboxFactory.open(hutch.SandboxConfig('hutch:busybox')).run('box')\n"


@pytest.fixture
def silent_registry() -> Iterator[socket.socket]:
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(TIMEOUT)
        yield server


def image_at(registry: socket.socket) -> str:
    return f"127.0.0.1:{registry.getsockname()[1]}/image"


@contextmanager
def running(program: str) -> Iterator[subprocess.Popen[str]]:
    # A shell's background job starts with SIGINT ignored.
    prologue = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = python_command(prologue + program)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def assert_interrupted(process: subprocess.Popen[str]) -> None:
    assert process.communicate(timeout=TIMEOUT)[1].endswith("KeyboardInterrupt\n")


def interrupted_soon(call: str) -> str:
    return (
        "signal.signal(signal.SIGALRM, signal.default_int_handler)\n"
        f"signal.setitimer(signal.ITIMER_REAL, 0.2); {call}"
    )


def test_a_pull_releases_the_gil(silent_registry: socket.socket) -> None:
    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(SandboxFactory.open, SandboxConfig(image_at(silent_registry)))
        while not opening.done():
            answer_not_found(silent_registry)
        with pytest.raises(hutch.NotFoundError):
            opening.result()


def answer_not_found(registry: socket.socket) -> None:
    registry.settimeout(0.05)
    try:
        connection, _ = registry.accept()
    except TimeoutError:
        return
    with connection:
        connection.recv(1 << 16)
        connection.sendall(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")


def test_waiting_for_a_port_releases_the_gil(box: Sandbox) -> None:
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(box.wait_for_port, 80, TIMEOUT)
        box.exec(["sleep", "0.1"]).wait()
        box.exec(["nc", "-lp", "80"])
        assert waiting.result() is True


def test_ctrl_c_ends_a_pull(silent_registry: socket.socket) -> None:
    pull = f"hutch.SandboxFactory.open(hutch.SandboxConfig({image_at(silent_registry)!r}))"
    with running(pull) as first, silent_registry.accept()[0] as connection:
        # This one waits for the first to fetch the image.
        with running(interrupted_soon(pull)) as second:
            assert_interrupted(second)
        first.send_signal(signal.SIGINT)
        assert_interrupted(first)
        connection.settimeout(TIMEOUT)
        # The worker has hung up.
        while connection.recv(1 << 16):
            pass


def test_ctrl_c_undoes_an_import(store: Path, tmp_path: Path) -> None:
    def scratch() -> list[Path]:
        return list(store.glob("images/scratch/*"))

    fifo = tmp_path / "rootfs.tar"
    os.mkfifo(fifo)
    program = f"hutch.ImageStore().import_rootfs({str(fifo)!r}, 'name')"
    with fifo.open("r+b", 0) as archive, running(program) as process:
        entry = tarfile.TarInfo("unfinished")
        entry.size = 1 << 20
        archive.write(entry.tobuf())
        eventually(scratch)
        process.send_signal(signal.SIGINT)
        assert_interrupted(process)
    assert (scratch(), hutch.ImageStore().list()) == ([], [])


@pytest.mark.parametrize(
    "call",
    [
        "box.exec(['sleep', '3600']).wait()",
        "box.exec(['sleep', '3600']).communicate()",
        "box.exec(['sleep', '3600'], None).communicate()",
        "box.exec(['sleep', '3600'], stdin=-1).communicate('x' * 9000000)",
        "box.exec('sleep 3600 >f', shell=True); box.read_file('/opt/f', wait=3600)",
        "box.wait_for_port(80, 3600)",
    ],
)
def test_ctrl_c_ends_a_wait(call: str) -> None:
    with running(OPEN_BOX + interrupted_soon(call)) as process:
        assert_interrupted(process)


def test_a_program_can_exit_while_a_daemon_thread_waits() -> None:
    program = OPEN_BOX + (
        "import threading, time\n"
        "threading.Thread(target=box.wait_for_port, args=(80, 3600), daemon=True).start()\n"
        "class SlowExit:\n"
        "    def __del__(self, sleep=time.sleep): sleep(0.3)\n"
        "sys.modules['slow'] = SlowExit()\n"
        "time.sleep(0.1)\n"
    )
    with running(program) as process:
        assert (process.communicate(timeout=TIMEOUT)[1], process.returncode) == ("", 0)
