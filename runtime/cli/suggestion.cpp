#include "runtime/cli/suggestion.hpp"

#include <algorithm>

#include "base/edit_distance.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::cli {
namespace {

std::string_view without_dashes(std::string_view word) {
  return word.substr(std::min(word.find_first_not_of('-'), word.size()));
}

}  // namespace

std::string suggest(std::string_view word, std::span<const std::string_view> known) {
  constexpr std::size_t longest_name = 64;
  const std::string typed = to_lower(without_dashes(word).substr(0, longest_name));
  std::string_view best;
  std::size_t least = typed.size() > 5 ? 3 : 2;
  for (const std::string_view name : known) {
    // Any one letter is close to any other.
    const std::string_view bare = without_dashes(name);
    if (typed.size() < 2 || bare.size() < 2) {
      continue;
    }
    const bool is_cut_short = typed.size() > 2 && bare.starts_with(typed);
    if (const std::size_t distance = is_cut_short ? 1 : edit_distance(typed, bare);
        distance < least) {
      best = name;
      least = distance;
    }
  }
  return best.empty() ? "" : fmt::format(" (did you mean {}?)", quote(best));
}

}  // namespace hutch::cli
