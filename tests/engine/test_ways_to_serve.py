"""`hutch serve` with a command, with a socket of its own, and with one that it is passed."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pytest

from engine_api import IMAGE, Api, Server, serve
from engine_containers import create, read_until, start
from harness import HUTCH, TIMEOUT, eventually, run
from hutch_cli import attempt, background, hutch, refusal

pytestmark = pytest.mark.rootless
SESSION = {"org.testcontainers.session-id": "0123456789ab"}


@contextmanager
def serving(*command: str, **options: Any) -> Iterator[tuple[subprocess.Popen[str], Api]]:
    """The command prints DOCKER_HOST, and ends when it has read a line."""
    words = command or ("sh", "-c", 'echo "$DOCKER_HOST"; read line')
    with background("serve", "--", *words, stdin=subprocess.PIPE, **options) as process:
        yield process, Api(Path(process.stdout.readline().strip().removeprefix("unix://")))


@contextmanager
def on_terminal(program: str) -> Iterator[tuple[subprocess.Popen[str], BinaryIO]]:
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", HUTCH, "serve", "--", sys.executable, "-Sc", program]
    with (
        subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE, text=True) as process,
        os.fdopen(ours, "wb", buffering=0) as terminal,
    ):
        os.close(theirs)
        yield process, terminal


def test_the_command_has_our_streams_and_gives_its_status() -> None:
    script = "cat; echo problem >&2; echo extra >&3; exit 42"
    done = subprocess.run(
        ["sh", "-c", '"$@" 3>&1', "sh", HUTCH, "serve", "--", "sh", "-c", script],
        input="typed\n",
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )
    assert (done.returncode, done.stdout, done.stderr) == (42, "typed\nextra\n", "problem\n")
    assert attempt("serve", "--", "sh", "-c", "kill -TERM $$").returncode == 143
    assert "'absent'" in refusal("serve", "--", "absent", status=127)
    assert "Permission denied" in refusal("serve", "--", "/etc/passwd", status=126)


def test_the_command_inherits_nothing_of_the_servers() -> None:
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; umask; ls /proc/self/fd"
    assert hutch("serve", "--", "sh", "-c", script) == run("sh", "-c", script).strip()


def test_the_variables_lead_clients_to_the_private_socket(monkeypatch: pytest.MonkeyPatch) -> None:
    others = ["DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "DOCKER_API_VERSION"]
    for name in [*others, "DOCKER_BUILDKIT"]:
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("TMPDIR", "/" + "long" * 40)
    variables = dict(line.split("=", 1) for line in hutch("serve", "env", "-0").split("\0") if line)
    assert not variables.keys() & others
    assert variables["DOCKER_BUILDKIT"] == "0"
    assert variables["TESTCONTAINERS_RYUK_DISABLED"] == "true"
    assert variables["DOCKER_HOST"] != os.environ["DOCKER_HOST"]
    assert not Path(variables["DOCKER_HOST"].removeprefix("unix://")).parent.exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_goes_to_the_command_and_the_server_stays(number: int) -> None:
    program = f"""if True:
        import os, signal, sys
        signal.pthread_sigmask(signal.SIG_BLOCK, [{number:d}])
        print(os.environ["DOCKER_HOST"])
        print("caught" if signal.sigtimedwait([{number:d}], {TIMEOUT}) else "missed")
        input()
        sys.exit(9)"""
    with serving(sys.executable, "-uSc", program) as (process, api):
        assert api.path.parent.stat().st_mode & 0o777 == 0o700
        process.send_signal(number)
        assert process.stdout.readline() == "caught\n"
        assert api.is_listening()
        assert process.communicate("\n", timeout=TIMEOUT) == ("", "")
        assert process.returncode == 9


def test_the_command_has_the_terminal_and_gets_ctrl_c_once() -> None:
    program = """if True:
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGUSR1])
        print("ready", os.tcgetpgrp(0) == os.getpgrp(), flush=True)
        senders = []
        while (caught := signal.sigwaitinfo([signal.SIGINT, signal.SIGUSR1])).si_signo == 2:
            senders.append(caught.si_pid)
            os.kill(os.getppid(), signal.SIGUSR1)
        print("senders", senders)"""
    with on_terminal(program) as (process, terminal):
        assert process.stdout.readline() == "ready True\n"
        terminal.write(b"\x03")
        assert process.communicate(timeout=TIMEOUT)[0] == "senders [0]\n"


def test_ctrl_c_reaches_a_command_that_has_left_the_terminals_group() -> None:
    program = """if True:
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        os.setpgrp()
        print("ready", flush=True)
        os._exit(signal.sigwait([signal.SIGINT]))"""
    with on_terminal(program) as (process, terminal):
        assert process.stdout.readline() == "ready\n"
        terminal.write(b"\x03")
        assert process.wait(TIMEOUT) == signal.SIGINT


def test_a_timer_that_it_has_inherited_ends_the_command() -> None:
    program = "import os, signal, sys; signal.alarm(1); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-Sc", program, HUTCH, "serve", "--", "sleep", "3600"]
    status = subprocess.run(command, timeout=TIMEOUT, check=False).returncode
    assert status in (128 + signal.SIGALRM, -signal.SIGALRM)


@pytest.mark.parametrize("end", ["exit", "kill", "kill the group"])
def test_a_testcontainers_session_is_removed_and_all_else_stays(end: str) -> None:
    hutch("pull", IMAGE)
    with serving(start_new_session=True) as (process, api):
        for name, labels in (("session", SESSION), ("kept", {"org.testcontainers": "true"})):
            api.post("/networks/create", {"Name": name, "Labels": labels})
            api.post("/volumes/create", {"Name": name, "Labels": labels})
            host = {"NetworkMode": name, "Binds": [f"{name}:/data"]}
            start(api, name=name, Labels=labels, HostConfig=host)
        create(api, Labels=SESSION, Volumes={"/anonymous": {}})
        if end == "exit":
            process.stdin.write("\n")
            process.stdin.flush()
            assert process.wait(TIMEOUT) == 0
        else:
            (os.kill if end == "kill" else os.killpg)(process.pid, signal.SIGKILL)
            # These end only when the command and the server have.
            assert (process.stdout.read(), process.stderr.read()) == ("", "")
        assert not api.path.parent.exists()
    assert hutch("ps", "-a", "--format", "{{.Names}} {{.State}}") == "kept running"
    assert hutch("volume", "ls", "-q") == "kept"
    assert hutch("network", "ls", "-f", "type=custom", "--format", "{{.Name}}") == "kept"


def test_a_sessions_containers_go_even_if_the_server_is_killed() -> None:
    hutch("pull", IMAGE)
    with serving() as (process, api):
        start(api, Labels=SESSION, StopTimeout=0)
        for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
            os.kill(int(child), signal.SIGKILL)
        assert process.wait(TIMEOUT) == 137
        assert not api.path.parent.exists()
    eventually(lambda: not hutch("ps", "-aq"))


def test_sandboxes_outlive_the_server_and_all_front_ends_see_them(server: Server, api: Api) -> None:
    container = start(api, name="served")
    hutch("run", "-d", "--name", "typed", IMAGE, "sleep", "3600")
    server.process.kill()
    server.process.wait()
    assert hutch("exec", "served", "cat", "/etc/hostname") == container[:12]
    with serve(server.socket):
        api.delete("/containers/typed", force=True)
        api.post("/containers/served/kill")
    assert hutch("ps", "-a", "--format", "{{.Names}} {{.State}}") == "served exited"


def test_the_socket_goes_with_the_server_and_replaces_nothing(server: Server, api: Api) -> None:
    assert "another server is listening" in refusal("serve", "--socket", server.socket)
    with api.stream("POST", f"/containers/{start(api)}/wait"):
        server.process.terminate()
        assert server.process.wait(TIMEOUT) == 0
    assert not server.socket.exists()
    server.socket.write_text("precious")
    assert "not a socket" in refusal("serve", "--socket", server.socket)
    assert server.socket.read_text() == "precious"


def test_the_idle_timeout_ends_a_server_that_no_client_reaches(tmp_path: Path) -> None:
    hutch("serve", "--socket", tmp_path / "s", "--idle-timeout", "100ms")
    assert not (tmp_path / "s").exists()


def test_wrong_ways_to_start_it() -> None:
    for words, problem in (
        ([], "expected -- COMMAND or --socket"),
        (["--socket", "s", "--", "true"], "a socket of its own"),
        (["--socket", "tcp://127.0.0.1:2375"], "no TCP listener"),
        (["--socket", "/" + "x" * 108], "at most 107 bytes"),
        (["--socket", "s", "--idle-timeout", "0"], "more than 0"),
    ):
        assert problem in refusal("serve", *words)


def activate(listener: socket.socket) -> subprocess.Popen[str]:
    script = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null'
    command = ["sh", "-c", script, "sh", HUTCH, "serve", "--idle-timeout", "100ms"]
    return subprocess.Popen(command, stdin=listener, stderr=subprocess.PIPE, text=True)


def test_socket_activation(tmp_path: Path) -> None:
    hutch("pull", IMAGE)
    api = Api(tmp_path / "s")
    config = json.dumps({"Image": IMAGE, "Cmd": ["sleep", "3600"]})
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(api.path))
        listener.listen()
        # As under systemd, each request comes first, and a new server answers it.
        for target, body in (("create?name=box", config), ("box/start", "")):
            with api.connect() as connection:
                request = (
                    f"POST /containers/{target} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
                )
                connection.sendall((request + body).encode())
                with activate(listener) as server:
                    assert connection.recv(11) == b"HTTP/1.1 20"
                    assert (server.wait(TIMEOUT), server.stderr.read()) == (0, "")
    assert api.path.exists()
    assert hutch("ps", "--format", "{{.Names}}") == "box"

    with socket.create_server(("127.0.0.1", 0)) as listener, activate(listener) as server:
        assert "no TCP listener" in server.stderr.read()


def test_the_idle_timeout_counts_from_the_last_client(tmp_path: Path) -> None:
    api = Api(tmp_path / "s")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(api.path))
        listener.listen()
        # The client connects first, so the timeout cannot pass before it has come.
        with api.connect() as connection, activate(listener) as server:
            with connection:
                connection.sendall(b"GET /_ping HTTP/1.1\r\n\r\n")
                read_until(connection, b"\r\n\r\nOK")
                with pytest.raises(subprocess.TimeoutExpired):
                    server.wait(0.5)
            assert server.wait(TIMEOUT) == 0
