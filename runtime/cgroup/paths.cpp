#include "runtime/cgroup/paths.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::cgroup {
namespace {

struct Hierarchy {
  /// The cgroup that is seen at the mount point.
  std::string root;
  std::string mount_point;
};

/// The kernel writes a space, for one, as \040.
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

}  // namespace

std::vector<std::string> Paths::legacy() const {
  std::vector<std::string> directories;
  for (const std::string& directory : {memory, cpu, pids}) {
    if (!directory.empty() && std::ranges::find(directories, directory) == directories.end()) {
      directories.push_back(directory);
    }
  }
  return directories;
}

Paths plan_paths(std::string_view mountinfo, std::string_view membership, std::string_view name) {
  const auto unified = find_hierarchy(mountinfo, "");
  if (!unified) {
    fail(ErrorCode::unsupported,
         "this host has no cgroup v2 tree; mount one with "
         "'mount -t cgroup2 none /sys/fs/cgroup/unified'");
  }
  const auto legacy = [&](std::string_view controller) {
    const auto found = find_hierarchy(mountinfo, controller);
    return found ? fmt::format("{}/{}", own_directory(*found, membership, controller), name) : "";
  };
  Paths paths{.memory = legacy("memory"), .cpu = legacy("cpu"), .pids = legacy("pids")};
  const std::string parent =
      paths.legacy().empty() ? unified->mount_point : own_directory(*unified, membership, "");
  paths.unified = fmt::format("{}/{}", parent, name);
  return paths;
}

Paths choose_paths(std::string_view name) {
  return plan_paths(read_file(current_directory, "/proc/thread-self/mountinfo"),
                    read_file(current_directory, "/proc/thread-self/cgroup"), name);
}

}  // namespace hutch::cgroup
