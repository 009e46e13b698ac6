"""Builds the wheel's native parts with CMake. pyproject.toml says the rest.

The backend is setuptools because Debian 12 has it, so a machine with no PyPI can build the wheel.
`$CMAKE_ARGS` is passed on to CMake.
"""

import os
import re
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from setuptools import Command, Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.install import install

# Apart from `build`, which is the developer's.
BUILD_DIRECTORY = "build-wheel"


def install_component(command: Command, component: str, prefix: Path) -> None:
    options = ["--strip", "--component", component, "--prefix", str(prefix)]
    command.spawn(["cmake", "--install", BUILD_DIRECTORY, *options])


class BuildWithCMake(build_ext):
    def build_extension(self, extension: Extension) -> None:
        options = [
            "-DHUTCH_BUILD_PYTHON=ON",
            "-DHUTCH_BUILD_TESTS=OFF",
            "-DCMAKE_INSTALL_LIBDIR=lib",
            f"-DPython_EXECUTABLE={sys.executable}",
        ]
        # Without the Python package, CMake finds the system's pybind11.
        with suppress(ImportError):
            import pybind11

            options.append(f"-Dpybind11_ROOT={pybind11.get_cmake_dir()}")
        options += shlex.split(os.environ.get("CMAKE_ARGS", ""))
        self.spawn(["cmake", "--fresh", "-S", ".", "-B", BUILD_DIRECTORY, *options])

        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0))
        targets = ["--target", "hutch_cli", "hutch_python"]
        self.spawn(["cmake", "--build", BUILD_DIRECTORY, "--parallel", str(jobs), *targets])

        package = Path(self.get_ext_fullpath(extension.name)).parent.resolve()
        install_component(self, "python", package)
        # A wheel cannot hold links, so the library takes the name that the loader looks for.
        (library,) = Path(BUILD_DIRECTORY, "lib").glob("libhutch.so.*.*.*")
        self.spawn(["strip", "-o", str(package / library.stem), str(library)])


class InstallWithPrograms(install):
    """Puts the programs in the environment's own bin and libexec, as any installation has them."""

    def run(self) -> None:
        super().run()
        install_component(self, "runtime", Path(self.install_data).resolve())
        self.mkpath(self.install_scripts)
        shutil.move(Path(self.install_data, "bin/hutch"), Path(self.install_scripts, "hutch"))


def version() -> str:
    match = re.search(r"project\(hutch VERSION (\S+)", Path("CMakeLists.txt").read_text())
    assert match
    return match[1]


setup(
    version=version(),
    ext_modules=[Extension("hutch._native", sources=[])],
    cmdclass={"build_ext": BuildWithCMake, "install": InstallWithPrograms},
    options={"build": {"build_base": f"{BUILD_DIRECTORY}/setuptools"}},
)
