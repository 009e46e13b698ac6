"""`hutch service`: under a service manager, and at boot."""

import os
import signal
import socket
from collections.abc import Iterator

import pytest

from harness import TIMEOUT, eventually
from hutch_cli import attempt, background, hutch
from service_commands import await_log, inspect, start, state

pytestmark = pytest.mark.rootless


def test_which_sandboxes_start_at_boot():
    for name, policy in [("a", "always"), ("u", "unless-stopped"), ("f", "on-failure")]:
        for end in ("stopped", "shut-down", "lost"):
            start("exec sleep 1d", f"--restart={policy}", name=f"{name}-{end}")
        hutch("stop", f"{name}-stopped")
        os.kill(state(f"{name}-shut-down")["supervisor_pid"], signal.SIGTERM)
        os.kill(state(f"{name}-lost")["supervisor_pid"], signal.SIGKILL)
    start("true", "--restart=always", name="new", verb="create")
    eventually(lambda: hutch("ps", "-q") == "")
    started = hutch("service", "--boot", "-d").split()
    assert started == ["a-stopped", "a-shut-down", "a-lost", "u-shut-down", "u-lost"]
    assert len(hutch("ps", "-q").split()) == len(started)


@pytest.fixture(params=["path", "abstract"])
def manager(request, tmp_path_factory, monkeypatch) -> Iterator[socket.socket]:
    name = str(tmp_path_factory.mktemp("run") / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(name if request.param == "path" else "\0" + name)
        listener.settimeout(TIMEOUT)
        monkeypatch.setenv("NOTIFY_SOCKET", name if request.param == "path" else "@" + name)
        yield listener


def test_a_service_is_ready_when_it_is_healthy_and_stops_cleanly(manager):
    flags = ["--health-cmd=cat /ready", "--health-interval=20ms", "--stop-signal=USR1"]
    script = "trap 'exit 9' USR1; echo up; sleep 1d & wait"
    start(script, *flags, "--restart=unless-stopped", verb="create")
    with background("service", "box") as service:
        hutch("wait", "--condition=unhealthy", "box")
        manager.setblocking(False)
        with pytest.raises(BlockingIOError):
            manager.recv(100)
        manager.settimeout(TIMEOUT)
        hutch("exec", "box", "touch", "/ready")
        assert manager.recv(100) == b"READY=1"
        hutch("kill", "-sHUP", "box")
        await_log("up\nup")
        service.terminate()
        assert service.wait(TIMEOUT) == 0
    assert (state()["exit_code"], inspect()["service"]["starts_at_boot"]) == (9, True)


def test_the_boot_service_starts_and_stops_all(manager):
    for name in ("one", "two"):
        start("exec sleep 1d", "--restart=unless-stopped", name=name)
        os.kill(state(name)["supervisor_pid"], signal.SIGKILL)
    for _ in range(2):
        eventually(lambda: hutch("ps", "-q") == "")
        with background("service", "--boot") as service:
            assert manager.recv(100) == b"READY=1"
            assert len(hutch("ps", "-q").split()) == 2
            service.terminate()
            assert service.wait(TIMEOUT) == 0


@pytest.mark.parametrize("flags", [[], ["--rm"], ["--health-cmd=true"]])
def test_a_service_fails_with_its_sandbox(flags):
    start("exit 4", *flags, verb="create")
    done = attempt("service", "box")
    assert done.returncode == 4, done
