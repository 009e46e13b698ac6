import dataclasses

import pytest

import hutch
from harness import output_of
from hutch import ImageStore, SandboxConfig, SandboxFactory, build_image


def with_script(config: SandboxConfig, script: str) -> SandboxConfig:
    return dataclasses.replace(config, setup_script=script)


def test_build_image_names_the_image_and_shows_its_output(
    config: SandboxConfig, factory: SandboxFactory
) -> None:
    lines: list[str] = []
    image = build_image(with_script(config, "echo made | tee /f"), "mine:1", on_output=lines.append)
    assert lines == ["Step 1 of 1: setup_script", "  made"]
    assert image == ImageStore(image_stores=config.image_stores).find("mine:1")
    assert output_of(factory.run("box", image_name="mine:1"), "cat /f") == "made\n"


def test_a_failed_step_raises_with_its_output(config: SandboxConfig) -> None:
    with pytest.raises(hutch.Error, match=r"\(setup_script\): it failed with status 3\n  why"):
        build_image(with_script(config, "echo why; exit 3"))


def test_an_exception_in_the_callback_ends_the_build(
    config: SandboxConfig, factory: SandboxFactory
) -> None:
    def refuse(line: str) -> None:
        if "begun" in line:
            raise KeyError(line)

    with pytest.raises(KeyError):
        build_image(with_script(config, "echo begun; sleep 3600"), on_output=refuse)
    assert factory.list(all=True) == []


def test_a_factory_builds_and_a_session_keeps_its_script(
    config: SandboxConfig, caplog: pytest.LogCaptureFixture
) -> None:
    factory = SandboxFactory.open(with_script(config, "echo one >/f"))
    assert output_of(factory.run("first"), "cat /f") == "one\n"
    assert output_of(factory.run("second", setup_script="echo two >/f"), "cat /f") == "two\n"
    assert factory.run("first", setup_script="echo two >/f") is None
    assert "packages or setup_script" in caplog.text


def test_build_dockerfile_takes_every_input_and_reports_each_step(config, factory, tmp_path):
    (tmp_path / "data").write_text("copied\n")
    text = """FROM hutch:busybox AS wanted
        ARG PORT
        COPY data /data
        RUN --mount=type=secret,id=key echo $PORT $(wc -c </run/secrets/key) | tee /made
        FROM scratch
        COPY missing /
        """
    events = []
    options = {
        "dockerfile_text": text,
        "target": "wanted",
        "build_args": {"PORT": 80},
        "labels": {"team": "a"},
        "secrets": {"key": b"\xff\0x"},
        "config": SandboxConfig(image_stores=config.image_stores),
        "on_event": events.append,
    }
    image = hutch.build_dockerfile(tmp_path, "app:1", names=["app:2"], **options)
    assert sorted(image.names) == ["docker.io/library/app:1", "docker.io/library/app:2"]
    assert image.labels["team"] == "a"
    assert output_of(factory.run("box", image_name="app:2"), "cat /data /made") == "copied\n80 3\n"
    of_run = [(one.kind, one.text, one.cached) for one in events if "RUN" in one.instruction]
    assert of_run == [("started", "", False), ("output", "80 3", False), ("finished", "", False)]

    events.clear()
    again = hutch.build_dockerfile(tmp_path, "app:1", output_directory=tmp_path / "out", **options)
    assert again.id == image.id
    assert (events[-1].kind, events[-1].cached) == ("finished", True)
    assert (tmp_path / "out/made").read_text() == "80 3\n"


def test_an_exception_in_on_event_ends_a_dockerfile_build(config, factory, tmp_path):
    def refuse(event):
        if event.text == "begun":
            raise KeyError(event)

    (tmp_path / "Dockerfile").write_text("FROM hutch:busybox\nRUN echo begun; sleep 3600\n")
    stores = SandboxConfig(image_stores=config.image_stores)
    with pytest.raises(KeyError):
        hutch.build_dockerfile(tmp_path, config=stores, on_event=refuse)
    assert factory.list(all=True) == []


def test_prune_build_cache_frees_what_no_image_needs(config, tmp_path):
    text = "FROM hutch:busybox\nRUN --mount=type=cache,target=/c head -c 2000000 /dev/urandom >/c/f"
    stores = SandboxConfig(image_stores=config.image_stores)
    hutch.build_dockerfile(tmp_path, "app", dockerfile_text=text, config=stores)
    assert hutch.prune_build_cache() >= 2_000_000
    assert hutch.prune_build_cache() == 0
