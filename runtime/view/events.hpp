#pragma once

#include <string>

#include "base/json.hpp"
#include "hutch/events.hpp"
#include "runtime/view/filters.hpp"

// Events as Docker shows and filters them.
namespace hutch::view {

/// Takes the keys of `docker events --filter`.
Filters event_filters();
bool admits(const Filters& filters, const Event& event);

Json inspect(const Event& event);
/// The line that `docker events` prints, with the time in UTC.
std::string event_line(const Event& event);

}  // namespace hutch::view
