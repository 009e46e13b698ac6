import base64
import tarfile
from collections.abc import Iterator
from pathlib import Path

import pytest

import hutch
from harness import output_of, require_program, run
from hutch import ImageStore, RegistryOptions, Sandbox, SandboxFactory
from registries import PASSWORD, USER, docker_registry, password_auth


@pytest.fixture
def images(busybox_store: Path) -> ImageStore:
    return ImageStore(image_stores=[busybox_store])


@pytest.fixture
def registry(tmp_path: Path) -> Iterator[str]:
    with docker_registry(tmp_path, password_auth(tmp_path)) as host:
        yield host


def test_list_and_find(images: ImageStore) -> None:
    (busybox,) = images.list()
    assert busybox == images.find("hutch:busybox") == images.find(busybox.id)
    assert (busybox.id[:7], busybox.platform[:6], busybox.read_only) == ("sha256:", "linux/", True)
    assert busybox.size > 0
    with pytest.raises(hutch.NotFoundError):
        images.find("absent")


def test_a_commit_has_only_the_variables_of_its_changes(images, factory):
    factory.run("source", environment={"KEY": "hidden"})
    images.commit("source", "changed", changes=["ENV MODE=on"])
    with factory.run("copy", image_name="changed:latest") as sandbox:
        assert output_of(sandbox, "echo $KEY,$MODE") == ",on\n"


def test_commit_tag_remove_and_prune(
    images: ImageStore, factory: SandboxFactory, box: Sandbox
) -> None:
    box.write_file("/made", b"here")
    image = images.commit("box", "one")
    images.tag("one", "two")
    assert images.remove("one") == hutch.RemovedImages(["docker.io/library/one:latest"], [], 0)
    with factory.run("a", image_name="two:latest") as sandbox:
        assert output_of(sandbox, "cat /made") == "here"
        with pytest.raises(hutch.Error) as caught:
            images.remove("two")
        assert caught.value.code == "conflict"
    assert images.prune().ids == []
    assert image.id in images.prune(all=True).ids


def test_save_and_load(images: ImageStore, tmp_path: Path) -> None:
    images.save(["hutch:busybox"], tmp_path / "saved.tar")
    (loaded,) = ImageStore(tmp_path / "other").load(tmp_path / "saved.tar", name="copy")
    assert loaded.id == images.find("hutch:busybox").id
    assert loaded.names == ["docker.io/library/copy:latest"]


def test_import_rootfs(images: ImageStore, factory: SandboxFactory, tmp_path: Path) -> None:
    with tarfile.open(tmp_path / "rootfs.tar", "w") as archive:
        archive.add("/bin/busybox", "busybox")
    images.import_rootfs(tmp_path / "rootfs.tar", "bare:1")
    sandbox = factory.run("a", image_name="bare:1", default_command="/busybox sleep 3600")
    assert sandbox.exec(["/busybox", "echo", "hi"]).stdout.read() == "hi\n"


def test_login_pull_and_logout(images: ImageStore, registry: str, tmp_path: Path) -> None:
    require_program("skopeo")
    name, archive = f"{registry}/private", tmp_path / "saved.tar"
    images.save(["hutch:busybox"], archive)
    push = ["skopeo", "copy", "--dest-tls-verify=false", f"--dest-creds={USER}:{PASSWORD}"]
    run(*push, f"oci-archive:{archive}", f"docker://{name}")
    other = ImageStore(tmp_path / "other")
    options = RegistryOptions(auth_file=tmp_path / "auth.json")

    with pytest.raises(hutch.Error):
        other.login(registry, USER, "wrong", options=options)
    other.login(registry, USER, PASSWORD, options=options)
    assert base64.b64encode(f"{USER}:{PASSWORD}".encode()) in (tmp_path / "auth.json").read_bytes()
    assert other.pull(name, options=options).id == images.find("hutch:busybox").id
    other.logout(registry, options=options)
    with pytest.raises(hutch.Error, match="log"):
        other.pull(name, options=options)
