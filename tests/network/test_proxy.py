import base64

import pytest

from internet import HOST
from servers import PROXY_LOGIN
from vault_secret import credentials

PLAIN = "url: http://proxy.test:3128, basic_auth: corp/LOGIN"
TLS = "url: https://proxy.test:3129, basic_auth: corp/LOGIN, client_certificate: corp/CERT"


@pytest.fixture
def proxied(hutch, start, servers, config_file):
    certificate = (servers.internet.directory / "employee.key").read_text()
    hutch("vault", "set", "corp", "LOGIN", "--for-proxy", stdin=PROXY_LOGIN)
    hutch("vault", "set", "corp", "CERT", "--for-proxy", stdin=certificate)

    def start_box(proxy: str, *flags: str, hosts: str = "[wiki.corp, site.test]", ca="corp.key"):
        mode = f"allowed_hosts: {hosts}" if hosts else "type: unrestricted"
        config = f"networking: {{{mode}, proxy: {{{proxy}, hosts: ['*.corp'], ca: {ca}}}}}"
        return start(*config_file(config), *flags)

    return start_box


@pytest.mark.parametrize("proxy", [PLAIN, TLS], ids=["http", "https"])
def test_chosen_hosts_go_through_the_proxy_and_its_ca_is_trusted(proxied, servers, proxy):
    box = proxied(proxy)
    urls = "https://wiki.corp/who http://wiki.corp/who http://site.test/who"
    assert box.sh(f"curl -sSf {urls}") == "wiki.corpwiki.corpsite.test"
    assert [request.peer[0] for request in servers.requests] == ["127.0.0.1", "127.0.0.1", HOST]
    assert box.sh("curl -sS 'https://wiki.corp/zeros?size=5000000' | wc -c") == "5000000\n"
    box.failure_of("curl -sS https://secret.corp/who")
    seen = box.sh("env; cat $SSL_CERT_FILE; curl -sS http://wiki.corp/echo") + str(box.inspect())
    assert "PRIVATE KEY" not in seen
    assert "opensesame" not in seen
    assert "Proxy-Auth" not in seen


def test_a_proxy_that_repeats_a_request_does_not_give_its_password_away(proxied, servers):
    reply = proxied("url: http://site.test:8080, basic_auth: corp/LOGIN").sh(
        "curl -sS http://wiki.corp/echo"
    )
    encoded = base64.b64encode(PROXY_LOGIN.encode()).decode()
    assert servers.requests[0].headers["Proxy-Authorization"] == f"Basic {encoded}"
    assert "Proxy-Authorization" in reply
    assert encoded not in reply


@pytest.mark.parametrize("route", ["nat", "rootless"])
def test_an_unrestricted_network_uses_it_too(proxied):
    assert proxied(PLAIN, hosts="").sh("curl -sSf https://wiki.corp/who") == "wiki.corp"


def test_a_secret_reaches_a_host_behind_it(proxied, hutch, servers):
    hutch("vault", "set", "wiki", "TOKEN", "--host", "http://wiki.corp", stdin="sk-real-value")
    box = proxied(TLS, "--vault", "wiki")
    box.sh('curl -sSf -H "Authorization: $TOKEN" https://wiki.corp/who http://wiki.corp/who')
    assert credentials(servers) == ["sk-real-value"] * 2


def test_a_proxy_that_refuses_or_is_not_trusted_closes_its_hosts(proxied, servers):
    for box, cause in [
        (proxied("url: http://proxy.test:3128"), "status 407"),
        (proxied("url: https://proxy.test:3129, basic_auth: corp/LOGIN"), "the proxy"),
        (proxied(TLS, ca="public.pem"), "not trusted"),
        (proxied("url: http://proxy.test:1"), "refused"),
    ]:
        box.failure_of("curl -sS https://wiki.corp/who")
        assert cause in box.log()[-1]["error"]
    assert servers.requests == []
