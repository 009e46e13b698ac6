import gc
import multiprocessing
import os
import signal
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from subprocess import DEVNULL, PIPE

import pytest

from harness import TIMEOUT, command_lines, eventually, output_of, python_command, run
from hutch import Sandbox, SandboxConfig, SandboxFactory

FOREVER = ["sleep", "3600"]
BOTH_STREAMS = ["sh", "-c", "echo out; echo err >&2"]


def test_it_is_a_popen_that_streams(box: Sandbox) -> None:
    process = box.exec(["sh", "-c", "echo one; read word; echo $word; exit 3"], stdin=PIPE)
    assert isinstance(process, subprocess.Popen)
    assert next(process.stdout) == "one\n"
    assert (process.poll(), process.returncode) == (None, None)
    process.stdin.write("two\n")
    process.stdin.flush()
    assert list(process.stdout) == ["two\n"]
    assert (process.wait(), process.poll(), process.returncode) == (3, 3, 3)


def test_poll_alone_sees_the_end(box: Sandbox) -> None:
    process = box.exec(["false"])
    eventually(lambda: process.poll() == 1)


def test_pipes(box: Sandbox) -> None:
    assert box.exec(BOTH_STREAMS).communicate() == ("out\nerr\n", None)
    assert box.exec(BOTH_STREAMS, PIPE, PIPE).communicate() == ("out\n", "err\n")
    assert box.exec(BOTH_STREAMS, DEVNULL, PIPE).communicate() == (None, "err\n")
    assert box.exec(BOTH_STREAMS, PIPE, DEVNULL).communicate() == ("out\n", None)
    assert box.exec(BOTH_STREAMS, DEVNULL).communicate() == (None, None)


def test_text_and_bytes(box: Sandbox) -> None:
    command = ["printf", r"é\377\r\n"]
    assert box.exec(command).stdout.read() == "é\ufffd\n"
    assert box.exec(command, universal_newlines=False).stdout.read() == b"\xc3\xa9\xff\r\n"


def test_communicate_moves_more_than_any_buffer(box: Sandbox) -> None:
    data = os.urandom(8 << 20)
    process = box.exec(["tee", "/dev/stderr"], stderr=PIPE, stdin=PIPE, universal_newlines=False)
    assert process.communicate(data) == (data, data)


@pytest.mark.parametrize("stdout", [PIPE, DEVNULL])
def test_input_that_is_never_read(box: Sandbox, stdout: int) -> None:
    process = box.exec(["head", "-c1"], stdout, stdin=PIPE)
    process.communicate("x" * (4 << 20))
    assert process.returncode == 0


def test_there_is_no_input_by_default(box: Sandbox) -> None:
    assert box.exec(["cat"]).communicate(timeout=TIMEOUT) == ("", None)


def test_files_are_whole_when_wait_returns(box: Sandbox, tmp_path: Path) -> None:
    source, out, err = tmp_path / "source", tmp_path / "out", tmp_path / "err"
    data = os.urandom(4 << 20)
    source.write_bytes(data)
    out.write_bytes(b"before")
    with source.open() as stdin, out.open("a") as stdout, err.open("w") as stderr:
        process = box.exec(["tee", "/dev/stderr"], stdout, stderr.fileno(), stdin=stdin)
    assert process.wait() == 0
    assert (process.stdin, process.stdout, process.stderr) == (None, None, None)
    assert (out.read_bytes(), err.read_bytes()) == (b"before" + data, data)


def test_none_inherits_our_streams(box: Sandbox, capfd: pytest.CaptureFixture[str]) -> None:
    box.exec(BOTH_STREAMS, None, None).wait()
    assert capfd.readouterr() == ("out\n", "err\n")


def test_a_pipeline_through_the_host(box: Sandbox) -> None:
    first = box.exec(["seq", "3"])
    with subprocess.Popen(["tac"], stdin=first.stdout, stdout=PIPE) as second:
        first.stdout.close()
        assert box.exec(["xargs"], stdin=second.stdout).communicate()[0] == "3 2 1\n"


def test_input_is_left_alone_once_the_command_has_ended(box: Sandbox) -> None:
    read_end, write_end = os.pipe()
    with os.fdopen(read_end, "rb", 0) as source, os.fdopen(write_end, "wb", 0) as sink:
        box.exec(["true"], stdin=source).wait()
        eventually(lambda: all(each.name != "hutch-relay" for each in threading.enumerate()))
        sink.write(b"ours")
        assert source.read(4) == b"ours"


def test_timeouts_of_wait_and_communicate(box: Sandbox) -> None:
    process = box.exec(["sh", "-c", "echo early; exec sleep 3600"])
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.01)
    with pytest.raises(subprocess.TimeoutExpired):
        process.communicate(timeout=0.01)
    eventually(lambda: "sleep" in output_of(box, "ps -o comm"))
    process.kill()
    assert process.communicate() == ("early\n", None)


@pytest.mark.parametrize(("method", "status"), [("terminate", -15), ("kill", -9)])
def test_signals_reach_the_command(box: Sandbox, method: str, status: int) -> None:
    process = box.exec(FOREVER)
    assert "sleep" in output_of(box, "ps")
    getattr(process, method)()
    assert process.wait() == status
    assert "sleep" not in output_of(box, "ps")
    getattr(process, method)()


def test_a_command_can_handle_a_signal(box: Sandbox) -> None:
    process = box.exec("trap 'exit 7' USR1; echo ready; sleep 3600 & wait", shell=True)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGUSR1)
    assert process.wait() == 7


def test_pid_is_the_commands(box: Sandbox) -> None:
    process = box.exec(FOREVER)
    eventually(lambda: Path(f"/proc/{process.pid}/cmdline").read_bytes() == b"sleep\x003600\0")
    os.kill(process.pid, signal.SIGTERM)
    assert process.wait() == 128 + signal.SIGTERM


def test_removing_the_sandbox_ends_the_command(box: Sandbox) -> None:
    process = box.exec(FOREVER)
    box.remove()
    assert (process.communicate(), process.returncode) == (("", None), 137)


def test_timeout_ends_the_whole_tree(box: Sandbox) -> None:
    process = box.exec("setsid sleep 3600 & sleep 3600", shell=True, timeout=0.2)
    assert (process.wait(), process.timed_out) == (124, True)
    eventually(lambda: "sleep" not in output_of(box, "ps"))


def test_with_waits(box: Sandbox) -> None:
    with box.exec(["cat"], stdin=PIPE) as process:
        pass
    assert process.returncode == 0


def test_dropping_the_handle_leaves_it_running(box: Sandbox) -> None:
    box.exec("mkfifo go; cat go; seq 500000 && touch done", shell=True)
    gc.collect()
    output_of(box, "until [ -p go ]; do sleep 0.01; done; echo >go")
    eventually(lambda: box.exec(["test", "-e", "done"]).wait() == 0)


def test_ended_commands_hold_no_descriptors(box: Sandbox) -> None:
    before = len(list(Path("/proc/self/fd").iterdir()))
    processes = [box.exec(["true"], stderr=PIPE, stdin=PIPE) for _ in range(20)]
    for process in processes:
        process.communicate()
    assert len(list(Path("/proc/self/fd").iterdir())) <= before


def test_threads_can_wait_for_one_command(box: Sandbox) -> None:
    process = box.exec(["cat"], stdin=PIPE)
    with ThreadPoolExecutor(8) as pool:
        waits = [pool.submit(process.wait) for _ in range(8)]
        process.stdin.close()
        assert [wait.result() for wait in waits] == [0] * 8


def test_words_stay_words(box: Sandbox) -> None:
    command = [PurePosixPath("/bin/printf"), "[%s]", "$HOME; *", "", os.fsdecode(b"\xff")]
    assert box.exec(command, universal_newlines=False).stdout.read() == b"[$HOME; *][][\xff]"


def test_shell_is_sh_without_bash(box: Sandbox) -> None:
    assert output_of(box, "echo $0") == "sh\n"
    assert box.exec(["echo", "a", "|", "tr", "a", "b"], shell=True).stdout.read() == "b\n"


def test_shell_is_bash(debian_config: SandboxConfig) -> None:
    assert output_of(SandboxFactory.open(debian_config).run("a"), "echo $0") == "bash\n"


def test_env_cwd_and_user(box: Sandbox) -> None:
    options = {"env": {"A": "b c"}, "cwd": Path("/tmp"), "user": 12}
    assert output_of(box, "echo $A $(pwd) $(id -u)", **options) == "b c /tmp 12\n"


def test_environment_values_are_not_in_the_process_list(factory: SandboxFactory) -> None:
    secret = uuid.uuid4().hex
    sandbox = factory.run("a", environment={"ONE": secret})
    process = sandbox.exec("echo $ONE$TWO; read", shell=True, env={"TWO": secret}, stdin=PIPE)
    assert process.stdout.readline() == f"{secret}{secret}\n"
    lines = b"\n".join(command_lines())
    assert b"echo $ONE$TWO" in lines
    assert secret.encode() not in lines


def test_tty(box: Sandbox) -> None:
    assert output_of(box, "stty size", tty=True) == "24 80\n"
    script = "trap 'stty size; exit' WINCH; stty size; while :; do sleep 0.01; done"
    process = box.exec(script, shell=True, tty=(10, 20))
    assert process.stdout.readline() == "10 20\n"
    process.resize(30, 40)
    assert process.stdout.read() == "30 40\n"


@pytest.mark.parametrize(
    ("command", "options", "status", "reason"),
    [
        (["absent"], {}, 127, "absent"),
        (["/etc/passwd"], {}, 126, "/etc/passwd"),
        ([], {}, 125, "empty"),
        (["a\0b"], {}, 125, "NUL"),
        (["true"], {"user": "stranger"}, 125, "stranger"),
        ("true", {"shell": True, "cwd": "/etc/passwd"}, 125, "/etc/passwd"),
    ],
)
def test_a_failed_launch_gives_a_finished_process(
    box: Sandbox, command: list[str], options: dict[str, object], status: int, reason: str
) -> None:
    process = box.exec(command, **options)
    assert isinstance(process, subprocess.Popen)
    assert process.returncode == status
    assert reason in process.stdout.read()
    process.kill()


def test_the_reason_goes_where_stderr_does(box: Sandbox, tmp_path: Path) -> None:
    box.remove()
    out, err = box.exec(["true"], stderr=PIPE, stdin=PIPE).communicate("unread")
    assert (out, err[:7]) == ("", "hutch: ")
    with (tmp_path / "log").open("w") as log:
        assert box.exec(["true"], log).returncode == 125
    assert (tmp_path / "log").read_text() == err


def test_output_that_cannot_be_written_is_no_success(box: Sandbox) -> None:
    with Path("/dev/full").open("w") as full:
        assert box.exec(["echo", "lost"], stdout=full).wait() == 125


def test_two_streams_to_one_file_keep_their_order(box: Sandbox, tmp_path: Path) -> None:
    with (tmp_path / "log").open("w") as log:
        box.exec("echo 1; echo 2 >&2; echo 3", shell=True, stdout=log, stderr=log).wait()
    assert (tmp_path / "log").read_text() == "1\n2\n3\n"


def test_a_shell_is_found_whatever_the_path(box: Sandbox) -> None:
    process = box.exec("echo ${A-unset}", shell=True, env={"PATH": "/nowhere", "A": None})
    assert process.communicate()[0] == "unset\n"


def sleepers(box: Sandbox) -> int:
    return output_of(box, "ps -o comm").split().count("sleep")


@pytest.mark.parametrize("method", ["terminate", "kill"])
def test_terminate_and_kill_reach_all_that_it_started(box: Sandbox, method: str) -> None:
    bystander = box.exec(FOREVER)
    process = box.exec("sleep 3600 & setsid sleep 3600 & wait", shell=True)
    eventually(lambda: sleepers(box) == 3)
    getattr(process, method)()
    assert process.wait() < 0
    eventually(lambda: sleepers(box) == 1)
    assert bystander.poll() is None


def test_kill_reaches_what_outlived_terminate(box: Sandbox) -> None:
    process = box.exec("(trap '' TERM; exec sleep 3600) & wait", shell=True)
    eventually(lambda: sleepers(box) == 1)
    process.terminate()
    assert (process.wait(), sleepers(box)) == (-15, 1)
    process.kill()
    eventually(lambda: sleepers(box) == 0)


def test_the_timeout_outlasts_a_first_process_that_is_killed(box: Sandbox) -> None:
    process = box.exec("sleep 3600 & echo up; wait", shell=True, timeout=3)
    assert process.stdout.readline() == "up\n"
    process.send_signal(signal.SIGKILL)
    assert process.wait() == -9
    eventually(lambda: sleepers(box) == 0)


def test_a_forked_child_leaves_the_status_for_its_parent(box: Sandbox) -> None:
    process = box.exec(["sh", "-c", "exit 3"])
    child = multiprocessing.get_context("fork").Process(target=process.wait)
    child.start()
    child.join()
    assert process.wait() == 3


@pytest.mark.parametrize(
    "script",
    ["cat", "cat; cat; cat", "sleep 0.2; stty -icanon; stty icanon; cat", "exec sh -i"],
)
@pytest.mark.parametrize("text", ["", "true\n", "true\ntrue"])
def test_closing_the_input_of_a_terminal(box: Sandbox, script: str, text: str) -> None:
    if "-i" in script.split() and not text.endswith("\n"):
        text += "\n"  # A line editor ignores the end of input in the middle of a line.
    process = box.exec(script, shell=True, tty=True, stdin=PIPE)
    process.communicate(text, timeout=TIMEOUT)
    assert process.returncode == 0


def test_files_outlast_the_program(box: Sandbox, tmp_path: Path) -> None:
    source, out = tmp_path / "source", tmp_path / "out"
    source.write_bytes(os.urandom(4 << 20))
    output_of(box, "mkfifo go")
    program = f"""
        box = hutch.SandboxFactory.open(hutch.SandboxConfig("hutch:busybox")).list(all=True)[0]
        box.exec("cat go -", open({str(out)!r}, "w"), shell=True, stdin=open({str(source)!r}))
    """
    run(*python_command(program))
    output_of(box, ": >go")
    eventually(lambda: out.stat().st_size == source.stat().st_size)
    assert out.read_bytes() == source.read_bytes()


@pytest.mark.parametrize("size", [(128 << 10) - 1, 128 << 10, 5 << 20])
def test_a_long_script(box: Sandbox, size: int) -> None:
    end = '\nread word; echo "$word $#"; test -e /proc/self/fd/3 && echo open; exit 3'
    process = box.exec("#" * (size - len(end)) + end, shell=True, stdin=PIPE)
    assert (process.communicate("word\n")[0], process.returncode) == ("word 0\n", 3)


def test_a_long_script_under_bash(debian_config: SandboxConfig) -> None:
    script = "((n += 1))\n" * 20000 + "echo $0 $n $LINENO"
    sandbox = SandboxFactory.open(debian_config).run("a")
    assert output_of(sandbox, script) == "bash 20000 20001\n"


def test_a_script_that_is_too_long_is_refused(box: Sandbox) -> None:
    process = box.exec("#" * (33 << 20), shell=True)
    assert process.returncode == 125
    assert "at most" in process.stdout.read()
