#include "runtime/agent/mcp/excerpt.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace hutch::mcp {

void Excerpt::append(std::string_view chunk) {
  constexpr std::size_t half = longest_text / 2;
  size_ += chunk.size();
  const std::size_t room = std::min(half - head_.size(), chunk.size());
  head_ += chunk.substr(0, room);
  tail_ += chunk.substr(room);
  tail_.erase(0, tail_.size() - std::min(half, tail_.size()));
}

std::string Excerpt::text() const {
  const std::uint64_t missing = size_ - head_.size() - tail_.size();
  return missing == 0 ? head_ + tail_
                      : fmt::format("{}\n[{} bytes are left out]\n{}", head_, missing, tail_);
}

}  // namespace hutch::mcp
