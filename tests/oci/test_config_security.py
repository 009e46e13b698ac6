"""A config's seccomp and AppArmor profiles, seen from inside."""

import json
import os
import platform
import select
import socket
import subprocess

import pytest

from harness import TIMEOUT, require_program, run
from oci import IN_GUEST, needs_root

pytestmark = needs_root

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it has x86-64's numbers")


def skip_without_32_bit_calls(bundle):
    getpid = [bundle.rootfs / "bin/probe", "call-i386", "20", "0"]
    if subprocess.run(getpid, check=False).returncode != 0:
        pytest.skip("this kernel runs no 32-bit calls")


@on_x86
def test_seccomp_covers_the_listed_architectures_only(oci, bundle):
    rule = {"names": ["getpgid"], "action": "SCMP_ACT_ERRNO", "errnoRet": 33}
    bundle.script("probe call 121; probe call-i386 132 0; probe call-i386 20 0")
    skip_without_32_bit_calls(bundle)
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
    assert oci.run(bundle).split() == ["EDOM", "ENOSYS", "ENOSYS"]
    bundle.linux["seccomp"]["architectures"] = ["SCMP_ARCH_X86"]
    assert oci.run(bundle).split() == ["EDOM", "EDOM", "ok"]


@on_x86
def test_a_rule_for_a_socket_call_covers_socketcall_too(oci, bundle):
    skip_without_32_bit_calls(bundle)
    rule = {"names": ["socket"], "action": "SCMP_ACT_ERRNO"}
    bundle.linux["seccomp"] = {
        "defaultAction": "SCMP_ACT_ALLOW",
        "architectures": ["SCMP_ARCH_X86"],
        "syscalls": [
            rule | {"errnoRet": errno, "args": [{"index": 0, "op": "SCMP_CMP_EQ", "value": family}]}
            for family, errno in ((16, 33), (17, 34))
        ],
    }
    # socket for three families, then socketcall for socket and for bind.
    calls = ["359 16", "359 17", "359 9999", "102 1", "102 2"]
    seen = oci.run(bundle.script(";".join(f"probe call-i386 {call}" for call in calls))).split()
    by_rule = [error if error in {"EDOM", "ERANGE"} else "" for error in seen]
    assert by_rule == ["EDOM", "ERANGE", "", "EDOM", ""]


@pytest.mark.parametrize("no_new_privileges", [False, True])
def test_a_seccomp_profile_need_allow_none_of_the_runtimes_calls(oci, bundle, no_new_privileges):
    names = ["accept4", "capset", "dup3", "recvmsg", "sendmsg", "setgroups", "setresuid", "setsid"]
    rule = {"names": names, "action": "SCMP_ACT_KILL_PROCESS"}
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
    bundle.process["noNewPrivileges"] = no_new_privileges
    oci.start(bundle)
    assert oci.shell("grep -E '^(CapPrm|Seccomp):' /proc/1/status").split()[1::2] == [
        "0000000020000420",
        "2",
    ]


def test_a_seccomp_agent_gets_the_listener_and_the_state(oci, bundle, scratch):
    bundle.script("mkdir /tmp/a 2>/tmp/error").linux["seccomp"] = {
        "defaultAction": "SCMP_ACT_ALLOW",
        "listenerPath": str(scratch / "agent"),
        "listenerMetadata": "for you",
        "syscalls": [{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_NOTIFY"}],
    }
    assert "linux.seccomp.listenerPath: cannot connect" in oci.refusal(
        "run", "-b", bundle.save(), "once"
    )
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as agent:
        agent.bind(str(scratch / "agent"))
        agent.listen()
        pid = oci.start(bundle)
        with agent.accept()[0] as connection:
            text, (listener,), _, _ = socket.recv_fds(connection, 65536, 4)
            assert connection.recv(1) == b""
    message = json.loads(text)
    assert (message["fds"], message["pid"], message["metadata"]) == (["seccompFd"], pid, "for you")
    assert message["state"]["id"] == "box"
    assert select.select([listener], [], [], TIMEOUT)[0]
    assert oci.state()["status"] == "running"
    os.close(listener)  # Which the kernel takes for the answer ENOSYS.
    oci.await_stop()
    assert "not implemented" in (bundle.rootfs / "tmp/error").read_text()


@pytest.mark.skipif(
    not IN_GUEST, reason="it loads a profile into the kernel, so it runs in the guest"
)
def test_an_apparmor_profile_binds_every_process(oci, bundle):
    require_program("apparmor_parser")
    bundle.process["apparmorProfile"] = "hutch-test"
    assert "load that AppArmor profile" in oci.refuses(bundle)
    run("mount", "-t", "securityfs", "securityfs", "/sys/kernel/security")
    profile = "profile hutch-test flags=(attach_disconnected) { file, signal, deny /etc/passwd r, }"
    run("apparmor_parser", "--replace", "--skip-cache", input=profile)
    oci.start(bundle)
    assert (
        oci.shell("cat /proc/1/attr/current; probe open /etc/passwd r")
        == "hutch-test (enforce)\nEACCES\n"
    )
