#pragma once

#include <optional>
#include <string>

#include "runtime/sandbox/client/handle.hpp"

// Whether the sandbox that a session has already will do for a new request.
namespace hutch::sandbox {

struct SandboxRequest {
  Settings settings;
  std::string platform;
  /// Set if the request has overrides: what the factory's own config asks for.
  std::optional<Settings> factory_settings;
};

/// The first config field that rules it out. A request fits if it asks for what the sandbox is now,
/// or for what it was made as. One without overrides also fits what its factory made with some.
std::optional<std::string> find_mismatch(const Handle& sandbox, const SandboxRequest& request);

/// Returns `std::nullopt` if it has none, or if one is picked at each start and it is not running.
std::optional<int> current_host_port(const Handle& sandbox);

}  // namespace hutch::sandbox
