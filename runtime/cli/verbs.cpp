#include <algorithm>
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
    Verb{"reset", "Delete a store, with all that is in it", reset},
    Verb{"completion", "Show the script that completes commands in a shell", completion},
    Verb{"version", "Show the version", version}};

}  // namespace

std::vector<Area> areas() {
  return {{"Sandboxes", sandbox_verbs()},
          {"Images", image_verbs()},
          {"Desktop", desktop_verbs()},
          {"Agents", agent_verbs()},
          {"Host", host_verbs}};
}

std::vector<Verb> verbs_of(std::span<const Area> areas) {
  std::vector<Verb> verbs;
  for (const Area& area : areas) {
    verbs.insert(verbs.end(), area.verbs.begin(), area.verbs.end());
  }
  return verbs;
}

Verb find_verb(std::span<const Verb> verbs, std::string_view command, std::string_view name) {
  const auto found = std::ranges::find(verbs, name, &Verb::name);
  if (found == verbs.end()) {
    fail(ErrorCode::invalid_argument, "unknown command {}; see '{} --help'", quote(name), command);
  }
  return *found;
}

}  // namespace hutch::cli
