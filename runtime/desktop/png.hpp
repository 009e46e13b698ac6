#pragma once

#include <string_view>

namespace hutch::desktop {

/// Whether a file is a PNG of a size that a screen can have, with pixels and nothing else: no
/// metadata, animation or trailing bytes for a viewer to trip over. The pixels are not decoded.
bool is_plain_png(std::string_view file);

}  // namespace hutch::desktop
