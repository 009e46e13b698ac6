#!/bin/sh
# Takes one step of a build: step.sh ACTION [ARGUMENT...]
# The image may have no bash, and of other programs only what busybox has.
set -eu
# shellcheck source=runtime/sandbox/environment/scripts/actions.sh
. "${0%/*}/actions.sh"

# Caches and logs would fill the layer, and they name the host's mirrors.
use_own_caches() {
  mkdir -p "$build/apt/lists/partial" "$build/apt/cache/archives/partial"
  cat >>"$APT_CONFIG" <<END
Dir::State::lists "$build/apt/lists";
Dir::Cache "$build/apt/cache";
DPkg::Options:: "--force-unsafe-io";
END
  export PIP_CACHE_DIR="$build/pip" UV_CACHE_DIR="$build/uv" npm_config_cache="$build/npm" \
    CONDA_PKGS_DIRS="$build/conda/pkgs" NUGET_HTTP_CACHE_PATH="$build/nuget"
}

# apt cannot be told to fetch from elsewhere, so the sources change until the step ends.
# switch_source FILE URL MIRROR
switch_source() {
  if [ -n "$2" ] && [ -n "$3" ] && [ "${2%/}" != "${3%/}" ]; then
    replace_url "${2%/}" "${3%/}" "$1"
    printf '%s %s %s\n' "${3%/}" "${2%/}" "$1" >>"$build/apt/changed"
  fi
}

# switch_archive PATTERN MIRROR
switch_archive() {
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/*; do
    own=$(grep -Eos "https?://([a-z0-9.-]+\.)?$1/?([[:space:]]|\$)" "$file" | tr -d ' \t' | sed q)
    switch_source "$file" "$own" "$2"
  done
}

# switch_suite SUITE MIRROR
switch_suite() {
  own=$(sed -n "s/^deb \([^ ]*\) $1 main\$/\1/p" /etc/apt/sources.list | sed q)
  switch_source /etc/apt/sources.list "$own" "$2"
}

# A built-in image names the mirrors that it was made from, and others their distribution's archives.
use_apt_mirrors() {
  if grep -qs '^# hutch build replaces' /etc/apt/sources.list; then
    switch_suite bookworm "$HUTCH_DEBIAN_MIRROR"
    switch_suite bookworm-security "$HUTCH_SECURITY_MIRROR"
  else
    switch_archive 'debian\.org/debian' "$HUTCH_DEBIAN_MIRROR"
    switch_archive 'debian\.org(/debian-security)?' "$HUTCH_SECURITY_MIRROR"
    switch_archive 'ubuntu\.com/ubuntu(-ports)?' "$HUTCH_UBUNTU_MIRROR"
  fi
  unset HUTCH_DEBIAN_MIRROR HUTCH_SECURITY_MIRROR HUTCH_UBUNTU_MIRROR
}

restore_apt_sources() {
  [ -e "$build/apt/changed" ] || return 0
  while read -r mirror own file; do
    [ ! -e "$file" ] || replace_url "$mirror" "$own" "$file"
  done <"$build/apt/changed"
}

# conda records where each package came from.
forget_conda_mirror() {
  [ -n "${CONDA_CHANNELS-}" ] && [ -d "$conda_prefix/conda-meta" ] || return 0
  mirror=$(echo "${CONDA_CHANNELS%/}" | sed 's#//[^/]*@#//#')
  replace_text "$mirror" conda-forge "$conda_prefix"/conda-meta/*
}

: >"$build/variables"
: >"$build/missing"
[ ! -r /etc/ssl/certs/ca-certificates.crt ] || cat /etc/ssl/certs/ca-certificates.crt >>"$build/ca.pem"
export DEBIAN_FRONTEND=noninteractive
use_own_caches
use_apt_mirrors

"$@"

restore_apt_sources
forget_conda_mirror
