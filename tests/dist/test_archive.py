import io
import re
import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from bare_root import DIST, BareRoot, bare_root, unpack_archive
from harness import BUILD, run
from internet import WEB
from servers import Servers

PREFIX = "opt/any where"
REMOTE = "registry.site.test:5000/app"
#: Has no entry in /etc/passwd, which does not exist.
USER = 64123
BUNDLES = {
    "debian": "/etc/ssl/certs/ca-certificates.crt",
    "fedora": "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "amazon": "/etc/pki/tls/certs/ca-bundle.crt",
    "suse": "/etc/ssl/ca-bundle.pem",
    "alpine": "/etc/ssl/cert.pem",
}
FIPS_ONLY = """
openssl_conf = init
[init]
alg_section = algorithms
[algorithms]
default_properties = fips=yes
"""


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return unpack_archive("x86_64", tmp_path_factory.mktemp("archive") / "hutch")


@pytest.fixture
def root(unpacked: Path, tmp_path: Path) -> Iterator[BareRoot]:
    """Busybox and the archive, with a link to its command."""
    with bare_root(tmp_path / "root", {unpacked: PREFIX}) as root:
        (root.path / "bin/hutch").symlink_to(f"/{PREFIX}/bin/hutch")
        root.write("/etc/resolv.conf", "nameserver 127.0.0.53\n")
        yield root
        for user in (0, USER):
            root.shell("hutch reset --force", user)


def image_with_curl() -> bytes:
    curl = shutil.which("curl")
    image = io.BytesIO()
    with tarfile.open(fileobj=image, mode="w:gz", compresslevel=1, dereference=True) as tar:
        tar.add("/bin/busybox", "bin/sh")
        for file in (curl, *re.findall(r"/\S+", run("ldd", curl))):
            tar.add(file)
    return image.getvalue()


def test_the_checksums_cover_every_file() -> None:
    checked = run("sha256sum", "--check", "SHA256SUMS", cwd=DIST).splitlines()
    assert sorted(checked) == sorted(f"{file.name}: OK" for file in DIST.glob("hutch*"))


@pytest.mark.parametrize(("machine", "name"), [("x86_64", "X86-64"), ("aarch64", "AArch64")])
def test_every_program_is_static(machine: str, name: str, tmp_path: Path) -> None:
    prefix = unpack_archive(machine, tmp_path)
    programs = [*prefix.glob("bin/*"), *prefix.glob("libexec/hutch/hutch-*")]
    assert {"hutch", "hutch-oci", "hutch-registry", "hutch-scope"} < {p.name for p in programs}
    for program in programs:
        headers = run("readelf", "--file-header", "--program-headers", "--dynamic", program)
        assert name in headers, program
        assert not re.search("INTERP|NEEDED", headers), program


def test_a_start_runs_no_program_with_libarchive_libcurl_or_openssl() -> None:
    def large_libraries(program: str) -> set[str]:
        symbols = run("nm", BUILD / program)
        return set(re.findall(r" (archive_read|curl_easy|OPENSSL)_", symbols))

    assert large_libraries("libexec/hutch/hutch-registry") >= {"curl_easy", "OPENSSL"}
    for helper in ("init", "scope", "supervisor", "unshare"):
        assert not large_libraries(f"libexec/hutch/hutch-{helper}")
    assert not large_libraries("bin/hutch") | large_libraries("bin/hutch-oci")


def test_zsh_finds_the_completion_below_usr_local(unpacked: Path) -> None:
    assert (unpacked / "share/zsh/site-functions/_hutch").is_file()


def test_each_linked_archive_has_its_licence(unpacked: Path) -> None:
    licences = unpacked / "share/doc/hutch/licenses"
    links = (BUILD / "build.ninja").read_text()
    archives = {f"*{path}" for path in re.findall(r" /usr(/lib/\S+\.a)\b", links)}
    packages = {line.split(": ")[0] for line in run("dpkg", "--search", *archives).splitlines()}
    sources = run("dpkg-query", "--show", "--showformat=${source:Package} ", *packages).split()
    for source in [*sources, "curl", "glibc", "libisal", "novnc", "systemd"]:
        assert (licences / source).stat().st_size > 0
        assert f"\n{source}=" in (licences / "README").read_text()
    assert "LESSER GENERAL" in (licences / "common-licenses/LGPL-2.1").read_text()


@pytest.mark.parametrize("user", [0, USER], ids=["root", "rootless"])
def test_sandboxes_and_builds(root: BareRoot, user: int) -> None:
    script = r"""
        hutch doctor | grep '^Sandboxes can run'
        printf 'FROM hutch:busybox\nRUN echo built >/file\n' | hutch build -q -t app - >/dev/null
        hutch run -d --name box app sleep 600 >/dev/null
        hutch exec box cat /file
        hutch cp box:/file - | tar -t
        hutch save app | gzip -1 | hutch load | grep -o app
    """
    lines = root.shell(script, user).splitlines()
    assert lines[1:] == ["built", "file", "app"]


@pytest.mark.parametrize("bundle", BUNDLES.values(), ids=BUNDLES.keys())
def test_push_and_pull_trust_the_hosts_bundle(root: BareRoot, authority: str, bundle: str) -> None:
    refused = (
        f"hutch pull hutch:busybox && hutch tag hutch:busybox {REMOTE} && ! hutch push {REMOTE}"
    )
    assert "certificate" in root.shell(f"{refused} 2>&1")
    root.write(bundle, authority)
    root.shell(f"hutch push {REMOTE}")
    assert root.shell(f"hutch run --rm {REMOTE} echo pulled", USER) == "pulled\n"


def test_a_host_whose_settings_need_its_own_libraries(root: BareRoot, authority: str) -> None:
    root.write("/etc/nsswitch.conf", "hosts: myhostname resolve\n")
    root.write("/usr/lib/ssl/openssl.cnf", FIPS_ONLY)
    root.write("/etc/hosts", f"{WEB} registry.site.test\n")
    root.write("/etc/resolv.conf", "nameserver 127.0.0.1\n")
    root.write("/tmp/own.pem", authority)
    root.shell(f"hutch pull hutch:busybox && hutch tag hutch:busybox {REMOTE}")
    root.shell(f"SSL_CERT_FILE=/tmp/own.pem hutch push {REMOTE}")


@pytest.mark.parametrize("user", [0, USER], ids=["root", "rootless"])
def test_a_vault(root: BareRoot, servers: Servers, authority: str, user: int) -> None:
    root.write(BUNDLES["fedora"], authority)
    root.write("/etc/nsswitch.conf", "hosts: resolve\n")
    root.write("/usr/lib/ssl/openssl.cnf", FIPS_ONLY)
    root.write("/curl.tar.gz", image_with_curl())
    script = """
        hutch import /curl.tar.gz curl >/dev/null
        echo a-secret-value | hutch vault set team KEY --host site.test
        hutch run --rm --vault team --allow-host site.test curl \
          sh -c 'curl -sSf -H "X-Key: $KEY" https://site.test/echo'
    """
    servers.forget()
    assert "X-Key: hutch-secret-" in root.shell(script, user)
    assert [request.headers["X-Key"] for request in servers.requests] == ["a-secret-value"]


def test_dockers_client_is_served(root: BareRoot) -> None:
    serve = "hutch pull hutch:busybox; hutch serve --socket /tmp/s >/dev/null 2>&1 & echo $! >/pid"
    root.shell(f"{serve}; until [ -S /tmp/s ]; do sleep 0.1; done")
    try:
        docker = ["docker", "--host", f"unix://{root.path}/tmp/s"]
        assert run(*docker, "run", "--rm", "hutch:busybox", "echo", "served") == "served\n"
    finally:
        root.shell("kill $(cat /pid)")


def test_names_outside_ascii_need_no_locale(root: BareRoot) -> None:
    with zipfile.ZipFile(root.path / "skill.zip", "w") as skill:
        skill.writestr("SKILL.md", "")
        skill.writestr("naïve-日本", "from the zip\n")
    with tarfile.open(root.path / "files.tar", "w", format=tarfile.PAX_FORMAT) as files:
        files.addfile(tarfile.TarInfo("größe"))
    script = """
        hutch run -d --name box --skill /skill.zip hutch:busybox sleep 600 >/dev/null
        hutch exec box cat /mnt/agents/skills/skill/naïve-日本
        hutch cp - box:/tmp </files.tar
        hutch exec box test -e /tmp/größe
    """
    assert root.shell(script) == "from the zip\n"
