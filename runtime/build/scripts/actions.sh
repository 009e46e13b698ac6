# shellcheck shell=sh
# What a step of a build can do. Packages arrive as arguments, and never become shell text.

build=/.hutch-build
conda_prefix=/opt/conda

has() {
  command -v "$1" >/dev/null
}

# need PROGRAM ADVICE
need() {
  has "$1" || refuse "the image has no $1; $2"
}

refuse() {
  echo "$1" >&2
  exit 1
}

# keep NAME=VALUE adds a variable to the image.
keep() {
  printf '%s\n' "$1" >>"$build/variables"
}

for_sed() {
  printf '%s\n' "$1" | sed 's/[][\\.*^$&#]/\\&/g'
}

# replace_text OLD NEW FILE...
replace_text() {
  expression="s#$(for_sed "$1")#$(for_sed "$2")#g" old=$1
  shift 2
  for each; do
    ! grep -Fqs -e "$old" "$each" || sed -i "$expression" "$each"
  done
}

# replace_url OLD NEW FILE leaves longer URLs alone.
replace_url() {
  sed -i "s#$(for_sed "$1")\(/\{0,1\}\([[:space:]]\|\$\)\)#$(for_sed "$2")\1#g" "$3"
}

# The files that sources such as mirror+file:/etc/apt/mirrors/debian.list name. Each lists URLs.
apt_mirror_lists() {
  grep -hsv '^[[:space:]]*#' /etc/apt/sources.list /etc/apt/sources.list.d/* |
    grep -Eo 'mirror\+(file|copy):/[^[:space:]]+' | sed -e 's#^[^/]*/*#/#' -e 's#/*$##' | sort -u
}

# Keeps a package manager's temporary files and caches out of the layer.
leave_no_traces() {
  mkdir -p "$build/tmp" "$build/home"
  chmod 1777 "$build/tmp"
  export TMPDIR="$build/tmp" XDG_CACHE_HOME="$build/home/cache"
}

install_apt() {
  need apt-get "start from Debian or Ubuntu, such as hutch:base"
  leave_no_traces
  apt-get update -q
  apt-get install -qy --no-install-recommends -o Dpkg::Use-Pty=0 -- "$@"
}

run_micromamba() {
  program=$(command -v micromamba) || program=$build/micromamba
  [ -x "$program" ] || refuse "neither the image nor the host's PATH has micromamba; install it"
  HOME=$build/home MAMBA_ROOT_PREFIX=$build/conda "$program" "$@"
}

# Nothing activates the environment in a sandbox, so what activation sets goes in the image.
keep_conda_activation() {
  (
    for name in $(env | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p'); do
      [ "$name" = PATH ] || unset "$name" 2>/dev/null || true
    done
    run_micromamba run --prefix "$conda_prefix" env
  ) >"$build/activated"
  grep -E '^[A-Za-z][A-Za-z0-9_]*=' "$build/activated" |
    grep -Ev '^(CONDA_|MAMBA_|(HOME|PATH|PWD|OLDPWD|SHLVL|PS1)=|[^=]*BACKUP)' >>"$build/variables" || true
  keep "CONDA_PREFIX=$conda_prefix"

  added=
  for directory in $(sed -n 's/^PATH=//p' "$build/activated" | tr : ' '); do
    case :$added$PATH: in
      *:"$directory":*) ;;
      *) [ "${directory#"$conda_prefix"/}" = "$directory" ] || added=$added$directory: ;;
    esac
  done
  PATH=$added$PATH
  keep "PATH=$PATH"
  # A login shell starts from a PATH of its own.
  mkdir -p /etc/profile.d
  printf "export PATH='%s'\n" "$PATH" >/etc/profile.d/hutch-conda.sh
}

install_conda() {
  leave_no_traces
  verb=create
  [ ! -d "$conda_prefix/conda-meta" ] || verb=install
  run_micromamba "$verb" --yes --prefix "$conda_prefix" --override-channels \
    --channel "${CONDA_CHANNELS:-conda-forge}" -- "$@" || return
  keep_conda_activation
}

install_pip() {
  python3 -m pip --version >/dev/null 2>&1 ||
    refuse "the image has no pip; add python3-pip to packages.apt, or start from hutch:agent"
  leave_no_traces
  PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore PIP_DISABLE_PIP_VERSION_CHECK=1 \
    python3 -m pip install --no-input -- "$@"
}

install_npm() {
  need npm "add nodejs to packages.conda, or start from hutch:agent"
  leave_no_traces
  npm install --global --no-audit --no-fund --no-update-notifier -- "$@"
  # NODE_PATH lets require() find them.
  modules=$(npm root --global)
  case :${NODE_PATH-}: in
    *:"$modules":*) ;;
    *) keep "NODE_PATH=${NODE_PATH:+$NODE_PATH:}$modules" ;;
  esac
}

install_cargo() {
  need cargo "add rust to packages.conda, or start from hutch:agent"
  leave_no_traces
  mkdir -p "$build/cargo"
  for file in "${CARGO_HOME:-$HOME/.cargo}"/config*; do
    [ ! -f "$file" ] || cp "$file" "$build/cargo"
  done
  CARGO_HOME=$build/cargo cargo install --root /usr/local -- "$@"
}

install_go() {
  need go "add go-nocgo to packages.conda, or start from hutch:agent"
  leave_no_traces
  # One command takes packages of one module only.
  for package; do
    case $package in
      *@*) ;;
      *) package=$package@latest ;;
    esac
    GOBIN=/usr/local/bin GOPATH=$build/go GOMODCACHE=$build/go/modules go install -- "$package"
  done
}

install_dotnet() {
  need dotnet "add dotnet to packages.conda with apt's libssl3 and libicu72, or start from hutch:agent"
  leave_no_traces
  export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 NUGET_PACKAGES="$build/nuget-packages"
  export DOTNET_GENERATE_ASPNET_CERTIFICATE=false # Otherwise the layer would hold a private key.
  for package; do
    case $package in
      *@*) set -- "${package%@*}" --version "${package##*@}" ;;
      *) set -- "$package" ;;
    esac
    dotnet tool install --tool-path /usr/local/bin "$@"
  done
  # NuGet records where each package came from.
  [ -e /NuGet.Config ] || return 0
  tr '"' '\n' </NuGet.Config | grep -E "://|^$build/" | while read -r source; do
    grep -rFl -e "$source" /usr/local/bin/.store --include='*.json' --include='.nupkg.metadata' |
      while read -r file; do replace_text "$source" mirror "$file"; done
  done
}

# install_if_offered conda|pip PACKAGE is false if the solver or the index says that there is no
# such package. Any other failure ends the step, so that no cache records the package as missing.
install_if_offered() {
  : >"$build/pip.log"
  status=0
  PIP_LOG=$build/pip.log "install_$1" "$2" >"$build/attempt" 2>&1 || status=$?
  cat "$build/attempt"
  [ "$status" != 0 ] || return 0
  # pip says the same of an index that gave no answer. Only its log tells the two apart. A host
  # where the index's name does not exist has no such index, and trying again would not help.
  if grep -Eq 'Could not solve for environment specs|No matching distribution' "$build/attempt" &&
    ! grep 'Could not fetch URL' "$build/pip.log" | grep -Eqv ' 404 |Name or service not known'; then
    return 1
  fi
  refuse "$1 failed to install $2, and not because its index lacks it"
}

run_script() {
  shell=bash
  has bash || shell='sh'
  "$shell" -eo pipefail "$build/setup_script"
}
