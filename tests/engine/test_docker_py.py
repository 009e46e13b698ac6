"""The everyday calls of docker-py."""

import io

import pytest

from engine_api import IMAGE
from harness import ROOTLESS, eventually
from tars import make_tar, read_tar

pytestmark = pytest.mark.rootless


def test_run_returns_the_output_or_raises(sdk):
    from docker.errors import ContainerError, NotFound

    assert sdk.ping()
    assert (
        sdk.containers.run(
            IMAGE,
            "echo $WORD",
            entrypoint=["sh", "-c", 'eval "$0 $1"'],
            environment={"WORD": "hi"},
            remove=True,
        )
        == b"hi\n"
    )
    with pytest.raises(ContainerError) as failure:
        sdk.containers.run(IMAGE, ["sh", "-c", "echo why >&2; exit 3"], remove=True)
    assert (failure.value.exit_status, failure.value.stderr) == (3, b"why\n")
    for collection in (sdk.containers, sdk.images, sdk.networks, sdk.volumes):
        with pytest.raises(NotFound):
            collection.get("nothing")
    assert sdk.containers.list(all=True) == []


def test_a_container_through_its_life(sdk):
    events = sdk.events(decode=True, filters={"type": "container", "event": ["start", "die"]})
    volume = sdk.volumes.create("work", labels={"a": "b"})
    box = sdk.containers.run(
        IMAGE,
        ["sh", "-c", "echo up; exec sleep 600"],
        name="box",
        detach=True,
        init=True,
        labels={"a": "b"},
        ports={"80/tcp": None},
        volumes={"work": {"bind": "/work", "mode": "rw"}},
        working_dir="/work",
    )
    box.reload()
    assert (box.status, box.health, box.image.tags) == ("running", "unknown", [IMAGE])
    assert box.ports["80/tcp"][0]["HostPort"].isdigit()
    assert sdk.containers.list(filters={"label": "a=b"}) == [box]
    eventually(lambda: box.logs() == b"up\n")

    assert box.put_archive("/work", make_tar({"in": "text"}))
    assert box.exec_run(["sh", "-c", "cat in | tee /out; echo no >&2; exit 4"], demux=True) == (
        4,
        (b"text", b"no\n"),
    )
    chunks, status = box.get_archive("/out")
    assert (read_tar(b"".join(chunks)), status["size"]) == ({"out": "text"}, 4)
    assert {"Path": "/out", "Kind": 1} in box.diff()
    assert "sleep 600" in [row[-1] for row in box.top()["Processes"]]
    if ROOTLESS != "single":
        assert box.stats(stream=False)["memory_stats"]["usage"] > 0

    network = sdk.networks.create("app", driver="bridge")
    network.connect(box, aliases=["www"])
    network.reload()
    assert network.containers == [box]
    network.disconnect(box)
    network.remove()

    box.stop()
    assert box.wait()["StatusCode"] == 143
    assert [next(events)["Action"] for _ in range(2)] == ["start", "die"]
    events.close()
    box.remove()
    volume.remove()
    assert sdk.df()["Containers"] == sdk.volumes.list() == []


def test_an_image_is_built_run_and_removed(sdk):
    dockerfile = f"FROM {IMAGE}\nRUN echo built >/file\nCMD cat /file\n"
    image, _ = sdk.images.build(fileobj=io.BytesIO(dockerfile.encode()), tag="made:1", rm=True)
    assert sdk.images.list("made") == [image]
    assert sdk.containers.run(image, remove=True) == b"built\n"
    sdk.images.remove("made:1")
    assert sdk.images.list("made") == []
