"""Measures the toolkit's calls from one Python process, so that no program's start is counted.

toolkit_client.py STORE IMAGE_STORE ROUNDS   prints lines of WORK, SIDE and a number, with tabs
"""

import asyncio
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hutch import Sandbox, SandboxConfig, SandboxFactory, aio

RUNS_IN_A_TURN = 10
CONCURRENT_COMMANDS = 200


def record(work: str, side: str, number: float) -> None:
    print(work, side, number, sep="\t")


def time_once(work: str, side: str, command: Callable[[], int]) -> None:
    started = time.perf_counter()
    status = command()
    record(work, side, (time.perf_counter() - started) * 1000)
    if status != 0:
        sys.exit(f"{side} ended with {status}")


def exec_true(sandbox: Sandbox) -> int:
    return sandbox.exec(["true"]).wait()


def round_of_shell(sandbox: Sandbox) -> None:
    shell = sandbox.shell()
    sides: dict[str, Callable[[], int]] = {
        "exec true": lambda: exec_true(sandbox),
        "hutch, the builtin true": lambda: shell.run("true").returncode,
        "hutch, the program true": lambda: shell.run("/bin/true").returncode,
    }
    for side, command in sides.items():
        for _ in range(RUNS_IN_A_TURN):
            time_once("shell", side, command)


def round_of_waking(awake: Sandbox, sleeper: Sandbox) -> None:
    # A command is slower on a machine that has been idle, so both sides follow the same pause.
    for side, sandbox in (("exec true", awake), ("hutch, exec true asleep", sleeper)):
        for _ in range(RUNS_IN_A_TURN // 2):
            exec_true(sleeper)
            while not sleeper.asleep:
                time.sleep(0.05)
            # Its memory is being reclaimed.
            time.sleep(0.1)
            time_once("wake", side, partial(exec_true, sandbox))


async def count_threads(sandbox: aio.Sandbox) -> None:
    """The commands end only when all have started, so they do run at once."""
    gate = await sandbox.exec("exec 3>gate; flock 3; echo; exec sleep infinity", shell=True)
    assert gate.stdout
    await gate.stdout.readline()
    wait_at_gate = ["flock", "--shared", "gate", "true"]
    waiters = [sandbox.run(wait_at_gate, check=True) for _ in range(CONCURRENT_COMMANDS)]
    commands = asyncio.gather(*waiters)
    most = 0
    while not commands.done():
        most = max(most, len(list(Path("/proc/self/task").iterdir())))
        if [each.name for each in sandbox.sync.processes()].count("flock") == len(waiters):
            gate.kill()
        await asyncio.wait([commands], timeout=0.05)
    await commands
    await gate.communicate()
    record("threads", "hutch.aio", most)


def main(store: str, image_store: str, rounds: int) -> None:
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    config = SandboxConfig("hutch:base", root=store, image_stores=[image_store], stop_timeout=0)
    with SandboxFactory.open(config) as factory:
        awake = factory.run("awake", check=True)
        sleeper = factory.run("sleeper", idle_action="pause", idle_timeout=0.1, check=True)
        for _ in range(rounds):
            round_of_shell(awake)
            round_of_waking(awake, sleeper)
        asyncio.run(count_threads(aio.Sandbox.from_sync(awake)))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
