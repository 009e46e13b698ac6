import shutil
from pathlib import Path

import pytest

from harness import BUILD, require_program, run
from installing import (
    BUILD_TIMEOUT,
    CONSUMER,
    build_environment,
    copy_checkout,
    run_without_checkout,
)

# The overlays take all that dpkg writes, and end with the mount namespace.
INSTALL_AND_USE = """
mkdir layers && mount -t tmpfs none layers
for lower in /etc /usr /var/cache /var/lib /var/log; do
  layer=$PWD/layers$lower
  mkdir -p "$layer/upper" "$layer/work"
  mount -t overlay -o "lowerdir=$lower,upperdir=$layer/upper,workdir=$layer/work" none $lower
done
dpkg --install --no-triggers "$1" >&2

/usr/bin/hutch run --rm hutch:busybox echo from the command
g++ -std=c++20 main.cpp $(pkg-config --cflags --libs hutch) && ./a.out
man --where hutch-run
test -x /usr/libexec/hutch/hutch-viewer
test -s /usr/libexec/hutch/novnc/vnc.html
ls /usr/share/bash-completion/completions/hutch

dpkg --purge --no-triggers hutch >&2
test ! -e /usr/libexec/hutch
"""


def make_deb(build: Path, directory: Path) -> Path:
    for program in ("dpkg-shlibdeps", "file", "man"):
        require_program(program)
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", directory, timeout=BUILD_TIMEOUT)
    (package,) = directory.glob("hutch_*.deb")
    return package


def assert_usable(package: Path, directory: Path) -> None:
    shutil.copy(CONSUMER / "main.cpp", directory)
    output = run_without_checkout("sh", "-ec", INSTALL_AND_USE, "sh", package, cwd=directory)
    assert output.splitlines() == [
        "from the command",
        "from the library",
        "/usr/share/man/man1/hutch-run.1.gz",
        "/usr/share/bash-completion/completions/hutch",
    ]


def test_the_package_of_this_build(tmp_path: Path) -> None:
    package = make_deb(BUILD, tmp_path)
    dependencies = run("dpkg-deb", "--field", package, "Depends").split(",")
    names = {dependency.split()[0] for dependency in dependencies}
    assert {"libarchive13", "libc6", "libcurl4", "libisal2", "libstdc++6"} <= names
    assert [name for name in names if not name.startswith(("lib", "zlib")) or "-dev" in name] == []
    assert_usable(package, tmp_path)


@pytest.mark.full
def test_a_package_with_debians_directories(tmp_path: Path) -> None:
    source, environment = copy_checkout(tmp_path / "source"), build_environment()
    options = ["-DCMAKE_INSTALL_PREFIX=/usr", "-DHUTCH_BUILD_TESTS=OFF", environment["CMAKE_ARGS"]]
    run("cmake", "-S", source, "-B", source / "build", *options, env=environment)
    run("cmake", "--build", source / "build", timeout=BUILD_TIMEOUT)
    package = make_deb(source / "build", tmp_path)
    shutil.rmtree(source)
    contents = run("dpkg-deb", "--contents", package)
    assert f"./usr/lib/{run('g++', '-print-multiarch').strip()}/libhutch.so.0.2" in contents
    assert "./usr/share/zsh/vendor-completions/_hutch" in contents
    assert_usable(package, tmp_path)
