#include <algorithm>

#include "base/excerpt.hpp"
#include "base/result.hpp"
#include "runtime/mcp/context.hpp"

namespace hutch::mcp {
namespace {

ToolResult list_ports(const Sandbox& sandbox) {
  Excerpt text(max_text_size);
  for (const int port : unwrap(sandbox.listening_ports())) {
    text.append(fmt::format("{} is listening\n", port));
  }
  for (const PublishedPort& port : unwrap(sandbox.ports())) {
    text.append(fmt::format("{}{} is published on port {} of the host's {}\n", port.guest,
                            port.udp ? "/udp" : "", port.host, port.address));
  }
  return {text.text()};
}

std::string publishable(const Policy& policy) {
  std::string ports;
  for (const int port : policy.publishable_ports) {
    ports += fmt::format("{}{}", ports.empty() ? "" : ", ", port);
  }
  return ports;
}

ToolResult manage_ports(const Context& context, const Arguments& given) {
  const std::string& action = given.text("action");
  if (action == "list") {
    return list_ports(context.sandbox);
  }
  // A published port is a way out, even of a sandbox with no network.
  const int port = static_cast<int>(given.number("port"));
  if (std::ranges::count(context.policy.publishable_ports, port) == 0) {
    fail(ErrorCode::invalid_argument, "'port' must be one that the user has allowed: {}",
         publishable(context.policy));
  }
  if (action == "unpublish") {
    unwrap(context.sandbox.unpublish(port));
    return {"done"};
  }
  return {
      fmt::format("the user can reach it at 127.0.0.1:{}", unwrap(context.sandbox.publish(port)))};
}

}  // namespace

Tool ports_tool(const Context& context) {
  const std::string listing = "List the sandbox's TCP ports that are listening or published";
  if (context.policy.publishable_ports.empty()) {
    return {.name = "ports",
            .description = listing + ". Only the user can publish one.",
            .call = [context](const Arguments& /*given*/) { return list_ports(context.sandbox); },
            .read_only = true};
  }
  return {"ports",
          listing + ", or publish one on the user's machine, so that they can open a preview.",
          {{"action", "What to do", Text{"list", {"list", "publish", "unpublish"}}},
           {"port", "In the sandbox. One of " + publishable(context.policy), Number{0, 65'535, 0}}},
          [context](const Arguments& given) { return manage_ports(context, given); }};
}

}  // namespace hutch::mcp
