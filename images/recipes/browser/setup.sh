# shellcheck shell=sh
# Finishes the root filesystem "$1" of hutch:browser.
root=$1

chroot "$root" useradd --uid 1000 --user-group --create-home --shell /bin/bash browser
chroot "$root" install -d -o browser -g browser /home/browser/Downloads

# The cache of fonts holds their directories' times exactly, and the image keeps only whole seconds
# from before mmdebstrap began. With a stale cache, every start would read all the fonts again.
earlier=@$(stat -c %Y "$0")
chroot "$root" find -L /usr/share/fonts /usr/local/share/fonts -type d -exec touch -d "$earlier" {} +
chroot "$root" fc-cache --force --system-only

# Only noVNC's pages are wanted. Its package would bring Node.js and a part of OpenStack with them.
cd "$root/var/cache/apt/archives/partial" || exit
APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get download novnc
dpkg-deb --fsys-tarfile novnc_*.deb | tar -C "$root" -x ./usr/share/novnc ./usr/share/doc/novnc
rm novnc_*.deb
