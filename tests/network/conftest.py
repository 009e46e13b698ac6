"""Real clients in sandboxes, against the servers of a small internet. Nothing has a route out."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from driver import Box, Operator, Start
from harness import BUILD, KERNEL, require_setup, run
from internet import HOST, Internet
from servers import Servers
from vault_secret import VALUE

CLIENTS = BUILD / "test-clients.tar"
#: For a test that has none of the marks in tests/support/routes.py.
ROUTES = ["gateway", "rootless"]


def set_forwarding(on: bool) -> None:
    """Of the tests' own network namespace."""
    Path("/proc/sys/net/ipv4/ip_forward").write_text(str(int(on)))


@pytest.fixture(scope="session")
def scratch() -> Iterator[Path]:
    """Open to all users, with the build under `build`."""
    require_setup(os.geteuid() == 0, "the tests need root to make their namespaces")
    with tempfile.TemporaryDirectory(prefix="hutch-network-") as name:
        path = Path(name)
        if KERNEL >= (6, 6):
            # From then on a tmpfs can hold a store, and is far quicker to fill and to delete.
            run("mount", "-t", "tmpfs", "-o", "size=3g", "tmpfs", path)
        else:
            run("mount", "--bind", path, path)
        path.chmod(0o755)
        run("mount", "--bind", "--read-only", "--mkdir", BUILD, path / "build")
        yield path
        run("umount", "--lazy", path)


@pytest.fixture(scope="session")
def world(scratch: Path) -> Iterator[Servers]:
    (scratch / "internet").mkdir()
    with ExitStack() as cleanup:
        servers = Servers(Internet(scratch / "internet", cleanup), cleanup)
        servers.serve(("0.0.0.0", 9000))  # A service of the host's.
        servers.serve(("127.0.0.1", 9001))
        assert HOST in run("ip", "route")
        assert "default" not in run("ip", "route")

        # What every sandbox has under /srv.
        shutil.copytree(Path(__file__).with_name("clients"), scratch / "srv")
        for name in ("public.pem", "ssh-user"):
            shutil.copyfile(scratch / "internet" / name, scratch / "srv" / name)
        source = servers.internet.write("source/README", "from git\n").parent
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@site.test", "-C", source]
        for words in ("init -q", "add .", "commit -qm first"):
            run(*git, *words.split())
        run(*git, "clone", "-q", "--bare", ".", servers.files / "repo.git")
        run("git", "-C", servers.files / "repo.git", "update-server-info")
        yield servers


@pytest.fixture
def servers(world: Servers) -> Iterator[Servers]:
    world.forget()
    yield world
    world.go_on.set()


@pytest.fixture(scope="session")
def image_store(scratch: Path) -> Iterator[Callable[[bool], Path]]:
    require_setup(CLIENTS.exists(), "scripts/make-test-images has not run")
    user = Operator(scratch / "build/bin/hutch", scratch / "user-images", True, [], {})

    def find(rootless: bool) -> Path:
        if not rootless:
            return BUILD / "test-images"
        if not user.root.exists():
            user.make_home()
            user("import", scratch / "build" / CLIENTS.name, "test-clients")
        return user.root

    return find


@pytest.fixture(params=ROUTES)
def route(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture
def hutch(route: str, scratch: Path, servers: Servers, image_store) -> Iterator[Operator]:
    set_forwarding(route == "nat")
    rootless = route == "rootless"
    operator = Operator(
        scratch / "build/bin/hutch",
        scratch / "store",
        rootless,
        ["--image-store", str(image_store(rootless))],
        {"SSL_CERT_FILE": str(scratch / "internet/public.pem")},
    )
    operator.make_home()
    yield operator
    operator("reset", "--force")
    if rootless:
        operator.root.rmdir()


@pytest.fixture
def start(hutch: Operator, scratch: Path) -> Start:
    def start_box(*flags: str | Path, image: str = "test-clients") -> Box:
        shared = f"{scratch}/srv:/srv:ro"
        return Box(hutch, hutch("run", "-d", "-v", shared, *flags, image, "sleep", "1d").strip())

    return start_box


@pytest.fixture
def config_file(scratch: Path, servers: Servers) -> Callable[[str], list[str]]:
    """The flags for a config with this text, beside the internet's certificates."""
    return lambda text: ["--config", str(servers.internet.write("config.yaml", text))]


@pytest.fixture
def vaulted(hutch, start):
    def start_box(*scope: str, network=("--allow-host", "*.test")):
        hutch(
            "vault", "set", "keys", "TOKEN", *(scope or ["--host", "site.test"]), stdin=VALUE + "\n"
        )
        box = start("--vault", "keys", *network)
        box.placeholder = box.sh('printf "$TOKEN"')
        assert box.placeholder.startswith("hutch-secret-")
        return box

    return start_box
