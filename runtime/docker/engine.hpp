#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "hutch/hutch.hpp"

namespace hutch::docker {

class Reaper;

/// What the server serves. It holds nothing open: each request opens the store, as a command does.
struct Engine {
  /// These two are as in `SandboxConfig`.
  std::filesystem::path root;
  std::vector<std::filesystem::path> image_stores;
  /// Set only while the server runs for one command.
  Reaper* reaper = nullptr;

  [[nodiscard]] SandboxStore sandboxes() const;
  [[nodiscard]] ImageStore images() const;
  [[nodiscard]] NetworkStore networks() const;
  [[nodiscard]] VolumeStore volumes() const;

  /// By name, id or any unique prefix of an id. Throws Docker's "No such container".
  [[nodiscard]] Sandbox find_container(const std::string& name) const;

  /// Call it before creating anything that has labels. Returns true if they make it a part of a
  /// Testcontainers session, and it will be removed when the server's command ends.
  bool note_labels(const SandboxConfig::Labels& labels) const;
};

/// The annotation in which a container keeps, as JSON, the fields of its creation that never change
/// and that `inspect` can tell in no other way. The object has the keys "Config" and "HostConfig".
inline constexpr const char* request_annotation = "hutch.docker.request";

/// That object. For a sandbox that another front end made, both of its members are empty.
Json creation_request(const Sandbox& sandbox);

}  // namespace hutch::docker
