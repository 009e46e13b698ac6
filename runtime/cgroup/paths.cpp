#include "runtime/cgroup/paths.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/own_tree.hpp"
#include "runtime/cgroup/service.hpp"

namespace hutch::cgroup {
namespace {

struct Hierarchy {
  /// The cgroup that is seen at the mount point.
  std::string root;
  std::string mount_point;
};

/// Decodes the octal escapes of mountinfo, such as \040 for a space.
std::string unescape(std::string_view field) {
  std::string text;
  while (!field.empty()) {
    const auto code = field[0] == '\\' ? parse_integer<int>(field.substr(1, 3), 8) : std::nullopt;
    text += code ? static_cast<char>(*code) : field[0];
    field.remove_prefix(code ? std::min<std::size_t>(4, field.size()) : 1);
  }
  return text;
}

/// An empty `controller` stands for the v2 tree, whose list is empty too.
bool lists(std::string_view names, std::string_view controller) {
  const auto parts = split(names, ',');
  return std::ranges::find(parts, controller) != parts.end();
}

std::optional<Hierarchy> find_hierarchy(std::string_view mountinfo, std::string_view controller) {
  const std::string_view type = controller.empty() ? " - cgroup2 " : " - cgroup ";
  std::optional<Hierarchy> found;
  for (const std::string_view line : split(mountinfo, '\n')) {
    if (line.find(type) == std::string_view::npos) {
      continue;
    }
    const auto fields = split(line, ' ');
    if (fields.size() < 10 || !(controller.empty() || lists(fields.back(), controller))) {
      continue;
    }
    // The usual place wins over stray mounts, and a later mount there covers an earlier one.
    if (!found || fields[4].starts_with("/sys/fs/cgroup")) {
      found = Hierarchy{unescape(fields[3]), unescape(fields[4])};
    }
  }
  return found;
}

std::string own_directory(const Hierarchy& hierarchy, std::string_view membership,
                          std::string_view controller) {
  const std::string root = hierarchy.root == "/" ? "" : hierarchy.root;
  for (const std::string_view line : split(membership, '\n')) {
    const auto [controllers, path] = cut(cut(line, ':').after.value_or(""), ':');
    if (path && lists(controllers, controller) &&
        fmt::format("{}/", *path).starts_with(root + "/") && !path->starts_with("/..")) {
      const std::string_view below = path->substr(root.size());
      return fmt::format("{}{}", hierarchy.mount_point, below == "/" ? "" : below);
    }
  }
  fail(ErrorCode::unsupported, "our own cgroup is not below {}; mount the whole hierarchy there",
       quote(hierarchy.mount_point));
}

Hierarchy require_unified(std::string_view mountinfo) {
  const auto unified = find_hierarchy(mountinfo, "");
  if (!unified) {
    fail(ErrorCode::unsupported,
         "this host has no cgroup v2 tree; mount one with 'mount -t cgroup2 none /sys/fs/cgroup', "
         "or at /sys/fs/cgroup/unified beside v1");
  }
  return *unified;
}

/// Returns only the cgroup lines of mountinfo. An engine's host has thousands of other mounts, and
/// the text is searched once for each hierarchy.
std::string own_mounts() {
  const std::string all = read_file(current_directory, "/proc/thread-self/mountinfo");
  std::string kept;
  for (const std::string_view line : split(all, '\n')) {
    if (line.find(" - cgroup") != std::string_view::npos) {
      kept.append(line).append("\n");
    }
  }
  return kept;
}

std::string own_membership() {
  return read_file(current_directory, "/proc/thread-self/cgroup");
}

bool is_writable(const std::string& cgroup) {
  return ::access(cgroup.c_str(), W_OK) == 0 &&
         ::access((cgroup + "/cgroup.procs").c_str(), W_OK) == 0;
}

}  // namespace

std::string Paths::legacy_for(const std::string& controller) const {
  if (controller == "memory" || controller == "cpu" || controller == "pids") {
    return controller == "memory" ? memory : controller == "cpu" ? cpu : pids;
  }
  const auto found = others.find(controller);
  return found != others.end() ? found->second : "";
}

std::vector<std::string> Paths::legacy() const {
  std::vector<std::string> directories;
  const auto add = [&](const std::string& directory) {
    if (!directory.empty() && std::ranges::find(directories, directory) == directories.end()) {
      directories.push_back(directory);
    }
  };
  std::ranges::for_each(std::array{memory, cpu, pids}, add);
  std::ranges::for_each(others, [&](const auto& entry) { add(entry.second); });
  return directories;
}

Paths plan_paths(std::string_view mountinfo, std::string_view membership, std::string_view name) {
  const Hierarchy unified = require_unified(mountinfo);
  const auto legacy = [&](std::string_view controller) {
    const auto found = find_hierarchy(mountinfo, controller);
    return found ? fmt::format("{}/{}", own_directory(*found, membership, controller), name) : "";
  };
  Paths paths{.memory = legacy("memory"), .cpu = legacy("cpu"), .pids = legacy("pids")};
  const bool in_service = membership.find(fmt::format("/{}\n", service_leaf)) != membership.npos;
  const std::string own = in_service || !paths.legacy().empty()
                              ? own_directory(unified, membership, "")
                              : unified.mount_point;
  const std::string parent = in_service ? split_path(own).parent : own;
  paths.unified = fmt::format("{}/{}", parent, name);
  return paths;
}

Paths choose_paths(std::string_view name) {
  std::string mounts = own_mounts();
  if (!find_hierarchy(mounts, "")) {
    mount_own_tree();
    mounts = own_mounts();
  }
  return plan_paths(mounts, own_membership(), name);
}

Paths with_legacy_cgroups(Paths paths, const std::vector<std::string>& controllers) {
  if (controllers.empty() || paths.legacy().empty()) {
    return paths;
  }
  const std::string name = split_path(paths.legacy().front()).name;
  const std::string mounts = own_mounts();
  const std::string membership = own_membership();
  for (const std::string& controller : controllers) {
    try {
      const auto hierarchy = find_hierarchy(mounts, controller);
      const std::string parent = hierarchy ? own_directory(*hierarchy, membership, controller) : "";
      if (hierarchy && is_writable(parent)) {
        paths.others.emplace(controller, fmt::format("{}/{}", parent, name));
      }
    } catch (const Error&) {
      // Our own cgroup is out of sight. A limit that needs the controller is refused when it is
      // set.
    }
  }
  return paths;
}

Paths plan_all_paths(std::string_view mountinfo, std::string_view membership,
                     std::string_view path) {
  const auto place = [&](const Hierarchy& hierarchy, std::string_view controller) {
    return path.starts_with('/')
               ? fmt::format("{}{}", hierarchy.mount_point, path)
               : fmt::format("{}{}{}", own_directory(hierarchy, membership, controller),
                             path.empty() ? "" : "/", path);
  };
  Paths paths;
  for (const std::string_view line : split(membership, '\n')) {
    const std::string_view controllers = cut(cut(line, ':').after.value_or(""), ':').before;
    std::vector<std::string_view> names = split(controllers, ',');
    const auto hierarchy = controllers.empty() ? std::nullopt : find_hierarchy(mountinfo, names[0]);
    if (hierarchy) {
      const std::string directory = place(*hierarchy, names[0]);
      names.push_back(controllers);
      for (const std::string_view name : names) {
        paths.others[std::string(cut(name, '=').after.value_or(name))] = directory;
      }
    }
  }
  for (const auto& [name, field] : {std::pair("memory", &paths.memory),
                                    std::pair("cpu", &paths.cpu), std::pair("pids", &paths.pids)}) {
    if (const auto entry = paths.others.extract(name)) {
      *field = entry.mapped();
    }
  }
  const Hierarchy unified = require_unified(mountinfo);
  const bool from_the_root = paths.legacy().empty() && !path.empty() && !path.starts_with('/');
  paths.unified =
      from_the_root ? fmt::format("{}/{}", unified.mount_point, path) : place(unified, "");
  return paths;
}

Paths choose_all_paths(std::string_view path) {
  return plan_all_paths(own_mounts(), own_membership(), path);
}

std::optional<Paths> choose_delegated_paths(std::string_view name) {
  const std::string mounts = own_mounts();
  const auto unified = find_hierarchy(mounts, "");
  if (!unified) {
    return std::nullopt;
  }
  Paths paths;
  std::string directory;
  try {
    paths = plan_paths(mounts, own_membership(), name);
    directory = own_directory(*unified, own_membership(), "");
  } catch (const Error&) {
    return std::nullopt;  // Cgroups that we cannot see have not been delegated to us.
  }
  std::string top;
  for (; directory.starts_with(unified->mount_point); directory = split_path(directory).parent) {
    top = is_writable(directory) ? directory : top;
  }
  if (top.empty() || split_path(top).name.starts_with("user@")) {
    return std::nullopt;
  }
  paths.unified = fmt::format("{}/{}", top, name);
  for (std::string* legacy : {&paths.memory, &paths.cpu, &paths.pids}) {
    if (!legacy->empty() && !is_writable(split_path(*legacy).parent)) {
      legacy->clear();
    }
  }
  return paths;
}

std::string unified_mount_point() {
  return require_unified(own_mounts()).mount_point;
}

std::string unified_directory_of(pid_t pid) {
  return own_directory(require_unified(own_mounts()),
                       read_file(current_directory, fmt::format("/proc/{}/cgroup", pid)), "");
}

bool is_namespace_root(const std::string& directory) {
  const Hierarchy unified = require_unified(own_mounts());
  return unified.root == "/" && unified.mount_point == directory;
}

}  // namespace hutch::cgroup
