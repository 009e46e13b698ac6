"""A config's root, mounts and device nodes, seen from inside."""

import os
from pathlib import Path

import pytest

from harness import KERNEL, run
from oci import SPARE_IDS, needs_root

pytestmark = needs_root


def mount_line(output, place):
    """The flags of the last mount there, its propagation, and its filesystem's options."""
    fields = [line.split() for line in output.splitlines() if line.split()[4] == place][-1]
    propagation = {field.partition(":")[0] for field in fields[6 : fields.index("-")]}
    return set(fields[5].split(",")), propagation, set(fields[-1].split(","))


def tmpfs(path, *options):
    run("mount", "--mkdir", "-t", "tmpfs", *options, "tmpfs", path)
    return path


# Options, and the flags, propagation and filesystem options that a tmpfs then has.
RW = {"rw", "relatime"}
OPTIONS = [
    ("defaults,silent,loud,iversion,noiversion", RW, set(), set()),
    ("ro,nosuid,nodev,noexec", {"ro", "nosuid", "nodev", "noexec", "relatime"}, set(), set()),
    ("ro,rw,nosuid,suid,nodev,dev,noexec,exec", RW, set(), set()),
    (
        "noatime,nodiratime,nosymfollow",
        {"rw", "noatime", "nodiratime", "nosymfollow"},
        set(),
        set(),
    ),
    ("noatime,atime,nodiratime,diratime,nosymfollow,symfollow", RW, set(), set()),
    ("strictatime", {"rw"}, set(), set()),
    ("strictatime,norelatime", {"rw"}, set(), set()),
    ("strictatime,nostrictatime", RW, set(), set()),
    ("noatime,relatime", RW, set(), set()),
    ("sync,dirsync,lazytime", RW, set(), {"sync", "dirsync", "lazytime"}),
    ("sync,async,lazytime,nolazytime,nomand", RW, set(), set()),
    ("shared", RW, {"shared"}, set()),
    ("rshared,private", RW, set(), set()),
    ("shared,rprivate", RW, set(), set()),
    ("unbindable", RW, {"unbindable"}, set()),
    ("runbindable", RW, {"unbindable"}, set()),
]


def test_each_mount_option_has_its_effect(oci, bundle):
    for index, (options, *_) in enumerate(OPTIONS):
        bundle.mount(f"mnt/{index}", "tmpfs", "tmpfs", *options.split(","))
    output = oci.run(bundle.script("cat /proc/self/mountinfo"))
    for index, (options, *wanted) in enumerate(OPTIONS):
        flags, propagation, of_filesystem = mount_line(output, f"/mnt/{index}")
        assert [flags, propagation, of_filesystem & {"sync", "dirsync", "lazytime"}] == wanted, (
            options
        )


def test_remount_changes_an_earlier_mount(oci, bundle):
    bundle.mount("/mnt", "tmpfs", "tmpfs", "size=1m")
    bundle.mount("/mnt", "tmpfs", "tmpfs", "remount", "ro", "size=2m")
    flags, _, of_filesystem = mount_line(oci.run(bundle.script("cat /proc/self/mountinfo")), "/mnt")
    assert "ro" in flags
    assert "size=2048k" in of_filesystem


def test_an_option_covers_the_mounts_below_only_if_it_is_recursive(oci, bundle, scratch):
    tmpfs(tmpfs(scratch / "top") / "below")
    for name, *options in (
        ["alone", "bind"],
        ["top", "rbind", "ro"],
        ["all", "rbind", "rro", "rnoexec", "rnoatime"],
    ):
        bundle.mount(f"/mnt/{name}", "none", scratch / "top", *options)
    output = oci.run(bundle.script("cat /proc/self/mountinfo"))
    assert "/mnt/alone/below" not in output
    assert [mount_line(output, place)[0] for place in ("/mnt/top", "/mnt/top/below")] == [
        {"ro", "relatime"},
        RW,
    ]
    assert mount_line(output, "/mnt/all/below")[0] == {"ro", "noexec", "noatime"}


@pytest.mark.parametrize(
    ("option", "arrives", "leaves"),
    [
        ("rprivate", False, False),
        ("slave", True, False),
        ("rslave", True, False),
        ("rshared", True, True),
    ],
)
def test_mount_events_propagate_as_asked(oci, bundle, scratch, option, arrives, leaves):
    run("mount", "--make-shared", scratch)
    volume = tmpfs(scratch / "volume", "--make-shared")
    bundle.mount("/mnt", "bind", volume, "rbind", option)
    bundle.linux["rootfsPropagation"] = "shared"
    bundle.grant("SYS_ADMIN")
    oci.start(bundle)
    tmpfs(volume / "from-host")
    oci.shell("mkdir /mnt/from-container && mount -t tmpfs tmpfs /mnt/from-container")
    assert ("from-host" in oci.shell("cat /proc/self/mountinfo")) == arrives
    ours = Path("/proc/self/mountinfo").read_text()
    assert ("from-container" in ours) == leaves
    assert str(bundle.rootfs) not in ours


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("private", set()),
        ("slave", {"master"}),
        ("shared", {"shared", "master"}),
        ("unbindable", {"unbindable"}),
    ],
)
def test_the_root_has_its_propagation(oci, bundle, scratch, name, wanted):
    run("mount", "--make-shared", scratch)
    bundle.linux["rootfsPropagation"] = name
    assert mount_line(oci.run(bundle.script("cat /proc/self/mountinfo")), "/")[1] == wanted


def test_a_bind_can_have_its_owners_mapped(oci, bundle, scratch):
    (scratch / "volume").mkdir()
    mapping = [{"containerID": 0, "hostID": 710001234, "size": 1}]
    bundle.mount(
        "/mnt",
        "bind",
        scratch / "volume",
        "bind",
        "idmap",
        uidMappings=mapping,
        gidMappings=mapping,
    )
    assert oci.run(bundle.script("stat -c %u:%g /mnt")) == "710001234:710001234\n"
    bundle.map_ids()
    bundle.mount("/tmp", "bind", scratch / "volume", "rbind", "ridmap")
    assert oci.run(bundle.script("stat -c %u /mnt /tmp /etc")).split() == ["1234", "0", "65534"]


def test_root_of_a_user_namespace_cannot_make_a_bind_writable(oci, bundle, scratch):
    (scratch / "volume").mkdir()
    os.chown(scratch / "volume", SPARE_IDS[0]["hostID"], -1)
    bundle.mount("/mnt", "bind", scratch / "volume", "bind", "ro")
    bundle.mount("/tmp", "tmpfs", "tmpfs", "ro")
    bundle.map_ids()
    bundle.grant("SYS_ADMIN")
    bundle.script(
        "for d in /tmp /mnt; do mount -o remount,bind,rw $d; touch $d/f; ls $d/*; done; true"
    )
    assert oci.run(bundle) == "/tmp/f\n"


def test_a_link_in_the_root_cannot_lead_a_mount_out_of_it(oci, bundle, scratch):
    (bundle.rootfs / "link").symlink_to(f"../../..{scratch}/outside")
    bundle.mount("/link/made", "tmpfs", "tmpfs")
    assert f" {scratch}/outside/made " in oci.run(bundle.script("cat /proc/self/mountinfo"))
    assert not (scratch / "outside").exists()


def test_a_listed_path_that_leads_to_the_root_takes_effect_or_is_refused(oci, bundle):
    (bundle.rootfs / "link").symlink_to("/")
    bundle.linux["readonlyPaths"].append("/link")
    oci.start(bundle)
    assert (
        oci.shell("probe open /etc/passwd w; probe open /proc/1/root/etc/passwd w") == "EROFS\n" * 2
    )
    assert oci.shell("cat /proc/self/mountinfo") == oci.shell("cat /proc/1/mountinfo")
    bundle.linux["maskedPaths"].append("/link")
    assert "cannot be masked" in oci.refuses(bundle)


def test_another_procfs_than_the_containers_can_be_covered(oci, bundle):
    bundle.mount("/mnt/proc", "proc", "proc")
    bundle.mount("/mnt/proc", "tmpfs", "tmpfs")
    assert oci.run(bundle.script("ls /mnt/proc")) == ""


def test_mount_data_is_read_as_mount_8_does(oci, bundle):
    bundle.mount("/mnt", "tmpfs", "tmpfs", 'size="1m",mode=700')
    assert {"size=1024k", "mode=700"} <= mount_line(
        oci.run(bundle.script("cat /proc/self/mountinfo")), "/mnt"
    )[2]


def test_an_overlay_can_have_a_long_list_of_layers(oci, bundle, scratch):
    if KERNEL < (6, 8):
        pytest.skip("it needs Linux 6.8")
    layers = [scratch / (letter * 150) for letter in "ab"]
    for layer in layers:
        layer.mkdir()
        (layer / "file").write_text(layer.name[0])
    bundle.mount("/mnt", "overlay", "overlay", "lowerdir=" + ":".join(map(str, layers)))
    assert oci.run(bundle.script("cat /mnt/file")) == "a"


def test_no_node_is_made_in_a_dev_that_is_a_bind(oci, bundle, scratch):
    (scratch / "dev").mkdir()
    bundle.config["mounts"] = []
    bundle.mount("/dev", "bind", scratch / "dev", "rbind")
    bundle.linux["devices"] = [{"path": "/dev/extra", "type": "c", "major": 1, "minor": 3}]
    assert "/dev is a bind" in oci.refuses(bundle)
    assert list((scratch / "dev").iterdir()) == []


def test_a_device_cannot_replace_another_file(oci, bundle):
    bundle.linux["devices"] = [{"path": "/etc/passwd", "type": "c", "major": 1, "minor": 3}]
    assert "the device '/etc/passwd': another file is there" in oci.refuses(bundle)


def test_a_root_without_a_dev_mount_can_be_used_twice(oci, bundle):
    bundle.config["mounts"] = []
    for _ in range(2):
        assert oci.run(bundle.script("head -c 3 /dev/zero | wc -c")) == "3\n"


@pytest.mark.parametrize("user_namespace", [False, True])
def test_a_bind_of_the_bundle_does_not_hold_the_containers_mounts(oci, bundle, user_namespace):
    if user_namespace:
        bundle.map_ids()
    bundle.mount("/mnt", "bind", bundle.path, "rbind")
    listed = oci.run(bundle.script("cut -d ' ' -f 5 /proc/self/mountinfo")).split()
    assert [place for place in listed if place.startswith("/mnt")] == ["/mnt"]


def test_a_root_that_is_out_of_reach_hides_the_hosts_files_too(oci, bundle, scratch):
    bundle.map_ids()
    scratch.chmod(0o700)
    oci.start(bundle)
    assert oci.shell("ls /../etc") == "passwd\n"
