#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hutch::mcp {

/// The limit on the text in one tool result, in bytes.
inline constexpr std::size_t max_text_size = 32 << 10;

/// Cuts a stream into lines, in bounded memory.
class Lines {
 public:
  /// `std::nullopt` stands for a line that was too long.
  using Line = std::optional<std::string>;

  explicit Lines(std::size_t max_size) : max_size_(max_size) {}

  /// Returns the lines that `chunk` completes, without their newlines.
  std::vector<Line> add(std::string_view chunk);

 private:
  std::size_t max_size_;
  Line partial_ = "";
};

}  // namespace hutch::mcp
