#pragma once

#include <string>
#include <string_view>

// The JSON that registries and token services answer with.
namespace hutch::images {

/// The token in a token service's answer. It is safe to put in a header.
std::string parse_token(std::string_view body);

/// What the body of a failure says, safe to print. Empty if it is not in a known form.
std::string parse_complaint(std::string_view body);

}  // namespace hutch::images
