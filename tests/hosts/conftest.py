from collections.abc import Iterator

import pytest

from private_host import private_host


@pytest.fixture(scope="session", autouse=True)
def own_host(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with private_host(tmp_path_factory.mktemp("cgroups")):
        yield
