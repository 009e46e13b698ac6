"""What images that were made for other engines rely on."""

import json
import os
import platform
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from crafted import compile_program, entry, file, load_image, program
from harness import (
    BUILD,
    eventually,
    needs_cgroups,
    needs_many_ids,
    needs_root,
    output_of,
    require_program,
)
from hutch import SandboxConfig, SandboxFactory
from hutch_cli import attempt, hutch, inside, once, refusal, start

pytestmark = [pytest.mark.rootless, pytest.mark.usefixtures("small_image")]
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs an x86-64 host")


def run_host_program(name, *arguments):
    require_program(name)
    lent = [
        one for one in ("/usr", "/lib", "/lib64", *Path("/etc").glob("java*")) if Path(one).exists()
    ]
    binds = [f"-v{one}:{one}:ro" for one in lent]
    path = Path(shutil.which(name)).resolve()
    done = attempt("run", "--rm", "-m256m", "--cpus=1", *binds, "small", path, *arguments)
    assert done.returncode == 0, done
    return done.stdout + done.stderr


@needs_cgroups
def test_the_jvm_sees_its_limits():
    output = run_host_program("java", "-Xlog:gc+init", "-XshowSettings:system", "-version")
    assert re.search(r"CPUs: \d+ total, 1 available", output), output
    assert "Memory: 256M" in output
    assert "Memory Limit: 256.00M" in output


@needs_cgroups
def test_node_sees_its_memory_limit():
    assert run_host_program("node", "-p", "process.constrainedMemory()") == f"{256 << 20}\n"


@on_x86
def test_calls_newer_than_a_seccomp_list_are_not_implemented(tmp_path):
    threads = """#include <pthread.h>
        static void* work(void* unused) { return unused; }
        int main() { pthread_t one; return pthread_create(&one, 0, work, 0); }"""
    load_image("threads", [program("threads", compile_program(tmp_path, threads, "-pthread"))])
    header = Path("/usr/include/x86_64-linux-gnu/asm/unistd_64.h").read_text()
    calls = re.findall(r"__NR_(\w+) (\d+)", header)
    old = [name for name, number in calls if int(number) < 335 and name != "acct"]
    rule = {"names": old, "action": "SCMP_ACT_ALLOW"}
    profile = tmp_path / "old.json"
    profile.write_text(json.dumps({"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [rule]}))
    clone3, acct = 435, 163
    script = f"/threads && probe call {clone3} && probe call {acct}"
    assert once("threads", script, f"--security-opt=seccomp={profile}") == "ENOSYS\nEPERM"


@pytest.mark.parametrize("user", ["root", pytest.param("app", marks=needs_many_ids)])
def test_a_job_reaches_the_log_and_the_variables_through_pid_1(user):
    job = "echo out >/proc/1/fd/1; echo err >/proc/1/fd/2; tr '\\0' '\\n' </proc/1/environ"
    assert {"out", "GIVEN=yes"} <= set(once("small", job, "-eGIVEN=yes", "-u", user).split())
    box = SandboxFactory.open(SandboxConfig("small", user=user)).run("box", check=True)
    output_of(box, job)
    eventually(lambda: (box.logs(stderr=False), box.logs(stdout=False)) == (b"out\n", b"err\n"))


@on_x86
def test_the_init_gives_nothing_else_away(store):
    start("box", "small")
    ptrace, attach, seize, process_vm_writev = 101, 16, 0x4206, 311
    attempts = [f"{ptrace} {attach} 1", f"{ptrace} {seize} 1", f"{process_vm_writev} 1"]
    assert (
        inside("box", "; ".join(f"probe call {one}" for one in attempts)).split() == ["EPERM"] * 3
    )
    assert inside("box", "stat -c %t:%T /proc/1/mem /proc/1/task/1/mem") == "1:3\n1:3"
    assert inside("box", "probe open /proc/1/exe w") != "ok"
    assert inside("box", "ls /proc/1/root/") == inside("box", "ls /")

    links = inside("box", "for one in /proc/1/fd/*; do readlink $one; done").split()
    kinds = sorted(link.split(":")[0] for link in links)
    assert kinds == ["/dev/null", "anon_inode", "pipe", "pipe", "socket"]
    shown = inside("box", "readlink /proc/1/exe; cat /proc/1/maps /proc/1/cmdline /proc/1/environ")
    assert not any(str(path) in shown for path in (BUILD, BUILD.resolve(), store))


@pytest.mark.parametrize("flag", ["--security-opt=seccomp=unconfined", "--cap-add=SYS_ADMIN"])
def test_the_init_stays_closed_where_it_could_be_taken_over(flag):
    script = "probe open /proc/1/environ r; probe open /proc/1/mem w"
    assert once("small", script, flag) == "EACCES\nEACCES"


@pytest.mark.parametrize(
    ("rules", "result"),
    [
        ([], "EACCES"),
        ([{"args": [{"index": 1, "value": 0, "op": "SCMP_CMP_EQ"}]}], "EACCES"),
        ([{}], "ok"),
    ],
)
def test_the_init_is_readable_only_if_a_profile_keeps_its_socket_safe(rules, result, tmp_path):
    denials = [{"names": ["pidfd_getfd"], "action": "SCMP_ACT_ERRNO", **rule} for rule in rules]
    profile = tmp_path / "profile.json"
    profile.write_text(json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": denials}))
    flag = f"--security-opt=seccomp={profile}"
    assert once("small", "probe open /proc/1/environ r", flag) == result


def test_an_entrypoint_that_must_be_pid_1():
    check = '#!/bin/sh\n[ $$ = 1 ] || exit 100\nexec "$@"\n'
    load_image("s6", [program("init", check)], Entrypoint=["/init"], Cmd=["echo", "up"])
    assert attempt("run", "--rm", "s6").returncode == 100
    assert hutch("run", "--rm", "--init=false", "s6") == "up"


def test_an_empty_entrypoint_is_none():
    load_image("reset", Entrypoint=[""], Cmd=["echo", "own"])
    assert hutch("run", "--rm", "reset") == "own"
    assert hutch("run", "--rm", "reset", "echo", "given") == "given"
    box = SandboxFactory.open(SandboxConfig("reset")).run("box", check=True)
    assert output_of(box, "echo open") == "open\n"


def test_an_entrypoint_that_refuses_the_default_command_is_shown():
    tool = "#!/bin/sh\nprintf 'unknown verb %s\\033[2J' $1 >&2\nexit 2\n"
    load_image("tool", [program("tool", tool)], Entrypoint=["/tool"])
    factory = SandboxFactory.open(SandboxConfig("tool"))
    box = factory.run("box", check=True)
    box.wait()
    cause = r"'/tool tail -f /dev/null' ended with status 2 .*'unknown verb tail\\x1b\[2J'"
    assert re.search(cause, box.exec(["true"]).communicate()[0])
    assert output_of(factory.run("open", entrypoint="", check=True), "echo open") == "open\n"


@pytest.mark.parametrize("flags", [[], ["--read-only"], ["--init=false"]])
def test_a_terminal_is_the_console(flags):
    assert once("small", "echo seen >/dev/console", "-t", *flags) == "seen"


def test_dockerenv_is_there_but_in_no_diff_or_commit(store):
    assert once("small", "ls /.dockerenv", "--read-only") == "/.dockerenv"
    start("box", "small")
    inside("box", "touch /own")
    assert hutch("diff", "box").split() == ["A", "/own"]
    hutch("commit", "--pause=false", "box", "committed")
    layers = store / "images/layers"
    assert list(layers.glob("*/own"))
    assert not list(layers.glob("*/.dockerenv"))


@needs_many_ids
@pytest.mark.parametrize(
    ("user", "ids"), [("app:", "1000 100 29"), (":50", "0 50"), (":video", "0 44"), (":", "0 0")]
)
def test_an_empty_user_or_group_is_as_in_docker(user, ids):
    load_image("half", User=user)
    script = "echo $(id -u) $(id -G)"
    assert once("half", script) == once("small", script, "-u", user) == ids


@needs_root
def test_the_large_ids_of_an_image_are_mapped():
    load_image(
        "large",
        [
            entry("data", tarfile.DIRTYPE, 0o700, 1000690000, gid=70000),
            file("data/file", "text", 0o600, 4294967294),
            file("etc/passwd", "root:x:0:0::/:/bin/sh\nbig:x:200000:300000::/:/bin/sh\n"),
        ],
        User="big",
    )
    assert once("large", "echo $(id -u):$(id -g)") == "200000:300000"
    script = "stat -c %u:%g /data /data/file; cat /data/file; rm -r /data"
    owners = "1000690000:70000\n4294967294:4294967294\ntext"
    assert once("large", script, "-u0") == owners

    script = "stat -c %u:%g /data/file; rm /data/file"
    assert once("large", script, "-u0", "-vfilled:/data") == "4294967294:4294967294"

    hutch("run", "--name=box", "large", "touch", "/tmp/made")
    hutch("commit", "box", "committed")
    assert once("committed", "stat -c %u:%g /tmp/made") == "200000:300000"


@needs_root
def test_the_large_ids_of_the_flags_are_mapped_to_spare_ones(tmp_path):
    os.chown(tmp_path, 123456789, 0)
    flags = ["-u123456789", "--group-add=99999", f"-v{tmp_path}:/work"]
    assert once("small", "touch /work/file; id -G", *flags) == "0 99999"
    assert (tmp_path / "file").stat().st_uid == 123456789
    hosts = [
        int(line.split()[1])
        for line in once("small", "cat /proc/self/uid_map", *flags).splitlines()
    ]
    assert len(hosts) == 3
    assert min(hosts) >= 0x70000000


@needs_root
def test_an_image_with_more_large_ids_than_fit_still_runs():
    files = [file(f"f{index}", owner=1_000_000_000 + index * 1000) for index in range(200)]
    load_image("many", files)
    assert once("many", "stat -c %u /f0 /f199") == "1000000000\n65534"


#: Prints "ok" or "no" for each of getuid32, unshare(CLONE_NEWUSER) and chmod 4755 of /work/f.
PROGRAM_32 = """
    static int call(int number, int b, int c, int d) {
        asm volatile("int $0x80" : "+a"(number) : "b"(b), "c"(c), "d"(d) : "memory");
        return number;
    }
    static void report(unsigned result) { call(4, 1, (int)(result > -4096u ? "no " : "ok "), 3); }
    void _start() {
        report(call(199, 0, 0, 0));
        report(call(310, 0x10000000, 0, 0));
        report(call(15, (int)"/work/f", 04755, 0));
        call(1, 0, 0, 0);
    }"""


@pytest.fixture
def program_32(tmp_path):
    old = compile_program(tmp_path, PROGRAM_32, "-m32", "-nostdlib", "-fno-pie")
    return [program("bin/old", old), program("bin/script", "#! /bin/old -x\n"), file("work/f")]


@on_x86
def test_a_32_bit_program_is_refused_with_the_cause(program_32):
    load_image("mixed", program_32)
    hutch("run", "-d", "--name=box", "mixed", "sleep", "3600")
    for command in (["run", "mixed", "old"], ["run", "mixed", "script"], ["exec", "box", "old"]):
        assert "'/bin/old': it is a 32-bit x86 program" in refusal(*command, status=126)


@on_x86
def test_32_bit_programs_can_be_allowed_under_the_same_list(program_32):
    load_image("i386", program_32, architecture="386")
    assert "32-bit" in refusal("run", "i386", "old", status=126)
    for flag in ("--platform=linux/386", "--security-opt=allow-32bit"):
        assert hutch("run", "--rm", flag, "i386", "old") == "ok no ok "


@on_x86
@needs_root
def test_a_32_bit_program_leaves_no_setuid_file_on_the_host(program_32, tmp_path):
    load_image("mixed", program_32)
    shared = tmp_path / "shared"
    shared.mkdir()
    (shared / "f").touch()
    flag = "--security-opt=allow-32bit"
    assert hutch("run", "--rm", flag, f"-v{shared}:/work", "mixed", "old") == "ok no no "
    assert hutch("run", "--rm", flag, f"-v{shared}:/other", "mixed", "old") == "ok no ok "
