"""What the prune verbs remove, and what `system df` counts."""

import re
from datetime import datetime, timedelta

import pytest

import hutch as library
from command import IMAGE, hutch, inspect, start
from harness import HUTCH, run

pytestmark = pytest.mark.rootless


def test_a_container_prune_asks_and_takes_only_what_has_stopped():
    start("running")
    kept = hutch(f"create -l keep {IMAGE} true")
    hutch(f"run --name done -v /data {IMAGE} dd if=/dev/urandom of=/file bs=1000 count=2000")
    done = inspect("done", ".Id")
    assert hutch("container prune", input="") == ""
    assert hutch("container prune -f --filter until=1h") == "Total reclaimed space: 0B"
    assert re.fullmatch(
        rf"Deleted Containers:\n{done}\n\nTotal reclaimed space: 2\.\d+MB",
        hutch("container prune --filter label!=keep", input="y\n"),
    )
    assert len(hutch("volume ls -q").split()) == 1
    assert library.prune_sandboxes(until=datetime.now() - timedelta(hours=1)).container_ids == []
    assert library.prune_sandboxes(labels=["keep"]).container_ids == [kept]
    assert hutch("ps -a --format {{.Names}}") == "running"


def test_a_question_takes_one_line_as_its_answer():
    hutch(f"create {IMAGE} true")
    hutch("volume create")
    script = 'printf "n\\ny\\ny\\n" | { "$0" volume prune; "$0" container prune; cat; }'
    assert run("sh", "-c", script, HUTCH).endswith("\ny\n")
    assert (hutch("ps -aq"), len(hutch("volume ls -q").split())) == ("", 1)


def test_an_image_prune_takes_filters_and_counts_layers_once():
    hutch(f"run --name box {IMAGE} dd if=/dev/urandom of=/file bs=1000 count=100")
    unnamed = hutch("commit -c 'LABEL n=1' box")
    hutch("commit -c 'LABEL n=2' box named")
    assert hutch("image prune -f --filter label=n=2") == "Total reclaimed space: 0B"
    # The two have the same layer.
    assert hutch("image prune -f") == (
        f"Deleted Images:\ndeleted: {unnamed}\n\nTotal reclaimed space: 0B"
    )
    images = library.ImageStore()
    layer = images.history("named")[0].size
    assert library.measure_store().images.reclaimable == layer
    assert images.prune(all=True, spared_labels=["n"]).ids == []
    assert images.prune(all=True).size == layer
    assert hutch("images --format {{.Repository}}") == "hutch"


def test_snapshots_count_with_their_sandbox():
    hutch(f"run --name box {IMAGE} dd if=/dev/urandom of=/file bs=1000 count=100")
    alone = library.measure_store().sandboxes.size
    hutch("snapshot create box first")
    usage = library.measure_store().sandboxes
    assert usage.reclaimable == usage.size >= alone + 100_000
    assert library.prune_sandboxes().size == usage.size


def test_a_system_prune_frees_what_df_calls_reclaimable():
    hutch("network create used")
    hutch("network create unused")
    start("running", "--network used -v named:/data")
    hutch("volume create idle")
    hutch(f"run --name done -v /data {IMAGE} sh -c 'echo 1 >/data/a; echo 1 >/b'")
    hutch("commit done app")
    assert hutch("system df --format '{{.Type}} {{.TotalCount}} {{.Active}}'").splitlines() == [
        "Images 2 1",
        "Containers 2 1",
        "Local Volumes 3 2",
    ]
    before = library.measure_store()
    first = library.prune_store()
    assert (len(first.sandboxes), first.networks, first.volumes) == (1, ["unused"], [])
    assert (first.images.ids, first.size) == ([], before.sandboxes.reclaimable)
    output = hutch("system prune -af --volumes")
    assert re.match(r"Deleted Volumes:\n\w{64}\n\nDeleted Images:\nuntagged: app:latest\n", output)
    assert hutch("volume ls -q").split() == ["idle", "named"]
    after = library.measure_store()
    assert (after.images.reclaimable, after.sandboxes.count) == (0, 1)
