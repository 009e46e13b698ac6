#include "runtime/docker/reaper.hpp"

#include <optional>

#include "base/result.hpp"
#include "base/text.hpp"

namespace hutch::docker {
namespace {

bool names_session(std::string_view name, std::string_view value) {
  // Testcontainers for Node.js finds the objects of a Compose file by the project that it makes up.
  if (constexpr std::string_view prefix = "testcontainers-"; name == "com.docker.compose.project") {
    constexpr std::size_t random_digits = 12;
    return value.starts_with(prefix) && value.size() == prefix.size() + random_digits &&
           is_lower_hex(value.substr(prefix.size()));
  }
  // The first is that of Node.js, Python and .NET, and the second that of Java and Go.
  return name == "org.testcontainers.session-id" || name == "org.testcontainers.sessionId";
}

}  // namespace

bool Reaper::note(const SandboxConfig::Labels& labels) {
  const std::lock_guard lock(mutex_);
  bool is_in_session = false;
  for (const auto& [name, value] : labels) {
    if (names_session(name, value)) {
      sessions_.insert(fmt::format("{}={}", name, value));
      is_in_session = true;
    }
  }
  return is_in_session;
}

void Reaper::reap(const Engine& engine) {
  const std::lock_guard lock(mutex_);
  if (sessions_.empty()) {
    return;
  }
  std::optional<Error> failure;
  const auto attempt = [&](const auto& result) {
    if (!result && !failure && result.error().code() != ErrorCode::not_found) {
      failure = result.error();
    }
  };
  // One session's container may use another's network, so all containers go first.
  for (const Sandbox& sandbox : unwrap(engine.sandboxes().list())) {
    for (const auto& [name, value] : sandbox.labels()) {
      if (sessions_.contains(fmt::format("{}={}", name, value))) {
        attempt(sandbox.remove({.timeout = std::chrono::milliseconds(0)}));
      }
    }
  }
  for (const std::string& label : sessions_) {
    const PruneFilter filter{.labels = {label}};
    attempt(engine.networks().prune(filter));
    attempt(engine.volumes().prune(true, filter));
    attempt(engine.images().prune(true, filter));
  }
  if (failure) {
    throw with_context("cleaning up after Testcontainers", *failure);
  }
}

}  // namespace hutch::docker
