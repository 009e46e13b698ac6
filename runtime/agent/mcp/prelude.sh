# shellcheck shell=sh
# Comes before each command of the shell tool.

# Reports the directory and the variables on the parent's stderr. A descriptor of this shell's would
# be at the mercy of the command's redirections.
__hutch_report() {
  (
    command printf '\0'
    command pwd
    command printf '\0'
    unset PWD
    export -p
    command printf '\0'
  ) >>"/proc/$PPID/fd/2"
  return "$1"
}

# For a command that says `exit`.
trap '{ __hutch_report 0; } 2>/dev/null' EXIT

__hutch_enter() {
  cd "$1" 2>/dev/null || command printf '[%s is gone, so the directory is now %s]\n' "$1" "$PWD"
}
