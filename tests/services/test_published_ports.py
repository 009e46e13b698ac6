"""-p with ranges, -P, --expose and --add-host, and servers that bind only one address."""

import json
import socket

import pytest

from crafted import directory, file, load_image
from harness import ROOTLESS, eventually, fetch
from hutch_cli import attempt, hutch, inside, once, refusal, start
from registries import Reply, Server

pytestmark = pytest.mark.rootless

ETH0 = "$(ip -4 -o addr show eth0 | awk '{ print $4 }' | cut -d/ -f1)"


@pytest.fixture
def web() -> str:
    exposed = {"80/tcp": {}, "53/udp": {}, "81": {}, "9/sctp": {}}
    return load_image("web", [directory("www"), file("www/index.html", "hi")], ExposedPorts=exposed)


def published(name: str) -> list[tuple[str, int, int]]:
    ports = json.loads(hutch("port", "--json", name))
    assert {port["address"] for port in ports} <= {"127.0.0.1"}
    return [(port["protocol"], port["guest"], port["host"]) for port in ports]


def test_publish_all_takes_the_exposed_ports_that_have_no_p(web):
    start("all", web, "-P", "--expose", "80-82", "-p", "18081:81")
    ports = published("all")
    assert sorted(port[:2] for port in ports) == [
        ("tcp", 80),
        ("tcp", 81),
        ("tcp", 82),
        ("udp", 53),
    ]
    assert ("tcp", 81, 18081) in ports
    inside("all", "httpd -p 82 -h /www")
    assert fetch(int(hutch("port", "all", "82").split(":")[1])) == b"hi"

    assert published(start("only-exposed", web, "--expose", "82")) == []
    assert "no ports to publish" in refusal("run", "-P", "--network", "host", web, "true")
    assert "at most 4096" in refusal("run", "-P", "--expose", "1-5000", web, "true")


def test_a_range_is_published_port_for_port(web):
    start("range", web, "-p", "18080-18082:80-82", "-p", "published=18090,target=82")
    inside("range", "httpd -p 82 -h /www")
    assert fetch(18082) == fetch(18090) == b"hi"
    with pytest.raises(ConnectionError):
        fetch(18081)


def test_one_port_takes_the_first_free_one_of_a_range(web):
    flags = ("-p", "18080-18081:80")
    assert published(start("first", web, *flags)) == [("tcp", 80, 18080)]
    assert published(start("second", web, *flags)) == [("tcp", 80, 18081)]
    assert "127.0.0.1:18080-18081" in refusal("run", *flags, web, "true")
    hutch("stop", "-t0", "first")
    hutch("fork", "first", "fork")
    assert published("fork") == [("tcp", 80, 18080)]


@pytest.mark.parametrize(
    "network", [("--network", "none"), ("--network", "unrestricted"), ("--allow-host", "a.test")]
)
def test_a_server_is_served_whichever_address_it_binds(web, network):
    start("server", web, "-p", "18080:80", *network)
    addresses = ["$(hostname -i)", "[::1]", "127.0.0.9", "127.0.0.1"]
    for address in addresses + ([] if "none" in network else [ETH0]):
        inside("server", f"httpd -p {address}:80 -h /www")
        hutch("port", "--wait", "60", "server", "80")
        assert fetch(18080) == fetch(18080) == b"hi", address
        inside("server", "killall httpd; while netstat -ltn | grep -q :80; do usleep 1000; done")


@pytest.mark.skipif(bool(ROOTLESS), reason="only root can use the store with hutch:base")
@pytest.mark.parametrize("address", ["$(hostname)", "::1", "::", "0.0.0.0"])
def test_a_udp_server_that_starts_after_its_client_is_served(debian_store, address):
    start("server", "hutch:base", "--image-store", debian_store, "-p", "18053:53/udp")
    echo = (
        '$s = IO::Socket::IP->new(LocalHost => shift, LocalPort => 53, Proto => "udp") or die;'
        "$s->send(uc $text) while $s->recv($text, 99)"
    )
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.connect(("127.0.0.1", 18053))
        client.settimeout(0.05)

        def is_answered() -> bool:
            client.send(b"hi")
            try:
                return client.recv(99) == b"HI"
            except TimeoutError:
                return False

        assert not is_answered()
        hutch("exec", "-d", "server", "sh", "-c", f"perl -MIO::Socket::IP -e '{echo}' {address}")
        eventually(is_answered)


def test_add_host_writes_its_lines(web):
    flags = ("--add-host", "db:192.0.2.7", "--add-host", "v6=[2001:db8::7]")
    assert "192.0.2.7\tdb\n2001:db8::7\tv6\n" in once(web, "cat /etc/hosts", *flags)


def test_host_gateway_reaches_the_ports_that_are_open_and_no_others(web):
    def get(*flags: str):
        alias = ("--add-host", "host.docker.internal:host-gateway")
        url = f"http://host.docker.internal:{port}/"
        return attempt("run", "--rm", *alias, *flags, web, "wget", "-qO-", url)

    with Server(lambda _: Reply(200, body=b"host")) as server:
        port = str(server.server_address[1])
        assert get("--network", "host").stdout == "host"
        for mode in ("none", "limited", "unrestricted"):
            assert get("--network", mode, "--allow-local-port", port).stdout == "host"
            assert "can't connect" in get("--network", mode, "--allow-local-port", "1").stderr
        assert "can't connect" in get("--network", "unrestricted").stderr


def test_port_waits_for_a_listener(web):
    start("box", web, "--network=none", "-p0:80")
    for words, reason in {
        "50ms box 80": "listens on port 80 after 50 ms",
        "1h box": "needs a TCP port",
        "1h box 80/udp": "needs a TCP port",
        "1h box 81": "does not publish",
        "soon box 80": "--wait",
    }.items():
        assert reason in refusal("port", "--wait", *words.split())
    hutch("exec", "-d", "box", "httpd", "-f")
    assert hutch("port", "--wait", "2m", "box", "80") == hutch("port", "box", "80")
