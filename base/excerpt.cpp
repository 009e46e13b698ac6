#include "base/excerpt.hpp"

#include <algorithm>
#include <bit>

#include <fmt/core.h>

namespace hutch {
namespace {

/// A character of UTF-8 has at most this many bytes after its first.
constexpr std::size_t max_continuations = 3;

bool continues_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
}

std::string_view without_partial_end(std::string_view text) {
  for (std::size_t present = 1; present <= std::min(max_continuations, text.size()); ++present) {
    if (const char byte = text[text.size() - present]; !continues_character(byte)) {
      const std::size_t needed = std::countl_one(static_cast<unsigned char>(byte));
      return text.substr(0, text.size() - (present < needed ? present : 0));
    }
  }
  return text;
}

std::string_view without_partial_start(std::string_view text) {
  const std::string_view start = text.substr(0, max_continuations);
  return text.substr(std::ranges::find_if_not(start, continues_character) - start.begin());
}

}  // namespace

void Excerpt::append(std::string_view chunk) {
  size_ += chunk.size();
  const std::size_t room = std::min(head_limit_ - head_.size(), chunk.size());
  head_ += chunk.substr(0, room);
  tail_ += chunk.substr(room);
  if (tail_.size() / 2 > tail_limit_) {
    tail_.erase(0, tail_.size() - tail_limit_);
  }
}

Excerpt::Ends Excerpt::ends() const {
  if (size_ - head_.size() <= tail_limit_) {
    return {head_, tail_};
  }
  return {without_partial_end(head_),
          without_partial_start(std::string_view(tail_).substr(tail_.size() - tail_limit_))};
}

std::uint64_t Excerpt::omitted() const {
  const auto [head, tail] = ends();
  return size_ - head.size() - tail.size();
}

std::string Excerpt::text() const {
  if (omitted() == 0) {
    return head_ + tail_;
  }
  const auto [head, tail] = ends();
  return fmt::format("{}\n[{} bytes are left out]\n{}", head, omitted(), tail);
}

}  // namespace hutch
