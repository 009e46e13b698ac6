import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from bare_root import DIST, BareRoot, bare_root, released
from harness import run

TOOLS = Path(os.environ["HUTCH_MANYLINUX_DIR"])
PYTHONS = sorted(path.name for path in TOOLS.glob("python-*"))
OLD_GLIBC = TOOLS / "toolchain/x86_64-conda-linux-gnu/sysroot/lib64"
WHEEL = "hutch-*manylinux_2_28_x86_64.whl"
INSTALL = "install --quiet --no-index --no-compile /dist/*.whl"

# Closing descriptors and describing an error are the work of packaging/manylinux/old_glibc.cpp.
PROGRAM = """
import asyncio, os, select, hutch, hutch.aio

config = hutch.SandboxConfig("hutch:busybox")
reader, writer = os.pipe()
os.set_inheritable(writer, True)
with hutch.SandboxFactory.open(config).run("a") as sandbox:
    os.close(writer)
    assert select.select([reader], [], [], 0)[0], "the supervisor has inherited a descriptor"
    assert sandbox.exec(["echo", "hello"]).stdout.read() == "hello\\n"
    try:
        hutch.load_config("/absent.yaml")
    except hutch.NotFoundError as error:
        assert "No such file or directory" in str(error), error
    else:
        raise AssertionError("nothing was raised")

async def main():
    factory = await hutch.aio.SandboxFactory.open(config)
    async with await factory.run("b") as sandbox:
        assert await (await sandbox.exec(["false"])).wait() == 1

asyncio.run(main())
print(os.confstr("CS_GNU_LIBC_VERSION"))
"""


@contextmanager
def old_host(path: Path, python: str) -> Iterator[BareRoot]:
    with bare_root(path, {OLD_GLIBC: "lib64", TOOLS / python: "python", DIST: "dist"}) as root:
        root.write("/program.py", PROGRAM)
        yield root


@pytest.mark.parametrize("python", PYTHONS)
def test_in_a_venv_on_glibc_2_28(python: str, tmp_path: Path) -> None:
    with old_host(tmp_path / "root", python) as root:
        root.shell("/python/bin/python -m venv --without-pip /venv")
        pip = "/python/bin/python -m pip --python /venv/bin/python"
        root.shell(f"{pip} {INSTALL}")
        try:
            assert root.shell("/venv/bin/python /program.py") == "glibc 2.28\n"
            assert (root.path / "venv/bin/hutch").read_bytes().startswith(b"\x7fELF")
            assert root.shell("/venv/bin/hutch run --rm hutch:busybox echo hi") == "hi\n"
        finally:
            root.shell("/venv/bin/hutch reset --force")
        root.shell(f"{pip} uninstall --yes hutch")
        assert root.shell("find /venv -type f -path '*hutch*'") == ""


@pytest.mark.parametrize(
    ("flags", "variables", "command"),
    [
        ("--user", "HOME=/home", "/home/.local/bin/hutch"),
        ("--target /app/site-packages", "PYTHONPATH=/app/site-packages", "/app/*/bin/hutch"),
    ],
    ids=["user", "target"],
)
def test_pips_other_places(flags: str, variables: str, command: str, tmp_path: Path) -> None:
    with old_host(tmp_path / "root", PYTHONS[0]) as root:
        root.shell(f"{variables} /python/bin/python -m pip {INSTALL} {flags}")
        try:
            root.shell(f"{variables} /python/bin/python /program.py")
            assert root.shell(f"{command} run --rm hutch:busybox echo hi") == "hi\n"
        finally:
            root.shell(f"{command} reset --force")


def test_with_this_hosts_python_and_glibc(tmp_path: Path) -> None:
    run("/usr/bin/python3", "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", "--no-index", released(WHEEL))
    run(tmp_path / "venv/bin/python", "-c", PROGRAM, cwd="/")
    shutil.rmtree(tmp_path / "venv")


def test_the_modules_need_only_glibc(tmp_path: Path) -> None:
    """conda's Pythons bring libraries of their own, so running there does not show this."""
    with zipfile.ZipFile(released(WHEEL)) as wheel:
        names = wheel.namelist()
        modules = [wheel.extract(name, tmp_path) for name in names if name.endswith(".so")]
    assert {"hutch/py.typed", "hutch/_native.pyi", "hutch/aio.pyi", "hutch/cluster/aio.pyi"} < set(
        names
    )
    assert any(name.endswith(".dist-info/licenses/pybind11") for name in names)
    assert len(modules) == len(PYTHONS) >= 5
    for module in modules:
        for library in re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "--dynamic", module)):
            assert (OLD_GLIBC / library).exists(), library
        # One with no version is one that the link did not find.
        needed = run("nm", "--dynamic", "--undefined-only", module)
        for symbol in re.findall(r" U (?!_?Py)(\S+)", needed):
            version = re.fullmatch(r".*@GLIBC_2\.(\d+)[.\d]*", symbol)
            assert version, symbol
            assert int(version[1]) <= 28, symbol
        exported = run("nm", "--dynamic", "--defined-only", "--just-symbols", module)
        assert exported == "PyInit__native\n"
