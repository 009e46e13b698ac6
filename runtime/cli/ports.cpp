#include "base/text.hpp"
#include "base/url.hpp"
#include "runtime/cli/flags.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

/// GUEST[/tcp|/udp]
PublishedPort parse_guest_port(std::string_view text) {
  const auto [number, protocol] = cut(text, '/');
  const std::string name = to_lower(protocol.value_or("tcp"));
  if (name != "tcp" && name != "udp") {
    fail(ErrorCode::invalid_argument, "the protocol {} is neither tcp nor udp", quote(name));
  }
  return {.guest = parse_port_number(number), .udp = name == "udp"};
}

/// [[ADDRESS:]HOST:]GUEST[/tcp|/udp]
PublishedPort parse_published_port(std::string_view text) {
  const auto take_last = [&text] {
    const std::size_t colon = text.rfind(':');
    const std::string_view field = text.substr(colon + 1);
    text = text.substr(0, colon == std::string_view::npos ? 0 : colon);
    return field;
  };
  PublishedPort port = parse_guest_port(take_last());
  if (const std::string_view host = take_last(); !host.empty() && host != "0") {
    port.host = parse_port_number(host);
  }
  port.address = text.empty() ? PublishOptions{}.address : std::string(without_brackets(text));
  return port;
}

void show_listening_ports(const Sandbox& sandbox, bool json) {
  const std::vector<int> ports = unwrap(sandbox.listening_ports());
  if (json) {
    return print_json(ports);
  }
  for (const int number : ports) {
    print_line(std::to_string(number));
  }
}

}  // namespace

int port(CommandLine& line) {
  bool json = false;
  line.flag("--json", json, "Show them as JSON");
  Timeout timeout;
  declare_duration(line, "--wait", timeout, "First wait until something inside listens on it");
  bool listening = false;
  line.flag("--listening", listening, "Show the TCP ports on which something inside listens");
  const Words operands = line.parse("ID [GUEST_PORT[/udp]]", 1, 2);
  if (listening && operands.size() > 1) {
    line.refuse("--listening shows every port, so it takes none");
  }
  const auto wanted =
      operands.size() > 1 ? std::optional(parse_guest_port(operands[1])) : std::nullopt;
  if (timeout && (!wanted || wanted->udp)) {
    fail(ErrorCode::invalid_argument, "--wait needs a TCP port to wait for");
  }

  const Sandbox sandbox = find_sandbox(line, operands.front());
  if (listening) {
    show_listening_ports(sandbox, json);
    return 0;
  }
  std::vector<PublishedPort> ports = unwrap(sandbox.ports());
  if (wanted) {
    std::erase_if(ports, [&](const PublishedPort& one) {
      return one.guest != wanted->guest || one.udp != wanted->udp;
    });
    if (ports.empty()) {
      fail(ErrorCode::not_found, "the sandbox {} does not publish port {}/{}", quote(operands[0]),
           wanted->guest, protocol_of(*wanted));
    }
  }
  if (timeout) {
    unwrap(sandbox.wait_for_port(wanted->guest, *timeout));
  }
  if (json) {
    print_json(describe(ports));
    return 0;
  }
  for (const PublishedPort& one : ports) {
    const std::string endpoint = format_endpoint(one.address, one.host);
    print_line(wanted ? endpoint
                      : fmt::format("{}/{} -> {}", one.guest, protocol_of(one), endpoint));
  }
  return 0;
}

int publish(CommandLine& line) {
  line.footer("By default the port is a free one on 127.0.0.1. It stays until the sandbox stops.");
  const Words operands = line.parse("ID [[ADDRESS:]HOST_PORT:]GUEST_PORT[/udp]", 2, 2);
  const PublishedPort wanted = parse_published_port(operands[1]);
  const int host = unwrap(find_sandbox(line, operands[0])
                              .publish(wanted.guest, {wanted.address, wanted.host, wanted.udp}));
  print_line(format_endpoint(wanted.address, host));
  return 0;
}

int unpublish(CommandLine& line) {
  const Words operands = line.parse("ID GUEST_PORT[/udp]", 2, 2);
  const PublishedPort unwanted = parse_guest_port(operands[1]);
  unwrap(find_sandbox(line, operands[0]).unpublish(unwanted.guest, unwanted.udp));
  return 0;
}

}  // namespace hutch::cli
