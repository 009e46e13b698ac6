"""Docker's own command line, for all that has streams."""

import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import termios
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from engine_api import IMAGE
from engines import Client
from harness import TIMEOUT, eventually, needs_cgroups
from hutch_cli import hutch

pytestmark = pytest.mark.rootless


@contextmanager
def background(docker: Client, *words: str, **options: Any) -> Iterator[subprocess.Popen[str]]:
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True} | options
    with subprocess.Popen([*docker.command, *words], env=docker.environment, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Terminal:
    def __init__(self, master: int, process: subprocess.Popen[str]) -> None:
        self.master, self.process = master, process

    def resize(self, rows: int, columns: int) -> None:
        """Returns when there is output."""
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHxxxx", rows, columns))
        # The client begins to watch for the signal only after it has joined the streams.
        eventually(
            lambda: (
                self.process.send_signal(signal.SIGWINCH)
                or select.select([self.master], [], [], 0.1)[0]
            )
        )

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def expect(self, text: str) -> None:
        seen = b""
        while text.encode() not in seen:
            assert select.select([self.master], [], [], TIMEOUT)[0], seen
            seen += os.read(self.master, 1)


@contextmanager
def on_terminal(docker: Client, *words: str) -> Iterator[Terminal]:
    master, slave = pty.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("HHxxxx", 21, 91))
    try:
        with background(docker, *words, stdin=slave, stdout=slave, stderr=slave) as process:
            yield Terminal(master, process)
    finally:
        os.close(master)
        os.close(slave)


def test_run_gives_the_streams_and_the_status(docker: Client) -> None:
    done = docker.attempt("run", "--rm", IMAGE, "sh", "-c", "echo out; echo err >&2; exit 3")
    assert (done.returncode, done.stdout, done.stderr) == (3, "out\n", "err\n")
    assert docker("run", "--rm", "-i", IMAGE, "sort", input="b\na\n") == "a\nb\n"
    assert docker("run", "--rm", "-i", IMAGE, "head", "-1", input="y\n" * (1 << 20)) == "y\n"
    for command, status in (("absent", 127), ("/absent", 127), ("/etc", 126)):
        assert docker.attempt("run", "--rm", IMAGE, command).returncode == status
    refused = docker.attempt("run", "--rm", "--oom-kill-disable", IMAGE, "true")
    assert (refused.returncode, "OomKillDisable" in refused.stderr) == (125, True)
    assert hutch("ps", "-aq") == ""


def test_run_passes_signals_on(docker: Client) -> None:
    script = "trap 'exit 8' TERM; echo up; sleep 3600 & wait"
    with background(docker, "run", "--rm", IMAGE, "sh", "-c", script) as client:
        assert client.stdout.readline() == "up\n"
        client.terminate()
        assert client.wait(TIMEOUT) == 8


@pytest.mark.parametrize("verb", ["run", "exec"])
def test_a_terminal(docker: Client, verb: str) -> None:
    target = IMAGE if verb == "run" else docker("run", "-d", IMAGE, "sleep", "3600").strip()
    script = """stty size; until [ "$(stty size)" = '30 100' ]; do usleep 10000; done
        echo resized; read code; exit $code"""
    with on_terminal(docker, verb, "-it", target, "sh", "-c", script) as terminal:
        terminal.expect("21 91\r\n")
        terminal.resize(30, 100)
        terminal.expect("resized")
        terminal.type("6\r")
        assert terminal.process.wait(TIMEOUT) == 6


def test_detach_and_attach_again(docker: Client) -> None:
    script = "echo up; while read line; do echo got $line; done"
    with on_terminal(docker, "run", "-it", "--name", "box", IMAGE, "sh", "-c", script) as terminal:
        terminal.expect("up")
        terminal.type("\x10\x11")
        assert terminal.process.wait(TIMEOUT) == 0
    with on_terminal(docker, "attach", "box") as terminal:
        terminal.type("more\r")
        terminal.expect("got more")
        terminal.type("\x04")
        assert terminal.process.wait(TIMEOUT) == 0
    assert docker("wait", "box") == "0\n"


def test_exec(docker: Client) -> None:
    docker("run", "-d", "--name", "box", IMAGE, "sleep", "3600")
    script = "echo $A; pwd >&2; exit 9"
    done = docker.attempt("exec", "-e", "A=1", "-w", "/tmp", "box", "sh", "-c", script)
    assert (done.returncode, done.stdout, done.stderr) == (9, "1\n", "/tmp\n")
    assert docker("exec", "-i", "box", "wc", "-c", input="x" * 300_000) == "300000\n"
    assert docker.attempt("exec", "box", "absent").returncode == 127
    docker("exec", "-d", "box", "touch", "/detached")
    eventually(lambda: "detached" in hutch("exec", "box", "ls", "/"))


def test_create_start_logs_and_wait(docker: Client) -> None:
    docker("create", "-i", "--name", "box", IMAGE, "sh", "-c", "echo one; cat; exit 2")
    with background(docker, "start", "-ai", "box") as attached:
        assert attached.stdout.readline() == "one\n"
        with background(docker, "logs", "-f", "box") as following:
            assert following.stdout.readline() == "one\n"
            assert attached.communicate("two\n", TIMEOUT)[0] == "two\n"
            assert following.stdout.read() == "two\n"
    assert (attached.returncode, docker("wait", "box")) == (2, "2\n")


@needs_cgroups
def test_a_container_that_sleeps_can_be_used(docker: Client) -> None:
    labels = ["-l", "hutch.idle-action=pause", "-l", "hutch.idle-timeout=100ms"]
    docker("run", "-di", "--name", "box", *labels, IMAGE, "head", "-1")

    def asleep() -> Client:
        eventually(lambda: "Paused while idle" in docker("ps"))
        return docker

    assert asleep()("exec", "box", "echo", "awake") == "awake\n"
    assert asleep()("start", "box") == "box\n"
    assert "head" in asleep()("top", "box")
    assert "root:" in asleep()("cp", "box:/etc/passwd", "-")
    state = ["inspect", "--format={{.State.Status}} {{.State.Paused}}", "box"]
    assert asleep()(*state) == "running false\n"

    docker("pause", "box")
    assert docker(*state) == "paused true\n"
    for use in (["exec", "box", "true"], ["start", "box"], ["attach", "box"]):
        assert "paused" in docker.attempt(*use).stderr
    docker("unpause", "box")

    with background(asleep(), "attach", "box") as client:
        client.stdin.write("hello\n")
        client.stdin.flush()
        assert (client.stdout.readline(), client.wait(TIMEOUT)) == ("hello\n", 0)
    docker("start", "box")
    asleep()("rm", "-f", "box")
