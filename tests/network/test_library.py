import pytest

from harness import BUILD, output_of
from hutch import Error, NetworkEvent, NotFoundError, SandboxConfig, SandboxFactory, VaultStore


def test_vaults_policy_changes_and_the_log(servers, image_store, caplog):
    vaults = VaultStore()
    vaults.set("keys", "TOKEN", "sk-real-value", hosts=["http://site.test"], location="both")
    [secret] = vaults.list()
    assert (secret.name, secret.hosts, secret.location) == ("TOKEN", ["http://site.test"], "both")

    config = SandboxConfig("test-clients", image_stores=[BUILD / "test-images"], vaults=["keys"])
    factory = SandboxFactory.open(config)
    box = factory.run("box", allowed_hosts=["other.test"])
    box.change_network(allow_hosts=["site.test"], revoke_hosts=["other.test"])
    assert secret.placeholder in output_of(box, "curl -sS -d $TOKEN http://site.test/echo")
    assert servers.requests[0].body == b"sk-real-value"
    [event] = box.net_log()
    assert event == NetworkEvent(event.time, "tcp", "site.test", 80, True, "site.test", "")
    with pytest.raises(Error, match="entry 1"):
        box.change_network(allow_hosts=["*"])

    assert factory.run("box", allowed_hosts=["site.test"]) is not None
    assert factory.run("box", allowed_hosts=["other.test"]) is not None
    assert factory.run("box", allowed_hosts=["third.test"]) is None
    assert "allowed_hosts" in caplog.text
    with pytest.raises(ValueError, match="must not be empty"):
        vaults.remove("keys", "")
    vaults.remove("keys")
    with pytest.raises(NotFoundError):
        vaults.remove("keys")


def test_the_log_can_be_followed(servers, image_store):
    config = SandboxConfig("test-clients", image_stores=[BUILD / "test-images"])
    box = SandboxFactory.open(config).run("box", allowed_hosts=["site.test"])
    output_of(box, "curl -sS http://site.test/echo")
    hosts = []

    def on_event(event):
        hosts.append(event.host)
        if len(hosts) == 1:
            output_of(box, "! getent ahostsv4 refused.test")
            box.stop()

    box.follow_net_log(on_event)
    assert hosts[:2] == ["site.test", "refused.test"]
    with pytest.raises(ZeroDivisionError):
        box.follow_net_log(lambda _: 1 / 0)
