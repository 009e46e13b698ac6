# shellcheck shell=sh
# Finishes the root filesystem "$1" of hutch:browser.
root=$1

chroot "$root" useradd --uid 1000 --user-group --create-home --shell /bin/bash browser
chroot "$root" install -d -o browser -g browser /home/browser/Downloads

# Only noVNC's pages are wanted. Its package would bring Node.js and a part of OpenStack with them.
cd "$root/var/cache/apt/archives/partial" || exit
APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get download novnc
dpkg-deb --fsys-tarfile novnc_*.deb | tar -C "$root" -x ./usr/share/novnc ./usr/share/doc/novnc
rm novnc_*.deb
