"""Kills a worker process, a node and a driver, while other sandboxes are in use."""

import io
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest

import hutch
from harness import TIMEOUT, eventually, output_of
from hutch.cluster import NodeLostError
from hutch.cluster._agent import _REPEATABLE
from hutch.cluster._fleet import _IDLE_TIME
from hutch.cluster._forwarding import Unpickler
from hutch.cluster._peer import Peer, new_id
from hutch.cluster._records import Image
from ray_cluster import ONE, TWO, driver_command, reserved

ROUNDS = [1, pytest.param(5, marks=pytest.mark.full)]


@contextmanager
def load(factory, where, tolerated: tuple[str, ...] = ()) -> Iterator[None]:
    """Two threads make, use and remove sandboxes. Only errors with those codes are tolerated."""
    stop = threading.Event()

    def churn(name: str) -> int:
        rounds = 0
        while not stop.wait(0.05) or not rounds:
            try:
                with factory.run(name, check=True, cpus=0.1, label_selector=where) as box:
                    assert box.run(["echo", name]).stdout == f"{name}\n"
                rounds += 1
            except hutch.Error as error:
                if error.code not in tolerated:
                    raise
        factory.remove(name)
        return rounds

    with ThreadPoolExecutor() as pool:
        threads = [pool.submit(churn, f"load-{n}") for n in range(2)]
        try:
            yield
        finally:
            stop.set()
        assert all(thread.result(TIMEOUT) for thread in threads)


def kill_actor(node, title: str) -> None:
    [pid] = node.processes(f"ray::{title}")
    os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("rounds", ROUNDS)
def test_a_sandbox_is_found_again_when_its_agent_dies(cluster, factory, rounds) -> None:
    box = factory.run("box", check=True, cpus=1, remove_on_exit=True, label_selector=ONE)
    started = box.inspect()["state"]
    with (
        load(factory, ONE, ("interrupted", "not_found", "not_running")),
        ThreadPoolExecutor() as pool,
    ):
        waiting = pool.submit(box.wait, 10 * TIMEOUT)
        for number in range(1, rounds + 1):
            running = pool.submit(box.run, "echo once >>count; sleep 1h", timeout=2 * TIMEOUT)
            process = box.exec(["sleep", "1h"])
            eventually(lambda n=number: box.run("cat count").stdout == "once\n" * n)
            kill_actor(cluster.workers[0], "Agent")
            assert box.status == "running"
            for lost in (running.result, process.wait):
                with pytest.raises(hutch.Error, match="restarted"):
                    lost(TIMEOUT)
            assert box.read_file("count", wait=0) == b"once\n" * number
        assert box.inspect()["state"] == started
        box.kill()
        assert waiting.result(TIMEOUT) == 137
    eventually(lambda: [bundle["CPU"] for bundle in reserved()] == [1])


@pytest.mark.parametrize("rounds", ROUNDS)
def test_the_directory_learns_all_again(cluster, factory, rounds) -> None:
    boxes = [factory.run(name, check=True, cpus=1.5) for name in "ab"]
    with load(factory, {}, ("interrupted",)):
        for _ in range(rounds):
            kill_actor(cluster.head, "Directory")
            assert [factory.get(name) for name in "ab"] == boxes
    eventually(lambda: [bundle["CPU"] for bundle in reserved()] == [1.5, 1.5])
    assert boxes[0].remove()
    eventually(lambda: len(reserved()) == 1)


def test_a_read_that_ray_repeats_runs_again_and_a_change_does_not(box) -> None:
    job, agent = box.spawn("echo text", name="job"), box._reference.agent
    job.wait()

    def twice(named, name: str, *arguments) -> object:
        request = agent._encode(
            new_id(), "invoke", [box.container_id, named, name, arguments, {}, set()]
        )
        agent._send(request).result(TIMEOUT)
        return Unpickler(agent, box, io.BytesIO(agent._send(request).result(TIMEOUT))).load().value

    assert twice(None, "job", "job")[0].name == "job"
    assert twice(job._local, "read_logs")[0].data == b"text\n"
    assert twice(None, "shells")[0] == []
    assert twice(None, "make_directory", "/made").code == "interrupted"


def test_each_call_is_known_to_be_repeatable_or_not() -> None:
    changes = """attach change_network click close_input create_snapshot double_click drag fork
        interrupt kernel key key_down key_up kill make_directory mouse_down mouse_up move_file
        move_mouse pause prepare_exec publish remove remove_artifact remove_file remove_snapshot
        remove_workspace rename resize_exec restart restore_snapshot run save_artifact scroll
        set_clipboard set_idle_timeout set_ttl shell shut_down spawn start stop triple_click type
        unpause unpublish update write write_file"""
    streams_and_copies = """attach_streams copy_in copy_out copy_tar_in copy_tar_out download_file
        exec exec_async export_rootfs get_artifact start_attached start_exec upload_file"""
    calls = {
        name
        for kind in (hutch.Sandbox, hutch.Job, hutch.Shell, hutch.Kernel, hutch.SessionStore)
        for name in dir(kind)
        if callable(getattr(kind, name)) and not name.startswith("_") and "memory" not in name
    }
    assert calls ^ _REPEATABLE == {*changes.split(), *streams_and_copies.split()}


@pytest.mark.parametrize("directory_dies", [False, True])
def test_a_vault_that_is_set_again_reaches_its_sandboxes(cluster, factory, directory_dies) -> None:
    factory.vaults.set("team", "KEY", "sk-secret-1", hosts=["a.test"])
    box = factory.run("box", check=True, vaults=["team"])
    box.stop(0)
    factory.vaults.remove("team")
    with pytest.raises(hutch.NotFoundError, match="no vault"):
        box.start()
    if directory_dies:
        kill_actor(cluster.head, "Directory")
    factory.vaults.set("team", "KEY", "sk-secret-2", hosts=["a.test"])
    box.start()
    assert output_of(box, "echo $KEY").split() == [factory.vaults.list()[0].placeholder]
    factory.vaults.remove("team")


def half_move(factory, box, target) -> None:
    """Does what a directory does first. The sandbox is then on both nodes."""
    # This gives the target an agent.
    factory.run("first", check=True, agent=False, label_selector={"name": target.name}).__exit__()
    source, id = box._reference.agent, box.container_id
    source.ask("begin_move", id)
    arguments = source, Image.of(factory.config), box.session_id, "send_sandbox", [id]
    Peer(source.namespace, target.id).ask("adopt", *arguments)


def test_the_next_directory_finishes_a_move_or_calls_it_off(cluster, factory) -> None:
    # One goes each way, so the order in which the nodes are asked cannot decide.
    boxes = [
        factory.create(name, check=True, agent=True, label_selector=where)
        for name, where in (("a", ONE), ("b", TWO), ("unsent", ONE))
    ]
    for box in boxes:
        box.write_file("note", box.session_id)
    one, two = cluster.workers
    half_move(factory, boxes[0], two)
    half_move(factory, boxes[1], one)
    boxes[2]._reference.agent.ask("begin_move", boxes[2].container_id)
    kill_actor(cluster.head, "Directory")
    assert [factory.get(box.session_id).node_id for box in boxes] == [two.id, one.id, one.id]
    assert [box.read_file("note") for box in boxes] == [b"a", b"b", b"unsent"]
    assert [each.session_id for each in factory.sessions.workspaces()] == ["a", "b", "unsent"]
    eventually(lambda: len(reserved()) == 3)


def test_a_move_outlasts_the_agents(cluster, factory, tmp_path) -> None:
    factory.run("ballast", check=True, cpus=2, label_selector=TWO)
    box = factory.create("box", check=True, agent=True, cpus=1)
    box.write_file("note", "text")
    half_move(factory, box, cluster.workers[1])
    for node in cluster.workers:
        kill_actor(node, "Agent")
    for write in (
        lambda: box.write_file("note", "lost"),
        lambda: factory.sessions.attach("box", tmp_path),
    ):
        with pytest.raises(hutch.Error, match="is moving"):
            write()
    factory.remove("ballast")
    # The target has a copy already, as it does when Ray repeats the call that made that.
    box.move()
    assert (box.node_id, box.read_file("note")) == (cluster.workers[1].id, b"text")
    assert len(factory.sessions.workspaces()) == len(reserved()) == 1


def test_one_that_goes_while_it_waits_to_move_returns_its_reservation(factory) -> None:
    ballast = factory.run("ballast", check=True, cpus=2, label_selector=TWO)
    box = factory.create("box", check=True, cpus=1)
    with ThreadPoolExecutor() as pool:
        moving = pool.submit(box.move)
        eventually(lambda: len(reserved()) == 3)
        # As the death of its owner does.
        box._reference.agent.ask("discard", box.container_id, False)
        ballast.remove()
        with pytest.raises(hutch.NotFoundError):
            moving.result(TIMEOUT)
    eventually(lambda: not reserved())


def test_an_old_workspace_does_not_displace_a_sandbox(cluster, config, factory) -> None:
    boxes = []
    for node, other in (cluster.workers, cluster.workers[::-1]):
        boxes.append(factory.run(node.name, check=True, label_selector={"name": node.name}))
        # A node that has come back with its disk may have such a one.
        local = hutch.SandboxFactory.open(replace(config, root=other.store_of()))
        local.create(node.name, check=True, agent=True).remove()
    kill_actor(cluster.head, "Directory")
    assert [factory.get(box.session_id) for box in boxes] == boxes


def test_a_dead_driver_leaves_only_what_was_to_stay(factory, busybox_store) -> None:
    program = f"""
        config = hutch.SandboxConfig("hutch:busybox", image_stores=[{str(busybox_store)!r}])
        factory = hutch.cluster.ClusterFactory.open(config, queue_timeout=None)
        factory.run("tied", check=True, cpus=0.5, remove_on_exit=True).fork("its fork")
        stays = factory.run("stays", check=True, cpus=0.25, label_selector={ONE})
        factory.run("timed", check=True, cpus=0.25).set_ttl(10)
        import threading
        threading.Thread(target=stays.run, args=[["sleep", "1h"]]).start()
        print("ready", flush=True)
        factory.run("queued", check=True, cpus=2, label_selector={ONE})
    """
    with (
        load(factory, {}),
        subprocess.Popen(driver_command(program), stdout=subprocess.PIPE) as driver,
    ):
        try:
            assert driver.stdout.readline() == b"ready\n"
            stays = factory.get("stays")
            eventually(lambda: any(bundle.get("CPU") == 2 for bundle in reserved()))
            eventually(lambda: "sleep" in output_of(stays, "ps -o comm"))
            assert factory.get("tied").status == "running"
        finally:
            driver.kill()
        eventually(lambda: not any(map(factory.get, ("tied", "its fork", "timed"))))
    eventually(lambda: [bundle["CPU"] for bundle in reserved()] == [0.25])
    assert factory.list(all=True) == [stays]
    eventually(lambda: "sleep" not in output_of(stays, "ps -o comm"))


def test_only_its_own_sandboxes_die_with_a_node(cluster, config, factory, box) -> None:
    node = cluster.workers[1]
    lost = factory.run("a", check=True, agent=True, cpus=1, label_selector=TWO)
    left = factory.run("b", check=True, cpus=1, label_selector=TWO)
    lost.write_file("note", "the only copy")
    left.write_file("note", "text")
    factory.vaults.set("revoked", "KEY", "sk-secret-1", hosts=["a.test"])
    factory.run("user", check=True, vaults=["revoked"], label_selector=TWO)
    process = lost.exec(["sleep", "1h"])
    try:
        with load(factory, ONE), ThreadPoolExecutor() as pool:
            waiting = pool.submit(lost.wait)
            node.kill()
            calls = [waiting.result, process.wait, lambda _: lost.status, lambda _: lost.fork("c")]
            for call in [*calls, lambda _: lost.exec(["true"])]:
                with pytest.raises(NodeLostError, match="has left the cluster"):
                    call(TIMEOUT)
            assert (factory.get("a"), box.status) == (None, "running")
            again = factory.run("a", check=True)
            assert again.node_id == box.node_id
        eventually(lambda: len(reserved()) == 2)
        factory.vaults.remove("revoked")
    finally:
        node.kill()
        cluster.start_worker(node)
        node.await_start()

    # The node is back, with its disk. The session that has gone on elsewhere stays there.
    factory.run("new", check=True, label_selector=TWO)
    assert factory.get("a") is again
    displaced = node.store_of().with_name("displaced") / lost.container_id[:12]
    earlier = hutch.SandboxFactory.open(replace(config, root=displaced)).get("a")
    assert earlier.read_file("note") == b"the only copy"
    assert hutch.VaultStore(node.store_of()).list() == []
    assert (factory.get("b").status, factory.get("b").read_file("note")) == ("exited", b"text")
    assert len(factory.list(all=True)) == len(reserved()) == 5


def test_an_artifact_on_a_lost_node_is_neither_stood_in_for_nor_revived(cluster, factory, tmp_path):
    node, sessions = cluster.workers[1], factory.sessions
    for text, where in (("old", ONE), ("new", TWO)):
        with factory.run("author", check=True, label_selector=where) as box:
            for name in ("/kept", "/removed"):
                box.write_file(name, text)
                box.save_artifact(name)
    try:
        node.kill()
        with pytest.raises(NodeLostError):
            sessions.get_artifact("author", "kept", tmp_path)
        assert sessions.get_artifact("author", "kept", tmp_path, version=1).version == 1
        sessions.remove_artifact("author", "removed")
        with pytest.raises(hutch.NotFoundError):
            sessions.get_artifact("author", "removed", tmp_path)
    finally:
        cluster.start_worker(node)
        node.await_start()

    factory.run("new", check=True, label_selector=TWO)
    assert [(one.name, one.version) for one in sessions.artifacts()] == [("kept", 1), ("kept", 2)]
    assert sessions.get_artifact("author", "kept", tmp_path).version == 2
    assert (tmp_path / "kept").read_text() == "new"


@pytest.mark.full
def test_an_agent_that_has_nothing_ends(cluster, factory, box) -> None:
    factory.vaults.set("team", "KEY", "sk-secret-1", hosts=["a.test"])
    factory.run("user", check=True, vaults=["team"], label_selector=ONE).__exit__()
    box.remove()
    factory.remove("user", purge=True)
    # It cannot end sooner, and `eventually` needs its own time for what follows.
    time.sleep(_IDLE_TIME)
    eventually(lambda: not cluster.workers[0].processes("ray::Agent"))
    assert hutch.VaultStore(cluster.workers[0].store_of()).list() == []
    factory.vaults.remove("team")
    with pytest.raises(hutch.NotFoundError):
        box.start()
    assert factory.run("box", check=True, label_selector=ONE).run("echo back").stdout == "back\n"
