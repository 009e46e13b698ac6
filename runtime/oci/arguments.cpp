#include "runtime/oci/arguments.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::oci {
namespace {

constexpr Flag help{"help", "", "Show this", 'h'};

const Flag& find_flag(std::span<const Flag> flags, std::string_view name) {
  const auto is_it = [&](const Flag& flag) {
    return name == flag.name || (name.size() == 1 && name[0] == flag.letter);
  };
  if (const auto found = std::ranges::find_if(flags, is_it); found != flags.end()) {
    return *found;
  }
  if (!is_it(help)) {
    fail(ErrorCode::invalid_argument, "there is no flag {}; see --help", quote(name));
  }
  return help;
}

}  // namespace

Arguments::Arguments(std::span<const std::string> words, std::span<const Flag> flags,
                     bool ends_at_operand) {
  bool ended = false;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (ended || word->size() < 2 || !word->starts_with('-')) {
      operands_.push_back(*word);
      ended = ended || ends_at_operand;
      continue;
    }
    if (*word == "--") {
      ended = true;
      continue;
    }
    const Cut given = cut(std::string_view(*word).substr(word->starts_with("--") ? 2 : 1), '=');
    const Flag& flag = find_flag(flags, given.before);
    if (flag.value.empty()) {
      set_switch(flag, given.after);
    } else if (given.after || ++word != words.end()) {
      values_[flag.name].emplace_back(given.after.value_or(*word));
    } else {
      fail(ErrorCode::invalid_argument, "--{} needs a value", flag.name);
    }
  }
}

void Arguments::set_switch(const Flag& flag, std::optional<std::string_view> value) {
  if (!value || value == "true") {
    values_[flag.name] = {"true"};
  } else if (value == "false") {
    values_.erase(flag.name);
  } else {
    fail(ErrorCode::invalid_argument, "--{} is true or false, not {}", flag.name, quote(*value));
  }
}

std::string Arguments::value(std::string_view flag, std::string_view otherwise) const {
  return has(flag) ? values_.at(flag).back() : std::string(otherwise);
}

std::vector<std::string> Arguments::values(std::string_view flag) const {
  return has(flag) ? values_.at(flag) : std::vector<std::string>();
}

std::string Arguments::choice(std::string_view flag,
                              const std::vector<std::string>& choices) const {
  std::string chosen = value(flag, choices.front());
  if (std::ranges::count(choices, chosen) == 0) {
    fail(ErrorCode::invalid_argument, "--{} is {}, not {}", flag, join(choices, " or "),
         quote(chosen));
  }
  return chosen;
}

std::string describe_flags(std::span<const Flag> flags) {
  std::string text;
  for (const Flag& flag : flags) {
    text +=
        fmt::format("  {:4}{:30} {}\n", flag.letter != 0 ? fmt::format("-{},", flag.letter) : "",
                    fmt::format("--{} {}", flag.name, flag.value), flag.help);
  }
  return text;
}

}  // namespace hutch::oci
