"""Which stages and bases a build takes, and in what order."""

import json

import pytest

import hutch as library
from building import MEET, read_until, steps_in, store_entries, wait_for
from crafted import file, load_image
from harness import TIMEOUT
from hutch_cli import hutch, once
from registries import PASSWORD, USER, proxied_registry

pytestmark = pytest.mark.rootless


def test_only_the_stages_that_the_target_needs_are_taken(project):
    text = """
        FROM base AS common
        ENV INHERITED=yes
        RUN echo common >/common
        FROM missing AS unused
        RUN false
        FROM common AS app
        RUN cat /common >/app; echo $INHERITED >>/app
        FROM app
        RUN false
    """
    built = project.build(text, "--target=app")
    assert built.sh("cat /app") == "common\nyes"
    assert "[app 2/2] RUN cat" in built.log


def test_independent_stages_run_side_by_side(project):
    """Each of the three commands ends only once the others have begun."""
    all_begun = " && ".join(wait_for(f"/meet/{name}") for name in "abc")
    built = project.build(f"""
        FROM base AS a
        RUN {MEET} touch /meet/a /a && {all_begun}
        FROM base AS b
        RUN {MEET} touch /meet/b /b && {all_begun}
        FROM base
        RUN {MEET} touch /meet/c /c && {all_begun}
        COPY --from=a /a /
        COPY --from=b /b /
    """)
    assert built.sh("ls /a /b /c").split() == ["/a", "/b", "/c"]


def test_more_stages_than_threads_finish_and_equal_steps_are_taken_once(project):
    names = [f"s{number}" for number in range(20)]
    stages = "".join(f"FROM base AS {name}\nRUN echo same >/f\n" for name in names)
    copies = "".join(f"COPY --from={name} /f /all/{name}\n" for name in names)
    built = project.build(f"{stages}FROM base\n{copies}")
    assert built.taken.count("RUN echo same >/f") == 1
    assert built.sh("ls /all | wc -l") == "20"


def test_a_failure_stops_the_other_stages(project):
    log = project.failure(f"""
        FROM base AS slow
        RUN touch /kept
        RUN {MEET} touch /meet/begun; sleep 1d
        FROM base
        RUN {MEET} {wait_for("/meet/begun")}; exit 7
        COPY --from=slow /kept /
    """)
    assert len(steps_in(log, "FAILED")) == 2
    assert "Dockerfile:5: RUN" in log.splitlines()[-1]
    assert log.endswith("it failed with status 7\n")
    assert store_entries("sandboxes") == store_entries("images/scratch") == []
    assert project.build("FROM base\nRUN touch /kept").taken == []


def test_an_image_and_a_trigger_can_be_the_source_of_a_copy(project):
    load_image("tools", [file("tool", "of the image\n")])
    project.build("FROM base\nONBUILD COPY --from=helper /made /", "-t", "onbuild")
    built = project.build("""
        FROM base AS helper
        RUN echo of the stage >/made
        FROM onbuild
        COPY --from=tools /tool /
    """)
    assert built.sh("cat /made /tool") == "of the stage\nof the image"


def test_an_image_needs_no_layers(project):
    built = project.build("FROM scratch\nLABEL a=b", "-t", "empty")
    (shown,) = json.loads(hutch("image", "inspect", "empty"))
    assert (shown["Id"], shown["RootFS"].get("Layers") or []) == (built.id, [])
    child = project.build('FROM empty\nCOPY --from=base /bin/busybox /\nCMD ["/busybox", "ls"]')
    assert "busybox" in hutch("run", "--rm", child.id).split()


def test_a_base_must_be_for_the_platform_that_is_asked_for(project):
    load_image("foreign", [file("data", "foreign")], architecture="s390x")
    text = "FROM --platform=linux/s390x foreign AS other\nFROM base\nCOPY --from=other /data /"
    assert project.build(text).sh("cat /data") == "foreign"
    never = library.SandboxConfig(pull="never")
    with pytest.raises(library.Error, match=r"has no image 'base' for linux/s390x"):
        library.build_dockerfile(
            project.path, dockerfile_text="FROM --platform=linux/s390x base", config=never
        )


def test_a_base_is_pulled_with_the_given_credentials_and_again_on_request(project, tmp_path):
    login = library.RegistryCredentials(USER, PASSWORD)
    with proxied_registry(tmp_path, "basic") as registry:
        name = f"{registry.host}/base"

        def version_built(pull: str) -> str:
            image = library.build_dockerfile(
                project.path,
                dockerfile_text=f"FROM {name}\nRUN cp /version /seen",
                credentials={registry.host: login},
                config=library.SandboxConfig(pull=pull),
            )
            return once(image.id, "cat /seen")

        load_image(name, [file("version", "new")])
        library.ImageStore().push(
            name, options=library.RegistryOptions(credentials={registry.host: login})
        )
        hutch("rmi", name)
        assert "Dockerfile:1: " in project.failure(f"FROM {name}")
        assert version_built("missing") == "new"
        load_image(name, [file("version", "old")])
        assert [version_built("missing"), version_built("always")] == ["old", "new"]


def test_a_step_whose_sandbox_is_removed_fails(project):
    with project.start("FROM base\nRUN echo begun; sleep 1d") as build:
        read_until(build, "begun")
        hutch("rm", "-f", hutch("ps", "-q"))
        assert build.wait(TIMEOUT) == 125
    assert store_entries("images/steps") == []
