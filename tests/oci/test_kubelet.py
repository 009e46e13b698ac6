"""A real kubelet runs a static pod."""

import json
import os
import re
from pathlib import Path

import pytest

import engines
from harness import CHECKOUT, HUTCH, eventually, run
from oci import HUTCH_OCI, Runtime, cgroup_value

KUBELET = os.environ.get("KUBELET")
MIB = 1 << 20

pytestmark = pytest.mark.skipif(not KUBELET, reason="scripts/test-oci-hosts kubelet runs it")

# The kubelet sets these unless it finds them so. It gets copies, and the real ones are read-only.
WITH_ITS_SETTINGS = """
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \\
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  copy=$(mktemp -p "$0") && echo "${setting#*=}" >"$copy"
  mount --bind "$copy" "/proc/sys/${setting%=*}"
done
exec "$@"
"""
SERVER = "id -u >/shared/user; echo served >/shared/index.html; exec httpd -f -p 8080 -h /shared"
CLIENT = "until wget -qO /shared/fetched 127.0.0.1:8080; do sleep 1; done; exec sleep 3600"


def pod(shared):
    def container(name, script, **more):
        image = {
            "image": engines.IMAGE,
            "imagePullPolicy": "Never",
            "command": ["sh", "-c", script],
        }
        return {
            "name": name,
            **image,
            "volumeMounts": [{"name": "shared", "mountPath": "/shared"}],
            **more,
        }

    probe = {"exec": {"command": ["touch", "/shared/probed"]}, "timeoutSeconds": 60}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "example"},
        "spec": {
            "terminationGracePeriodSeconds": 1,
            "securityContext": {"runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
            "volumes": [{"name": "shared", "hostPath": {"path": str(shared)}}],
            "containers": [
                container(
                    "server", SERVER, resources={"limits": {"memory": "64Mi", "cpu": "500m"}}
                ),
                container("client", CLIENT, readinessProbe=probe),
            ],
        },
    }


def cri_settings(home):
    """The manual's, and what a node without a cluster needs besides."""
    blocks = re.findall(r"```toml\n(.*?)```", (CHECKOUT / "docs/oci.md").read_text(), re.DOTALL)
    (documented,) = [block for block in blocks if "grpc.v1.cri" in block]
    network = {"type": "ptp", "ipam": {"type": "host-local", "subnet": "198.18.0.0/24"}}
    (home / "cni").mkdir()
    (home / "cni/pod.conf").write_text(
        json.dumps({"cniVersion": "0.4.0", "name": "pod", **network})
    )
    return f"""
        [plugins."io.containerd.grpc.v1.cri"]
        restrict_oom_score_adj = true
        sandbox_image = "docker.io/library/pause:1"
        cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{home}/cni"}}
        containerd.default_runtime_name = "hutch"
        {documented.replace("/usr/bin/hutch-oci", str(HUTCH_OCI)).replace("= true", "= false")}
    """


def kubelet_settings(home):
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{home}/containerd.sock",
        "staticPodPath": f"{home}/pods",
        "podLogsDir": f"{home}/logs",
        "cgroupDriver": "cgroupfs",
        "enableServer": False,
        "makeIPTablesUtilChains": False,
        "resolvConf": "",
        "failSwapOn": False,
        "evictionHard": {"memory.available": "1Mi"},
        "authentication": {"webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    }


def save_images(home):
    hutch = [HUTCH, "--root", home / "store"]
    run(*hutch, "run", "-d", "--name", "pause", "hutch:busybox", "sleep", "3600")
    run(*hutch, "commit", "pause", "pause:1")
    run(*hutch, "rm", "-f", "pause")
    run(*hutch, "save", "-o", home / "images.tar", "hutch:busybox", "pause:1")
    return home / "images.tar"


def test_a_static_pod_runs_is_probed_and_ends(scratch):
    shared = scratch / "shared"
    for directory in (shared, scratch / "pods"):
        directory.mkdir()
    shared.chmod(0o777)
    (scratch / "pods/example.json").write_text(json.dumps(pod(shared)))
    (scratch / "kubelet.json").write_text(json.dumps(kubelet_settings(scratch)))
    runtime = Runtime(HUTCH_OCI, Path("/run/containerd/runc/k8s.io"))
    command = ["unshare", "--mount", "sh", "-ec", WITH_ITS_SETTINGS, scratch]
    command += [KUBELET, "--hostname-override", "node"]
    command += ["--config", scratch / "kubelet.json", "--root-dir", scratch / "kubelet"]

    with engines.containerd(scratch, cri_settings(scratch)) as ctr:
        ctr("--namespace", "k8s.io", "image", "import", save_images(scratch))
        with engines.daemon(scratch / "kubelet.log", (shared / "user").exists, *command):
            eventually(lambda: {"fetched", "probed"} <= {file.name for file in shared.iterdir()})
            eventually(lambda: (shared / "fetched").read_text() == "served\n")
            assert (shared / "user").read_text() == "1000\n"
            pids = {
                state["annotations"].get("io.kubernetes.cri.container-name", "pause"): state["pid"]
                for state in json.loads(runtime("list", "--format", "json"))
            }
            assert pids.keys() == {"pause", "server", "client"}
            assert cgroup_value(pids["server"], "memory.limit_in_bytes", "memory.max") == str(
                64 * MIB
            )
            assert "Seccomp:\t2" in Path(f"/proc/{pids['client']}/status").read_text()

            (scratch / "pods/example.json").unlink()
            eventually(lambda: runtime("list", "--quiet") == "")
