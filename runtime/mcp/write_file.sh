# shellcheck shell=sh
# Makes its input, of $2 bytes, the content of the file "$1". "$3" is an unused name.
# It writes a temporary file first, so the old content survives a full disk or a killed caller.
set -eu
file=$1
size=$2

refuse() {
  echo "$1" >&2
  exit 1
}

# readlink -f would do, but busybox's fails on a link to a file that is not there yet.
follow_links() {
  hops=0
  while [ -L "$file" ]; do
    [ $((hops += 1)) -le 40 ] || refuse "there are too many symbolic links"
    target=$(readlink "$file" && echo .)
    case $target in
      /*) file=${target%?.} ;;
      *) file=${file%/*}/${target%?.} ;;
    esac
  done
}

# Removes the temporary file, and the new directories if the write failed.
clean_up() {
  rm -f "$draft"
  while [ "$directory" != "$ancestor" ]; do
    rmdir "$directory" || :
    directory=${directory%/*}
  done
}

# Fails unless the temporary file can replace the file, with only the content changed.
copy_owner_and_mode() {
  [ "$draft" = "$directory/$name" ] &&
    chown "$(stat -c %u:%g "$file")" "$draft" &&
    chmod "$(stat -c %a "$file")" "$draft" &&
    [ "$(stat -c %h:%u:%g:%a "$file")" = "$(stat -c %h:%u:%g:%a "$draft")" ]
}

# The file grows first, since that is the step which needs space, and it can be undone.
overwrite_file() {
  old_size=$(stat -c %s "$file")
  mode=$(stat -c %a "$file")
  tail -c "+$((old_size + 1))" "$draft" >>"$file" || {
    truncate -s "$old_size" "$file"
    exit 1
  }
  dd if="$draft" of="$file" bs=65536 conv=notrunc 2>/dev/null || refuse "it could not be written"
  truncate -s "$size" "$file"
  # A write clears the setuid and setgid bits.
  chmod "$mode" "$file" 2>/dev/null || :
}

if [ -e "$file" ]; then
  [ -f "$file" ] || refuse "it is not a regular file"
  [ -w "$file" ] || refuse "it is read-only"
fi
follow_links
case $file in
  */ | */. | */..) refuse "it names a directory" ;;
esac

name=$3
directory=${file%/*}
ancestor=$directory
until [ -d "$ancestor/" ]; do ancestor=${ancestor%/*}; done
draft=$directory/$name
trap 'clean_up 2>/dev/null' EXIT
# A caller that goes away stops the write only by cutting the input short.
trap '' PIPE TERM
mkdir -p "$directory/"

if [ -e "$file" ]; then
  umask 077
  true 2>/dev/null >"$draft" || draft=/dev/shm/$name
  # This copies the ACL and extended attributes. busybox supports neither, nor this option.
  cp --attributes-only --preserve=mode,xattr "$file" "$draft" 2>/dev/null || :
  [ ! -e "$draft" ] || chmod 600 "$draft"
fi
cat >"$draft"
[ "$(wc -c <"$draft")" -eq "$size" ] || refuse "the content was cut short"

if [ ! -e "$file" ]; then
  mv -f "$draft" "$file"
# A file that is a mount point cannot be replaced either.
elif ! { copy_owner_and_mode && mv -f "$draft" "$file"; } 2>/dev/null; then
  overwrite_file
fi
ancestor=$directory
