import hashlib
import subprocess
from pathlib import Path

import pytest

import hutch
from harness import HUTCH, TIMEOUT, output_of
from hutch import FileChange, Sandbox, SandboxFactory, SessionStore


@pytest.fixture
def job(factory: SandboxFactory) -> Sandbox:
    sandbox = factory.run("job", agent=True)
    assert sandbox is not None
    return sandbox


def test_a_removed_sandbox_attaches_nothing_to_its_successor(factory, job, tmp_path: Path) -> None:
    (tmp_path / "brief").write_text("private")
    assert factory.remove("job", purge=True)
    successor = factory.run("job", agent=True)
    with pytest.raises(hutch.NotFoundError):
        job.attach(tmp_path / "brief")
    assert output_of(successor, "ls upload") == ""


def test_a_workspace_lasts_until_it_is_purged(factory, job, tmp_path: Path) -> None:
    (tmp_path / "brief").write_text("attached")
    assert job.attach(tmp_path / "brief") == "/mnt/agents/upload/brief"
    output_of(job, "cp upload/brief copy")
    assert job.remove()
    sessions = SessionStore()
    [workspace] = sessions.workspaces()
    assert sessions.workspaces(workspace.session_id, "none") == [workspace]
    assert sessions.workspaces("none") == []
    assert (workspace.session_id, (workspace.path / "copy").read_text()) == ("job", "attached")
    sessions.download_file("job", "copy", tmp_path)
    assert (tmp_path / "copy").read_text() == "attached"
    assert factory.remove("job", purge=True)
    with pytest.raises(hutch.NotFoundError):
        sessions.remove_workspace("job")


def test_artifacts(job, tmp_path: Path) -> None:
    job.exec("printf first >report", shell=True)
    first = job.save_artifact("report")
    assert (first.name, first.version, first.size) == ("report", 1, 5)
    assert first.digest == "sha256:" + hashlib.sha256(b"first").hexdigest()
    second = job.save_artifact("/etc/hostname", "report")
    sessions = SessionStore()
    assert sessions.artifacts() == sessions.artifacts("job") == [first, second]
    assert sessions.get_artifact("job", "report", tmp_path, version=1) == first
    assert (tmp_path / "report").read_text() == "first"
    sessions.remove_artifact("job", "report")
    assert sessions.artifacts() == []


def test_memory_stores(factory, tmp_path: Path) -> None:
    (tmp_path / "seed").mkdir()
    (tmp_path / "seed/fact").write_text("old")
    sessions = SessionStore()
    sessions.create_memory_store("notes", tmp_path / "seed")
    with factory.run("job", memory_stores=["notes:rw"]) as job:
        job.write_file("/mnt/agents/memories/notes/fact", b"new")
    last = sessions.memory_history("notes")[-1]
    assert (last.number, last.session_id, last.concurrent_sessions) == (2, "job", [])
    assert last.changes == [FileChange("changed", "fact")]
    assert sessions.read_memory("notes", "fact") == b"new"
    assert sessions.read_memory("notes", "fact", revision=1) == b"old"
    assert [store.name for store in sessions.memory_stores()] == ["notes"]
    sessions.remove_memory_store("notes")
    assert sessions.memory_stores() == []


def test_a_fork_has_one_object(factory) -> None:
    fork = factory.run("source").fork("copy")
    assert factory.run("copy") is fork


def test_snapshots_forks_and_diff(job) -> None:
    job.write_file("/mnt/agents/file", b"early")
    snapshot = job.create_snapshot("early")
    output_of(job, "rm file; touch $(printf '/\\377')")
    assert job.diff("early") == [
        FileChange("deleted", "/mnt/agents/file"),
        FileChange("added", "/\udcff"),
    ]
    assert job.fork("now").diff() == [FileChange("added", "/\udcff")]
    assert job.fork("past", snapshot="early").read_file("/mnt/agents/file") == b"early"
    job.restore_snapshot("early")
    assert output_of(job, "cat file") == "early"
    assert job.snapshots() == [snapshot]
    job.remove_snapshot("early")
    with pytest.raises(hutch.NotFoundError):
        job.restore_snapshot("early")


def test_time_limits(job) -> None:
    with pytest.raises(ValueError, match="more than 0"):
        job.set_ttl(0)
    job.set_ttl(3600)
    job.set_ttl(None)
    job.set_idle_timeout(0.05)
    assert subprocess.check_output([HUTCH, "wait", "job"], timeout=TIMEOUT) == b"143\n"
