#!/bin/sh
# Asks the image's package managers where they fetch from, and lists the URLs for Hutch.
# It runs without the host's variables. Its arguments are the host's files, which it removes first.
set -u
# shellcheck source=runtime/build/scripts/actions.sh
. "${0%/*}/actions.sh"

# The tools write to their home directory even when they only print a setting.
move_home() {
  mkdir -p "$build/asking"
  for path in .npmrc .pip .config/pip .config/go/env .nuget/NuGet .condarc .mambarc; do
    if [ -e "$HOME/$path" ]; then
      mkdir -p "$(dirname "$build/asking/$path")"
      cp -R "$HOME/$path" "$build/asking/$path"
    fi
  done
  cargo_home=${CARGO_HOME:-$HOME/.cargo}
  export HOME="$build/asking" TMPDIR="$build/asking" PYTHONDONTWRITEBYTECODE=1
}

ask_pip() {
  python3 - <<'END'
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI

options, _ = create_command("install").parse_args([])
indexes = [] if options.no_index else [options.index_url, *options.extra_index_urls]
if any(index.rstrip("/") == PyPI.simple_url for index in indexes):
    indexes.append("https://" + PyPI.file_storage_domain)
print(*indexes, *options.find_links)
END
}

# A stable cargo cannot be asked. Its own registry serves unless a source replaces it.
ask_cargo() {
  cat "$cargo_home/config.toml" "$cargo_home/config" >"$build/asking/cargo"
  grep -E '^ *(registry|index) *=' "$build/asking/cargo"
  grep -Eq '^ *replace-with' "$build/asking/cargo" ||
    echo https://index.crates.io https://static.crates.io
}

ask_go() {
  GOTOOLCHAIN=local go env GOPROXY
  GOTOOLCHAIN=local go env GOSUMDB | sed -e '/^off$/d' -e 's#^[^ +]*#https://&#' -e 's/+[^ ]*//'
}

ask_apt() {
  # shellcheck disable=SC2016  # apt expands it.
  apt-get indextargets --no-release-info --format '$(REPO_URI)'
  apt_mirror_lists | while read -r list; do grep -v '^#' "$list"; done
}

ask_all() {
  ! has apt-get || ask_apt
  ! has python3 || ask_pip
  ! has npm || npm config get registry --no-update-notifier
  ! has cargo || ask_cargo
  ! has go || ask_go
  ! has dotnet || DOTNET_NOLOGO=1 DOTNET_CLI_TELEMETRY_OPTOUT=1 dotnet nuget list source --format short | grep '^E'
  ! has micromamba || micromamba info | grep -E '/(noarch|linux-[a-z0-9]+)$'
}

rm -f -- "$@"
move_home
cd /
ask_all 2>/dev/null | grep -Eo "https?://[^[:space:],|\"']+" | sort -u >"$build/indexes"
rm -rf /tmp/.dotnet # dotnet keeps its locks here, whatever TMPDIR says.
