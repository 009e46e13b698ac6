"""A response never shows a secret, and otherwise stays as it is."""

import gzip
import hashlib
import os

from vault_secret import AUTHORIZED, VALUE


def test_an_echo_is_masked_however_it_is_cut_or_compressed(vaulted):
    box = vaulted()
    for coding in ("", "gzip", "deflate", "br", "zstd", "gzip,br"):
        for options, query in (("", ""), ("", "&trickle=1"), ("--http1.0", "")):
            url = f"https://site.test/echo?coding={coding}{query}"
            reply = box.sh(f"curl -sSi --compressed {options} {AUTHORIZED} '{url}'")
            assert reply.count(f"Bearer {box.placeholder}") == 2, url
            assert VALUE not in reply, url
    reply = box.sh(f"curl -sSi {AUTHORIZED} 'https://site.test/echo?coding=unheard-of'")
    assert reply.startswith("HTTP/1.1 502")
    assert VALUE[::-1] not in reply


def test_a_compressed_download_keeps_its_bytes(vaulted, servers):
    box = vaulted()
    small, large = (gzip.compress(os.urandom(size)) for size in (100, 3 << 20))
    for content in (small, large, small + large + bytes(512), b"mislabelled"):
        (servers.files / "a.tar.gz").write_bytes(content)
        for options in ("", "-H 'Accept-Encoding: gzip'"):
            for query in ("", "?chunked=1"):
                script = f"curl -sS {options} https://site.test/encoded/a.tar.gz{query} | sha256sum"
                assert box.sh(script).split()[0] == hashlib.sha256(content).hexdigest()
    assert servers.requests[-1].headers["Accept-Encoding"] == "gzip"
    box.sh("curl -sS -H 'Accept-Encoding: dcb, br;q=0.5, *' https://site.test/who")
    assert servers.requests[-1].headers["Accept-Encoding"] == "br;q=0.5"


def test_a_compressed_download_never_shows_a_value(vaulted, servers):
    box = vaulted()
    filler = os.urandom(1 << 20)
    fetch = "curl -sS -o /tmp/got https://site.test/encoded/a.tar.gz"
    (servers.files / "a.tar.gz").write_bytes(gzip.compress(VALUE.encode() + filler))
    assert box.sh(f"{fetch}; head -c {len(box.placeholder)} /tmp/got") == box.placeholder

    (servers.files / "a.tar.gz").write_bytes(gzip.compress(filler + VALUE.encode()))
    box.failure_of(fetch)
    assert int(box.sh("wc -c </tmp/got")) < len(filler)
    assert "too late to be masked" in box.log()[-1]["error"]


def test_no_range_of_a_compressed_body_shows_a_value(vaulted, servers):
    box = vaulted()
    content = gzip.compress(VALUE.encode())
    (servers.files / "a").write_bytes(content)
    fetch = "curl -sS -o /dev/null -w '%{http_code}'"
    for coding in ("gzip", "unheard-of"):
        for part in ("0-", f"0-{len(content) - 2}", "0-19", "20-"):
            url = f"https://site.test/ranged/a?coding={coding}"
            assert box.sh(f"{fetch} -r {part} {url}") == "502", (coding, part)


def test_a_download_can_be_resumed(vaulted, servers):
    box = vaulted()
    content = gzip.compress(os.urandom(1 << 20))
    (servers.files / "a.tar.gz").write_bytes(content)
    url = "https://site.test/ranged/a.tar.gz"
    sums = box.sh(f"""
        curl -sSf -r 0-999 -o /tmp/resumed {url}
        curl -sSf -C - -H 'Accept-Encoding: gzip' -o /tmp/resumed {url}
        curl -sSf -r 0- -o /tmp/whole {url}?coding=gzip
        sha256sum /tmp/resumed /tmp/whole
    """).split()
    assert sums[::2] == [hashlib.sha256(content).hexdigest()] * 2
    assert servers.requests[1].headers["Accept-Encoding"] == "identity"


def test_responses_stream_and_keep_their_size(vaulted, servers):
    box = vaulted()
    for query in ("", "?coding=gzip"):
        servers.go_on.clear()
        with box.start(f"curl -sSN --compressed https://site.test/stream{query}") as client:
            assert client.stdout.readline() == "first\n"
            servers.go_on.set()
            assert client.stdout.read() == "second\n"
    assert box.sh("curl -sS 'https://site.test/zeros?size=30000000' | wc -c") == "30000000\n"
    size = (servers.files / "repo.git/HEAD").stat().st_size
    heads = box.sh("curl -sSI https://site.test/repo.git/HEAD https://site.test/")
    assert f"Content-Length: {size}\n" in heads
