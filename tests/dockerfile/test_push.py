"""What `hutch push` sends to Debian's docker-registry, and what it reuses there."""

import gzip
import json
import threading

import pytest

from crafted import load_image
from engines import docker
from harness import TIMEOUT, needs_root, require_program, run
from hutch_cli import attempt, hutch, once, refusal
from pushing import (
    BIG,
    DOCKER_MANIFEST,
    OCI_MANIFEST,
    comes_back,
    digest_of,
    inspect,
    layer_uploads,
    manifest_of,
    skopeo,
)
from registries import Proxy, Reply, Server, docker_registry, noise, small_image

pytestmark = [pytest.mark.rootless, pytest.mark.usefixtures("own_logins")]


def test_an_image_comes_back_with_its_id_and_runs(registry):
    name = f"{registry.host}/team/app:1"
    hutch("tag", load_image("app", noise("twice"), noise("other"), noise("twice")), name)
    printed = hutch("push", name)

    methods = [(one.method, one.target) for one in registry.exchanges]
    assert methods[-1] == ("PUT", "/v2/team/app/manifests/1")
    assert len(layer_uploads(registry)) == 3
    manifest = manifest_of(name)
    assert printed == f"1: digest: {digest_of(manifest)} size: {len(manifest)}"
    assert json.loads(manifest)["mediaType"] == DOCKER_MANIFEST
    assert inspect(name)["RepoDigests"] == [f"{registry.host}/team/app@{digest_of(manifest)}"]
    assert digest_of(manifest) in hutch("images", "--digests", name)
    assert "push" in hutch("events", "--until=0s", "--format={{.Action}}").split()
    assert comes_back(name)
    assert once(name, "wc -c < /twice") == "1000"


def test_skopeo_opens_the_result(registry, tmp_path):
    name = small_image(f"{registry.host}/app:1")
    assert hutch("image", "push", "-q", name) == name
    skopeo("copy", "--src-tls-verify=false", f"docker://{name}", f"dir:{tmp_path}/copy")
    manifest = json.loads((tmp_path / "copy/manifest.json").read_text())
    assert manifest["config"]["digest"] == inspect(name)["Id"]
    blob = tmp_path / "copy" / manifest["layers"][0]["digest"].removeprefix("sha256:")
    assert [digest_of(gzip.decompress(blob.read_bytes()))] == inspect(name)["RootFS"]["Layers"]


@needs_root
def test_dockerd_pulls_both_formats_with_the_same_id(registry, tmp_path):
    require_program("dockerd")
    ids = {}
    for tag in ("docker", "oci"):
        name = small_image(f"{registry.host}/app:{tag}", tag)
        hutch("push", name)
        ids[tag] = inspect(name)["Id"]
        registry.answer = lambda one: (
            Reply(415) if one.headers["Content-Type"] == DOCKER_MANIFEST else registry.forward(one)
        )
    assert json.loads(manifest_of(name))["mediaType"] == OCI_MANIFEST

    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    try:
        with docker(tmp_path) as client:
            enter = ["nsenter", "--net", "--target", (tmp_path / "docker.pid").read_text()]
            with docker_registry(tmp_path, enter=enter) as host:
                for tag, image_id in ids.items():
                    client("pull", f"{host}/app:{tag}")
                    assert client("inspect", "-f{{.Id}}", f"{host}/app:{tag}").strip() == image_id
    finally:
        run("umount", "--lazy", "/run")


def test_an_image_without_layers_comes_back(registry, tmp_path):
    name = f"{registry.host}/app:1"
    (tmp_path / "context").mkdir()
    (tmp_path / "context/Dockerfile").write_text("FROM scratch\nLABEL a=b")
    hutch("build", "-q", "--push", "-t", name, tmp_path / "context")
    assert json.loads(manifest_of(name))["layers"] == []
    assert comes_back(name)


def test_an_environment_is_pushed_from_the_store_that_it_names(registry, other_store, tmp_path):
    name = f"{registry.host}/app:1"
    small_image("source", "new")
    hutch("save", "-o", tmp_path / "source.tar", "source")
    hutch("--root", other_store, "load", "-i", tmp_path / "source.tar")
    small_image(name, "stale")
    (tmp_path / "app.yaml").write_text(f"{{base: source, pull: never, root: {other_store.name}}}")
    built = hutch("build", "-q", "--push", "-t", name, "--config", tmp_path / "app.yaml")
    assert json.loads(manifest_of(name))["config"]["digest"] == built.strip()


def test_all_tags_of_one_repository_go(registry):
    for name in ("app:1", "app:2", "app/below:3", "other:4"):
        small_image(f"{registry.host}/{name}", name)
    pushed = hutch("push", "-qa", f"{registry.host}/app").split()
    assert pushed == [f"{registry.host}/app:1", f"{registry.host}/app:2"]
    assert len(registry.seen("PUT", "/manifests/")) == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["HOST/app:2"], "the store has no image"),
        (["-a", "HOST/none"], "the store has no tag"),
        (["-a", "HOST/app:1"], "without one"),
        (["HOST/app@sha256:" + "0" * 64], "name a tag"),
        (["hutch:busybox"], "is built in"),
    ],
)
def test_a_wrong_name_is_refused_before_any_request(words, message):
    with Server(lambda _: Reply(500)) as server:
        small_image(f"{server.host}/app:1")
        assert message in refusal("push", *(word.replace("HOST", server.host) for word in words))
        assert not server.exchanges


def test_a_second_push_sends_only_the_manifest(registry):
    name = small_image(f"{registry.host}/app:1")
    first = hutch("push", name)
    registry.exchanges.clear()
    assert hutch("push", name) == first
    assert [one.method for one in registry.exchanges] == ["HEAD", "HEAD", "PUT"]


@pytest.mark.parametrize("hint", [None, b"", b"\xff\0 not a list\n", b"x" * 100_000], ids=range(4))
def test_without_its_hints_a_push_compresses_to_the_same_blob(registry, store, hint):
    name = small_image(f"{registry.host}/app:1", size=BIG)
    first = hutch("push", name)
    for path in [*store.glob("images/blobs/*"), *store.glob("images/manifests/*")]:
        path.unlink() if hint is None else path.write_bytes(hint)
    assert hutch("push", name) == first
    assert len(layer_uploads(registry)) == 1


def foreign_base(registry, tmp_path, *flags):
    """Pulls an image whose blob another compressor has made. Returns its name and that blob."""
    name = f"{registry.host}/base:1"
    hutch("save", "-o", tmp_path / "base.tar", small_image("base"))
    source = f"oci-archive:{tmp_path}/base.tar"
    skopeo(
        "copy", "--dest-tls-verify=false", *flags, source, f"docker://{registry.upstream}/base:1"
    )
    hutch("rmi", "base")
    hutch("pull", name)
    blob = json.loads(manifest_of(name))["layers"][0]["digest"]
    registry.exchanges.clear()
    return name, blob


def test_a_pulled_layer_is_mounted_by_the_digest_that_it_came_with(registry, tmp_path):
    base, blob = foreign_base(registry, tmp_path)
    name = f"{registry.host}/app:1"
    hutch("tag", base, name)
    assert "mounted from base" in attempt("push", name).stderr
    assert [one.status for one in registry.seen("POST", "mount=")] == [201]
    assert not layer_uploads(registry)
    assert json.loads(manifest_of(name))["layers"][0]["digest"] == blob
    assert comes_back(name)


def test_a_blob_that_is_not_gzip_is_not_reused(registry, tmp_path):
    base, blob = foreign_base(registry, tmp_path, "--dest-compress-format=zstd")
    hutch("push", base)
    assert json.loads(manifest_of(base))["layers"][0]["digest"] != blob


def test_a_blob_that_has_gone_is_uploaded(registry, tmp_path):
    base, blob = foreign_base(registry, tmp_path)
    run("curl", "-sf", "--noproxy", "*", "-XDELETE", f"{registry.upstream}/v2/base/blobs/{blob}")
    hutch("tag", base, name := f"{registry.host}/app:1")
    hutch("push", name)
    assert [one.status for one in registry.seen("POST", "mount=")] == [202]
    assert [one.status for one in registry.seen("DELETE")] == [204]
    assert comes_back(name)


def test_one_registry_learns_nothing_of_another(registry, tmp_path):
    base, blob = foreign_base(registry, tmp_path)
    with Proxy(registry.upstream) as other:
        hutch("tag", base, f"{other.host}/app:1")
        hutch("push", f"{other.host}/app:1")
        asked = " ".join(one.target for one in other.exchanges)
        assert "base" not in asked
        assert blob.removeprefix("sha256:") not in asked


def test_a_manifest_cannot_claim_a_blob_for_a_layer_that_the_store_has(registry):
    evil, victim = (small_image(f"{registry.host}/{name}:1", name) for name in ("evil", "victim"))
    hutch("push", evil)
    forged = json.loads(manifest_of(evil))
    with Proxy(registry.upstream) as other:
        hutch("tag", victim, f"{other.host}/evil:2")
        hutch("push", f"{other.host}/evil:2")
        forged["config"] = json.loads(manifest_of(f"{other.host}/evil:2"))["config"]
    registry.answer = lambda one: (
        Reply(200, body=json.dumps(forged).encode())
        if one.target.endswith("/manifests/forged")
        else registry.forward(one)
    )
    hutch("pull", f"{registry.host}/evil:forged")
    assert inspect(f"{registry.host}/evil:forged")["Id"] == inspect(victim)["Id"]
    hutch("push", victim)
    assert comes_back(victim)


def test_the_hints_are_bounded_and_go_with_the_image(registry, store):
    name = small_image(f"{registry.host}/app:1")
    hutch("push", name)
    (hints,) = store.glob("images/blobs/*")
    line = hints.read_text()
    hints.write_text("".join(line.replace("/app@", f"/old{index}@") for index in range(40)))
    registry.exchanges.clear()
    hutch("tag", name, f"{registry.host}/new:1")
    hutch("push", f"{registry.host}/new:1")
    assert len(registry.seen("POST", "mount=")) == 3
    assert len(hints.read_text().splitlines()) == 32
    hutch("prune", "-a")
    assert not [*store.glob("images/blobs/*"), *store.glob("images/manifests/*")]


def test_layers_go_side_by_side(registry):
    name = f"{registry.host}/app:1"
    hutch("tag", load_image("app", noise("a"), noise("b")), name)
    all_three = threading.Barrier(3, timeout=TIMEOUT)

    def answer(one):
        if one.method == "PATCH" and one.size >= 1000:
            all_three.wait()
        return registry.forward(one)

    registry.answer = answer
    hutch("push", name)
    assert not all_three.broken
