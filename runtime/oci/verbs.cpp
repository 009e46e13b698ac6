#include "runtime/oci/verbs.hpp"

#include <array>

namespace hutch::oci {
namespace {

constexpr std::array before_the_verb = {
    Flag{"root", "DIRECTORY", "Where containers' state is kept"},
    Flag{"log", "FILE", "Append errors and warnings here"},
    Flag{"log-format", "text|json", "How to write them"},
    Flag{"systemd-cgroup", "", "Ask systemd for cgroups; cgroupsPath is SLICE:PREFIX:NAME"},
    Flag{"rootless", "auto", "Not needed: it is detected"},
    Flag{"debug", "", "Accepted for engines that pass it; there is no debug output"},
    Flag{"version", "", "Print the version", 'v'}};

constexpr Flag bundle{"bundle", "DIRECTORY", "The bundle, if it is not the current directory", 'b'};
constexpr Flag console{"console-socket", "PATH", "Send the terminal's master to this socket"};
constexpr Flag pid_file{"pid-file", "FILE", "Write the process's id here"};
constexpr Flag preserve{"preserve-fds", "N", "Pass on this many descriptors after stderr"};
constexpr Flag no_pivot{"no-pivot", "", "Not needed: pivoting works from an initramfs too"};
constexpr Flag no_keyring{"no-new-keyring", "", "Keep the caller's session keyring"};
constexpr Flag detach{"detach", "", "Return once the process has started", 'd'};
constexpr Flag format{"format", "table|json", "How to print it", 'f'};

constexpr std::array create_flags = {bundle, console, pid_file, preserve, no_pivot, no_keyring};
constexpr std::array run_flags = {
    bundle,   console,    pid_file, preserve,
    no_pivot, no_keyring, detach,   Flag{"keep", "", "Do not delete the container when it ends"}};
constexpr std::array kill_flags = {Flag{"all", "", "Signal every process in it", 'a'}};
constexpr std::array delete_flags = {Flag{"force", "", "Kill it if it is running", 'f'}};
constexpr std::array exec_flags = {
    Flag{"process", "FILE", "The process as JSON, in place of COMMAND", 'p'},
    Flag{"cwd", "DIRECTORY", "The working directory"},
    Flag{"env", "NAME=VALUE", "Set a variable", 'e'},
    Flag{"tty", "", "Give it a terminal", 't'},
    Flag{"user", "UID[:GID]", "Run it as this user", 'u'},
    Flag{"additional-gids", "GID", "Add a group", 'g'},
    Flag{"cap", "NAME", "Add a capability", 'c'},
    Flag{"no-new-privs", "", "Set no_new_privs"},
    Flag{"apparmor", "PROFILE", "The AppArmor profile"},
    Flag{"process-label", "LABEL", "The SELinux label"},
    Flag{"ignore-paused", "", "If the container is paused, wait until it is resumed"},
    console,
    pid_file,
    preserve,
    detach};
constexpr std::array update_flags = {
    Flag{"resources", "FILE", "linux.resources as JSON; - is stdin", 'r'},
    Flag{"memory", "SIZE", "The memory limit; -1 removes it"},
    Flag{"memory-reservation", "SIZE", "The soft memory limit"},
    Flag{"memory-swap", "SIZE", "The limit on memory and swap together"},
    Flag{"cpu-quota", "MICROSECONDS", "CPU time in each period"},
    Flag{"cpu-period", "MICROSECONDS", "The length of a period"},
    Flag{"cpu-burst", "MICROSECONDS", "CPU time that may be saved up"},
    Flag{"cpu-share", "N", "The CPU weight, where 1024 is usual"},
    Flag{"cpu-idle", "0|1", "Run only on idle processors"},
    Flag{"cpu-rt-runtime", "MICROSECONDS", "Real-time CPU time in each period"},
    Flag{"cpu-rt-period", "MICROSECONDS", "The length of a real-time period"},
    Flag{"cpuset-cpus", "LIST", "The processors to use"},
    Flag{"cpuset-mems", "LIST", "The memory nodes to use"},
    Flag{"blkio-weight", "N", "The I/O weight, from 10 to 1000"},
    Flag{"pids-limit", "N", "The most processes and threads"}};
constexpr std::array list_flags = {format, Flag{"quiet", "", "Print only ids", 'q'}};
constexpr std::array ps_flags = {format};
constexpr std::array events_flags = {Flag{"stats", "", "Print the usage once"},
                                     Flag{"interval", "DURATION", "How often, if not every 5s"}};
constexpr std::array spec_flags = {bundle, Flag{"rootless", "", "For a user other than root"}};

constexpr std::array all = {
    Verb{"create", "ID", "Set a container up, without running its program", create_flags, create,
         true},
    Verb{"start", "ID", "Run the program of a created container", {}, start},
    Verb{"run", "ID", "Create, start, wait for and delete a container", run_flags, run, true},
    Verb{"state", "ID", "Print a container's state", {}, state},
    Verb{"kill", "ID [SIGNAL]", "Send a container a signal, TERM by default", kill_flags, kill},
    Verb{"delete", "ID", "Delete a container that is not running", delete_flags, remove},
    Verb{"exec", "ID [COMMAND...]", "Run a further process in a container", exec_flags, exec, true},
    Verb{"list", "", "List the containers", list_flags, list},
    Verb{"ps", "ID [PS-OPTION...]", "List a container's processes", ps_flags, ps},
    Verb{"pause", "ID", "Freeze a container's processes", {}, pause},
    Verb{"resume", "ID", "Thaw a paused container", {}, resume},
    Verb{"update", "ID", "Change a container's limits", update_flags, update},
    Verb{"events", "ID", "Print a container's usage, and its out-of-memory kills", events_flags,
         events},
    Verb{"spec", "", "Write a config.json to start from", spec_flags, write_spec},
    Verb{"features", "", "Print what this runtime supports", {}, features},
};

}  // namespace

std::span<const Verb> verbs() {
  return all;
}

std::span<const Flag> global_flags() {
  return before_the_verb;
}

}  // namespace hutch::oci
