#include "runtime/mcp/bounded_text.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"

namespace hutch::mcp {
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
  constexpr std::size_t half = max_text_size / 2;
  size_ += chunk.size();
  const std::size_t room = std::min(half - head_.size(), chunk.size());
  head_ += chunk.substr(0, room);
  tail_ += chunk.substr(room);
  tail_.erase(0, tail_.size() - std::min(half, tail_.size()));
}

std::string Excerpt::text() const {
  if (size_ == head_.size() + tail_.size()) {
    return head_ + tail_;
  }
  const std::string_view head = without_partial_end(head_);
  const std::string_view tail = without_partial_start(tail_);
  return fmt::format("{}\n[{} bytes are left out]\n{}", head, size_ - head.size() - tail.size(),
                     tail);
}

std::vector<Lines::Line> Lines::add(std::string_view chunk) {
  std::vector<Line> complete;
  while (true) {
    const auto [part, rest] = cut(chunk, '\n');
    if (partial_ && partial_->append(part).size() > max_size_) {
      partial_.reset();
    }
    if (!rest) {
      return complete;
    }
    complete.push_back(std::exchange(partial_, ""));
    chunk = *rest;
  }
}

}  // namespace hutch::mcp
