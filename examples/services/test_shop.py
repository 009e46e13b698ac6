"""PostgreSQL, Redis and nginx on one network, as pytest fixtures. Make the image first:

hutch build --config examples/services/image.yaml -t example-services
"""

import http.client
from collections.abc import Iterator

import pytest

from hutch import NetworkStore, Sandbox, SandboxConfig, SandboxFactory, VolumeStore


@pytest.fixture
def shop() -> Iterator[SandboxFactory]:
    """Its sandboxes reach each other by name, and nothing else."""
    NetworkStore().create("shop", internal=True)
    config = SandboxConfig(
        "example-services", network="shop", health_interval=0.2, health_start_period=60
    )
    with SandboxFactory.open(config) as factory:
        yield factory
    NetworkStore().remove("shop")
    VolumeStore().prune(all=True, labels=["example=services"])


def volume(name: str, target: str) -> str:
    return f"source={name},target={target},volume-label=example=services"


def serve(shop: SandboxFactory, name: str, **settings: object) -> Sandbox:
    service = shop.run(name, check=True, **settings)
    service.wait_until("healthy", timeout=60)
    return service


def start_database(shop: SandboxFactory) -> Sandbox:
    return serve(
        shop,
        "db",
        command=["database"],
        user="postgres",
        mount_specs=[volume("orders", "/data")],
        health_cmd="pg_isready -h db",
        stop_signal="INT",
    )


def shell(sandbox: Sandbox, script: str) -> str:
    process = sandbox.exec(script, shell=True, env={"PGHOST": "db", "PGUSER": "postgres"})
    output, _ = process.communicate(timeout=60)
    assert process.returncode == 0, output
    return output


def test_an_order_outlives_its_database_and_reaches_the_page(shop: SandboxFactory) -> None:
    database = start_database(shop)
    serve(
        shop,
        "cache",
        default_command="redis-server --protected-mode no",
        health_cmd="redis-cli ping",
    )
    web = serve(
        shop, "web", command=["nginx", "-g", "daemon off;"], ports=["80"], health_cmd="curl -sI web"
    )
    shell(web, "psql -c \"create table orders as select 'three pears' as item\"")

    assert database.remove()
    start_database(shop)

    shell(web, "psql -Atc 'select item from orders' | redis-cli -h cache -x set order")
    shell(web, "redis-cli -h cache get order >/var/www/html/index.html")
    connection = http.client.HTTPConnection("127.0.0.1", web.port(80), timeout=60)
    connection.request("GET", "/")
    assert connection.getresponse().read().strip() == b"three pears"
    connection.close()
