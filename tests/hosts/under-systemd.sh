#!/usr/bin/env bash
# Boots systemd, and runs a command as an ordinary user whose manager is running. It creates that
# user and takes over the cgroup tree, so it is for the guest of scripts/in-vm only.
#
#   scripts/in-vm tests/hosts/under-systemd.sh [--root] COMMAND [ARG...]
set -euo pipefail

readonly id=64123 units=/etc/systemd/system checkout=/srv/checkout
grep -qw 'cgroup_no_v1=all' /proc/cmdline || {
  echo "${0##*/}: this is not the guest" >&2
  exit 1
}

user=tester user_variables="XDG_RUNTIME_DIR=/run/user/$id HUTCH_TEST_USER=subordinate"
if [[ $1 == --root ]]; then
  user=root user_variables=
  shift
fi

useradd --create-home --uid "$id" --key "UID_MAX=$id" tester
mount --bind --mkdir . "$checkout"
install -m 666 /dev/null /srv/output
install -m 666 /dev/null /srv/status

{
  echo '#!/bin/bash'
  printf '%q ' "${@/#"$PWD"/$checkout}"
  # shellcheck disable=SC2016  # The status is for that script to expand.
  echo '; echo $? >/srv/status'
} >/srv/command
chmod 755 /srv/command

# Like a login session, the service is in a cgroup that is not the user's.
cat >"$units/hutch-test.service" <<EOF
[Unit]
DefaultDependencies=no
Requires=dbus.service user@$id.service
After=dbus.service user@$id.service
SuccessAction=exit-force
FailureAction=exit-force
[Service]
Type=oneshot
User=$user
WorkingDirectory=$checkout
Environment=TMPDIR=$TMPDIR CI=${CI-} $user_variables
ExecStart=/srv/command
StandardOutput=file:/srv/output
EOF
# Otherwise logind and pam_systemd would see to these.
mkdir -p "$units"/user{,-runtime-dir}@.service.d
cat >"$units/user@.service.d/without-logind.conf" <<EOF
[Service]
PAMName=
Environment=XDG_RUNTIME_DIR=/run/user/%i
EOF
cat >"$units/user-runtime-dir@.service.d/without-logind.conf" <<EOF
[Service]
ExecStart=
ExecStart=install -d -m 700 -o %i -g %i /run/user/%i
EOF
for unit in systemd-tmpfiles-setup.service systemd-timesyncd.service; do
  ln -sf /dev/null "$units/$unit"
done

echo '+cpu +cpuset +hugetlb +io +memory +pids' >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/machine
timeout --signal KILL 2400 unshare --pid --kill-child --mount-proc sh -ec '
  echo 0 >/sys/fs/cgroup/machine/cgroup.procs
  exec unshare --cgroup sh -ec "
    umount /sys/fs/cgroup
    mount -t cgroup2 -o nsdelegate cgroup2 /sys/fs/cgroup
    mount --bind /dev/ttyS1 /dev/console
    exec env container=guest /lib/systemd/systemd --log-target=console --unit=hutch-test.service"' || true

cat /srv/output
[[ -s /srv/status ]] || echo "${0##*/}: systemd never finished the command" >&2
[[ $(</srv/status) == 0 ]]
