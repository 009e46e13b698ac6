#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "hutch/build.hpp"
#include "runtime/build/dockerfile/step.hpp"
#include "runtime/build/download_settings.hpp"
#include "runtime/config/settings.hpp"

namespace hutch::build {

/// What the caller of a build allows its RUN steps, and how they reach the network. Threads may
/// share it.
class RunPolicy {
 public:
  /// Throws for a setting that is invalid, or that a build cannot honour.
  RunPolicy(const SandboxConfig& config, bool host_network);

  /// Throws if the step asks for more than the build allows.
  void check(const dockerfile::Run& step) const;
  /// For the cache, which must not give a confined step what one with more access has made.
  [[nodiscard]] std::string describe_network(const dockerfile::Run& step) const;
  /// Has no mounts yet.
  [[nodiscard]] sandbox::Settings settings_for(const dockerfile::Run& step) const;
  /// The host's proxies, and those of the build's arguments.
  [[nodiscard]] DownloadSettings proxies_for(const dockerfile::Run& step) const;

 private:
  [[nodiscard]] const sandbox::Settings& base_for(const dockerfile::Run& step) const;

  sandbox::Settings standard_;
  sandbox::Settings offline_;
  mutable std::mutex mutex_;
  /// Reading these is slow, and few builds need them.
  mutable std::optional<std::string> host_authorities_;
};

}  // namespace hutch::build
