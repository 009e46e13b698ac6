#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "images/reference.hpp"
#include "runtime/config/settings.hpp"

namespace hutch::sandbox {
namespace {

// The rules of hutch/settings.def. Each says whether the value that a sandbox `has` satisfies the
// one that is `asked` for.
namespace rule {

bool any(const auto& /*has*/, const auto& /*asked*/) {
  return true;
}

bool equal(const auto& has, const auto& asked) {
  return has == asked;
}

bool same_entries(const auto& has, const auto& asked) {
  return std::ranges::is_permutation(has, asked);
}

bool includes_all(const auto& has, const auto& asked) {
  return std::ranges::all_of(asked, [&](const auto& one) { return std::ranges::count(has, one); });
}

bool set_if_asked(const auto& has, const auto& asked) {
  return has || !asked;
}

bool same_image(const std::string& has, const std::string& asked) {
  const auto canonical = [](const std::string& name) {
    const auto reference = images::Reference::try_parse(name);
    return reference ? reference->canonical() : name;
  };
  return canonical(has) == canonical(asked);
}

/// A network that only `host_port` turned on satisfies a request that names no network.
bool same_network(const NetworkChoice& has, const NetworkChoice& asked) {
  return has.mode == asked.mode ||
         (!asked.chosen && has.chosen.value_or(NetworkMode::none) == NetworkMode::none);
}

bool same_networks(const NetworkSettings& has, const NetworkSettings& asked) {
  return has.container == asked.container && has_same_networks(has.attachments, asked.attachments);
}

}  // namespace rule

struct Comparison {
  std::string_view setting;
  /// Several settings may be parsed into one part, and then any of them may be the cause.
  std::string_view part;
  bool agrees;
};

}  // namespace

std::optional<std::string> find_difference(const Settings& existing, const Settings& wanted) {
  const std::array comparisons = {
#define HUTCH_PARSED_SETTING(type, name, initial, flag, fits, part) \
  Comparison{#name, #part, rule::fits(existing.part, wanted.part)},
#define HUTCH_STORED_SETTING(type, name, initial, flag, fits) \
  HUTCH_PARSED_SETTING(type, name, initial, flag, fits, name)
#include "hutch/settings.def"
  };
  // A part is reported at its last setting, so `ports` is named before the network that it implies.
  std::map<std::string_view, std::vector<std::string>> causes;
  for (const Comparison& one : comparisons) {
    if (one.agrees) {
      continue;
    }
    std::vector<std::string>& names = causes[one.part];
    names.emplace_back(one.setting);
    if (std::ssize(names) == std::ranges::count(comparisons, one.part, &Comparison::part)) {
      return join(names, " or ");
    }
  }
  return std::nullopt;
}

Settings compared_part(Settings settings) {
  settings.environment.clear();
  settings.labels.clear();
  settings.annotations.clear();
  settings.command.clear();
  return settings;
}

}  // namespace hutch::sandbox
