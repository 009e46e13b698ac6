#include "runtime/host/fixes.hpp"

#include <mntent.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <map>
#include <memory>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/path.hpp"
#include "base/privilege.hpp"
#include "base/text.hpp"
#include "runtime/host/apparmor.hpp"
#include "runtime/security/labels.hpp"

namespace hutch::host {
namespace {

/// Whether a type of filesystem is known to have all that a store needs.
bool suits_a_store(std::string_view filesystem) {
  return filesystem == "ext4" || filesystem == "xfs" || filesystem == "btrfs";
}

std::string read_if_readable(const char* path) {
  return ::access(path, R_OK) == 0 ? std::string(trim(read_file(current_directory, path))) : "";
}

std::uint64_t first_unassigned_id() {
  std::uint64_t first = 100'000;  // Where useradd begins.
  const std::string ranges =
      read_if_readable("/etc/subuid") + '\n' + read_if_readable("/etc/subgid");
  for (const std::string_view line : split(ranges, '\n')) {
    if (const auto fields = split(trim(line), ':'); fields.size() == 3) {
      const auto number = [&](int index) -> std::uint64_t {
        return parse_integer<uid_t>(fields[index]).value_or(0);
      };
      first = std::max(first, number(1) + number(2));
    }
  }
  return first;
}

/// From mount point to type of filesystem. A later mount covers an earlier one.
using Mounts = std::map<std::string, std::string>;

Mounts read_mounts() {
  Mounts mounts;
  const std::unique_ptr<FILE, int (*)(FILE*)> table(::setmntent("/proc/self/mounts", "re"),
                                                    ::endmntent);
  mntent mount{};
  std::array<char, 2 * PATH_MAX> line;
  while (table && ::getmntent_r(table.get(), &mount, line.data(), line.size()) != nullptr) {
    mounts[mount.mnt_dir] = mount.mnt_type;
  }
  return mounts;
}

std::string filesystem_of(std::string path, const Mounts& mounts) {
  while (!mounts.contains(path) && path != "/") {
    path = split_path(path).parent;
  }
  return mounts.contains(path) ? mounts.at(path) : "an unknown filesystem";
}

std::string find_better_directory(const Mounts& mounts) {
  std::vector<std::string> candidates = {"/var/lib", "/var/tmp"};
  for (const auto& mount : mounts) {
    candidates.push_back(mount.first);
  }
  const auto found = std::ranges::find_if(candidates, [&](const std::string& path) {
    // The user will paste it into a shell, between single quotes.
    const bool can_be_pasted = printable(path) == path && path.find('\'') == std::string::npos;
    return can_be_pasted && suits_a_store(filesystem_of(path, mounts)) &&
           !path.starts_with("/boot") && ::access((path + "/.").c_str(), W_OK) == 0;
  });
  return found != candidates.end() ? *found : "";
}

std::string kernel_with(std::string_view options) {
  return fmt::format("Use a kernel with {}. In a container, run it with --privileged.", options);
}

std::string set_sysctl(std::string_view setting) {
  return fmt::format(
      "Allow them, now and at each boot:\n"
      "  echo {} | sudo tee -a /etc/sysctl.d/60-hutch.conf\n"
      "  sudo sysctl --system",
      setting);
}

std::string fix_user_namespaces(std::string_view failure, const HostFacts& host) {
  if (host.user_namespace_limit_is_zero) {
    return set_sysctl("user.max_user_namespaces=15000");
  }
  if (host.rootless && host.user_namespaces_need_privilege) {
    return set_sysctl("kernel.unprivileged_userns_clone=1");
  }
  if (host.rootless && host.apparmor_restricts_user_namespaces) {
    return "AppArmor keeps user namespaces from programs without a profile. Install one for this "
           "copy of Hutch. Like Ubuntu's own for podman, it serves all who can run that copy:\n" +
           install_rootless_profile(host.unshare_program);
  }
  if (failure.find("newuidmap") != std::string_view::npos) {
    return "newuidmap and newgidmap must be setuid root, on a mount without nosuid, and cannot "
           "work under no_new_privs (systemd's NoNewPrivileges). Check that, and that your ranges "
           "in /etc/subuid and /etc/subgid do not overlap.";
  }
  return kernel_with("CONFIG_USER_NS");
}

std::string fix_subordinate_ids(const HostFacts& host) {
  if (host.uid == 0) {
    return fmt::format("Give the user namespace that Hutch runs in {} ids.", ids_per_sandbox);
  }
  const std::string tools =
      "newuidmap and newgidmap (in uidmap on Debian and Ubuntu, and shadow-utils on Fedora)";
  const std::string add_ranges =
      fmt::format("  sudo usermod --add-subuids {0}-{1} --add-subgids {0}-{1} \"$(id -un)\"",
                  host.first_unassigned_id, host.first_unassigned_id + ids_per_sandbox - 1);
  return fmt::format(host.has_subordinate_ranges
                         ? fmt::runtime("Install {}. If you have them, add to your ranges:\n{}")
                         : fmt::runtime("Install {}, and give yourself ranges:\n{}"),
                     tools, add_ranges);
}

std::string move_the_store(const HostFacts& host) {
  if (host.better_directory.empty()) {
    return fmt::format(
        "The store is on {}. Mount ext4, XFS or Btrfs, which in a container means a volume, and "
        "set HUTCH_ROOT to a directory there.",
        printable(host.filesystem));
  }
  return fmt::format(
      "The store is on {}. Choose one on a local disk:\n  export HUTCH_ROOT={}",
      printable(host.filesystem),
      quote(fmt::format("{}/hutch-{}", host.better_directory == "/" ? "" : host.better_directory,
                        host.uid)));
}

std::string fix_overlayfs(std::string_view failure, const HostFacts& host) {
  if (suits_a_store(host.filesystem) || failure.find("No such device") != std::string_view::npos) {
    return "Use Linux 5.15 or later with CONFIG_OVERLAY_FS, and load its module:\n"
           "  sudo modprobe overlay";
  }
  if (host.filesystem == "overlay" && !host.rootless) {
    return "A new store gets a disk of its own there, but only in a privileged container whose "
           "host has loop devices.\n" +
           move_the_store(host);
  }
  return move_the_store(host);
}

std::string fix_id_mapped_mounts(const HostFacts& host) {
  const std::string cure =
      suits_a_store(host.filesystem) ? "Use Linux 5.19 or later." : move_the_store(host);
  return cure + "\nOr pass --userns host, which makes a sandbox's root the host's root.";
}

constexpr std::string_view boot_with_v2 =
    "A user's systemd can hand out controllers only on a host with cgroup v2 alone. Boot with "
    "systemd.unified_cgroup_hierarchy=1 on the kernel's command line.";

std::string fix_cgroup_v2(const HostFacts& host) {
  if (!host.rootless) {
    return fmt::format(
        "Use Linux 5.15 or later. In a container, run it with --privileged. Mount the tree:\n"
        "  mkdir -p {0} && mount -t cgroup2 cgroup2 {0}",
        host.has_cgroup_v1 ? "/sys/fs/cgroup/unified" : "/sys/fs/cgroup");
  }
  if (!host.can_use_systemd) {
    return fmt::format(
        "Have root create a cgroup v2 directory, give it to user {} with 'chown -R', and start "
        "your shell in a child of it.",
        host.uid);
  }
  if (host.has_cgroup_v1) {
    return std::string(boot_with_v2);
  }
  return fmt::format(
      "Start your user's systemd, and keep it running:\n"
      "  sudo loginctl enable-linger {0}\n"
      "  export XDG_RUNTIME_DIR=/run/user/{0}",
      host.uid);
}

std::string fix_controller(std::string_view controller, std::string_view option,
                           const HostFacts& host) {
  if (!host.rootless) {
    return fmt::format(
        "Use a kernel with {}, and boot it without cgroup_disable={}. In a container, have its "
        "runtime enable that controller for it.",
        option, controller);
  }
  if (!host.can_use_systemd) {
    return "Have root write '+cpu +memory +pids' to cgroup.subtree_control in each cgroup above "
           "the one that is delegated to you, and keep processes out of that one itself.";
  }
  if (host.has_cgroup_v1) {
    return std::string(boot_with_v2);
  }
  return "Have systemd delegate the controllers to users:\n"
         "  sudo mkdir -p /etc/systemd/system/user@.service.d\n"
         "  printf '[Service]\\nDelegate=cpu memory pids\\n' |\n"
         "    sudo tee /etc/systemd/system/user@.service.d/hutch.conf\n"
         "  sudo systemctl daemon-reload";
}

/// The runtime's own errors end in advice.
std::string advice_in(std::string_view failure) {
  const std::string_view advice = trim(cut(failure, ';').after.value_or(""));
  if (advice.empty()) {
    return "Look in the kernel's log for a denial by AppArmor or SELinux:\n  sudo dmesg | tail";
  }
  return printable(fmt::format("{}{}.", to_upper(advice.substr(0, 1)), advice.substr(1)));
}

std::string fix_store(std::string_view failure) {
  if (failure.find("lost a write") != std::string_view::npos) {
    return "Free some space on the filesystem that holds the disk. Then kill the store's sandboxes "
           "and unmount it, and the next command mounts it again. Or delete it with 'hutch reset'.";
  }
  return "Set HUTCH_ROOT to a new or empty directory that you can write to.";
}

std::string fix_browser_sandbox(const HostFacts& host) {
  if (host.rootless || !host.apparmor_restricts_user_namespaces) {
    return "Chromium needs user namespaces of its own. Raise user.max_user_namespaces, or look in "
           "the kernel's log for a denial by AppArmor or SELinux:\n  sudo dmesg | tail";
  }
  return "AppArmor keeps user namespaces from sandboxes without a profile, and Chromium in "
         "hutch:browser needs them. Install one, on the host if this is a container:\n" +
         install_sandbox_profile();
}

}  // namespace

HostFacts read_host_facts(const std::string& directory) {
  const Mounts mounts = read_mounts();
  return {
      .rootless = !is_host_root(),
      .uid = ::geteuid(),
      .unshare_program = std::filesystem::weakly_canonical(helper_path("hutch-unshare")),
      .apparmor_restricts_user_namespaces = security::apparmor_restricts_user_namespaces(),
      .user_namespaces_need_privilege =
          read_if_readable("/proc/sys/kernel/unprivileged_userns_clone") == "0",
      .user_namespace_limit_is_zero = read_if_readable("/proc/sys/user/max_user_namespaces") == "0",
      .has_subordinate_ranges = subordinate_ids().has_value(),
      .first_unassigned_id = first_unassigned_id(),
      .filesystem = filesystem_of(directory, mounts),
      .better_directory = find_better_directory(mounts),
      .has_cgroup_v1 =
          std::ranges::any_of(mounts, [](auto& one) { return one.second == "cgroup"; }),
      .can_use_systemd = ::access("/run/systemd/system", F_OK) == 0 &&
                         ::access(helper_path("hutch-scope").c_str(), X_OK) == 0};
}

std::string fix_for_timeout() {
  return "Look in the kernel's log for a blocked task or a failing disk:\n  sudo dmesg | tail";
}

std::string fix_for(Feature feature, std::string_view failure, const HostFacts& host) {
  switch (feature) {
    case Feature::store:
      return fix_store(failure);
    case Feature::system_calls:
      return "Use Linux 5.15 or later, with no seccomp filter on Hutch itself. In a container, run "
             "it with --privileged.";
    case Feature::user_namespaces:
      return fix_user_namespaces(failure, host);
    case Feature::subordinate_ids:
      return fix_subordinate_ids(host);
    case Feature::namespaces:
      return kernel_with("CONFIG_IPC_NS, CONFIG_NET_NS, CONFIG_PID_NS and CONFIG_UTS_NS");
    case Feature::seccomp:
      return kernel_with("CONFIG_SECCOMP_FILTER");
    case Feature::overlayfs:
      return fix_overlayfs(failure, host);
    case Feature::id_mapped_mounts:
      return fix_id_mapped_mounts(host);
    case Feature::cgroup_v2:
      return fix_cgroup_v2(host);
    case Feature::device_rules:
      return kernel_with("CONFIG_BPF_SYSCALL and CONFIG_CGROUP_BPF");
    case Feature::gateway:
      return "--network none and host work without it. Otherwise load the modules of nftables:\n"
             "  sudo modprobe -a nft_chain_nat nft_redir nft_reject_ipv4 nft_limit nft_log "
             "nfnetlink_log";
    case Feature::veth:
      return "Ports are published without one too. Otherwise load the modules of "
             "CONFIG_VETH, CONFIG_NET_SCH_INGRESS and CONFIG_NET_CLS_BPF, on a kernel with "
             "CONFIG_NF_TABLES_NETDEV:\n"
             "  sudo modprobe -a veth sch_ingress cls_bpf";
    case Feature::nat:
      return "The gateway stands in, and carries TCP and DNS but no other UDP, nor ping. Hutch "
             "never changes the host's settings. If you need those, let it forward packets:\n"
             "  sudo sysctl net.ipv4.ip_forward=1";
    case Feature::bridge:
      return "Only the networks of 'hutch network create' need it. Load the modules of "
             "CONFIG_BRIDGE, CONFIG_VETH, CONFIG_NET_SCH_INGRESS and CONFIG_NET_CLS_BPF:\n"
             "  sudo modprobe -a bridge veth sch_ingress cls_bpf";
    case Feature::memory_limit:
      return fix_controller("memory", "CONFIG_MEMCG", host);
    case Feature::cpu_limit:
      return fix_controller("cpu", "CONFIG_CFS_BANDWIDTH", host);
    case Feature::pids_limit:
      return fix_controller("pids", "CONFIG_CGROUP_PIDS", host);
    case Feature::browser_sandbox:
      return fix_browser_sandbox(host);
    case Feature::sandbox:
    case Feature::freeze:
      break;
  }
  return advice_in(failure);
}

}  // namespace hutch::host
