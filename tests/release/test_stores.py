"""Today's programs open the stores that release 0.1 made, and find all that it put there."""

import http.client
import http.server
import json
import platform
import socket
import ssl
import subprocess
import threading
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest

import release
from harness import BUILD, TIMEOUT, run
from release import KIND, RUN

ANSWERS = json.loads(release.answers_of(KIND).read_text())
BUNDLE = "=/dev/hutch-ca-bundle.pem"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the images are for amd64")


@pytest.fixture
def shell() -> Iterator[release.Shell]:
    with release.workplace(BUILD) as (shell,):
        release.unpack(release.archive_of(KIND))
        yield shell


def without_new_keys(value: Any, expected: Any) -> Any:
    """Later versions may add keys to their JSON. They may not drop or change any."""
    if isinstance(value, dict) and isinstance(expected, dict):
        return {
            key: without_new_keys(value[key], expected[key]) for key in expected if key in value
        }
    if isinstance(value, list) and isinstance(expected, list):
        # They may also name the bundle of authorities to more clients, each in its own variable.
        value = [item for item in value if item in expected or not str(item).endswith(BUNDLE)]
        if len(value) == len(expected):
            return list(map(without_new_keys, value, expected))
    return value


@pytest.mark.parametrize("topic", ANSWERS)
def test_the_answers_are_those_that_the_release_gave(shell: release.Shell, topic: str) -> None:
    expect_answers(shell, topic)


@pytest.mark.parametrize("topic", ["images", "commit", "files"])
def test_a_converted_store_gives_the_same_answers(shell: release.Shell, topic: str) -> None:
    convert(shell, "store", "app:1")
    convert(shell, "shared", "shared:1")
    expect_answers(shell, topic)


def test_the_skills_of_its_sessions_have_versions(shell: release.Shell) -> None:
    shell(f"mkdir review; echo '# Review' >review/SKILL.md; {RUN} --name new --skill review app:1")
    old, new = (
        json.loads(shell(f"hutch workspace skills --json {name}")) for name in ("job", "new")
    )
    assert [skill["name"] for skill in old] == ["review"]
    assert old == new


def test_starts_and_reports_leave_the_store_in_format_1(shell: release.Shell) -> None:
    before = shell("ls store/images/archives")
    shell(f"{RUN} app:1; hutch start job; hutch images; hutch system df; hutch save app:1 | wc -c")
    assert shell("cat store/format; ls store/images/archives") == "hutch-store 1\n" + before


@pytest.mark.parametrize("medium", ["ro", "rw"])
@pytest.mark.parametrize("version", [1, 2])
def test_an_image_store_serves_and_is_never_written(
    shell: release.Shell, version: int, medium: str
) -> None:
    saved = shell("hutch --root shared save shared:1 | sha256sum")
    if version == 2:
        convert(shell, "shared", "shared:1")
    shared = release.TOP / "shared"
    listing = ["find", shared, "-printf", r"%p %i %s %T@ %C@\n"]
    before = run(*listing)
    run("mount", "--bind", "-o", medium, shared, shared)
    try:
        flag = "--image-store shared"
        assert shell(f"{RUN} {flag} shared:1 cat /data/plain") == "plain\n"
        assert shell(f"hutch {flag} save shared:1 | sha256sum") == saved
        shell(f"""
            mkdir context; echo new >context/new
            printf 'FROM shared:1\\nCOPY new /data\\n' >context/Dockerfile
            hutch --root built {flag} build -q -t built context
            hutch --root built save built | hutch load
            hutch --root tagged {flag} tag shared:1 shared:1
            hutch {flag} prune
        """)
        assert shell(f"{RUN} built cat /data/plain /data/new") == "plain\nnew\n"
        assert shell("hutch --root tagged save shared:1 | sha256sum") == saved
    finally:
        run("umount", shared)
    assert run(*listing) == before


def convert(shell: release.Shell, store: str, image: str) -> None:
    shell(f"export HUTCH_ROOT={store}; hutch tag {image} spare; hutch rmi spare")
    assert shell(f"cat {store}/format; ls {store}/images/archives") == "hutch-store 2\n"


def expect_answers(shell: release.Shell, topic: str) -> None:
    for expected in ANSWERS[topic]:
        script = expected["script"]
        output = shell(script)
        if "json" in expected:
            wanted = expected["json"]
            if script.startswith("hutch-oci") and "ociVersion" in wanted:
                # This is the runtime's version of the specification, and not the container's.
                wanted = {**wanted, "ociVersion": "1.3.0"}
            assert without_new_keys(json.loads(output), wanted) == wanted, script
        else:
            assert output.splitlines() == expected["lines"], script


@pytest.mark.skipif(KIND != "root", reason="only root has disk limits")
def test_a_disk_limit_is_remembered_and_never_ignored(shell: release.Shell) -> None:
    assert json.loads(shell("hutch inspect quota"))[0]["session"]["disk_limit"] == 8 << 20
    # The store is no longer on a filesystem with quotas.
    assert "disk limit" in shell("! hutch start quota 2>&1")


class Recorder(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.requests.append((self.headers, body))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *words: object) -> None:
        pass


@contextmanager
def recording(port: int, tls: ssl.SSLContext | None = None) -> Iterator[list[Any]]:
    """The headers and body of each request to that port of our loopback."""
    with http.server.HTTPServer(("127.0.0.1", port), Recorder) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.requests
        finally:
            server.shutdown()


def post_from_strict(
    shell: release.Shell, host: str, path: str, text: str, tls: ssl.SSLContext | None = None
) -> None:
    """Sends `text` as a header and as the body. The sandbox only relays, as it has no TLS."""
    ours, theirs = socket.socketpair()
    ours.settimeout(TIMEOUT)
    relay = shell.command(f"hutch exec -i strict nc {host} {443 if tls else 80}")
    with subprocess.Popen(relay, stdin=theirs, stdout=theirs):
        theirs.close()
        with tls.wrap_socket(ours, server_hostname=host) if tls else ours as stream:
            client = http.client.HTTPConnection(host)
            client.sock = stream
            client.request("POST", path, text, {"X-Text": text, "Connection": "close"})
            with client.getresponse() as response:
                assert response.status == 204, response.read()


def test_each_secret_keeps_its_value_and_its_scope(shell: release.Shell) -> None:
    shell("hutch start strict")
    names = ["IN_HEADERS", "IN_BODY", "IN_BOTH", "ELSEWHERE", "SHORT"]
    variables = dict(line.split("=", 1) for line in shell("hutch exec strict env").splitlines())
    placeholders = [variables[name] for name in names]
    in_headers, in_body, _, elsewhere, short = placeholders
    assert "value-for" not in str(variables)
    assert "LOGIN" not in variables

    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(release.TOOLS / "server.pem", release.TOOLS / "server.key")
    bundle = shell(f"hutch exec strict cat {variables['SSL_CERT_FILE']}")
    client = ssl.create_default_context(cadata=bundle)
    with recording(443, server) as requests:
        post_from_strict(shell, "api.test", "/", " ".join(placeholders), client)
        post_from_strict(shell, "api.test", "/v1/models", "", client)
    (headers, body), (below_url, _) = requests
    assert headers["X-Text"] == f"value-for-headers {in_body} value-for-both {elsewhere} abc"
    assert body == f"{in_headers} value-for-body value-for-both {elsewhere} {short}"
    assert headers["Authorization"] is None
    assert below_url["Authorization"] == "Bearer value-for-url"


def test_the_proxy_gets_its_login(shell: release.Shell) -> None:
    shell("hutch start strict")
    with recording(3128) as requests:
        post_from_strict(shell, "wiki.corp.test", "/", "")
    ((headers, _),) = requests
    assert headers["Proxy-Authorization"] == f"Basic {b64encode(b'agent:value-for-proxy').decode()}"
