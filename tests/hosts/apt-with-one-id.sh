#!/usr/bin/env bash
# A user without subordinate ids installs a package that makes a user and gives it files.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"

if [[ ${1-} != --as-user ]]; then
  as_root build/bin/hutch --root build/test-images save hutch:base |
    scripts/as-user single tests/hosts/apt-with-one-id.sh --as-user
  echo '1 passed, 0 failed, 0 skipped'
  exit
fi

HUTCH_ROOT=$(mktemp -d)
export HUTCH_ROOT
trap 'build/bin/hutch reset --force' EXIT
build/bin/hutch load
build/bin/hutch run --rm --interactive hutch:base bash -e <<'EOF'
[[ $(wc -l </proc/self/uid_map) == 1 && $(tr -s ' ' </proc/self/uid_map) == ' 0 0 1' ]]
mkdir -p /package/{DEBIAN,var/lib/service} /repository
printf '%s\n' 'Package: service' 'Version: 1' 'Architecture: all' 'Maintainer: none' \
  'Description: none' >/package/DEBIAN/control
printf '%s\n' '#!/bin/sh -e' 'useradd --system service' 'chown service:adm /var/lib/service' \
  >/package/DEBIAN/postinst
chmod 755 /package/DEBIAN/postinst
cd /repository
dpkg-deb --build /package service.deb
{
  cat /package/DEBIAN/control
  printf '%s\n' 'Filename: service.deb' "Size: $(wc -c <service.deb)" \
    "SHA256: $(sha256sum service.deb | cut -d ' ' -f 1)"
} >Packages
# apt fetches by this method as its own user, as it does over HTTP.
echo 'deb [trusted=yes] copy:/repository ./' >/etc/apt/sources.list
apt-get update --error-on=any </dev/null
apt-get install --yes service </dev/null
id service
EOF
