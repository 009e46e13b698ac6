#include "runtime/cli/suggestion.hpp"

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::cli {
namespace {

/// How many letters must be added, dropped, changed or swapped with a neighbour.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector cost(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  for (std::size_t i = 0; i <= from.size(); ++i) {
    for (std::size_t j = 0; j <= to.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const std::size_t change = from[i - 1] == to[j - 1] ? 0 : 1;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + change});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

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
