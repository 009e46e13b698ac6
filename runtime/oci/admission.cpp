#include "runtime/oci/admission.hpp"

#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/privilege.hpp"
#include "base/text.hpp"
#include "runtime/security/capabilities.hpp"
#include "runtime/security/labels.hpp"
#include "runtime/spec/kernel_names.hpp"

namespace hutch::oci {
namespace {

void require(bool holds, std::string_view field, std::string_view reason) {
  if (!holds) {
    fail(ErrorCode::unsupported, "{}: {}", field, reason);
  }
}

bool is_ours(const NamespaceKind& kind, BorrowedFd other) {
  const Fd ours = open_file(current_directory, fmt::format("/proc/self/ns/{}", kind.file), O_PATH);
  return status_of(ours).st_ino == status_of(other).st_ino;
}

/// Joining a namespace that we are already in isolates nothing, so it is treated as not having one.
container::EarlyNamespaces open_joined(spec::Namespaces& wanted) {
  container::EarlyNamespaces opened;
  for (const NamespaceKind& kind : namespace_kinds) {
    const auto path = wanted.joined.find(kind.flag);
    if (path == wanted.joined.end()) {
      continue;
    }
    Fd file = in_context("linux.namespaces", [&] {
      return open_file(current_directory, path->second, O_RDONLY | O_NONBLOCK);
    });
    require(::ioctl(file.get(), NS_GET_NSTYPE) == kind.flag, "linux.namespaces",
            fmt::format("{} is not a {} namespace", quote(path->second), kind.name));
    if (is_ours(kind, file)) {
      wanted.joined.erase(path);
    } else {
      (kind.flag == CLONE_NEWUSER ? opened.user : opened.joined[kind.flag]) = std::move(file);
    }
  }
  return opened;
}

void require_isolation(const Config& config) {
  const spec::Spec& spec = config.spec;
  const auto has = [&](int kind) {
    return spec.namespaces.has(kind) || (kind == CLONE_NEWUSER && spec.user_namespace);
  };
  require(has(CLONE_NEWNS) || !has(CLONE_NEWUSER), "linux.namespaces",
          "a user namespace needs a mount namespace, since it cannot mount in the caller's");
  require(config.net_devices.empty() || has(CLONE_NEWNET), "linux.netDevices",
          "it needs a network namespace");
  require(has(CLONE_NEWUSER) || ::geteuid() == 0, "linux.namespaces",
          "without root, a user namespace is needed; see 'hutch-oci spec --rootless'");
  require(spec.hostname.empty() || has(CLONE_NEWUTS), "hostname", "it needs a uts namespace");
  require(spec.domain_name.empty() || has(CLONE_NEWUTS), "domainname", "it needs a uts namespace");
  for (const auto& sysctl : spec.sysctls) {
    require(has(spec::namespace_of_sysctl(sysctl.first)),
            fmt::format("linux.sysctl[{}]", quote(sysctl.first)),
            "it is in none of the container's namespaces, so it would change the host");
  }
}

void label_mounts(Config& config) {
  if (config.mount_label.empty()) {
    return;
  }
  require(security::has_selinux(), "linux.mountLabel", "this host has no SELinux");
  for (spec::Mount& mount : config.spec.mounts) {
    // Other filesystems show files that already have labels.
    const auto is_context = [](const std::string& option) {
      return option.starts_with("context=");
    };
    if ((mount.type == "tmpfs" || mount.type == "devpts") &&
        std::ranges::none_of(mount.options, is_context)) {
      mount.options.push_back("context=" + config.mount_label);
    }
  }
}

/// Only the host's root can load device rules. Other users cannot create nodes, so their containers
/// have only the listed devices.
void require_enforceable_device_rules(const Config& config) {
  const auto denies_one_device = [](const spec::DeviceRule& rule) {
    return !rule.allow && rule.major;
  };
  require(std::ranges::none_of(config.resources.devices, denies_one_device) || is_host_root(),
          "linux.resources.devices", "only the host's root can deny a single device");
}

void keep_grantable(Config& config, bool in_user_namespace) {
  spec::Security& security = config.spec.security;
  const auto keep = [&](const char* name, spec::Capabilities& set, spec::Capabilities possible) {
    if ((set & ~possible) != 0) {
      config.warnings.push_back(
          fmt::format("process.capabilities.{}: cannot grant {}", name,
                      join(security::capability_names(set & ~possible), ", ")));
    }
    set &= possible;
  };
  const spec::Capabilities ours =
      in_user_namespace ? security::all_capabilities() : security::obtainable_capabilities();
  spec::CapabilitySets& sets = security.sets;
  keep("bounding", security.capabilities, ours);
  keep("permitted", sets.permitted, ours);
  keep("effective", sets.effective, sets.permitted);
  keep("inheritable", sets.inheritable, security.capabilities);
  keep("ambient", sets.ambient, sets.permitted & sets.inheritable);
}

}  // namespace

container::EarlyNamespaces admit(Config& config) {
  spec::Spec& spec = config.spec;
  // The path is resolved so that a bind whose source is inside the root can be recognised.
  spec.root.path = in_context("root.path", [&] {
    const Fd root = open_file(current_directory, spec.root.path, O_PATH | O_DIRECTORY);
    return read_link(current_directory, proc_path(root));
  });
  container::EarlyNamespaces namespaces = open_joined(spec.namespaces);
  require_isolation(config);
  require_enforceable_device_rules(config);
  label_mounts(config);
  admit_process(config);
  if (spec.user_namespace) {
    namespaces.user = in_context("linux.uidMappings or linux.gidMappings", [&] {
      return container::create_user_namespace(*spec.user_namespace);
    });
  }
  return namespaces;
}

void admit_process(Config& config) {
  spec::Labels& labels = config.spec.security.labels;
  if (!labels.apparmor.empty() && !security::has_apparmor()) {
    require(labels.apparmor == "unconfined", "process.apparmorProfile",
            "this host has no AppArmor");
    labels.apparmor.clear();
  }
  require(labels.selinux.empty() || security::has_selinux(), "process.selinuxLabel",
          "this host has no SELinux");
  keep_grantable(config, config.spec.user_namespace || config.spec.namespaces.has(CLONE_NEWUSER));
}

int foreign_namespaces(pid_t pid) {
  int flags = 0;
  for (const NamespaceKind& kind : namespace_kinds) {
    // A kernel may lack time namespaces.
    const Fd theirs =
        try_open_file(current_directory, fmt::format("/proc/{}/ns/{}", pid, kind.file), O_PATH);
    flags |= theirs && !is_ours(kind, theirs) ? kind.flag : 0;
  }
  // A process that is exiting has left its namespaces. The command must not then run on the host.
  if (!try_open_file(current_directory, fmt::format("/proc/{}/ns/mnt", pid), O_PATH)) {
    fail(ErrorCode::not_running, "container not running");
  }
  return flags;
}

}  // namespace hutch::oci
