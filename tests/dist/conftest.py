"""The files in dist/, used as a new user would. scripts/test-dist runs these tests."""

from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from harness import eventually, require_program
from internet import WEB, Internet, listens
from servers import Servers


@pytest.fixture(scope="session")
def servers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Servers]:
    """The small internet, with a registry at registry.site.test:5000 that speaks only TLS."""
    require_program("docker-registry")
    directory = tmp_path_factory.mktemp("internet")
    with ExitStack() as cleanup:
        internet = Internet(directory, cleanup)
        servers = Servers(internet, cleanup)
        config = f"""
            version: 0.1
            storage: {{filesystem: {{rootdirectory: {directory}/registry}}}}
            http:
              addr: {WEB}:5000
              tls: {{certificate: {directory}/web.pem, key: {directory}/web.key}}
        """
        with internet.visit():
            internet.start("docker-registry", "serve", internet.write("registry.yml", config))
        eventually(lambda: listens(WEB, 5000))
        yield servers


@pytest.fixture
def authority(servers: Servers) -> str:
    """The certificate that vouches for the servers."""
    return (servers.internet.directory / "public.pem").read_text()
