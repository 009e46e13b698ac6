#include <unistd.h>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/helper.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {

int serve(CommandLine& line) {
  std::optional<std::string> socket;
  std::optional<std::string> idle_timeout;
  line.option("--socket", "PATH", socket, "In place of COMMAND: listen there until SIGTERM");
  line.option("--idle-timeout", "DURATION", idle_timeout,
              "Exit when no client has been connected for this long");
  line.footer(
      "COMMAND gets a private socket in DOCKER_HOST. With neither COMMAND nor --socket, the socket "
      "comes from systemd.");
  const Words command = line.parse_until_command("[-- COMMAND [ARG...]]", 0);
  if (!command.empty() && (socket || idle_timeout)) {
    line.refuse("COMMAND has a socket of its own, so it takes neither --socket nor --idle-timeout");
  }
  if (socket == "") {
    line.refuse("--socket needs a path");
  }
  if (idle_timeout &&
      in_context("--idle-timeout", [&] { return parse_duration(*idle_timeout); }).count() == 0) {
    line.refuse("--idle-timeout must be more than 0");
  }

  Words words = {helper_path("hutch-serve"), "root=" + line.global().root,
                 "socket=" + socket.value_or("")};
  for (const std::string& store : line.global().image_stores) {
    words.push_back("image-store=" + store);
  }
  if (idle_timeout) {
    words.push_back("idle-timeout=" + *idle_timeout);
  }
  if (debug_output()) {
    words.emplace_back("debug");
  }
  words.emplace_back("--");
  words.insert(words.end(), command.begin(), command.end());
  ::execv(words.front().c_str(), c_strings(words).data());
  fail_errno("start {}", quote(words.front()));
}

}  // namespace hutch::cli
