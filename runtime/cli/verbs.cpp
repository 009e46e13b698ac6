#include <array>

#include "base/error.hpp"
#include "runtime/cli/completion.hpp"
#include "runtime/cli/host_verbs.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/verb.hpp"

namespace hutch::cli {
namespace {

int version(CommandLine& line) {
  line.parse();
  print_line("hutch " HUTCH_VERSION);
  return 0;
}

constexpr std::array host_verbs = {
    Verb{"doctor", "Try what this host can do, and show how to fix the rest", doctor},
    Verb{"reset", "Delete a store, with all its sandboxes and images", reset},
    Verb{"completion", "Show the script that completes commands in a shell", completion},
    Verb{"version", "Show the version", version}};

}  // namespace

std::vector<Area> areas() {
  return {{"Sandboxes", sandbox_verbs()}, {"Images", image_verbs()}, {"Host", host_verbs}};
}

const Verb& find_verb(std::string_view name) {
  for (const Area& area : areas()) {
    for (const Verb& verb : area.verbs) {
      if (verb.name == name) {
        return verb;
      }
    }
  }
  fail(ErrorCode::invalid_argument, "unknown command {}; see 'hutch --help'", quote(name));
}

}  // namespace hutch::cli
