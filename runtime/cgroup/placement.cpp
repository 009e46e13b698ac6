#include "runtime/cgroup/placement.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/cgroup/controllers.hpp"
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
  hand_down_controllers(parent, controllers);
  ensure_directory(current_directory, directory, 0755);
}

/// A v1 cpuset starts out with no processors and no memory, and so takes no process.
void inherit_cpuset(const std::string& directory, const char* file) {
  const std::string parent = split_path(directory).parent;
  const std::string own = fmt::format("{}/{}", directory, file);
  if (trim(read_file(current_directory, own)).empty()) {
    inherit_cpuset(parent, file);
    write_setting(current_directory, own,
                  read_file(current_directory, fmt::format("{}/{}", parent, file)));
  }
}

}  // namespace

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
