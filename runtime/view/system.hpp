#pragma once

#include <filesystem>
#include <vector>

#include "base/json.hpp"
#include "hutch/host.hpp"
#include "hutch/images.hpp"

// The host and a store as Docker shows its daemon.
namespace hutch::view {

/// The newest version of Docker's API that `hutch serve` speaks.
inline constexpr const char* api_version = "1.44";
/// A sandbox's log can be read back, with times. docker-py reads none whose driver has another
/// name.
inline constexpr const char* log_driver = "json-file";

/// What `docker version` knows. Hutch is both the client and the server.
Json describe_version();
/// What `docker info` knows.
Json describe_system(const std::filesystem::path& root, const ImageStore& images);
/// The rows of `docker system df`.
std::vector<Json> summarize(const StoreUsage& usage);

}  // namespace hutch::view
