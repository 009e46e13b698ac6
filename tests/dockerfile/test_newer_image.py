"""The check for a newer image of a name that the store has."""

import json

import pytest

from crafted import load_image
from harness import run
from hutch_cli import hutch
from pushing import DOCKER_MANIFEST, OCI_INDEX, comes_back, digest_of, inspect, manifest_of
from registries import Proxy, Reply, small_image

pytestmark = [pytest.mark.rootless, pytest.mark.usefixtures("own_logins")]


def requests_of(registry, *words):
    registry.exchanges.clear()
    hutch(*words)
    return [(one.method, one.target.split("/")[3]) for one in registry.exchanges]


def test_a_check_for_a_newer_image_is_one_head(registry):
    name = f"{registry.host}/app:1"
    hutch("tag", load_image("app"), name)
    hutch("push", name)
    assert requests_of(registry, "pull", name) == [("HEAD", "manifests")]
    assert comes_back(name)
    assert requests_of(registry, "run", "--rm", "--pull=always", name, "true") == [
        ("HEAD", "manifests")
    ]

    with Proxy(registry.upstream) as other:
        hutch("push", small_image(f"{other.host}/app:1"))
    assert ("GET", "manifests") in requests_of(registry, "pull", name)
    assert inspect(name)["Id"] == inspect(f"{other.host}/app:1")["Id"]


@pytest.mark.parametrize("reply", [Reply(405), Reply(200)])
def test_a_registry_whose_head_says_nothing_is_asked_with_get(registry, reply):
    name = small_image(f"{registry.host}/app:1")
    hutch("push", name)
    registry.answer = lambda one: reply if one.method == "HEAD" else registry.forward(one)
    assert requests_of(registry, "pull", name)[:2] == [("HEAD", "manifests"), ("GET", "manifests")]


def test_an_unchanged_name_is_still_repaired_and_retagged(registry, store):
    name = small_image(f"{registry.host}/app:1")
    hutch("push", name)
    image_id = inspect(name)["Id"]
    for area in ("records", "configs"):
        (store / "images" / area / image_id.removeprefix("sha256:")).write_text("damaged")
        hutch("pull", name)
        assert inspect(name)["Id"] == image_id
    hutch("tag", small_image("local", "b"), name)
    hutch("pull", name)
    assert inspect(name)["Id"] == image_id


def test_an_unchanged_index_still_gives_another_platform(registry):
    entries = []
    for architecture in ("mips64le", "s390x"):
        name = f"{registry.host}/app:{architecture}"
        small_image(name, architecture, 1000, f"--platform=linux/{architecture}")
        hutch("push", name)
        text = manifest_of(name)
        platform = {"os": "linux", "architecture": architecture}
        entry = {"mediaType": DOCKER_MANIFEST, "digest": digest_of(text), "size": len(text)}
        entries.append(entry | {"platform": platform})
    index = json.dumps({"schemaVersion": 2, "manifests": entries})
    put = ["curl", "-sf", "--noproxy", "*", "-XPUT", f"-HContent-Type: {OCI_INDEX}", "-d", index]
    run(*put, f"{registry.upstream}/v2/app/manifests/all")

    name = f"{registry.host}/app:all"
    for architecture in ("mips64le", "s390x"):
        words = ("pull", f"--platform=linux/{architecture}", name)
        assert ("GET", "manifests") in requests_of(registry, *words)
        assert inspect(name)["Architecture"] == architecture
        assert requests_of(registry, *words) == [("HEAD", "manifests")]
    assert f"{registry.host}/app@{digest_of(index)}" in inspect(name)["RepoDigests"]
