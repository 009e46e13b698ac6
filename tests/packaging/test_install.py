import json
import os
import re
import shutil
from pathlib import Path

from harness import BUILD, HUTCH, require_program, run
from installing import CONSUMER, run_without_checkout


def test_the_command(prefix: Path, tmp_path: Path) -> None:
    (tmp_path / "link").symlink_to(prefix / "bin/hutch")
    command = ["run", "--rm", "hutch:busybox", "echo", "hi"]
    assert run_without_checkout(tmp_path / "link", *command) == "hi\n"


def test_the_viewer_has_its_pages_and_their_license(prefix: Path) -> None:
    def files(root: Path) -> set[Path]:
        return {path.relative_to(root) for path in root.rglob("*")}

    installed = files(prefix / "libexec/hutch/novnc")
    assert installed == files(BUILD / "libexec/hutch/novnc")
    assert {Path("vnc.html"), Path("core/rfb.js.gz"), Path("copyright")} <= installed


def test_the_oci_runtime(prefix: Path) -> None:
    features = json.loads(run_without_checkout(prefix / "bin/hutch-oci", "features"))
    assert features["linux"]["cgroup"]["systemd"]  # It has found its helper.


def test_find_package(prefix: Path, tmp_path: Path) -> None:
    source, build = shutil.copytree(CONSUMER, tmp_path / "source"), tmp_path / "build"
    run_without_checkout("cmake", "-GNinja", "-S", source, "-B", build, f"-Dhutch_ROOT={prefix}")
    run_without_checkout("cmake", "--build", build)
    assert run_without_checkout(build / "consumer") == "from the library\n"


def test_pkg_config(prefix: Path, tmp_path: Path) -> None:
    shutil.copy(CONSUMER / "main.cpp", tmp_path)
    (description,) = prefix.rglob("hutch.pc")
    script = """g++ -std=c++20 main.cpp $(pkg-config --cflags --libs hutch) &&
        LD_LIBRARY_PATH=$(pkg-config --variable=libdir hutch) ./a.out"""
    environment = {**os.environ, "PKG_CONFIG_PATH": str(description.parent)}
    output = run_without_checkout("sh", "-c", script, cwd=tmp_path, env=environment)
    assert output == "from the library\n"


def test_each_verb_has_a_man_page_with_its_flags(prefix: Path) -> None:
    require_program("man")

    def page(name: str) -> str:
        man = 'man --warnings=w -M "$0" "$1" 2>&1'
        text = run("sh", "-c", man, prefix / "share/man", name, env={**os.environ, "LC_ALL": "C"})
        assert "warning:" not in text
        return text

    def flags(text: str) -> set[str]:
        return set(re.findall(r"(?<![\w-])--[a-z-]+", text))

    def commands(text: str) -> list[str]:
        return re.findall(r"(?m)^  ([a-z][a-z-]*) +[A-Z]", text)

    verbs = commands(run(HUTCH, "--help"))
    assert {"run", "pull", "completion"} <= set(verbs)
    assert re.findall(r"hutch-([a-z-]+)\(1\)", page("hutch")) == verbs
    for verb in verbs:
        text = run(HUTCH, verb, "--help")
        if f"'hutch {verb} COMMAND --help'" in text:
            text += "".join(run(HUTCH, verb, name, "--help") for name in commands(text))
        assert flags(page(f"hutch-{verb}")) == flags(text)

    text = run(BUILD / "bin/hutch-oci", "--help")
    text += "".join(run(BUILD / "bin/hutch-oci", name, "--help") for name in commands(text))
    assert flags(page("hutch-oci")) == flags(text) - {"--help"}
