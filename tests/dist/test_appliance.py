import os
from pathlib import Path

import pytest

from bare_root import unpack_archive
from harness import CHECKOUT, run
from installing import BUILD_TIMEOUT
from servers import Servers


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_the_archive_in_a_guest(
    machine: str, servers: Servers, authority: str, tmp_path: Path
) -> None:
    unpack_archive(machine, tmp_path)
    (tmp_path / "etc/ssl").mkdir(parents=True)
    (tmp_path / "etc/ssl/cert.pem").write_text(authority)
    # QEMU passes the queries on to our own name server.
    (tmp_path / "etc/resolv.conf").write_text("nameserver 10.0.2.3\n")
    sysroot = os.environ["HUTCH_ARM64_SYSROOT"]
    guest = {
        "x86_64": ["amd64", tmp_path, f"{os.environ['HUTCH_DEV_CACHE']}/vm-kernel", "/bin/busybox"],
        "aarch64": ["arm64", tmp_path, sysroot, f"{sysroot}/bin/busybox"],
    }
    servers.forget()
    run(CHECKOUT / "scripts/boot-appliance", *guest[machine], timeout=BUILD_TIMEOUT)
    assert [request.headers["X-Key"] for request in servers.requests] == ["a-secret-value"]
