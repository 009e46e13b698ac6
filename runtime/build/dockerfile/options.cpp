#include "runtime/build/dockerfile/options.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::dockerfile {

void Options::add(std::string_view name, std::optional<std::string_view> value) {
  options_.push_back({std::string(name), std::optional<std::string>(value)});
}

void Options::allow_only(std::string_view known) const {
  const Words names = split_words(known, '\\');
  for (const Option& option : options_) {
    if (std::ranges::find(names, option.name) == names.end()) {
      fail(ErrorCode::invalid_argument, "there is no option {}; it takes {}", quote(option.name),
           names.empty() ? "none" : join(names, ", "));
    }
  }
}

bool Options::has(std::string_view name) const {
  return std::ranges::find(options_, name, &Option::name) != options_.end();
}

Words Options::values(std::string_view name) const {
  Words found;
  for (const Option& option : options_) {
    if (option.name != name) {
      continue;
    }
    if (!option.value) {
      fail(ErrorCode::invalid_argument, "{0} needs a value, as in {0}=VALUE", name);
    }
    found.push_back(*option.value);
  }
  return found;
}

std::string Options::value(std::string_view name) const {
  return find_single(name) != nullptr ? values(name).front() : "";
}

bool Options::is_on(std::string_view name, bool otherwise) const {
  const Option* option = find_single(name);
  if (option == nullptr) {
    return otherwise;
  }
  const std::string text = to_lower(option->value.value_or("true"));
  const bool is_true = text == "true" || text == "1";
  if (!is_true && text != "false" && text != "0") {
    fail(ErrorCode::invalid_argument, "{} must be true or false", name);
  }
  return is_true;
}

const Options::Option* Options::find_single(std::string_view name) const {
  if (std::ranges::count(options_, name, &Option::name) > 1) {
    fail(ErrorCode::invalid_argument, "{} is given twice", name);
  }
  const auto found = std::ranges::find(options_, name, &Option::name);
  return found != options_.end() ? &*found : nullptr;
}

}  // namespace hutch::dockerfile
