#pragma once

#include <string>
#include <string_view>

namespace hutch {

/// What an editor or a shell saved, as UTF-8 without a byte-order mark. Windows PowerShell saves
/// UTF-16, which its mark gives away.
std::string decode_saved_text(std::string_view bytes);

}  // namespace hutch
