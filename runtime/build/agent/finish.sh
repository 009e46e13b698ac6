#!/bin/bash
install -m 755 /.hutch-build/hutch-check /usr/local/bin

cat >/etc/chromium.d/hutch <<'END'
# Chromium's own sandbox needs a user other than root, and user namespaces, which Hutch's default
# seccomp profile denies. Without them, Hutch's sandbox is the only one.
if [ "$(id -u)" = 0 ] || ! unshare --user true 2>/dev/null; then
  export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox"
fi
END

# conda's Go is made for a system without a C compiler.
printf '%s\n' CGO_ENABLED=1 CC=gcc CXX=g++ >>/opt/conda/go/go.env
