# shellcheck shell=bash
# For benchmarks that run other engines, in mount and network namespaces of their own. Each function
# takes the benchmark's scratch directory first.

# crun refuses hybrid hosts, and engines put their cgroups at the top of each hierarchy. So a peer
# gets namespaces where there is no v2 tree, and where the v1 trees begin at our own cgroups.
make_cgroup_view() {
  local controllers path
  mount --mkdir -t tmpfs tmpfs "$1/cgroups"
  while IFS=: read -r _ controllers path; do
    if [[ -n $controllers ]]; then
      mount --bind --mkdir "/sys/fs/cgroup/${controllers#name=}$path" \
        "$1/cgroups/${controllers#name=}"
    fi
  done </proc/self/cgroup
  for path in "$1"/cgroups/*,*; do
    [[ ! -e $path ]] || ln -s "${path##*/}" "${path%,*}"
  done
}

# as_peer WORK COMMAND [ARG...]
as_peer() {
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    "${@:2}"
  else
    # shellcheck disable=SC2016  # The arguments are for the inner shell to expand.
    unshare --mount --cgroup sh -c 'mount --rbind "$0" /sys/fs/cgroup && exec "$@"' \
      "$1/cgroups" "${@:2}"
  fi
}

# Starts dockerd with its default network and storage, and points `docker` at it. Only this
# namespace's own settings can be written.
start_docker() {
  # shellcheck disable=SC2016  # It is for the inner shell to expand.
  local apart='for part in /proc/sys/fs /proc/sys/kernel /proc/sys/vm; do
    mount -o bind,ro $part $part; done; mount -t tmpfs tmpfs /run; exec "$@"'
  export DOCKER_HOST=unix://$1/docker.sock DOCKER_CONFIG=$1/docker-client
  jq -n --arg key "$1/key.json" '{"deprecated-key-path": $key}' >"$1/daemon.json"
  as_peer "$1" unshare --mount sh -ec "$apart" sh \
    dockerd --config-file "$1/daemon.json" --host "$DOCKER_HOST" --data-root "$1/docker" \
    --pidfile "$1/docker.pid" --cgroup-parent "hutch-bench-$$" &>"$1/docker.log" &
  for _ in {1..300}; do
    ! docker ps &>/dev/null || return 0
    sleep 0.1
  done
  die "dockerd did not start: $(tail -n 5 "$1/docker.log")"
}

stop_docker() {
  local pid
  pid=$(<"$1/docker.pid") || return
  docker ps --quiet | xargs -r docker rm --force >/dev/null
  kill "$pid"
  tail --pid "$pid" --sleep-interval 0.1 -f /dev/null
  as_peer "$1" find /sys/fs/cgroup -maxdepth 2 -depth -type d -name "hutch-bench-$$" -delete
}
