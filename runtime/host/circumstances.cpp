#include "runtime/host/circumstances.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/privilege.hpp"
#include "base/text.hpp"

namespace hutch::host {
namespace {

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
  const std::string table = read_if_readable("/proc/self/mounts");
  for (const std::string_view line : split(table, '\n')) {
    if (const auto fields = split(line, ' '); fields.size() > 2) {
      mounts[std::string(fields[1])] = fields[2];
    }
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
    return suits_a_store(filesystem_of(path, mounts)) && !path.starts_with("/boot") &&
           ::access((path + "/.").c_str(), W_OK) == 0;
  });
  return found != candidates.end() ? *found : "";
}

}  // namespace

Circumstances read_circumstances(const std::string& directory) {
  const Mounts mounts = read_mounts();
  return {
      .rootless = !is_host_root(),
      .uid = ::geteuid(),
      .unshare_program = std::filesystem::weakly_canonical(helper_path("hutch-unshare")),
      .apparmor_restricts_user_namespaces =
          read_if_readable("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1",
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

bool suits_a_store(std::string_view filesystem) {
  return filesystem == "ext4" || filesystem == "xfs" || filesystem == "btrfs";
}

}  // namespace hutch::host
