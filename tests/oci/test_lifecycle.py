"""The verbs, as engines and people use them."""

import json
import os
import select
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import TIMEOUT, eventually, is_sanitized, run
from oci import HUTCH_OCI, Runtime, cgroup_directories, needs_root


def test_create_stops_short_of_the_program_and_start_runs_it(oci, bundle, scratch):
    bundle.script("touch /tmp/ran; exec sleep 3600").config["annotations"] = {"a.b": "c", "e": ""}
    pid = oci.create(bundle, "box", "--pid-file", scratch / "pid")
    assert (scratch / "pid").read_text() == str(pid)
    wanted = {"ociVersion": "1.3.0", "id": "box", "status": "created", "pid": pid}
    wanted |= {"bundle": str(bundle.path), "annotations": {"a.b": "c", "e": ""}}
    assert oci.state().items() >= wanted.items()
    assert b"create" in Path(f"/proc/{pid}/cmdline").read_bytes()
    assert not (bundle.rootfs / "tmp/ran").exists()

    oci("start", "box")
    assert oci.state()["status"] == "running"
    eventually((bundle.rootfs / "tmp/ran").exists)
    oci("kill", "box", "KILL")
    oci.await_stop()
    assert oci.state()["pid"] == 0


def test_the_process_passes_to_the_callers_reaper(oci, bundle):
    reaper = f"""
import ctypes, os, subprocess
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
for words in (["create", "--bundle", {str(bundle.script("exit 42").save())!r}], ["start"]):
    subprocess.run({oci.command!r} + words + ["box"], check=True)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run("/usr/bin/python3", "-c", reaper) == "42\n"


def test_later_changes_to_the_config_have_no_effect(oci, bundle):
    bundle.process["env"].append("WHEN=before")
    oci.create(bundle)
    (bundle.path / "config.json").write_text("nonsense")
    oci("start", "box")
    assert oci.shell("echo $WHEN") == "before\n"


@pytest.mark.parametrize("verb", ["create", "start", "state", "kill", "delete"])
def test_a_verb_needs_an_id(oci, verb):
    assert f"usage: hutch-oci {verb}" in oci.refusal(verb)


@pytest.mark.parametrize("verb", ["start", "state", "kill", "delete", "pause", "ps", "update"])
def test_a_verb_needs_a_container_that_exists(oci, verb):
    assert "does not exist" in oci.refusal(verb, "missing")


def test_an_id_is_unique_and_valid_and_can_be_used_again(oci, bundle):
    pid = oci.create(bundle)
    assert "already exists" in oci.refusal("create", "-b", bundle.path, "box")
    assert oci.state()["pid"] == pid
    for name in ("..", "a/b", "a b", ""):
        assert "must be made of" in oci.refusal("create", "-b", bundle.path, name)
    assert "config.json" in oci.refusal("create", "-b", bundle.rootfs, "other")
    oci("delete", "box")
    assert oci.create(bundle) != pid


def test_a_verb_in_the_wrong_state_has_no_effect(oci, bundle):
    pid = oci.start(bundle)
    for verb in ("start", "delete", "resume"):
        assert "it is running" in oci.refusal(verb, "box")
    assert (oci.state()["status"], oci.state()["pid"]) == ("running", pid)
    oci("kill", "box", "9")
    oci.await_stop()
    for words in (["start", "box"], ["kill", "box"], ["pause", "box"], ["exec", "box", "true"]):
        assert "container not running" in oci.refusal(*words)


def test_a_container_without_a_process_cannot_start(oci, bundle):
    del bundle.config["process"]
    oci.create(bundle)
    assert "has no process" in oci.refusal("start", "box")
    assert oci.state()["status"] == "created"


@pytest.mark.parametrize("name", ["USR1", "SIGUSR1", str(signal.SIGUSR1.value)])
def test_kill_sends_the_signal(oci, bundle, name):
    oci.start(bundle.script("trap 'touch /tmp/got; exit' USR1; touch /tmp/set; sleep 3600 & wait"))
    eventually((bundle.rootfs / "tmp/set").exists)
    oci("kill", "box", "0")
    oci("kill", "box", name)
    oci.await_stop()
    assert (bundle.rootfs / "tmp/got").exists()


@needs_root
def test_kill_all_and_delete_reach_what_outlives_the_first_process(oci, bundle):
    bundle.namespace("pid", None)
    for ending in (["kill", "--all", "box", "TERM"], ["delete", "box"]):
        oci.start(bundle.script("sleep 3600 &"))
        oci.await_stop()
        (survivor,) = json.loads(oci("ps", "--format", "json", "box"))
        pidfd = os.pidfd_open(survivor)
        oci(*ending)
        assert select.select([pidfd], [], [], TIMEOUT)[0]
        os.close(pidfd)
        oci("delete", "--force", "box")


def test_delete_removes_what_create_made_and_nothing_else(oci, bundle, scratch):
    (scratch / "volume").mkdir()
    (scratch / "volume/file").write_text("kept")
    bundle.mount("/mnt", "bind", scratch / "volume", "rbind")
    before = cgroup_directories(), Path("/proc/self/mountinfo").read_text()
    oci.start(bundle)
    oci("delete", "--force", "box")
    assert (cgroup_directories(), Path("/proc/self/mountinfo").read_text()) == before
    assert list(oci.root.iterdir()) == []
    assert (scratch / "volume/file").read_text() == "kept"


def test_delete_leaves_a_directory_that_is_no_container(oci):
    (oci.root / "mine").mkdir(parents=True)
    (oci.root / "mine/notes").write_text("kept")
    oci.refusal("delete", "--force", "mine")
    assert (oci.root / "mine/notes").read_text() == "kept"


def test_delete_clears_up_after_a_create_that_was_killed(oci, bundle):
    before = cgroup_directories()
    bundle.config["hooks"] = {
        "prestart": [{"path": "/bin/sh", "args": ["sh", "-c", "kill -9 $PPID"]}]
    }
    assert oci.attempt("create", "-b", bundle.save(), "box").returncode == -signal.SIGKILL
    assert oci.state()["status"] == "stopped"
    oci("delete", "box")
    assert cgroup_directories() == before


def test_delete_clears_up_after_a_create_that_was_killed_as_it_wrote_its_state(oci):
    (oci.root / "box").mkdir(parents=True)
    for name in ("config.json", ".state.json.0123abcd"):
        (oci.root / "box" / name).touch()
    oci("delete", "--force", "box")
    assert not (oci.root / "box").exists()


def test_run_passes_on_streams_and_status_and_leaves_nothing(oci, bundle):
    before = cgroup_directories()
    bundle.script("cat; echo problem >&2; exit 7")
    done = oci.attempt("run", "-b", bundle.save(), "box", input="typed")
    assert (done.returncode, done.stdout, done.stderr) == (7, "typed", "problem\n")
    assert (oci("list", "-q"), cgroup_directories()) == ("", before)
    oci.attempt("run", "--keep", "-b", bundle.path, "box")
    assert oci.state()["status"] == "stopped"


def test_run_passes_on_signals(oci, bundle):
    bundle.script("trap 'exit 3' TERM; echo set; sleep 3600 & wait")
    with subprocess.Popen(
        [*oci.command, "run", "-b", bundle.save(), "box"], stdout=subprocess.PIPE
    ) as child:
        assert child.stdout.readline() == b"set\n"
        child.terminate()
        assert child.wait(TIMEOUT) == 3


def test_run_can_detach_and_list_shows_it(oci, bundle):
    oci("run", "--detach", "--no-pivot", "-b", bundle.save(), "box")
    state = oci.state()
    assert json.loads(oci("list", "--format=json")) == [state]
    assert oci("list").splitlines()[1].split()[:3] == ["box", str(state["pid"]), "running"]


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("missing", "executable file not found"),
        ("/no/such", "executable file not found"),
        ("/etc/passwd", "permission denied"),
    ],
)
def test_a_program_that_cannot_run_is_told_in_the_words_of_engines(
    oci, bundle, scratch, program, words
):
    bundle.process["args"] = [program]
    oci.command += ["--log", str(scratch / "log"), "--log-format", "json"]
    assert words in oci.refuses(bundle)
    entry = json.loads((scratch / "log").read_text().splitlines()[-1])
    assert entry["level"] == "error"
    assert words in entry["msg"]


def test_start_reports_an_exec_that_fails(oci, bundle):
    (bundle.rootfs / "bin/broken").write_text("#!/no/interpreter\n")
    (bundle.rootfs / "bin/broken").chmod(0o755)
    bundle.process["args"] = ["broken"]
    oci.create(bundle)
    assert "No such file" in oci.refusal("start", "box")
    assert oci.state()["status"] == "stopped"


def test_the_terminal_goes_to_the_console_socket(oci, bundle, scratch):
    bundle.script("stty size; stat -c %t:%T /dev/console; tty; echo own >/dev/tty; read line")
    bundle.process.update(terminal=True, consoleSize={"height": 31, "width": 97})
    assert "--console-socket" in oci.refuses(bundle)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(scratch / "console"))
        server.listen()
        oci.create(bundle, "box", "--console-socket", scratch / "console")
        with server.accept()[0] as connection:
            (master,) = socket.recv_fds(connection, 4096, 1)[1]
    oci("start", "box")
    with os.fdopen(master, "rb") as terminal:
        assert [terminal.readline().strip() for _ in range(4)] == [
            b"31 97",
            b"88:0",
            b"/dev/pts/0",
            b"own",
        ]


def test_the_console_size_means_nothing_without_a_terminal(oci, bundle):
    bundle.process["consoleSize"] = {"height": -1}
    assert (
        oci.run(bundle.script("tty; ls /dev/console 2>&1 >/dev/null | wc -l")) == "not a tty\n1\n"
    )


def test_in_the_foreground_the_terminal_is_relayed(oci, bundle):
    bundle.script("read line; echo got $line; tty").process["terminal"] = True
    assert oci.run(bundle, input="hello\n").split("\n")[-3:] == ["got hello", "/dev/pts/0", ""]
    bundle.process.update(terminal=False, args=["sleep", "3600"])
    oci.start(bundle)
    assert oci.shell("tty", "--tty").endswith("/dev/pts/0\n")


def test_only_the_preserved_descriptors_are_inherited(oci, bundle, scratch):
    (scratch / "three").write_text("third\n")
    script = "cat <&3; ls /proc/$$/fd; true"
    oci.start(bundle)
    for words in (
        ["run", "--preserve-fds=1", "-b", bundle.script(script).save(), "once"],
        ["exec", "--preserve-fds=1", "box", "sh", "-c", script],
    ):
        shell = ["sh", "-c", 'exec "$@" 3<"$0" 4</', scratch / "three"]
        assert run(*shell, *oci.command, *words).split() == ["third", "0", "1", "2", "3"]


def test_the_debug_log_never_reaches_the_container(oci, bundle, scratch):
    script = "ls /proc/$$/fd; echo own >&2"
    oci.start(bundle)
    # The shell is the runtime's parent, and passes the log on as one of Hutch's programs would.
    shell = ["sh", "-c", 'HUTCH_DEBUG_FD=3:$$ "$@" 2>&1 3>"$0"; true', scratch / "log"]
    for words in (
        ["run", "-b", bundle.script(script).save(), "once"],
        ["exec", "box", "sh", "-c", script],
    ):
        assert run(*shell, *oci.command, *words).split() == ["0", "1", "2", "own"]
        log = (scratch / "log").read_text()
        assert "the container's namespaces" in log
        assert "executed its program" in log


def test_sockets_from_systemd_are_passed_on(oci, bundle):
    bundle.script("echo $LISTEN_PID $LISTEN_FDS; readlink /proc/1/fd/3")
    shell = ["sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3</dev/zero', "sh"]
    assert run(*shell, *oci.command, "run", "-b", bundle.save(), "once") == "1 1\n/dev/zero\n"


def test_the_program_may_be_the_runtime_itself(oci, bundle):
    if is_sanitized():
        pytest.skip("a sanitized program needs shared libraries that the bundle lacks")
    bundle.process["args"] = ["/proc/self/exe", "events", "--help"]
    assert "Usage: hutch-oci events" in oci.run(bundle)


@needs_root
def test_a_waiting_process_runs_from_a_file_that_cannot_be_written(oci, bundle):
    assert os.statvfs(f"/proc/{oci.create(bundle)}/exe").f_flag & os.ST_RDONLY


def test_the_working_directory_cannot_be_a_descriptor(oci, bundle):
    for number in range(3, 12):
        bundle.process["cwd"] = f"/proc/self/fd/{number}"
        assert "the working directory" in oci.refuses(bundle)


def test_exec_joins_the_container_under_its_restrictions(oci, bundle):
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW"}
    oci.start(bundle)
    look = """cd /proc/{}; for n in ns/*; do readlink $n; done
        cat cgroup limits; grep -E '^(Cap|NoNew|Seccomp)' status"""
    assert oci.shell(look.format("$$")) == oci.shell(look.format(1))
    assert oci.attempt("exec", "box", "sh", "-c", "exit 9").returncode == 9
    assert oci.attempt("exec", "box", "sh", "-c", "kill -TERM $$").returncode == 143
    assert oci.attempt("exec", "box", "missing").returncode == 255


@needs_root
def test_exec_takes_flags_or_a_process_file(oci, bundle, scratch):
    oci.start(bundle)
    flags = ["--user", "1000:7", "-g", "8", "--cwd", "/tmp", "-e", "TERM=a=b"]
    assert (
        oci.shell("id -u; id -G; pwd; echo $TERM $HOME", *flags)
        == "1000\n7 8\n/tmp\na=b /home/app\n"
    )
    assert "20000421" in oci.shell("grep CapEff /proc/self/status", "--cap", "CAP_CHOWN")

    process = {
        "args": ["/bin/sleep", "3600"],
        "cwd": "/",
        "user": {"uid": 5},
        "execCPUAffinity": {"final": "0"},
    }
    (scratch / "process").write_text(json.dumps(process))
    oci("exec", "--process", scratch / "process", "--detach", "--pid-file", scratch / "pid", "box")
    pid = int((scratch / "pid").read_text())
    assert "Uid:\t5\t" in Path(f"/proc/{pid}/status").read_text()
    assert os.sched_getaffinity(pid) == {0}
    assert set(json.loads(oci("ps", "-f", "json", "box"))) == {pid, oci.state()["pid"]}
    assert [line.endswith("sleep 3600") for line in oci("ps", "box").splitlines()] == [
        False,
        True,
        True,
    ]


@needs_root
def test_a_process_file_inherits_the_user_and_the_affinity(oci, bundle, scratch):
    bundle.process.update(user={"uid": 1000, "gid": 7}, execCPUAffinity={"final": "0"})
    oci.start(bundle)
    script = "/bin/id -u; /bin/grep Cpus_allowed_list /proc/self/status"
    (scratch / "process").write_text(json.dumps({"args": ["sh", "-c", script], "cwd": "/"}))
    assert oci("exec", "-p", scratch / "process", "box") == "1000\nCpus_allowed_list:\t0\n"


@needs_root
def test_the_session_keyring_is_new_unless_the_caller_says_otherwise(oci, bundle):
    bundle.linux["maskedPaths"] = []
    bundle.script("grep -c 'keyring *callers' /proc/keys || true").process["user"] = {"uid": 1000}
    # Another user sees the caller's keyring only by possessing it.
    join = f"""
import ctypes, os, platform, sys
keyctl = {{"x86_64": 250, "aarch64": 219}}[platform.machine()]
assert ctypes.CDLL(None).syscall(keyctl, 1, b"callers{os.getpid()}") > 0
os.execv(sys.argv[1], sys.argv[1:])
"""
    command = ["/usr/bin/python3", "-c", join, *oci.command, "run", "-b", bundle.save(), "once"]
    assert (run(*command), run(*command, "--no-new-keyring")) == ("0\n", "1\n")


def test_spec_overwrites_nothing(bundle, scratch):
    before = (bundle.path / "config.json").read_text()
    assert "File exists" in Runtime(HUTCH_OCI, scratch / "state").refusal("spec", "-b", bundle.path)
    assert (bundle.path / "config.json").read_text() == before


def test_the_command_line_refuses_what_it_does_not_know(oci):
    assert "no command 'checkpoint'" in oci.refusal("checkpoint", "box")
    assert "no flag 'colour'" in oci.refusal("list", "--colour")
    assert "needs a value" in oci.refusal("list", "--format")
    assert "table or json" in oci.refusal("list", "--format", "yaml")
    assert oci("--systemd-cgroup=false", "-debug", "list", "-q") == ""
