#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hutch::mcp {

/// The most text that one answer holds.
inline constexpr std::size_t longest_text = 32 << 10;

/// The start and the end of a stream of any length, in bounded memory.
class Excerpt {
 public:
  void append(std::string_view chunk);
  /// Says how much is left out, if any is. No character is cut in two.
  [[nodiscard]] std::string text() const;

 private:
  std::string head_;
  std::string tail_;
  std::uint64_t size_ = 0;
};

/// Cuts a stream into lines, in bounded memory.
class Lines {
 public:
  /// Nothing stands for one that was too long.
  using Line = std::optional<std::string>;

  explicit Lines(std::size_t longest) : longest_(longest) {}

  /// Returns those that `chunk` completes, without their newlines.
  std::vector<Line> add(std::string_view chunk);

 private:
  std::size_t longest_;
  Line partial_ = "";
};

}  // namespace hutch::mcp
