"""A Kubernetes cluster of one node, whose containerd has hutch-oci as docs/kubernetes.md says."""

import json
import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import engines
from harness import BUILD, CHECKOUT, HUTCH, TIMEOUT, eventually, run
from oci import HUTCH_OCI, IN_GUEST, UNDER_SYSTEMD, Runtime

PROGRAMS = BUILD / "kubernetes"
NODE_ADDRESS = "198.18.1.1"
PAUSE_IMAGE = "docker.io/library/pause:1"

# A kubelet changes the kernel's settings, makes cgroups at the top of the tree, and may fetch
# images. Outside the guest, it starts only where none of that can reach the machine or leave it.
_KEEP_APART = """
for part in fs kernel vm; do findmnt -no OPTIONS --target /proc/sys/$part | grep -q ^ro; done
test "$(readlink /proc/self/ns/cgroup)" != 'cgroup:[4026531835]'
test -z "$(busybox ip route)"
# It leaves alone the settings that are as it wants them, so it is shown copies.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \\
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  copy=$(mktemp -p "$0") && echo "${setting#*=}" >"$copy"
  mount --bind "$copy" "/proc/sys/${setting%=*}"
done
"""
_PREPARE = f"mount -t tmpfs tmpfs /var/log; busybox ip address replace {NODE_ADDRESS}/32 dev lo"


def documented(language: str) -> list[str]:
    """The manual's blocks in that language."""
    page = (CHECKOUT / "docs/kubernetes.md").read_text()
    return re.findall(f"```{language}\n(.*?)```", page, re.DOTALL)


def cri_settings(home: Path, version: int) -> str:
    """The manual's block for that version of the file, and what this node needs besides."""
    plugin = "io.containerd.grpc.v1.cri" if version == 2 else "io.containerd.cri.v1.runtime"
    (block,) = [each for each in documented("toml") if plugin in each]
    block = block.replace("/usr/bin/hutch-oci", str(HUTCH_OCI))
    driver = f"SystemdCgroup = {json.dumps(UNDER_SYSTEMD)}"
    pause = (
        f'sandbox_image = "{PAUSE_IMAGE}"'
        if version == 2
        else f'[plugins."io.containerd.cri.v1.images"]\npinned_images.sandbox = "{PAUSE_IMAGE}"'
    )
    return f"""
        [plugins."{plugin}"]
        restrict_oom_score_adj = true
        disable_apparmor = true
        cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{home}/cni"}}
        {pause}
        [plugins."{plugin}".containerd.runtimes.runc]
        runtime_type = "io.containerd.runc.v2"
        options = {{{driver}, Root = "{home}/runc"}}
        {block.replace("SystemdCgroup = true", driver)}
    """


def kubelet_settings(home: Path) -> dict[str, Any]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{home}/containerd.sock",
        "podLogsDir": f"{home}/logs",
        "volumePluginDir": f"{home}/plugins",
        "cgroupDriver": engines.DRIVER,
        "makeIPTablesUtilChains": False,
        "resolvConf": "",
        "failSwapOn": False,
        "evictionHard": {"memory.available": "1Mi"},
        "imageGCHighThresholdPercent": 100,
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    }


def write_settings(home: Path) -> None:
    token = secrets.token_hex()
    (home / "tokens").write_text(f"{token},admin,0,system:masters\n")
    server = {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}
    access = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "current-context": "test",
    }
    (home / "access.json").write_text(json.dumps(access))
    (home / "kubelet.json").write_text(json.dumps(kubelet_settings(home)))
    addresses = {"type": "host-local", "subnet": "198.18.0.0/24", "dataDir": f"{home}/addresses"}
    network = {"cniVersion": "0.4.0", "name": "pods", "type": "ptp", "ipam": addresses}
    (home / "cni").mkdir()
    (home / "cni/pods.conf").write_text(json.dumps(network))
    run("openssl", "genrsa", "-out", home / "accounts.key", "2048")


def save_images(home: Path) -> Path:
    hutch = [HUTCH, "--root", home / "store"]
    run(*hutch, "create", "--name", "pause", "hutch:busybox", "sleep", "86400")
    run(*hutch, "commit", "pause", PAUSE_IMAGE)
    run(*hutch, "rm", "pause")
    run(*hutch, "save", "-o", home / "images.tar", "hutch:busybox", PAUSE_IMAGE)
    return home / "images.tar"


class Cluster:
    def __init__(self, home: Path, ctr: engines.Client, major: int) -> None:
        self.home = home
        #: Of containerd's version.
        self.major = major
        #: Runs a command on the node, as its administrator.
        self.node = engines.Client(
            *ctr.command[: ctr.command.index("ctr")],
            PATH=f"{HUTCH.parent}:{PROGRAMS}/bin:{ctr.environment['PATH']}",
            HOME=str(home),
            HUTCH_ROOT=f"{home}/store",
            KUBECONFIG=f"{home}/access.json",
            CONTAINERD_ADDRESS=f"{home}/containerd.sock",
        )
        self.kubectl = engines.Client(*self.node.command, "kubectl", **self.node.environment)
        self.runtime = Runtime(HUTCH_OCI, Path("/run/containerd/runc/k8s.io"))

    def apply(self, manifest: object) -> None:
        self.kubectl("apply", "--filename", "-", input=json.dumps(manifest))

    def wait(self, name: str, condition: str) -> None:
        command = ["wait", name, "--for", condition, f"--timeout={TIMEOUT - 10}s"]
        if self.kubectl.attempt(*command).returncode != 0:
            raise AssertionError(f"never {condition}:\n{self.kubectl('describe', name)}")

    @staticmethod
    def eventually(condition: Callable[[], object]) -> None:
        """For a condition that runs kubectl, which is too costly to run without a pause."""
        eventually(condition, interval=TIMEOUT / 200)

    def pids(self) -> dict[str, int]:
        """Of the containers that hutch-oci runs, by their names in the pod."""
        return {
            state["annotations"].get("io.kubernetes.cri.container-name", "pause"): state["pid"]
            for state in json.loads(self.runtime("list", "--format", "json")) or []
            if state["status"] == "running"
        }


def components(home: Path) -> dict[str, list[str]]:
    """Their arguments, in the order to start them."""
    access = f"--kubeconfig={home}/access.json"
    alone = [access, "--leader-elect=false", "--secure-port=0"]
    return {
        "etcd": [
            f"--data-dir={home}/etcd",
            "--listen-client-urls=http://127.0.0.1:2379",
            "--advertise-client-urls=http://127.0.0.1:2379",
        ],
        "kube-apiserver": [
            "--etcd-servers=http://127.0.0.1:2379",
            f"--cert-dir={home}/certificates",
            f"--token-auth-file={home}/tokens",
            f"--service-account-key-file={home}/accounts.key",
            f"--service-account-signing-key-file={home}/accounts.key",
            "--service-account-issuer=https://127.0.0.1:6443",
            "--service-cluster-ip-range=198.18.2.0/24",
            "--bind-address=127.0.0.1",
            f"--advertise-address={NODE_ADDRESS}",
            "--kubelet-preferred-address-types=InternalIP",
            "--allow-privileged",
            "--disable-admission-plugins=TaintNodesByCondition",
        ],
        "kube-controller-manager": [*alone, "--controllers=serviceaccount,root-ca-cert-publisher"],
        "kube-scheduler": alone,
        "kubelet": [
            access,
            f"--config={home}/kubelet.json",
            f"--root-dir={home}/kubelet",
            f"--cert-dir={home}/certificates",
            "--hostname-override=node",
            f"--node-ip={NODE_ADDRESS}",
        ],
    }


@contextmanager
def cluster(home: Path, major: int, version: int) -> Iterator[Cluster]:
    """With that major version of containerd, and that version of its config file."""
    write_settings(home)
    path = f"{PROGRAMS}/containerd-{major}:{os.environ['PATH']}"
    with ExitStack() as running:
        ctr = running.enter_context(
            engines.containerd(home, cri_settings(home, version), version, path)
        )
        assert re.search(rf"Server:\s+Version:\s+v?{major}\.", ctr("version"))
        ctr("--namespace", "k8s.io", "image", "import", save_images(home))
        made = Cluster(home, ctr, major)
        made.node("sh", "-ec", _PREPARE if IN_GUEST else _KEEP_APART + _PREPARE, home)
        for name, arguments in components(home).items():
            command = [*made.node.command, PROGRAMS / "bin" / name, *arguments]
            running.enter_context(engines.process(home / f"{name}.log", lambda: True, *command))
            if name == "kube-apiserver":
                made.eventually(
                    lambda: made.kubectl.attempt("get", "--raw", "/readyz").stdout == "ok"
                )
        for name in ("serviceaccount/default", "node/node"):
            made.wait(name, "create")
        made.wait("node/node", "condition=Ready")
        yield made
