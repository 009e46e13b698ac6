"""Sandboxes, factories and what is in a sandbox are pickled as references."""

import asyncio
import dataclasses
import pickle
from pathlib import Path

import pytest

import hutch
from harness import needs_cgroups, python_command, run
from hutch import NotFoundError, Sandbox, SandboxConfig, SandboxFactory, aio

SECRET = "hunter2-in-the-config"


def copy_of(thing):
    return pickle.loads(pickle.dumps(thing))


def printed_elsewhere(thing: object, expression: str) -> str:
    """By a process with another directory and another default store."""
    program = f"import pickle; it = pickle.loads({pickle.dumps(thing)!r}); print({expression})"
    return run(*python_command(program), cwd="/", env={"HUTCH_ROOT": "/nonexistent"}).strip()


@needs_cgroups
def test_another_process_uses_a_sandbox(box: Sandbox) -> None:
    box.write_file("file", "text")
    assert printed_elsewhere(box, "it.session_id, it.run('cat file').stdout") == "box text"
    fork = copy_of(copy_of(box).fork("fork"))
    assert (fork.session_id, fork.read_file("file"), fork.remove()) == ("fork", b"text", True)


def test_a_pickle_means_one_sandbox_and_not_its_name(factory: SandboxFactory, box: Sandbox) -> None:
    pickled = pickle.dumps(box)
    box.remove()
    factory.run("box", check=True)
    stale = copy_of(pickle.loads(pickled))
    assert repr(stale) == repr(box)
    with pytest.raises(NotFoundError):
        stale.run("true")
    assert stale.remove() is False
    assert factory.get("box").status == "running"


def test_a_missing_store_is_not_created(factory: SandboxFactory, tmp_path: Path) -> None:
    root = tmp_path / "other"
    pickled = pickle.dumps(factory.create("box", root=root, check=True))
    assert pickle.loads(pickled).status == "created"
    hutch.reset(root)
    with pytest.raises(NotFoundError, match="lacks"):
        pickle.loads(pickled).start()
    assert not root.exists()


def test_a_factory_keeps_its_config_out_of_the_pickle(config: SandboxConfig, store: Path) -> None:
    secrets = {"environment": {"TOKEN": SECRET}, "health_cmd": f"true {SECRET}"}
    factory = SandboxFactory.open(dataclasses.replace(config, labels={"a": "é"}, **secrets))
    assert printed_elsewhere(factory, "it.run('new').run('echo $TOKEN').stdout") == SECRET
    assert copy_of(copy_of(factory)).config == dataclasses.replace(factory.config, root=store)
    for thing in (factory, factory.get("new"), aio.SandboxFactory.from_sync(factory)):
        assert SECRET.encode() not in pickle.dumps(thing)
    (kept,) = (file for file in (store / "configs").iterdir() if file.name != "salt")
    assert kept.stat().st_mode & 0o077 == 0

    pickled = pickle.dumps(factory)
    hutch.prune_store()
    assert not kept.exists()
    with pytest.raises(NotFoundError, match="pruned"):
        pickle.loads(pickled).run("other", check=True)


def test_a_copy_of_a_factory_removes_only_its_own(factory: SandboxFactory, box: Sandbox) -> None:
    with copy_of(factory) as copy:
        copy.run("new", check=True)
        assert copy.get("box").container_id == box.container_id
    assert factory.list(all=True) == [box]


def test_an_awaitable_sandbox_stays_one(box: Sandbox) -> None:
    copy = copy_of(aio.Sandbox.from_sync(box))
    assert type(copy) is aio.Sandbox
    assert asyncio.run(copy.run("echo hi")).stdout == "hi\n"


def test_another_process_uses_a_job(box: Sandbox) -> None:
    job = box.spawn("read line; echo $line $TOKEN", env={"TOKEN": SECRET})
    assert SECRET.encode() not in pickle.dumps(job)
    assert printed_elsewhere(job, "it.write('got\\n'), it.wait()") == "None 0"
    assert job.logs() == f"got {SECRET}\n".encode()
    pickled = pickle.dumps(job)
    job.remove()
    stale = pickle.loads(pickled)
    with pytest.raises(NotFoundError):
        stale.logs()


def test_a_shell_keeps_its_variables_out_of_the_pickle(box: Sandbox) -> None:
    shell = box.shell(env={"TOKEN": SECRET})
    shell.run("count=1")
    for thing in (shell, box.shell(), copy_of(shell)):
        assert SECRET.encode() not in pickle.dumps(thing)
    assert printed_elsewhere(shell, "it.run('echo $TOKEN $count').stdout") == f"{SECRET} 1"
    copy = copy_of(copy_of(shell))
    shell.remove()
    assert copy.run("echo $TOKEN $count").stdout == f"{SECRET}\n"


def test_a_shells_variables_last_just_as_long_as_its_sandbox(box: Sandbox, store: Path) -> None:
    pickled = pickle.dumps(box.shell(env={"TOKEN": SECRET}))
    hutch.prune_store()
    assert pickle.loads(pickled).run("echo $TOKEN").stdout == f"{SECRET}\n"
    (kept,) = (file for file in store.glob("**/configs/*") if file.name != "salt")
    assert (kept.stat().st_mode | kept.parent.stat().st_mode) & 0o077 == 0
    box.remove()
    assert list(store.glob("**/configs/*")) == []
