#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "hutch/export.hpp"
#include "hutch/result.hpp"

// What has happened in a store, in the words of `docker events`.
namespace hutch {

struct Event {
  using Time = std::chrono::system_clock::time_point;

  /// "container", "image", "network" or "volume"
  std::string type{};
  /// Such as "start", "die" or "health_status: healthy".
  std::string action{};
  /// The object's id, or a volume's name.
  std::string id{};
  /// For a sandbox: its labels, "name", "image", and details such as "exitCode".
  std::map<std::string, std::string> attributes{};
  Time time{};
};

struct EventOptions {
  /// Without it, reading begins at the oldest event that the store still has.
  std::optional<Event::Time> since{};
  std::optional<Event::Time> until{};
  /// Waits for new events, until `until` has passed.
  bool follow = false;
};

/// Reads a store's events, oldest first. Copies share one position, and `read` is thread-safe.
class HUTCH_EXPORT EventReader {
 public:
  /// An empty `root` means `$HUTCH_ROOT`, or else the user's default.
  static Result<EventReader> open(const std::filesystem::path& root = {},
                                  const EventOptions& options = {});

  /// Blocks until there is an event. Returns `std::nullopt` at the end.
  Result<std::optional<Event>> read() const;

 private:
  struct Impl;
  explicit EventReader(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace hutch
