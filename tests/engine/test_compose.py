"""The real Compose, on whole projects."""

import json
import signal
import subprocess
import textwrap
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from command import hutch
from engine_api import IMAGE
from engine_containers import start
from engines import Client
from harness import ROOTLESS, TIMEOUT, eventually
from registries import Reply, Server

pytestmark = pytest.mark.rootless

#: As pid 1, a command ends at a signal only if it has a handler.
IDLE = '[sh, -c, "trap exit TERM; echo ready; sleep 600 & wait"]'


class Project(Client):
    def __init__(self, docker: Client, directory: Path) -> None:
        self.directory = directory
        self.environment = docker.environment
        file = directory / "compose.yaml"
        self.command = (*docker.command, "compose", "--ansi=never", "-p", "shop", "-f", file)

    def write(self, text: str, name: str = "compose.yaml") -> None:
        (self.directory / name).write_text(textwrap.dedent(text))

    def containers(self) -> dict[str, Any]:
        rows = map(json.loads, self("ps", "--all", "--format=json").splitlines())
        return {row["Name"]: row for row in rows}

    def ids(self) -> dict[str, str]:
        return {name: row["ID"] for name, row in self.containers().items()}

    def take_down(self) -> None:
        self("down", "--volumes", "--remove-orphans")
        left = [
            hutch(f"{listing} -q")
            for listing in ("ps -a", "volume ls", "network ls -f type=custom")
        ]
        assert left == ["", "", ""]


@pytest.fixture
def compose(docker: Client, tmp_path: Path) -> Project:
    return Project(docker, tmp_path)


@pytest.mark.skipif(ROOTLESS == "single", reason="PostgreSQL refuses to run as root")
def test_a_job_is_built_and_waits_for_its_database(compose, services_image):
    compose.write(f"FROM {services_image}\nCOPY job.sh /\nRUN chmod +x /job.sh\n", "Dockerfile")
    compose.write(
        """\
        #!/bin/sh -e
        psql -qc "create table if not exists orders (item text); insert into orders values ('pear')"
        echo "orders: $(psql -Atc 'select count(*) from orders')"
        exit 7
        """,
        "job.sh",
    )
    compose.write(f"""
        services:
          db:
            image: {services_image}
            command: database
            user: postgres
            stop_signal: SIGINT
            volumes: [orders:/data]
            networks: [back]
            healthcheck: {{test: pg_isready -h db, start_period: 2m, start_interval: 200ms}}
          tests:
            build: .
            command: /job.sh
            environment: {{PGHOST: db, PGUSER: postgres}}
            networks: [front, back]
            depends_on: {{db: {{condition: service_healthy}}}}
        networks: {{front: {{}}, back: {{internal: true}}}}
        volumes: {{orders: {{}}}}
    """)

    # The second run has new containers, and the first one's volume.
    for count in (1, 2):
        done = compose.attempt("up", "--exit-code-from", "tests")
        assert (done.returncode, f"orders: {count}" in done.stdout) == (7, True), done
        compose("down")
    compose.take_down()


def test_services_on_two_networks_are_run_scaled_and_followed(compose):
    compose.write(f"""
        services:
          web:
            image: {IMAGE}
            command: [sh, -c, "hostname >/tmp/index.html; exec httpd -f -h /tmp"]
            init: true
            ports: ["80"]
            networks: {{front: {{aliases: [www]}}}}
            healthcheck: {{test: wget -qO- localhost, interval: 100ms, retries: 1000}}
          worker:
            image: {IMAGE}
            command: {IDLE}
            networks: [back]
          both:
            image: {IMAGE}
            command: {IDLE}
            networks: [front, back]
            configs: [{{source: note, target: /etc/note}}]
        networks: {{front: {{}}, back: {{internal: true}}}}
        configs: {{note: {{content: from compose}}}}
    """)
    compose("up", "--wait", "--scale", "worker=2")
    rows = compose.containers()
    assert rows.keys() == {"shop-web-1", "shop-worker-1", "shop-worker-2", "shop-both-1"}
    assert rows["shop-web-1"]["Health"] == "healthy"

    page = rows["shop-web-1"]["ID"] + "\n"
    with urllib.request.urlopen(
        f"http://{compose('port', 'web', '80').strip()}", timeout=TIMEOUT
    ) as reply:
        assert reply.read().decode() == page
    assert compose("exec", "both", "wget", "-qO-", "www") == page
    assert compose("exec", "both", "cat", "/etc/note") == "from compose"
    assert compose("exec", "-T", "both", "cat", input="echoed") == "echoed"
    assert compose.attempt("exec", "both", "sh", "-c", "exit 5").returncode == 5
    assert compose.attempt("exec", "worker", "wget", "-qO-", "web").returncode == 1
    script = "cat; wget -qO- web"
    assert compose("run", "--rm", "-T", "both", "sh", "-c", script, input="in\n") == "in\n" + page
    assert compose.attempt("run", "--rm", "both", "sh", "-c", "exit 6").returncode == 6
    assert "httpd" in compose("top", "web")

    with subprocess.Popen(
        [*compose.command, "logs", "-f", "worker"], stdout=subprocess.PIPE, text=True
    ) as logs:
        try:
            lines = {logs.stdout.readline() for _ in range(2)}
            assert lines == {f"worker-{number}  | ready\n" for number in (1, 2)}
            compose("exec", "--index=2", "worker", "sh", "-c", "echo later >/proc/1/fd/1")
            assert logs.stdout.readline() == "worker-2  | later\n"
            compose("stop", "worker")
            assert logs.wait(TIMEOUT) == 0
        finally:
            logs.kill()

    compose("up", "-d", "--scale", "worker=1")
    assert compose.ids().keys() == rows.keys() - {"shop-worker-2"}
    compose.take_down()


def test_only_a_changed_service_is_recreated_and_it_keeps_its_anonymous_volume(compose):
    def describe(colour: str) -> None:
        compose.write(f"""
            services:
              same: {{image: "{IMAGE}", command: {IDLE}, volumes: ["named:/named"], tmpfs: [/t]}}
              changed:
                image: {IMAGE}
                command: {IDLE}
                volumes: [/kept]
                environment: [COLOUR={colour}]
            volumes: {{named: {{}}}}
        """)

    describe("red")
    compose("up", "-d")
    first = compose.ids()
    compose("exec", "changed", "sh", "-c", "echo $COLOUR >/kept/colour")
    since = hutch("events --until 0s --format {{.Action}}")
    compose("up", "-d")
    assert hutch("events --until 0s --format {{.Action}}") == since

    describe("blue")
    compose("up", "-d")
    assert {name for name, new in compose.ids().items() if new != first[name]} == {"shop-changed-1"}
    assert compose("exec", "changed", "sh", "-c", "cat /kept/colour; echo $COLOUR") == "red\nblue\n"
    # Compose has mounted it by its name, so as under Docker it outlives `down --volumes`.
    compose("down", "--volumes")
    assert len(hutch("volume ls -q").split()) == 1
    hutch("volume prune -f")
    compose.take_down()


def test_up_ends_with_services_that_end_at_once_or_after_restarts(compose):
    compose.write(f"""
        services:
          first: {{image: "{IMAGE}", command: echo one}}
          second:
            image: {IMAGE}
            command: [sh, -c, "echo again; exit 1"]
            restart: on-failure:2
            depends_on: {{first: {{condition: service_completed_successfully}}}}
    """)
    output = compose("up")
    assert "first-1  | one" in output
    assert output.count("second-1 exited with code 1") == 3
    assert hutch("inspect -f '{{.State.Status}} {{.RestartCount}}' shop-second-1") == "exited 2"
    compose.take_down()


def test_a_project_that_subscribes_late_gets_the_events_since_its_own_first_start(api):
    def first_end(label: str) -> str:
        filters = {"label": [label], "event": ["die"]}
        with api.stream("GET", "/events", filters=filters) as events:
            start(api, "exit 4", Labels=labels)
            return json.loads(events.readline())["Actor"]["Attributes"]["exitCode"]

    labels = {"com.docker.compose.project": "shop", "other": ""}
    hutch(f"run -l com.docker.compose.project=shop {IMAGE} true")
    api.post(f"/containers/{start(api, 'exit 3', Labels=labels)}/wait")
    assert first_end("other") == "4"
    assert first_end("com.docker.compose.project=shop") == "3"


def test_a_link_works_if_it_needs_no_new_name(compose, docker):
    def describe(link: str, aliases: str = "") -> None:
        compose.write(f"""
            services:
              db:
                image: {IMAGE}
                command: {IDLE}
                networks: {{default: {{aliases: [{aliases}]}}}}
                logging: {{driver: local, options: {{max-size: 10m, compress: "true"}}}}
              app: {{image: "{IMAGE}", links: ["{link}"]}}
        """)

    describe("db")
    assert "Name:\tdb" in compose("run", "--rm", "app", "nslookup", "-type=a", "db")
    describe("db:store")
    assert "aliases: [store]" in compose.attempt("run", "--rm", "app", "true").stderr
    describe("db:store", "store")
    assert "Name:\tstore" in compose("run", "--rm", "app", "nslookup", "-type=a", "store")
    on_bridge = docker.attempt("create", "--link", "shop-db-1:db", IMAGE)
    assert "a network of your own" in on_bridge.stderr
    compose.take_down()


def test_an_interrupt_stops_the_services(compose):
    compose.write(f'services: {{idle: {{image: "{IMAGE}", command: {IDLE}}}}}')
    with subprocess.Popen([*compose.command, "up"], stdout=subprocess.PIPE, text=True) as up:
        try:
            assert any("ready" in line for line in up.stdout)
            up.send_signal(signal.SIGINT)
            up.communicate(timeout=TIMEOUT)
        finally:
            up.kill()
    assert compose.containers()["shop-idle-1"]["State"] == "exited"


@pytest.fixture
def host_service() -> Iterator[Server]:
    with Server(lambda _: Reply(204)) as server:
        yield server


def test_labels_give_a_service_an_allow_list_and_a_vault_beside_its_neighbours(
    compose, host_service
):
    port = host_service.server_address[1]
    address = f"http://host.hutch.internal:{port}"
    hutch(f"vault set team KEY --host {address}", input="not-a-real-key-1")
    compose.write(f"""
        services:
          web:
            image: {IMAGE}
            command: [sh, -c, "echo neighbour >/tmp/index.html; exec httpd -f -h /tmp"]
            init: true
            healthcheck: {{test: wget -qO- localhost, interval: 100ms, retries: 1000}}
          agent:
            image: {IMAGE}
            command: {IDLE}
            labels:
              hutch.allow-host: allowed.test, *.allowed.test
              hutch.allow-local-port: "{port}"
              hutch.vault: team
    """)
    compose("up", "--wait")

    def agent(script: str) -> subprocess.CompletedProcess[str]:
        return compose.attempt("exec", "agent", "sh", "-c", script)

    assert agent("wget -qO- web").stdout == "neighbour\n"
    assert agent(f'wget -qO- --header "X-Key: $KEY" {address}; echo $KEY').stdout.startswith(
        "hutch-secret-"
    )
    assert [one.headers["X-Key"] for one in host_service.exchanges] == ["not-a-real-key-1"]
    assert agent("wget -qO- denied.test").returncode == 1
    network = json.loads(hutch("inspect shop-agent-1"))[0]["network"]
    assert (network["mode"], sorted(network["allowed_hosts"])) == (
        "limited",
        ["*.allowed.test", "allowed.test"],
    )
    eventually(lambda: "denied.test" in hutch("net-log shop-agent-1"))
    compose.take_down()
