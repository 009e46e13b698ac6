#include "netns/gateway/http/secret_scanner.hpp"

#include <algorithm>

namespace hutch::netns::http {

SecretScanner::SecretScanner(const std::vector<std::string>& codings,
                             const Replacements& replacements)
    : decoder_(codings), replacements_(replacements) {
  for (const auto& replacement : replacements) {
    longest_text_ = std::max(longest_text_, replacement.first.size());
  }
}

void SecretScanner::feed(std::string_view piece) {
  held_ += piece;
  if (has_found_) {
    return;
  }
  decoder_.feed(piece, [this](std::string_view decoded) {
    tail_ += decoded;
    has_found_ = has_found_ || holds_any(tail_, replacements_);
    tail_.erase(0, tail_.size() - std::min(tail_.size(), longest_text_));
  });
}

std::string SecretScanner::take_safe_bytes() {
  // A zstd block of 128 KiB decodes only once it is whole, and a match may begin before it.
  constexpr std::size_t margin = 256 << 10;
  constexpr std::size_t least_taken = 64 << 10;
  if (has_found_ || held_.size() < margin + least_taken) {
    return {};
  }
  std::string safe = held_.substr(0, held_.size() - margin);
  held_.erase(0, safe.size());
  return safe;
}

}  // namespace hutch::netns::http
