# shellcheck shell=bash disable=SC2154  # The benchmark sets $work, its scratch directory.
# Runs other engines, for a benchmark that has mount and network namespaces of its own.

readonly peer_cgroup=hutch-bench-$$-peer

# Debian 12's crun compiles its seccomp filter at every start, so a newer one is a fairer peer.
find_crun() {
  local prefix=$HUTCH_DEV_CACHE/crun
  if [[ ! -x $prefix/bin/crun ]] && command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge crun >&2 || true
  fi
  PATH=$prefix/bin:$PATH command -v crun
}

# What engines keep outside their stores goes to memory, where most hosts have /run anyway.
#
# crun refuses hybrid hosts, and engines put their cgroups at the top of each hierarchy. So a peer
# gets namespaces where there is no v2 tree, and where the v1 trees begin at our own cgroups.
prepare_for_peers() {
  local controllers path
  mount -t tmpfs tmpfs /run
  mount -t tmpfs tmpfs /var/lib
  mkdir /run/cgroups
  while IFS=: read -r _ controllers path; do
    if [[ -n $controllers ]]; then
      mount --bind --mkdir "/sys/fs/cgroup/${controllers#name=}$path" \
        "/run/cgroups/${controllers#name=}"
    fi
  done </proc/self/cgroup
  for path in /run/cgroups/*,*; do
    [[ ! -e $path ]] || ln -s "${path##*/}" "${path%,*}"
  done

  # Only this network namespace's own settings can be written.
  # shellcheck disable=SC2016  # It is for the inner shell to expand.
  local view='for part in /proc/sys/{fs,kernel,vm}; do mount -o bind,ro $part $part; done' kinds=--mount
  if [[ ! -e /sys/fs/cgroup/cgroup.controllers ]]; then
    view+='; mount --rbind /run/cgroups /sys/fs/cgroup' kinds+=' --cgroup'
  fi
  # shellcheck disable=SC2086  # It has several words.
  coproc peer_holder { exec unshare $kinds bash -ec "$view; echo; read -r _"; }
  read -r -u "${peer_holder[0]}"
  # podman's monitor leaves a file named oom in its working directory.
  peer_namespaces="nsenter $kinds --wd=$work --target $!"

  # Its default limits on descriptors and processes are more than some machines grant.
  cat >/run/containers.conf <<END
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
END
  export CONTAINERS_CONF=/run/containers.conf
  # shellcheck disable=SC2034  # It is for the benchmark.
  podman="podman --root $work/podman --runroot /run/podman --storage-driver overlay"
}

# Gives the bundles the files of hutch:base.
make_rootfs() {
  $hutch run --name files hutch:base true
  $hutch cp files:/. "$work/rootfs"
  $hutch rm files >/dev/null
}

# make_bundle NAME COMMAND-AS-JSON [FILTER]
make_bundle() {
  mkdir "$work/$1"
  $crun spec --bundle "$work/$1"
  jq --from-file benchmarks/crun-config.jq --argjson command "$2" \
    --slurpfile profile /usr/share/containers/seccomp.json --arg machine "$(uname -m)" \
    --arg debian_architecture "$(dpkg --print-architecture)" <"$work/$1/config.json" |
    jq --arg path "$work/rootfs" ".root.path = \$path | ${3-.}" >"$work/config.json"
  mv "$work/config.json" "$work/$1/"
}

# as_peer COMMAND [ARG...]
as_peer() {
  $peer_namespaces "$@"
}

# Starts dockerd with its default network and storage, and points `docker` at it.
start_docker() {
  export DOCKER_HOST=unix://$work/docker.sock DOCKER_CONFIG=$work/docker-client
  mkdir "$DOCKER_CONFIG"
  echo '{}' >"$DOCKER_CONFIG/config.json"
  jq -n --arg key "$work/key.json" '{"deprecated-key-path": $key}' >"$work/daemon.json"
  as_peer dockerd --config-file "$work/daemon.json" --host "$DOCKER_HOST" \
    --data-root "$work/docker" --pidfile "$work/docker.pid" --cgroup-parent "$peer_cgroup" \
    &>"$work/docker.log" &
  for _ in {1..300}; do
    ! docker ps &>/dev/null || return 0
    sleep 0.1
  done
  die "dockerd did not start: $(tail -n 5 "$work/docker.log")"
}

stop_peers() {
  if [[ -e $work/docker.pid ]]; then
    local pid
    pid=$(<"$work/docker.pid")
    docker ps --all --quiet | xargs -r docker rm --force >/dev/null
    kill "$pid"
    tail --pid "$pid" --sleep-interval 0.1 -f /dev/null
  fi
  # shellcheck disable=SC2086  # It has several words.
  [[ ! -e $work/podman ]] || as_peer $podman rm --all --force --time 0 >/dev/null
  as_peer find /sys/fs/cgroup -depth -type d -path "*/$peer_cgroup*" -delete
}
