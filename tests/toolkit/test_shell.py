"""Lasting shells, on bash, dash and busybox's ash."""

import dataclasses
import json
import os
import pickle
import random
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import hutch
from harness import HUTCH, ROOTLESS, TIMEOUT, eventually, needs_cgroups, needs_many_ids, run

PROGRAMS = ["bash", "dash", "ash"]
REMEMBER = "cd /tmp; plain=1; export shared=2; greet() { echo hello; }"
RECALL = "echo $PWD $plain $(sh -c 'echo $shared') $(greet)"
REMEMBERED = "/tmp 1 2 hello\n"


@pytest.fixture(params=PROGRAMS)
def program(request):
    return request.param


@pytest.fixture
def start(request, program):
    """Starts a sandbox that has the program, with these changes to its config."""
    if ROOTLESS and program != "ash":
        pytest.skip("only root can read the store that has hutch:base")
    config = request.getfixturevalue("config" if program == "ash" else "debian_config")

    def start(**changes):
        return hutch.SandboxFactory.open(dataclasses.replace(config, **changes)).run("box")

    return start


@pytest.fixture
def sandbox(start):
    return start()


@pytest.fixture
def shell(sandbox, program):
    shell = sandbox.shell(program=program)
    shell.run(REMEMBER, check=True)
    return shell


def outcome(done):
    return done.returncode, done.stdout, done.stderr


def assert_remembers(shell, context=None):
    assert outcome(shell.run(RECALL, timeout=TIMEOUT)) == (0, REMEMBERED, ""), context


def sleepers(sandbox):
    return sorted(one.arguments[1] for one in sandbox.processes() if one.arguments[:1] == ["sleep"])


@pytest.mark.rootless
def test_it_keeps_its_state_and_its_children(shell):
    assert_remembers(shell)
    assert outcome(shell.run("echo out; echo err >&2; (exit 3)")) == (3, "out\n", "err\n")
    assert shell.run("echo $?").stdout == "3\n"
    assert shell.run("echo 1; echo 2 >/dev/stderr", merge_output=True).stdout == "1\n2\n"
    shell.run("umask 077; alias hi='echo hi'; exec 9>/tmp/kept; (exit 5) &")
    assert shell.run("wait $!").returncode == 5
    assert (
        shell.run("wait; echo x >&9; cat kept; umask; hi", timeout=TIMEOUT).stdout
        == "x\n0077\nhi\n"
    )
    assert re.search(r"[ :][01]: .*no-such-program", shell.run("no-such-program").stderr)

    awkward = 'it\'s "a" $(b) `c` \\ 名\udcff\nd\n'
    shell.run('IFS= read -r one; IFS= read -r two; name="$one\n$two\n"', input=awkward)
    shell.run('mkdir "$name"; cd "$name"', check=True)
    assert shell.directory() == f"/tmp/{awkward}"
    assert shell.run("cd -").stdout == "/tmp\n"


@pytest.mark.rootless
def test_it_survives_what_ends_or_confuses_a_shell(shell):
    for number, (habit, status) in enumerate(
        [
            ("exit 3", 3),
            ("exit", 0),
            ("leave() { exit 4; }; leave >/dev/null; echo no", 4),
            ("leave && echo no", 4),
            ("set -e; false; echo no", 1),
            ("set -e; (exit 8); echo no", 8),
            ("true; (exit)", 0),
            ("(trap 'exit 5' EXIT)", 5),
            ("(: ${unset?}) || (exit 6)", 6),
            ("set -euo noclobber", 0),
            ("eval 'if then )'", 2),
            ("exec >/dev/null 2>&1 <&- 7>&- 8>/dev/null 9<&-", 0),
            ("cat; read line", 1),
            ("set -ax; IFS=1; TMOUT=1; unset IFS", 0),
            ("read() { :; }; printf() { :; }; kill() { :; }; pwd() { :; }; test() { false; }", 0),
            ("break", 0),
            ("continue", 0),
            ("trap : EXIT", 0),
        ]
    ):
        done = shell.run(f"export last={number}; {habit}", timeout=TIMEOUT)
        assert (done.returncode, done.stdout) == (status, ""), habit
        assert outcome(shell.run("echo $last", timeout=TIMEOUT)) == (0, f"{number}\n", ""), habit
        assert_remembers(shell, habit)

    for habit, status in [
        ("echo 'open", 2),
        ("if true; then", 2),
        ("trap 'exit 6' EXIT; exit 1", 6),
        ("exec sh -c 'exit 9'", 9),
        ("command kill 0; sleep 4000", 143),
    ]:
        assert shell.run(habit, timeout=TIMEOUT).returncode == status, habit
        assert_remembers(shell, habit)
    ignored = shell.run("grep SigIgn /proc/self/status").stdout.split()[1]
    assert int(ignored, 16) == 0


def test_no_output_is_taken_for_its_own(shell):
    noise = b"\0done 0 0 /\n\0\0ended 0 0 /\n\0" + random.Random(2).randbytes(300_000)
    done = shell.run("tee /dev/stderr; (exit 7)", input=noise, text=False)
    assert outcome(done) == (7, noise, noise)
    assert shell.run("true", input=noise).returncode == 0
    assert shell.run("cat", input="fresh").stdout == "fresh"
    assert shell.run("wc -c <<E\n" + "x" * 300_000 + "\nE").stdout == "300001\n"
    long = shell.run("echo first; yes | head -c 3000000; echo last", output_limit=20)
    assert long.stdout == "first\ny\ny\n\n[2999991 bytes are left out]\n\ny\ny\nlast\n"
    assert_remembers(shell)


def test_a_background_child_neither_delays_nor_joins_later_output(shell):
    assert shell.run("(while echo noise && echo noise >&2; do sleep 0.01; done) &").returncode == 0
    for _ in range(3):
        assert outcome(shell.run("sleep 0.03; echo quiet")) == (0, "quiet\n", "")
    assert shell.run("kill $!; wait $!").returncode == 143


@pytest.mark.rootless
def test_a_timeout_ends_that_command_alone_and_undoes_its_changes(sandbox, shell):
    shell.run("sleep 4000 & (setsid sleep 4001 &)")
    eventually(lambda: sleepers(sandbox) == ["4000", "4001"])
    for endless in [
        "(setsid sleep 4002 &); sleep 4003 & sleep 4004; touch /tmp/went-on",
        "trap '' INT TERM; spin() { while :; do :; done; }; spin",
        "kill -STOP 0",
    ]:
        done = shell.run(f"cd /; plain=9; unset -f greet; {endless}", timeout=0.3)
        assert (done.returncode, done.timed_out) == (124, True), endless
        assert sleepers(sandbox) == ["4000", "4001"]
        assert_remembers(shell, endless)
    assert sandbox.stat("/tmp/went-on") is None


def test_a_timeout_at_any_moment_leaves_the_shell_whole(shell):
    chance = random.Random(3)
    for _ in range(60):
        command = chance.choice(["true", "exit", "/bin/true", "set -e; false"])
        done = shell.run(command, timeout=chance.randint(1, 4) / 1000)
        assert (done.returncode in (0, 1, 124), done.stderr) == (True, ""), command
        assert_remembers(shell, command)


def test_a_killed_shell_says_so_and_starts_anew_in_its_directory(sandbox, shell):
    done = shell.run("sleep 4000 & kill -KILL $$")
    assert (done.returncode, "shell was killed" in done.stderr) == (137, True)
    assert outcome(shell.run("echo $PWD $plain")) == (0, "/tmp\n", "")
    eventually(lambda: not sleepers(sandbox))

    sandbox.run("kill -KILL -1")
    eventually(lambda: len(sandbox.processes()) == 1)
    assert "shell was killed" in shell.run("true").stderr


def test_a_shell_that_is_nested_too_deeply_says_so_and_starts_anew(shell):
    # A small stack saves thousands of rounds.
    shell.run("ulimit -c 0; ulimit -s 400; n=0", check=True)
    shell.run("leave() { [ $1 != 0 ] || exit 3; leave $(($1 - 1)); }")
    for count in range(1, 400):
        done = shell.run("echo $((n += 1)); leave 3", timeout=TIMEOUT)
        if outcome(done) != (3, f"{count}\n", ""):
            break
    assert (done.returncode, done.stdout, "was not run" in done.stderr) == (137, "", True), count
    assert outcome(shell.run("echo $PWD $n")) == (0, "/tmp\n", "")


@pytest.mark.parametrize("program", ["dash"])
def test_an_exit_at_the_limit_on_recursion_loses_no_change_silently(shell):
    for depth in range(992, 1002):
        shell.run("n=old; leave() { [ $1 != 0 ] || exit; leave $(($1 - 1)); }", check=True)
        shell.run(f"n=new; leave {depth}", timeout=TIMEOUT)
        done = shell.run("echo $n", timeout=TIMEOUT)
        assert done.stdout == "new\n" or "was not run" in done.stderr, depth


def test_a_command_does_not_run_elsewhere_when_its_directory_has_gone(sandbox, shell):
    shell.run("mkdir work; cd work")
    sandbox.run("rmdir /tmp/work; mkdir /tmp/work; touch /tmp/work/new")
    assert shell.run("ls; rm -r /tmp/work").stdout == "new\n"
    done = shell.run("echo ran")
    assert (done.returncode, done.stdout, "/tmp/work is gone" in done.stderr) == (1, "", True)
    assert shell.run("pwd; cd /tmp").stdout == "/\n"
    assert_remembers(shell)


@needs_many_ids
def test_it_needs_no_rights_no_init_and_nothing_writable(start, program):
    sandbox = start(read_only=True, init=False, command=["sleep", "4000"])
    shell = sandbox.shell(user="1234", env={"GIVEN": "yes"}, cwd="/etc", program=program)
    assert shell.run("echo $(id -u) $GIVEN $PWD; cat", input="in").stdout == "1234 yes /etc\nin"
    shell.run(REMEMBER + "; exit")
    assert shell.run("while :; do :; done", timeout=0.2).timed_out
    for _ in range(30):
        assert_remembers(shell)
    # Neither spares nor zombies pile up.
    eventually(lambda: sandbox.run("ls -d /proc/[0-9]*").stdout.count("\n") < 14)


@pytest.mark.rootless
def test_shells_are_apart_and_found_by_name(box):
    box.shell("one", cwd="/tmp").run("x=1")
    assert box.shell().run("echo $x").stdout == "\n"
    assert [each.name for each in box.shells()] == ["default", "one"]
    assert run(HUTCH, "shell", "run", "--name", "one", "box", "echo", "$x") == "1\n"
    assert json.loads(run(HUTCH, "shell", "ls", "--json", "box"))[1] == {
        "name": "one",
        "directory": "/tmp",
    }
    with pytest.raises(hutch.Error, match="other options"):
        box.shell("one", cwd="/etc")

    saved = pickle.dumps(box.shell("one"))
    box.shell("one").run("setsid sleep 4000 &")
    assert run(HUTCH, "shell", "rm", "box", "one", "default") == "one\ndefault\n"
    assert (box.shells(), len(box.processes())) == ([], 1)
    assert pickle.loads(saved).run("echo $PWD $x").stdout == "/tmp\n"


def test_bad_requests_leave_no_shell(box):
    for options in [{"name": ""}, {"name": "a/b"}, {"cwd": "a\0"}]:
        with pytest.raises(hutch.InvalidArgumentError):
            box.shell(**options)
    for options, reason in [
        ({"program": "no-such-shell"}, "not found"),
        ({"program": "false"}, "ended at once"),
        ({"cwd": "/nowhere"}, "working directory"),
        ({"user": "stranger"}, "stranger"),
    ]:
        with pytest.raises(hutch.Error, match=reason):
            box.shell(**options)
    eventually(lambda: not box.shells())
    for command in ["a\0b", "#" * (33 << 20)]:
        with pytest.raises(hutch.InvalidArgumentError):
            box.shell().run(command)


def test_commands_take_turns(box):
    def count(_):
        return int(box.shell().run("n=$((n + 1)); echo $n; [ $((n % 5)) != 0 ] || exit").stdout)

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(count, range(60))) == list(range(1, 61))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_client_takes_its_command_and_leaves_the_shell(box, number):
    shell = box.shell()
    shell.run(REMEMBER)
    with subprocess.Popen([HUTCH, "shell", "run", "box", "cd /; sleep 4000"]) as client:
        eventually(lambda: sleepers(box))
        assert shell.run("touch /tmp/ran", timeout=0.1).timed_out
        assert shell.directory() == "/tmp"
        os.kill(client.pid, number)
    assert client.returncode in (-number, 128 + number)
    assert_remembers(shell)
    assert (sleepers(box), box.stat("/tmp/ran")) == ([], None)


def test_a_removal_or_a_stop_answers_the_command_that_runs(box):
    shell = box.shell()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(shell.run, "sleep 4000")
        eventually(lambda: sleepers(box))
        shell.remove()
        assert (running.result().returncode, sleepers(box)) == (137, [])

        running = pool.submit(shell.run, "sleep 4000")
        eventually(lambda: sleepers(box))
        box.kill()
        try:
            assert running.result().returncode == 137
        except hutch.Error as error:
            assert error.code == "not_running"  # noqa: PT017
    assert box.shells() == []
    box.start()
    assert shell.run("echo back").stdout == "back\n"


def test_the_command_line_passes_streams_and_status(box):
    command = [HUTCH, "shell", "run", "-i", "box", "cat; echo err >&2; exit 3"]
    done = subprocess.run(command, input="in", capture_output=True, text=True, check=False)
    assert outcome(done) == (3, "in", "err\n")
    command = [HUTCH, "shell", "run", "--timeout", "100ms", "box", "--", "sleep", "4000"]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 124


@needs_cgroups
def test_a_pause_refuses_commands_and_sleep_does_not(config):
    config = dataclasses.replace(config, idle_action="pause")
    box = hutch.SandboxFactory.open(config).run("box")
    shell = box.shell()
    shell.run(REMEMBER)
    box.pause()
    with pytest.raises(hutch.Error, match="paused"):
        shell.run("true")
    box.unpause()
    box.set_idle_timeout(0.1)
    assert shell.run("sleep 0.3", timeout=TIMEOUT).returncode == 0
    eventually(lambda: box.status == "paused")
    assert_remembers(shell)


@needs_cgroups
def test_it_outlives_a_lack_of_memory_and_can_be_removed_without_pids(start, program):
    sandbox = start(mem_limit="32m", pids_limit=40)
    stats = sandbox.stats()
    assert (stats["memory_limit"], stats["pids_limit"]) == (32 << 20, 40)
    shell = sandbox.shell(program=program)
    shell.run(REMEMBER)
    assert shell.run("dd if=/dev/zero of=/dev/null bs=128M count=1").out_of_memory
    assert not shell.run("exit 137").out_of_memory
    assert_remembers(shell)
    assert shell.run("while :; do sleep 4000 & done", timeout=0.5).returncode != 0
    shell.remove()
    assert (sleepers(sandbox), shell.run("echo back").stdout) == ([], "back\n")


@pytest.mark.parametrize("program", ["bash"])
def test_its_own_work_does_not_set_off_a_trap(sandbox, shell):
    shell.run("trap 'touch /tmp/trapped' ERR")
    assert_remembers(shell)
    assert sandbox.stat("/tmp/trapped") is None
