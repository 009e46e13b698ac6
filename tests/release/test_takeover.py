"""Today's programs take over what release 0.1 has left running."""

import json
import subprocess
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import pytest

import release
from harness import BUILD, CHECKOUT, TIMEOUT, eventually

pytestmark = pytest.mark.full

NO_HISTORY = 77
SERVER = (
    'trap "echo saved >saved; exit 7" TERM; httpd -p 80 -h /mnt/agents; echo ready; sleep 1d & wait'
)


@pytest.fixture(scope="module")
def release_build() -> Path:
    script = CHECKOUT / "scripts/build-old-release"
    done = subprocess.run([script], capture_output=True, text=True, check=False)
    if done.returncode == NO_HISTORY:
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip())


@pytest.fixture
def shells(release_build: Path) -> Iterator[list[release.Shell]]:
    with release.workplace(BUILD, release_build) as both:
        yield both


@pytest.fixture
def new(shells: list[release.Shell]) -> Iterator[release.Shell]:
    """The release has started the session "job". The test must leave nothing of its sandbox."""
    new, old = shells
    old(f"""
        hutch pull -q hutch:busybox
        hutch memory-store create notes
        hutch run -d --name job -m 64m -p 18080:80 -e GREETING=hello --memory-store notes:rw \\
            hutch:busybox sh -c '{SERVER}'
        hutch exec job sh -c 'echo old | tee file >memories/notes/file'
    """)
    eventually(lambda: old("hutch logs job") == "ready\n")
    (sandbox,) = json.loads(new("hutch inspect job"))
    assert sandbox["state"]["status"] == "running"
    supervisor = Path(f"/proc/{sandbox['state']['supervisor_pid']}/cmdline")
    assert supervisor.read_text().startswith("hutch-supervisor")
    yield new
    assert new("hutch ps -aq") == ""
    assert not any(Path(cgroup).exists() for cgroup in sandbox["cgroups"])
    eventually(lambda: subprocess.run(["grep", "-qs", "hutch", supervisor], check=False).returncode)


def test_exec(new: release.Shell) -> None:
    assert new("hutch exec job sh -c 'echo $GREETING; cat file'") == "hello\nold\n"
    assert new("echo in | hutch exec -i -e A=b -w /tmp job sh -c 'cat; echo $A $PWD'") == (
        "in\nb /tmp\n"
    )
    assert new("hutch exec job sh -c 'echo error >&2; exit 3' 2>&1 || echo $?") == "error\n3\n"
    assert new("hutch exec job missing || echo $?") == "127\n"
    assert new("hutch exec --timeout 100ms job sleep 1d || echo $?") == "124\n"
    assert new("hutch exec -t job tty").startswith("/dev/pts/")
    new("hutch exec -d job touch detached")
    eventually(lambda: "detached" in new("hutch exec job ls"))
    new("hutch rm -f job")


def test_a_conversion_leaves_the_sandbox_running_and_locks_the_release_out(
    new: release.Shell, shells: list[release.Shell]
) -> None:
    old = shells[1]
    saved = old("hutch save hutch:busybox | sha256sum")
    assert new("hutch prune; cat store/format; ls store/images/archives") == "hutch-store 2\n"

    listing = "find store/format store/images -printf '%p %i %s %C@\\n'"
    before = new(listing)
    for command in ("prune -a", "pull hutch:busybox", "--root other --image-store store images"):
        assert "upgrade Hutch" in old(f"! hutch {command} 2>&1")
    assert new(listing) == before

    assert new("hutch save hutch:busybox | sha256sum") == saved
    assert new("hutch exec job cat file; hutch cp job:/mnt/agents/file - | tar -xO") == "old\nold\n"
    assert new("hutch stop -t 1h job; hutch wait job") == "job\n7\n"
    assert new("hutch start job >/dev/null; hutch exec job cat saved") == "saved\n"
    new("hutch rm -f job")


def test_cp(new: release.Shell) -> None:
    new("mkdir -p tree/empty; seq 300000 >tree/large; chmod 750 tree/large; ln -s large tree/link")
    new("hutch cp tree job:/tmp; hutch cp job:/tmp/tree back; diff -r --no-dereference tree back")
    assert new("hutch exec job stat -c %a /tmp/tree/large") == "750\n"
    new("hutch cp job:/mnt/agents/file - | hutch cp - job:/tmp")
    assert new("hutch exec job cat /tmp/file") == "old\n"
    new("hutch rm -f job")


def test_stop_start_and_rm(new: release.Shell) -> None:
    assert "is running" in new("! hutch rm job 2>&1")
    assert new("hutch stop -t 1h job; hutch wait job") == "job\n7\n"
    new("hutch start job")
    assert new("hutch exec job cat saved file") == "saved\nold\n"
    new("hutch stop -t 0 job; hutch rm job")


def test_its_port_limits_and_signals(new: release.Shell) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open("http://127.0.0.1:18080/file", timeout=TIMEOUT) as response:
        assert response.read() == b"old\n"
    assert "stop and start it" in new("! hutch update -m 96m job 2>&1")
    new("hutch pause job")
    (sandbox,) = json.loads(new("hutch inspect job"))
    assert sandbox["state"]["status"] == "paused"
    assert sandbox["limits"]["memory"] == 64 << 20
    new("hutch unpause job; hutch kill -s TERM job")
    assert new("hutch wait job; hutch rm job") == "7\njob\n"


def test_its_files_and_memories(new: release.Shell) -> None:
    new("hutch exec job sh -c 'echo new | tee /file >memories/notes/file'")
    new("hutch commit job saved; hutch snapshot create job one; hutch fork job copy")
    assert new("hutch run --rm saved cat /file") == "new\n"
    assert new("hutch exec copy cat /file file") == "new\nold\n"
    # The old supervisor adds the last revision, to a history that the new programs have written.
    new("hutch exec job sh -c 'echo last >memories/notes/file'; hutch rm -f job copy")
    versions = new("for n in 1 2 3; do hutch memory-store show notes file --revision $n; done")
    assert versions == "old\nnew\nlast\n"


def test_a_container_of_hutch_oci(shells: list[release.Shell]) -> None:
    new, old = shells
    oci = "hutch-oci --root oci"
    name = f"taken-over-{release.USER_ID}"
    old("make-bundle bundle")
    old(f"{oci} run --detach --bundle bundle {name} &>/dev/null")
    try:
        assert json.loads(new(f"{oci} state {name}"))["status"] == "running"
        assert new(f"{oci} exec {name} pidof sleep") == "1\n"
        new(f"{oci} kill {name} KILL")
        eventually(lambda: json.loads(new(f"{oci} state {name}"))["status"] == "stopped")
    finally:
        new(f"{oci} delete --force {name}")
    assert new("ls oci") == ""
