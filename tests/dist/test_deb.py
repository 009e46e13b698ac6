from pathlib import Path

import pytest

from bare_root import bare_root, released
from harness import run


@pytest.mark.parametrize("apparmor", ["3.0", "4.0"])
def test_it_needs_no_other_package(apparmor: str, tmp_path: Path) -> None:
    with bare_root(tmp_path / "root") as root:
        root.write("/var/lib/dpkg/status", "")
        root.write(f"/etc/apparmor.d/abi/{apparmor}", "")
        dpkg = ["dpkg", f"--root={root.path}", "--log=/dev/null", "--force-unsafe-io"]
        run(*dpkg, "--path-include=*", "--install", released("hutch_*_amd64.deb"))

        assert root.shell("hutch run --rm hutch:busybox echo hi; hutch reset -f >&2") == "hi\n"
        root.shell("hutch-oci --version; test -s /usr/share/man/man1/hutch-run.1.gz")
        root.shell("test -s /usr/share/doc/hutch/licenses/openssl")
        for manager in ("system", "user"):
            units = root.shell(f"cd /usr/lib/systemd/{manager}; cat hutch.socket hutch*.service")
            assert units.count("ExecStart=/usr/bin/hutch ") == 3
        profile = root.shell("cat /usr/share/hutch/apparmor/hutch")
        assert '"/usr/libexec/hutch/hutch-unshare"' in profile
        enabled = ["hutch", "hutch-sandbox"] if apparmor == "4.0" else []
        assert root.shell("ls -L /etc/apparmor.d").split() == ["abi", *enabled]

        run(*dpkg, "--purge", "hutch")
        assert root.shell("find /etc /usr -name '*hutch*' 2>/dev/null || true") == ""
