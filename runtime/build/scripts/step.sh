#!/bin/sh
# Runs one step of a build: step.sh ACTION [ARGUMENT...]
# The image may have no bash, and of other programs only what busybox has.
set -eu
# shellcheck source=runtime/build/scripts/actions.sh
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

# A script may edit the sources, so apt has to read the real ones. They are restored after the step.
# switch_source FILE URL MIRROR
switch_source() {
  if [ -n "$2" ] && [ -n "$3" ] && [ "${2%/}" != "${3%/}" ]; then
    replace_url "${2%/}" "${3%/}" "$1"
    printf '%s %s %s\n' "${3%/}" "${2%/}" "$1" >>"$build/apt/changed"
  fi
}

# switch_archive PATTERN MIRROR
switch_archive() {
  { printf '%s\n' /etc/apt/sources.list /etc/apt/sources.list.d/*; apt_mirror_lists; } | while read -r file; do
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
  for mirror in "$HUTCH_DEBIAN_MIRROR" "$HUTCH_SECURITY_MIRROR" "$HUTCH_UBUNTU_MIRROR"; do
    [ -z "$mirror" ] || grep -rlFs -e "${mirror%/}" /etc/apt || true
  done >"$build/apt/named-a-mirror"
  if [ -e "$build/auth.conf" ] && [ -r /etc/apt/auth.conf ]; then
    cat /etc/apt/auth.conf >>"$build/auth.conf"
  fi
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
  # The copies that a script made, such as sources.list.bak.
  while read -r mirror own _; do
    grep -rlFs -e "$mirror" /etc/apt | while read -r file; do
      grep -Fqx -e "$file" "$build/apt/named-a-mirror" || replace_url "$mirror" "$own" "$file"
    done
  done <"$build/apt/changed"
}

# npm reads one global file, so the host's scopes join a copy of the image's.
use_npm_scopes() {
  [ -e "$build/npm-scopes" ] || return 0
  own=$(npm config get globalconfig --no-update-notifier 2>/dev/null) || own=
  { [ ! -r "$own" ] || cat "$own"; echo; cat "$build/npm-scopes"; } >"$build/npmrc"
  export npm_config_globalconfig="$build/npmrc"
  echo "$build/npmrc" >>"$build/host-files"
}

# conda records its command line and where each package came from. The URL's credentials and
# /t/TOKEN may be there, masked or left out.
forget_conda_mirror() {
  [ -n "${CONDA_CHANNELS-}" ] || return 0
  pattern=$(for_sed "${CONDA_CHANNELS%/}" | sed -e 's#//[^/]*@#//#' \
    -e 's#/t/[^/]*#\\(/t/[^/]*\\)\\{0,1\\}#' -e 's#//#//\\([^/ ]*@\\)\\{0,1\\}#')
  grep -rls -e "$pattern" "$conda_prefix/conda-meta" "$conda_prefix"/envs/*/conda-meta |
    while read -r file; do sed -i "s#$pattern#conda-forge#g" "$file"; done
}

# The files with the host's settings are left out of the layer, so a script's changes to them
# would be lost.
remember_host_files() {
  while read -r file; do
    [ -f "$file" ] || continue
    mkdir -p "$build/host-originals${file%/*}"
    cp "$file" "$build/host-originals$file"
  done <"$build/host-files"
}

check_host_files() {
  while read -r file; do
    [ ! -f "$file" ] || [ "$(cat "$file")" = "$(cat "$build/host-originals$file")" ] ||
      refuse "the step changed $file, which holds the host's mirrors and stays out of the image; write to the tool's settings in a home directory"
  done <"$build/host-files"
}

: >"$build/variables"
: >"$build/missing"
for bundle in /etc/ssl/certs/ca-certificates.crt /dev/hutch-ca-bundle.pem; do
  [ ! -r "$bundle" ] || cat "$bundle" >>"$build/ca.pem"
done
export DEBIAN_FRONTEND=noninteractive
use_own_caches
use_apt_mirrors
use_npm_scopes
remember_host_files

"$@"

check_host_files
restore_apt_sources
forget_conda_mirror
