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
