#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace hutch::mcp {

/// The limit for a file that is read or edited.
inline constexpr std::size_t max_file_size = 16 << 20;

struct Edit {
  std::string_view old_text;
  std::string_view new_text;
  /// If this is false, `old_text` must occur exactly once.
  bool replace_all = false;
};

struct Edited {
  std::string content;
  std::size_t matches = 0;
};

/// Unless `old_text` has a CR, each of its LFs matches CRLF too, and new lines end as the line
/// does in which they start. All bytes outside the change stay as they are.
Edited apply_edit(std::string_view content, const Edit& edit);

}  // namespace hutch::mcp
