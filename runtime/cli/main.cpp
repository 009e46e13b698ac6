#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

std::string list_of_verbs(std::string_view command, std::span<const Area> areas) {
  std::string text;
  for (const Area& area : areas) {
    text += fmt::format("{}:\n", area.title);
    for (const Verb& verb : area.verbs) {
      text += fmt::format("  {:14}{}\n", verb.name, verb.summary);
    }
    text += '\n';
  }
  return text + fmt::format("'{} COMMAND --help' describes a command.", command);
}

/// `name` is how it was called, as in "hutch container ls", whose first name is "ps".
std::string_view first_name_of(const Verb& verb, std::string_view name) {
  for (const Area& area : areas()) {
    const auto found = std::ranges::find(area.verbs, verb.run, &Verb::run);
    if (verb.run != nullptr && found != area.verbs.end()) {
      return found->name;
    }
  }
  return name.substr(name.find(' ') + 1);
}

/// Runs the verb that the line's first operand names.
int choose_verb(CommandLine& line, const std::string& command, std::span<const Area> areas) {
  line.footer([&] { return list_of_verbs(command, areas); });
  const std::vector<std::string> words = line.parse_until_command("COMMAND [ARG...]", 1);
  const Verb verb = find_verb(verbs_of(areas), command, words.front());
  const std::string name = fmt::format("{} {}", command, verb.name);
  CommandLine rest(name, std::string(verb.summary), {words.begin() + 1, words.end()}, line.global(),
                   first_name_of(verb, name));
  if (verb.subcommands == nullptr) {
    return verb.run(rest);
  }
  return choose_verb(rest, name, std::array{Area{"Commands", verb.subcommands()}});
}

int dispatch(std::vector<std::string> arguments) {
  if (arguments.empty() || arguments.front() == "help" || arguments.front() == "-h") {
    arguments.erase(arguments.begin(), arguments.begin() + (arguments.empty() ? 0 : 1));
    arguments.emplace_back("--help");
  } else if (arguments.front() == "--version" || arguments.front() == "-v") {
    arguments.front() = "version";
  }

  GlobalOptions global;
  CommandLine top("hutch", program_summary, std::move(arguments), global, "hutch");
  return choose_verb(top, "hutch", areas());
}

}  // namespace
}  // namespace hutch::cli

int main(int argc, char** argv) {
  try {
    hutch::fill_standard_fds();
    return hutch::cli::dispatch({argv + (argc > 0 ? 1 : 0), argv + argc});
  } catch (const hutch::cli::HelpShown&) {
    return 0;
  } catch (const std::exception&) {
    return hutch::cli::report(hutch::current_error());
  }
}
