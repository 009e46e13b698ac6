#include "runtime/cgroup/controllers.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/paths.hpp"

namespace hutch::cgroup {
namespace {

std::vector<std::string> read_list(BorrowedFd cgroup, const char* file, char separator) {
  const std::string content = read_file(cgroup, file);
  std::vector<std::string> items;
  for (const std::string_view item : split(trim(content), separator)) {
    if (!item.empty()) {
      items.emplace_back(item);
    }
  }
  return items;
}

bool try_write(BorrowedFd cgroup, const char* file, std::string_view value) {
  try {
    write_setting(cgroup, file, value);
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool in_own_cgroup_namespace() {
  constexpr ino_t initial_namespace = 0xEFFFFFFB;
  return status_of(open_file(current_directory, "/proc/self/ns/cgroup", O_PATH)).st_ino !=
         initial_namespace;
}

/// False if the cgroup still holds processes.
bool vacate(BorrowedFd cgroup, const std::string& directory) {
  // Processes may fork while they are being moved.
  for (int passes_left = 16; passes_left > 0; --passes_left) {
    const std::vector<std::string> pids = read_list(cgroup, "cgroup.procs", '\n');
    if (pids.empty()) {
      return true;
    }
    if (!in_own_cgroup_namespace() || !is_namespace_root(directory)) {
      return false;
    }
    const Fd leaf = ensure_directory(cgroup, "init", 0755);
    for (const std::string& pid : pids) {
      // A process of an outer pid namespace reads as 0, which when written would mean us.
      (void)(pid != "0" && try_write(leaf, "cgroup.procs", pid));
    }
  }
  return false;
}

}  // namespace

void hand_down_controllers(const std::string& directory, std::set<std::string> further) {
  further.insert({"memory", "cpu", "pids"});
  const Fd cgroup = open_directory(current_directory, directory);
  std::vector<std::string> missing = read_list(cgroup, "cgroup.controllers", ' ');
  std::erase_if(missing, [&](auto& name) { return !further.contains(name); });
  if (!missing.empty()) {
    const std::vector<std::string> offered = read_list(cgroup, "cgroup.subtree_control", ' ');
    std::erase_if(missing, [&](auto& name) { return std::ranges::count(offered, name) > 0; });
  }
  // The kernel would let cpu and pids through regardless, and then admit no process below.
  const auto is_hosts_root = [&] { return !try_status_of(cgroup, "cgroup.type"); };
  if (missing.empty() || !(is_hosts_root() || vacate(cgroup, directory))) {
    return;
  }
  for (const std::string& name : missing) {
    try_write(cgroup, "cgroup.subtree_control", "+" + name);
  }
}

}  // namespace hutch::cgroup
