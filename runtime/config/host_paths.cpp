#include "runtime/config/host_paths.hpp"

#include "base/files.hpp"
#include "runtime/config/isolation.hpp"
#include "runtime/workspace/request.hpp"

namespace hutch::sandbox {

void make_paths_absolute(const std::filesystem::path& directory, SandboxConfig& config) {
  const auto anchored = [&](const std::string& path) -> std::string {
    refuse_tilde(path);
    return path.empty() ? path : (directory / path).string();
  };
  config.root = anchored(config.root);
  for (std::vector<std::filesystem::path>* paths : {&config.image_stores, &config.uploads}) {
    for (std::filesystem::path& path : *paths) {
      path = anchored(path);
    }
  }
  if (config.proxy) {
    config.proxy->ca = anchored(config.proxy->ca);
  }
  for (std::string& mount : config.mounts) {
    if (mount.starts_with('.') || mount.starts_with("~/")) {
      mount = anchored(mount);
    }
  }
  for (std::vector<std::string>* bundles : {&config.skills, &config.plugins}) {
    for (std::string& bundle : *bundles) {
      bundle = workspace::resolve_bundle(bundle, directory);
    }
  }
  for (std::string& option : config.security_opt) {
    const std::string seccomp = option.starts_with("seccomp:") ? "seccomp:" : "seccomp=";
    const std::string value = option.starts_with(seccomp) ? option.substr(seccomp.size()) : "";
    if (!value.empty() && value != builtin_seccomp && value != browser_seccomp &&
        value != no_seccomp) {
      option = seccomp + anchored(value);
    }
  }
}

}  // namespace hutch::sandbox
