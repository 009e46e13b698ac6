import asyncio
import json
import pickle
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import hutch
import hutch.aio
from harness import HUTCH, ROOTLESS, TIMEOUT, eventually, needs_cgroups, python_command, run

pytestmark = pytest.mark.rootless


def commands_in(box: hutch.Sandbox) -> list[str]:
    return [" ".join(process.arguments) for process in box.processes()]


def descriptors_of_supervisor(box: hutch.Sandbox) -> int:
    return len(list(Path(f"/proc/{box.inspect()['state']['supervisor_pid']}/fd").iterdir()))


def test_a_job_outlives_its_starter_and_is_found_by_name(box):
    program = """
        import os
        box = hutch.SandboxFactory.open(hutch.SandboxConfig("hutch", "busybox")).get("box")
        box.spawn("echo up; read line; echo $line >&2; exit 3", name="web")
        os.kill(os.getpid(), 9)
    """
    assert subprocess.run(python_command(program), check=False).returncode == -signal.SIGKILL
    job = box.job("web")
    assert (job.status, job.returncode) == ("running", None)
    job.write("down\n")
    assert job.wait() == job.wait(0) == 3
    assert (job.status, job.returncode, job.logs()) == ("exited", 3, b"up\ndown\n")
    assert (job.logs(3), job.logs(99)) == (b"down\n", b"")
    assert list(job.logs(3, follow=True)) == [b"down\n"]
    assert [one.name for one in box.jobs()] == ["web"]


def test_options_reach_the_command(box):
    before = time.time()
    job = box.spawn("echo $A $PWD $(id -u)", env={"A": "é"}, cwd="/tmp", user=0)
    assert (job.name, job.wait(), job.logs()) == ("job-1", 0, "é /tmp 0\n".encode())
    assert before <= job.info().started <= time.time()
    words = ["printf", "%s\\377", "$A; *"]
    job = box.spawn(words)
    assert (job.name, job.wait(), job.logs(), job.info().argv) == ("job-2", 0, b"$A; *\xff", words)
    assert box.spawn(f"#{'x' * 200_000}\nexit 4").wait() == 4


def test_a_name_is_for_one_running_job(box):
    first = box.spawn("echo first; exec sleep 1d", name="a")
    with pytest.raises(hutch.Error, match="running already"):
        box.spawn("true", name="a")
    eventually(first.logs)
    first.kill()
    with pytest.raises(hutch.Error) as failure:
        box.spawn(["missing"], name="a")
    assert failure.value.code == "command_not_found"
    assert (first.returncode, first.logs()) == (137, b"first\n")

    second = box.spawn(["sleep", "1d"], name="a")
    with pytest.raises(hutch.NotFoundError):
        first.kill()
    assert second.status == "running"
    assert len(box.jobs()) == 1


def test_of_many_who_start_one_name_one_succeeds(box):
    with ThreadPoolExecutor(8) as pool:
        starts = [pool.submit(box.spawn, ["sleep", "1d"], name="a") for _ in range(8)]
    assert sum(start.exception() is None for start in starts) == 1
    assert commands_in(box).count("sleep 1d") == 1


@pytest.mark.parametrize(
    "options",
    [{"name": "a/b"}, {"name": "a" * 65}, {"log_limit": 0}, {"log_limit": 1 << 30}, {"timeout": 0}],
)
def test_bad_options_start_nothing(box, options):
    with pytest.raises(hutch.InvalidArgumentError):
        box.spawn("sleep 1d", **options)
    assert box.jobs() == []


def test_the_log_keeps_the_last_bytes_at_their_offsets(box):
    chance = random.Random(21)
    job = box.spawn(["cat"], log_limit=1000)
    written = b""
    for size in [999, 1, 1, 1000, 70_000, *chance.choices(range(1, 1500), k=20)]:
        data = chance.randbytes(size)
        job.write(data)
        written += data
        eventually(lambda: job.info().log_end == len(written))  # noqa: B023
        offset = chance.randint(max(len(written) - 1200, 0), len(written))
        start = max(offset, len(written) - 1000)
        assert job.read_logs(offset) == hutch.JobOutput(written[start:], start)
        assert job.logs() == written[-1000:]


def test_a_follower_that_does_not_read_holds_nothing_up(box):
    job = box.spawn("read go; head -c 20000000 /dev/zero; echo end")
    with job.logs(follow=True) as chunks:
        job.write("\n")
        assert job.wait(TIMEOUT) == 0
        output = b"".join(chunks)
    assert output.endswith(b"\0end\n")
    assert len(output) <= 2 << 20
    assert job.info().log_start == 20_000_004 - (1 << 20)


def test_output_is_followed_as_it_comes(box):
    job = box.spawn(["cat"])
    chunks = job.logs(follow=True)
    for word in (b"one", b"two"):
        job.write(word)
        assert next(chunks) == word
    job.close_input()
    assert list(chunks) == []
    job.close_input()
    with pytest.raises(hutch.Error, match="has ended"):
        job.write("late")


def test_writes_arrive_whole_and_in_order(box):
    job = box.spawn(["cat"], log_limit=4 << 20)
    parts = [bytes([number]) * (300_000 if number % 9 == 0 else 3) for number in range(40)]
    for part in parts:
        job.write(part)
    job.close_input()
    assert job.wait() == 0
    assert job.logs() == b"".join(parts)


def test_input_that_nobody_will_read_is_an_error(box):
    deaf = box.spawn("exec <&-; echo closed; sleep 1d")
    eventually(deaf.logs)
    with pytest.raises(hutch.Error, match="is closed"):
        deaf.write("lost")
    with pytest.raises(hutch.Error):
        box.spawn(["head", "-c", "1"]).write(bytes(4 << 20))


def test_a_timeout_of_the_wait_spares_the_job_and_one_of_the_job_kills_it(box):
    job = box.spawn(["sleep", "1d"])
    with pytest.raises(hutch.Error, match="still running") as failure:
        job.wait(0.01)
    assert (failure.value.code, job.status) == ("timed_out", "running")
    brief = box.spawn("setsid sleep 2d & sleep 2d", timeout=0.1)
    assert (brief.wait(), brief.info().timed_out) == (124, True)
    assert "sleep 2d" not in commands_in(box)


def test_signals(box):
    job = box.spawn("trap 'echo hup' HUP; echo ready; while :; do sleep 0.01; done")
    eventually(job.logs)
    job.kill("HUP")
    eventually(lambda: job.logs() == b"ready\nhup\n")
    job.kill(signal.SIGTERM)
    assert job.wait() == 143
    job.kill()


def test_what_a_job_leaves_behind_is_logged_until_the_job_is_removed(box):
    job = box.spawn("mkfifo /tmp/go; setsid sh -c 'cat /tmp/go; exec sleep 1d' &", name="a")
    assert job.wait() == 0
    box.run("echo late >/tmp/go", check=True)
    eventually(lambda: job.logs() == b"late\n" and "sleep 1d" in commands_in(box))
    job.remove()
    assert "sleep 1d" not in commands_in(box)
    assert box.jobs() == []
    with pytest.raises(hutch.NotFoundError):
        box.job("a")


def test_only_the_latest_ended_jobs_are_kept(box):
    box.spawn(["sleep", "1d"], name="old")
    box.spawn(["true"]).wait()
    before = descriptors_of_supervisor(box)
    for number in range(70):
        box.spawn(["true"], name=f"n{number}").wait()
    assert [job.name for job in box.jobs()] == ["old", *(f"n{n}" for n in range(5, 70))]
    if ROOTLESS != "single":
        eventually(lambda: descriptors_of_supervisor(box) <= before + 3)


@pytest.mark.full
def test_running_jobs_are_limited(box):
    jobs = [box.spawn(["sleep", "1d"]) for _ in range(256)]
    with pytest.raises(hutch.Error, match="already runs 256 jobs"):
        box.spawn(["true"])
    jobs[0].kill()
    assert box.spawn(["true"]).wait() == 0


def test_a_terminal_can_be_attached_again(box):
    job = box.spawn(["sh"], tty=(30, 100))
    for line, answer in [("x=41; stty size", "30 100"), ("echo $((x + 1))", "42")]:
        process = job.attach(stdin=subprocess.PIPE)
        process.stdin.write(line + "\n")
        process.stdin.flush()
        assert any(output.strip() == answer for output in process.stdout)
        process.stdin.close()
        process.stdout.close()
    process = job.attach(stdin=subprocess.PIPE)
    process.resize(40, 120)
    process.communicate("stty size; exit 5\n", timeout=TIMEOUT)
    assert process.returncode == job.wait() == 5
    assert b"40 120" in job.logs()


def test_a_killed_client_leaves_the_job_as_it_was(box):
    job = box.spawn(["cat"], name="a")
    for verb in (["attach"], ["logs", "-f"]):
        command = [HUTCH, "job", *verb, "box", "a"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
            client.stdin.write(b"one\n")
            client.stdin.flush()
            assert client.stdout.readline() == b"one\n"
            client.kill()
    job.write("two\n")
    eventually(lambda: job.logs() == b"one\ntwo\n")


def test_jobs_end_with_their_sandbox(box):
    job = box.spawn(["cat"], name="a")
    chunks = job.logs(follow=True)
    job.write("one")
    assert next(chunks) == b"one"
    attached = job.attach()
    job.write("two")
    eventually(lambda: job.logs() == b"onetwo")
    box.stop(0)
    assert b"".join(chunks) == b"two"
    assert (attached.communicate(timeout=TIMEOUT)[0], attached.returncode) == ("two", 137)
    assert box.jobs() == []
    with pytest.raises(hutch.Error, match="not running"):
        box.spawn("true")
    box.start()
    box.spawn(["cat"], name="a")
    with pytest.raises(hutch.NotFoundError):
        job.kill()


@needs_cgroups
def test_a_paused_sandbox_starts_no_job_but_shows_and_removes_them(box):
    job = box.spawn("echo up; sleep 1d")
    eventually(job.logs)
    box.pause()
    with pytest.raises(hutch.Error, match="is paused"):
        box.spawn("true")
    assert job.logs() == b"up\n"
    job.remove()
    assert (box.jobs(), box.status) == ([], "paused")


def test_a_pickle_finds_the_job_and_asyncio_follows_it(box, config):
    job = pickle.loads(pickle.dumps(box.spawn(["cat"], name="a")))
    job.write("one")

    async def follow() -> tuple[bytes, int]:
        factory = await hutch.aio.SandboxFactory.open(config)
        twin = await (await factory.get("box")).job("a")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(twin.wait(), 0.05)
        await twin.write("two")
        await twin.close_input()
        chunks = await twin.logs(follow=True)
        return b"".join([chunk async for chunk in chunks]), await twin.wait()

    assert asyncio.run(follow()) == (b"onetwo", 0)


def test_the_command_line(box):
    script = "cat; echo $A; exit 3"
    assert run(HUTCH, "job", "start", "--name=a", "-e", "A=b", "box", "sh", "-c", script) == "a\n"
    run(HUTCH, "job", "write", "--close", "box", "a", input="in\n")
    assert run(HUTCH, "job", "logs", "-f", "box", "a") == "in\nb\n"
    assert run(HUTCH, "job", "logs", "--offset=3", "box", "a") == "b\n"
    assert run(HUTCH, "job", "wait", "box", "a") == "3\n"
    (listed,) = json.loads(run(HUTCH, "job", "ls", "--json", "box"))
    assert (listed["command"][2], listed["exit_code"], listed["log_end"]) == (script, 3, 5)

    name = run(HUTCH, "job", "start", "box", "sh", "-c", "sleep 1d # \udcff\x1b[2J").strip()
    run(HUTCH, "job", "kill", "-s", "TERM", "box", name)
    assert box.job(name).wait() == 143
    table = run(HUTCH, "job", "ls", "box")
    assert "exited (143)" in table
    assert "\x1b" not in table
    assert len(json.loads(run(HUTCH, "job", "ls", "--json", "box"))) == 2
    run(HUTCH, "job", "rm", "box", "a", name)
    assert box.jobs() == []


def test_the_command_line_says_what_the_log_has_lost(box):
    box.spawn(["echo", "0123456789"], name="a", log_limit=4).wait()
    shown = subprocess.run([HUTCH, "job", "logs", "box", "a"], capture_output=True, check=True)
    assert shown.stdout == b"789\n"
    assert b"7 bytes" in shown.stderr


def test_an_attach_that_fails_leaves_the_job_running(box, tmp_path, monkeypatch):
    def no_relay(source: int, sink: int) -> int:
        raise hutch.Error("too many processes")

    job = box.spawn("read word; echo $word")
    monkeypatch.setattr("hutch._native.spawn_relay", no_relay)
    with (tmp_path / "out").open("w") as out:
        with pytest.raises(hutch.Error, match="too many"):
            job.attach(stdout=out)
        with pytest.raises(hutch.Error, match="too many"):
            box.exec(["sleep", "3600"], stdout=out)
    job.write("alive\n")
    assert (job.wait(TIMEOUT), job.logs()) == (0, b"alive\n")
    eventually(lambda: "sleep 3600" not in commands_in(box))
