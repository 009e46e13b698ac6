"""A client that is killed at any point leaves nothing that cannot be listed and removed."""

import pickle
import random
import subprocess
from pathlib import Path

import pytest

from harness import eventually, python_command
from hutch import Sandbox

# For each line of input, it forks a client and kills it that long after it began that call. Forking
# spares each client the start of Python, so the kills land inside the calls.
KILLER = """
    import os, pickle, random, signal, time

    def calls(box):
        return [
            lambda: box.spawn("sleep 3600 & sleep 3600"),
            lambda: box.spawn(["cat"], tty=True).write("text\\n"),
            lambda: next(box.spawn("echo; sleep 3600").logs(follow=True)),
            lambda: box.spawn(["true"]).wait(),
            lambda: box.spawn(["sleep", "3600"]).remove(),
            lambda: box.shell("one").run("cd /; sleep 3600 &"),
            lambda: box.shell("one").run("sleep 3600"),
            lambda: box.shell("two").remove(),
            lambda: box.run("sleep 3600 & sleep 3600"),
            lambda: box.publish(80),
            lambda: (box.publish(81), box.unpublish(81)),
        ]

    box = pickle.loads(bytes.fromhex(sys.argv[1]))
    box.status
    for line in sys.stdin:
        call = random.Random(line).choice(calls(box))
        began, begin = os.pipe()
        if (client := os.fork()) == 0:
            os.write(begin, b"!")
            call()
            time.sleep(3600)
        os.read(began, 1)
        time.sleep(float(line))
        os.kill(client, signal.SIGKILL)
        print(os.waitstatus_to_exitcode(os.waitpid(client, 0)[1]), flush=True)
        os.close(began)
        os.close(begin)
"""


def listening_on_host() -> set[int]:
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    return {int(row[1].partition(":")[2], 16) for row in rows if row[3] == "0A"}


def remove_what_is_listed(box: Sandbox) -> set[str]:
    found = set()
    for job in box.jobs():
        job.remove()
        found.add("job")
    for shell in box.shells():
        assert shell.run("echo usable").stdout == "usable\n"
        shell.remove()
        found.add("shell")
    for port in box.ports():
        box.unpublish(port.guest)
        found.add("port")
    return found


@pytest.mark.parametrize("kills", [120, pytest.param(2000, marks=pytest.mark.full)])
def test_all_that_is_left_can_be_listed_and_removed(box: Sandbox, kills: int) -> None:
    chance = random.Random(kills)
    processes, ports = len(box.processes()), listening_on_host()
    found = set()

    def is_clean() -> bool:
        # A request that was sent just before the kill may be served after this listing.
        found.update(remove_what_is_listed(box))
        return len(box.processes()) == processes and listening_on_host() == ports

    command = [*python_command(KILLER), pickle.dumps(box).hex()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as killer:
        for count in range(1, kills + 1):
            # From 50 microseconds to 50 milliseconds, to suit a fast machine and a slow one.
            print(0.05 * 1000 ** -chance.random(), file=killer.stdin, flush=True)
            assert killer.stdout.readline() == "-9\n"
            # Some clients meet what an earlier one left.
            if count % 4 == 0:
                eventually(is_clean)
    assert found == {"job", "shell", "port"}
    assert (box.jobs(), box.shells(), box.ports()) == ([], [], [])
