#include "runtime/config/conflicts.hpp"

#include <algorithm>

#include "base/clean_path.hpp"
#include "base/text.hpp"
#include "runtime/config/mounts.hpp"
#include "runtime/security/capabilities.hpp"

namespace hutch::sandbox {
namespace {

std::string mount_point_of_bind(const std::string& bind) {
  return clean_path(cut(cut(bind, ':').after.value_or(""), ':').before);
}

std::string mount_point_of_tmpfs(const std::string& tmpfs) {
  return clean_path(cut(tmpfs, ':').before);
}

}  // namespace

void drop_conflicts(const SandboxConfig& additions, SandboxConfig& config) {
  const auto is_mounted = [&](const std::string& path) {
    return std::ranges::count(additions.mounts, path, mount_point_of_bind) > 0 ||
           std::ranges::count(additions.tmpfs, path, mount_point_of_tmpfs) > 0;
  };
  std::erase_if(config.mounts, [&](auto& bind) { return is_mounted(mount_point_of_bind(bind)); });
  std::erase_if(config.tmpfs, [&](auto& tmpfs) { return is_mounted(mount_point_of_tmpfs(tmpfs)); });

  const auto drop_namesakes = [&](std::vector<std::string> SandboxConfig::*list, auto name_of) {
    std::erase_if(config.*list, [&](const std::string& entry) {
      return std::ranges::any_of(additions.*list, [&](const std::string& added) {
        return name_of(added) == name_of(entry);
      });
    });
  };
  drop_namesakes(&SandboxConfig::memory_stores,
                 [](const std::string& binding) { return cut(binding, ':').before; });
  drop_namesakes(&SandboxConfig::devices,
                 [](const std::string& device) { return parse_device(device).guest_path; });

  // Otherwise an addition wins over a drop, wherever each stands.
  const security::Capabilities all = security::all_capabilities();
  const security::Capabilities left =
      security::adjust_capabilities(all, all, {}, additions.cap_drop);
  std::erase_if(config.cap_add, [&](const std::string& name) {
    return (security::adjust_capabilities(0, all, std::vector<std::string>{name}, {}) & left) == 0;
  });
}

}  // namespace hutch::sandbox
