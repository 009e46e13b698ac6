#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hutch/sessions.hpp"

namespace hutch::agent {

std::string encode(const Artifact& artifact);
Artifact decode_artifact(std::string_view json);

/// What listings print with --json, for the types of hutch/sessions.hpp. It is all ASCII.
template <class T>
std::string report_as_json(const std::vector<T>& items);

}  // namespace hutch::agent
