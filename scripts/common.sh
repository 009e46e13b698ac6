# shellcheck shell=bash
# Sourced first by every script. It changes to the top of the checkout.
set -euo pipefail
shopt -s inherit_errexit

cd "$(dirname "${BASH_SOURCE[0]}")/.."
export PATH=$PATH:/usr/sbin:/sbin

# Downloads and results that are slow to make again, shared by all checkouts.
export HUTCH_DEV_CACHE=${HUTCH_DEV_CACHE:-${XDG_CACHE_HOME:-${HOME:-/root}/.cache}/hutch-dev}

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

heading() {
  printf '\n== %s\n' "$*"
}

# as_root COMMAND [ARG...]
as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    sudo --preserve-env=CI,TMPDIR,HUTCH_DEV_CACHE,HUTCH_HELPER_DIR "$@"
  fi
}

# configure DIRECTORY [CMAKE-ARGUMENT...]
# A directory that is already configured keeps its generator. In CI, warnings are errors.
configure() {
  CMAKE_GENERATOR=Ninja cmake -S . -B "$1" ${CI:+-DHUTCH_WERROR=ON} "${@:2}" >/dev/null
}

# configure_for_tests DIRECTORY [CMAKE-ARGUMENT...]
# The Python is Debian's, since that one sees the packages that install-deps installs.
configure_for_tests() {
  configure "$1" -DHUTCH_BUILD_TESTS=ON -DHUTCH_BUILD_PYTHON=ON \
    -DPython_EXECUTABLE=/usr/bin/python3 "${@:2}"
}

# The fuzz targets and scripts/test-sanitized share this build.
configure_sanitized() {
  CXX=clang++-14 configure build-sanitized -DHUTCH_BUILD_TESTS=ON \
    -DHUTCH_SANITIZE=address,undefined,fuzzer-no-link
}

# build DIRECTORY [TARGET...]
build() {
  cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" ${2:+--target} "${@:2}"
}

# Runs this script again as root, in mount and network namespaces of its own, with these arguments.
rerun_in_namespaces() {
  as_root unshare --mount --net sh -c 'busybox ip link set lo up && exec "$@"' sh \
    "scripts/${0##*/}" "$@"
}

# Prints the address that apt fetches Debian 12 from.
debian_mirror() {
  local mirrors
  # shellcheck disable=SC2016  # The format is for apt to expand.
  mirrors=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Codename: bookworm')
  [[ -n $mirrors ]] || die "apt has no source for Debian 12; add one, and run apt-get update"
  echo "${mirrors%%$'\n'*}"
}

# apt_with DIRECTORY ARGUMENT...
# Runs apt-get on DIRECTORY/sources.list, and keeps its lists and downloads in that directory. So
# the machine's own sources stay as they are.
apt_with() (
  cd "$1"
  mkdir -p lists/partial
  apt-get --quiet=2 -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- \
    -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Dir::State::Status=/dev/null \
    -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)" "${@:2}"
)

# download_debs DIRECTORY SUITE PACKAGE...
# Fetches packages of another release of Debian, and installs nothing.
download_debs() {
  local mirror
  mirror=$(debian_mirror)
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main" \
    >"$1/sources.list"
  apt_with "$1" update
  apt_with "$1" download "${@:3}"
}

# conda_environment PREFIX MICROMAMBA-ARGUMENT...
# Installs packages of conda-forge there, unless an earlier call has finished that.
conda_environment() {
  if [[ ! -e $1/complete ]]; then
    command -v micromamba >/dev/null || die "install micromamba"
    micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge \
      "${@:2}" >&2
    touch "$1/complete"
  fi
}

# copy_modules KERNEL DIRECTORY MODULE...
# Copies these and those that they need from an unpacked kernel, named in the order to load them.
copy_modules() {
  local position=100 modules module
  modules=$(modprobe --dirname "$1" --set-version "$(ls "$1/lib/modules")" --show-depends \
    --all "${@:3}" | awk '$1 == "insmod" && !listed[$2]++ { print $2 }')
  mkdir "$2"
  for module in $modules; do
    cp "$module" "$2/$((position++)).ko"
  done
}
