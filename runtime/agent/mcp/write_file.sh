# shellcheck shell=sh
# Makes its input, of $2 bytes, the content of the file "$1". "$3" is an unused name.
set -eu

refuse() {
  echo "$1" >&2
  exit 1
}

file=$1
[ ! -L "$file" ] || file=$(readlink -f "$file")
directory=${file%/*}/
[ "$file" != "$directory" ] || refuse "it names a directory"
mkdir -p "$directory"
if [ -e "$file" ]; then
  [ -f "$file" ] || refuse "it is not a regular file"
  [ -w "$file" ] || refuse "it is read-only"
fi
[ -w "$directory" ] || exec cat >"$file"

# By way of a draft, so that a full disk or a lost caller leaves the old content.
draft=$directory$3
trap 'rm -f "$draft"' EXIT
[ ! -e "$file" ] || cp -p "$file" "$draft"
cat >"$draft"
[ "$(wc -c <"$draft")" -eq "$2" ] || refuse "the content was cut short"
# To replace a file would part it from its other names, or from its owner.
if [ -e "$file" ] && [ "$(stat -c %h:%u "$file")" != "1:$(stat -c %u "$draft")" ]; then
  cat "$draft" >"$file"
  exit
fi
# A file that is a mount point cannot be replaced.
mv -f "$draft" "$file" 2>/dev/null || cat "$draft" >"$file"
