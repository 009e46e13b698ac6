#pragma once

#include <span>
#include <string_view>

#include "runtime/view/template_value.hpp"

namespace hutch::view {

bool is_function(std::string_view name);
/// Whether it would change the text of a table's heading, and so is not applied to one.
bool spares_headings(std::string_view name);
/// `and` and `or` return their last argument, so stop at the one that decides.
Value call_function(std::string_view name, std::span<const Value> arguments);

}  // namespace hutch::view
