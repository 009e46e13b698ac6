from collections.abc import Callable
from pathlib import Path

import pytest

from harness import HUTCH, require_setup, run
from mcp_client import McpClient


@pytest.fixture
def start_box() -> Callable[..., None]:
    def start(*flags: str) -> None:
        run(HUTCH, "run", "-d", "--name=box", "-w/opt", *flags, "hutch:busybox", "sleep", "1d")

    return start


@pytest.fixture
def host_programs() -> list[str]:
    """Flags that lend a sandbox the host's bash, coreutils and Python."""
    kernel = Path("/usr/lib/python3/dist-packages/ipykernel")
    require_setup(kernel.exists(), "python3-ipykernel is not installed")
    shared = [path for path in ("/usr", "/lib", "/lib64") if Path(path).exists()]
    return ["-ePATH=/usr/bin:/bin", *(f"-v{path}:{path}:ro" for path in shared)]


@pytest.fixture
def connect(start_box, node) -> Callable[..., McpClient]:
    def start_and_connect(*flags: str) -> McpClient:
        start_box(*flags)
        return McpClient(node, "box")

    return start_and_connect


@pytest.fixture(params=["busybox", "gnu"])
def client(connect, host_programs, request) -> McpClient:
    return connect("-eGIVEN=yes", *(host_programs if request.param == "gnu" else []))


@pytest.fixture
def is_running() -> Callable[[str], bool]:
    return lambda command: command in run(HUTCH, "exec", "box", "/bin/busybox", "ps")
