"""The real managers, with packages that the test makes and serves as the host's mirror."""

import base64
import gzip
import hashlib
import io
import json
import ssl
import threading
import zipfile
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from harness import run
from tars import make_tar

WHEEL = "greeting-1.0-py3-none-any.whl"
# The compilers take minutes to install, so only one user gets them.
as_one_user = pytest.mark.parametrize("user", ["subordinate"], indirect=True)


class Handler(BaseHTTPRequestHandler):
    """Gives the server's `files` by their path. It takes a proxy's requests too."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        content = self.server.files.get(urlsplit(self.path).path)
        body = content(self.headers["Host"]) if callable(content) else content or b""
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    with ExitStack() as servers:

        def start(files, tls=None):
            server = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.files, server.requests = files, []
            server.address = f"127.0.0.1:{server.server_port}"
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever).start()
            servers.callback(server.shutdown)
            return server

        yield start


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def python_index():
    wheel = {
        "greeting.py": "print('hello')",
        "greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
        "greeting-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "greeting-1.0.dist-info/RECORD": "",
    }
    return {
        "/private/greeting/": f'<a href="/{WHEEL}">{WHEEL}</a>'.encode(),
        f"/{WHEEL}": zipped(wheel),
    }


def install_greeting(user, base, *flags, **variables):
    config = {"base": base, "packages": {"pip": ["greeting>=1,<2"]}}
    user.build("greeter", config, "--no-cache", *flags, **variables)
    assert user.shell("greeter", "python3 -m greeting") == "hello\n"


def test_pip_uses_the_index_in_the_hosts_file(user, with_node_and_pip, serve):
    index = serve(python_index())
    file = user.write("pip.conf", f"[global]\nindex-url = http://{index.address}/private".encode())
    install_greeting(user, with_node_and_pip, PIP_CONFIG_FILE=file)
    assert user.files_that_hold("greeter", "hello") != []
    assert user.files_that_hold("greeter", f":{index.server_port}") == []


def test_pip_uses_the_hosts_directory(user, with_node_and_pip):
    wheels = user.write(f"wheels/{WHEEL}", python_index()[f"/{WHEEL}"]).parent
    install_greeting(user, with_node_and_pip, PIP_NO_INDEX="1", PIP_FIND_LINKS=wheels)


def test_pip_uses_the_hosts_proxy(user, with_node_and_pip, serve):
    proxy = serve(python_index())
    install_greeting(
        user,
        with_node_and_pip,
        http_proxy=f"http://builder:open-sesame@{proxy.address}",
        PIP_INDEX_URL="http://index.test/private",
        PIP_TRUSTED_HOST="index.test",
    )
    url, headers = proxy.requests[0]
    assert url == "http://index.test/private/greeting/"
    assert base64.b64decode(headers["Proxy-Authorization"].split()[1]) == b"builder:open-sesame"
    assert user.files_that_hold("greeter", "open-sesame") == []


def test_pip_trusts_the_hosts_authority_and_no_other(user, with_node_and_pip, serve):
    key, certificate = user.directory / "key.pem", user.directory / "certificate.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run("openssl", *request.split(), "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    index = f"https://{serve(python_index(), tls).address}/private"

    arguments = (user, with_node_and_pip, "--network", "host")
    install_greeting(*arguments, PIP_INDEX_URL=index, SSL_CERT_FILE=certificate)
    assert user.files_that_hold("greeter", certificate.read_text().splitlines()[2]) == []
    if user.kind == "root":  # pip takes seconds to give up.
        with pytest.raises(AssertionError, match="CERTIFICATE_VERIFY_FAILED"):
            install_greeting(*arguments, PIP_INDEX_URL=index)


def test_apt_asks_the_chosen_mirror_and_the_image_keeps_its_own(user, serve):
    mirror = serve({})
    config = {"base": "hutch:base", "setup_script": "! apt-get update -o Acquire::Retries=0"}
    user.build("asked", config, "--mirror", f"http://bob:p%40ss@{mirror.address}/chosen")
    path, headers = mirror.requests[0]
    assert path == "/chosen/dists/bookworm/InRelease"
    assert headers["Authorization"] == "Basic " + base64.b64encode(b"bob:p@ss").decode()
    sources = "cat /etc/apt/sources.list"
    assert user.shell("asked", sources) == user.shell("hutch:base", sources)


def test_of_the_hosts_ports_a_step_reaches_only_the_mirrors(user, serve):
    mirror, other = serve({}), serve({})

    def fetch(host, server, *flags):
        script = f"exec 3<>/dev/tcp/{host}/{server.server_port}; echo -e 'GET /\\n' >&3; cat <&3"
        config = {"base": "hutch:base", "setup_script": f"({script}) || true"}
        user.build("probe", config, *flags, GOPROXY=f"http://{mirror.address}")

    fetch("host.hutch.internal", mirror)
    assert len(mirror.requests) == 1
    fetch("host.hutch.internal", other)
    fetch("127.0.0.1", other)
    assert other.requests == []
    fetch("127.0.0.1", other, "--network", "host", "--no-cache")
    assert len(other.requests) == 1


@pytest.mark.full
@as_one_user
def test_cargo(user, with_compilers, serve):
    sources = make_tar(
        {
            "greeting-1.0.0/Cargo.toml": '[package]\nname = "greeting"\nversion = "1.0.0"\n',
            "greeting-1.0.0/src/main.rs": 'fn main() { println!("hello"); }',
        }
    )
    crate = gzip.compress(sources)
    entry = {"name": "greeting", "vers": "1.0.0", "deps": [], "features": {}}
    entry["cksum"] = hashlib.sha256(crate).hexdigest()
    index = serve(
        {
            "/config.json": lambda host: json.dumps({"dl": f"http://{host}/crates"}).encode(),
            "/gr/ee/greeting": json.dumps(entry).encode(),
            "/crates/greeting/1.0.0/download": crate,
        }
    )
    settings = "[source.crates-io]\nreplace-with = 'near'\n"
    settings += f"[source.near]\nregistry = 'sparse+http://{index.address}/'\n"
    home = user.write("cargo/config.toml", settings.encode()).parent
    config = {"base": with_compilers, "packages": {"cargo": ["greeting@1.0.0"]}}
    user.build("greeter", config, CARGO_HOME=home)
    assert user.shell("greeter", "greeting") == "hello\n"
    assert user.files_that_hold("greeter", f":{index.server_port}") == []


@pytest.mark.full
@as_one_user
def test_go(user, with_compilers, serve):
    module = "example.test/greeting"
    description = f"module {module}\ngo 1.20\n"
    source = 'package main\nimport "fmt"\nfunc main() { fmt.Println("hello") }'
    index = serve(
        {
            f"/{module}/@v/list": b"v1.0.0\n",
            f"/{module}/@v/v1.0.0.info": b'{"Version": "v1.0.0"}',
            f"/{module}/@v/v1.0.0.mod": description.encode(),
            f"/{module}/@v/v1.0.0.zip": zipped(
                {f"{module}@v1.0.0/go.mod": description, f"{module}@v1.0.0/main.go": source}
            ),
        }
    )
    config = {"base": with_compilers, "packages": {"go": [module]}}
    user.build("greeter", config, GOPROXY=f"http://{index.address}", GOSUMDB="off")
    assert user.shell("greeter", "greeting") == "hello\n"
    assert user.files_that_hold("greeter", f":{index.server_port}") == []


@pytest.mark.full
@as_one_user
def test_dotnet(user, with_compilers):
    pack = """
        dotnet new console -o /greeting >&2
        dotnet pack /greeting -o /out -p:PackAsTool=true >&2
        base64 /out/greeting.1.0.0.nupkg"""
    package = base64.b64decode(user.shell(with_compilers, pack))
    feed = user.write("feed:1,a/greeting.1.0.0.nupkg", package).parent
    sources = f'<packageSources><add key="near" value="{feed}"/></packageSources>'
    user.write(".nuget/NuGet/NuGet.Config", f"<configuration>{sources}</configuration>".encode())
    config = {"base": with_compilers, "packages": {"dotnet": ["greeting@1.0.0"]}}
    user.build("greeter", config, HOME=user.directory)
    assert user.shell("greeter", "greeting") == "Hello, World!\n"
    assert user.files_that_hold("greeter", "mirror-0") == []
