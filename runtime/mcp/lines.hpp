#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hutch::mcp {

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
