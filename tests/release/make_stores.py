#!/usr/bin/python3
"""Makes the files in stores/ with release 0.1. Run it as root.

    tests/release/make_stores.py            the stores, and then the answers
    tests/release/make_stores.py answers    only the answers, after a change to the questions

A store is filled in the guest, which has project quotas and none of this machine's paths. Then the
release is asked about a copy of it. test_stores.py expects the same answers from today's programs.
"""

import base64
import hashlib
import io
import json
import shutil
import sys
import tarfile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

import release
from harness import CHECKOUT, enter_private_namespaces, run
from release import KIND, RUN

#: Marks the archive among what the guest prints.
MARK = "archive:"
LONG_ENOUGH = 3600

IN_JOB = "describe-tree /data /etc/passwd /mnt/agents"
SANDBOXES = "job attempt strict open privileged desktop failed library"

#: Each topic is asked of a fresh copy of the store, in this order.
QUESTIONS = {
    "images": [
        "hutch images --json",
        f"{RUN} -u root app:1 describe-tree /data /etc/passwd",
        f"{RUN} registry.test:5000/team/app:stable",
        f"{RUN} --image-store shared shared:1 describe-tree /data",
        "hutch save app:1 | describe-layers",
        "hutch save app:1 | hutch --root copy load >/dev/null; hutch --root copy images -q",
        "! hutch rmi desktop:1 2>/dev/null",
    ],
    "commit": [
        f"{RUN} committed:1 describe-tree /data",
        "hutch save committed:1 | describe-layers",
        "hutch commit job again >/dev/null; hutch save again | describe-layers",
    ],
    "records": [
        "hutch ps -aq | sort",
        *(f"hutch inspect {name}" for name in SANDBOXES.split()),
        "hutch wait interrupted",
        "hutch logs job 2>/dev/null",
        "hutch logs job 2>&1 >/dev/null",
        "hutch net-log --json strict",
        "hutch vault ls --json",
        "hutch rm $(hutch ps -aq) >/dev/null; hutch prune -a >/dev/null; hutch images -q",
    ],
    "settings": [
        "hutch start strict open desktop library interrupted",
        "hutch port --json strict",
        "hutch port --json library",
        "hutch exec strict sh -c 'id; hostname; pwd; echo $GREETING $FROM_IMAGE $IN_HEADERS'",
        "hutch exec strict sh -c 'readlink /proc/$(pidof sleep)/fd/0; stat -c %t,%T /dev/nothing'",
        "hutch exec -u root strict grep -E '^(Cap(Eff|Bnd)|NoNewPrivs|Seccomp):' /proc/self/status",
        "hutch exec -u root strict sh -c '! mkdir /scratch/new && ! touch /new /readable/new' 2>&1",
        "hutch exec strict sh -c 'touch /writable/new && cat /readable/file /writable/file'",
        "hutch exec strict stat -f -c '%n %b %S' /scratch /dev/shm",
        "hutch exec strict sh -c 'cp /bin/busybox /scratch/echo && /scratch/echo runs'",
        "hutch exec strict sh -c 'cd /sys/fs/cgroup; cat memory.max pids.max cpu.max || cat "
        "memory/memory.limit_in_bytes pids/pids.max cpu/*cfs_quota_us cpu/*cfs_period_us' | xargs",
        "hutch exec open describe-tree /data",
        "hutch exec desktop sh -c 'grep -z ^VNC_PASSWORD= /proc/$(pidof sleep)/environ' | xargs -0",
        "hutch stop -t 1h strict; hutch wait strict",
    ],
    "files": [
        "hutch diff job",
        "hutch cp job:/data/private - | tar -xO",
        "hutch start job attempt",
        f"hutch exec job {IN_JOB}",
        f"hutch exec attempt {IN_JOB}",
        "hutch exec job sh -c 'touch memories/notes/new && ! touch memories/facts/new' 2>&1",
    ],
    "snapshots": [
        "hutch snapshot ls --json job",
        "hutch diff job before",
        "hutch fork --snapshot before job second >/dev/null",
        f"hutch exec second {IN_JOB}",
        "hutch snapshot restore job before; hutch start job",
        f"hutch exec job {IN_JOB}",
    ],
    "workspaces": [
        "hutch workspace ls --json",
        "hutch workspace get job report.md .; cat report.md",
        f"{RUN} --name ended app:1 describe-tree /mnt/agents",
        "hutch rm job",
        f"{RUN} --name job -u root app:1 describe-tree /mnt/agents",
    ],
    "memories": [
        "hutch memory-store ls --json",
        "hutch memory-store log --json notes",
        "hutch memory-store show notes old --revision 2",
        "hutch memory-store show notes style --revision 2",
        "hutch memory-store show notes style",
        "hutch memory-store show notes long | sha256sum",
        "! hutch memory-store show notes large --revision 2 2>/dev/null",
        "hutch start job; hutch exec job sh -c 'echo three >memories/notes/style'",
        "hutch memory-store log notes | awk 'NR > 1 { $2 = \"\"; print }'",
        "for n in 2 4 5; do hutch memory-store show notes style --revision $n; done",
    ],
    "artifacts": [
        "hutch artifact ls --json",
        "for n in 1 2; do hutch artifact get job report.md@$n got; cat got; done",
        "hutch artifact save job report.md; hutch artifact save --name deleted job report.md",
    ],
    "oci": [
        "hutch-oci --root oci state made-by-release-0.1",
        "hutch-oci --root oci list --quiet",
        "hutch-oci --root oci delete made-by-release-0.1; ls oci",
    ],
}


def tar_of(*entries: tuple[str, bytes, dict[str, Any]]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, content, attributes in entries:
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(content), 1_700_000_000
            for key, value in attributes.items():
                setattr(entry, key, value)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def image_of(name: str, layers: list[bytes], **settings: Any) -> bytes:
    """As `docker save` writes one."""
    digests = [f"sha256:{hashlib.sha256(layer).hexdigest()}" for layer in layers]
    config = {
        "architecture": "amd64",
        "os": "linux",
        "created": "2023-11-14T22:13:20Z",
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": digests},
    }
    files = {f"{number}.tar": layer for number, layer in enumerate(layers)}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": list(files)}]
    files["config.json"] = json.dumps(config).encode()
    files["manifest.json"] = json.dumps(manifest).encode()
    return tar_of(*((path, content, {}) for path, content in files.items()))


def write_images() -> None:
    directory = {"type": tarfile.DIRTYPE, "mode": 0o755}
    directories = ("bin", "data", "data/opaque", "data/replaced", "etc")
    base = tar_of(
        *((name, b"", directory) for name in directories),
        ("etc/passwd", b"root:x:0:0::/:/bin/sh\napp:x:1000:1000::/data:/bin/sh\n", {}),
        ("etc/group", b"root:x:0:\nstaff:x:50:\napp:x:1000:\n", {}),
        # Without this, a sandbox with a vault would get a copy of this machine's.
        ("etc/ssl/certs/ca-certificates.crt", b"# No authorities.\n", {}),
        ("data/plain", b"plain\n", {}),
        ("data/doomed", b"a sandbox deletes this\n", {}),
        ("data/hidden", b"the next layer deletes this\n", {}),
        ("data/opaque/old", b"the next layer hides this\n", {}),
        ("data/replaced/old", b"a sandbox hides this\n", {}),
        ("data/marked", b"marked\n", {"pax_headers": {"SCHILY.xattr.user.colour": "green"}}),
        ("data/owned", b"owned\n", {"uid": 1000, "gid": 50, "mode": 0o4755}),
        ("data/hard", b"", {"type": tarfile.LNKTYPE, "linkname": "data/owned"}),
        ("data/soft", b"", {"type": tarfile.SYMTYPE, "linkname": "plain"}),
        ("data/zeros", bytes(100_000) + b"end\n", {}),
    )
    top = tar_of(
        ("data/.wh.hidden", b"", {}),
        ("data/opaque/.wh..wh..opq", b"", {}),
        ("data/opaque/new", b"new\n", {}),
    )
    app = image_of(
        "app:1",
        [base, top],
        Env=["PATH=/bin", "FROM_IMAGE=yes"],
        User="app",
        WorkingDir="/data",
        Entrypoint=["env", "FROM_ENTRYPOINT=yes"],
        Cmd=["sh", "-c", "id; pwd; echo $FROM_IMAGE $FROM_ENTRYPOINT"],
        StopSignal="SIGUSR1",
        Labels={"version": "1"},
    )
    desktop = image_of("desktop:1", [base], Labels={"hutch.desktop": "1"})
    for name, content in {"base.tar": base, "app.tar": app, "desktop.tar": desktop}.items():
        (release.TOP / name).write_bytes(content)


def fill(build: Path) -> None:
    with release.workplace(build) as (shell,):
        write_images()
        # The package is made of links, which may lead where the user cannot go.
        shutil.copytree(build / "python", release.TOOLS / "python")
        shell(Path(__file__).with_name("fill.sh").read_text(), timeout=LONG_ENOUGH)
        release.pack(release.TOOLS / "archive")
        print(MARK, base64.b64encode((release.TOOLS / "archive").read_bytes()).decode())


def ask(build: Path) -> None:
    answers: dict[str, list[dict[str, Any]]] = {topic: [] for topic in QUESTIONS}
    for topic, scripts in QUESTIONS.items():
        with release.workplace(build) as (shell,):
            release.unpack(release.archive_of(KIND))
            for script in scripts:
                output = shell(script)
                is_json = output.startswith(("[", "{"))
                answer = {"json": json.loads(output)} if is_json else {"lines": output.splitlines()}
                answers[topic].append({"script": script, **answer})
    release.answers_of(KIND).write_text(json.dumps(answers, indent=1) + "\n")


def make(with_stores: bool) -> None:
    build = run(CHECKOUT / "scripts/build-old-release", timeout=LONG_ENOUGH).strip()
    guest = ["scripts/in-vm", "tests/hosts/with-quotas.sh", "ext4"]
    myself = [sys.executable, "-B", "tests/release/make_stores.py"]
    for kind, user in {"root": [], "rootless": ["scripts/as-user", "beside"]}.items():
        if with_stores:
            output = run(*guest, *user, *myself, "fill", build, cwd=CHECKOUT, timeout=LONG_ENOUGH)
            release.archive_of(kind).write_bytes(base64.b64decode(output.split(MARK)[1]))
        run(*user, *myself, "ask", build, cwd=CHECKOUT, timeout=LONG_ENOUGH)


match sys.argv[1:]:
    case [] | ["answers"]:
        make(with_stores=len(sys.argv) == 1)
    case ["fill" | "ask" as step, release_build]:
        enter_private_namespaces()
        {"fill": fill, "ask": ask}[step](Path(release_build))
    case _:
        sys.exit(__doc__)
