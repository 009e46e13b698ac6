#!/usr/bin/env bash
# Runs a command with $TMPDIR on a filesystem that enforces project quotas. For scripts/in-vm only:
# it formats the guest's scratch disk anew.
#
#   tests/hosts/with-quotas.sh ext4|xfs COMMAND [ARG...]
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

[[ ${TMPDIR-} == /scratch && $(findmnt --noheadings --output SOURCE /scratch) == */vda ]] ||
  { echo "run this through scripts/in-vm" >&2 && exit 1; }
umount /scratch
if [[ $1 == ext4 ]]; then
  modprobe quota_v2
  mkfs.ext4 -q -F -O quota,project /dev/vda 512M
else
  modprobe xfs
  mkfs.xfs -q -f -d size=512m /dev/vda
fi
mount -o prjquota /dev/vda /scratch
HUTCH_TEST_QUOTAS=1 exec "${@:2}"
