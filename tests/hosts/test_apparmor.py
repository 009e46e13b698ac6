"""The profiles for Ubuntu's restriction of user namespaces. Only Ubuntu's kernels have that, so the
tests put its sysctl in place themselves. Those that load a profile run only in the guest."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import BUILD, CHECKOUT, HUTCH, require_setup, run
from oci import IN_GUEST

#: AppArmor 4, from scripts/install-apparmor. Debian 12's knows no rule for user namespaces.
APPARMOR = BUILD / "apparmor"
PROFILES = CHECKOUT / "packaging/apparmor"
# The kernel lets a sandbox mount /proc only while some mount of it is uncovered.
AS_UBUNTU = """
mount -t tmpfs tmpfs /mnt; mount --mkdir -t proc proc /mnt/proc
mount -t tmpfs tmpfs /proc/sys; mkdir /proc/sys/kernel
ln -s /mnt/proc/sys/kernel/random /proc/sys/kernel/random
echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
exec "$@"
"""
ubuntu = ["unshare", "--mount", "sh", "-ec", AS_UBUNTU, "sh"]

needs_guest = pytest.mark.skipif(not IN_GUEST, reason="it would load a profile on this machine")


def parser(*words: str | Path) -> str:
    require_setup(APPARMOR.exists(), "scripts/install-apparmor has not run")
    (loader,) = APPARMOR.glob("usr/lib/*/ld-linux*")
    (program,) = APPARMOR.glob("**/sbin/apparmor_parser")
    options = ["--config-file=/dev/null", "--skip-cache", f"--base={APPARMOR}/etc/apparmor.d"]
    return run(loader, "--library-path", loader.parent, program, *options, *words)


def compile_profile(path: Path) -> None:
    features = APPARMOR / "etc/apparmor.d/abi/4.0"
    parser("--skip-kernel-load", "--warn=all", "--Werror", f"--kernel-features={features}", path)


def load_profile(path: Path) -> None:
    if not Path("/sys/kernel/security/apparmor").exists():
        run("mount", "-t", "securityfs", "securityfs", "/sys/kernel/security")
    parser("--replace", path)


def follow(fix: str, directory: Path) -> Path:
    """Runs the commands of a fix, with `directory` for /etc/apparmor.d. Returns what they load."""
    commands = "\n".join(line for line in fix.splitlines() if line.startswith("  "))
    stand_ins = 'sudo() { "$@"; }; apparmor_parser() { echo "$2"; }\n'
    script = stand_ins + commands.replace("/etc/apparmor.d", str(directory))
    return Path(run("sh", "-ec", script).splitlines()[-1])


def fix_for(feature: str, *command: str | Path) -> str:
    report = subprocess.run([*command, "doctor", "--json"], stdout=subprocess.PIPE, check=False)
    return json.loads(report.stdout)["features"][feature]["fix"]


@pytest.fixture
def unpacked() -> Iterator[Path]:
    """A Hutch in a directory whose name means something to AppArmor and to the shell."""
    with tempfile.TemporaryDirectory() as top:
        prefix = Path(top, "a b'\"$(c) *?[d]{e,f}^\\@{HOME}#é\n")
        (prefix / "bin").mkdir(parents=True)
        (prefix / "libexec/hutch").mkdir(parents=True)
        for name in ("bin/hutch", "libexec/hutch/hutch-trial", "libexec/hutch/hutch-unshare"):
            shutil.copy(BUILD / name, prefix / name)
        yield prefix


@pytest.fixture
def rootless_profile(unpacked: Path, tmp_path: Path) -> Path:
    # This limit belongs to the new user namespace, not to the machine.
    forbid = 'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"'
    pose = AS_UBUNTU.replace("mount --mkdir -t proc proc /mnt/proc", "")
    user = ["unshare", "--map-root-user", "--mount", "sh", "-ec", forbid, "sh", "sh", "-ec", pose]
    return follow(fix_for("user-namespaces", *user, "sh", unpacked / "bin/hutch"), tmp_path)


def test_the_fix_names_this_copy_alone(rootless_profile, unpacked):
    found = re.search(r'profile (\S+) "([\w/.\\-]+)" flags', rootless_profile.read_text())
    assert found[1] == rootless_profile.name
    path = found[2].encode().decode("unicode_escape").encode("latin-1")
    assert os.fsdecode(path) == str(unpacked / "libexec/hutch/hutch-unshare")


@pytest.mark.full
def test_apparmor_compiles_the_profiles(rootless_profile, tmp_path):
    text = (PROFILES / "hutch.in").read_text().replace("@hutch_profile_name@", "hutch")
    programs = "/usr/libexec/hutch/hutch-unshare"
    (tmp_path / "hutch").write_text(text.replace("@hutch_profile_programs@", programs))
    for profile in (PROFILES / "hutch-sandbox", tmp_path / "hutch", rootless_profile):
        compile_profile(profile)


@pytest.mark.full
@needs_guest
def test_the_rootless_profile_attaches_and_is_inherited(rootless_profile, unpacked):
    def label_below(prefix: Path) -> str:
        cat = ["/bin/cat", "cat", "/proc/self/attr/apparmor/current"]
        return run(prefix / "libexec/hutch/hutch-unshare", *cat)

    load_profile(rootless_profile)
    assert label_below(unpacked) == f"{rootless_profile.name} (unconfined)\n"
    assert label_below(BUILD) == "unconfined\n"


@pytest.mark.full
@needs_guest
def test_roots_sandboxes_get_the_profile_that_doctor_prints(tmp_path):
    browser = ["--security-opt", "seccomp=browser"]
    label = ["hutch:busybox", "cat", "/proc/self/attr/apparmor/current"]
    command = [*ubuntu, HUTCH, "run", "--rm", *browser, *label]
    refused = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "'hutch doctor'" in refused.stderr

    load_profile(follow(fix_for("browser-sandbox", *ubuntu, HUTCH), tmp_path))
    assert run(*command) == "hutch-sandbox (unconfined)\n"
    assert run(*ubuntu, HUTCH, "run", "--rm", *label) == "unconfined\n"
    run(*ubuntu, HUTCH, "run", "-d", "--name", "a", *browser, label[0], "sleep", "1d")
    assert run(HUTCH, "exec", "a", *label[1:]) == "hutch-sandbox (unconfined)\n"
    nest = ["unshare", "-U", "true"]
    run(HUTCH, "exec", "a", *nest)
