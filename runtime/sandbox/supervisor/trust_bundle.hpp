#pragma once

#include <string>
#include <vector>

#include "runtime/sandbox/directory.hpp"

namespace hutch::sandbox {

/// Writes the authorities that the image trusts, and then `more`. `layers` are lowest first.
void write_trust_bundle(const Directory& directory, const Record& record,
                        std::vector<std::string> layers, const std::string& more);

}  // namespace hutch::sandbox
