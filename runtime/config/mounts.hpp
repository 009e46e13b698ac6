#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/config.hpp"
#include "runtime/config/mount_syntax.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

/// Parses the mounts of a config, sorted so that a directory comes before all that is below it. The
/// links in a bind's source are resolved now, and never at a later start.
std::vector<spec::Mount> parse_mounts(const SandboxConfig& config);
/// Creates a directory for each bind whose source is missing. It follows no link.
void create_bind_sources(const std::vector<spec::Mount>& mounts);

/// Makes the relative source of each bind start at `directory`.
void make_bind_sources_absolute(const std::filesystem::path& directory, SandboxConfig& config);
/// Drops each mount of `config` that has the same destination as one of `additions`.
void drop_replaced_mounts(const SandboxConfig& additions, SandboxConfig& config);

/// A device of the host that a sandbox may use.
struct DeviceGrant {
  std::string host_path;
  std::string guest_path;
  std::string access = "rwm";

  bool operator==(const DeviceGrant&) const = default;
};

/// HOST[:GUEST][:ACCESS]
DeviceGrant parse_device(std::string_view text);

}  // namespace hutch::sandbox
