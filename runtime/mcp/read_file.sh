# shellcheck shell=sh
# Prints the file "$1", up to $2 bytes.
if [ -e "$1" ] && [ ! -f "$1" ]; then
  echo "it is not a regular file" >&2
  exit 1
fi
exec head -c "$2" "$1"
