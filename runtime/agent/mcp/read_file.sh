# shellcheck shell=sh
# Prints the file "$1".
if [ -e "$1" ] && [ ! -f "$1" ]; then
  echo "it is not a regular file" >&2
  exit 1
fi
exec cat "$1"
