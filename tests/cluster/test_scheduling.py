"""Reservations, the queue, and session ids."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import ray
from ray.util import placement_group_table

import hutch
from harness import TIMEOUT, eventually, run
from hutch.cluster import ClusterFactory, _spares
from hutch.cluster._records import Placement
from hutch.cluster._reservations import Reservations
from ray_cluster import ONE, TWO, driver_command, reserved


def available(name: str) -> float:
    return ray.available_resources().get(name, 0)


def test_limits_are_reserved_until_the_sandbox_is_removed(factory) -> None:
    box = factory.run("a", check=True, cpus=0.5, mem_limit="256m")
    assert reserved() == [{"CPU": 0.5, "memory": 256 << 20}]
    eventually(lambda: available("CPU") == 3.5)
    assert box.inspect()["limits"]["memory"] == 256 << 20
    assert box.remove()
    eventually(lambda: available("CPU") == 4)


def test_a_reservation_passes_only_to_a_request_of_its_kind(monkeypatch) -> None:
    monkeypatch.setattr(_spares, "LINGER", TIMEOUT)
    monkeypatch.setattr(_spares, "_LONGEST_LEASE", TIMEOUT)
    reservations = Reservations("spares")

    def use(cpus: float, labels: dict) -> set:
        held = reservations.reserve({"CPU": cpus}, Placement(label_selector=labels), TIMEOUT)
        groups = {id for id, row in placement_group_table().items() if row["state"] != "REMOVED"}
        held.pass_on()
        return groups

    first = use(2, ONE)
    assert use(2, ONE) == first
    # The node has room for this one only once the spare is given up.
    smaller = use(1, ONE)
    elsewhere = use(1, TWO)
    assert len(first | smaller | elsewhere) == 3
    monkeypatch.setattr(_spares, "_LONGEST_LEASE", 0)
    assert use(1, TWO) == elsewhere
    assert reserved() == []


def test_a_task_gets_its_turn_among_sandboxes_that_follow_each_other(factory) -> None:
    box = factory.run("first", check=True, cpus=2, label_selector=ONE)
    task = ray.remote(num_cpus=2, label_selector=ONE)(lambda: "ran").remote()
    deadline = time.monotonic() + TIMEOUT
    while not ray.wait([task], timeout=0)[0] and time.monotonic() < deadline:
        assert box.remove()
        box = factory.run("next", check=True, cpus=2, label_selector=ONE)
    assert ray.get(task, timeout=0) == "ran"


def test_a_sandbox_needs_no_python_process(cluster, factory, box) -> None:
    before = cluster.workers[0].processes("ray::")
    for name in "abc":
        factory.run(name, check=True, label_selector=ONE)
    assert set(cluster.workers[0].processes("ray::")) <= set(before)


def test_a_full_cluster_queues_and_shows_its_demand(factory) -> None:
    first, second = (factory.run(name, check=True, cpus=2) for name in "ab")
    assert first.node_id != second.node_id
    with pytest.raises(hutch.Error, match="no room for 1 CPU") as raised:
        factory.run("c", check=True, cpus=1, queue_timeout=0.1)
    assert raised.value.code == "timed_out"
    with ThreadPoolExecutor() as pool:
        queued = pool.submit(factory.run, "c", check=True, cpus=1)
        eventually(lambda: [bundle["CPU"] for bundle in autoscaler_demand()] == [1])
        assert not queued.done()
        second.remove()
        assert queued.result(TIMEOUT).node_id == second.node_id


def autoscaler_demand() -> list:
    from ray.core.generated.autoscaler_pb2 import GetClusterResourceStateReply

    client = ray._private.worker.global_worker.gcs_client
    state = GetClusterResourceStateReply.FromString(client.get_cluster_resource_state())
    gangs = state.cluster_resource_state.pending_gang_resource_requests
    return [request.resources_bundle for gang in gangs for request in gang.requests]


@pytest.mark.parametrize(
    "request_",
    [
        {"cpus": 2.5},
        {"mem_limit": "2g"},
        {"resources": {"unheard-of": 1}},
        {"resources": {"token-one": 1, "token-two": 1}},
        {"label_selector": {"name": "three"}},
    ],
)
def test_what_no_node_could_hold_is_refused_at_once(factory, request_) -> None:
    with pytest.raises(hutch.InvalidArgumentError, match=r"no node .*could ever hold"):
        factory.run("a", check=True, queue_timeout=None, **request_)


def test_what_the_autoscaler_could_add_is_queued(factory) -> None:
    from ray.core.generated.autoscaler_pb2 import ClusterConfig, NodeGroupConfig

    def report(*groups) -> None:
        client = ray._private.worker.global_worker.gcs_client
        client.report_cluster_config(ClusterConfig(node_group_configs=groups).SerializeToString())

    report(NodeGroupConfig(name="large", resources={"CPU": 8, "memory": 1 << 33}, max_count=1))
    try:
        with pytest.raises(hutch.Error, match="no room"):
            factory.run("a", check=True, cpus=8, queue_timeout=0)
    finally:
        report(NodeGroupConfig(name="none"))


def test_custom_resources_choose_the_node(cluster, factory) -> None:
    box = factory.run("a", check=True, resources={"token-two": 2})
    assert box.node_id == cluster.workers[1].id
    assert factory.run("b", resources={"token-two": 1}, queue_timeout=0) is None


def test_labels_choose_the_node(cluster, factory) -> None:
    boxes = [factory.run(name, check=True, cpus=0.5, label_selector=TWO) for name in "abcd"]
    assert {box.node_id for box in boxes} == {cluster.workers[1].id}


def test_sandboxes_share_the_bundles_of_a_placement_group(factory) -> None:
    group = ray.util.placement_group([{"CPU": 1}, {"CPU": 1}], "STRICT_SPREAD")
    assert group.wait(TIMEOUT)
    nodes = ray.util.placement_group_table(group)["bundles_to_node_id"]
    inside = {"placement_group": group, "check": True, "queue_timeout": 0}
    boxes = [factory.run(f"in-{n}", cpus=1, bundle_index=n, **inside) for n in (1, 0)]
    assert [box.node_id for box in boxes] == [nodes[1], nodes[0]]
    eventually(lambda: available("CPU") == 2)
    with pytest.raises(hutch.Error, match="no room"):
        factory.run("c", cpus=1, **inside)
    with pytest.raises(hutch.InvalidArgumentError, match="no bundle"):
        factory.run("c", cpus=2, **inside)
    boxes[0].remove()
    assert factory.run("c", check=True, cpus=1, placement_group=group).node_id == nodes[1]
    # As Ray does with the tasks and actors of a group.
    ray.util.remove_placement_group(group)
    eventually(lambda: not factory.list())
    eventually(lambda: available("CPU") == 4)


def test_an_update_changes_the_reservation(factory) -> None:
    box = factory.run("a", check=True, cpus=1, mem_limit="64m", label_selector=ONE)
    box.update(cpus=0.5)
    assert reserved() == [{"CPU": 0.5, "memory": 64 << 20}]
    box.update(cpus=1.5, mem_limit="128m")
    eventually(lambda: available("CPU") == 2.5)
    with pytest.raises(ValueError, match="pids limit"):
        box.update(cpus=2, pids_limit=-2)
    with pytest.raises(ValueError, match="could ever hold"):
        box.update(mem_limit="2g")
    eventually(lambda: available("CPU") == 2.5)
    assert box.inspect()["limits"]["cpu_quota"] == 150_000


def test_a_sandbox_that_fails_to_start_returns_its_reservation(factory) -> None:
    with pytest.raises(hutch.Error, match="absent"):
        factory.run("a", check=True, cpus=1, command=["absent"])
    assert (reserved(), factory.get("a")) == ([], None)


def test_one_that_removes_itself_returns_its_reservation(factory) -> None:
    factory.run("a", check=True, cpus=1, auto_remove=True, command=["true"])
    factory.run("b", check=True, cpus=1, ttl=0.5)
    eventually(lambda: not reserved())


def test_racing_drivers_get_one_sandbox(factory, busybox_store, tmp_path) -> None:
    program = f"""
        import pathlib
        config = hutch.SandboxConfig("hutch:busybox", image_stores=[{str(busybox_store)!r}])
        factory = hutch.cluster.ClusterFactory.open(config)
        pathlib.Path({str(tmp_path)!r}, "ready").touch()
        print(*(factory.run(name).container_id for name in "abc"))
        assert factory.get("ours").read_file("note") == b"text"
        assert factory.remove("ours")
    """
    factory.run("ours", check=True).write_file("note", "text")
    with ThreadPoolExecutor(13) as pool:
        theirs = pool.submit(run, *driver_command(program))
        eventually(lambda: (tmp_path / "ready").exists() or theirs.done())
        ours = [box.container_id for box in pool.map(factory.run, "abc" * 4)]
        assert ours == theirs.result().split() * 4
    assert sorted(box.session_id for box in factory.list(all=True)) == list("abc")
    eventually(lambda: len(reserved()) == 3)


def test_an_id_is_taken_on_every_node(factory, box) -> None:
    other = factory.run("other", check=True, label_selector=TWO)
    assert factory.run("box", label_selector=TWO) is box
    for take in (other.rename, other.fork):
        with pytest.raises(hutch.Error, match="exists") as raised:
            take("box")
        assert raised.value.code == "conflict"
    other.rename("renamed")
    assert (factory.get("other"), factory.get("renamed")) == (None, other)
    assert factory.get(other.container_id[:12]) is other


def test_a_rename_that_races_a_run_loses_no_sandbox(factory) -> None:
    with ThreadPoolExecutor() as pool:
        for number in range(8):
            box = factory.create("old", check=True)
            racing = [pool.submit(factory.create, "old", check=True) for _ in range(3)]
            box.rename(f"new-{number}")
            wait(racing)
            assert factory.get(f"new-{number}") is box
    eventually(lambda: len(reserved()) == len(factory.list(all=True)))


def test_the_rest_of_hutch_never_imports_ray() -> None:
    program = """if True:
        import importlib, pkgutil, sys, hutch
        for module in pkgutil.iter_modules(hutch.__path__):
            if module.name != "cluster":
                importlib.import_module(f"hutch.{module.name}")
        print("hutch.aio" in sys.modules, "ray" in sys.modules)
    """
    assert run(sys.executable, "-c", program) == "True False\n"


@pytest.mark.full
def test_namespaces_share_no_ids(config, factory, box) -> None:
    with ClusterFactory.open(config, namespace="../other") as other:
        theirs = other.run("box", check=True, label_selector=ONE)
        assert theirs.container_id != box.container_id
        assert (other.list(all=True), factory.list(all=True)) == ([theirs], [box])


def test_a_root_is_refused(factory, tmp_path) -> None:
    with pytest.raises(hutch.InvalidArgumentError, match="HUTCH_ROOT"):
        factory.run("a", check=True, root=tmp_path)
