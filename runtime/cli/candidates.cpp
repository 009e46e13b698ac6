#include <algorithm>

#include "base/text.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

using Candidates = std::vector<Candidate>;

/// Where in a command line the next word would stand.
struct Position {
  Synopsis synopsis = CommandLine::describe_global_options();
  /// What the next operand chooses from. Empty once the verb is complete.
  std::vector<Verb> verbs = verbs_of(areas());
  /// The words so far that are verbs.
  std::string command = "hutch";
  std::size_t operands = 0;
  bool flags_ended = false;
  /// The option whose value is due.
  std::string pending;
  GlobalOptions global;

  [[nodiscard]] bool takes_value(std::string_view name) const {
    return std::ranges::any_of(synopsis.options, [&](const Synopsis::Option& option) {
      return !option.value_name.empty() && std::ranges::count(option.names, name) > 0;
    });
  }

  void take_value(std::string_view option, std::string_view value) {
    if (option == "--root") {
      global.root = value;
    } else if (option == "--image-store") {
      global.image_stores.emplace_back(value);
    }
  }

  void pass_flag(const std::string& word) {
    if (word == "--") {
      flags_ended = true;
    } else if (const auto [name, value] = cut(word, '='); value) {
      take_value(name, *value);
    } else if (word.starts_with("--")) {
      pending = takes_value(word) ? word : "";
    } else {
      // In "-itw", the first letter that takes a value has the rest of the word, or else the next.
      const auto takes = [&](char letter) { return takes_value(std::string{'-', letter}); };
      pending = std::ranges::find_if(word, takes) == word.end() - 1 ? word : "";
    }
  }

  void pass_verb(const Verb& verb) {
    command.append(" ").append(verb.name);
    verbs.clear();
    if (verb.subcommands != nullptr) {
      std::ranges::copy(verb.subcommands(), std::back_inserter(verbs));
    } else {
      synopsis = CommandLine::describe(verb.run);
    }
  }

  void pass(const std::string& word) {
    if (!pending.empty()) {
      take_value(std::exchange(pending, ""), word);
    } else if (!flags_ended && word.size() > 1 && word.starts_with('-')) {
      pass_flag(word);
    } else if (verbs.empty()) {
      ++operands;
      flags_ended = flags_ended || synopsis.ends_in_command;
    } else if (word != "help") {
      pass_verb(find_verb(verbs, command, word));
    }
  }

  /// What the usage calls the next operand, as in "ID".
  [[nodiscard]] std::string_view operand_name() const {
    const std::vector<std::string_view> names = split(synopsis.operands, ' ');
    if (operands >= names.size() && synopsis.operands.find("...") == std::string::npos) {
      return {};
    }
    std::string_view name = names[std::min(operands, names.size() - 1)];
    name.remove_prefix(name.starts_with('[') ? 1 : 0);
    return name.substr(0, name.find_first_of("[]."));
  }
};

Candidates verb_candidates(std::span<const Verb> choices) {
  Candidates found;
  for (const Verb& verb : choices) {
    found.push_back({std::string(verb.name), std::string(verb.summary)});
  }
  return found;
}

Candidates flag_candidates(const Synopsis& synopsis) {
  Candidates found;
  for (const Synopsis::Option& option : synopsis.options) {
    for (const std::string& name : option.names) {
      found.push_back({name, option.help});
    }
  }
  return found;
}

Candidates operand_candidates(std::string_view name, const GlobalOptions& global) {
  Candidates found;
  if (name == "ID") {
    for (const Sandbox& sandbox : unwrap(unwrap(SandboxStore::open(global.root)).list())) {
      found.push_back({sandbox.session_id()});
    }
  } else if (name == "IMAGE") {
    for (const ImageInfo& image : unwrap(open_images(global).list())) {
      for (const std::string& image_name : image.names) {
        found.push_back({unwrap(parse_image_name(image_name)).familiar});
      }
    }
  } else if (name == to_lower(name) && !name.empty()) {
    for (const std::string_view choice : split(name, '|')) {
      found.push_back({std::string(choice)});
    }
  }
  return found;
}

}  // namespace

Candidates complete(std::span<const std::string> words) {
  Position position;
  for (const std::string& word : words.first(words.size() - 1)) {
    position.pass(word);
  }
  const std::string& start = words.back();
  if (!position.pending.empty()) {
    return {};
  }
  Candidates found;
  if (!position.flags_ended && start.starts_with('-')) {
    found = flag_candidates(position.synopsis);
  } else {
    found = position.verbs.empty() ? operand_candidates(position.operand_name(), position.global)
                                   : verb_candidates(position.verbs);
  }
  std::erase_if(found, [&](const Candidate& one) { return !one.word.starts_with(start); });
  return found;
}

}  // namespace hutch::cli
