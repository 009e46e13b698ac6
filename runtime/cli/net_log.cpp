#include "base/text.hpp"
#include "netns/event_codec.hpp"
#include "runtime/cli/network_verbs.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/plan/network.hpp"

namespace hutch::cli {
namespace {

std::string describe(const NetworkEvent& event) {
  if (event.protocol.empty()) {
    return fmt::format("{}  {}", event.time, event.error);
  }
  const auto port = static_cast<std::uint16_t>(event.port);
  return fmt::format("{}  {:7}  {:4}  {}  ({}){}{}", event.time,
                     event.allowed ? "allowed" : "denied", event.protocol,
                     port != 0 ? netns::join_host_and_port(event.host, port) : event.host,
                     event.rule, event.error.empty() ? "" : "  failed: ", event.error);
}

}  // namespace

int net_log(CommandLine& line) {
  bool follow = false;
  bool json = false;
  line.flag("-f,--follow", follow, "Go on until the sandbox stops");
  line.flag("--json", json, "Show each as a line of JSON");
  const std::string id = line.parse("ID", 1, 1).front();
  read_network_log(sandbox::Store(line.global().root).find(id), follow,
                   [&](const NetworkEvent& event) {
                     print_line(json ? netns::encode_event(event) : printable(describe(event)));
                   });
  return 0;
}

}  // namespace hutch::cli
