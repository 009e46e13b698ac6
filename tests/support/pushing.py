"""Looks at what a push has left in a registry."""

import hashlib
import json

from harness import HUTCH, require_program, run
from hutch_cli import hutch
from registries import PASSWORD, USER

DOCKER_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
OCI_INDEX = "application/vnd.oci.image.index.v1+json"
BIG = 3 << 20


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
