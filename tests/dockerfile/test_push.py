"""`hutch push` and the check for a newer image, against Debian's docker-registry."""

import gzip
import hashlib
import json
import os
import signal
import subprocess
import threading
import time
from urllib.parse import urlsplit

import pytest

from crafted import attempt, hutch, load_image, needs_root, once, refusal
from engines import docker
from harness import HUTCH, TIMEOUT, eventually, require_program, run
from registries import (
    PASSWORD,
    USER,
    Proxy,
    Reply,
    Server,
    TokenService,
    docker_registry,
    noise,
    password_auth,
    proxied_registry,
    small_image,
)

pytestmark = pytest.mark.rootless

DOCKER_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
OCI_INDEX = "application/vnd.oci.image.index.v1+json"
BIG = 3 << 20


@pytest.fixture(autouse=True)
def _own_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(tmp_path / "auth.json"))
    monkeypatch.delenv("DOCKER_AUTH_CONFIG", raising=False)
    # These keep skopeo's cache of blobs out of /var/lib.
    monkeypatch.setenv("_CONTAINERS_ROOTLESS_UID", "1")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))


@pytest.fixture
def registry(tmp_path):
    with proxied_registry(tmp_path) as proxy:
        yield proxy


@pytest.fixture
def tokens(tmp_path):
    with TokenService(tmp_path) as service:
        yield service


def inspect(image):
    return json.loads(hutch("image", "inspect", image))[0]


def login(registry):
    run(HUTCH, "login", "-u", USER, "--password-stdin", registry.host, input=PASSWORD)


def skopeo(*words):
    require_program("skopeo")
    return run("skopeo", "--insecure-policy", *words)


def manifest_of(name):
    return skopeo("inspect", "--raw", "--tls-verify=false", f"docker://{name}")


def digest_of(content):
    data = content.encode() if isinstance(content, str) else content
    return "sha256:" + hashlib.sha256(data).hexdigest()


def layer_uploads(registry):
    """A config is smaller than any of the tests' layers."""
    return [one for one in registry.seen("PATCH") if one.size >= 1000]


def comes_back(name, *flags):
    """Whether a pull into an empty store, which verifies all, gives the same image."""
    before = inspect(name)["Id"]
    hutch("prune", "-a")
    hutch("pull", "-q", *flags, name)
    return inspect(name)["Id"] == before


def test_an_image_comes_back_with_its_id_and_runs(registry):
    name = f"{registry.host}/team/app:1"
    hutch("tag", load_image("app", noise("twice"), noise("other"), noise("twice")), name)
    printed = hutch("push", name)

    methods = [(one.method, one.target) for one in registry.exchanges]
    assert methods[-1] == ("PUT", "/v2/team/app/manifests/1")
    assert len(layer_uploads(registry)) == 3
    manifest = manifest_of(name)
    assert printed == f"1: digest: {digest_of(manifest)} size: {len(manifest)}"
    assert json.loads(manifest)["mediaType"] == DOCKER_MANIFEST
    assert inspect(name)["RepoDigests"] == [f"{registry.host}/team/app@{digest_of(manifest)}"]
    assert digest_of(manifest) in hutch("images", "--digests", name)
    assert "push" in hutch("events", "--until=0s", "--format={{.Action}}").split()
    assert comes_back(name)
    assert once(name, "wc -c < /twice") == "1000"


def test_skopeo_opens_the_result(registry, tmp_path):
    name = small_image(f"{registry.host}/app:1")
    assert hutch("image", "push", "-q", name) == name
    skopeo("copy", "--src-tls-verify=false", f"docker://{name}", f"dir:{tmp_path}/copy")
    manifest = json.loads((tmp_path / "copy/manifest.json").read_text())
    assert manifest["config"]["digest"] == inspect(name)["Id"]
    blob = tmp_path / "copy" / manifest["layers"][0]["digest"].removeprefix("sha256:")
    assert [digest_of(gzip.decompress(blob.read_bytes()))] == inspect(name)["RootFS"]["Layers"]


@needs_root
def test_dockerd_pulls_both_formats_with_the_same_id(registry, tmp_path):
    require_program("dockerd")
    ids = {}
    for tag in ("docker", "oci"):
        name = small_image(f"{registry.host}/app:{tag}", tag)
        hutch("push", name)
        ids[tag] = inspect(name)["Id"]
        registry.answer = lambda one: (
            Reply(415) if one.headers["Content-Type"] == DOCKER_MANIFEST else registry.forward(one)
        )
    assert json.loads(manifest_of(name))["mediaType"] == OCI_MANIFEST

    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    try:
        with docker(tmp_path) as client:
            enter = ["nsenter", "--net", "--target", (tmp_path / "docker.pid").read_text()]
            with docker_registry(tmp_path, enter=enter) as host:
                for tag, image_id in ids.items():
                    client("pull", f"{host}/app:{tag}")
                    assert client("inspect", "-f{{.Id}}", f"{host}/app:{tag}").strip() == image_id
    finally:
        run("umount", "--lazy", "/run")


def test_an_image_without_layers_comes_back(registry, tmp_path):
    name = f"{registry.host}/app:1"
    (tmp_path / "context").mkdir()
    (tmp_path / "context/Dockerfile").write_text("FROM scratch\nLABEL a=b")
    hutch("build", "-q", "--push", "-t", name, tmp_path / "context")
    assert json.loads(manifest_of(name))["layers"] == []
    assert comes_back(name)


def test_an_environment_is_pushed_from_the_store_that_it_names(registry, tmp_path):
    name = f"{registry.host}/app:1"
    small_image("source", "new")
    hutch("save", "-o", tmp_path / "source.tar", "source")
    hutch("--root", tmp_path / "other", "load", "-i", tmp_path / "source.tar")
    small_image(name, "stale")
    (tmp_path / "app.yaml").write_text("{base: source, pull: never, root: other}")
    try:
        built = hutch("build", "-q", "--push", "-t", name, "--config", tmp_path / "app.yaml")
    finally:
        hutch("--root", tmp_path / "other", "reset", "-f")
    assert json.loads(manifest_of(name))["config"]["digest"] == built.strip()


def test_all_tags_of_one_repository_go(registry):
    for name in ("app:1", "app:2", "app/below:3", "other:4"):
        small_image(f"{registry.host}/{name}", name)
    pushed = hutch("push", "-qa", f"{registry.host}/app").split()
    assert pushed == [f"{registry.host}/app:1", f"{registry.host}/app:2"]
    assert len(registry.seen("PUT", "/manifests/")) == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["HOST/app:2"], "the store has no image"),
        (["-a", "HOST/none"], "the store has no tag"),
        (["-a", "HOST/app:1"], "without one"),
        (["HOST/app@sha256:" + "0" * 64], "name a tag"),
        (["hutch:busybox"], "is built in"),
    ],
)
def test_a_wrong_name_is_refused_before_any_request(words, message):
    with Server(lambda _: Reply(500)) as server:
        small_image(f"{server.host}/app:1")
        assert message in refusal("push", *(word.replace("HOST", server.host) for word in words))
        assert not server.exchanges


def test_a_second_push_sends_only_the_manifest(registry):
    name = small_image(f"{registry.host}/app:1")
    first = hutch("push", name)
    registry.exchanges.clear()
    assert hutch("push", name) == first
    assert [one.method for one in registry.exchanges] == ["HEAD", "HEAD", "PUT"]


@pytest.mark.parametrize("hint", [None, b"", b"\xff\0 not a list\n", b"x" * 100_000], ids=range(4))
def test_without_its_hints_a_push_compresses_to_the_same_blob(registry, store, hint):
    name = small_image(f"{registry.host}/app:1", size=BIG)
    first = hutch("push", name)
    for path in [*store.glob("images/blobs/*"), *store.glob("images/manifests/*")]:
        path.unlink() if hint is None else path.write_bytes(hint)
    assert hutch("push", name) == first
    assert len(layer_uploads(registry)) == 1


def foreign_base(registry, tmp_path, *flags):
    """Pulls an image whose blob another compressor has made. Returns its name and that blob."""
    name = f"{registry.host}/base:1"
    hutch("save", "-o", tmp_path / "base.tar", small_image("base"))
    source = f"oci-archive:{tmp_path}/base.tar"
    skopeo(
        "copy", "--dest-tls-verify=false", *flags, source, f"docker://{registry.upstream}/base:1"
    )
    hutch("rmi", "base")
    hutch("pull", name)
    blob = json.loads(manifest_of(name))["layers"][0]["digest"]
    registry.exchanges.clear()
    return name, blob


def test_a_pulled_layer_is_mounted_by_the_digest_that_it_came_with(registry, tmp_path):
    base, blob = foreign_base(registry, tmp_path)
    name = f"{registry.host}/app:1"
    hutch("tag", base, name)
    assert "mounted from base" in attempt("push", name).stderr
    assert [one.status for one in registry.seen("POST", "mount=")] == [201]
    assert not layer_uploads(registry)
    assert json.loads(manifest_of(name))["layers"][0]["digest"] == blob
    assert comes_back(name)


def test_a_blob_that_is_not_gzip_is_not_reused(registry, tmp_path):
    base, blob = foreign_base(registry, tmp_path, "--dest-compress-format=zstd")
    hutch("push", base)
    assert json.loads(manifest_of(base))["layers"][0]["digest"] != blob


def test_a_blob_that_has_gone_is_uploaded(registry, tmp_path):
    base, blob = foreign_base(registry, tmp_path)
    run("curl", "-sf", "--noproxy", "*", "-XDELETE", f"{registry.upstream}/v2/base/blobs/{blob}")
    hutch("tag", base, name := f"{registry.host}/app:1")
    hutch("push", name)
    assert [one.status for one in registry.seen("POST", "mount=")] == [202]
    assert [one.status for one in registry.seen("DELETE")] == [204]
    assert comes_back(name)


def test_one_registry_learns_nothing_of_another(registry, tmp_path):
    base, blob = foreign_base(registry, tmp_path)
    with Proxy(registry.upstream) as other:
        hutch("tag", base, f"{other.host}/app:1")
        hutch("push", f"{other.host}/app:1")
        asked = " ".join(one.target for one in other.exchanges)
        assert "base" not in asked
        assert blob.removeprefix("sha256:") not in asked


def test_a_manifest_cannot_claim_a_blob_for_a_layer_that_the_store_has(registry):
    evil, victim = (small_image(f"{registry.host}/{name}:1", name) for name in ("evil", "victim"))
    hutch("push", evil)
    forged = json.loads(manifest_of(evil))
    with Proxy(registry.upstream) as other:
        hutch("tag", victim, f"{other.host}/evil:2")
        hutch("push", f"{other.host}/evil:2")
        forged["config"] = json.loads(manifest_of(f"{other.host}/evil:2"))["config"]
    registry.answer = lambda one: (
        Reply(200, body=json.dumps(forged).encode())
        if one.target.endswith("/manifests/forged")
        else registry.forward(one)
    )
    hutch("pull", f"{registry.host}/evil:forged")
    assert inspect(f"{registry.host}/evil:forged")["Id"] == inspect(victim)["Id"]
    hutch("push", victim)
    assert comes_back(victim)


def test_the_hints_are_bounded_and_go_with_the_image(registry, store):
    name = small_image(f"{registry.host}/app:1")
    hutch("push", name)
    (hints,) = store.glob("images/blobs/*")
    line = hints.read_text()
    hints.write_text("".join(line.replace("/app@", f"/old{index}@") for index in range(40)))
    registry.exchanges.clear()
    hutch("tag", name, f"{registry.host}/new:1")
    hutch("push", f"{registry.host}/new:1")
    assert len(registry.seen("POST", "mount=")) == 3
    assert len(hints.read_text().splitlines()) == 32
    hutch("prune", "-a")
    assert not [*store.glob("images/blobs/*"), *store.glob("images/manifests/*")]


def test_layers_go_side_by_side(registry):
    name = f"{registry.host}/app:1"
    hutch("tag", load_image("app", noise("a"), noise("b")), name)
    all_three = threading.Barrier(3, timeout=TIMEOUT)

    def answer(one):
        if one.method == "PATCH" and one.size >= 1000:
            all_three.wait()
        return registry.forward(one)

    registry.answer = answer
    hutch("push", name)
    assert not all_three.broken


def test_basic_authentication(tmp_path):
    with proxied_registry(tmp_path, "basic") as registry:
        name = small_image(f"{registry.host}/app:1")
        assert f"run 'hutch login {registry.host}'" in refusal("push", name)
        login(registry)
        hutch("push", name)
        assert comes_back(name)


def test_tls_with_an_authority_of_its_own(tmp_path):
    with docker_registry(tmp_path, password_auth(tmp_path), tls=True) as host:
        name = small_image(f"{host}/app:1", size=BIG)
        trust = ("--ca-file", tmp_path / "tls.crt")
        assert "name that with --ca-file" in refusal("push", name)
        run(HUTCH, "login", *trust, "-u", USER, "--password-stdin", host, input=PASSWORD)
        assert "Retrying" not in attempt("push", *trust, name).stderr
        assert comes_back(name, *trust)


def test_a_token_that_expires_within_an_upload_is_renewed(tokens, tmp_path):
    with proxied_registry(tmp_path, tokens) as registry:
        name = small_image(f"{registry.host}/app:1", size=BIG)
        login(registry)

        def answer(one):
            end = tokens.ends.get(one.headers["Authorization"], 0)
            if one.method == "PATCH" and one.size >= BIG and end < time.time() + 10:
                eventually(lambda: time.time() > end + 1)
            return registry.forward(one)

        registry.answer = answer
        tokens.lifetimes = [2]
        tokens.exchanges.clear()
        registry.exchanges.clear()
        hutch("push", name)
        assert [one.query["scope"] for one in tokens.exchanges] == [
            ["repository:app:pull,push"]
        ] * 2
        assert any(one.status == 401 and one.headers["Authorization"] for one in registry.exchanges)
        assert comes_back(name)


@pytest.mark.parametrize("readable", [True, False])
def test_a_mount_has_a_token_of_its_own(tokens, tmp_path, readable):
    with proxied_registry(tmp_path, tokens) as registry:
        login(registry)
        hutch("push", small_image(f"{registry.host}/base:1"))
        hutch("tag", f"{registry.host}/base:1", name := f"{registry.host}/app:1")
        tokens.closed = set() if readable else {"base"}
        registry.exchanges.clear()
        hutch("push", name)
        assert tokens.exchanges[-1].query["scope"] == [
            "repository:app:pull,push",
            "repository:base:pull",
        ]
        assert len(layer_uploads(registry)) == (0 if readable else 1)
        assert comes_back(name)


def cut_uploads(registry, count, part):
    """Cuts that many uploads, and has the registry keep `part` bytes of each.

    Debian's registry tells the offset only to one who knows it, so this remembers that for it.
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


@pytest.mark.parametrize("way", ["location", "redirect"])
def test_credentials_stay_with_the_registry(tmp_path, way):
    with proxied_registry(tmp_path, "basic") as registry, Proxy(registry.upstream) as elsewhere:
        name = small_image(f"{registry.host}/app:1")
        login(registry)

        def answer(one):
            if way == "redirect" and one.method == "PATCH":
                return Reply(307, {"Location": f"http://{elsewhere.host}{one.target}"})
            reply = registry.forward(one)
            if way == "location" and "Location" in reply.headers:
                reply.headers["Location"] = reply.headers["Location"].replace(
                    registry.host, elsewhere.host
                )
            return reply

        registry.answer = answer
        assert "it gets no credentials" in refusal("push", name)
        assert [one.headers["Authorization"] for one in elsewhere.seen("PATCH")] == [None]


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


def requests_of(registry, *words):
    registry.exchanges.clear()
    hutch(*words)
    return [(one.method, one.target.split("/")[3]) for one in registry.exchanges]


def test_a_check_for_a_newer_image_is_one_head(registry, tmp_path):
    name = f"{registry.host}/app:1"
    hutch("tag", load_image("app"), name)
    hutch("push", name)
    assert requests_of(registry, "pull", name) == [("HEAD", "manifests")]
    assert comes_back(name)
    assert requests_of(registry, "run", "--rm", "--pull=always", name, "true") == [
        ("HEAD", "manifests")
    ]

    with Proxy(registry.upstream) as other:
        hutch("push", small_image(f"{other.host}/app:1"))
    assert ("GET", "manifests") in requests_of(registry, "pull", name)
    assert inspect(name)["Id"] == inspect(f"{other.host}/app:1")["Id"]


@pytest.mark.parametrize("reply", [Reply(405), Reply(200)])
def test_a_registry_whose_head_says_nothing_is_asked_with_get(registry, reply):
    name = small_image(f"{registry.host}/app:1")
    hutch("push", name)
    registry.answer = lambda one: reply if one.method == "HEAD" else registry.forward(one)
    assert requests_of(registry, "pull", name)[:2] == [("HEAD", "manifests"), ("GET", "manifests")]


def test_an_unchanged_name_is_still_repaired_and_retagged(registry, store):
    name = small_image(f"{registry.host}/app:1")
    hutch("push", name)
    image_id = inspect(name)["Id"]
    for area in ("records", "configs"):
        (store / "images" / area / image_id.removeprefix("sha256:")).write_text("damaged")
        hutch("pull", name)
        assert inspect(name)["Id"] == image_id
    hutch("tag", small_image("local", "b"), name)
    hutch("pull", name)
    assert inspect(name)["Id"] == image_id


def test_an_unchanged_index_still_gives_another_platform(registry, tmp_path):
    entries = []
    for architecture in ("mips64le", "s390x"):
        name = f"{registry.host}/app:{architecture}"
        small_image(name, architecture, 1000, f"--platform=linux/{architecture}")
        hutch("push", name)
        text = manifest_of(name)
        platform = {"os": "linux", "architecture": architecture}
        entry = {"mediaType": DOCKER_MANIFEST, "digest": digest_of(text), "size": len(text)}
        entries.append(entry | {"platform": platform})
    index = json.dumps({"schemaVersion": 2, "manifests": entries})
    put = ["curl", "-sf", "--noproxy", "*", "-XPUT", f"-HContent-Type: {OCI_INDEX}", "-d", index]
    run(*put, f"{registry.upstream}/v2/app/manifests/all")

    name = f"{registry.host}/app:all"
    for architecture in ("mips64le", "s390x"):
        words = ("pull", f"--platform=linux/{architecture}", name)
        assert ("GET", "manifests") in requests_of(registry, *words)
        assert inspect(name)["Architecture"] == architecture
        assert requests_of(registry, *words) == [("HEAD", "manifests")]
    assert f"{registry.host}/app@{digest_of(index)}" in inspect(name)["RepoDigests"]


def test_the_library_takes_credentials_and_reports_progress(tokens, tmp_path):
    import hutch as library

    with proxied_registry(tmp_path, tokens) as registry:
        name = small_image(f"{registry.host}/app:1")
        images = library.ImageStore()
        given = library.RegistryCredentials(identity_token=PASSWORD)
        assert PASSWORD not in repr(given)
        options = library.RegistryOptions(credentials={f"https://{registry.host}/v1/": given})
        images.check_login(registry.host, given)
        with pytest.raises(library.Error, match="denies access"):
            images.check_login(registry.host, library.RegistryCredentials(USER, "wrong"))
        assert not (tmp_path / "auth.json").exists()

        def kinds(call):
            events = []
            result = call(name, options=options, on_progress=events.append)
            return result, [one.kind for one in events if not one.kind.endswith("ing")]

        (pushed,), seen = kinds(images.push)
        assert seen == ["started", "uploaded", "finished"]
        assert images.find_remote(name, options=options) == pushed
        assert images.find(name).digests == [f"{registry.host}/app@{pushed.digest}"]
        assert kinds(images.push)[1] == ["started", "present", "finished"]
        assert kinds(images.pull)[1] == ["started", "unchanged"]
        images.remove(name)
        with pytest.raises(ZeroDivisionError):
            images.pull(name, options=options, on_progress=lambda _: 1 / 0)
        assert kinds(images.pull)[1][-1] in ("finished", "unchanged")
        images.remove(name)
        assert kinds(images.pull)[1] == ["started", "downloaded", "unpacked", "finished"]
