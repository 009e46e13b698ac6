"""Pods in a real cluster, through the kubelet and containerd's CRI."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

import kube
from engines import IMAGE
from harness import BUILD, TIMEOUT, require_setup, run
from oci import (
    IN_GUEST,
    PURE_V2,
    UNDER_SYSTEMD,
    cgroup_file,
    cgroup_value,
    namespace_of,
    needs_root,
    scratch_directory,
)

pytestmark = [pytest.mark.full, needs_root]

MIB = 1 << 20
MEMORY = ("memory.limit_in_bytes", "memory.max")
HOG = "dd if=/dev/zero of=/dev/null bs=200M count=1"
STAY = "trap 'exit 0' TERM; sleep 3600 & wait"
#: The major version of containerd, and the version of its config file.
NODES = {"containerd1": (1, 2), "containerd2-config2": (2, 2), "containerd2-config3": (2, 3)}


@pytest.fixture(scope="module", params=NODES)
def started_cluster(request):
    require_setup(kube.PROGRAMS.exists(), "scripts/install-kubernetes has not run")
    with scratch_directory() as home, kube.cluster(home, *NODES[request.param]) as cluster:
        yield cluster


@pytest.fixture
def cluster(started_cluster):
    yield started_cluster
    started_cluster.kubectl("delete", "pods,runtimeclasses", "--all", "--now")
    started_cluster.eventually(lambda: started_cluster.runtime("list", "--quiet") == "")


def container(name="main", script=STAY, **more):
    command = ["sh", "-c", script]
    return {"name": name, "image": IMAGE, "imagePullPolicy": "Never", "command": command, **more}


def create(cluster, *containers, **spec):
    runtime_class = kube.documented("yaml")[0].partition("---")[0]
    cluster.kubectl("apply", "--filename", "-", input=runtime_class)
    spec |= {"runtimeClassName": "hutch", "containers": containers}
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": spec})


def start(cluster, *containers, **spec):
    """Returns the containers' pids."""
    create(cluster, *containers, **spec)
    cluster.wait("pod/pod", "condition=Ready")
    return cluster.pids()


def shell(cluster, script, name="main"):
    return cluster.kubectl("exec", "pod", "--container", name, "--", "sh", "-c", script)


def statuses(cluster):
    pod = json.loads(cluster.kubectl("get", "pod/pod", "--output", "json"))
    return {each["name"]: each for each in pod["status"]["containerStatuses"]}


@pytest.mark.skipif(IN_GUEST, reason="the guest is too small for Chromium")
def test_the_manuals_example(cluster):
    archive = BUILD / "test-browser.tar"
    require_setup(archive.exists(), "scripts/make-test-images has not run")
    cluster.node("hutch", "load", "--input", archive, timeout=5 * TIMEOUT)
    (manifest,), (commands,) = kube.documented("yaml"), kube.documented("sh")
    (cluster.home / "browser.yaml").write_text(manifest)
    cluster.node("bash", "-eo", "pipefail", "-c", f"cd; {commands}", timeout=10 * TIMEOUT)

    pid = cluster.pids()["browser"]
    assert cgroup_value(pid, *MEMORY) == str(2048 * MIB)
    assert cluster.kubectl("exec", "browser", "--", "printenv", "VNC_PASSWORD") == "changeme\n"
    shm = os.statvfs(f"/proc/{pid}/root/dev/shm")
    assert shm.f_blocks * shm.f_frsize == 1024 * MIB

    def has_sandboxed_renderer():
        found = subprocess.run(
            ["pgrep", "--ns", str(pid), "--nslist", "uts", "--full", "type=renderer"],
            capture_output=True,
            text=True,
            check=False,
        ).stdout.split()
        return found and namespace_of(found[0], "user") != namespace_of(pid, "user")

    cluster.eventually(has_sandboxed_renderer)
    command = [*cluster.kubectl.command, "port-forward", "browser", "6080"]
    with subprocess.Popen(command, env=cluster.node.environment, stdout=subprocess.PIPE) as forward:
        try:
            assert b"Forwarding from" in forward.stdout.readline()
            page = cluster.node("busybox", "wget", "-Y", "off", "-qO-", "127.0.0.1:6080/vnc.html")
        finally:
            forward.terminate()
    assert "noVNC" in page


def test_logs_exec_and_attach(cluster):
    echo = "echo out; echo err >&2; read line; echo got $line; read line"
    start(cluster, container(script=echo, stdin=True))
    kubectl = cluster.kubectl
    cluster.eventually(lambda: sorted(kubectl("logs", "pod").split()) == ["err", "out"])

    script = "cat; hostname; echo problem >&2; exit 3"
    assert (
        kubectl("exec", "-i", "pod", "--", "cat", input="typed\n" * 100_000) == "typed\n" * 100_000
    )
    done = kubectl.attempt("exec", "pod", "--", "sh", "-c", script)
    assert (done.returncode, done.stdout, done.stderr.split()[0]) == (3, "pod\n", "problem")
    assert "executable file not found" in kubectl.attempt("exec", "pod", "--", "missing").stderr
    master, terminal = pty.openpty()
    assert "/dev/pts/0" in kubectl("exec", "-it", "pod", "--", "tty", stdin=terminal)
    os.close(terminal)
    os.close(master)

    kubectl("attach", "-i", "pod", input="attached\n")
    cluster.eventually(lambda: "got attached" in kubectl("logs", "pod"))


def test_how_containers_end_is_reported(cluster):
    volume = {"volumeMounts": [{"name": "shared", "mountPath": "/shared"}]}
    create(
        cluster,
        container(script="cat /shared/first >/dev/termination-log; exit 42", **volume),
        container("missing", command=["missing"]),
        initContainers=[container("first", "echo prepared >/shared/first", **volume)],
        volumes=[{"name": "shared", "emptyDir": {}}],
        restartPolicy="Never",
    )
    cluster.wait("pod/pod", "jsonpath={.status.phase}=Failed")
    ends = {name: status["state"]["terminated"] for name, status in statuses(cluster).items()}
    assert (ends["main"]["exitCode"], ends["main"]["message"]) == (42, "prepared\n")
    assert ends["missing"]["reason"] == "StartError"
    assert "executable file not found" in ends["missing"]["message"]


def test_limits_hold_are_resized_and_measured(cluster):
    def resources(memory, cpu):
        return {"limits": {"memory": memory, "cpu": cpu}, "requests": {"memory": "8Mi", "cpu": cpu}}

    def expect(memory, quota, shares, weight):
        assert cgroup_value(pid, *MEMORY) == str(memory * MIB)
        assert cgroup_value(pid, "cpu.cfs_quota_us", "cpu.max").split()[0] == str(quota)
        file = cgroup_file(pid, "cpu.shares", "cpu.weight")
        # It must be on the cgroup that competes with the pod's other containers.
        rival = next(each for each in file.parents if "pod" in each.parent.name)
        assert int((rival / file.name).read_text()) == (weight if PURE_V2 else shares)

    hog = f"until [ -e /tmp/go ]; do sleep 0.1; done; exec {HOG}"
    main = container(script=hog, resources=resources("64Mi", "500m"))
    pid = start(cluster, main, restartPolicy="Never")["main"]
    expect(64, 50_000, 512, 59)

    patch = {"spec": {"containers": [{"name": "main", "resources": resources("96Mi", "1")}]}}
    cluster.kubectl("patch", "pod/pod", "--subresource", "resize", "--patch", json.dumps(patch))
    cluster.wait("pod/pod", "jsonpath={.status.containerStatuses[0].resources.limits.memory}=96Mi")
    if UNDER_SYSTEMD:
        run("systemctl", "daemon-reload")
    expect(96, 100_000, 1024, 100)

    def is_measured():
        summary = cluster.kubectl("get", "--raw", "/api/v1/nodes/node/proxy/stats/summary")
        used = [each for pod in json.loads(summary)["pods"] for each in pod["containers"] or []]
        return used and used[0].get("memory", {}).get("workingSetBytes")

    cluster.eventually(is_measured)
    Path(f"/proc/{pid}/root/tmp/go").touch()
    cluster.wait("pod/pod", "jsonpath={.status.phase}=Failed")
    ended = statuses(cluster)["main"]["state"]["terminated"]
    assert (ended["exitCode"], ended["reason"]) == (137, "OOMKilled")


def test_probes_and_hooks_run_and_a_stop_is_graceful(cluster):
    shared = cluster.home / "shared"
    shared.mkdir()
    often = {"periodSeconds": 1, "timeoutSeconds": TIMEOUT}
    volume = {"volumeMounts": [{"name": "shared", "mountPath": "/shared"}]}

    def note(word):
        return {"exec": {"command": ["sh", "-c", f"echo {word} >>/shared/notes"]}}

    server = container(
        script="trap 'echo TERM >>/shared/notes; exit' TERM; httpd -h /shared; sleep 3600 & wait",
        readinessProbe={"httpGet": {"port": 80, "path": "/notes"}, **often},
        lifecycle={"postStart": note("started"), "preStop": note("stopping")},
        **volume,
    )
    ailing = container(
        "ailing",
        livenessProbe={"exec": {"command": ["test", "!", "-e", "/tmp/ill"]}, **often},
    )
    host_path = {"name": "shared", "hostPath": {"path": str(shared)}}
    start(cluster, server, ailing, volumes=[host_path], terminationGracePeriodSeconds=TIMEOUT)
    shell(cluster, "touch /tmp/ill", "ailing")
    cluster.wait("pod/pod", "jsonpath={.status.containerStatuses[0].restartCount}=1")
    cluster.kubectl("delete", "pod/pod")
    assert (shared / "notes").read_text().split() == ["started", "stopping", "TERM"]


@pytest.mark.parametrize(
    ("spec", "among_them", "with_the_node"),
    [
        ({}, "ipc net", ""),
        ({"shareProcessNamespace": True}, "ipc net pid", ""),
        ({"hostIPC": True, "hostNetwork": True, "hostPID": True}, "ipc net pid", "ipc net pid"),
    ],
    ids=["usual", "processes", "host"],
)
def test_shared_namespaces(cluster, spec, among_them, with_the_node):
    pids = start(cluster, container(), container("other"), **spec)
    kinds = ["ipc", "mnt", "net", "pid"]
    links = [f"/proc/self/ns/{kind}" for kind in kinds]
    own = shell(cluster, "; ".join(f"readlink {link}" for link in links)).split()

    def shared_with(others):
        return " ".join(kind for kind, a, b in zip(kinds, own, others, strict=True) if a == b)

    assert shared_with(namespace_of(pids["other"], kind) for kind in kinds) == among_them
    assert shared_with(cluster.node("readlink", *links).split()) == with_the_node


def test_a_debug_container_sees_its_target(cluster):
    start(cluster, container())
    flags = ["--image", IMAGE, "--image-pull-policy", "Never", "--profile", "general"]
    cluster.kubectl("debug", "pod", *flags, "--target", "main", "--container", "debug", "--", "ps")
    cluster.wait("pod/pod", "jsonpath={.status.ephemeralContainerStatuses[0].state.terminated}")
    assert "sleep 3600" in cluster.kubectl("logs", "pod", "--container", "debug")


def test_security_contexts_and_volumes(cluster):
    data = {"metadata": {"name": "files"}, "data": {"greeting": "hello\n"}}
    cluster.apply({"apiVersion": "v1", "kind": "ConfigMap", **data})
    restricted = container(
        securityContext={
            "runAsUser": 1000,
            "runAsGroup": 2000,
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        volumeMounts=[{"name": "files", "mountPath": "/etc/greeting", "subPath": "greeting"}],
    )
    start(
        cluster,
        restricted,
        container("privileged", securityContext={"privileged": True}),
        volumes=[{"name": "files", "configMap": {"name": "files"}}],
        securityContext={
            "fsGroup": 3000,
            "sysctls": [{"name": "net.ipv4.ip_local_port_range", "value": "40000 41000"}],
        },
    )
    script = """
        id -u; id -G; cat /etc/greeting /proc/sys/net/ipv4/ip_local_port_range
        cat /var/run/secrets/kubernetes.io/serviceaccount/namespace
    """
    assert shell(cluster, script) == "1000\n2000 3000\nhello\n40000\t41000\ndefault"
    assert "Read-only" in shell(cluster, "touch /tmp/new 2>&1; true")
    for status in shell(cluster, "cat /proc/1/status"), shell(cluster, "cat /proc/self/status"):
        assert re.findall(r"(?:CapBnd|NoNewPrivs|Seccomp):\t0*(\w+)", status) == ["0", "1", "2"]
    assert "/mnt" in shell(cluster, "mkdir -p /mnt; mount -t tmpfs new /mnt; mount", "privileged")


@pytest.mark.skipif(
    not IN_GUEST, reason="the node's /proc is partly covered, so it cannot be mounted"
)
def test_a_pod_can_have_a_user_namespace(cluster):
    if cluster.major < 2:
        pytest.skip("it needs containerd 2")
    pids = start(cluster, container(), container("other"), hostUsers=False)
    assert len({namespace_of(pid, "user") for pid in pids.values()}) == 1
    assert Path(f"/proc/{pids['main']}").stat().st_uid >= 65536
    assert shell(cluster, "id -u; stat -c %u /bin /etc/hosts").split() == ["0", "0", "0"]
