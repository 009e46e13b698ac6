#pragma once

#include <string>
#include <string_view>

// The JSON that registries and token services answer with.
namespace hutch::images {

/// Returns the token in a token service's answer. It is safe to put in a header.
std::string parse_token(std::string_view body);

/// Returns the message in an error response, safe to print, or an empty string for an unknown form.
std::string parse_error_message(std::string_view body);

}  // namespace hutch::images
