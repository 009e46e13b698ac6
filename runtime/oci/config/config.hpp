#pragma once

#include <sched.h>

#include <array>
#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/spec/resources.hpp"
#include "runtime/spec/spec.hpp"

// A bundle's config.json as plain data. Parsing looks at nothing but the text, and each error
// begins with the path of the field at fault.
namespace hutch::oci {

inline constexpr std::string_view specification_version = "1.3.0";

struct Hook {
  /// Its place in the config, such as "hooks.prestart[0]".
  std::string origin;
  std::string path;
  std::vector<std::string> args;
  /// Without one, the hook inherits an environment.
  std::optional<std::vector<std::string>> env;
  std::optional<std::chrono::seconds> timeout;
};

enum class HookStage {
  prestart,
  create_runtime,
  create_container,
  start_container,
  poststart,
  poststop
};
/// The names in the config, in the order of HookStage.
inline constexpr std::array<std::string_view, 6> hook_names = {
    "prestart", "createRuntime", "createContainer", "startContainer", "poststart", "poststop"};

struct NamespaceKind {
  std::string_view name;
  int flag;
  /// Its name in /proc/PID/ns.
  std::string_view file;
};
inline constexpr auto namespace_kinds = std::to_array<NamespaceKind>({
    {"cgroup", CLONE_NEWCGROUP, "cgroup"},
    {"ipc", CLONE_NEWIPC, "ipc"},
    {"mount", CLONE_NEWNS, "mnt"},
    {"network", CLONE_NEWNET, "net"},
    {"pid", CLONE_NEWPID, "pid"},
    {"time", CLONE_NEWTIME, "time"},
    {"user", CLONE_NEWUSER, "user"},
    {"uts", CLONE_NEWUTS, "uts"},
});

/// One bit for each processor or NUMA node, as the kernel takes them.
using BitMask = std::vector<unsigned long>;
/// The most processors that Linux can be built for. It has fewer nodes.
inline constexpr unsigned most_processors = 8192;

struct Resources {
  spec::Tuning tuning;
  std::vector<spec::DeviceRule> devices;
};

struct Config {
  /// Without a `process`, its `args` are empty.
  spec::Spec spec;
  Resources resources;
  /// Before version 1.3, engines wrote a pids limit of 0 to mean none.
  bool zero_pids_is_unset = false;
  std::string cgroups_path;
  /// The name of each interface to move into the container, and its new name or an empty one.
  std::map<std::string, std::string> net_devices;
  std::string mount_label;
  std::map<HookStage, std::vector<Hook>> hooks;
  std::map<std::string, std::string> annotations;
  /// Where a seccomp agent listens, and what to tell it.
  std::string agent_path;
  std::string agent_metadata;
  /// The processors for `exec` itself, and for the command that it starts.
  BitMask initial_cpus;
  BitMask final_cpus;
  std::vector<std::string> warnings;
};

/// `bundle` is the absolute path that relative ones start from.
Config parse_config(std::string_view text, const std::string& bundle);
/// Removes each variable that a later one of the same name replaces.
void drop_replaced_variables(std::vector<std::string>& environment);
/// Replaces the config's process with a document that holds only one.
void parse_process(std::string_view text, Config& config);
/// Parses a document that holds only `linux.resources`.
Resources parse_resources(std::string_view text);

}  // namespace hutch::oci
