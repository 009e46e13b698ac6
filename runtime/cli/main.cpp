#include <fcntl.h>

#include <string>
#include <vector>

#include "base/error.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/verb.hpp"

namespace hutch::cli {
namespace {

std::string list_of_verbs() {
  std::string text;
  for (const Area& area : areas()) {
    text += fmt::format("{}:\n", area.title);
    for (const Verb& verb : area.verbs) {
      text += fmt::format("  {:12}{}\n", verb.name, verb.summary);
    }
    text += '\n';
  }
  return text + "'hutch COMMAND --help' describes a command.";
}

/// Otherwise the next file that we open would pass for a missing stdin or stdout.
void fill_standard_fds() {
  for (int fd = 0; fd < 3; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) {
      check(::open("/dev/null", O_RDWR), "open /dev/null");
    }
  }
}

int dispatch(std::vector<std::string> arguments) {
  if (arguments.empty() || arguments.front() == "help" || arguments.front() == "-h") {
    arguments.erase(arguments.begin(), arguments.begin() + (arguments.empty() ? 0 : 1));
    arguments.emplace_back("--help");
  } else if (arguments.front() == "--version") {
    arguments.front() = "version";
  }

  GlobalOptions global;
  CommandLine top("hutch", program_summary, std::move(arguments), global);
  top.footer(list_of_verbs());
  const std::vector<std::string> words = top.parse_until_command("COMMAND [ARG...]", 1);

  const Verb& verb = find_verb(words.front());
  CommandLine line(fmt::format("hutch {}", verb.name), std::string(verb.summary),
                   {words.begin() + 1, words.end()}, global);
  return verb.run(line);
}

}  // namespace
}  // namespace hutch::cli

int main(int argc, char** argv) {
  try {
    hutch::cli::fill_standard_fds();
    return hutch::cli::dispatch({argv + (argc > 0 ? 1 : 0), argv + argc});
  } catch (const hutch::cli::HelpShown&) {
    return 0;
  } catch (const std::exception&) {
    return hutch::cli::report(hutch::current_error());
  }
}
