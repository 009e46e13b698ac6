#include "hutch/prune.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace hutch {

bool PruneFilter::admits(const std::map<std::string, std::string>& its_labels, Time created) const {
  const auto has = [&](const std::string& label) {
    const Cut parts = cut(label, '=');
    const auto found = its_labels.find(std::string(parts.before));
    return found != its_labels.end() && (!parts.after || found->second == *parts.after);
  };
  return std::ranges::all_of(labels, has) &&
         (spared_labels.empty() || !std::ranges::all_of(spared_labels, has)) &&
         (!until || created < *until);
}

}  // namespace hutch
