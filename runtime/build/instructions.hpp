#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hutch::build {

/// The NAME=VALUE entries that one instruction of `commit --change` sets. It has a Dockerfile's
/// syntax, and may refer to the image's `environment`. Only ENV is known.
std::vector<std::string> parse_instruction(std::string_view instruction,
                                           const std::vector<std::string>& environment);

}  // namespace hutch::build
