#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/json.hpp"
#include "hutch/config.hpp"
#include "hutch/state.hpp"
#include "runtime/docker/json_object.hpp"

// Turns Docker's JSON into Hutch's settings. Each field is honoured, or is at its zero value, or is
// an `invalid_argument` that names it. The core checks the values.
namespace hutch::docker {

/// What a few requests need to know of the store.
struct StoreLookups {
  /// Takes a network's name or id.
  std::function<std::string(const std::string& network)> network_name;
  std::function<std::vector<std::string>(const std::string& image)> image_cmd;
};

struct NewContainer {
  SandboxConfig config;
  std::vector<std::string> warnings;
  /// For the caller to check against the store.
  std::set<std::string> links;
  /// Docker sends a seccomp profile itself, and the config names this file in its place.
  Fd seccomp_profile;
};

/// Takes the body of POST /containers/create.
NewContainer read_new_container(const Json& body, const StoreLookups& lookups);
/// Takes the body of POST /containers/ID/update.
SandboxUpdate read_container_update(const Json& body);

/// Takes Docker's [ROWS, COLUMNS], in which zeros mean no choice.
std::optional<TerminalSize> read_console_size(JsonObject& object);
/// Returns the entries of `SandboxConfig::ulimits`.
std::vector<std::string> read_ulimits(JsonObject& object, std::string_view key);

// The parts of `read_new_container`. `top` is the body, and `host` its "HostConfig".

void read_mounts(JsonObject& top, JsonObject& host, SandboxConfig& config);
/// Turns labels such as "hutch.allow-host" into settings. Returns true if they ask for an
/// allow-list, which may be empty.
bool apply_labels(SandboxConfig& config);
void read_networks(JsonObject& top, JsonObject& host, bool is_limited, const StoreLookups& lookups,
                   NewContainer& container);

}  // namespace hutch::docker
