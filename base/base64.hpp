#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hutch {

std::string to_base64(std::string_view bytes);
/// Returns `std::nullopt` unless all of `text` is base64. The padding is optional.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace hutch
