#!/bin/bash
# The parts of hutch:agent that a mirror may lack. The image is of use without them, so the build
# goes on, and says what is missing.
# shellcheck source=runtime/build/scripts/actions.sh
. /.hutch-build/actions.sh

# lack NAME REASON
lack() {
  echo "$1: $2" >>"$build/missing"
  echo "MISSING $1: $2"
}

# These stay the image's runtimes even when apt brings Debian's.
for program in python python3 pip pip3 node npm npx go gofmt cargo rustc; do
  ln -s "$conda_prefix/bin/$program" /usr/local/bin
done

if ! install_if_offered conda rust=1.97; then
  install_conda rust
  lack rust "conda-forge gave no 1.97, so the image has $(rustc --version | cut -d ' ' -f 2)"
fi
for package in pikepdf markitdown; do
  install_if_offered conda "$package" || install_if_offered pip "$package" ||
    lack "$package" "neither conda-forge nor PyPI gave it"
done
install_if_offered pip backtrader || lack backtrader "PyPI did not give it"
