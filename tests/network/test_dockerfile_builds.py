"""A Dockerfile's RUN under an allow-list, with a vault, and behind the host's proxy."""

import os
import subprocess

import pytest

from servers import PROXY_LOGIN
from vault_secret import AUTHORIZED, VALUE, credentials


@pytest.fixture
def build(hutch, servers):
    hutch.environment["PATH"] = os.environ["PATH"]

    def run_script(script: str, *flags: str, base: str = "hutch:busybox"):
        text = f"FROM {base}\nRUN {script}\n"
        servers.forget()
        return hutch.attempt("build", "-t", "built", *flags, "-", stdin=text)

    return run_script


def test_a_step_reaches_only_the_allowed_hosts(build, hutch, servers):
    fetch = "wget -O- http://site.test/who && wget -O- http://other.test/who"
    assert build(fetch).returncode == 0

    # Neither the step that was just cached nor the host's proxy is a way around the list.
    hutch.environment["http_proxy"] = f"http://{PROXY_LOGIN}@proxy.test:3128"
    confined = build(fetch, "--allow-host", "site.test")
    assert "bad address 'other.test'" in confined.stderr
    assert [request.headers["Host"] for request in servers.requests] == ["site.test"]

    assert build(f"--network=none {fetch}", "--allow-host", "*.test").returncode == 125
    assert servers.requests == []


def test_a_step_uses_a_vaults_secret_and_leaves_no_trace_of_it(build, hutch, servers):
    hutch("vault", "set", "keys", "TOKEN", "--host", "site.test", stdin=VALUE + "\n")
    bundle = "/etc/ssl/certs/ca-certificates.crt"
    script = f"curl -sSf {AUTHORIZED} https://site.test/echo && env && echo >>{bundle}"
    done = build(script, "--vault", "keys", "--allow-host", "site.test", base="test-clients")
    assert done.returncode == 0, done.stderr
    assert credentials(servers) == [f"Bearer {VALUE}"]
    assert "TOKEN=***" in done.stderr
    assert VALUE not in done.stderr

    def certificates(image: str) -> str:
        return hutch("run", "--rm", image, "grep", "-c", "BEGIN", bundle)

    assert certificates("built") == certificates("test-clients")
    grep = ["grep", "-rlF", "-e", VALUE, "-e", "hutch-secret-", hutch.root / "images"]
    found = subprocess.run(grep, capture_output=True, check=False)
    assert found.returncode == 1, found
    assert "SSL_CERT_FILE" not in hutch("image", "inspect", "built")


def test_a_step_uses_the_hosts_proxy_without_its_password(build, hutch, servers):
    hutch.environment["http_proxy"] = f"http://{PROXY_LOGIN}@proxy.test:3128"
    hutch("vault", "set", "keys", "TOKEN", "--host", "http://wiki.corp", stdin=VALUE + "\n")
    fetch = 'wget -O- --header "Authorization: Bearer $TOKEN" http://wiki.corp/echo'
    done = build(f"env && {fetch}", "--vault", "keys")
    assert done.returncode == 0, done.stderr
    assert "http_proxy=http://proxy.test:3128\n" in done.stderr
    assert "opensesame" not in done.stderr
    assert credentials(servers) == [f"Bearer {VALUE}"]
