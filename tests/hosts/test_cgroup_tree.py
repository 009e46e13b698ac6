"""The cgroup v2 tree that Hutch mounts where the host has none."""

import pytest

from harness import HUTCH, run
from oci import IN_GUEST, PURE_V2


def without_tree(script: str, *before: str) -> str:
    prologue = 'umount --all --lazy --types cgroup2; mount -t tmpfs tmpfs /run; hutch="$0"\n'
    return run(*before, "unshare", "--mount", "sh", "-ec", prologue + script, HUTCH)


@pytest.mark.skipif(PURE_V2, reason="the controllers must be in v1")
def test_first_starts_share_one_mount_and_can_be_paused():
    output = without_tree("""
        $hutch pull hutch:busybox >/dev/null
        for name in a b c d; do $hutch run -d --name $name hutch:busybox sleep 1h >/dev/null & done
        wait
        $hutch pause a >/dev/null
        cat /run/hutch/cgroup/hutch-*/cgroup.freeze | sort | xargs
        $hutch rm -f a b c d >/dev/null
        find /run/hutch/cgroup -name 'hutch-*'
        grep -c cgroup2 /proc/mounts
    """)
    assert output == "0 0 0 1\n1\n"


@pytest.mark.full
@pytest.mark.skipif(not IN_GUEST, reason="a failure would change this machine's cgroups")
def test_the_options_of_the_hosts_mounts_stay():
    script = "$hutch run --rm hutch:busybox true; grep /run/hutch/cgroup /proc/mounts"
    assert "nsdelegate" in without_tree(script, "nsenter", "--cgroup=/proc/1/ns/cgroup")
