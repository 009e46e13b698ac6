"""The verbs and flags that scripts for Docker use, and the refusal of those that Hutch lacks."""

import json
import os
import re
import tarfile
from datetime import datetime

import pytest

import hutch as library
from command import IMAGE, hutch, inspect, refusal, start
from crafted import tar_of
from harness import ROOTLESS, TIMEOUT, eventually, needs_many_ids, require_program, run
from hutch_cli import attempt

pytestmark = pytest.mark.rootless


def session(name):
    return library.SandboxFactory.open(library.SandboxConfig("hutch", "busybox")).get(name)


def test_the_families_have_dockers_names_and_aliases():
    container_id = hutch(f"container run -d --name box {IMAGE} sleep 3600")
    for listing in ("ls", "list", "ps"):
        assert hutch(f"container {listing} -q --no-trunc") == container_id
    assert hutch("container exec box echo hi") == "hi"
    hutch("container remove -f box")
    hutch(f"image tag {IMAGE} other")
    assert hutch("image list --format {{.Repository}} other") == "other"
    assert hutch("image rmi other") == "Untagged: other:latest"
    assert "unknown command 'ps'" in refusal("image ps")
    completions = hutch("completion --candidates -- container ps --fo")
    assert completions.startswith("--format\t")
    assert hutch("completion --candidates -- image inspect hu") == IMAGE


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("strat box", "unknown command 'strat' (did you mean 'start'?)"),
        ("system purne", "(did you mean 'prune'?); see 'hutch system --help'"),
        ("xyzzy", "unknown command 'xyzzy'; see"),
        ("run --volme a:/b img", "unknown flag '--volme' (did you mean '--volume'?)"),
        ("ps --fromat=x", "(did you mean '--format'?)"),
        ("run --gpus all img", "--gpus is not supported: grant the devices with --device"),
        ("container create --log-driver=syslog img", "--log-driver=syslog is not supported"),
        ("run --oom-kill-disable img", "--oom-kill-disable is not supported"),
        ("run --disable-content-trust=false img", "--disable-content-trust=false is not supported"),
        ("exec --privileged box true", "use 'run --privileged'"),
        ("rm -fl box", "-l is not supported"),
        ("-H tcp://x ps", "there is no daemon"),
        ("search img", "the command 'search' is not supported"),
        ("build --ssh default .", "--ssh is not supported"),
        ("ps --gpus all", "unknown flag '--gpus'"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(line, message, store):
    assert message in refusal(line)
    assert not any(store.iterdir())


def test_flags_that_only_ask_for_the_default_are_accepted():
    flags = "--log-driver json-file --oom-kill-disable=false --disable-content-trust --runtime=runc"
    assert hutch(f"-l error run --rm -q {flags} {IMAGE} echo --gpus all") == "--gpus all"


@pytest.mark.parametrize(
    "verb",
    [
        *("run", "create", "exec", "ps", "start", "stop", "restart", "kill", "rm", "update", "cp"),
        *("commit", "stats", "inspect", "export", "logs", "attach", "events", "info", "version"),
        *("images", "rmi", "pull", "load", "save", "import", "history", "login", "system df"),
        *("system prune", "image prune", "image inspect", "container prune", "container inspect"),
        "build",
    ],
)
def test_every_flag_of_dockers_reference_is_known(verb, tmp_path):
    require_program("docker")
    no_daemon = {"DOCKER_HOST": f"unix://{tmp_path}/none", "DOCKER_CONFIG": str(tmp_path)}
    reference = run("docker", *verb.split(), "--help", env={**os.environ, **no_daemon})
    rows = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)( \w)?", reference, re.MULTILINE)
    assert rows
    for short, long, takes_value in rows:
        for name in filter(None, (short, long)):
            # The last flag stops the verb before it does anything.
            words = [*verb.split(), name, *(["1"] if takes_value else []), "--the-end"]
            assert f"unknown flag '{name}'" not in attempt(*words).stderr


def test_cidfile_is_new_and_goes_with_a_failure(tmp_path):
    file = tmp_path / "id"
    assert hutch(f"create --cidfile {file} {IMAGE} true") == file.read_text()
    assert "exists" in refusal(f"run --cidfile {file} {IMAGE} true")
    assert hutch("ps -aq --no-trunc") == file.read_text()
    file.unlink()
    refusal(f"run --cidfile {file} --pull never absent")
    assert not file.exists()
    assert hutch(f"run --rm --cidfile {file} {IMAGE} hostname") == file.read_text()[:12]


def test_run_takes_label_files_and_chosen_streams(tmp_path):
    (tmp_path / "labels").write_text("# note\na=file\nb=file\nHOME\n")
    script = "sh -c 'echo out; echo err >&2'"
    flags = f"--name box -l a=flag --label-file {tmp_path}/labels -a STDERR"
    assert hutch(f"run {flags} {IMAGE} {script}") == ""
    assert json.loads(hutch("inspect box"))[0]["labels"] == {"a": "flag", "b": "file", "HOME": ""}
    assert hutch("logs box") == "out"
    assert hutch(f"run --rm -a stdout {IMAGE} {script}") == "out"
    assert "exclude each other" in refusal(f"run -d -a stdout {IMAGE}")


def test_a_label_file_overrides_a_config_file(tmp_path):
    (tmp_path / "config.yaml").write_text("labels: {a: config, b: config, c: config}\n")
    flags = f"--config {tmp_path}/config.yaml --label-file /dev/stdin -l a=flag"
    hutch(f"create --name box {flags} {IMAGE} true", input="a=file\nb=file\n")
    labels = json.loads(hutch("inspect box"))[0]["labels"]
    assert labels == {"a": "flag", "b": "file", "c": "config"}


def test_the_name_in_dockers_object_finds_the_sandbox():
    plain, nested = (hutch(f"create --name {name} {IMAGE} true") for name in ("box", "a/b"))
    assert inspect(inspect("box", ".Name"), ".Id") == plain
    # A session that is named after a directory is never taken for another.
    hutch("rm -f /a/b")
    assert inspect("a/b", ".Id") == nested
    own = hutch(f"create --name /box {IMAGE} true")
    assert inspect("/box", ".Id") == own


def test_a_forced_rmi_passes_over_an_image_that_is_not_there():
    hutch(f"pull {IMAGE}")
    hutch(f"tag {IMAGE} other")
    assert "no image" in refusal("rmi absent")
    assert hutch("rmi -f absent other") == "Untagged: other:latest"


def test_the_command_lines_of_a_sandbox_are_bounded():
    start("box")
    script = "for i in $(seq 60); do (sleep 1d; :) & done"
    box = session("box")
    assert box.run(["sh", "-c", script, *3 * ["x" * 100_000]]).returncode == 0
    forks = [one.arguments for one in box.processes() if script in one.arguments]
    assert len(forks) >= 60
    assert sum(len(word) for words in forks for word in words) <= 4 << 20


def test_top_lists_every_process_of_one_sandbox():
    start("other")
    start("box")
    user = 0 if ROOTLESS == "single" else 1234
    hutch(f"exec -d -u {user} box sh -c 'sleep 77; : \x1b'")
    eventually(lambda: "sleep 77\n" in hutch("top box -o args") + "\n")
    heading, *rows = (line.split(None, 7) for line in hutch("top box").splitlines())
    assert heading == ["UID", "PID", "PPID", "C", "STIME", "TTY", "TIME", "CMD"]
    by_command = {row[7]: row for row in rows}
    assert len(rows) == 4
    assert by_command["sleep 3600"][2] == str(inspect("box", ".State.Pid"))
    assert by_command["sleep 77"][2] == by_command[r"sh -c sleep 77; : \x1b"][1]
    assert hutch("top box aux").split()[:4] == ["USER", "PID", "%CPU", "%MEM"]
    assert "unknown column" in refusal("top box -eo pid,wchan")

    [sleeper] = (one for one in session("box").processes() if one.arguments == ["sleep", "77"])
    assert (sleeper.uid, sleeper.name, str(sleeper.pid)) == (
        user,
        "sleep",
        by_command["sleep 77"][1],
    )
    assert abs(sleeper.started - datetime.now().timestamp()) < TIMEOUT
    hutch("kill box")
    assert "not running" in refusal("top box")


@needs_many_ids
def test_export_has_the_merged_files_and_no_mounts(tmp_path, store):
    (tmp_path / "mounted").write_text("x")
    setup = "mkdir -p /a/b /gone /kept; echo 1 >/a/b/old; echo 1 >/gone/x; echo 1 >/kept/x"
    hutch(f"run --name first {IMAGE} sh -c '{setup}'")
    hutch("commit first layered")
    start("box", f"-v {tmp_path}:/host", "layered")
    changes = (
        "rm -r /gone /a/b; mkdir /a/b; echo 2 >/a/b/new; ln /a/b/new /link; ln -s /etc /sym;"
        "chown 12:34 /link; chmod 4750 /link; mv /kept /moved"
    )
    hutch(f"exec box sh -c '{changes}'")
    hutch(f"export -o {tmp_path}/root.tar box")
    with tarfile.open(tmp_path / "root.tar") as tar:
        members = {member.name: member for member in tar}
        assert tar.extractfile("link").read() == b"2\n"
    assert {"bin/sh", "a/b/new", "moved/x"} <= members.keys()
    assert not [name for name in members if re.search(r"gone|kept|/old$|^host|\.wh\.|^proc/", name)]
    new = members["a/b/new"]
    assert (new.uid, new.gid, new.mode) == (12, 34, 0o4750)
    assert (members["link"].islnk(), members["sym"].linkname) == (True, "/etc")
    assert len(hutch("images -q").split()) == 2
    assert not any((store / "images/scratch").iterdir())

    hutch("kill box")
    session("box").export_rootfs(tmp_path / "again.tar")
    assert (tmp_path / "again.tar").read_bytes() == (tmp_path / "root.tar").read_bytes()
    hutch(f"import -c 'CMD cat /link' -m flat {tmp_path}/root.tar flat")
    assert hutch("run --rm flat") == "2"
    assert hutch("history --format '{{.CreatedBy}}: {{.Comment}}' flat") == "hutch import: flat"


def test_a_commit_takes_each_instruction():
    hutch(f"run --name box -e SECRET=x {IMAGE} true")
    changes = [
        "ENV DIR=/srv",
        "WORKDIR ${DIR}/a",
        "WORKDIR ../b$SECRET",
        'ENTRYPOINT ["sh", "-c"]',
        'CMD ["pwd"]',
        "USER ${WHO:-0}",
        'LABEL "a b"=c',
        "EXPOSE 80 53/UDP",
        'VOLUME ["$DIR/data"]',
        "STOPSIGNAL SIGINT",
        "HEALTHCHECK --interval=1m30s --retries=2 CMD test -d /",
        "ONBUILD RUN make $DIR",
    ]
    images = library.ImageStore()
    assert images.commit("box", "app", changes=changes).labels["a b"] == "c"
    config = inspect("app", ".Config")
    assert config["ExposedPorts"] == {"53/udp": {}, "80/tcp": {}}
    assert (config["Volumes"], config["OnBuild"]) == ({"/srv/data": {}}, ["RUN make $DIR"])
    assert (config["User"], config["StopSignal"]) == ("0", "SIGINT")
    check = {"Test": ["CMD-SHELL", "test -d /"], "Interval": 90 * 10**9, "Retries": 2}
    assert config["Healthcheck"] == images.config("app")["config"]["Healthcheck"] == check
    assert hutch("run --rm app") == "/srv/b"
    assert "'RUN' is not one of" in refusal("commit -c 'RUN true' box other")
    assert len(images.list()) == 2


def test_history_pairs_steps_with_layers(tmp_path):
    hutch(f"run --name box {IMAGE} dd if=/dev/urandom of=/file bs=1000 count=100")
    image_id = hutch("commit -m 'a note' box app")
    top, base = (
        json.loads(row) for row in hutch("history -H=false --format json app").splitlines()
    )
    assert (top["ID"], top["Comment"], base["ID"]) == (image_id[7:19], "a note", "<missing>")
    assert 100_000 < int(top["Size"]) < 120_000
    assert int(base["Size"]) == inspect(IMAGE, ".Size")

    # Another tool's image has steps without a layer, and need not describe every layer.
    hutch(f"save -o {tmp_path}/app.tar app")
    config = library.ImageStore().config("app")
    config["history"] = [{"created_by": "ADD"}, {"created_by": 5, "empty_layer": True}]
    with tarfile.open(tmp_path / "app.tar") as old:
        [manifest] = json.load(old.extractfile("manifest.json"))
        files = {name: old.extractfile(name).read() for name in manifest["Layers"]}
    files["config.json"] = json.dumps(config).encode()
    files["manifest.json"] = json.dumps([{**manifest, "Config": "config.json"}]).encode()
    entries = [(tarfile.TarInfo(name), content) for name, content in files.items()]
    (tmp_path / "new.tar").write_bytes(tar_of(*entries))
    hutch(f"load -i {tmp_path}/new.tar")
    steps = [(step.created_by, step.size) for step in library.ImageStore().history("app")]
    assert steps == [("", int(top["Size"])), ("", 0), ("ADD", int(base["Size"]))]


@needs_many_ids
def test_cp_keeps_owners_only_on_request(tmp_path):
    start("box")
    hutch("exec box sh -c 'mkdir /d; touch /d/f; chown 12:34 /d/f; chmod 4755 /d/f'")
    with (tmp_path / "d.tar").open("w+b") as tar:
        session("box").copy_tar_out("/d", tar)
        for flags, directory in (("", "/tmp"), ("-a", "/root")):
            tar.seek(0)
            hutch(f"cp {flags} - box:{directory}", stdin=tar)
    assert hutch("exec box stat -c %u:%g /tmp/d/f /root/d/f") == "0:0\n12:34"

    hutch(f"cp -a box:/d {tmp_path}")
    copied = (tmp_path / "d/f").stat()
    owner = (os.getuid(), os.getgid()) if ROOTLESS else (12, 34)
    assert (copied.st_uid, copied.st_gid, copied.st_mode & 0o7777) == (*owner, 0o755)
    session("box").copy_in(tmp_path / "d", "/back", keep_owners=True)
    assert hutch("exec box stat -c %u:%g /back/f") == "{}:{}".format(*owner)


def test_what_happens_to_images_is_in_the_journal(tmp_path):
    hutch(f"create --name box {IMAGE} true")
    for line in (
        "commit box app",
        f"export -o {tmp_path}/root.tar box",
        "tag app other",
        f"save -o {tmp_path}/app.tar app",
        "rmi app other",
        f"load -i {tmp_path}/app.tar",
        f"import {tmp_path}/root.tar flat",
    ):
        hutch(line)
    template = "{{.Type}}:{{.Action}}:{{.Actor.Attributes.name}}"
    events = hutch(f"events --since 1h --until 0s --format {template}").split()
    assert [re.sub("sha256:.*", "ID", event) for event in events] == [
        "image:pull:hutch:busybox",
        "container:create:box",
        "container:commit:box",
        "image:tag:app:latest",
        "container:export:box",
        "image:tag:other:latest",
        "image:save:app:latest",
        "image:untag:app:latest",
        "image:untag:other:latest",
        "image:delete:ID",
        "image:load:app:latest",
        "image:import:flat:latest",
    ]
