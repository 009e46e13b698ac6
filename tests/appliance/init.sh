#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the guest that scripts/boot-appliance boots. It never leaves the initramfs.
# If a step fails, the kernel panics and QEMU exits.
set -e
/bin/busybox --install -s /bin

# expect WHAT STATUS PATTERN COMMAND...
expect() {
  what=$1 wanted=$2 pattern=$3 status=0
  shift 3
  output=$("$@" 2>&1) || status=$?
  if [ "$status" != "$wanted" ] || ! echo "$output" | grep -Eq "$pattern"; then
    printf 'FAILED: %s\n%s exited with %s:\n%s\n' "$what" "$*" "$status" "$output"
    sleep 1  # For the console to drain.
    exit 1
  fi
  echo "ok: $what"
}

inside() {
  hutch exec box sh -c "$1"
}

for module in /modules/*.ko; do
  # Some drive a processor feature that the guest lacks.
  insmod "$module" 2>/dev/null || true
done
mkdir -p /dev /images /proc /state /sys
mount -t devtmpfs devtmpfs /dev
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t ext4 /dev/vda /images
mount -t tmpfs -o size=64m tmpfs /state
mount -o remount,ro /
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
ip route add default via 10.0.2.2
export PATH=/bin HUTCH_ROOT=/state/hutch TMPDIR=/state

expect "doctor finds that sandboxes run" 0 '^Sandboxes can run' hutch doctor
echo "$output"
expect "an image is made and saved" 0 '' sh -c 'hutch pull hutch:busybox &&
  hutch tag hutch:busybox app && hutch save -o /state/app.tar app && gzip -1 /state/app.tar'
expect "a gzipped image loads" 0 app hutch --root /images load -i /state/app.tar.gz
remote=registry.site.test:5000/appliance/$(uname -m)
expect "an image is pushed and pulled over TLS" 0 '' sh -c "hutch tag app $remote &&
  hutch push $remote && hutch --root /state/other pull $remote"
# A build needs id-mapped mounts, which this kernel's tmpfs lacks.
expect "a Dockerfile is built" 0 '^made$' sh -c 'printf "FROM app\nRUN echo made >/file\n" |
  hutch --root /images build -q -t built - && hutch --root /images run --rm built cat /file'
rm -r /state/*
mount -o remount,ro /images

expect "a limited sandbox starts" 0 '^[0-9a-f]{64}$' hutch --image-store /images run -d --name box \
  --userns host -m 32m --cpus 0.5 --pids-limit 16 -p 8080:80 app httpd -f -h /etc
expect "its root is not the initramfs" 0 '^overlay / ' inside 'grep " / " /proc/mounts'
expect "the initramfs is out of its reach" 1 '^0$' inside 'grep -c rootfs /proc/mounts'
expect "its port is published" 0 '^root:' sh -c \
  'for try in 1 2 3 4 5; do wget -q -O - http://127.0.0.1:8080/passwd && break; sleep 1; done'
expect "a file comes out as a tar" 0 '^passwd$' sh -c 'hutch cp box:/etc/passwd - | tar t'

expect "the limits are set" 0 '^33554432 50000 100000 16$' \
  inside 'cd /sys/fs/cgroup && cat memory.max cpu.max pids.max | xargs'
expect "it may use 8 MiB" 0 '' hutch exec box dd if=/dev/zero of=/dev/null bs=8M count=1
expect "it may not use 64 MiB" 137 '' hutch exec box dd if=/dev/zero of=/dev/null bs=64M count=1
expect "its CPU is throttled" 0 '^nr_throttled [1-9]' \
  inside 'timeout 2 sh -c "while :; do :; done"; cat /sys/fs/cgroup/cpu.stat'
expect "it may not have 20 processes" 2 "can't fork" inside 'seq 20 | while read -r _; do sleep 2 & done'
expect "it is removed" 0 box hutch rm -f box

run_once() {
  hutch --image-store /images run --rm --userns host "$@"
}
expect "seccomp forbids a call" 1 'not permitted' run_once app unshare -U true
expect "nothing else forbids it" 0 '' run_once --security-opt seccomp=unconfined app unshare -U true
echo a-secret-value | hutch vault set team KEY --host http://site.test
# shellcheck disable=SC2016  # The sandbox expands it.
expect "a vault's secret is sent" 0 '^site.test$' run_once --vault team --allow-host site.test app \
  sh -c 'wget -q -O - --header "X-Key: $KEY" http://site.test/who'
expect "Docker's socket is served" 0 '^DOCKER_HOST=unix://' hutch serve -- env
expect "the store is reset" 0 '^none$' sh -c 'hutch reset -f && ! ls -A /state/hutch && echo none'
expect "no cgroup is left" 1 '^0$' sh -c 'ls /sys/fs/cgroup | grep -c hutch'

echo "The appliance passed, on Linux $(uname -rm)"
poweroff -f
