"""`hutch push` when an upload is cut, refused or killed."""

import os
import signal
import subprocess
import threading
from urllib.parse import urlsplit

import pytest

from harness import HUTCH, TIMEOUT
from hutch_cli import hutch, refusal
from pushing import BIG, comes_back, inspect, layer_uploads
from registries import Reply, small_image

pytestmark = [pytest.mark.rootless, pytest.mark.usefixtures("own_logins")]


def cut_uploads(registry, count, part):
    """Cuts that many uploads, and has the registry keep `part` bytes of each.

    Debian's registry reports the offset only at an upload's newest URL, so this asks it there.
    """
    places = {}

    def answer(one):
        path = urlsplit(one.target).path
        if one.method == "PATCH" and one.size > part and len(layer_uploads(registry)) <= count:
            del one.headers["Content-Range"]
            places[path] = registry.forward(one, size=part).headers["Location"]
            return None
        return registry.forward(one, places.get(path, "") if one.method == "GET" else "")

    return answer


def test_an_upload_resumes_at_the_offset_that_the_registry_reports(registry):
    name = small_image(f"{registry.host}/app:1", size=BIG)
    part = 300_000
    # That is more failures than may come in a row without progress.
    registry.answer = cut_uploads(registry, 7, part)
    hutch("push", name)
    sizes = [one.size for one in layer_uploads(registry)]
    assert sizes == [sizes[0] - index * part for index in range(8)]
    assert layer_uploads(registry)[-1].headers["Content-Range"] == f"{7 * part}-{sizes[0] - 1}"
    assert comes_back(name)


@pytest.mark.parametrize("fault", ["forgets", "exaggerates", "understates", "cannot append"])
def test_an_upload_that_cannot_resume_starts_afresh(registry, fault):
    name = small_image(f"{registry.host}/app:1", size=BIG)
    cutting = cut_uploads(registry, 1, 300_000)

    def answer(one):
        if one.method == "GET" and "/uploads/" in one.target:
            if fault == "forgets":
                return registry.forward(one)
            reply = cutting(one)
            lies = {"exaggerates": f"0-{2 * BIG}", "understates": "0-99"}
            reply.headers["Range"] = lies.get(fault, reply.headers["Range"])
            return reply
        if fault == "cannot append" and one.headers["Content-Range"]:
            return Reply(416)
        return cutting(one)

    registry.answer = answer
    hutch("push", name)
    assert layer_uploads(registry)[-1].size == layer_uploads(registry)[0].size
    assert comes_back(name)


@pytest.mark.parametrize("fault", ["lost answer", "busy"])
def test_each_request_may_fail_once(registry, fault):
    name = small_image(f"{registry.host}/app:1")
    failed = set()

    def answer(one):
        kind = (one.method, "/manifests/" in one.target)
        if kind in failed:
            return registry.forward(one)
        failed.add(kind)
        if fault == "busy":
            return Reply(503)
        registry.forward(one)
        return None

    registry.answer = answer
    hutch("push", name)
    assert {"HEAD", "POST", "PATCH", "PUT"} <= {method for method, _ in failed}
    registry.answer = registry.forward
    assert comes_back(name)


def test_a_refused_layer_leaves_no_manifest(registry):
    name = small_image(f"{registry.host}/app:1")
    body = b'{"errors": [{"message": "over \\u001b[31mquota"}]}'
    registry.answer = lambda one: (
        Reply(413, body=body) if one.size >= 1000 else registry.forward(one)
    )
    assert "HTTP 413: over \\x1b[31mquota" in refusal("push", name)
    assert not registry.seen("PUT", "/manifests/")
    assert inspect(name)["RepoDigests"] == []


def test_a_killed_push_leaves_nothing_and_can_be_repeated(registry, store):
    name = small_image(f"{registry.host}/app:1", size=BIG)
    files = set(store.rglob("*"))
    arrived, killed = threading.Event(), threading.Event()

    def answer(one):
        if one.size < BIG:
            return registry.forward(one)
        arrived.set()
        killed.wait(TIMEOUT)
        return None

    registry.answer = answer
    with subprocess.Popen([HUTCH, "push", "-q", name]) as process:
        assert arrived.wait(TIMEOUT)
        os.kill(process.pid, signal.SIGKILL)
    # This needs the store's lock, which the worker has held.
    hutch("prune")
    killed.set()
    assert not [path for path in set(store.rglob("*")) - files if not path.is_dir()]
    registry.answer = registry.forward
    hutch("push", name)
    assert comes_back(name)
