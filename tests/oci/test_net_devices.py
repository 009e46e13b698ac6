"""The network devices that a config moves into its container."""

import os

import pytest

from harness import run
from oci import interfaces_of, needs_root

pytestmark = needs_root


def add_veth(name, peer):
    run("ip", "link", "add", name, "type", "veth", "peer", "name", peer)


@pytest.mark.parametrize("user_namespace", [False, True])
def test_a_net_device_can_be_named_by_a_template(oci, bundle, user_namespace):
    if user_namespace:
        bundle.map_ids()
    add_veth("any", "fixed")
    run("ip", "address", "add", "192.0.2.1", "peer", "192.0.2.9", "dev", "any")
    bundle.linux["netDevices"] = {"any": {"name": "net%d"}, "fixed": {"name": "net0"}}
    bundle.linux["sysctl"] = {"net.ipv4.conf.net1.arp_ignore": "2"}
    address = interfaces_of(oci.start(bundle))["net1"]["addr_info"][0]
    assert (address["local"], address["address"]) == ("192.0.2.1", "192.0.2.9")
    assert oci.shell("cat /proc/sys/net/ipv4/conf/net1/arp_ignore") == "2\n"


def test_net_devices_are_all_checked_first_and_never_moved_back(oci, bundle):
    owner = oci.start(bundle, "owner")
    bundle.namespace("network", f"/proc/{owner}/ns/net")
    add_veth("one", "two")
    bundle.linux["netDevices"] = {"one": {"name": "same"}, "two": {"name": "same"}}
    assert "already has an interface 'same'" in oci.refuses(bundle)
    assert {"one", "two"} <= interfaces_of(os.getpid()).keys()
    bundle.linux["netDevices"] = {"one": {}, "two": {}}
    oci.run(bundle.script("true"))
    assert {"one", "two"} <= interfaces_of(owner).keys()


def test_a_net_device_is_known_by_its_alternative_names(oci, bundle):
    long_name = "longer-than-any-main-name"
    add_veth("left", "right")
    run("ip", "link", "property", "add", "dev", "left", "altname", long_name, "altname", "port")
    run("ip", "link", "property", "add", "dev", "right", "altname", "other")
    bundle.linux["netDevices"] = {"left": {}, "right": {"name": "port"}}
    assert "already has an interface 'port'" in oci.refuses(bundle)
    bundle.linux["netDevices"] = {"left": {}, "port": {"name": "net0"}}
    assert "another of its names" in oci.refuses(bundle)
    bundle.linux["netDevices"] = {long_name: {}, "other": {"name": "net0"}}
    assert {"left", "net0"} <= interfaces_of(oci.start(bundle)).keys()
