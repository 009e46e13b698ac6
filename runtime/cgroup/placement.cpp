#include "runtime/cgroup/placement.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/cgroup/usage.hpp"

namespace hutch::cgroup {
namespace {

bool exists(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

bool may_create(const std::string& directory) {
  return exists(directory) ? ::access(directory.c_str(), W_OK) == 0
                           : may_create(split_path(directory).parent);
}

void create_unified(const std::string& directory, const std::set<std::string>& controllers) {
  const std::string parent = split_path(directory).parent;
  if (exists(directory + "/cgroup.procs") && !exists(parent + "/cgroup.procs")) {
    return;  // The top of the tree.
  }
  create_unified(parent, controllers);
  enable_controllers(parent, controllers);
  ensure_directory(current_directory, directory, 0755);
}

/// A v1 cpuset starts out with no processors and no memory, and so takes no process.
std::string inherit_cpuset(const std::string& directory, const char* file) {
  const std::string own = fmt::format("{}/{}", directory, file);
  std::string value = read_file(current_directory, own);
  if (trim(value).empty()) {
    value = inherit_cpuset(split_path(directory).parent, file);
    write_setting(current_directory, own, value);
  }
  return value;
}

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

/// Moves the cgroup's processes to a child, where that is allowed. Returns false if some remain.
bool move_processes_out(BorrowedFd cgroup, const std::string& directory) {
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

void enable_controllers(const std::string& directory, std::set<std::string> further) {
  further.insert({"memory", "cpu", "pids"});
  const Fd cgroup = open_directory(current_directory, directory);
  std::vector<std::string> missing = read_list(cgroup, "cgroup.controllers", ' ');
  std::erase_if(missing, [&](auto& name) { return !further.contains(name); });
  if (!missing.empty()) {
    const std::vector<std::string> offered = read_list(cgroup, "cgroup.subtree_control", ' ');
    std::erase_if(missing, [&](auto& name) { return std::ranges::count(offered, name) > 0; });
  }
  // The kernel would enable cpu and pids even in a cgroup that holds processes, and would then let
  // no process into its children.
  const auto is_hosts_root = [&] { return !try_status_of(cgroup, "cgroup.type"); };
  if (missing.empty() || !(is_hosts_root() || move_processes_out(cgroup, directory))) {
    return;
  }
  for (const std::string& name : missing) {
    try_write(cgroup, "cgroup.subtree_control", "+" + name);
  }
}

Paths keep_permitted(Paths paths) {
  if (!may_create(paths.unified)) {
    return {};
  }
  for (std::string* directory : {&paths.memory, &paths.cpu, &paths.pids}) {
    if (!directory->empty() && !may_create(*directory)) {
      directory->clear();
    }
  }
  std::erase_if(paths.others, [](const auto& entry) { return !may_create(entry.second); });
  return paths;
}

std::vector<std::string> find_existing(const Paths& paths) {
  std::vector<std::string> directories = paths.legacy();
  directories.push_back(paths.unified);
  std::erase_if(directories, [](const std::string& directory) { return !exists(directory); });
  // Its other processes would be paused and killed with the container.
  if (exists(paths.unified) && (!list_processes(paths).empty() || is_frozen(paths))) {
    fail(ErrorCode::conflict, "the cgroup {} holds processes or is frozen; choose another",
         quote(paths.unified));
  }
  return directories;
}

void create_all(const Paths& paths, const std::set<std::string>& controllers) {
  create_unified(paths.unified, controllers);
  create_legacy(paths);
}

void create_legacy(const Paths& paths) {
  for (const std::string& directory : paths.legacy()) {
    if (::mkdir(directory.c_str(), 0755) < 0) {
      ensure_directory(current_directory, directory, 0755);
    }
  }
  if (const std::string cpuset = paths.legacy_for("cpuset"); !cpuset.empty()) {
    inherit_cpuset(cpuset, "cpuset.cpus");
    inherit_cpuset(cpuset, "cpuset.mems");
  }
}

}  // namespace hutch::cgroup
