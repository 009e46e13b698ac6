"""The socket's endpoints for images and registries."""

import base64
import io
import json
import socket
import threading

import pytest

from engine_api import IMAGE
from harness import TIMEOUT
from hutch_cli import hutch
from registries import PASSWORD, USER, proxied_registry, small_archive, small_image
from tars import make_tar

pytestmark = pytest.mark.rootless

LOGIN = {"username": USER, "password": PASSWORD}


@pytest.fixture
def registry(tmp_path):
    with proxied_registry(tmp_path) as proxy:
        yield proxy


@pytest.fixture
def private_registry(tmp_path):
    with proxied_registry(tmp_path, "basic") as proxy:
        yield proxy


def lines_of(answer):
    assert answer.status == 200, answer.body
    return [json.loads(line) for line in answer.body.splitlines()]


def statuses(lines):
    """Without the counts of bytes, whose number varies."""
    return [line["status"] for line in lines if "status" in line and "progress" not in line]


def test_images_are_listed_tagged_and_removed(api, sdk):
    image = sdk.images.get(IMAGE)
    assert image.tag("team/app", "1")
    assert sorted(sdk.images.get(image.short_id).tags) == [IMAGE, "team/app:1"]
    assert [one.id for one in sdk.images.list("team/*")] == [image.id]
    assert sdk.images.list(filters={"dangling": True}) == []
    assert image.history()[0]["Id"] == image.id
    assert api.request("DELETE", f"/images/{image.id}").status == 409
    assert api.delete("/images/team/app:1") == [{"Untagged": "team/app:1"}]

    container = sdk.containers.create(IMAGE, "true")
    assert api.request("DELETE", f"/images/{IMAGE}").status == 409
    container.remove()
    assert api.delete(f"/images/{IMAGE}") == [{"Untagged": IMAGE}, {"Deleted": image.id}]


@pytest.mark.parametrize(
    "line", ["GET none/json", "GET none/history", "GET none/get", "POST none/tag", "DELETE none"]
)
def test_a_missing_image_is_dockers_404(api, line):
    method, path = line.split()
    answer = api.request(method, f"/images/{path}", repo="other")
    assert answer.error == (404, "No such image: none:latest")


@pytest.mark.parametrize(
    "query", [{}, {"repo": "UPPER"}, {"repo": "app", "tag": "1/x"}, {"repo": "app", "tag": "a b"}]
)
def test_a_bad_tag_is_refused(api, query):
    assert api.request("POST", f"/images/{IMAGE}/tag", **query).status == 400
    assert [one["RepoTags"] for one in api.get("/images/json")] == [[IMAGE]]


def test_prune_heeds_its_filters(sdk):
    small_image("app:1", "old")
    old = sdk.images.get("app:1").id
    small_image("app:1", "new", 1000, "--change=LABEL keep=no")
    assert sdk.images.prune()["ImagesDeleted"] == [{"Deleted": old}]
    assert sdk.images.prune() == {"ImagesDeleted": None, "SpaceReclaimed": 0}
    pruned = sdk.images.prune({"dangling": False, "label": "keep=no"})
    assert pruned["ImagesDeleted"][0] == {"Untagged": "app:1"}
    assert pruned["SpaceReclaimed"] == len(small_archive("new"))
    assert [one.tags for one in sdk.images.list()] == [[IMAGE]]


def test_the_cli_saves_loads_and_imports(docker, tmp_path):
    (tmp_path / "files.tar").write_bytes(small_archive())
    changes = ("-c", 'CMD ["go"]', "-c", "ENV A=b", "-m", "why")
    made = docker("import", *changes, tmp_path / "files.tar", "app:1").strip()
    shown = docker("image", "inspect", "-f{{.Id}} {{.Config.Cmd}} {{.Comment}}", "app:1")
    assert shown == f"{made} [go] why\n"
    assert "why" in docker("history", "app:1")
    docker("tag", "app:1", "app:2")
    docker("save", "-o", tmp_path / "saved.tar", "app")
    docker("rmi", "app:1", "app:2")
    loaded = docker("load", "-i", tmp_path / "saved.tar")
    assert loaded == "Loaded image: app:1\nLoaded image: app:2\n"
    assert docker("images", "-q", "--no-trunc", "app:2").strip() == made
    assert docker.attempt("load", "-i", tmp_path / "files.tar").returncode == 1


def test_the_sdk_saves_and_loads(sdk):
    image = sdk.images.get(IMAGE)
    archive = b"".join(image.save())
    sdk.images.remove(IMAGE)
    assert [one.id for one in sdk.images.load(archive)] == [image.id]


@pytest.mark.parametrize("target", ["/images/create?fromSrc=-&repo=cut", "/build?t=cut"])
def test_a_body_that_is_cut_between_two_files_makes_no_image(api, target):
    body = make_tar({"Dockerfile": "FROM scratch\nCOPY . /\n", "second": "text"})
    with api.connect() as connection:
        head = f"POST {target} HTTP/1.1\r\nHost: docker\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body[:1024])
        connection.shutdown(socket.SHUT_WR)
        assert b"sha256" not in connection.makefile("rb").read()
    assert [one["RepoTags"] for one in api.get("/images/json")] == [[IMAGE]]


def test_commit_takes_a_config_and_changes(api, sdk):
    container = sdk.containers.run(IMAGE, "touch /made", detach=True)
    container.wait()
    odd = "a \"b\" 'c' $HOME \\ ${x} #"
    config = {
        "Cmd": ["/made", odd],
        "Entrypoint": ["ls"],
        "Labels": {odd: odd},
        "User": "0:0",
        "WorkingDir": f"/{odd}",
        "ExposedPorts": {"53/udp": {}},
        "Volumes": {f"/{odd}": {}},
        "Healthcheck": {"Test": ["CMD", "true"], "Interval": 1_500_000_000, "Retries": 2},
    }
    image = container.commit(
        "made",
        "1",
        message="why",
        author="me",
        changes="ENV B=1 \\\n C=2\nSTOPSIGNAL SIGHUP",
        conf=config | {"Env": [f"A={odd}"]},
    )
    made = image.attrs["Config"]
    assert made["Labels"][odd] == odd
    assert {key: made[key] for key in config.keys() - {"Labels"}} == {
        key: config[key] for key in config.keys() - {"Labels"}
    }
    assert {f"A={odd}", "B=1", "C=2"} <= set(made["Env"])
    assert (made["StopSignal"], image.attrs["Author"]) == ("SIGHUP", "me")
    assert sdk.containers.run("made:1", "/made", remove=True) == b"/made\n"

    lines = "-----BEGIN\n  two \\\nENV B=1\r\n"
    check = {"Test": ["CMD-SHELL", f"test -e /made &&\n echo {lines}"]}
    config = {"Env": [f"KEY={lines}"], "Labels": {"key": lines}, "Healthcheck": check}
    made = container.commit(conf=config).attrs["Config"]
    assert f"KEY={lines}" in made["Env"]
    assert (made["Labels"]["key"], made["Healthcheck"]) == (lines, check)
    for bad in ({"Env": ["=x"]}, {"Env": ["A=\0"]}, {"Healthcheck": {"Test": ["CMD"]}}):
        assert api.request("POST", "/commit", bad, container=container.id).status == 400

    status, message = api.request("POST", "/commit", {"Shell": ["x"]}, container=container.id).error
    assert (status, "Shell" in message) == (400, True)
    assert api.request("POST", "/commit", container="none").status == 404


def test_push_and_pull_report_in_dockers_words(api, registry):
    name = small_image(f"{registry.host}/team/app:1")
    repository = name.removesuffix(":1")
    image_id = api.get(f"/images/{name}/json")["Id"]
    lines = lines_of(api.request("POST", f"/images/{repository}/push", tag="1"))
    digest, size = lines[-1]["aux"]["Digest"], lines[-1]["aux"]["Size"]
    assert statuses(lines) == [
        f"The push refers to repository [{repository}]",
        "Preparing",
        "Pushed",
        f"1: digest: {digest} size: {size}",
    ]
    assert api.get(f"/images/{name}/json")["RepoDigests"] == [f"{repository}@{digest}"]
    remote = api.get(f"/distribution/{name}/json")
    assert (remote["Descriptor"]["digest"], remote["Platforms"][0]["os"]) == (digest, "linux")

    def pull(tag):
        return lines_of(api.request("POST", "/images/create", fromImage=repository, tag=tag))

    start, end = "Pulling from team/app", f"Digest: {digest}"
    assert statuses(pull("1")) == [start, end, f"Status: Image is up to date for {name}"]
    api.delete(f"/images/{name}")
    lines = pull(digest)
    steps = ["Pulling fs layer", "Download complete", "Pull complete"]
    newer = f"Status: Downloaded newer image for {repository}@{digest}"
    assert statuses(lines) == [start, *steps, end, newer]
    assert len({line["id"] for line in lines if "progressDetail" in line}) == 1
    assert api.get(f"/images/{repository}@{digest}/json")["Id"] == image_id


def test_the_sdk_brings_its_own_credentials(sdk, private_registry, client_home):
    from docker.errors import APIError, ImageNotFound, NotFound

    name = small_image(f"{private_registry.host}/app:1")
    assert "denies access" in list(sdk.images.push(name, stream=True, decode=True))[-1]["error"]
    assert "digest: sha256:" in sdk.images.push(name, auth_config=LOGIN)
    sdk.images.remove(name)
    with pytest.raises(ImageNotFound):
        sdk.images.pull(name)
    with pytest.raises(NotFound, match="manifest unknown"):
        sdk.images.pull(f"{private_registry.host}/app:2", auth_config=LOGIN)
    with pytest.raises(APIError, match="401"):
        sdk.login(USER, "wrong", registry=private_registry.host)

    assert sdk.login(**LOGIN, registry=private_registry.host)["Status"] == "Login Succeeded"
    assert "auths" not in (client_home / ".docker/config.json").read_text()
    assert sdk.images.get_registry_data(name).id.startswith("sha256:")
    built, _ = sdk.images.build(fileobj=io.BytesIO(f"FROM {name}\nLABEL a=b".encode()))
    assert built.labels == {"a": "b"}
    assert sdk.images.pull(name).tags == [name]


def test_the_cli_logs_in_pushes_and_pulls(docker, private_registry, tmp_path):
    def own(*words, **options):
        """The server cannot see this config, so only the headers can bring the password."""
        return docker("--config", tmp_path / "cli", *words, **options)

    repository = f"{private_registry.host}/app"
    for tag in "12":
        own("tag", IMAGE, f"{repository}:{tag}")
    own("login", "-u", USER, "--password-stdin", private_registry.host, input=PASSWORD)
    pushed = own("push", "--all-tags", repository)
    assert "1: digest: " in pushed
    assert "Layer already exists" in pushed
    own("rmi", IMAGE, f"{repository}:1", f"{repository}:2")
    assert docker.attempt("pull", f"{repository}:2").returncode == 1
    assert own("run", "--rm", f"{repository}:2", "echo", "back") == "back\n"


@pytest.mark.parametrize("header", ["undefined", "e30=", base64.b64encode(b'{"username":5}')])
def test_a_malformed_auth_header_counts_as_none(api, registry, header):
    name = small_image(f"{registry.host}/app:1")
    answer = api.request("POST", f"/images/{name}/push", headers={"X-Registry-Auth": header})
    assert "aux" in lines_of(answer)[-1]


def test_a_failure_in_mid_stream_is_the_last_line(api, registry):
    name = small_image(f"{registry.host}/app:1")
    hutch("push", name)
    hutch("rmi", name)

    def answer(one):
        reply = registry.forward(one)
        if reply.body.startswith(b"\x1f\x8b"):
            reply.body = bytes(len(reply.body))
        return reply

    registry.answer = answer
    last = lines_of(api.request("POST", "/images/create", fromImage=name))[-1]
    assert last["error"] == last["errorDetail"]["message"] != ""
    assert api.request("GET", f"/images/{name}/json").status == 404


@pytest.mark.parametrize(
    ("query", "named"),
    [({"fromImage": "127.0.0.1:1/app"}, "tag"), ({"fromSrc": "http://127.0.0.1:1/a"}, "fromSrc")],
)
def test_what_create_cannot_do_is_named(api, query, named):
    status, message = api.request("POST", "/images/create", **query).error
    assert (status, message.split()[0]) == (400, named)


def test_a_client_that_goes_cancels_its_pull(api, registry):
    name = small_image(f"{registry.host}/app:1")
    hutch("push", name)
    hutch("rmi", name)
    released = threading.Event()

    def answer(one):
        reply = registry.forward(one)
        if reply.body.startswith(b"\x1f\x8b"):
            released.wait(2 * TIMEOUT)
        return reply

    registry.answer = answer
    try:
        with api.stream("POST", "/images/create", fromImage=name) as response:
            assert b"Pulling from" in response.readline()
            assert b"Pulling fs layer" in response.readline()
        # This needs the store's lock, which a pull holds.
        hutch("prune")
    finally:
        released.set()
    assert api.request("GET", f"/images/{name}/json").status == 404
