#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <string>

#include "hutch/build.hpp"

namespace hutch::cli {

/// Shows a build on the terminal at stderr. A step that has ended keeps one line. Below those are
/// the steps that are running, each with its time so far and its last output.
class BuildDisplay {
 public:
  BuildDisplay() = default;
  BuildDisplay(const BuildDisplay&) = delete;
  BuildDisplay& operator=(const BuildDisplay&) = delete;
  /// Erases the steps that never ended.
  ~BuildDisplay();

  void show(const BuildEvent& event);
  /// Draws the running steps again, unless it just has.
  void refresh();

 private:
  using Clock = std::chrono::steady_clock;
  struct Running {
    std::string title;
    Clock::time_point started;
    std::deque<std::string> output;
  };

  /// `lasting` goes above the running steps.
  void draw(const std::string& lasting);

  std::map<int, Running> running_;
  std::size_t rows_drawn_ = 0;
  Clock::time_point last_drawn_;
};

}  // namespace hutch::cli
