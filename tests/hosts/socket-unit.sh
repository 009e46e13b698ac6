#!/usr/bin/env bash
# Tests hutch.socket under the system's manager and a user's. It changes the system, so it is for
# the guest.
#
#   scripts/in-vm tests/hosts/under-systemd.sh --root tests/hosts/socket-unit.sh BUILD
set -euo pipefail
exec 2>&1
grep -qw 'cgroup_no_v1=all' /proc/cmdline || {
  echo "${0##*/}: this is not the guest"
  exit 1
}

build=$(realpath "$1")
readonly build limit=$((64 << 20))
PATH=$build/bin:$PATH
DESTDIR=/run/staged cmake -DCMAKE_INSTALL_PREFIX="$build" -DCOMPONENT=systemd \
  -P "$build/packaging/cmake_install.cmake" >/dev/null

status=0
expect() {
  if [[ $2 == "$3" ]]; then
    echo "ok: $manager: $1"
  else
    echo "FAILED: $manager: $1: expected '$2', got '$3'"
    status=1
  fi
}

# check_socket sets the variables that these use.
control() { "${as[@]}" systemctl "--$manager" "$@"; }
own() { "${as[@]}" hutch --root "$store" "$@"; }
running() { own ps --json | jq -r '[.[].name] | sort | join(" ")'; }
api() {
  "${as[@]}" curl -sS --max-time 300 --unix-socket "$socket" "http://docker$1" "${@:2}"
}

start_container() {
  local body='{"Image":"hutch:busybox","Cmd":["sleep","1d"],"HostConfig":{"Memory":'$limit'}}'
  expect "$1 is created" null "$(api "/containers/create?name=$1" -d "$body" | jq .message)"
  expect "$1 is started" 204 "$(api "/containers/$1/start" -X POST -w '%{http_code}')"
  expect "$1 has its limit" "$limit" \
    "$(cat "$(own inspect "$1" | jq -r '.[0].cgroups[0]')/memory.max")"
}

# check_socket MANAGER USER SOCKET
check_socket() {
  local manager=$1 user=$2 socket=$3
  local store=$TMPDIR/store-of-$user units=/etc/systemd/$manager
  local as=(setpriv --reuid "$user" --regid "$user" --init-groups
    env "HOME=$(getent passwd "$user" | cut -d: -f6)" "XDG_RUNTIME_DIR=${socket%/*}")
  install -d -o "$user" -g "$user" "$store"
  mkdir -p "$units"/hutch.{socket,service}.d
  cp "/run/staged$build/lib/systemd/$manager"/hutch.{socket,service} "$units"
  printf '[Unit]\nDefaultDependencies=no\n' |
    tee "$units/hutch.socket.d/test.conf" >"$units/hutch.service.d/test.conf"
  printf '[Service]\nEnvironment=HUTCH_ROOT=%s\n' "$store" >>"$units/hutch.service.d/test.conf"
  own pull hutch:busybox >/dev/null
  control daemon-reload
  control enable --now hutch.socket

  expect 'the socket is for its owner' "$user 600" "$(stat -c '%U %a' "$socket")"
  expect 'nothing runs without a client' inactive "$(control is-active hutch.service)"
  expect 'a client starts the server' 'OK active' "$(api /_ping) $(control is-active hutch.service)"
  start_container first

  local deadline=$((SECONDS + 120))
  while control -q is-active hutch.service && ((SECONDS < deadline)); do sleep 2; done
  expect 'the server ends when it is idle' 'inactive success' \
    "$(control is-active hutch.service) $(control show -P Result hutch.service)"
  expect 'the sandbox outlives it' first "$(running)"

  # The unit's cgroup still has what the first server left in it.
  start_container second
  control stop hutch.socket hutch.service
  expect 'the stop is clean' 'success gone' \
    "$(control show -P Result hutch.service) $([[ -e $socket ]] || echo gone)"
  expect 'sandboxes outlive the stop' 'first second alive' \
    "$(running) $(own exec second echo alive)"

  control start hutch.socket
  for name in first second; do
    expect "$name is removed" 204 "$(api "/containers/$name?force=1" -X DELETE -w '%{http_code}')"
  done
  control disable --now hutch.socket
  control stop hutch.service
  expect 'nothing is left' '' "$(own ps -aq)$(find /sys/fs/cgroup -regex '.*/hutch-[0-9a-f]*')"
}

check_socket system root /run/hutch.sock
check_socket user tester "/run/user/$(id -u tester)/hutch.sock"
exit "$status"
