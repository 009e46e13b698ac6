"""Where a secret is put into requests, and who can read it."""

import base64
import json
import re
import subprocess
import threading
from pathlib import Path

import pytest

from driver import peak_memory_of
from harness import command_lines, is_sanitized
from internet import PROXY, WEB
from routes import every_route, only_gateway
from servers import Server, Web
from vault_secret import AUTHORIZED, VALUE, credentials

# Only AddressSanitizer's shadow is this large, and it holds none of the program's data.
SHADOW_SIZE = 255 << 20


def memory_of(pid: int) -> bytes:
    pieces = []
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for start, end in re.findall(
            r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE
        ):
            size = int(end, 16) - int(start, 16)
            if size < SHADOW_SIZE:
                memory.seek(int(start, 16))
                pieces.append(memory.read(size))
    return b"".join(pieces)


def family_of(pid: int) -> list[int]:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(relative for child in children for relative in family_of(int(child)))]


@every_route
def test_only_the_secrets_hosts_are_intercepted(vaulted, servers):
    hosts = ["--host", "site.test", "--host", f"http://{WEB}:8080"]
    box = vaulted(*hosts, network=["--network", "bridge"])
    box.sh(f"curl -sSf --cacert /srv/public.pem {AUTHORIZED} https://other.test/who")
    box.sh(f"curl -sSf {AUTHORIZED} http://other.test/who http://site.test:8080/who")
    box.sh(f"curl -sSf {AUTHORIZED} https://site.test/who http://{WEB}:8080/who")
    assert credentials(servers) == [f"Bearer {box.placeholder}"] * 3 + [f"Bearer {VALUE}"] * 2
    assert "certificate" in box.failure_of(
        "curl -sS --cacert /srv/public.pem https://site.test/who"
    )
    assert int(box.sh("grep -c BEGIN $SSL_CERT_FILE")) > 100


@pytest.mark.parametrize("entry", ["*.test", "*.test:443"])
def test_a_value_travels_only_inside_tls(vaulted, servers, entry):
    box = vaulted("--host", entry, "--in", "both", network=["--network", "unrestricted"])
    with servers.internet.visit():
        on_the_port_of_https = Server(servers, (PROXY, 443), Web)
    with on_the_port_of_https:
        threading.Thread(target=on_the_port_of_https.handle_request, daemon=True).start()
        urls = "https://site.test/who http://site.test/who http://proxy.test:443/who"
        box.sh(f"curl -sSf {AUTHORIZED} -d $TOKEN {urls}")
    sent = [VALUE, box.placeholder, box.placeholder]
    assert credentials(servers) == [f"Bearer {text}" for text in sent]
    assert [request.body.decode() for request in servers.requests] == sent


def test_a_vault_of_the_first_release_keeps_working_inside_tls(hutch, start, servers):
    hutch("vault", "set", "keys", "TOKEN", "--host", "site.test", stdin=VALUE)
    placeholder = "hutch-secret-" + "0" * 32
    secret = {"name": "TOKEN", "value": "the", "placeholder": placeholder, "hosts": ["site.test"]}
    secret |= {"in_headers": True, "in_body": False, "urls": []}
    (hutch.root / "vaults/keys.json").write_text(json.dumps({"format": 1, "secrets": [secret]}))
    (servers.files / "prose").write_text("over the hill")

    box = start("--vault", "keys", "--allow-host", "site.test")
    assert box.sh(f"curl -sSf {AUTHORIZED} https://site.test/prose") == "over the hill"
    assert f"Bearer {placeholder}" in box.sh(f"curl -sS {AUTHORIZED} https://site.test/echo")
    box.sh(f"curl -sSf {AUTHORIZED} http://site.test/who")
    assert credentials(servers) == ["Bearer the"] * 2 + [f"Bearer {placeholder}"]


@only_gateway
def test_a_value_that_a_download_could_hold_by_chance_is_refused(hutch):
    for value in ("the", "hunter2", "Administrator", "123456789012"):
        words = ["vault", "set", "keys", "TOKEN", "--host", "site.test"]
        assert "too short to be masked" in hutch.refusal(*words, stdin=value)
    hutch("vault", "set", "keys", "LOGIN", "--for-proxy", stdin="a:b")


def test_a_key_goes_in_the_query_only_on_request(vaulted, hutch, servers):
    box = vaulted()
    fetch = f'curl -sSf {AUTHORIZED} "https://site.test/echo/$TOKEN?key=$TOKEN&a=b"'
    box.sh(fetch)
    where = ["--host", "site.test", "--in", "query"]
    hutch("vault", "set", "keys", "TOKEN", *where, stdin="a key&with=signs+/")
    escaped = "a%20key%26with%3Dsigns%2B%2F"
    servers.remark = escaped.encode()
    assert box.sh(fetch).endswith(box.placeholder)
    hutch("vault", "set", "keys", "TOKEN", *where, "--in", "headers", stdin=VALUE)
    box.sh(fetch)
    assert [request.path for request in servers.requests] == [
        f"/echo/{box.placeholder}?key={key}&a=b" for key in (box.placeholder, escaped, VALUE)
    ]
    assert credentials(servers)[1:] == [f"Bearer {box.placeholder}", f"Bearer {VALUE}"]
    assert json.loads(hutch("vault", "ls", "--json"))[0]["scope"]["location"] == "headers,query"


def test_the_policy_must_allow_the_host_too(vaulted, servers):
    box = vaulted(network=["--allow-host", "other.test"])
    box.failure_of(f"curl -sS {AUTHORIZED} https://site.test/who")
    assert servers.requests == []


def test_another_host_header_gets_no_secret(vaulted, servers):
    box = vaulted(network=["--network", "unrestricted"])
    reply = box.sh(f"curl -sS {AUTHORIZED} -H 'Host: other.test' https://site.test/who")
    assert reply == "hutch: denied: the request is for other.test\n"
    assert servers.requests == []


@pytest.mark.parametrize("location", ["headers", "body", "both"])
def test_the_location_decides_what_is_replaced(vaulted, servers, location):
    box = vaulted("--host", "site.test", "--in", location)
    post = f'curl -sSf {AUTHORIZED} -d "a=$TOKEN&b=$TOKEN" https://site.test/who'
    for way in ("", "Transfer-Encoding: chunked", "Expect: 100-continue"):
        box.sh(f"{post} -H '{way}' --expect100-timeout 3600")
    in_headers = box.placeholder if location == "body" else VALUE
    in_body = box.placeholder if location == "headers" else VALUE
    assert credentials(servers) == [f"Bearer {in_headers}"] * 3
    assert [request.body.decode() for request in servers.requests] == [
        f"a={in_body}&b={in_body}"
    ] * 3


def test_a_body_too_large_to_hold_is_streamed(vaulted, servers):
    vaulted("--host", "site.test", "--in", "body").sh("""
        (head -c 20M /dev/zero; printf $TOKEN) >/tmp/body
        curl -sSf -X POST -T /tmp/body https://site.test/who
    """)
    assert servers.requests[0].body == bytes(20 << 20) + VALUE.encode()


def test_large_bodies_keep_their_length_and_take_little_memory(vaulted, servers):
    box = vaulted("--host", "site.test", "--in", "body")
    box.sh("(head -c 12M /dev/zero; printf $TOKEN) >/tmp/body; curl -sSf https://site.test/who")
    before = peak_memory_of(box.gateway())
    box.sh("curl -sSf -Z --parallel-immediate -X POST -T /tmp/body 'https://site.test/who?[1-8]'")
    body = bytes(12 << 20) + VALUE.encode()
    assert [
        (request.headers["Content-Length"], request.body == body)
        for request in servers.requests[1:]
    ] == [(str(len(body)), True)] * 8
    # AddressSanitizer keeps freed memory for a while.
    if not is_sanitized():
        assert peak_memory_of(box.gateway()) - before < 12 << 20


def test_a_password_in_basic_auth_is_replaced_and_masked(vaulted, servers):
    box = vaulted()
    reply = box.sh('curl -sSi -u "user:$TOKEN" https://site.test/echo')
    encoded = base64.b64encode(f"user:{VALUE}".encode()).decode()
    assert credentials(servers) == [f"Basic {encoded}"]
    assert "X-Echo: Basic" in reply
    assert encoded not in reply
    for user in ("a", "ab", "abc"):
        servers.remark = base64.b64encode(f"{user}:{VALUE}".encode())
        assert box.placeholder in box.sh("curl -sS https://site.test/echo")


def test_headers_cannot_grow_without_bound(vaulted, hutch, servers):
    box = vaulted()
    hutch("vault", "set", "keys", "TOKEN", stdin="x" * 60000)
    assert "too many" in box.sh('curl -sS -H "X: $TOKEN$TOKEN$TOKEN" https://site.test/who')


def test_a_bearer_token_goes_to_matching_urls(vaulted, servers):
    box = vaulted("--url", "https://site.test/echo/v1")
    paths = ["/echo/v1", "/echo/v1/x?y", "/echo/v10", "/echo/v1/../x", "/echo/v1/%2e%2e/x"]
    urls = [f"'https://site.test{path}'" for path in paths] + ["http://site.test/echo/v1"]
    assert VALUE not in box.sh(f"curl -sSi --path-as-is {' '.join(urls)}")
    assert credentials(servers) == [f"Bearer {VALUE}"] * 2 + [None] * 4


def test_a_secret_rotates_on_a_connection_that_is_kept_alive(vaulted, hutch, servers):
    box = vaulted()
    servers.remark = VALUE.encode()
    with box.start("python3 /srv/converse.py https://site.test/echo") as client:
        for change in (["ls"], ["set", "keys", "TOKEN"]):
            hutch("vault", *change, stdin="sk-rotated")
            print(file=client.stdin, flush=True)
            assert client.stdout.readline().count(box.placeholder) == 2
        hutch("vault", "rm", "keys")
        assert VALUE not in client.communicate("\n")[0]
    assert credentials(servers) == [VALUE, "sk-rotated", box.placeholder]
    assert len({request.peer for request in servers.requests}) == 1


def test_the_secret_is_only_in_the_vault_and_the_gateway(vaulted, hutch, servers):
    box = vaulted()
    with box.start("python3 /srv/converse.py https://site.test/echo") as client:
        print(file=client.stdin, flush=True)
        assert box.placeholder in client.stdout.readline()
        family = family_of(box.inspect()["state"]["supervisor_pid"])
        assert len(family) >= 5
        holders = [pid for pid in family if VALUE.encode() in memory_of(pid)]
        assert holders == [box.gateway()]
        assert not any(VALUE.encode() in line for line in command_lines())

    status = Path(f"/proc/{box.gateway()}/status").read_text()
    assert "CapPrm:\t0000000000000000" in status
    assert "Uid:\t0" not in status
    for verb in (["inspect", box.id], ["net-log", box.id], ["vault", "ls", "--json"]):
        assert VALUE not in hutch(*verb)
    grep = ["grep", "-rlf", "-", hutch.root]
    files = subprocess.run(grep, input=VALUE, capture_output=True, text=True, check=True).stdout
    assert files.split() == [str(hutch.root / "vaults/keys.json")]


def test_a_commit_keeps_no_placeholder(hutch):
    hutch("vault", "set", "keys", "TOKEN", "--host", "site.test", stdin=VALUE)
    flags = ["--name", "box", "--vault", "keys", "--allow-host", "site.test"]
    assert "hutch-secret-" in hutch("run", *flags, "hutch:busybox", "env")
    hutch("commit", "box", "saved")
    assert "hutch-" not in hutch("run", "--rm", "saved", "env")


def test_what_cannot_work_is_refused_without_showing_a_value(hutch):
    hutch("vault", "set", "keys", "TOKEN", "--host", "site.test", stdin=VALUE)
    hutch("vault", "set", "more", "TOKEN", "--url", "https://site.test/", stdin=VALUE)
    for words, cause in [
        (["run", "--vault", "missing", "test-clients", "true"], "no vault 'missing'"),
        (["run", "--vault", "keys", "--network", "host", "test-clients", "true"], "host's network"),
        (["run", "--vault", "keys", "-e", "TOKEN=x", "test-clients", "true"], "also a vault's"),
        (["run", "--vault", "keys", "--vault", "more", "test-clients", "true"], "earlier one"),
        (["vault", "set", "keys", "NEW"], "say where"),
        (["vault", "set", "keys", "NEW", VALUE], "on stdin"),
        (["vault", "set", "keys", f"NEW={VALUE}", "--host", "a.test"], "name"),
        (["vault", "set", "../keys", "NEW", "--host", "a.test"], "vault name"),
        (["vault", "set", "keys", "NEW", "--host", "a.test", "--in", "url"], "location"),
        (["vault", "rm", "keys", "OTHER"], "no secret"),
    ]:
        error = hutch.refusal(*words, stdin=VALUE)
        assert cause in error
        assert VALUE not in error
    assert "line breaks" in hutch.refusal("vault", "set", "keys", "TOKEN", stdin="a\r\nHost: b")
    assert [secret["vault"] for secret in json.loads(hutch("vault", "ls", "--json"))] == [
        "keys",
        "more",
    ]
    assert hutch("ps", "-aq") == ""
