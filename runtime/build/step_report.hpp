#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "hutch/build.hpp"

namespace hutch::build {

using EventSink = std::function<void(const BuildEvent&)>;

/// What a step tells while it runs.
struct StepReport {
  /// Takes a line that is safe to print.
  std::function<void(std::string_view)> output;
  /// The step clears this as soon as it finds that it has work to do.
  bool cached = true;
};

/// Calls `step` between the events for its start and its end. They are copies of `model`.
void report_step(const EventSink& sink, BuildEvent model,
                 const std::function<void(StepReport&)>& step);

/// Returns the line of a Dockerfile's log for a step's event.
std::string log_line_of(const BuildEvent& event);

}  // namespace hutch::build
