"""A container without a mount namespace has its mounts in the runtime's, until it is deleted."""

from pathlib import Path

import pytest

from harness import run
from oci import namespace_of, needs_root

pytestmark = needs_root


def mounts():
    """Each with its flags, and whether it is shared."""
    return Path("/proc/self/mountinfo").read_text().splitlines()


@pytest.fixture
def volume(scratch, bundle):
    """A bind with a mount below it. As under systemd, all of the caller's mounts are shared."""
    path = scratch / "volume"
    (path / "inner").mkdir(parents=True)
    (path / "cover").mkdir()
    (path / "file").write_text("kept\n")
    run("mount", "-t", "tmpfs", "tmpfs", path / "inner")
    run("mount", "--make-rshared", scratch)
    run("mount", "--make-shared", "/dev")
    bundle.mount("/mnt", "bind", path, "rbind")
    yield path
    run("mount", "--make-private", "/dev")


@pytest.mark.parametrize("path", [None, "/proc/self/ns/mnt"])
def test_the_mount_namespace_is_inherited_and_left_as_it_was(oci, bundle, volume, path):
    bundle.namespace("mount", path)
    bundle.mount("/mnt/cover", "tmpfs", "tmpfs")
    bundle.mount("/again", "bind", bundle.rootfs / "mnt/cover", "bind")
    bundle.linux["maskedPaths"] += ["/mnt/file", "/mnt/file"]
    bundle.config["root"]["readonly"] = True
    before = mounts()
    pid = oci.start(bundle)
    assert namespace_of(pid, "mnt") == namespace_of("self", "mnt")
    assert [line for line in mounts() if f" {oci.root}/box/rootfs" not in line] == before
    assert oci.shell("echo same >/again/note; cat /mnt/cover/note /mnt/file") == "same\n"
    assert oci.shell("ls /../etc; probe open /etc/passwd w") == "passwd\nEROFS\n"
    oci("delete", "--force", "box")
    assert mounts() == before
    assert (volume / "file").read_text() == "kept\n"


def test_two_containers_of_one_bundle_end_in_any_order(oci, bundle, volume):
    bundle.namespace("mount", None)
    before = mounts()
    oci.start(bundle, "first")
    oci.start(bundle)
    oci("delete", "--force", "first")
    assert oci.shell("cat /mnt/file /proc/1/comm") == "kept\nsleep\n"
    oci("delete", "--force", "box")
    assert mounts() == before


def test_a_failure_leaves_nothing_mounted(oci, bundle, volume):
    bundle.namespace("mount", None)
    bundle.mount("/tmp", "nosuchfs", "x")
    before = mounts()
    assert "nosuchfs" in oci.refuses(bundle)
    assert mounts() == before


def test_a_delete_from_another_namespace_unmounts_too(oci, bundle, volume):
    bundle.namespace("mount", None)
    before = mounts()
    oci.start(bundle)
    run("unshare", "--mount", *oci.command, "delete", "--force", "box")
    assert mounts() == before


@pytest.mark.parametrize("path", ["", None])
def test_the_mounts_below_a_shared_bind_outlive_the_container(oci, bundle, volume, path):
    bundle.namespace("mount", path)
    bundle.linux["rootfsPropagation"] = "shared"
    before = mounts()
    oci.start(bundle)
    run("mount", "-t", "tmpfs", "later", volume / "cover")
    assert "/mnt/cover" in oci.shell("grep later /proc/self/mountinfo")
    run("umount", volume / "cover")
    oci("delete", "--force", "box")
    assert mounts() == before


def test_a_container_can_be_deleted_while_another_has_a_bind_of_its_root(oci, bundle, volume):
    bundle.namespace("mount", None)
    before = mounts()
    oci.start(bundle, "first")
    bundle.mount("/state", "bind", oci.root, "rbind")
    oci.start(bundle)
    oci("delete", "--force", "first")
    assert oci.shell("ls /state; cat /mnt/file") == "box\nkept\n"
    oci("delete", "--force", "box")
    assert mounts() == before


@pytest.mark.parametrize("source", ["link", "../../volume"])
def test_a_source_that_leads_out_of_the_root_is_no_peer_of_the_hosts(oci, bundle, volume, source):
    bundle.namespace("mount", None)
    (bundle.rootfs / "link").symlink_to(volume)
    bundle.mount("/out", "bind", f"rootfs/{source}", "rbind")
    bundle.mount("/out/cover", "tmpfs", "tmpfs")
    before = mounts()
    assert oci.run(bundle.script("cat /out/file")) == "kept\n"
    assert mounts() == before
