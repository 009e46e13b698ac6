#include "runtime/cgroup/helpers.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "base/path.hpp"

namespace hutch::cgroup {
namespace {

/// No other cgroup has this name, so a path tells whether there is an outer one.
constexpr std::string_view inner_cgroup = "/hutch-container";

void move_to(const std::string& directory, pid_t pid) {
  write_setting(current_directory, directory + "/cgroup.procs", std::to_string(pid));
}

/// The v1 cgroups that helpers share with the container.
std::vector<std::string> shared_legacy(const Paths& paths) {
  std::vector<std::string> directories = {paths.memory, paths.cpu};
  std::erase(directories, "");
  return directories;
}

}  // namespace

bool limits_helpers(const spec::Limits& limits) {
  return limits.memory || limits.cpu_quota;
}

Paths leave_room_for_helpers(Paths paths) {
  if (!paths.unified.empty()) {
    paths.unified += inner_cgroup;
  }
  return paths;
}

bool has_room_for_helpers(const Paths& paths) {
  return paths.unified.ends_with(inner_cgroup);
}

Paths including_helpers(Paths paths) {
  if (has_room_for_helpers(paths)) {
    paths.unified = split_path(paths.unified).parent;
  }
  return paths;
}

void add_helper(const Paths& paths, pid_t pid) {
  // The v2 cgroup comes first, because `destroy` finds processes only there.
  const std::string leaf = including_helpers(paths).unified + "/helpers";
  ensure_directory(current_directory, leaf, 0755);
  move_to(leaf, pid);
  for (const std::string& directory : shared_legacy(paths)) {
    move_to(directory, pid);
  }
}

void release_helper(const Paths& paths, pid_t pid) {
  for (const std::string& directory : shared_legacy(paths)) {
    move_to(split_path(directory).parent, pid);
  }
  move_to(unified_directory_of(::getpid()), pid);
}

Fd try_open_memory_limit(const Paths& paths) {
  const std::string path = paths.memory.empty() ? paths.unified + "/memory.max"
                                                : paths.memory + "/memory.limit_in_bytes";
  return try_open_file(current_directory, path, O_RDONLY);
}

}  // namespace hutch::cgroup
