import json
import os
from pathlib import Path

import pytest

from oci import cgroup_directories, namespace_of

ORDER = ["prestart", "createRuntime", "createContainer", "startContainer", "poststart", "poststop"]


def hook(script, **more):
    return {"path": "/bin/sh", "args": ["sh", "-c", script], **more}


def noting(bundle, moment, text):
    """Appends a line to the container's /tmp/notes, by the path that this hook knows it by."""
    root = "" if moment == "startContainer" else bundle.rootfs
    return hook(f"echo {text} >>{root}/tmp/notes", env=["PATH=/bin:/usr/bin", "GIVEN=yes"])


def notes(bundle):
    file = bundle.rootfs / "tmp/notes"
    return file.read_text().splitlines() if file.exists() else []


def test_hooks_run_in_order_as_part_of_each_verb(oci, bundle):
    bundle.config["hooks"] = {m: [noting(bundle, m, f"{m}{n}") for n in (1, 2)] for m in ORDER}
    wanted = [f"{moment}{n}" for moment in ORDER for n in (1, 2)]
    oci.create(bundle)
    assert notes(bundle) == wanted[:6]
    oci("start", "box")
    assert notes(bundle) == wanted[:10]
    oci("delete", "--force", "box")
    assert notes(bundle) == wanted


def test_hooks_get_the_state_and_their_own_namespaces_arguments_and_variables(oci, bundle):
    text = '$0 $GIVEN ${HOME-none} $(readlink /proc/self/ns/net) "$(tr -d " \\n")"'
    bundle.config["hooks"] = {moment: [noting(bundle, moment, text)] for moment in ORDER}
    pid = oci.start(bundle)
    ours, theirs = namespace_of("self", "net"), namespace_of(pid, "net")
    oci("delete", "--force", "box")
    seen = []
    for line in notes(bundle):
        *given, network, state = line.split()
        assert given == ["sh", "yes", "none"]
        assert json.loads(state).items() >= {"id": "box", "bundle": str(bundle.path)}.items()
        seen.append((network, json.loads(state)["status"], json.loads(state)["pid"]))
    assert seen == [
        (ours, "creating", pid),
        (ours, "creating", pid),
        (theirs, "creating", 1),
        (theirs, "created", 1),
        (ours, "running", pid),
        (ours, "stopped", 0),
    ]


def test_create_container_hooks_run_after_the_mounts_and_before_the_pivot(oci, bundle):
    bundle.mount("/mnt", "tmpfs", "tmpfs")
    bundle.config["hooks"] = {"createContainer": [hook(f"echo there >{bundle.rootfs}/mnt/note")]}
    assert oci.run(bundle.script("cat /mnt/note")) == "there\n"
    assert list((bundle.rootfs / "mnt").iterdir()) == []


def test_poststart_follows_the_exec_and_poststop_the_deletion(oci, bundle):
    state = " ".join([*oci.command, "state", "box"])
    program = f"$(tr '\\0' ' ' </proc/$(cat {bundle.path}/pid)/cmdline)"
    bundle.config["hooks"] = {
        "poststart": [noting(bundle, "poststart", program)],
        "poststop": [noting(bundle, "poststop", f"$({state} 2>&1)")],
    }
    oci.create(bundle, "box", "--pid-file", bundle.path / "pid")
    oci("start", "box")
    oci("delete", "-f", "box")
    assert notes(bundle) == ["sleep 3600", "hutch-oci: container 'box' does not exist"]


@pytest.mark.parametrize("moment", ORDER[:4])
def test_an_early_hook_that_fails_ends_the_container(oci, bundle, moment):
    before = cgroup_directories()
    bundle.script("echo program >>/tmp/notes").config["hooks"] = {
        moment: [hook("echo why >&2; exit 3"), noting(bundle, moment, "second")],
        "poststop": [noting(bundle, "poststop", "poststop")],
    }
    if moment == "startContainer":
        oci.create(bundle)
        message = oci.refusal("start", "box")
    else:
        message = oci.refuses(bundle)
    assert f"hooks.{moment}[0] (/bin/sh): it ended with status 3, and said 'why'" in message
    assert (notes(bundle), oci("list", "-q"), cgroup_directories()) == (["poststop"], "", before)


@pytest.mark.parametrize("verb", ["start", "run", "run --detach"])
def test_a_poststart_hook_that_fails_ends_the_container(oci, bundle, verb):
    before = cgroup_directories()
    bundle.config["hooks"] = {
        "poststart": [hook("exit 3"), noting(bundle, "poststart", "second")],
        "poststop": [noting(bundle, "poststop", "poststop")],
    }
    if verb == "start":
        oci.create(bundle)
    flags = [] if verb == "start" else ["--bundle", bundle.save()]
    assert "hooks.poststart[0] (/bin/sh): it ended" in oci.refusal(*verb.split(), *flags, "box")
    assert (notes(bundle), oci("list", "-q"), cgroup_directories()) == (["poststop"], "", before)


def test_relative_paths_keep_their_meaning_around_a_hook(oci, bundle, scratch):
    bundle.config["hooks"] = {"prestart": [hook("true")], "poststop": [hook("exit 3")]}
    bundle.script("true").save()
    words = ["--root", "state", "--log", "log", "run", "-b", "bundle", "--pid-file", "pid", "box"]
    oci(*words, cwd=scratch)
    assert (scratch / "pid").exists()
    assert "hooks.poststop[0]" in (scratch / "log").read_text()


def test_a_poststop_hook_that_fails_is_a_warning(oci, bundle):
    bundle.script("true").config["hooks"] = {
        "poststop": [hook("exit 3"), noting(bundle, "poststop", "second")]
    }
    done = oci.attempt("run", "-b", bundle.save(), "box")
    assert (done.returncode, notes(bundle)) == (0, ["second"])
    assert "warning: hooks.poststop[0]" in done.stderr


def test_a_hook_is_killed_at_its_timeout(oci, bundle):
    script = f"echo $$ >{bundle.path}/pid; exec /bin/sleep 3600"
    bundle.config["hooks"] = {"createRuntime": [hook(script, timeout=3)]}
    assert "still running after 3 s" in oci.refuses(bundle)
    assert not Path("/proc", (bundle.path / "pid").read_text().strip()).exists()


def test_a_start_container_hook_has_no_more_rights_than_the_program(oci, bundle):
    rights = "grep -E '^(Cap|Seccomp:)' /proc/self/status"
    bundle.process["noNewPrivileges"] = False
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW"}
    bundle.config["hooks"] = {"startContainer": [hook(f"{rights} >/tmp/notes")]}
    assert oci.run(bundle.script(rights)).splitlines() == notes(bundle)


def test_an_affinity_that_a_hook_sets_is_kept(oci, bundle):
    ours = os.sched_getaffinity(0)
    if len(ours) < 2:
        pytest.skip("it needs two processors")
    pid = r"""$(sed -n 's/.*"pid": *\([0-9]*\).*/\1/p')"""
    bundle.config["hooks"] = {"createRuntime": [hook(f"taskset -cp {max(ours)} {pid}")]}
    assert os.sched_getaffinity(oci.start(bundle)) == {max(ours)}
