#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hutch/build.hpp"
#include "images/store.hpp"
#include "runtime/sandbox/state/store.hpp"

namespace hutch::build {

/// The stores and options of a build. Only the thread that started it may use the functions, since
/// they call the options' callbacks.
struct BuildContext {
  sandbox::Store store;
  std::vector<std::string> image_stores;
  /// The config's `userns`, without which some hosts cannot start any sandbox.
  std::string userns;
  BuildOptions options;
  /// The config's `platform`, without which the steps of a 32-bit image cannot run.
  std::string platform;
  images::Store images{store.directory(), image_stores};
  /// The last `BuildEvent::id` that was given out.
  int last_step_id = 0;

  [[nodiscard]] int next_step_id() { return ++last_step_id; }
  /// Adds a line to the log.
  void print(std::string_view line) const;
  /// Passes an event to the caller, but not to the log.
  void notify(const BuildEvent& event) const;
  /// `text` must be safe to print.
  void warn(const std::string& text) const;
};

}  // namespace hutch::build
