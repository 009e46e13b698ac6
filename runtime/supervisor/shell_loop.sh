# shellcheck shell=sh disable=SC2016,SC2034,SC2154
# Makes a POSIX shell a lasting one. shell.hpp describes its processes, and shell_dialogue.hpp what
# they and the supervisor say.
#
# A command may redirect any descriptor, so only the first process has the supervisor's, and the
# others open them through /proc/$$. It may also define a function with a builtin's name, hence
# `command`.

# Reports its arguments and the directory.
__hutch_report() {
  {
    command printf '\0%s ' "$*"
    command pwd
    command printf '\0'
  } >>"/proc/$$/fd/8"
}

# $$ is the same in every subshell.
__hutch_identify() {
  IFS=' ' command read -r __hutch_self __hutch_rest __hutch_rest __hutch_parent __hutch_rest \
    </proc/self/stat
}

# Only the worker may die of a signal that a command sends to its process group.
__hutch_ignore_signals() {
  trap '' HUP INT QUIT TERM
}

__hutch_mute() {
  exec </dev/null >>/dev/null 2>&1
}

__hutch_return() {
  return "$1"
}

__hutch_descend() {
  case $1 in
    0) ;;
    *) __hutch_descend $(($1 - 1)) ;;
  esac
}

__hutch_become_worker() {
  # Each worker is nested in the last, so the stack or dash's limit on recursion is reached at last.
  __hutch_is_worn=
  (FUNCNEST='' && __hutch_descend 100) || __hutch_is_worn=yes
  __hutch_identify
  __hutch_worker=$__hutch_self
  __hutch_is_saved=
  trap - HUP INT QUIT TERM
  trap '{ set +aeuvx; } 2>/dev/null; if __hutch_leave; then eval "$__hutch_fork_spare"; fi' EXIT
}

# Runs in the EXIT trap, and succeeds if a spare is to be made there. In busybox's ash, such a spare
# could never run another EXIT trap. So the last one takes over, with the directory and the exports.
__hutch_leave() {
  __hutch_mute
  command test -z "$__hutch_is_saved" || return
  if (trap '\exit 0' EXIT && exit 1); then
    return 0
  fi
  {
    command printf '\0exports 0 0 '
    export -p
  } >>"/proc/$$/fd/8"
  __hutch_report left 0 0
  return 1
}

# Stands for `exit` in dash and ash, to make the spare before that trap. A command substitution
# ends any condition that the caller is in, and in which `set -e` would have no effect.
__hutch_exit() {
  {
    __hutch_status=${1-$?}
    set +aeuvx --
  } 2>/dev/null
  if command test /proc/self -ef "/proc/$__hutch_worker"; then
    __hutch_rest=$(
      __hutch_mute
      eval "$__hutch_fork_spare"
    )
    command test $? != 137 || __hutch_is_saved=yes
  fi
  exit "$__hutch_status"
}

# The spare kills its parent, so that the worker goes on and `wait` does not know of the spare.
# With `&` instead, $! would change and every later program would ignore SIGINT.
__hutch_stand_by() {
  __hutch_ignore_signals
  __hutch_identify
  __hutch_report spare "$__hutch_self" "$__hutch_worker"
  # If a timeout has killed its parent, the keeper has adopted it.
  command test "$__hutch_parent" = $$ || command kill -KILL "$__hutch_parent"
  __hutch_heir=
  until command test "$__hutch_heir" = "$__hutch_self"; do
    command kill -STOP "$__hutch_self"
    command . "/proc/$$/fd/9"
  done
}

__hutch_await_command() {
  # Any other status means that the fork failed, and the supervisor would wait for a spare in vain.
  command test $? = 137 || command kill -KILL $$
  until TMOUT='' command read -r __hutch_rest <"/proc/$$/fd/7"; do :; done
  command . "/proc/$$/fd/9"
  __hutch_prepare
  # A command must not run without the variables, or outside the directory, that it was meant for.
  if command test -n "$__hutch_is_worn"; then
    command printf 'hutch: too many exits and timeouts have nested the shell too deeply, %s\n' \
      'so the command was not run' >&2
    __hutch_command='command kill -KILL $$'
  elif ! command test /proc/self/cwd -ef "$__hutch_directory" &&
    ! command cd "$__hutch_directory" 2>/dev/null; then
    command printf 'hutch: %s is gone, so the command was not run; the directory is now /\n' \
      "$__hutch_directory" >&2
    command cd / || :
    __hutch_command='__hutch_return 1'
  fi
}

# What leads to a command is text for `eval`. Inside a function, `declare` would make local
# variables. Each is one line, so that a command's errors have its own line numbers, and none is a
# condition, where `set -e` has no effect.
__hutch_fork_spare='( (__hutch_stand_by; eval "$__hutch_watch"); : )'
__hutch_watch='(eval "$__hutch_work"); __hutch_report ended $? "$__hutch_self"'
__hutch_work='command eval "${__hutch_exports-}"; __hutch_become_worker; '
__hutch_work=$__hutch_work'while { __hutch_status=$?; set +aeuvx; } 2>/dev/null; do '
__hutch_work=$__hutch_work'__hutch_mute; __hutch_report done "$__hutch_status" 0; '
__hutch_work=$__hutch_work'command trap - ERR; eval "$__hutch_fork_spare"; __hutch_await_command; '
__hutch_work=$__hutch_work'__hutch_return "$__hutch_status" && :; '
# `command eval` would survive a syntax error, but in ash it makes a subshell's error loop for ever.
__hutch_work=$__hutch_work'eval "$__hutch_command"; done'

# The first process reaps the spares only while it waits for a child, so its child never ends.
__hutch_keep='__hutch_self=0; (exec 7<&- 8>&- 9<&-; eval "$__hutch_watch"; __hutch_identify; '
__hutch_keep=$__hutch_keep'while :; do kill -STOP "$__hutch_self"; done); \exit'

# shellcheck disable=SC3044
if test -n "${BASH_VERSION-}"; then
  shopt -s expand_aliases
else
  alias exit=__hutch_exit
fi

exec 7<&0 8>&1 9<&2
__hutch_mute
__hutch_ignore_signals
