#include "runtime/sandbox/plan/namespaces.hpp"

#include <linux/capability.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/limits.hpp"
#include "runtime/security/capabilities.hpp"
#include "runtime/security/seccomp_profile.hpp"
#include "runtime/spec/kernel_names.hpp"
#include "runtime/workspace/layers.hpp"

namespace hutch::sandbox {
namespace {

/// POSIX shared memory is files in /dev/shm, so that mount goes with the IPC namespace.
void plan_shm(const Record& record, spec::Spec& spec) {
  const Settings& settings = record.settings;
  const auto shm = std::ranges::find(spec.mounts, "/dev/shm", &spec::Mount::destination);
  if (shm == spec.mounts.end() || !has_standard_shm(record)) {
    return;
  }
  if (!settings.namespaces.has_shm) {
    spec.mounts.erase(shm);
  } else if (settings.namespaces.is_hosts(CLONE_NEWIPC)) {
    *shm = {"/dev/shm",
            "bind",
            std::filesystem::canonical("/dev/shm"),
            {"rbind", "rnosuid", "rnodev", "rnoexec"}};
  }
}

/// People ask for every group there could be, and the kernel refuses those that the sandbox lacks.
bool lets_all_groups_ping(std::string_view path, std::string_view value) {
  const Cut ends = cut(value, ' ');
  return path == "net/ipv4/ping_group_range" && ends.before == "0" &&
         parse_integer<gid_t>(ends.after.value_or("")) >= ids_per_sandbox - 1;
}

void plan_sysctls(const NamespaceSettings& settings, spec::Spec& spec) {
  const auto is_own = [&](std::string_view path) {
    return spec.namespaces.creates(spec::namespace_of_sysctl(path));
  };
  std::erase_if(spec.sysctls, [&](const auto& sysctl) { return !is_own(sysctl.first); });
  for (const auto& [name, value] : settings.sysctls) {
    const std::string path = sysctl_path(name);
    if (!is_own(path)) {
      fail(ErrorCode::invalid_argument,
           "the sysctl {} belongs to a namespace that the sandbox shares, so it would change "
           "others; set it where that namespace comes from",
           quote(name));
    }
    if (!lets_all_groups_ping(path, value)) {
      spec.sysctls[path] = value;
    }
  }
}

/// Through the host's /proc, the init's memory would be in reach under another name.
bool binds_hosts_proc(const spec::Mount& mount) {
  return mount.type == "bind" && (mount.source == "/" || is_at_or_below(mount.source, "/proc"));
}

/// Whether there may be arguments with which the profile lets `call` through.
bool may_allow(const spec::SeccompProfile& profile, std::string_view call) {
  for (const spec::SeccompRule& rule : profile.rules) {
    const bool allows = !security::denies_unlisted_calls(rule.action);
    if (std::ranges::count(rule.calls, call) > 0 && (allows || rule.conditions.empty())) {
      return allows;
    }
  }
  return !security::denies_unlisted_calls(profile.default_action);
}

/// A container ends because its process 1 does. Whoever controls an init can keep it from dying
/// with the supervisor, and a tracer can hold any process up in its exit.
void protect_pid_one(const Record& record, spec::Spec& spec) {
  const auto holds = [&](int number) {
    return (spec.security.capabilities & security::capability(number)) != 0;
  };
  auto& profile = spec.security.seccomp;
  if (!profile) {
    return;
  }
  // CAP_SYS_ADMIN could lift the masks below. pidfd_getfd would get the init's socket, over which
  // the exit status is reported, and a filter cannot tell which process a pidfd stands for.
  if (spec.init == spec::Init::hidden && !holds(CAP_SYS_ADMIN) &&
      (holds(CAP_SYS_PTRACE) || !may_allow(*profile, "pidfd_getfd")) &&
      std::ranges::none_of(spec.mounts, binds_hosts_proc)) {
    spec.init = spec::Init::readable;
  }
  const bool reaches_an_init =
      spec.init == spec::Init::readable ||
      (spec.namespaces.joined.contains(CLONE_NEWPID) && !holds(CAP_SYS_PTRACE));
  // With a cgroup, the watchdog kills a tracer too.
  if (reaches_an_init || record.cgroups.unified.empty()) {
    security::deny_for_pid_one(*profile, "ptrace", 1);
  }
  if (reaches_an_init) {
    security::deny_for_pid_one(*profile, "process_vm_writev", 0);
    spec.masked_paths.insert(spec.masked_paths.end(), {"/proc/1/mem", "/proc/1/task/1/mem"});
  }
}

}  // namespace

void create_container_marker(const Directory& directory) {
  // A shared layer has the file, or hides it.
  if (workspace::lies_on_layers(directory.path() + "/upper")) {
    return;
  }
  // If this fails, the file is there already, the sandbox has deleted it, or the disk is full.
  ::mknodat(directory.fd().get(), fmt::format("upper{}", container_marker).c_str(), S_IFREG | 0644,
            0);
}

bool has_init(const Settings& settings) {
  return settings.process.init && settings.namespaces.is_own(CLONE_NEWPID);
}

bool has_standard_shm(const Record& record) {
  return std::ranges::count(record.mounts(), "/dev/shm", &spec::Mount::destination) == 0;
}

void plan_namespaces(const Record& record, spec::Spec& spec) {
  const Settings& settings = record.settings;
  const NamespaceSettings& chosen = settings.namespaces;
  spec.namespaces.created &= ~chosen.hosts;
  for (const auto& shared : chosen.shared) {
    spec.namespaces.created &= ~shared.first;
    spec.namespaces.joined[shared.first] = "";
  }
  if (!chosen.is_own(CLONE_NEWPID)) {
    // Nothing else could find its processes among the others, to end them.
    cgroup::require_cgroups(record.cgroups, "--pid");
  }
  if (chosen.is_hosts(CLONE_NEWUTS)) {
    spec.hostname.clear();
  }
  spec.domain_name = chosen.domain_name;
  spec.init = has_init(settings) ? spec::Init::hidden : spec::Init::none;
  plan_shm(record, spec);
  plan_sysctls(chosen, spec);
  protect_pid_one(record, spec);
}

}  // namespace hutch::sandbox
