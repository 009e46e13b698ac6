#pragma once

#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace hutch::build {

/// Takes a line without its newline.
using LineSink = std::function<void(std::string_view)>;

/// Cuts a step's output into lines that are safe to print, and remembers the last of them.
class Transcript {
 public:
  static constexpr std::size_t longest_line = 4096;
  static constexpr std::size_t lines_kept = 30;

  /// A shorter line of a secret would hide too much of the ordinary output.
  static constexpr std::size_t shortest_mask = 4;

  /// `sink` may be empty. Each line of `secrets` that appears in the output becomes "***".
  explicit Transcript(LineSink sink, const std::vector<std::string>& secrets = {});

  void add(std::string_view output);
  /// Call this at the end, for a last line that has no newline.
  void finish();

  /// Each line comes after a newline, and is indented.
  [[nodiscard]] std::string last_lines() const;

 private:
  void end_line();
  /// Takes `longest_line` bytes off the line, or more if that would cut a secret in two.
  void give_out_piece();

  LineSink sink_;
  /// The longest comes first, since it may hold another.
  std::vector<std::string> masked_;
  std::string line_;
  bool after_return_ = false;
  std::deque<std::string> last_;
};

}  // namespace hutch::build
