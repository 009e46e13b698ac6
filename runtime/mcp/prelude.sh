# shellcheck shell=sh
# Comes before each command of the shell tool.

# Reports the directory, the home and the variables on the parent's stderr. The command could
# redirect any descriptor of this shell.
__hutch_report() {
  (
    command printf '\0'
    command pwd
    command printf '\0'
    command printf '%s\0' "${HOME-}"
    unset PWD
    export -p
    command printf '\0'
  ) >>"/proc/$PPID/fd/2"
  return "$1"
}

# The report is also needed if the command calls `exit`.
trap '{ __hutch_report 0; } 2>/dev/null' EXIT

# A command that was meant for one directory must not run in another. $2 is the status of cd.
__hutch_check_directory() {
  [ "$2" != 0 ] || return 0
  command printf '[%s is gone, so the command was not run; the directory is now %s]\n' "$1" "$PWD"
  exit 1
}
