"""Clients trust the gateway's authority, and the gateway verifies the server."""

from driver import Box
from vault_secret import AUTHORIZED, VALUE, credentials


def test_curl_python_node_and_git_trust_the_gateway(vaulted, servers):
    box = vaulted("--host", "http://site.test")
    box.sh(f"""
        curl -sSf {AUTHORIZED} https://site.test/who http://site.test/who
        python3 -c "
import requests, urllib.request as plain
headers = {{'Authorization': 'Bearer $TOKEN'}}
requests.get('https://site.test/who', headers=headers)
plain.urlopen(plain.Request('https://site.test/who', headers=headers))"
        node -e "fetch('https://site.test/who', {{headers: {{Authorization: 'Bearer $TOKEN'}}}})"
    """)
    assert credentials(servers) == [f"Bearer {VALUE}"] * 5
    box.sh(
        'git -c http.extraHeader="Authorization: $TOKEN" clone -q https://site.test/repo.git /tmp/r'
    )
    assert credentials(servers)[-1] == VALUE


def test_each_sandbox_has_an_authority_of_its_own(vaulted):
    assert vaulted().sh("tail $SSL_CERT_FILE") != vaulted().sh("tail $SSL_CERT_FILE")


def test_the_upstream_certificate_is_verified(vaulted, hutch, servers):
    box = vaulted("--host", "untrusted.test")
    assert "hostname mismatch" in box.sh(f"curl -sSk {AUTHORIZED} https://untrusted.test/who")
    hutch.environment.clear()
    box = vaulted()
    assert "is not trusted" in box.sh(f"curl -sSk {AUTHORIZED} https://site.test/who")
    assert "is not trusted" in box.log()[-1]["error"]
    assert servers.requests == []


def fetch_with_the_systems_bundle(box) -> None:
    box.sh("""
        env -i curl -sSf https://site.test/who
        env -i python3 -c 'import urllib.request as web; web.urlopen("https://site.test/who")'
        env -i git ls-remote https://site.test/repo.git
        rm -f /tmp/who
        env -i /usr/lib/apt/apt-helper download-file https://site.test/who /tmp/who
    """)


def authority_of(box) -> str:
    """The end of its signature, which no other certificate has."""
    return box.sh("grep -v -e '^#' -e ^- $SSL_CERT_FILE | tail -n 2 | head -n 1").strip()


def test_clients_that_read_the_systems_bundle_trust_the_gateway(vaulted, hutch):
    box = vaulted()
    assert hutch("diff", box.id) == ""
    assert box.sh("stat -c '%a %U' /etc/ssl/certs /etc/ssl/certs/*.crt") == "755 root\n644 root\n"
    fetch_with_the_systems_bundle(box)
    assert "/etc" not in hutch("diff", box.id)
    fetch_with_the_systems_bundle(
        vaulted(network=["--allow-host", "site.test", "--read-only", "--tmpfs", "/tmp"])
    )


def test_the_bundle_can_be_updated_and_no_commit_or_fork_keeps_the_authority(vaulted, hutch):
    box = vaulted()
    bundle = "/etc/ssl/certs/ca-certificates.crt"
    box.sh(f"""
        cp {bundle} {bundle}.old
        cp /srv/public.pem /usr/local/share/ca-certificates/public.crt
        DEBIAN_FRONTEND=noninteractive dpkg-reconfigure ca-certificates
        env -i git ls-remote https://other.test/repo.git
    """)
    fetch_with_the_systems_bundle(box)
    first = authority_of(box)
    assert first in box.sh(f"cat {bundle}")

    hutch("commit", "--pause=false", box.id, "saved")
    assert hutch.attempt("run", "--rm", "saved", "grep", "-rF", "-e", first, "/etc").returncode == 1
    hutch("run", "--rm", "--allow-host", "other.test", "saved", "curl", "https://other.test/who")
    assert "hutch" not in hutch("run", "--rm", "saved", "ls", "/etc/ca-certificates/update.d")

    hutch("stop", box.id)
    hutch("snapshot", "create", box.id, "before")
    hutch("fork", box.id, "twin")
    hutch("start", box.id)
    assert hutch("diff", box.id, "before") == ""
    for later in (Box(hutch, "twin"), box):
        fetch_with_the_systems_bundle(later)
        assert first not in later.sh(f"cat {bundle} $SSL_CERT_FILE")
