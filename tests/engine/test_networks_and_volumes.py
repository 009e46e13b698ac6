"""Networks and volumes, where test_replay.py cannot compare them with Debian's dockerd."""

import socket

import pytest

from command import hutch, start
from engine_api import Api
from harness import TIMEOUT

pytestmark = pytest.mark.rootless


def test_published_ports_are_at_the_gateway_of_bridge(api):
    start("box", "-p 0:80")
    hutch("exec box httpd")
    gateway = api.get("/networks/bridge")["IPAM"]["Config"][0]["Gateway"]
    [binding] = api.get("/containers/box/json")["NetworkSettings"]["Ports"]["80/tcp"]
    assert gateway == binding["HostIp"] == "127.0.0.1"
    with socket.create_connection((gateway, binding["HostPort"]), TIMEOUT) as connection:
        connection.sendall(b"GET /none HTTP/1.0\r\n\r\n")
        assert b"404" in connection.recv(100)


def test_dockers_cli_connects_and_disconnects_by_short_ids(docker):
    network = docker("network", "create", "--subnet=10.9.0.0/24", "--label=a=b", "app")[:8]
    start("client", "--network app")
    box = start("box", "--network bridge")[:8]
    docker("network", "connect", "--alias=www", "--ip=10.9.0.7", network, box)
    assert "10.9.0.7" in hutch("exec client ping -c 1 www")
    assert (
        docker("network", "ls", "-f", "dangling=false", "-f", "label=a", "--format={{.Name}}")
        == "app\n"
    )
    assert "active endpoints" in docker.attempt("network", "rm", network).stderr
    docker("network", "disconnect", network, box)
    assert (
        docker("network", "inspect", "-f", "{{range .Containers}}{{.Name}}{{end}}", "app")
        == "client\n"
    )


def test_docker_inspect_tries_each_type_in_turn(docker):
    hutch("volume create No_Image")
    assert docker("inspect", "-f", "{{.Driver}}", "No_Image") == "local\n"
    assert "no such object: nothing" in docker.attempt("inspect", "nothing").stderr.lower()


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/networks/create", {"EnableIPv6": True}, "EnableIPv6"),
        ("/networks/create", {"EnableIPv4": False}, "EnableIPv4"),
        ("/networks/create", {"Driver": "overlay"}, "Driver"),
        ("/networks/create", {"Ingress": True}, "Ingress"),
        (
            "/networks/create",
            {"Options": {"com.docker.network.bridge.enable_icc": "false"}},
            "enable_icc",
        ),
        (
            "/networks/create",
            {"IPAM": {"Config": [{"AuxiliaryAddresses": {"a": "10.9.0.3"}}]}},
            "AuxiliaryAddresses",
        ),
        ("/networks/create", {"IPAM": {"Config": [{}, {}]}}, "IPAM.Config"),
        ("/networks/create", {"Labels": ["a"]}, "Labels"),
        (
            "/networks/bridge/connect",
            {"EndpointConfig": {"MacAddress": "02:00:00:00:00:01"}},
            "MacAddress",
        ),
        (
            "/networks/bridge/connect",
            {"EndpointConfig": {"IPAMConfig": {"IPv6Address": "::2"}}},
            "IPv6Address",
        ),
        ("/volumes/create", {"Driver": "nfs"}, "Driver"),
        ("/volumes/create", {"DriverOpts": {"o": "size=1m"}}, "DriverOpts"),
    ],
)
def test_a_field_that_cannot_be_honoured_is_named(api, path, body, field):
    status, message = api.request("POST", path, {"Name": "new"} | body).error
    assert (status, field in message) == (400, True), message
    assert hutch("network ls -qf type=custom") == hutch("volume ls -q") == ""


def test_a_prune_takes_named_volumes_only_if_asked_or_in_an_old_version(api):
    api.post("/volumes/create", {"Name": "named"})
    anonymous = api.post("/volumes/create", {})["Name"]
    assert api.post("/volumes/prune")["VolumesDeleted"] == [anonymous]
    assert api.post("/volumes/prune", filters={"all": ["true"]})["VolumesDeleted"] == ["named"]
    api.post("/volumes/create", {"Name": "named"})
    assert Api(api.path, "1.41").post("/volumes/prune")["VolumesDeleted"] == ["named"]
