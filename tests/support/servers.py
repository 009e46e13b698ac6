"""The servers of the tests' internet."""

import asyncio
import gzip
import http.server
import json
import socket
import socketserver
import ssl
import sys
import threading
import urllib.parse
import zlib
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from email.message import Message
from pathlib import Path

import brotli
import websockets
import zstandard

from harness import TIMEOUT, eventually, require_program, run
from internet import GIT, PROXY, SOCKETS, WEB, WEB_V6, Internet, listens

CODINGS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": lambda data: zstandard.ZstdCompressor().compress(data),
    "unheard-of": lambda data: data[::-1],
}
PROXY_LOGIN = "agent:opensesame"


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes
    peer: tuple[str, int]


def gzip_on_the_fly(parts):
    packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)
    for part in parts:
        yield packer.compress(part) + packer.flush(zlib.Z_SYNC_FLUSH)
    yield packer.flush()


class Web(http.server.SimpleHTTPRequestHandler):
    """Serves files, but for /who, /echo, /stream, /zeros, /encoded/FILE and /ranged/FILE."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, request, peer, server) -> None:
        super().__init__(request, peer, server, directory=server.servers.files)

    def log_message(self, *words) -> None:
        pass

    def do_GET(self) -> None:
        servers = self.server.servers
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        body = self.read_body()
        servers.requests.append(Request(self.path, self.headers, body, self.client_address[:2]))
        if url.path == "/who":
            self.reply(self.headers["Host"].encode())
        elif url.path.startswith("/echo"):
            self.echo(str(self.headers).encode() + body + servers.remark, query)
        elif url.path == "/stream":
            self.stream(query)
        elif url.path.startswith("/encoded/"):
            self.encoded((servers.files / Path(url.path).name).read_bytes(), query)
        elif url.path.startswith("/ranged/"):
            self.ranged((servers.files / Path(url.path).name).read_bytes(), query)
        elif url.path == "/zeros":
            self.reply(bytes(int(query["size"])))
        else:
            super().do_GET()

    do_POST = do_GET

    def read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def echo(self, text: bytes, query: dict[str, str]) -> None:
        headers = {"X-Echo": self.headers["Authorization"] or ""}
        if codings := query.get("coding"):
            headers["Content-Encoding"] = codings
            for coding in codings.split(","):
                text = CODINGS[coding](text)
        if "trickle" in query:
            self.reply_in_chunks((text[at : at + 3] for at in range(0, len(text), 3)), headers)
        else:
            self.reply(text, headers)

    def encoded(self, content: bytes, query: dict[str, str]) -> None:
        """As a server that takes the suffix of a .tar.gz for its encoding."""
        headers = {"Content-Encoding": "gzip"}
        if "chunked" in query:
            self.reply_in_chunks([content], headers)
        else:
            self.reply(content, headers)

    def ranged(self, content: bytes, query: dict[str, str]) -> None:
        """Names the encoding in the query, whatever the client accepts."""
        start, _, end = self.headers["Range"].removeprefix("bytes=").partition("-")
        first, last = int(start), int(end or len(content) - 1)
        headers = {"Content-Range": f"bytes {first}-{last}/{len(content)}"}
        if "coding" in query:
            headers["Content-Encoding"] = query["coding"]
        self.reply(content[first : last + 1], headers, 206)

    def stream(self, query: dict[str, str]) -> None:
        if "coding" in query:
            self.reply_in_chunks(gzip_on_the_fly(self.two_parts()), {"Content-Encoding": "gzip"})
        else:
            self.reply_in_chunks(self.two_parts())

    def two_parts(self):
        yield b"first\n"
        assert self.server.servers.go_on.wait(TIMEOUT)
        yield b"second\n"

    def begin(self, headers: dict[str, str], status: int = 200) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body: bytes, headers=None, status: int = 200) -> None:
        self.begin({"Content-Length": str(len(body)), **(headers or {})}, status)
        self.wfile.write(body)

    def reply_in_chunks(self, chunks, headers=None) -> None:
        self.begin({"Transfer-Encoding": "chunked", **(headers or {})})
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")


class Counter(socketserver.StreamRequestHandler):
    """Answers only once the client has half-closed."""

    def handle(self) -> None:
        self.wfile.write(b"%d bytes" % len(self.rfile.read()))


class Parrot(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        data, endpoint = self.request
        endpoint.sendto(data, self.client_address)


class TlsFront(socketserver.BaseRequestHandler):
    """tinyproxy itself speaks no TLS."""

    def handle(self) -> None:
        with socket.create_connection((PROXY, 3128)) as proxy:
            asyncio.run(self.relay(self.request, proxy))

    async def relay(self, client: ssl.SSLSocket, proxy: socket.socket) -> None:
        ended = asyncio.Event()

        def copy(source, sink) -> None:
            try:
                data = source.recv(1 << 16)
                sink.sendall(data)
            except OSError:
                data = b""
            if not data:
                ended.set()

        asyncio.get_running_loop().add_reader(client, copy, client, proxy)
        asyncio.get_running_loop().add_reader(proxy, copy, proxy, client)
        await ended.wait()


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 512

    def __init__(self, servers, address, handler, tls=None) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.servers = servers
        self.tls = tls
        super().__init__(address, handler)

    def finish_request(self, request, peer) -> None:
        with suppress(OSError), ExitStack() as cleanup:
            if self.tls:
                request = cleanup.enter_context(self.tls.wrap_socket(request, server_side=True))
            super().finish_request(request, peer)


def tls_context(key: Path, clients_of: Path | None = None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(key)
    if clients_of:
        context.load_verify_locations(clients_of)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


class Servers:
    """The CA `public` vouches for all but untrusted.test, and `corp` for the intranet."""

    def __init__(self, internet: Internet, cleanup: ExitStack) -> None:
        self.internet = internet
        self.files = internet.directory / "www"
        self.files.mkdir()
        self.requests: list[Request] = []
        #: /echo adds this to its reply.
        self.remark = b""
        #: /stream waits for this after its first line.
        self.go_on = threading.Event()
        self._cleanup = cleanup

        internet.certify("public")
        names = ("site.test", "*.site.test", "other.test", "ws.test", "v6.test", WEB)
        key = internet.certify("web", *names, by="public")
        tls = tls_context(key)
        with internet.visit():
            for address in (WEB, WEB_V6):
                self.serve((address, 80), Web)
                self.serve((address, 443), Web, tls)
            self.serve((WEB, 8080), Web)
            self.serve((WEB, 7000), Counter)
            self._keep(socketserver.UDPServer((WEB, 7000), Parrot))
            self._serve_websockets(tls)
            self._serve_http2(key)
            self._serve_ssh()
            self._serve_proxy()

    def serve(self, address, handler=Web, tls=None) -> None:
        self._keep(Server(self, address, handler, tls))

    def forget(self) -> None:
        self.requests.clear()
        self.remark = b""
        self.go_on.clear()

    def _keep(self, server: socketserver.BaseServer) -> None:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        self._cleanup.callback(server.server_close)
        self._cleanup.callback(server.shutdown)

    def _serve_websockets(self, tls: ssl.SSLContext) -> None:
        async def talk(peer) -> None:
            credentials = peer.request_headers["Authorization"]
            self.requests.append(Request(peer.path, peer.request_headers, b"", peer.remote_address))
            await peer.send(json.dumps({"seen": credentials}))
            await peer.send(list(credentials))  # A fragment for each letter.
            async for message in peer:
                await peer.send(message)

        async def serve() -> None:
            async with websockets.serve(talk, SOCKETS, 443, ssl=tls, max_size=None):
                await asyncio.to_thread(ended.wait)

        ended = threading.Event()
        thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
        thread.start()
        self._cleanup.callback(thread.join)
        self._cleanup.callback(ended.set)
        eventually(lambda: listens(SOCKETS, 443))

    def _serve_http2(self, key: Path) -> None:
        """Port 8443 serves the files, sends uploads back, and logs each request."""
        require_program("nghttpd")
        options = ["--verbose", "--echo-upload", f"--address={WEB}", f"--htdocs={self.files}"]
        self.internet.start("nghttpd", *options, "8443", key, key)
        self.internet.start(sys.executable, Path(__file__).with_name("grpc_server.py"), WEB, key)
        eventually(lambda: listens(WEB, 8443) and listens(WEB, 50052))

    def _serve_ssh(self) -> None:
        require_program("sshd")
        directory = self.internet.directory
        for name in ("ssh-host", "ssh-user"):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / name)
        config = self.internet.write(
            "sshd_config",
            f"""
            ListenAddress {GIT}:22
            ListenAddress {GIT}:443
            HostKey {directory}/ssh-host
            AuthorizedKeysFile {directory}/ssh-user.pub
            ForceCommand git upload-pack {self.files}/repo.git
            DisableForwarding yes
            PermitUserRC no
            PasswordAuthentication no
            StrictModes no
            UsePAM no
            PidFile none
            """,
        )
        script = 'mount -t tmpfs tmpfs /run && mkdir /run/sshd && exec /usr/sbin/sshd -D -e -f "$0"'
        self.internet.start("unshare", "--mount", "sh", "-c", script, config)
        eventually(lambda: listens(GIT, 22))

    def _serve_proxy(self) -> None:
        """Only the proxies can resolve wiki.corp, or reach it."""
        require_program("tinyproxy")
        require_program("microsocks")
        internet = self.internet
        internet.certify("corp")
        internet.certify("employee", "employee", by="corp")
        key = internet.certify("intranet", "wiki.corp", "proxy.test", by="corp")
        self.serve(("127.0.0.1", 80))
        self.serve(("127.0.0.1", 443), Web, tls_context(key))
        self.serve((PROXY, 3129), TlsFront, tls_context(key, internet.directory / "corp.pem"))
        login = PROXY_LOGIN.replace(":", " ")
        config = internet.write(
            "tinyproxy.conf",
            f"Port 3128\nListen {PROXY}\nTimeout 600\nConnectPort 443\nBasicAuth {login}\n",
        )
        hosts = internet.write("proxy-hosts", "127.0.0.1 wiki.corp\n")
        with_hosts = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"']
        internet.start(*with_hosts, hosts, "tinyproxy", "-d", "-c", config)
        user, password = PROXY_LOGIN.split(":")
        internet.start(*with_hosts, hosts, "microsocks", "-i", PROXY, "-u", user, "-P", password)
        eventually(lambda: listens(PROXY, 3128) and listens(PROXY, 1080))
