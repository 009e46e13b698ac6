"""What goes from one machine to another: sandboxes, images, files, ports and secrets."""

import asyncio
import os
import pickle
import socket
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
import ray

import hutch
from harness import HUTCH, TIMEOUT, eventually, fetch, output_of, run
from hutch.cluster import ClusterFactory, ClusterSandbox, _factory, _peer, aio
from hutch.cluster._records import Note, Order, Placement
from ray_cluster import ONE, TWO, reserved
from registries import docker_registry

# A deleted file, a replaced and a renamed directory, links, a hole, a FIFO, an owner and setuid.
WRITE = """set -e; rm /etc/group; rm -r /var; mkdir /var; echo new >/var/new; mv /home /moved
    echo data >/file; ln /file /hard; ln -s file /soft; mkfifo /fifo; truncate -s 64M /hole
    chown 12:34 /file; chmod 4750 /file; echo work >/mnt/agents/work; echo kept >/volume/kept"""
LOOK = """cd /; stat -c '%N %F %a %u:%g %h %s %Y' file hard soft fifo hole var/new
    du hole; ls -d etc/* var/* home moved 2>&1; cat file mnt/agents/work volume/kept"""


def test_it_has_every_member_of_a_local_sandbox() -> None:
    inherited = {name for name in dir(hutch.Sandbox) if not name.startswith("_")}
    assert inherited - set(vars(ClusterSandbox)) == {"exec", "exec_async"}


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"agent": True, "cpus": 0.33, "mem_limit": "64m"},
        {"uploads": [__file__], "cpu_quota": 20_000, "cpu_period": 50_000},
    ],
)
def test_an_order_describes_its_sandbox_as_inspect_does(config, factory, fields) -> None:
    agent = factory.run("box", check=True, label_selector=ONE)._reference.agent
    placement, overrides = Placement(), dict(fields)
    with ExitStack() as stages:
        if "uploads" in fields:
            overrides["uploads"] = [factory._stage("uploads", __file__, stages)]
        order = Order("create", "new", None, pickle.dumps(config), overrides, placement, None)
        made = agent.ask("make", order, Note(placement, None, []))
    assert made == agent.ask("describe", made.reference.container_id)


def test_a_factory_forgets_its_sandboxes_whoever_removes_them(config, monkeypatch) -> None:
    monkeypatch.setattr(_factory, "_PRUNING_MARGIN", 2)
    factory, other = ClusterFactory.open(config), ClusterFactory.open(config)
    factory.create("a", check=True).remove()
    with factory.create("b", check=True):
        pass
    assert not factory._own
    kept = factory.create("kept", check=True)
    for _ in range(20):
        factory.create("brief", check=True)
        assert other.remove("brief")
    assert len(factory._own) < 10
    assert factory.list() == [kept]


def test_a_factory_asks_only_about_its_own_sandboxes(config, factory, monkeypatch) -> None:
    other = ClusterFactory.open(config)
    theirs = [
        other.create(name, check=True, label_selector={"name": name}) for name in ("one", "two")
    ]
    own = factory.create("own", check=True, label_selector=ONE)
    answers, receive = [], _peer.Peer._receive

    def noted(peer, reply) -> bytes:
        answers.append((peer.node, receive(peer, reply)))
        return answers[-1][1]

    with monkeypatch.context() as patches, factory:
        patches.setattr(_peer.Peer, "_receive", noted)
        assert factory.list() == [own]
    assert {node for node, _ in answers} == {"", own.node_id}
    assert not any(one.container_id.encode() in data for one in theirs for _, data in answers)
    assert set(other.list(all=True)) == set(theirs)


def test_sandboxes_and_factories_go_to_tasks_and_actors(factory, box) -> None:
    @ray.remote(num_cpus=0, label_selector=TWO)
    class Rollout:
        def step(self, factory, sandbox):
            return sandbox.run("cat note").stdout, factory.run("made", check=True)

    box.write_file("note", "text")
    text, made = ray.get(Rollout.remote().step.remote(factory, box), timeout=TIMEOUT)
    assert (text, made.run("echo here").stdout) == ("text", "here\n")
    task = ray.remote(lambda sandbox: sandbox.read_file("note")).options(num_cpus=0)
    assert ray.get(task.remote(box), timeout=TIMEOUT) == b"text"


def test_jobs_shells_watches_and_late_ports(box) -> None:
    box.shell(env={"WORD": "kept"}).run("cd /tmp")
    shell = pickle.loads(pickle.dumps(box.shell()))
    assert (shell.run("echo $WORD $PWD").stdout, shell.directory()) == ("kept /tmp\n", "/tmp")
    with box.watch("/tmp") as changes:
        job = box.spawn("read word; echo $word; touch /tmp/done", name="echo")
        job.write("hello\n")
        assert b"".join(job.logs(follow=True)) == b"hello\n"
        assert "done" in repr(next(changes))
    assert [(each.name, each.wait(), each.status) for each in box.jobs()] == [("echo", 0, "exited")]
    serve(box)
    address = ("127.0.0.1", box.publish(80))
    assert size_of_page(address) == 3 << 20
    box.unpublish(80)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)


def test_aio_waits_without_threads_and_cancels(config) -> None:
    async def main() -> None:
        async with await aio.ClusterFactory.open(config) as factory:
            box = await factory.run("a", check=True, cpus=2)
            done = await asyncio.gather(*(box.run(f"echo {n}") for n in range(20)))
            assert [each.stdout for each in done] == [f"{n}\n" for n in range(20)]
            process = await box.exec(["cat"], stdin=subprocess.PIPE)
            assert await process.communicate(b"word") == (b"word", None)

            async def sleeps() -> bool:
                return "sleep" in (await box.run("ps -o comm")).stdout

            task = asyncio.create_task(box.run(["sleep", "1h"]))
            while not await sleeps():
                assert not task.done()
            task.cancel()
            while await sleeps():
                await asyncio.sleep(0.01)

            await factory.run("b", check=True, cpus=2)
            queued = asyncio.create_task(factory.run("c", check=True, cpus=2))
            await asyncio.to_thread(eventually, lambda: len(reserved()) == 3)
            queued.cancel()
            await asyncio.to_thread(eventually, lambda: len(reserved()) == 2)

    asyncio.run(asyncio.wait_for(main(), 2 * TIMEOUT))


def test_large_values_and_copies_go_in_pieces(box, tmp_path, monkeypatch) -> None:
    sizes = []
    send, receive = _peer.Peer._send, _peer.Peer._receive

    def noted(data: bytes) -> bytes:
        sizes.append(len(data))
        return data

    monkeypatch.setattr(_peer.Peer, "_send", lambda peer, data: send(peer, noted(data)))
    monkeypatch.setattr(_peer.Peer, "_receive", lambda peer, reply: noted(receive(peer, reply)))
    data = os.urandom(12 << 20)
    box.write_file("/file", data)
    assert box.read_file("/file") == data
    assert box.download_file("/file", tmp_path)
    assert box.upload_file(tmp_path / "file", "/again")
    assert box.exec(["cat", "/again/file"], universal_newlines=False).stdout.read() == data
    assert 1 << 20 < max(sizes) < (1 << 20) + 1024


def test_ended_commands_leave_no_descriptors_here_or_on_the_node(cluster, box) -> None:
    [agent] = cluster.workers[0].processes("ray::Agent")

    def counts() -> list[int]:
        return [len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in ("self", agent)]

    before = counts()
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    processes = [box.exec([name], **pipes) for name in ("true", "cat") * 10]
    assert [process.communicate() for process in processes] == [("", "")] * 20
    # Ray may have opened a connection or two meanwhile.
    eventually(lambda: all(now < then + 5 for now, then in zip(counts(), before, strict=True)))


def test_a_download_follows_no_link_of_the_sandboxs(box, tmp_path) -> None:
    (tmp_path / "outside").mkdir()
    output_of(box, f"mkdir tree; ln -s {tmp_path}/outside tree/sub")
    assert box.download_file("tree", tmp_path)
    output_of(box, "rm tree/sub; mkdir tree/sub; touch tree/sub/planted")
    assert not box.download_file("tree", tmp_path)
    assert list((tmp_path / "outside").iterdir()) == []


def test_a_tree_deeper_than_a_path_leaves_nothing_on_the_node(cluster, box, tmp_path) -> None:
    name = "d" * 255
    output_of(box, f"mkdir t; for _ in $(seq 20); do mkdir u; mv t u/{name}; mv u t; done")
    assert box.download_file("t", tmp_path)
    eventually(lambda: not list(cluster.directory.glob("*/store/ray/hutch/*-stages/*")))


def test_the_callers_uploads_and_artifacts(cluster, factory, tmp_path) -> None:
    (tmp_path / "brief").write_text("attached")
    box = factory.run("author", check=True, uploads=[tmp_path / "brief"])
    output_of(box, "cp upload/brief report")
    artifact = box.save_artifact("report")
    assert box.remove()
    assert factory.sessions.artifacts() == [artifact]
    assert factory.sessions.get_artifact("author", "report", tmp_path) == artifact
    factory.sessions.download_file("author", "report", tmp_path / "copy")
    assert (tmp_path / "report").read_text() == (tmp_path / "copy").read_text() == "attached"
    eventually(lambda: not list(cluster.directory.glob("*/store/ray/hutch/*-stages/*")))


def save(sandbox, text: str) -> int:
    sandbox.write_file("/report", text)
    return sandbox.save_artifact("/report").version


def test_an_artifact_has_one_history_on_all_nodes(factory, tmp_path) -> None:
    def text_of(version: int | None) -> str:
        factory.sessions.get_artifact("moving", "report", tmp_path, version=version)
        return (tmp_path / "report").read_text()

    def move() -> None:
        box.stop(0)
        box.move()
        box.start()

    box = factory.run("moving", check=True, cpus=1)
    assert save(box, "first") == 1
    move()
    assert save(box, "second") == 2
    move()
    assert [text_of(version) for version in (1, 2, None)] == ["first", "second", "second"]
    assert save(box, "third") == 3
    assert [each.version for each in factory.sessions.artifacts("moving")] == [1, 2, 3]
    factory.sessions.remove_artifact("moving", "report")
    assert factory.sessions.artifacts() == []
    with pytest.raises(hutch.NotFoundError, match="no artifact"):
        factory.sessions.remove_artifact("moving", "report")
    move()
    assert save(box, "fourth") == 4


def test_an_id_that_is_used_again_keeps_its_artifact_numbers(factory) -> None:
    with factory.run("reused", check=True, label_selector=ONE) as first:
        assert save(first, "run") == 1
    with factory.run("reused", check=True, label_selector=TWO) as second:
        assert save(second, "run again") == 2
    with factory.run("other", check=True, label_selector=ONE) as renamed:
        renamed.rename("reused")
        assert save(renamed, "renamed") == 3
    with factory.run("source", check=True, label_selector=TWO).fork("reused") as fork:
        assert save(fork, "forked") == 4


def test_a_session_returns_to_its_workspace(factory) -> None:
    first = factory.run("job", check=True, agent=True, label_selector=TWO)
    first.write_file("note", "text")
    assert first.remove()
    # Ray would now choose the other node.
    factory.run("ballast", check=True, mem_limit="512m", label_selector=TWO)
    assert factory.run("job", check=True).read_file("note") == b"text"
    assert factory.remove("job", purge=True)
    assert factory.run("job", check=True, label_selector=ONE).stat("/mnt/agents") is None


def test_an_image_comes_once_from_the_node_that_has_it(
    cluster, factory, box, busybox_store
) -> None:
    name = f"localhost:1/private:{uuid.uuid4().hex}"
    box.write_file("/mark", "private")
    hutch.ImageStore(cluster.workers[0].store_of(), [busybox_store]).commit("box", name)
    for session_id in "ab":
        other = factory.run(session_id, check=True, image_name=name, label_selector=TWO)
        assert other.read_file("/mark") == b"private"
    events = hutch.events(root=cluster.workers[1].store_of(), since=0, follow=False)
    assert sum(event.action == "load" and name in repr(event) for event in events) == 1
    with pytest.raises(hutch.Error, match="no node has it"):
        factory.run("c", check=True, image_name="localhost:1/absent", label_selector=TWO)


def test_only_a_node_that_has_the_image_gets_an_agent_for_it(
    cluster, config, busybox_store
) -> None:
    namespace, name = uuid.uuid4().hex, "localhost:1/loaded:1"
    factory = ClusterFactory.open(config, namespace=namespace, label_selector=ONE)
    images = hutch.ImageStore(cluster.workers[1].store, [busybox_store])

    def actors() -> set[str]:
        rows = ray.util.list_named_actors(all_namespaces=True)
        return {row["name"] for row in rows if row["namespace"] == namespace}

    directory, one, two = (
        _peer.Peer(namespace, id).name for id in ("", *(node.id for node in cluster.workers))
    )
    try:
        with pytest.raises(hutch.Error, match="no node has it"):
            factory.run("a", check=True, image_name=name)
        assert actors() == {directory, one}
        images.tag("hutch:busybox", name)
        with factory.run("a", check=True, image_name=name):
            assert actors() == {directory, one, two}
        eventually(lambda: not reserved())
    finally:
        for actor in actors():
            ray.kill(ray.get_actor(actor, namespace))
        eventually(lambda: not actors())


def test_an_image_comes_once_from_its_registry(cluster, factory, busybox_store, tmp_path) -> None:
    enter = ["nsenter", f"--net={cluster.workers[1].network}"]
    with docker_registry(tmp_path, enter=enter) as registry:
        wanted = {"image_name": f"{registry}/task:1", "label_selector": TWO, "check": True}
        hutch.ImageStore(busybox_store).tag("hutch:busybox", wanted["image_name"])
        run(*enter, HUTCH, "--root", busybox_store, "push", wanted["image_name"])
        hutch.ImageStore(busybox_store).remove(wanted["image_name"])
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda session_id: factory.run(session_id, **wanted), "abc"))
    assert factory.run("d", **wanted).run("echo here").stdout == "here\n"
    events = hutch.events(root=cluster.workers[1].store_of(), since=0, follow=False)
    assert sum(event.action == "pull" and registry in repr(event) for event in events) == 1


def test_a_fork_stays_on_its_node_while_there_is_room(factory) -> None:
    source = factory.run("source", check=True, cpus=1, agent=True, mounts=["/volume"])
    output_of(source, WRITE)
    source.create_snapshot("written")
    expected = output_of(source, LOOK)
    output_of(source, "echo later >/later")
    near, far, past = (
        source.fork("near"),
        source.fork("far"),
        source.fork("past", snapshot="written"),
    )
    assert source.node_id == near.node_id != far.node_id == past.node_id
    assert [output_of(fork, LOOK) for fork in (near, far, past)] == [expected] * 3
    assert (far.diff(), past.stat("/later")) == (source.diff(), None)
    assert far.inspect()["limits"] == source.inspect()["limits"]
    assert len(factory.list()) == len(reserved()) == 4


def test_a_fork_that_needs_its_node_waits_there(factory) -> None:
    shared = ["type=volume,source=shared,target=/shared,fork=share"]
    source = factory.run("source", check=True, cpus=2, mount_specs=shared)
    source._queue_timeout = 0
    with pytest.raises(hutch.Error, match=f"the node {source.node_id[:12]} has no room"):
        source.fork("copy")
    source.stop(0)
    with pytest.raises(hutch.Error, match="shared volume"):
        source.move()
    source.start()


def test_a_stopped_session_moves(cluster, factory, tmp_path) -> None:
    (tmp_path / "brief").write_text("attached")
    options = {"uploads": [tmp_path / "brief"], "mounts": ["/volume"], "allowed_hosts": ["a.test"]}
    box = factory.run("job", check=True, cpus=1, ttl="1h", **options)
    box.create_snapshot("empty")
    output_of(box, WRITE)
    box.change_network(revoke_hosts=["a.test"])
    expected, before, origin = output_of(box, LOOK), box.inspect(), cluster.node(box.node_id)
    elsewhere = pickle.loads(pickle.dumps(box))
    with pytest.raises(hutch.Error, match="stop it first"):
        box.move()
    box.stop(0)
    box.move()
    assert factory.get("job").node_id == box.node_id != origin.id
    assert hutch.SessionStore(origin.store_of()).workspaces() == []
    assert len(reserved()) == 1
    elsewhere.start()
    assert output_of(elsewhere, LOOK) == expected
    assert box.read_file("upload/brief") == b"attached"
    after = box.inspect()
    assert (after["id"], after["session"]) == (before["id"], before["session"])
    assert after["network"]["allowed_hosts"] == []
    box.restore_snapshot("empty")
    assert box.stat("/file") is None


def serve(sandbox) -> None:
    sandbox.write_file("/www/page", b"x" * (3 << 20))
    output_of(sandbox, "httpd -p 80 -h /www")
    assert sandbox.wait_for_port(80, TIMEOUT)


def size_of_page(address: tuple[str, int]) -> int:
    return len(fetch(address[1], address[0], "/page"))


def test_a_port_reaches_the_caller_and_not_the_network(cluster, factory) -> None:
    box = factory.run("web", check=True, ports=["0:80", "0:53/udp"], label_selector=ONE)
    serve(box)
    address = box.address(80)
    assert (address, size_of_page(address)) == (("127.0.0.1", box.port(80)), 3 << 20)
    on_node = box.inspect()["network"]["ports"][0]["host"]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((cluster.workers[0].address, on_node))
    with pytest.raises(ValueError, match="UDP"):
        box.address(53)
    box.remove()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)


def test_a_port_on_all_addresses_has_the_nodes(cluster, factory) -> None:
    box = factory.run("web", check=True, ports=["0.0.0.0:0:80"], label_selector=ONE)
    serve(box)
    assert (box.address(80)[0], size_of_page(box.address(80))) == (
        cluster.workers[0].address,
        3 << 20,
    )


def vaults_on(node) -> list[str]:
    return [secret.vault for secret in hutch.VaultStore(node.store_of()).list()]


def test_a_node_has_a_vault_as_long_as_a_sandbox_needs_it(cluster, factory) -> None:
    for vault in ("kept", "brief"):
        factory.vaults.set(vault, "KEY", "sk-secret-1", hosts=["a.test"])
    factory.vaults.set("corp", "LOGIN", "user:password", for_proxy=True)
    proxy = hutch.ProxyConfig("http://127.0.0.1:1", basic_auth="corp/LOGIN")
    box = factory.run("a", check=True, cpus=1, vaults=["kept"], network="limited", proxy=proxy)
    origin = cluster.node(box.node_id)
    with factory.run("b", check=True, vaults=["brief"], label_selector={"name": origin.name}):
        assert vaults_on(origin) == ["brief", "corp", "kept"]
    eventually(lambda: vaults_on(origin) == ["corp", "kept"])
    box.stop(0)
    box.move()
    eventually(lambda: not vaults_on(origin))
    box.start()
    box.remove()
    eventually(lambda: not any(map(vaults_on, cluster.workers)))
    for vault in ("kept", "brief", "corp"):
        factory.vaults.remove(vault)


def test_a_secret_reaches_its_host_and_none_of_rays_files(cluster, factory, tmp_path) -> None:
    first, second = (f"sk-{uuid.uuid4().hex}" for _ in range(2))
    with socket.create_server((cluster.head.address, 0)) as server:
        host = "{}:{}".format(*server.getsockname())
        # Together they are more than Ray sends without its object store.
        for name in ("BULK_1", "BULK_2"):
            factory.vaults.set("team", name, first + "x" * 60_000, hosts=["bulk.test"])
        factory.vaults.set("team", "KEY", first, hosts=[f"http://{host}"])
        box = factory.run(
            "a", check=True, vaults=["team"], allowed_hosts=[host], label_selector=ONE
        )
        server.settimeout(TIMEOUT)
        for value in (first, second):
            factory.vaults.set("team", "KEY", value)
            client = box.exec(f'wget -qO- --header "Key: $KEY" http://{host}', shell=True)
            with server.accept()[0] as connection:
                assert f"Key: {value}".encode() in connection.recv(4096)
            client.communicate()
    assert not (cluster.workers[1].store_of() / "vaults/team.json").exists()

    stores = [
        descriptor
        for node in cluster.nodes
        for pid in node.processes()
        for descriptor in Path(f"/proc/{pid}/fd").glob("*")
        if b"raylet/raylet" in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[0]
        and "plasma" in str(descriptor.resolve())
        and descriptor.is_file()
    ]
    logs = [file for file in cluster.directory.glob("*/ray/**/*") if file.is_file()]
    assert len(stores) >= 3
    assert len(logs) > 20
    search = ["grep", "-alF", "-e", first, "-e", second, *stores, *logs]
    assert subprocess.run(search, capture_output=True, check=False).stdout == b""
    factory.vaults.remove("team")
    assert factory.vaults.list() == hutch.VaultStore(cluster.workers[0].store_of()).list() == []
