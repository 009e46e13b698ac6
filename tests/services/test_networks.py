"""Shared networks, seen from their members. tests/network has their outbound traffic."""

import json
import os
import signal
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import pytest

import hutch as library
from harness import HUTCH, TIMEOUT, eventually, needs_cgroups, output_of, run
from hutch_cli import attempt, refusal

pytestmark = pytest.mark.rootless

IMAGE = "hutch:busybox"
#: Answers with the first argument.
SERVER = ("sh", "-c", 'mkdir -p /www; echo "$0" >/www/index.html; exec httpd -f -h /www')


class Cli:
    def __init__(self, images: Path) -> None:
        self.flags = ["--image-store", images]

    def __call__(self, *words: str) -> str:
        return run(HUTCH, *self.flags, *words).strip()

    def refusal(self, *words: str) -> str:
        return refusal(*self.flags, *words)

    def serve(self, name: str, *flags: str) -> str:
        container_id = self("run", "-d", "--name", name, *flags, IMAGE, *SERVER, name)
        self.await_server(name)
        return container_id

    def await_server(self, name: str) -> None:
        self.sh(name, "until netstat -ltn | grep -q ':80 '; do sleep 0.01; done")

    def sh(self, name: str, script: str) -> str:
        return self("exec", name, "sh", "-ec", script)

    def fetch(self, client: str, host: str) -> str:
        """Who answers there, or an empty string."""
        return self.sh(client, f"timeout 20 wget -qO- http://{host}/ || true")

    def pings(self, client: str, address: str) -> bool:
        return attempt("exec", client, "ping", "-c1", "-W1", address).returncode == 0

    def resolve(self, client: str, name: str) -> list[str]:
        lines = self.sh(client, f"nslookup -type=a {name}. || true").splitlines()
        return [line.split()[1] for line in lines[2:] if line.startswith("Address")]

    def inspect(self, name: str) -> dict:
        return json.loads(self("inspect", name))[0]

    def address(self, name: str) -> str:
        return self.inspect(name)["network"]["networks"][0]["address"]

    def members(self, network: str) -> list[str]:
        found = json.loads(self("network", "inspect", network))[0]["Containers"]
        return sorted(member["Name"] for member in found.values())

    def names(self, *flags: str) -> list[str]:
        return self("network", "ls", "--format", "{{.Name}}", *flags).split()


@pytest.fixture(scope="module")
def images(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    root = tmp_path_factory.mktemp("images")
    run(HUTCH, "--root", root, "pull", IMAGE)
    yield root
    run(HUTCH, "--root", root, "reset", "--force")


@pytest.fixture
def hutch(images: Path) -> Cli:
    cli = Cli(images)
    cli("network", "create", "--subnet", "10.9.0.0/24", "front")
    return cli


def test_networks_are_created_listed_and_removed(hutch):
    network_id = hutch("network", "create", "-d", "bridge", "--internal", "--label", "a=1", "back")
    assert hutch.names() == ["back", "bridge", "front", "host", "none"]
    assert hutch("network", "ls").split("\n")[1].split() == [
        network_id[:12],
        "back",
        "bridge",
        "local",
    ]
    assert hutch.names("-f", "label=a=1") == ["back"]
    assert hutch.names("-f", "type=builtin", "-f", "driver=null") == ["none"]
    assert hutch("network", "ls", "-q", "--no-trunc", "-f", "name=^ba") == network_id
    shown = "{{.Name}} {{.Internal}} {{.Labels.a}} {{json .IPAM.Config}}"
    assert hutch("network", "inspect", "-f", shown, network_id[:12]) == (
        'back true 1 [{"Gateway":"172.18.0.1","Subnet":"172.18.0.0/16"}]'
    )
    assert hutch("network", "rm", "back") == "back"
    assert "no network 'back'" in hutch.refusal("network", "rm", "back")
    assert hutch("network", "rm", "-f", "back") == ""


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("network create front", "already exists"),
        ("network create host", "predefined"),
        ("network create limited", "predefined"),
        ("network create ../up", "must be 1 to 128"),
        ("network create -d overlay x", "'overlay'"),
        ("network create -o a=b x", "-o is not supported"),
        ("network create --ipv6 x", "--ipv6"),
        ("network create --subnet 10.9.0.128/25 x", "overlaps 10.9.0.0/24"),
        ("network create --gateway 10.1.0.1 x", "needs a subnet"),
        ("network rm bridge", "predefined"),
        (f"run --network missing {IMAGE} true", "no network 'missing'"),
        (f"run --network front --network host {IMAGE} true", "cannot be combined"),
        (f"run --network front --network front {IMAGE} true", "named twice"),
        (f"run --network front --ip 10.8.0.2 {IMAGE} true", "10.9.0.0/24"),
        (f"run --network name=front,mac-address=1 {IMAGE} true", "'mac-address'"),
        (f"run --network bridge --network-alias db {IMAGE} true", "needs a network"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(hutch, words, cause):
    assert cause in hutch.refusal(*words.split())
    assert hutch.names("-f", "type=custom") == ["front"]
    assert hutch("ps", "-aq") == ""


def test_members_find_each_other_by_every_name(hutch):
    hutch.serve("client", "--network", "front")
    assert hutch.resolve("client", "db") == []
    flags = ["--network", "front", "--network-alias", "sql.1", "-h", "machine", "--ip", "10.9.0.77"]
    short_id = hutch.serve("Db", *flags)[:12]
    for name in ("db", "DB", "db.front", "sql.1", "machine", short_id):
        assert hutch.fetch("client", name) == "Db", name
    assert hutch.fetch("Db", "client") == "client"
    assert "(10.9.0.77)" in hutch.sh("client", "ping -c1 db")
    assert "name = db.front" in hutch.sh("client", "nslookup 10.9.0.77")
    assert hutch.sh("Db", "hostname -i") == "10.9.0.77"
    assert "inet 10.9.0.77/24" in hutch.sh("Db", "ip address show eth0")
    assert hutch.members("front") == ["Db", "client"]

    hutch("stop", "Db")
    assert hutch.resolve("client", "db") == []
    assert hutch.members("front") == ["client"]


def test_an_alias_of_several_members_gives_them_all(hutch):
    with ThreadPoolExecutor() as pool:
        names = [f"web{number}" for number in range(6)]
        list(pool.map(lambda name: hutch.serve(name, "--network", "name=front,alias=web"), names))
    answers = [hutch.resolve("web0", "web") for _ in range(2)]
    assert sorted(answers[0]) == [f"10.9.0.{number}" for number in range(2, 8)]
    assert answers[0][0] != answers[1][0]
    assert [hutch.fetch("web0", name) for name in names] == names


def test_networks_are_apart_even_with_a_member_of_both(hutch):
    hutch("network", "create", "--internal", "--subnet", "10.8.0.0/24", "back")
    admin = ["--cap-add", "NET_ADMIN"]
    hutch.serve("both", "--network", "front", "--network", "back")
    hutch.serve("web", "--network", "front", *admin)
    hutch.serve("db", "--network", "back", *admin)
    assert [hutch.fetch("both", name) for name in ("web", "db")] == ["web", "db"]
    assert hutch.resolve("web", "both") == ["10.9.0.2"]
    assert hutch.resolve("db", "both") == ["10.8.0.2"]
    assert hutch.resolve("db", "web") == []

    # Linux answers for any of its addresses on any interface, unless the bridge intervenes.
    hutch.sh("web", "ip route add 10.8.0.0/24 via 10.9.0.2")
    hutch.sh("db", "ip route add 10.9.0.0/24 via 10.8.0.2")
    assert hutch.pings("web", "10.9.0.2")
    assert not hutch.pings("web", "10.8.0.2")
    assert not hutch.pings("web", "10.8.0.3")


def test_an_address_has_one_owner_at_a_time(hutch):
    hutch("network", "create", "--subnet", "10.8.0.0/24", "--ip-range", "10.8.0.8/31", "small")
    for name in ("one", "two"):
        hutch.serve(name, "--network", "small")
    on_small = ["run", "--rm", "--network", "small"]
    assert "no free address" in hutch.refusal(*on_small, IMAGE, "true")
    assert "by the sandbox 'two'" in hutch.refusal(*on_small, "--ip", "10.8.0.9", IMAGE, "true")
    assert hutch.fetch("one", "two") == "two"

    # The former owner's namespace is kept, as connections that are still closing would keep it.
    with Path(f"/proc/{hutch.inspect('two')['state']['pid']}/ns/net").open():
        hutch("rm", "-f", "two")
        hutch.serve("heir", "--network", "small")
        assert hutch.fetch("one", "10.8.0.9") == "heir"


def test_a_network_outlives_the_member_that_began_it_and_its_killed_supervisor(hutch):
    for name in ("first", "second"):
        hutch.serve(name, "--network", "front")
    os.kill(hutch.inspect("first")["state"]["supervisor_pid"], signal.SIGKILL)
    eventually(lambda: hutch.members("front") == ["second"])
    assert hutch.resolve("second", "first") == []
    hutch.serve("third", "--network", "front")
    assert hutch.address("third") == "10.9.0.2"
    assert hutch.fetch("third", "second") == "second"

    for verb in ("start", "restart"):
        hutch(verb, "first")
        hutch.await_server("first")
        assert hutch.fetch("second", "first") == "first"


def test_a_suspended_supervisor_keeps_nobody_from_joining(hutch):
    hutch.serve("first", "--network", "front")
    supervisor = hutch.inspect("first")["state"]["supervisor_pid"]
    os.kill(supervisor, signal.SIGSTOP)
    try:
        assert hutch("run", "--rm", "--network", "front", IMAGE, "wget", "-qO-", "first") == "first"
    finally:
        os.kill(supervisor, signal.SIGCONT)


@needs_cgroups
def test_a_fork_joins_without_the_names_and_address_of_its_source(hutch):
    hutch.serve("db", "--network", "name=front,alias=sql,ip=10.9.0.50", "-h", "machine")
    hutch("fork", "db", "copy")
    assert hutch.resolve("db", "copy") == ["10.9.0.2"]
    for name in ("db", "sql", "machine"):
        assert hutch.resolve("copy", name) == ["10.9.0.50"]


def test_a_network_in_use_stays_and_a_stopped_member_finds_its_successor(hutch, store):
    hutch("network", "create", "--label", "keep", "spare")
    hutch("network", "create", "unused")
    hutch.serve("db", "--network", "front")
    assert "active endpoints" in hutch.refusal("network", "rm", "front")
    assert hutch("network", "prune", "-f", "--filter", "label!=keep") == "Deleted Networks:\nunused"
    hutch("stop", "db")
    hutch("network", "rm", "front", "spare")
    assert list((store / "networks").iterdir()) == []
    assert "no network 'front'" in hutch.refusal("start", "db")

    hutch("network", "create", "--internal", "--subnet", "10.7.0.0/24", "front")
    hutch("start", "db")
    assert hutch.address("db") == "10.7.0.2"
    assert hutch.inspect("db")["network"]["mode"] == "none"


def test_what_a_killed_command_left_is_cleared_and_a_damaged_network_can_be_removed(hutch, store):
    (network,) = (store / "networks").iterdir()
    (network / "network.json").write_text("{")
    (store / "networks" / ("0" * 64)).mkdir()
    assert hutch.names("-f", "type=custom") == ["(damaged)"]
    assert "damaged" in hutch.refusal("run", "--network", network.name, IMAGE, "true")
    hutch("network", "rm", network.name)
    hutch("network", "prune", "-f")
    assert list((store / "networks").iterdir()) == []


def test_a_member_of_an_internal_network_can_publish_a_port(hutch):
    hutch("network", "create", "--internal", "back")
    hutch.serve("db", "--network", "back", "-p", "0:80")
    assert hutch.inspect("db")["network"]["mode"] == "none"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{hutch('port', 'db', '80')}/", timeout=TIMEOUT) as reply:
        assert reply.read() == b"db\n"


@pytest.mark.parametrize("flags", ["", "--network bridge", "--network other"])
def test_a_running_sandbox_is_connected_and_disconnected(hutch, flags):
    hutch("network", "create", "other")
    hutch.serve("db", "--network", "front")
    hutch.serve("app", *flags.split())
    hutch("network", "connect", "--alias", "api", "--ip", "10.9.0.9", "front", "app")
    assert hutch.resolve("db", "api") == ["10.9.0.9"]
    assert (hutch.fetch("db", "api"), hutch.fetch("app", "db")) == ("app", "db")
    assert "already on" in hutch.refusal("network", "connect", "front", "app")

    hutch("restart", "app")
    assert hutch.fetch("app", "db") == "db"

    hutch("network", "disconnect", "front", "app")
    assert hutch.resolve("db", "api") == []
    assert not hutch.pings("db", "10.9.0.9")
    assert "10.9.0.9" not in hutch.sh("app", "ip address; cat /etc/hosts")
    assert "is not on" in hutch.refusal("network", "disconnect", "front", "app")


def test_a_stopped_sandbox_is_connected_at_its_next_start(hutch):
    hutch.serve("db", "--network", "front")
    hutch("create", "--name", "app", "--network", "none", IMAGE, "wget", "-qO-", "db")
    assert "disconnect that first" in hutch.refusal("network", "connect", "front", "app")
    hutch("network", "disconnect", "none", "app")
    hutch("network", "connect", "front", "app")
    assert hutch.members("front") == ["db"]
    assert hutch("start", "-a", "app") == "db"


def test_a_connection_that_fails_changes_nothing(hutch):
    hutch.serve("db", "--network", "front")
    hutch.serve("app")
    hutch.serve("fenced", "--network", "limited")
    before = hutch.inspect("app"), hutch.sh("app", "cat /etc/hosts /etc/resolv.conf")
    assert "in use" in hutch.refusal("network", "connect", "--ip", "10.9.0.2", "front", "app")
    assert (hutch.inspect("app"), hutch.sh("app", "cat /etc/hosts /etc/resolv.conf")) == before
    assert "allow-list" in hutch.refusal("network", "connect", "bridge", "fenced")
    assert (hutch.members("none"), hutch.members("bridge")) == (["app"], [])


def test_a_renamed_member_answers_to_its_new_name(hutch):
    for name in ("old", "client"):
        hutch.serve(name, "--network", "front")
    hutch("rename", "old", "new")
    assert (hutch.fetch("client", "new"), hutch.resolve("client", "old")) == ("old", [])
    assert hutch.members("front") == ["client", "new"]


@pytest.mark.parametrize("late", [False, True], ids=["from the start", "connected later"])
def test_a_member_joins_again_when_its_policy_restarts_it(hutch, late):
    hutch.serve("db", "--network", "front")
    hutch.serve("app", "--restart", "always", "--init=false", *([] if late else ["--net", "front"]))
    if late:
        hutch("network", "connect", "front", "app")

    def crash() -> None:
        pid = hutch.inspect("app")["state"]["pid"]
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: hutch.inspect("app")["state"]["pid"] not in (0, pid))
        hutch.await_server("app")

    crash()
    assert (hutch.fetch("db", "app"), hutch.fetch("app", "db")) == ("app", "db")
    hutch("network", "disconnect", "front", "app")
    crash()
    assert hutch.members("front") == ["db"]
    assert "eth0" not in hutch.sh("app", "ip link")


def test_a_sandbox_shares_the_network_of_another_until_that_stops(hutch):
    hutch.serve("db", "--network", "front")
    hutch.serve("app", "--network", "front", "-h", "machine")
    hutch("run", "-d", "--name", "side", "--network", "container:app", IMAGE, "sleep", "1d")
    assert [hutch.fetch("side", host) for host in ("127.0.0.1", "db")] == ["app", "db"]
    assert hutch.sh("side", "hostname; hostname -i").split() == ["machine", "10.9.0.3"]
    assert hutch.pings("side", "10.9.0.2")
    assert hutch.members("front") == ["app", "db"]
    assert "another's network" in hutch.refusal("network", "connect", "front", "side")

    hutch("rename", "app", "main")
    hutch("restart", "side")
    hutch("stop", "main")
    assert not hutch.pings("side", "10.9.0.2")
    assert "not running" in hutch.refusal("restart", "side")


def test_a_sandbox_with_a_writable_bind_can_share_a_network_too(hutch, tmp_path):
    hutch.serve("app", "--network", "front")
    flags = ["--rm", "--network", "container:app", "-v", f"{tmp_path}:/out"]
    hutch("run", *flags, IMAGE, "wget", "-qO", "/out/page", "app")
    assert (tmp_path / "page").read_text() == "app\n"


@pytest.mark.parametrize(
    "flags", ["-p 80", "-h name", "--dns 192.0.2.1", "--allow-host a.test", "--allow-local-port 80"]
)
def test_a_shared_network_takes_no_settings_of_its_own(hutch, flags):
    hutch("create", "--name", "app", IMAGE)
    assert "network" in hutch.refusal("create", "--net", "container:app", *flags.split(), IMAGE)
    hutch("create", "--net", "container:app", IMAGE)


def test_joining_and_leaving_are_events(hutch):
    hutch("run", "--rm", "--network", "front", IMAGE, "true")
    hutch("network", "rm", "front")
    shown = ["--filter", "type=network", "--format", "{{.Action}} {{.Actor.Attributes.name}}"]
    assert hutch("events", "--since", "1h", "--until", "0s", *shown).splitlines() == [
        f"{action} front" for action in ("create", "connect", "disconnect", "destroy")
    ]


def test_the_dns_settings_reach_resolv_conf(hutch):
    dns = ["--dns", "192.0.2.53", "--dns-search", "a.test", "--dns-option", "timeout:1"]

    def config_on(network: str) -> list[str]:
        flags = ["--rm", "--network", network, *dns]
        lines = hutch("run", *flags, IMAGE, "cat", "/etc/resolv.conf").splitlines()
        return [line for line in lines if line.startswith(("nameserver", "search", "options"))]

    given = ["nameserver 192.0.2.53", "search a.test", "options timeout:1"]
    assert config_on("none") == config_on("host") == given
    assert config_on("front") == [
        "nameserver 198.19.0.1",
        "search a.test",
        "options timeout:1 ndots:0",
    ]


def test_the_library_has_it_all(images):
    networks = library.NetworkStore()
    made = networks.create("back", internal=True, subnet="10.8.0.0/24", labels={"job": "7"})
    assert (made.gateway, made.labels, made.members) == ("10.8.0.1", {"job": "7"}, [])
    config = library.SandboxConfig("hutch", "busybox", image_stores=[images])
    factory = library.SandboxFactory.open(config)
    db = factory.run("db", network=made.id, network_aliases=["sql"])
    assert factory.run("db", network=made.id, network_aliases=["sql"]) is not None
    assert factory.run("db", network="back", network_aliases=["other"]) is None

    app = factory.run("app")
    networks.connect("back", "app", aliases=["api"], address="10.8.0.9")
    assert "(10.8.0.2)" in output_of(app, "ping -c1 sql")
    first, second = networks.find("back").members
    assert first.dns_names == ["db", "sql", db.container_id[:12]]
    assert (second.sandbox_name, second.mac_address) == ("app", "02:42:0a:08:00:09")

    networks.disconnect("back", "app")
    assert networks.prune() == []
    db.stop()
    assert networks.prune(until=datetime.now().astimezone() - timedelta(hours=1)) == []
    assert networks.prune(labels=["job=7"]) == ["back"]
    assert [network.name for network in networks.list()] == ["bridge", "host", "none"]
    with pytest.raises(library.NotFoundError):
        networks.remove("back")
