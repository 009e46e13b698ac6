"""apt, conda and npm, with real packages from the mirrors that the host is set up with."""

from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import HUTCH


def package_hosts(user, image):
    return user.config_of(image)["config"]["Labels"]["hutch.package-hosts"].split()


@pytest.mark.parametrize(
    "user", ["root", pytest.param("single", marks=pytest.mark.full), "subordinate"], indirect=True
)
def test_apt(user):
    config = {
        "base": "hutch:base",
        "packages": {"apt": ["jq", "sqlite3"]},
        "setup_script": "sqlite3 -json /answers 'select 6 * 7 as n' >/answer.json",
    }
    user.build("tools", config, online=True)
    assert user.shell("tools", "jq '.[0].n' /answer.json") == "42\n"
    assert user.shell("tools", "find /var -name '*.deb' -o -name '*_Packages*'") == ""

    sources = user.shell("tools", "grep ^deb /etc/apt/sources.list").splitlines()
    mirrors = sorted({urlsplit(line.split()[1]).netloc for line in sources})
    assert package_hosts(user, "tools") == package_hosts(user, "hutch:base") == mirrors

    # With no network, this passes only if the packages' layer is used again.
    user.build("tools", config | {"setup_script": "jq -n 7 >/answer.json"})
    assert user.shell("tools", "cat /answer.json") == "7\n"


def test_ca_certificates_installs_beside_a_vaults_authority(user):
    script = 'echo sk-not-a-real-key | "$0" --root "$1" vault set keys KEY --host site.test'
    user.run("sh", "-c", script, HUTCH, user.directory / "store")
    script = """
        bundle=/etc/ssl/certs/ca-certificates.crt
        lent=$(sed -n '/Lent by Hutch/,$p' $SSL_CERT_FILE | sed -n 5p)
        grep -qF -e "$lent" $bundle
        (apt-get update && apt-get install -y ca-certificates) >&2
        grep -cF -e "$lent" $bundle
        test $(grep -c BEGIN $bundle) -gt 100"""
    flags = ["--vault", "keys", "--network", "unrestricted"]
    assert user.shell("hutch:base", script, *flags, online=True) == "1\n"


def test_conda_is_on_the_path_of_login_shells_too(user, with_node_and_pip):
    assert user.shell(with_node_and_pip, "bash -lc 'python3 -V'").startswith("Python 3.12.")


def test_npm(user, with_node_and_pip):
    config = {"base": with_node_and_pip, "packages": {"npm": ["is-number@7.0.0", "semver@7"]}}
    user.build("scripts", config, online=True)
    script = """node -p 'require("is-number/package.json").version'; semver -i minor 1.2.3"""
    assert user.shell("scripts", script) == "7.0.0\n1.3.0\n"
    assert user.shell("scripts", "find /root /tmp -name '*npm*' -o -name 'node-*'") == ""

    registry = user.shell("scripts", "npm config get registry").strip()
    assert urlsplit(registry).netloc in package_hosts(user, "scripts")


def test_allow_package_managers_opens_the_hosts_of_the_image(user, with_node_and_pip):
    # No image has the host's authorities, which a mirror may need.
    authorities = user.write("ca.pem", Path("/etc/ssl/certs/ca-certificates.crt").read_bytes())
    flags = ["--network", "limited", "-v", f"{authorities}:/ca:ro", "-e", "NODE_EXTRA_CA_CERTS=/ca"]
    for command in (
        "apt-get update --error-on=any -o Acquire::Retries=0; apt-get download hello",
        "npm pack --fetch-retries=0 is-number@7.0.0",
    ):
        user.shell(with_node_and_pip, command, *flags, "--allow-package-managers", online=True)
        with pytest.raises(AssertionError, match=r"resolv|getaddrinfo"):
            user.shell(with_node_and_pip, command, *flags, online=True)
