"""Records other than addresses, and the name servers of --dns."""

import json

import pytest

from harness import eventually
from internet import GIT, WEB, listens
from routes import every_route


def look_up(box, kind: str, name: str):
    """The records as Node gives them, or the code of its error."""
    show = "(e, found) => console.log(JSON.stringify(e ? e.code : found))"
    return json.loads(box.sh(f"node -e \"dns.resolve('{name}', '{kind}', {show})\""))


@pytest.fixture(scope="module")
def other_server(world):
    """The log of a name server at GIT, which knows a name that the host's does not."""
    log = world.internet.directory / "other-dns.log"
    with world.internet.visit():
        world.internet.start(
            "dnsmasq",
            *("--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/"),
            *(f"--listen-address={GIT}", "--bind-interfaces"),
            *("--log-queries", f"--log-facility={log}"),
            f"--host-record=wiki.corp.test,{WEB}",
            "--host-record=loop.corp.test,127.0.0.1",
            "--txt-record=wiki.corp.test,private",
        )
    eventually(lambda: listens(GIT, 53))
    return log


def test_every_record_of_an_allowed_name_is_answered_and_logged(start):
    box = start("--allow-host", "site.test", "--allow-host", "www.site.test:27017")
    (service,) = look_up(box, "SRV", "_mongodb._tcp.site.test")
    assert (service["name"], service["port"]) == ("db.site.test", 27017)
    assert look_up(box, "TXT", "site.test") == [["hello"]]
    assert look_up(box, "MX", "site.test")[0]["exchange"] == "mail.site.test"
    assert look_up(box, "CNAME", "www.site.test") == ["db.site.test"]
    assert look_up(box, "ANY", "www.site.test") == "ENODATA"
    assert box.verdicts("dns") == [
        ("_mongodb._tcp.site.test", 0, True, "site.test"),
        ("site.test", 0, True, "site.test"),
        ("site.test", 0, True, "site.test"),
        ("www.site.test", 0, True, "www.site.test:27017"),
    ]


def test_no_query_for_another_name_leaves(start, servers):
    box = start("--allow-host", "site.test")
    for kind, name in [
        ("TXT", "unsent.site.test"),
        ("TXT", "_unsent._tcp.site.test"),
        ("SRV", "_unsent._tcp.other.test"),
        ("SRV", "_a.unsent._tcp.site.test"),
        ("SRV", "_unsent._tcp.site.test"),
        ("SRV", "_mongodb._tcp.unsent.site.test"),
    ]:
        assert look_up(box, kind, name) == "ENOTFOUND"
    assert [allowed for _, _, allowed, _ in box.verdicts("dns")] == [False] * 6
    assert "unsent" not in servers.internet.queries()


def test_an_uncommon_service_is_looked_up_once_it_has_an_entry(start, servers):
    look_up(start("--allow-host", "_etcd._tcp.site.test"), "SRV", "_etcd._tcp.site.test")
    assert "_etcd._tcp.site.test" in servers.internet.queries()


def test_a_secrets_host_has_its_records_too(vaulted):
    assert look_up(vaulted(network=["--network", "bridge"]), "TXT", "site.test") == [["hello"]]


@every_route
def test_another_name_server_takes_the_place_of_the_hosts(start, other_server):
    box = start("--network", "bridge", "--dns", GIT, "--dns-search", "corp.test")
    assert box.sh("curl -sS http://wiki/who") == "wiki"
    assert look_up(box, "TXT", "wiki.corp.test") == [["private"]]
    assert "Could not resolve" in box.failure_of("curl -sS http://site.test/who")


def test_another_name_server_is_no_way_around_an_allow_list(start, other_server, servers):
    box = start(
        "--dns", GIT, "--allow-host", "wiki.corp.test", "--allow-host", "loop.corp.test:9001"
    )
    assert box.sh("curl -sS http://wiki.corp.test/who") == "wiki.corp.test"
    assert look_up(box, "TXT", "unsent.corp.test") == "ENOTFOUND"
    box.failure_of(f"echo >/dev/tcp/{GIT}/53")
    box.failure_of("curl -sS http://loop.corp.test:9001/who")
    assert "unsent" not in other_server.read_text()
    assert len(servers.requests) == 1


def test_a_member_can_be_the_name_server(start, hutch):
    hutch("network", "create", "--internal", "--subnet", "10.8.0.0/24", "back")
    server = start("--network", "name=back,alias=names")
    # It answers every question with 10.8.0.99.
    answer = (
        "from socket import *; s = socket(type=SOCK_DGRAM); s.bind(('', 53)); s.settimeout(60);"
        "print(flush=True); q, peer = s.recvfrom(512); h = bytes.fromhex;"
        "s.sendto(q[:2] + h('81800001000100000000') + q[12:]"
        "+ h('c00c000100010000000100040a080063'), peer)"
    )
    box = start("--network", "back", "--dns", "10.8.0.2")
    resolve = "python3 -c \"import socket; print(socket.gethostbyname('{}'))\""
    with server.start(f'python3 -c "{answer}"') as process:
        process.stdout.readline()
        assert box.sh(resolve.format("names")) == "10.8.0.2\n"
        assert box.sh(resolve.format("web.service.test")) == "10.8.0.99\n"
