"""A build fetches with the passwords in the host's mirror and proxy URLs, and cannot read them."""

import base64
import json
import socketserver
import subprocess
import threading

import pytest

from internet import PROXY
from servers import PROXY_LOGIN, Server
from vault_secret import credentials

LOGIN = "builder:mirror-p@ss"
IN_URL = LOGIN.replace("@", "%40")
TOKEN = "conda-token-1234"
#: Whatever a script can find: its variables, its files, and what a server repeats.
SNOOP = "env; grep -rh '' /.hutch-build/apt.conf /.hutch-build/auth.conf /etc/apt/sources* || :"
#: Sends CONNECT, BIND and UDP ASSOCIATE.
ASK_SOCKS = """python3 - <<'END'
import socket
answers = []
for command in (1, 2, 3):
    with socket.create_connection(("proxy.test", 1081), 30) as proxy:
        proxy.sendall(bytes([5, 1, 0]))
        proxy.recv(2)
        proxy.sendall(bytes([5, command, 0, 1, 127, 0, 0, 1, 0, 80]))
        answers.append(proxy.recv(10)[1])
print("answers:", answers)
END"""


def encoded(login: str) -> str:
    return base64.b64encode(login.encode()).decode()


@pytest.fixture
def build(hutch, servers):
    def run_script(script: str, *flags: str, **variables: str) -> str:
        hutch.environment = variables
        config = {"base": "test-clients", "setup_script": f"{SNOOP}\n{script}"}
        file = servers.internet.write("build.json", json.dumps(config))
        servers.forget()
        done = hutch.attempt("build", "--no-cache", "--config", file, *flags)
        assert done.returncode == 0, done.stderr
        for secret in ("mirror-p", "opensesame", TOKEN, encoded(LOGIN), encoded(PROXY_LOGIN)):
            assert secret not in done.stderr
        return done.stderr

    return run_script


def test_the_gateway_adds_the_passwords_of_mirrors(build, hutch, servers):
    authority = str(servers.internet.directory / "public.pem")
    output = build(
        """
        python3 -m pip download --retries 0 --disable-pip-version-check greeting || :
        /usr/lib/apt/apt-helper download-file https://site.test/echo/files /tmp/echo; cat /tmp/echo
        curl -sSf "${PIP_EXTRA_INDEX_URL}"
        curl -sS "$CONDA_CHANNELS/repodata.json"
        curl -sSf -u own:login https://site.test/who
        curl -sSf http://site.test/who https://other.test/who""",
        PIP_INDEX_URL=f"https://{IN_URL}@site.test/echo/simple",
        PIP_EXTRA_INDEX_URL="https://second:mirror-password@site.test/who",
        CONDA_CHANNELS=f"http://other.test/t/{TOKEN}/conda-forge",
        PIP_CERT=authority,
    )
    assert "Authorization: Basic hutch-secret-" in output
    first, second = (f"Basic {encoded(login)}" for login in (LOGIN, "second:mirror-password"))
    own = f"Basic {encoded('own:login')}"
    assert credentials(servers) == [first, second, first, second, None, own, None, None]
    assert servers.requests[4].path == f"/t/{TOKEN}/conda-forge/repodata.json"
    grep = ["grep", "-rlF", "mirror-p", hutch.root, "--exclude-dir=layers", "--exclude-dir=blobs"]
    found = subprocess.run(grep, capture_output=True, check=False)
    assert found.returncode == 1, found

    # A server that the host does not trust gets nothing.
    output = build("curl -sS https://site.test/who", GOPROXY=f"https://{IN_URL}@site.test")
    assert "is not trusted" in output
    assert servers.requests == []


def test_the_gateway_adds_the_password_of_a_proxy_and_of_mirrors_behind_it(build, servers):
    for proxy in (f"http://{PROXY_LOGIN}@proxy.test:3128", f"socks5://{PROXY_LOGIN}@proxy.test"):
        variables = {"all_proxy": proxy, "PIP_CERT": str(servers.internet.directory / "corp.pem")}
        fetch = "curl -sSf http://wiki.corp/echo https://wiki.corp/echo"
        build(fetch, **variables, GOPROXY=f"http://{IN_URL}@wiki.corp")
        assert credentials(servers) == [f"Basic {encoded(LOGIN)}"] * 2

    build(fetch, **variables | {"all_proxy": f"{PROXY_LOGIN}@proxy.test:3128"})
    assert credentials(servers) == [None] * 2


def test_a_login_that_a_download_could_hold_by_chance_is_left_in_it(build, servers):
    (servers.files / "manual").write_text("write user:pass or the like")
    output = build(
        "curl -sSf http://site.test/manual http://site.test/echo",
        GOPROXY="http://user:pass@site.test",
    )
    assert "write user:pass or" in output
    assert credentials(servers) == [f"Basic {encoded('user:pass')}"] * 2
    assert encoded("user:pass") not in output

    (servers.files / "manual").write_text(f"write {LOGIN} or {TOKEN}")
    output = build(
        "curl -sSf http://site.test/manual",
        GOPROXY=f"http://{IN_URL}@site.test/go",
        PIP_INDEX_URL=f"http://{TOKEN}@site.test/simple",
    )
    assert "write builder:hutch-secret-" in output


def test_a_socks_proxy_is_asked_only_to_connect(build, servers):
    commands = []

    class Agreeable(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            if request := self.rfile.read(10):
                commands.append(request[1])
                self.wfile.write(b"\5\0\0\1" + bytes(6))

    with servers.internet.visit():
        proxy = Server(servers, (PROXY, 1081), Agreeable)
    with proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.1], daemon=True).start()
        try:
            output = build(ASK_SOCKS, all_proxy=f"socks5://{PROXY_LOGIN}@proxy.test:1081")
        finally:
            proxy.shutdown()
    assert "answers: [0, 7, 7]" in output
    assert commands == [1]
