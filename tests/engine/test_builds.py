"""The socket's endpoints for builds."""

import json

import pytest

from engine_api import IMAGE
from harness import eventually, needs_cgroups
from hutch_cli import hutch
from registries import Reply, Server
from tars import make_tar

pytestmark = pytest.mark.rootless


def build(api, dockerfile, /, **query):
    return api.request("POST", "/build", make_tar({"Dockerfile": dockerfile}), **query)


def output_of_build(api, dockerfile, **query):
    answer = build(api, dockerfile, **query)
    assert answer.status == 200, answer.body
    lines = [json.loads(line) for line in answer.body.splitlines()]
    assert "error" not in lines[-1], lines[-1]
    return "".join(line.get("stream", "") for line in lines)


def test_the_sdk_builds(sdk, tmp_path):
    from docker.errors import BuildError

    (tmp_path / "note").write_text("from the context")
    (tmp_path / "Other").write_text(
        f"FROM {IMAGE} AS wanted\nARG WORD\nCOPY note /\nRUN echo said $WORD\n"
        f"FROM {IMAGE}\nRUN echo about to fail; false\n"
    )
    options = {"path": str(tmp_path), "dockerfile": "Other", "buildargs": {"WORD": "this"}}
    image, log = sdk.images.build(**options, target="wanted", tag="app:1", labels={"a": "b"})
    text = "".join(line.get("stream", "") for line in log)
    assert "said this\n" in text
    assert text.endswith("Successfully tagged app:1\n")
    assert (image.tags, image.labels["a"]) == (["app:1"], "b")
    assert sdk.containers.run("app:1", "cat /note", remove=True) == b"from the context"
    assert sdk.images.build(**options, target="wanted", labels={"a": "b"}, quiet=True)[0] == image
    with pytest.raises(BuildError, match="about to fail"):
        sdk.images.build(**options)


def test_the_cli_builds(docker, tmp_path):
    context = tmp_path / "context"
    context.mkdir()
    (context / "Dockerfile").write_text(f"FROM {IMAGE}\nCOPY . /src\nRUN ls /src\n")
    first = docker("build", "-t", "a:1", "-t", "b:2", "--iidfile", tmp_path / "id", context)
    image_id = (tmp_path / "id").read_text()
    assert f"Successfully built {image_id[7:19]}\n" in first
    assert docker("images", "-q", "--no-trunc", "b:2").strip() == image_id
    assert docker("build", "-q", "--compress", context).strip() == image_id
    assert "Using cache" in docker("build", context)
    assert "Using cache" not in docker("build", "--no-cache", context).split("RUN ls")[1]
    for flags in ([], ["--compress"]):
        piped = f"FROM {IMAGE}\nRUN echo piped"
        assert "\npiped\n" in docker("build", "--no-cache", *flags, "-f-", context, input=piped)

    (context / "Dockerfile").write_text(f"FROM {IMAGE}\nRUN false\n")
    assert docker.attempt("build", context).returncode == 1
    docker("builder", "prune", "--force")
    docker("system", "prune", "--force")


def test_an_image_with_no_layer_and_no_history_can_be_inspected(api):
    output_of_build(api, "FROM scratch", t="empty")
    assert api.get("/images/empty/json")["RootFS"]["Layers"] == []
    assert api.get("/images/empty/history") == []


def test_a_fault_of_the_dockerfile_has_a_status(api):
    status, message = build(api, f"FROM {IMAGE}\nRUNN x").error
    assert (status, "RUNN" in message) == (400, True)
    assert build(api, f"FROM {IMAGE}", dockerfile="None").status == 500
    assert build(api, f"FROM {IMAGE}", t="UPPER").status == 400


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("remote", "http://127.0.0.1:1/context"),
        ("squash", 1),
        ("cachefrom", ["app:1"]),
        ("outputs", [{"Type": "local"}]),
        ("cgroupparent", "mine"),
        ("securityopt", "x"),
        ("isolation", "hyperv"),
        ("version", 2),
        ("networkmode", "backend"),
        ("buildargs", {"A": 1}),
        ("labels", ["a"]),
        ("ulimits", {"a": 1}),
        ("memory", "much"),
    ],
)
def test_a_parameter_of_a_build_is_refused_by_name(api, name, value):
    status, message = build(api, f"FROM {IMAGE}", **{name: value}).error
    assert (status, message.split()[0]) == (400, name)


def test_the_settings_of_a_build_reach_its_steps(api):
    script = "ulimit -n; grep far /etc/hosts; df -k /dev/shm; echo $(ls /sys/class/net) only"
    output = output_of_build(
        api,
        f"FROM {IMAGE}\nARG UNSET=default\nRUN {script}; echo $UNSET",
        ulimits=[{"Name": "nofile", "Soft": 77, "Hard": 77}],
        extrahosts="far:127.0.0.9",
        shmsize=3 << 20,
        networkmode="none",
        buildargs={"UNSET": None},
    )
    for part in ("\n77\n", "127.0.0.9", " 3072 ", "\nlo only\n", "\ndefault\n"):
        assert part in output


@needs_cgroups
def test_the_limits_of_a_build_reach_its_steps(api):
    files = "memory.max memory/memory.limit_in_bytes cpu.max cpu/cpu.cfs_quota_us"
    dockerfile = f"FROM {IMAGE}\nRUN cd /sys/fs/cgroup; cat {files}; true"
    output = output_of_build(api, dockerfile, memory=64 << 20, cpuquota=77000, cpuperiod=100000)
    assert f"\n{64 << 20}\n" in output
    assert "\n77000" in output


def test_labels_choose_what_a_build_can_reach(api):
    with Server(lambda _: Reply(200, body=b"reached\n")) as server:
        port = str(server.server_address[1])
        dockerfile = f"FROM {IMAGE}\nRUN wget -qO- host.hutch.internal:{port} || echo refused"
        closed = {"hutch.allow-host": ""}
        assert "\nrefused\n" in output_of_build(api, dockerfile, labels=closed)
        opened = closed | {"hutch.allow-local-port": port}
        assert "\nreached\n" in output_of_build(api, dockerfile, labels=opened)
    assert build(api, dockerfile, labels={"hutch.allow-hosts": "a"}).status == 400
    assert (
        build(api, dockerfile, labels={"hutch.allow-host": "a"}, networkmode="host").status == 400
    )


def test_a_client_that_goes_cancels_its_build(api):
    context = make_tar({"Dockerfile": f"FROM {IMAGE}\nRUN echo waiting; sleep 3600"})
    with api.stream("POST", "/build", context, t="never") as response:
        assert any(json.loads(line).get("stream") == "waiting\n" for line in response)
    # This needs the store's lock, which a build holds.
    hutch("prune")
    eventually(lambda: not hutch("ps", "-aq"))
    assert api.request("GET", "/images/never/json").status == 404


def test_pruning_the_build_cache(api):
    dockerfile = f"FROM {IMAGE}\nRUN --mount=type=cache,target=/c cp /bin/busybox /c"
    output_of_build(api, dockerfile)
    for query in ({"keep-storage": 5}, {"filters": {"until": ["1h"]}}):
        assert api.request("POST", "/build/prune", **query).status == 400
    assert api.post("/build/prune", all=1)["SpaceReclaimed"] > 100_000
