#include "netns/gateway/http/replacer.hpp"

#include <algorithm>

namespace hutch::netns::http {

std::string Replacer::advance(std::string_view piece, bool is_last) {
  held_ += piece;
  std::string output;
  std::size_t done = 0;
  while (true) {
    const std::size_t unfinished = is_last ? held_.size() : find_unfinished(done);
    const Replacements::value_type* match = nullptr;
    std::size_t start = unfinished;
    // A text sorts after its own beginning, so of two matches at one place the later is longer.
    for (const auto& candidate : replacements_) {
      const std::string_view reach =
          std::string_view(held_).substr(0, start + candidate.first.size());
      if (const std::size_t found = reach.find(candidate.first, done); found < unfinished) {
        match = &candidate;
        start = found;
      }
    }
    output.append(held_, done, start - done);
    if (match == nullptr) {
      held_.erase(0, start);
      return output;
    }
    output += match->second;
    done = start + match->first.size();
  }
}

std::size_t Replacer::find_unfinished(std::size_t from) const {
  std::size_t first = held_.size();
  for (const auto& [text, replacement] : replacements_) {
    const std::size_t longest = std::min(text.size() - 1, held_.size() - from);
    for (std::size_t start = held_.size() - longest; start < first; ++start) {
      if (text.starts_with(std::string_view(held_).substr(start))) {
        first = start;
      }
    }
  }
  return first;
}

}  // namespace hutch::netns::http
