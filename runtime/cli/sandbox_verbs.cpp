#include "runtime/cli/sandbox_verbs.hpp"

#include <array>

#include "runtime/cli/verb.hpp"

namespace hutch::cli {

std::span<const Verb> sandbox_verbs() {
  static constexpr std::array verbs = {
      Verb{"run", "Run a command in a new sandbox", run},
      Verb{"exec", "Run a command in a running sandbox", exec},
      Verb{"cp", "Copy files into or out of a sandbox", cp},
      Verb{"ps", "List sandboxes", ps},
      Verb{"inspect", "Show all about sandboxes, as JSON", inspect},
      Verb{"logs", "Show what a sandbox's command wrote", logs},
      Verb{"stats", "Show what sandboxes use of CPU, memory and pids", stats},
      Verb{"port", "Show a sandbox's published ports", port},
      Verb{"stop", "Ask sandboxes to stop, and kill them if they do not", stop},
      Verb{"start", "Start stopped sandboxes again", start},
      Verb{"kill", "Send a signal to sandboxes", kill},
      Verb{"wait", "Wait until sandboxes stop, and show their exit codes", wait},
      Verb{"pause", "Freeze every process in sandboxes", pause},
      Verb{"unpause", "Let paused sandboxes go on", unpause},
      Verb{"update", "Change the limits of sandboxes", update},
      Verb{"rm", "Delete sandboxes", rm}};
  return verbs;
}

}  // namespace hutch::cli
