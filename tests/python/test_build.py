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
