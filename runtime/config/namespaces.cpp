#include "runtime/config/namespaces.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/spec/kernel_names.hpp"

namespace hutch::sandbox {
namespace {

constexpr std::string_view shared_mode_prefix = "container:";

struct NamespaceFlag {
  const char* name;
  int kind;
  bool can_be_shared;
  /// For the error.
  const char* modes;
};

void choose_namespace_mode(const NamespaceFlag& flag, std::string_view mode,
                           NamespaceSettings& settings) {
  const bool is_ipc = flag.kind == CLONE_NEWIPC;
  if (mode == "host") {
    settings.hosts |= flag.kind;
  } else if (flag.can_be_shared && mode.starts_with(shared_mode_prefix) &&
             mode != shared_mode_prefix) {
    settings.shared[flag.kind] = mode.substr(shared_mode_prefix.size());
  } else if (is_ipc && mode == "none") {
    settings.has_shm = false;
  } else if (!mode.empty() && mode != "private" && !(is_ipc && mode == "shareable")) {
    fail(ErrorCode::invalid_argument, "{} takes {}, not {}", flag.name, flag.modes, quote(mode));
  }
}

void check_sysctl(const std::string& name, std::string_view value) {
  const std::string path = sysctl_path(name);
  const int kind = spec::namespace_of_sysctl(path);
  if (kind == CLONE_NEWUTS) {
    fail(ErrorCode::invalid_argument, "use --domainname for it");
  }
  // With its dots replaced, a path has no "..".
  if ((kind != CLONE_NEWIPC && kind != CLONE_NEWNET) || path.ends_with('/')) {
    fail(ErrorCode::invalid_argument,
         "a sandbox has its own values only for net.*, fs.mqueue.*, kernel.msg*, kernel.sem and "
         "kernel.shm*; set any other on the host");
  }
  if (value.empty()) {
    fail(ErrorCode::invalid_argument, "expected NAME=VALUE");
  }
}

}  // namespace

std::string NamespaceSettings::mode_of(int kind) const {
  if (const auto other = shared.find(kind); other != shared.end()) {
    return fmt::format("{}{}", shared_mode_prefix, other->second);
  }
  if (kind == CLONE_NEWIPC && !has_shm) {
    return "none";
  }
  return is_hosts(kind) ? "host" : "";
}

NamespaceSettings choose_namespaces(const SandboxConfig& config) {
  NamespaceSettings settings{.domain_name = config.domainname, .sysctls = config.sysctls};
  choose_namespace_mode(
      {"--ipc", CLONE_NEWIPC, true, "private, shareable, none, host or container:ID"}, config.ipc,
      settings);
  choose_namespace_mode({"--pid", CLONE_NEWPID, true, "private, host or container:ID"}, config.pid,
                        settings);
  choose_namespace_mode({"--uts", CLONE_NEWUTS, false, "private or host"}, config.uts, settings);
  choose_namespace_mode({"--cgroupns", CLONE_NEWCGROUP, false, "private or host"}, config.cgroupns,
                        settings);

  if (settings.is_hosts(CLONE_NEWUTS) && !(config.hostname + config.domainname).empty()) {
    fail(ErrorCode::invalid_argument,
         "with --uts host the names are the host's; drop --hostname and --domainname");
  }
  if (config.shm_size && !settings.mode_of(CLONE_NEWIPC).empty()) {
    fail(ErrorCode::invalid_argument,
         "with --ipc {} the sandbox has no /dev/shm of its own; drop --shm-size",
         printable(config.ipc));
  }
  for (const auto& sysctl : config.sysctls) {
    in_context(fmt::format("the sysctl {}", quote(sysctl.first)),
               [&] { check_sysctl(sysctl.first, sysctl.second); });
  }
  return settings;
}

std::string sysctl_path(std::string name) {
  std::ranges::replace(name, '.', '/');
  return name;
}

}  // namespace hutch::sandbox
