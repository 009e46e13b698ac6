#!/usr/bin/env bash
# Tests the installed systemd units across a reboot. It changes the system, so it is for the guest.
#
#   scripts/in-vm --twice tests/hosts/under-systemd.sh --root tests/hosts/service-units.sh BUILD
set -euo pipefail
exec 2>&1
grep -qw 'cgroup_no_v1=all' /proc/cmdline || {
  echo "${0##*/}: this is not the guest"
  exit 1
}

export HUTCH_ROOT=$TMPDIR/store
build=$(realpath "$1")
readonly build units=/etc/systemd/system
readonly command='trap "echo saved; exit 0" USR1; echo up; sleep 1; touch /tmp/ready; sleep 1d & wait'

# A boot takes minutes, so a failure is noted on the disk and the test goes on.
expect() {
  if [[ $2 == "$3" ]]; then
    echo "ok: $1"
  else
    echo "FAILED: $1: expected '$2', got '$3'" | tee -a "$TMPDIR/failures"
    sync "$TMPDIR/failures" "$TMPDIR"
  fi
}
field() { hutch inspect "$1" | jq -r ".[0]$2"; }
running() { hutch ps --json | jq -r '[.[].name] | sort | join(" ")'; }

# The guest's root is new at each boot, so this stands in for a package that stays installed.
DESTDIR=/run/staged cmake -DCMAKE_INSTALL_PREFIX="$build" -DCOMPONENT=systemd \
  -P "$build/packaging/cmake_install.cmake" >/dev/null
cp "/run/staged$build/lib/systemd/system/"* "$units"
for unit in hutch@ hutch-restart; do
  mkdir "$units/$unit.service.d"
  printf '[Unit]\nDefaultDependencies=no\n[Service]\nEnvironment=HUTCH_ROOT=%s\n' "$HUTCH_ROOT" \
    >"$units/$unit.service.d/test.conf"
done
PATH=$build/bin:$PATH
systemctl enable hutch@db hutch-restart
expect 'both are wanted at boot' 'hutch-restart.service hutch@db.service' \
  "$(find "$units/multi-user.target.wants" -name 'hutch*' -printf '%f\n' | LC_ALL=C sort | xargs)"

check_db() {
  expect 'ready means healthy' healthy "$(field db .state.health.status)"
  local unit
  unit=/sys/fs/cgroup$(systemctl show -P ControlGroup hutch@db)
  expect 'the cgroup is inside the unit' "$unit/hutch-$(field db .id)/hutch-container" \
    "$(field db '.cgroups[0]')"
  expect 'the limit is in force' $((64 << 20)) "$(<"$(field db '.cgroups[0]')/memory.max")"
}

create_db() {
  "$@" create --name db -m 64m --tmpfs /tmp --stop-signal USR1 --restart on-failure \
    --health-cmd 'test -e /tmp/ready' --health-interval 500ms hutch:busybox sh -c "$command" >/dev/null
}

check_user_unit() {
  local as=(setpriv --reuid tester --regid tester --init-groups env -u HUTCH_ROOT HOME=/home/tester
    "XDG_RUNTIME_DIR=/run/user/$(id -u tester)")
  local store=$TMPDIR/users-store
  install -d -o tester -g tester "$store"
  mkdir -p /etc/systemd/user/hutch@.service.d
  cp "/run/staged$build/lib/systemd/user/hutch@.service" /etc/systemd/user
  printf '[Service]\nEnvironment=HUTCH_ROOT=%s\n' "$store" >/etc/systemd/user/hutch@.service.d/test.conf
  local own=("${as[@]}" hutch --root "$store")
  create_db "${own[@]}"
  "${as[@]}" systemctl --user daemon-reload
  "${as[@]}" systemctl --user start hutch@db
  expect "a user's unit is ready when healthy" healthy \
    "$("${own[@]}" inspect db | jq -r '.[0].state.health.status')"
  "${as[@]}" systemctl --user stop hutch@db
  expect "a user's unit stops cleanly" 'up saved' "$("${own[@]}" logs db | xargs)"
}

if [[ ! -e $HUTCH_ROOT ]]; then
  create_db hutch
  systemctl start hutch@db
  check_db
  systemctl stop hutch@db
  expect 'the stop is clean' 'up saved 0 success' \
    "$(hutch logs db | xargs) $(field db .state.exit_code) $(systemctl show -P Result hutch@db)"

  systemctl start hutch@db
  hutch kill -s HUP db >/dev/null
  until [[ $(field db .state.restart_count) == 1 ]]; do sleep 0.2; done
  hutch wait --condition healthy --timeout 2m db
  expect 'a restart by policy keeps the unit' active "$(systemctl is-active hutch@db)"
  check_db

  for policy in always unless-stopped; do
    for name in "$policy" "$policy-halted"; do
      hutch run -d --name "$name" --restart "$policy" hutch:busybox sleep 1d >/dev/null
    done
    hutch stop "$policy-halted" >/dev/null
  done
  echo 'The guest goes down, without a sync, while three sandboxes run.'
else
  systemctl start hutch@db hutch-restart
  check_db
  expect 'they return after a reboot' 'always always-halted db unless-stopped' "$(running)"
  systemctl stop hutch-restart
  expect 'the unit stops its sandboxes' 'db 143' "$(running) $(field always .state.exit_code)"
  systemctl start hutch-restart
  expect 'they return after a clean stop' 'always always-halted db unless-stopped' "$(running)"
  systemctl stop hutch@db hutch-restart
  expect 'nothing is left' '' "$(running)$(find /sys/fs/cgroup -regex '.*/hutch-[0-9a-f]*')"
  check_user_unit
  [[ ! -e $TMPDIR/failures ]]
fi
