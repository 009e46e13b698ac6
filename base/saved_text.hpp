#pragma once

#include <string>
#include <string_view>

namespace hutch {

/// Converts a text file to UTF-8 without a byte-order mark. UTF-16, which Windows PowerShell saves,
/// is recognised by its mark.
std::string decode_saved_text(std::string_view bytes);

}  // namespace hutch
