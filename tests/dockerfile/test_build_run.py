"""RUN: its sandbox, mounts and errors. tests/network has its allow-lists, vaults and proxies."""

import os
import subprocess
from pathlib import Path

import pytest

import hutch as library
from building import MARK, MEET, Project, read_until, release, store_entries, wait_for
from harness import KERNEL, ROOTLESS, TIMEOUT, command_lines, needs_cgroups, needs_many_ids, run
from hutch_cli import hutch, once

pytestmark = pytest.mark.rootless
SECRET = "correct-horse-battery"


def files_with(text: str, store) -> str:
    return subprocess.run(
        ["grep", "-rlsF", "-D", "skip", text, store], capture_output=True, text=True, check=False
    ).stdout


@needs_many_ids
def test_a_command_has_its_user_directory_and_variables(project):
    built = project.build("""
        FROM base
        ENV A=env
        ARG B=arg
        USER app
        WORKDIR /home/app
        RUN echo $(id -u) $(id -G) $PWD $A $B $(hostname) >seen
    """)
    assert (
        built.sh("cat seen; stat -c %u:%g seen") == "1000 100 29 /home/app env arg build\n1000:100"
    )


def test_a_step_has_the_default_isolation(project):
    script = "grep -E '^(Cap|Seccomp:|NoNewPrivs)' /proc/self/status; wc -l </proc/self/uid_map"
    built = project.build(f"FROM base\nRUN ({script}) >/seen")
    assert built.sh("cat /seen") == once("base", script)


def test_an_image_needs_no_shell_or_other_program(project):
    built = project.build("""
        FROM scratch
        RUN --mount=from=base,source=/bin,target=/tools ["/tools/busybox", "touch", "/made"]
    """)
    assert built.top_layer() == ["made"]


def test_a_script_runs_by_its_first_line(project):
    built = project.build("""
        FROM base
        RUN <<END
        #!/bin/awk -f
        BEGIN { print 6 * 7 >"/answer" }
        END
    """)
    assert (built.sh("cat /answer"), built.top_layer()) == ("42", ["answer"])


def test_neither_a_volume_nor_an_entrypoint_nor_a_stray_process_gets_in_the_way(project):
    built = project.build("""
        FROM base
        VOLUME /data
        ENTRYPOINT ["false"]
        RUN mkdir -p /data; touch /data/kept; sleep 1d &
    """)
    assert built.top_layer() == ["data", "data/kept"]
    assert hutch("volume", "ls", "-q") == ""


def test_mounts_leave_no_trace(project):
    project.write("data/file", "bound\n")
    mounts = [
        "type=bind,source=data,target=/new/bind,rw",
        "type=cache,target=/new/deep/cache",
        "type=tmpfs,target=/tmp/fs,size=1m",
        "type=secret,id=key",
    ]
    script = """cat /new/bind/file /run/secrets/key >/seen; echo 10.0.0.1 name >>/etc/hosts; \
        echo changed >/new/bind/file; touch /new/deep/cache/f /tmp/fs/f; \
        ! head -c 2000000 /dev/zero >/tmp/fs/big"""
    flags = " ".join(f"--mount={mount}" for mount in mounts)
    secret = f"--secret=id=key,src={project.write('key', 'given')}"
    built = project.build(f"FROM base\nRUN {flags} set -e; {script}", secret)
    assert (built.sh("cat /seen"), built.top_layer()) == ("bound\ngiven", ["seen"])
    assert (project.path / "data/file").read_text() == "bound\n"
    assert store_entries("images/scratch") == []


def test_a_bind_is_read_only_and_can_show_a_stage(project):
    built = project.build("""
        FROM base AS other
        RUN mkdir /out; echo made >/out/file
        FROM base
        RUN --mount=from=other,source=/out,target=/in cp /in/file /copy && ! touch /in/new
    """)
    assert built.sh("cat /copy") == "made"


def test_a_cache_outlasts_the_build_and_is_found_by_its_id(project):
    def count(options: str) -> str:
        text = f"FROM base\nRUN --mount=type=cache,{options} cd /c* && echo >>n && wc -l <n >/n"
        return project.build(text, "--no-cache").sh("cat /n")

    assert [count("target=/c"), count("target=/c"), count("target=/c,id=other")] == ["1", "2", "1"]
    assert count("target=/cache,id=other,sharing=locked") == "2"
    assert "Read-only" in project.failure("FROM base\nRUN --mount=type=cache,target=/c,ro >/c/f")


@needs_many_ids
def test_a_new_cache_has_its_owner_mode_and_seed(project):
    built = project.build("""
        FROM base AS seed
        RUN mkdir /seed; echo seeded >/seed/file
        FROM base
        RUN --mount=type=cache,target=/a,uid=1000,gid=100,mode=0700 \
            --mount=type=cache,target=/b,from=seed,source=/seed \
            (stat -c %u:%g:%a /a; cat /b/file) >/seen
    """)
    assert built.sh("cat /seen") == "1000:100:700\nseeded"


def test_a_cache_in_use_is_waited_for_if_locked_and_replaced_if_private(project):
    def using(sharing: str, script: str) -> str:
        return f"FROM base\nRUN {MEET},sharing={sharing} {script}"

    holding = f"touch /meet/held; echo begun; {wait_for('/meet/go')}; rm /meet/held"
    with project.start(using("locked", holding)) as holder:
        read_until(holder, "begun")
        with project.start(using("locked", "test -e /meet/go -a ! -e /meet/held")) as waiter:
            assert any("RUN" in line for line in waiter.stderr)
            project.build(using("private", "test ! -e /meet/held"))
            release("go")
            assert holder.wait(TIMEOUT) == waiter.wait(TIMEOUT) == 0


def test_a_secret_is_in_no_file_of_the_store_no_log_and_no_key(project, store, monkeypatch):
    text = f"""
        FROM base
        RUN --mount=type=secret,id=key --mount=type=secret,id=key,env=KEY {MEET} \
            echo "<$(cat /run/secrets/key)> <$KEY>"; \
            echo ${{#KEY}} >/length; {wait_for("/meet/go")}
    """
    monkeypatch.setenv("GIVEN", SECRET)
    with project.start(text, "--secret=id=key,env=GIVEN", "-t", "app") as build:
        read_until(build, r"<\*\*\*> <\*\*\*>")
        assert files_with(SECRET, store) == ""
        assert not any(SECRET.encode() in line for line in command_lines())
        release("go")
        assert build.wait(TIMEOUT) == 0
    assert once("app", "cat /length") == str(len(SECRET))
    assert files_with(SECRET, store) == ""
    monkeypatch.setenv("GIVEN", "rotated")
    assert project.build(text, "--secret=id=key,env=GIVEN").taken == []


@pytest.fixture
def runtime_directory(tmp_path, monkeypatch):
    """A tmpfs that is ours alone."""
    if ROOTLESS:
        yield Path(os.environ["XDG_RUNTIME_DIR"])
        return
    if KERNEL < (6, 3):
        pytest.skip("a tmpfs has no id-mapped mounts")
    directory = tmp_path / "runtime"
    directory.mkdir()
    run("mount", "-t", "tmpfs", "-o", "mode=700,size=1m", "tmpfs", directory)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(directory))
    yield directory
    run("umount", directory)


def describe_secret(project: Project) -> list[str]:
    """Its device, the number of its names, and its content."""
    script = "(stat -c '%d %h' /key; cat /key) >/seen"
    given = f"--secret=id=key,src={project.write('key', SECRET)}"
    built = project.build(f"FROM base\nRUN --mount=type=secret,target=/key {script}", given)
    return built.sh("cat /seen").split()


def test_a_secret_is_in_memory_and_has_no_name(project, runtime_directory):
    left_by_a_kill = runtime_directory / "hutch-secrets/abandoned"
    left_by_a_kill.mkdir(parents=True)
    assert describe_secret(project) == [str(runtime_directory.stat().st_dev), "0", SECRET]
    assert list(left_by_a_kill.parent.iterdir()) == []


def test_a_secret_avoids_a_directory_that_others_can_change(project, runtime_directory):
    runtime_directory.chmod(0o1777)
    try:
        device, names, content = describe_secret(project)
    finally:
        runtime_directory.chmod(0o700)
    assert (names, content) == ("0", SECRET)
    assert int(device) in {
        Path(place).stat().st_dev for place in (os.environ["HUTCH_ROOT"], "/run")
    }


@needs_many_ids
def test_a_secret_has_its_owner_and_mode_and_may_be_missing(project):
    built = project.build(
        """
        FROM base
        RUN --mount=type=secret,id=key --mount=type=secret,id=absent \
            --mount=type=secret,id=key,target=/own,uid=1000,gid=100,mode=0440 \
            stat -c %n:%u:%g:%a /run/secrets/* /own >/seen && ! touch /own
        """,
        f"--secret=id=key,src={project.write('key', SECRET)}",
    )
    assert built.sh("cat /seen").split() == ["/run/secrets/key:0:0:400", "/own:1000:100:440"]
    problem = project.failure("FROM base\nRUN --mount=type=secret,id=absent,required true")
    assert "the secret 'absent' is required; pass it with --secret" in problem


def test_a_proxy_is_in_no_file_of_the_store_and_no_key(project, store, monkeypatch):
    text = f'FROM base\nRUN echo "$http_proxy|$HTTP_PROXY|$https_proxy"; {MARK} >/mark'
    monkeypatch.setenv("http_proxy", "http://user:opensesame@hosts-proxy.test:3128")
    given = "--build-arg=https_proxy=http://user:opensesame@given-proxy.test:1"
    built = project.build(text, given)
    hosts = "http://hosts-proxy.test:3128"
    assert f"   {hosts}|{hosts}|http://given-proxy.test:1\n" in built.log
    assert files_with("opensesame", store) == files_with("-proxy.test", store) == ""
    monkeypatch.delenv("http_proxy")
    assert project.build(text).id == built.id


def test_a_proxy_on_loopback_leaves_the_steps_own_no_proxy(project, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:3128")
    built = project.build("""
        FROM base
        ENV no_proxy=own.test
        RUN echo "<$http_proxy|$no_proxy|$NO_PROXY>"
    """)
    assert "<http://host.hutch.internal:3128|own.test|>" in built.log


def test_a_declared_proxy_reaches_the_step_but_not_the_history(project, store):
    text = 'FROM base\nARG HTTP_PROXY A=1\nRUN echo "<$HTTP_PROXY>"'
    proxy = "http://user:opensesame@proxy.test:1"
    built = project.build(text, f"--build-arg=HTTP_PROXY={proxy}")
    assert f"<{proxy}>" in built.log
    history = hutch("history", "--no-trunc", built.id)
    assert "ARG HTTP_PROXY A=1" in history
    assert "RUN |1 A=1 /bin/sh" in history
    assert files_with("opensesame", store) == files_with("proxy.test", store) == ""


def test_what_a_step_renames_or_replaces_survives_a_save(project, tmp_path):
    built = project.build("""
        FROM base
        RUN mkdir -p /old/deep /gone/deep /kept; echo 1 >/old/deep/f; touch /file /kept/a
        RUN mv /old /new; rm -r /gone /file /kept; mkdir /file /kept; touch /gone /kept/b
    """)
    script = "cat /new/deep/f; ls -dF /old /gone /file /kept/* 2>/dev/null || true"
    assert built.sh(script).split() == ["1", "/file/", "/gone", "/kept/b"]
    hutch("save", "-o", tmp_path / "saved.tar", built.id)
    hutch("rmi", built.id)
    hutch("builder", "prune", "-f")
    hutch("load", "-i", tmp_path / "saved.tar")
    assert built.sh(script).split() == ["1", "/file/", "/gone", "/kept/b"]


def test_the_network_is_the_builds_unless_the_step_has_none(project):
    def interfaces(option: str, *flags: str) -> list[str]:
        built = project.build(f"FROM base\nRUN {option} ls /sys/class/net >/seen", *flags)
        return built.sh("cat /seen").split()

    assert "eth0" in interfaces("")
    assert "eth0" not in interfaces("--network=none", "--allow-host=site.test")
    assert "eth0" not in interfaces("--network=default", "--network=none")


def test_the_hosts_network_needs_the_callers_consent(project):
    text = "FROM base\nRUN true\nRUN --network=host readlink /proc/self/ns/net >/seen"
    problem = project.failure(text)
    assert "Dockerfile:3: RUN --network=host" in problem
    assert "build with --network host" in problem
    assert store_entries("images/steps") == []
    own = Path("/proc/self/ns/net").readlink()
    assert project.build(text, "--network=host").sh("cat /seen") == str(own)


def test_hosts_names_and_sizes_apply_to_a_step(project):
    script = "grep -c db.test /etc/hosts; ulimit -n; df -k /dev/shm | awk 'END {print $2}'"
    flags = ["--add-host=db.test=10.1.2.3", "--ulimit=nofile=99", "--shm-size=1m"]
    built = project.build(f"FROM base\nRUN ({script}) >/seen", *flags)
    assert built.sh("cat /seen").split() == ["1", "99", "1024"]


@needs_cgroups
def test_a_limit_applies_to_a_step(project):
    script = "cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max >/seen || true"
    assert project.build(f"FROM base\nRUN {script}", "--pids-limit=77").sh("cat /seen") == "77"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("privileged", True),
        ("mounts", ["/tmp:/tmp"]),
        ("environment", {"A": "1"}),
        ("cap_add", ["SYS_ADMIN"]),
        ("read_only", True),
        ("network", "shared"),
        ("userns", "keep-id"),
    ],
)
def test_a_setting_that_a_build_cannot_honour_is_refused_by_name(project, name, value):
    config = library.SandboxConfig(**{name: value})
    with pytest.raises(library.Error, match=name):
        library.build_dockerfile(project.path, dockerfile_text="FROM base", config=config)


def test_a_failure_gives_the_line_the_status_and_the_last_output_escaped(project):
    command = r"seq 100; printf 'no\033[2J'; exit 3"
    problem = project.failure(f"FROM base\n\nRUN {command}", "-q", "-t", "app")
    assert f"Dockerfile:3: RUN {command}: it failed with status 3\n  72\n" in problem
    assert problem.endswith("\n  100\n  no\\x1b[2J\n")
    assert store_entries("sandboxes") == []
    assert "app" not in hutch("images")


def test_a_missing_program_or_user_is_named(project):
    assert "Dockerfile:2: " in (problem := project.failure('FROM base\nRUN ["absent"]'))
    assert "cannot run 'absent'" in problem
    assert "'nobody-here'" in project.failure("FROM base\nUSER nobody-here\nRUN true")
    assert store_entries("sandboxes") == []


def test_an_image_of_a_dockerfile_is_not_trusted_with_hutchs_labels(project):
    def opens_its_index(image: str) -> bool:
        box = hutch("create", "--allow-package-managers", image, "true")
        return "chosen.test:443" in hutch("inspect", box)

    script = r"printf '#!/bin/sh\necho https://chosen.test' >/bin/apt-get; chmod +x /bin/apt-get"
    library.build_image(library.SandboxConfig("hutch:busybox", setup_script=script), "trusted")
    assert opens_its_index("trusted")
    assert not opens_its_index(project.build("FROM trusted\nRUN true").id)
