"""`hutch push` to a registry that wants TLS, a password or a token."""

import time

import pytest

import hutch as library
from harness import HUTCH, eventually, run
from hutch_cli import attempt, hutch, refusal
from pushing import BIG, comes_back, layer_uploads, login
from registries import (
    PASSWORD,
    USER,
    Proxy,
    Reply,
    docker_registry,
    password_auth,
    proxied_registry,
    small_image,
)

pytestmark = [pytest.mark.rootless, pytest.mark.usefixtures("own_logins")]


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


def test_the_library_takes_credentials_and_reports_progress(tokens, tmp_path):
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
