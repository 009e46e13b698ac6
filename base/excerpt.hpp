#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hutch {

/// Keeps the start and the end of a stream of any length, in bounded memory.
class Excerpt {
 public:
  /// It keeps at most `limit` bytes of the stream.
  explicit Excerpt(std::size_t limit) : head_limit_(limit / 2), tail_limit_(limit - limit / 2) {}

  void append(std::string_view chunk);
  /// If bytes were left out, a line in their place says how many. No character is cut in two.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::uint64_t omitted() const;

 private:
  struct Ends {
    std::string_view head;
    std::string_view tail;
  };
  [[nodiscard]] Ends ends() const;

  std::size_t head_limit_;
  std::size_t tail_limit_;
  std::string head_;
  /// It grows to twice its limit before it is trimmed, so that a byte is moved only once.
  std::string tail_;
  std::uint64_t size_ = 0;
};

}  // namespace hutch
