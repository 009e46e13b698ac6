"""A small internet in a network namespace, one link away from the tests' own, with no route out.

The tests' namespace plays the host. Its servers are threads of this process where Python has one,
so that a test can see what they received.
"""

import ctypes
import socket
import subprocess
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import eventually, require_program, run

HOST = "203.0.113.1"
WEB = "203.0.113.10"
SOCKETS = "203.0.113.30"
GIT = "203.0.113.40"
PROXY = "203.0.113.50"
WEB_V6 = "2001:db8::10"
#: The host's name server asks here about slow.test.
SLOW_NAME_SERVER = ("127.0.0.54", 5353)

NAMES = {
    "site.test": WEB,  # With all below it.
    "other.test": WEB,
    "untrusted.test": WEB,
    "ws.test": SOCKETS,
    "git.test": GIT,
    "proxy.test": PROXY,
    "v6.test": WEB_V6,
    "self.test": HOST,
    "loop.test": "127.0.0.1",
}

_CLONE_NEWNET = 0x40000000
_OWN_NAMESPACE = Path("/proc/thread-self/ns/net")


def ip(*words: str) -> str:
    return run("ip", *words)


def listens(address: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


class Internet:
    def __init__(self, directory: Path, cleanup: ExitStack) -> None:
        for program in ("dnsmasq", "ip", "openssl"):
            require_program(program)
        self.directory = directory
        self._cleanup = cleanup
        self._holder = self.start("unshare", "--net", "sleep", "infinity")
        self._namespace = Path(f"/proc/{self._holder.pid}/ns/net")
        eventually(lambda: self._namespace.readlink() != _OWN_NAMESPACE.readlink())
        self._connect()
        self._serve_names()

    def start(self, *command: str | Path) -> subprocess.Popen[bytes]:
        """It runs in the calling thread's network namespace, until the tests end."""
        with (self.directory / "servers.log").open("ab") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log)
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)
        return process

    @contextmanager
    def visit(self) -> Iterator[None]:
        """Sockets and processes that this thread makes meanwhile are out there for good."""
        setns = ctypes.CDLL(None).setns
        with _OWN_NAMESPACE.open() as home, self._namespace.open() as away:
            assert setns(away.fileno(), _CLONE_NEWNET) == 0
            try:
                yield
            finally:
                assert setns(home.fileno(), _CLONE_NEWNET) == 0

    def write(self, name: str, text: str) -> Path:
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def certify(self, name: str, *hosts: str, by: str = "") -> Path:
        """Writes NAME.pem, and NAME.key with the key too. Without `by`, it is a CA."""
        certificate, key = (self.directory / f"{name}.{kind}" for kind in ("pem", "key"))
        options = ["-subj", f"/CN={name}", "-days", "2", "-out", certificate, "-keyout", key]
        if by:
            names = ",".join(("IP:" if host[0].isdigit() else "DNS:") + host for host in hosts)
            options += ["-CA", self.directory / f"{by}.pem", "-CAkey", self.directory / f"{by}.key"]
            options += [
                "-addext",
                f"subjectAltName={names}",
                "-addext",
                "basicConstraints=CA:FALSE",
            ]
        curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        run("openssl", "req", "-x509", "-nodes", *curve, *options)
        key.write_text(key.read_text() + certificate.read_text())
        key.chmod(0o644)
        return key

    def queries(self) -> str:
        """The log of the host's name server."""
        return (self.directory / "dns.log").read_text()

    def _connect(self) -> None:
        ip("link", "add", "uplink", "type", "veth", "peer", "world", "netns", str(self._holder.pid))
        ip("address", "add", f"{HOST}/24", "dev", "uplink")
        ip("address", "add", "2001:db8::1/64", "dev", "uplink", "nodad")
        ip("link", "set", "uplink", "up")
        with self.visit():
            for address in (WEB, SOCKETS, GIT, PROXY):
                ip("address", "add", f"{address}/24", "dev", "world")
            ip("address", "add", f"{WEB_V6}/64", "dev", "world", "nodad")
            ip("link", "set", "world", "up")
            ip("link", "set", "lo", "up")

    def _serve_names(self) -> None:
        """On the host's loopback, where systemd-resolved would be."""
        self.start(
            "dnsmasq",
            *("--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/"),
            *("--listen-address=127.0.0.53", "--bind-interfaces"),
            *("--log-queries", f"--log-facility={self.directory / 'dns.log'}"),
            "--server=/slow.test/{}#{}".format(*SLOW_NAME_SERVER),
            "--dns-forward-max=1000",
            "--txt-record=site.test,hello",
            "--srv-host=_mongodb._tcp.site.test,db.site.test,27017",
            "--mx-host=site.test,mail.site.test,10",
            f"--host-record=db.site.test,{WEB}",
            "--cname=www.site.test,db.site.test",
            "--txt-record=long.site.test," + ",".join(["x" * 200] * 4),
            *(f"--address=/{name}/{address}" for name, address in NAMES.items()),
        )
        resolvers = self.write("resolv.conf", "nameserver 127.0.0.53\n")
        run("mount", "--bind", resolvers, "/etc/resolv.conf")
        eventually(lambda: listens("127.0.0.53", 53))
