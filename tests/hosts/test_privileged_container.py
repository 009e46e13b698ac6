"""Hutch in a privileged container of podman's, with no volume and no setup."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import pytest

import engines
from bare_root import DIST, unpack_archive
from engines import IMAGE, Client
from harness import BUILD, MEMORY_LIMIT, require_program, require_setup
from oci import cgroup_value, scratch_directory

MIB = 1 << 20
PIDS_LIMIT = "cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max 2>&-"
HOG = "dd if=/dev/zero of=/dev/null bs=64M count=1"
FORKS = "for i in $(seq 30); do sleep 3600 & done"


@pytest.fixture(scope="module")
def home() -> Iterator[Path]:
    with scratch_directory() as path:
        engines.save_image(path)
        yield path


@pytest.fixture(scope="module")
def engine(home: Path) -> Iterator[Client]:
    """podman, since Docker 20.10 asks for every capability, even those that the host lacks."""
    require_program("podman")
    (home / "engine").mkdir()
    with engines.podman(home / "engine", runtime="runc", storage_driver="overlay") as client:
        client("load", "--quiet", "--input", home / "image.tar")
        yield client


@pytest.fixture(scope="module", params=["build", pytest.param("archive", marks=pytest.mark.full)])
def installation(request: pytest.FixtureRequest, home: Path) -> list[str]:
    """The flags that put Hutch in a container. Only the build needs the host's libraries."""
    if request.param == "build":
        libraries = [path for path in ("/lib", "/lib64", "/usr/lib") if Path(path).exists()]
        return [f"--volume={path}:{path}:ro" for path in libraries] + [
            f"--volume={BUILD}:/opt/hutch:ro"
        ]
    require_setup(DIST.exists(), "scripts/release has not run")
    unpack_archive(os.uname().machine, home / "archive")
    return [f"--volume={home}/archive:/opt/hutch:ro"]


class Job:
    def __init__(self, engine: Client, name: str) -> None:
        self.engine = engine
        self.name = name

    def shell(self, script: str) -> str:
        return self.engine("exec", self.name, "sh", "-ec", script)

    def mounts(self) -> set[str]:
        return set(self.shell("cat /proc/mounts").splitlines())


@pytest.fixture
def start_job(engine: Client, installation: list[str], home: Path):
    names = []

    def start(*flags: str) -> Job:
        common = ["--detach", "--network=none", "--stop-timeout=0", "--pids-limit=300"]
        common += ["--env=PATH=/opt/hutch/bin:/usr/bin:/bin", f"-v{home}/image.tar:/image.tar:ro"]
        names.append(engine("run", *common, *installation, *flags, IMAGE, "sleep", "1d").strip())
        return Job(engine, names[-1])

    yield start
    for name in names:
        engine("rm", "--force", name)


def test_a_job_needs_no_setup_and_limits_hold(start_job):
    job = start_job("--privileged")
    assert job.shell("stat -fc %t /") == "794c7630\n", "the root is no overlayfs"
    before = job.mounts()
    job.shell("hutch load -i /image.tar")
    once = "hutch run --rm {} hutch:busybox sh -c '{}' 2>&1 || echo $?".format
    assert job.shell(once("", "cat /proc/self/uid_map")).split()[1] != "0"

    def with_memory(limit: int, script: str) -> str:
        return job.shell(once(f"-m {limit}", f'test "$({MEMORY_LIMIT})" = {limit} && {script}'))

    assert with_memory(200 * MIB, f"{HOG} && echo fits").endswith("fits\n")
    assert with_memory(16 * MIB, HOG).splitlines()[-1] == "137"
    forks = f'test "$({PIDS_LIMIT})" = 10 && {FORKS}'
    assert "can't fork" in job.shell(once("--pids-limit 10", forks))
    # What a sandbox writes is on the disk, and does not fill its memory.
    assert with_memory(32 * MIB, "head -c 50000000 /dev/zero >/f && wc -c </f") == "50000000\n"

    after = job.mounts()
    assert before <= after
    has_tree = any(" cgroup2 " in line for line in before)
    added = sorted(line.split()[1] for line in after - before)
    assert added == ([] if has_tree else ["/run/hutch/cgroup"]) + ["/var/lib/hutch"]
    job.shell("hutch reset -f; test ! -e /var/lib/hutch")


def test_doctor_finds_that_all_works_and_leaves_no_store(start_job):
    job = start_job("--privileged")
    report = json.loads(job.shell("hutch doctor --json"))
    failed = {name: one for name, one in report["features"].items() if one["outcome"] == "fails"}
    failed.pop("nat", None)
    assert not failed
    assert (report["required_flags"], report["left_behind"]) == ([], "")
    assert job.shell("find /var -name '*hutch*'") == ""


def test_the_store_outlives_a_kill_of_the_container(start_job, engine):
    job = start_job("--privileged")
    job.shell("""
        hutch load -i /image.tar
        hutch run -d --name kept -m 64m hutch:busybox sleep 1d
        hutch exec kept sh -c 'echo work >/result; rm /bin/vi'
    """)
    engine("kill", job.name)
    engine("start", job.name)
    assert job.shell("hutch start kept >/dev/null; hutch exec kept cat /result") == "work\n"
    assert "D /bin/vi" in job.shell("hutch diff kept").replace("/usr/bin", "/bin")


def test_the_limit_of_the_job_binds_its_sandboxes(start_job, engine):
    job = start_job("--privileged", "--memory=48m", "--memory-swap=48m")
    pid = int(engine("inspect", "--format={{.State.Pid}}", job.name))
    assert cgroup_value(pid, "memory.limit_in_bytes", "memory.max") == str(48 * MIB)
    job.shell("hutch load -i /image.tar")
    assert job.shell(f"hutch run --rm hutch:busybox {HOG} 2>/dev/null || echo $?") == "137\n"


def test_a_store_on_tmpfs(start_job):
    job = start_job("--privileged", "--tmpfs=/var/lib/hutch:exec,size=300m")
    job.shell("hutch load -i /image.tar")
    assert job.shell("hutch run --rm hutch:busybox echo ran") == "ran\n"
    job.shell("hutch reset -f; test $(stat -fc %T /var/lib/hutch) = tmpfs")
    assert job.shell("ls -A /var/lib/hutch") == ""


def test_an_unprivileged_job_is_told_what_it_lacks(start_job):
    job = start_job()
    script = "hutch load -i /image.tar && hutch run --rm hutch:busybox true || hutch doctor || true"
    assert "--privileged" in job.shell(script)
