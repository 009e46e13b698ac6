"""What a build takes from the cache, also beside other builds and after a kill."""

import os
import signal

import pytest

import hutch as library
from building import (
    MARK,
    MEET,
    Project,
    read_until,
    release,
    sandboxes_started,
    steps_in,
    store_entries,
    wait_for,
)
from crafted import file, load_image
from harness import TIMEOUT, eventually, needs_many_ids
from hutch_cli import attempt, background, hutch

pytestmark = pytest.mark.rootless

APP = f"""
    FROM base
    RUN {MARK} >/first
    WORKDIR /app
    COPY data .
    RUN {MARK} >/second
    ENV LAST=1
"""
TWO_STAGES = f"""
    FROM base AS tools
    RUN --mount=type=cache,target=/c head -c 100000 /dev/zero >/c/big; {MARK} >/mark; echo 1 >/tool
    FROM base
    COPY --from=tools /tool /
    RUN {MARK} >/last
"""


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "context")
    made.write("data", "one")
    return made


def test_an_unchanged_rebuild_starts_no_process_and_gives_the_same_id(project, monkeypatch):
    first = project.build(APP, "-t", "app")
    assert len(first.taken) == 4
    assert first.sh("cat data; echo $LAST") == "one1"
    started = sandboxes_started()

    def needs_no_helper() -> bool:
        with monkeypatch.context() as patched:
            patched.setenv("HUTCH_HELPER_DIR", "/nonexistent")
            return attempt(*project.words(APP, "-t", "other")).stdout.strip() == first.id

    # A file that is very new is read once more, since it could change within the same tick.
    eventually(lambda: project.build(APP).taken == [] and needs_no_helper())
    assert hutch("image", "inspect", "-f", "{{.Id}}", "other") == first.id
    assert sandboxes_started() == started


def test_a_step_is_taken_again_only_if_its_input_has_changed(project):
    first = project.build(APP)
    os.utime(project.write("data", "one"), (5, 5))
    project.write("unused", "")
    assert project.build("# A remark\n" + APP.replace("RUN ", "run  ")).taken == []
    assert project.build(APP.replace("LAST=1", "LAST=2")).taken == []

    project.write("data", "two")
    changed = project.build(APP)
    assert changed.taken == ["COPY data .", f"RUN {MARK} >/second"]
    assert changed.sh("cat /first") == first.sh("cat /first")
    project.write("data", "one")
    assert project.build(APP).id == first.id


def test_all_that_a_command_can_see_is_in_its_key(project):
    variants = [
        ("", "", []),
        ("ENV A=1", "", []),
        ("ARG A=2", "", []),
        ("ARG A=2", "", ["--build-arg=A=3"]),
        ("USER 0", "", []),
        ("WORKDIR /tmp", "", []),
        ('SHELL ["sh", "-ec"]', "", []),
        ("", "--network=none", []),
        ("", "", ["--allow-host=one.test"]),
        ("", "", ["--allow-host=two.test"]),
        ("", "--mount=type=tmpfs,target=/t", []),
        ("", "--mount=type=bind,source=data,target=/t", []),
        ("", "", ["--build-arg=SOURCE_DATE_EPOCH=1"]),
    ]
    for is_new in (True, False):
        for before, options, flags in variants:
            built = project.build(f"FROM base\n{before}\nRUN {options} true", *flags)
            assert any(step.startswith("RUN") for step in built.taken) == is_new, built.log


def test_a_bind_follows_its_content(project):
    text = "FROM base\nRUN --mount=source=data,target=/data cp /data /copy"
    assert project.build(text).sh("cat /copy") == "one"
    project.write("data", "two")
    assert project.build(text).sh("cat /copy") == "two"


def test_a_stage_that_gives_the_same_files_leaves_later_steps_cached(project):
    first = project.build(TWO_STAGES)
    second = project.build(TWO_STAGES.replace(">/mark", ">/other"))
    assert (len(second.taken), second.id) == (1, first.id)


def test_no_cache_takes_every_step_and_renews_the_cache(project):
    first = project.build(APP)
    second = project.build(APP, "--no-cache")
    assert second.taken == first.taken
    assert project.build(APP).id == second.id != first.id


def test_a_new_base_takes_every_step(project):
    first = project.build(APP)
    load_image("base", [file("new")])
    assert project.build(APP).taken == first.taken


def test_the_next_build_starts_at_the_step_that_failed(project):
    project.failure(APP + "    RUN false")
    assert project.build(APP + "    RUN true").taken == ["RUN true"]


def test_of_builds_at_once_one_takes_each_step(project):
    text = f"{APP}    RUN {MEET} echo begun; {wait_for('/meet/go')}\n    RUN {MARK} >/third"
    with project.start(text) as first:
        read_until(first, "begun")
        with project.start(text) as second:
            assert any("echo begun" in line for line in second.stderr)
            release("go")
            assert first.wait(TIMEOUT) == second.wait(TIMEOUT) == 0
            assert first.stdout.read() == second.stdout.read()
    assert sandboxes_started() == 4


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_build_leaves_only_its_finished_steps(project, number):
    slow = f"RUN {MEET} echo begun; {wait_for('/meet/go')}"
    with project.start(f"{APP}    {slow}", "-t", "app") as build:
        read_until(build, "begun")
        eventually(lambda: len(store_entries("images/steps")) == 4)
        build.send_signal(number)
        build.wait(TIMEOUT)
    eventually(lambda: not store_entries("sandboxes") and not store_entries("images/scratch"))
    assert len(hutch("images", "-q").split()) == 1
    release("go")
    assert project.build(f"{APP}    {slow}").taken == [slow]


def test_a_waiting_build_takes_over_from_one_that_is_killed(project):
    text = f"FROM base\nRUN {MEET} echo begun; {wait_for('/meet/go')}"
    with project.start(text) as first:
        read_until(first, "begun")
        with project.start(text) as second:
            assert any("echo begun" in line for line in second.stderr)
            first.kill()
            read_until(second, "begun")
            release("go")
            assert second.wait(TIMEOUT) == 0


@pytest.mark.parametrize("kept", [0, 40, -1, -66])
def test_a_step_that_a_power_cut_tore_is_taken_again(project, kept):
    first = project.build(APP)
    for step in store_entries("images/steps"):
        step.write_bytes(step.read_bytes()[:kept])
    assert project.build(APP).taken == first.taken


def test_steps_are_not_images_and_go_with_the_image_that_has_them(project):
    layers = sorted(store_entries("images/layers"))
    first = project.build(APP, "-t", "app")
    assert len(hutch("images", "-q").split()) == 2
    hutch("prune")
    hutch("builder", "prune", "-f")
    assert project.build(APP).taken == []

    project.write("data", "two")
    project.build(APP, "-t", "app")
    assert first.id in hutch("prune")
    project.write("data", "one")
    assert len(project.build(APP, "-t", "app").taken) == 2
    hutch("prune")
    hutch("rmi", "app")
    assert (sorted(store_entries("images/layers")), store_entries("images/steps")) == (layers, [])


def test_an_earlier_stage_stays_until_the_cache_is_pruned_or_its_base_goes(project):
    first = project.build(TWO_STAGES, "-t", "app")
    hutch("prune")
    assert project.build(TWO_STAGES).taken == []

    assert library.prune_build_cache() > 100_000
    assert store_entries("images/cache-mounts") == []
    again = project.build(TWO_STAGES)
    assert (again.taken, again.id) == (first.taken[:1], first.id)

    hutch("rmi", "app", "base")
    assert store_entries("images/layers") == store_entries("images/steps") == []


def test_a_read_only_store_supplies_steps(project, store, other_store):
    first = project.build(APP)
    done = attempt(
        "--root", other_store, "--image-store", store, *project.words(APP + "    RUN true")
    )
    assert steps_in(done.stderr, "DONE") == ["RUN true"], done.stderr
    shown = hutch("--root", other_store, "run", "--rm", done.stdout.strip(), "cat", "/first")
    assert shown == first.sh("cat /first")


def test_an_epoch_gives_the_same_id_in_a_fresh_store(project):
    text = f"""
        FROM base AS tools
        RUN mkdir /out; for n in $(seq 50 | shuf); do hostname >/out/$n; done; ln /out/1 /out/link
        FROM base
        WORKDIR /app
        COPY data .
        COPY --from=tools /out /out
        RUN {MEET} --mount=type=tmpfs,target=/a/b cat /etc/hosts >hosts; rm /bin/ls; touch -d @5 old
        ENV LAST=1
    """
    first = project.build(text, "--build-arg=SOURCE_DATE_EPOCH=1000")
    assert first.sh("stat -c %Y . data hosts /out/1 old").split() == ["1000"] * 4 + ["5"]
    hutch("reset", "--force")
    load_image("base")
    project.write("data", "one")
    second = project.build(text, "--build-arg=SOURCE_DATE_EPOCH=1000")
    assert (second.id, len(second.taken)) == (first.id, len(first.taken))


def test_a_removal_says_that_it_waits_and_holds_nothing_up(project):
    hutch("tag", "base", "spare")
    with project.start(
        f"FROM base\nRUN {MEET} echo begun; {wait_for('/meet/go')}\nRUN true"
    ) as build:
        read_until(build, "begun")
        with background("rmi", "spare") as interrupted:
            assert "waiting until no build" in interrupted.stderr.readline()
            interrupted.send_signal(signal.SIGINT)
            assert interrupted.wait(TIMEOUT) != 0
        with background("rmi", "spare") as removal:
            assert "waiting until no build" in removal.stderr.readline()
            assert project.build("FROM spare\nRUN echo 1 >/one").sh("cat /one") == "1"
            release("go")
            assert build.wait(TIMEOUT) == removal.wait(TIMEOUT) == 0
    assert "spare" not in hutch("images")


@needs_many_ids
def test_the_disk_usage_has_the_cache_mounts(project):
    before = library.measure_store().images
    cache = "--mount=type=cache,target=/c,uid=1000,mode=0700"
    project.build(f"FROM base\nRUN {cache} head -c 1000000 /dev/urandom >/c/file")
    after = library.measure_store().images
    assert (
        1_000_000 <= after.size - before.size == after.reclaimable - before.reclaimable < 1_100_000
    )
