#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the guest that scripts/in-vm boots. If it fails, the kernel panics and QEMU
# exits. Serial port 1 carries the command's output, and port 2 its status. The power then goes
# off with nothing synced or stopped.
set -e
/bin/busybox --install -s /bin

for module in /modules/*.ko; do
  # Some drive a processor feature that the guest lacks.
  insmod "$module" || true
done

mount_at() {
  mkdir -p "$1"
  target=$1
  shift
  mount "$@" "$target"
}

mount_at /host -t 9p -o ro,trans=virtio,msize=524288,cache=loose host
mount_at /changes -t tmpfs tmpfs
mkdir /changes/upper /changes/work
mount_at /new -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work overlay
mount_at /new/proc -t proc proc
mount_at /new/sys -t sysfs sysfs
mount_at /new/sys/fs/cgroup -t cgroup2 -o nsdelegate cgroup2
mount_at /new/run -t tmpfs -o mode=755 tmpfs
mount_at /new/dev -t devtmpfs devtmpfs
mount_at /new/dev/pts -t devpts -o ptmxmode=666 devpts
mount_at /new/dev/shm -t tmpfs tmpfs
mount_at /new/scratch -t ext4 /new/dev/vda
mount_at /new/usr/lib/modules -o bind "/host$(readlink /all-modules)"
chmod 1777 /new/scratch
ln -s /proc/self/fd /new/dev/fd
ip link set lo up
stty -F /new/dev/ttyS1 raw
stty -F /new/dev/ttyS2 raw

cp /bin/busybox /command /new/run/
# shellcheck disable=SC2016  # The status is for the inner shell to expand.
exec switch_root /new /run/busybox sh -c '
  HOME=/root TERM=dumb TMPDIR=/scratch /bin/bash /run/command </dev/null >/dev/ttyS1 2>&1
  echo $? >/dev/ttyS2
  /run/busybox poweroff -n -f'
