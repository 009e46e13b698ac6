"""hutch.aio has the whole API, waits without threads, and cleans up after a cancelled call."""

import ast
import asyncio
import contextlib
import gc
import inspect
import os
import pickle
import random
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from subprocess import PIPE, CalledProcessError

import pytest

import hutch
from harness import BUILD, TIMEOUT, eventually, needs_cgroups, python_command, require_setup, run
from hutch import Sandbox, SandboxConfig, SandboxFactory, aio
from hutch._handles import Handle
from hutch._threads import run_to_end

MIRRORED = [name for name in hutch.__all__ if getattr(hutch, name) is not getattr(aio, name)]
CLASSES = [name for name in MIRRORED if hasattr(getattr(aio, name), "from_sync")]


@pytest.fixture
def abox(box: Sandbox) -> aio.Sandbox:
    return aio.Sandbox.from_sync(box)


@pytest.fixture(autouse=True)
def no_garbage() -> None:
    """What earlier tests dropped would close its descriptors while these count them."""
    gc.collect()


def public_names(kind: type) -> set[str]:
    return {name for name in dir(kind) if not name.startswith("_")}


def sleepers(box: Sandbox) -> int:
    return sum(process.name == "sleep" for process in box.processes())


def descriptors() -> int:
    return len(list(Path("/proc/self/fd").iterdir()))


async def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.02)


async def cancel(*tasks: asyncio.Task) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks, timeout=TIMEOUT)
    assert all(task.cancelled() for task in tasks)


async def cancel_after(seconds: float, call: Awaitable[object]) -> None:
    """Blocks the loop, so the call may finish on its thread and still be cancelled."""
    task = asyncio.ensure_future(call)
    await asyncio.sleep(0)
    time.sleep(seconds)
    await cancel(task)


def test_it_has_every_name() -> None:
    assert aio.__all__ == hutch.__all__
    assert {"Sandbox", "SandboxFactory", "ImageStore", "VaultStore"} <= set(CLASSES)
    for name in hutch.__all__:
        blocking = getattr(hutch, name)
        if inspect.isfunction(blocking):
            assert inspect.iscoroutinefunction(getattr(aio, name)), name
        elif name not in MIRRORED and not issubclass(blocking, Exception):
            # A class with methods of its own that is not mirrored would block the loop.
            methods = [each for each in vars(blocking).values() if inspect.isfunction(each)]
            assert not any("_native" in each.__code__.co_names for each in methods), name


def test_every_handle_is_exported() -> None:
    def leaves(kind: type) -> list[type]:
        below = [each for each in kind.__subclasses__() if each.__module__.startswith("hutch._")]
        return [leaf for each in below for leaf in leaves(each)] or [kind]

    assert {kind.__name__ for kind in leaves(Handle)} - {"Named"} <= set(CLASSES)


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_and_its_stub_have_every_member(name: str) -> None:
    blocking, twin = getattr(hutch, name), getattr(aio, name)
    assert public_names(twin) - {"from_sync"} == public_names(blocking)
    stub = ast.parse((BUILD / "python/hutch/aio.pyi").read_text())
    (declared,) = (node for node in stub.body if getattr(node, "name", "") == name)
    is_async = {node.name: isinstance(node, ast.AsyncFunctionDef) for node in declared.body[1:]}
    for member in public_names(blocking):
        is_method = callable(getattr(blocking, member))
        assert inspect.iscoroutinefunction(getattr(twin, member)) == is_method == is_async[member]
    assert hasattr(blocking, "__exit__") == hasattr(twin, "__aexit__") == ("__aexit__" in is_async)


@pytest.mark.full
def test_mypy_knows_the_types(tmp_path: Path) -> None:
    require_setup(Path("/usr/bin/mypy").exists(), "mypy is not installed")
    (tmp_path / "program.py").write_text(
        "from hutch import aio\n"
        "async def main() -> bytes:\n"
        "    factory = await aio.SandboxFactory.open(aio.SandboxConfig())\n"
        "    async with await factory.run('a', check=True) as box:\n"
        "        text: str = (await box.run('ls')).stdout\n"
        "        number: int = (await box.run('ls')).stdout  # type: ignore[assignment]\n"
        "        box.run('ls').stdout  # type: ignore[attr-defined]\n"
        "        status: int = await (await box.exec(['ls'])).wait()\n"
        "        async for chunk in await (await box.fork('b')).logs(follow=True):\n"
        "            return chunk\n"
        "    return box.sync.logs()\n"
        "from hutch.cluster.aio import ClusterFactory\n"
        "async def on_a_cluster(factory: ClusterFactory) -> str:\n"
        "    await factory.vaults.remove('vault')\n"
        "    async with await factory.run('a', check=True) as box:\n"
        "        job: aio.Job = await box.spawn('ls')\n"
        "        box.move().real  # type: ignore[attr-defined]\n"
        "        return box.node_id\n"
    )
    environment = {**os.environ, "MYPYPATH": str(BUILD / "python")}
    # Ray is installed for another Python.
    (tmp_path / "mypy.ini").write_text("[mypy]\n[mypy-ray.*]\nignore_missing_imports = True\n")
    run(sys.executable, "-m", "mypy", "--strict", "program.py", cwd=tmp_path, env=environment)


@needs_cgroups
def test_a_session(config: SandboxConfig) -> None:
    async def main() -> None:
        async with await aio.SandboxFactory.open(config) as factory:
            box = await factory.run("one", check=True)
            assert (box.session_id, box.status) == ("one", "running")
            assert await factory.list() == [box] == [await factory.get("one")]
            await box.write_file("file", "text")
            async with await box.fork("two") as fork:
                assert (await fork.run("cat file")).stdout == "text"
            with pytest.raises(CalledProcessError):
                await box.run("exit 3", check=True)
            with pytest.raises(aio.NotFoundError):
                await box.read_file("absent")
            with pytest.raises(TypeError):
                await box.run()
            process = await box.exec(["tr", "a", "b"], stdin=PIPE)
            assert await process.communicate(b"aa") == (b"bb", None)
            with pytest.raises(TypeError, match="bytes"):
                await box.exec(["true"], universal_newlines=True)
        assert await factory.list(all=True) == []
        assert await aio.VolumeStore().list() == []

    asyncio.run(main())


def test_callbacks_run_on_the_loop_and_may_be_coroutines(abox: aio.Sandbox, tmp_path: Path) -> None:
    (tmp_path / "file").write_bytes(b"12345")
    seen = []

    async def progress(count: int) -> None:
        await asyncio.sleep(0)
        seen.append((count, threading.current_thread()))

    async def main() -> None:
        assert await abox.upload_file(tmp_path / "file", "/a", progress=progress)
        with pytest.raises(ZeroDivisionError):
            await abox.upload_file(tmp_path / "file", "/b", progress=lambda _: 1 / 0)
        called = asyncio.Event()

        async def stall(_: int) -> None:
            called.set()
            await asyncio.Event().wait()

        copy = asyncio.create_task(abox.upload_file(tmp_path / "file", "/c", progress=stall))
        await called.wait()
        await cancel(copy)

    asyncio.run(main())
    assert seen[-1] == (5, threading.main_thread())


def test_many_commands_share_few_threads_and_die_when_cancelled(box: Sandbox) -> None:
    abox = aio.Sandbox.from_sync(box)

    async def main() -> None:
        threads, open_before = threading.active_count(), descriptors()
        commands = [asyncio.create_task(abox.run(["sleep", "3600"])) for _ in range(100)]
        await until(lambda: sleepers(box) == len(commands))
        assert (await abox.run("echo served")).stdout == "served\n"
        await cancel(*commands)
        assert threading.active_count() - threads < len(commands) / 2
        assert descriptors() == open_before

    asyncio.run(main())
    eventually(lambda: sleepers(box) == 0)


@pytest.mark.parametrize(
    "call",
    ["box.run('sleep 3600', input=bytes(1 << 19))", "exec_and_wait()"],
    ids=["run", "exec"],
)
def test_200_commands_fit_the_default_limit_on_descriptors(box: Sandbox, call: str) -> None:
    program = f"""
        import asyncio, pickle, resource
        from subprocess import PIPE
        from hutch import aio
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
        box = aio.Sandbox.from_sync(pickle.loads({pickle.dumps(box)!r}))
        async def exec_and_wait():
            process = await box.exec(["sleep", "3600"], stdin=PIPE, stderr=PIPE)
            await asyncio.gather(process.wait(), process.wait())
            process.stdin.close()
            return process
        async def main():
            commands = asyncio.gather(*({call} for _ in range(200)))
            while [each.name for each in await box.processes()].count("sleep") < 200:
                assert not (await asyncio.wait([commands], timeout=0.1))[0], commands.result()
            await box.run(["killall", "sleep"], check=True)
            print({{each.returncode for each in await commands}})
        asyncio.run(main())
    """
    assert run(*python_command(program)) == "{143}\n"


def test_stuck_calls_starve_no_others(factory: SandboxFactory, abox: aio.Sandbox) -> None:
    stuck = aio.Sandbox.from_sync(factory.run("stuck", check=True))
    supervisor = stuck.sync.inspect()["state"]["supervisor_pid"]

    async def main() -> None:
        calls = [asyncio.create_task(abox.wait()) for _ in range(40)]
        os.kill(supervisor, signal.SIGSTOP)
        try:
            calls += [asyncio.create_task(stuck.run(["sleep", "3600"])) for _ in range(12)]
            await asyncio.sleep(0)
            assert (await asyncio.wait_for(abox.run("echo served"), TIMEOUT)).stdout == "served\n"
            await abox.write_file("file", "")
        finally:
            os.kill(supervisor, signal.SIGCONT)
        await cancel(*calls)

    asyncio.run(main())


def test_a_call_cancelled_at_any_point_leaves_nothing(
    factory: SandboxFactory, box: Sandbox
) -> None:
    afactory, abox = aio.SandboxFactory.from_sync(factory), aio.Sandbox.from_sync(box)
    shell = aio.Shell.from_sync(box.shell())
    calls = [
        lambda: abox.spawn("sleep 3600 & sleep 3600"),
        lambda: shell.run("sleep 3600 & sleep 3600"),
        lambda: afactory.run("new"),
        lambda: afactory.create("new"),
        lambda: afactory.run("box"),
        lambda: abox.fork("new"),
        lambda: abox.run("sleep 3600 & sleep 3600"),
        lambda: abox.exec(["sleep", "3600"], stdin=PIPE),
        lambda: abox.exec_async(["sleep", "3600"], stderr=PIPE),
    ]
    chance = random.Random(21)

    async def main() -> None:
        open_before = descriptors()
        for call in calls * 4:
            await cancel_after(chance.choice([0, 0.001, 0.01, 0.2]) * chance.random(), call())
            assert (factory.list(all=True), box.jobs()) == ([box], [])
            await until(lambda: sleepers(box) == 0 and descriptors() == open_before)

    asyncio.run(main())


@pytest.mark.parametrize("find", ["run", "create", "get"])
def test_a_cancelled_run_spares_a_sandbox_that_another_process_found(
    factory: SandboxFactory, find: str
) -> None:
    program = f"import pickle; assert pickle.loads({pickle.dumps(factory)!r}).{find}('shared')"

    async def main() -> None:
        first = asyncio.create_task(aio.SandboxFactory.from_sync(factory).run("shared"))
        await asyncio.sleep(0)
        eventually(factory.list)
        run(*python_command(program))
        await cancel(first)

    asyncio.run(main())
    assert [each.status for each in factory.list()] == ["running"]


def test_a_sandbox_that_is_being_discarded_is_not_found(
    factory: SandboxFactory, box: Sandbox, store: Path
) -> None:
    (store / "sandboxes" / box.container_id / "claim").symlink_to("discarded")
    assert factory.get("box") is None
    second = factory.run("box", check=True)
    assert factory.list(all=True) == [second] != [box]


def test_repeated_cancellations_take_no_memory() -> None:
    """As anyio makes them, at every turn of the loop."""
    released = threading.Event()

    async def main() -> None:
        task = asyncio.create_task(run_to_end(released.wait))
        await asyncio.sleep(0)
        for _ in range(1000):
            task.cancel()
            await asyncio.sleep(0)
        events = sum(isinstance(each, asyncio.Event) for each in gc.get_objects())
        released.set()
        await cancel(task)
        assert events < 10

    asyncio.run(main())


@needs_cgroups
def test_a_cancelled_fork_leaves_no_workspace(factory: SandboxFactory) -> None:
    async def main() -> None:
        source = aio.Sandbox.from_sync(factory.run("source", agent=True, check=True))
        fork = asyncio.create_task(source.fork("fork"))
        await asyncio.sleep(0)
        eventually(lambda: len(factory.list()) == 2)
        await cancel(fork)

    asyncio.run(main())
    assert [each.session_id for each in hutch.SessionStore().workspaces()] == ["source"]


def test_cancelling_the_end_of_a_block_still_removes_the_sandbox(factory: SandboxFactory) -> None:
    stubborn = ["sh", "-c", "trap '' TERM; sleep 3600"]
    box = factory.run("box", command=stubborn, stop_timeout=0.5, check=True)

    async def use() -> None:
        async with aio.Sandbox.from_sync(box):
            pass

    asyncio.run(cancel_after(0, use()))
    assert factory.list(all=True) == []


def test_a_stream_survives_a_cancelled_wait(factory: SandboxFactory) -> None:
    script = "until [ -e go ]; do sleep 0.05; done; echo line"
    box = aio.Sandbox.from_sync(factory.run("box", command=["sh", "-c", script], check=True))

    async def main() -> None:
        async with contextlib.aclosing(await box.logs(follow=True)) as chunks:
            await cancel_after(0.15, anext(chunks))
            await box.write_file("go", "")
            await box.wait()
            await cancel_after(0.15, anext(chunks))
            assert [chunk async for chunk in chunks] == [b"line\n"]
        async with await aio.events(since=time.time(), follow=True) as events:
            await cancel_after(0.15, anext(events))
            await box.remove()
            assert (await anext(events)).action == "destroy"

    asyncio.run(main())


def test_jobs_are_followed_without_threads(abox: aio.Sandbox) -> None:
    async def main() -> None:
        job = await abox.spawn(["cat"], name="echo")
        assert [(type(each), each.name) for each in await abox.jobs()] == [(aio.Job, "echo")]
        threads = threading.active_count()
        streams = [await job.logs(follow=True) for _ in range(40)]
        reads = [asyncio.create_task(anext(stream)) for stream in streams]
        waits = [asyncio.create_task(job.wait()) for _ in streams]
        await asyncio.sleep(0)
        with pytest.raises(RuntimeError, match="another task"):
            await streams[0].close()
        await cancel(reads.pop(0), waits.pop())
        await job.write("text")
        assert set(await asyncio.gather(*reads, anext(streams[0]))) == {b"text"}
        await job.close_input()
        assert set(await asyncio.gather(*waits)) == {0}
        assert [await anext(stream, None) for stream in streams] == [None] * len(streams)
        assert threading.active_count() - threads < len(streams) / 2

    asyncio.run(main())


def test_a_program_may_end_with_calls_pending_and_fork(box: Sandbox) -> None:
    program = f"""
        import asyncio, os, pickle
        from hutch import aio
        box = aio.Sandbox.from_sync(pickle.loads({pickle.dumps(box)!r}))
        async def main():
            calls = box.wait_for_port(80, 3600), box.run(["sleep", "3600"])
            tasks = [asyncio.create_task(call) for call in calls]
            print((await box.run("echo $((1 + 1))")).stdout, end="", flush=True)
        asyncio.run(main())
        if os.fork() == 0:
            asyncio.run(main())
        else:
            os.wait()
    """
    assert run(*python_command(program)) == "2\n2\n"
    eventually(lambda: sleepers(box) == 0)
