#pragma once

#include "base/result.hpp"
#include "hutch/hutch.hpp"
#include "runtime/cli/command_line.hpp"

// The parts of the store that --root chooses. Call these once the line is parsed.
namespace hutch::cli {

inline SandboxStore open_sandboxes(const CommandLine& line) {
  return unwrap(SandboxStore::open(line.global().root));
}

inline Sandbox find_sandbox(const CommandLine& line, const std::string& id) {
  return unwrap(open_sandboxes(line).find(id));
}

inline SessionStore open_sessions(const CommandLine& line) {
  return unwrap(SessionStore::open(line.global().root));
}

inline NetworkStore open_networks(const CommandLine& line) {
  return unwrap(NetworkStore::open(line.global().root));
}

inline VolumeStore open_volumes(const CommandLine& line) {
  return unwrap(VolumeStore::open(line.global().root));
}

inline ImageStore open_images(const GlobalOptions& global, Verbosity level = Verbosity::warnings) {
  const auto& others = global.image_stores;
  return unwrap(ImageStore::open(global.root, {others.begin(), others.end()}, level));
}

inline Verbosity progress_unless(bool quiet) {
  return quiet ? Verbosity::warnings : Verbosity::progress;
}

/// --root wins over the config's, and each --image-store goes before its stores.
inline void apply_stores(const GlobalOptions& global, SandboxConfig& config) {
  if (!global.root.empty()) {
    config.root = global.root;
  }
  config.image_stores.insert(config.image_stores.begin(), global.image_stores.begin(),
                             global.image_stores.end());
}

}  // namespace hutch::cli
