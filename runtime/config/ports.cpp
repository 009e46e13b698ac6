#include "runtime/config/ports.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "netns/ip.hpp"
#include "runtime/config/settings.hpp"

namespace hutch::sandbox {
namespace {

std::vector<netns::PortRange> exposed_ranges(const Settings& settings,
                                             const images::RunConfig& image) {
  std::vector<netns::PortRange> ranges;
  std::ranges::transform(settings.exposed_ports, std::back_inserter(ranges),
                         netns::parse_port_range);
  for (const netns::Port& port : settings.all_ports()) {
    ranges.push_back({port.guest, port.guest, port.udp});
  }
  for (const std::string& entry : image.exposed_ports) {
    try {
      ranges.push_back(netns::parse_port_range(entry));
    } catch (const Error&) {
      // An image can still run if it names a port that we cannot publish, such as one of SCTP.
    }
  }
  return ranges;
}

std::vector<netns::Port> exposed_ports_of(const Settings& settings,
                                          const images::RunConfig& image) {
  std::vector<netns::PortRange> ranges = exposed_ranges(settings, image);
  std::ranges::sort(
      ranges, {}, [](const netns::PortRange& range) { return std::pair(range.udp, range.first); });
  std::vector<netns::Port> ports;
  for (const netns::PortRange& range : ranges) {
    // Each port is visited once, however many ranges overlap.
    const int after = !ports.empty() && ports.back().udp == range.udp ? ports.back().guest : 0;
    for (int number = std::max<int>(range.first, after + 1); number <= range.last; ++number) {
      ports.push_back({.guest = static_cast<std::uint16_t>(number), .udp = range.udp});
    }
  }
  return ports;
}

}  // namespace

void add_ports_and_hosts(const SandboxConfig& config, Settings& settings) {
  for (const std::string& text : config.ports) {
    in_context("the port " + quote(text), [&] {
      std::ranges::move(netns::parse_ports(text), std::back_inserter(settings.ports));
      netns::check_port_count(settings.ports.size());
    });
  }
  for (const std::string& text : config.exposed_ports) {
    in_context("the exposed port " + quote(text), [&] { (void)netns::parse_port_range(text); });
  }
  settings.publish_all = config.publish_all;
  for (const std::string& text : config.extra_hosts) {
    settings.extra_hosts.push_back(
        in_context("the extra host " + quote(text), [&] { return parse_extra_host(text); }));
  }
}

std::vector<std::string> list_exposed_ports(const Settings& settings,
                                            const images::RunConfig& image) {
  std::vector<std::string> texts;
  for (const netns::Port& port : exposed_ports_of(settings, image)) {
    texts.push_back(fmt::format("{}/{}", port.guest, port.protocol()));
  }
  return texts;
}

std::vector<netns::Port> ports_to_publish(const Settings& settings,
                                          const images::RunConfig& image) {
  std::vector<netns::Port> ports = settings.all_ports();
  if (!settings.publish_all) {
    return ports;
  }
  std::set<std::pair<std::uint16_t, bool>> published;
  for (const netns::Port& port : ports) {
    published.emplace(port.guest, port.udp);
  }
  std::vector<netns::Port> others = exposed_ports_of(settings, image);
  std::erase_if(others, [&](const netns::Port& port) {
    return published.contains({port.guest, port.udp});
  });
  ports.insert(ports.begin() + std::ssize(settings.ports), others.begin(), others.end());
  netns::check_port_count(ports.size());
  return ports;
}

ExtraHost parse_extra_host(std::string_view text) {
  const Cut parts = cut(text, text.find('=') == std::string_view::npos ? ':' : '=');
  if (!parts.after) {
    fail(ErrorCode::invalid_argument, "expected NAME=ADDRESS or NAME={}", host_gateway);
  }
  // As in Docker, blanks separate several names.
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789-._ ";
  const std::string_view name = trim(parts.before);
  if (name.empty() || to_lower(name).find_first_not_of(letters) != std::string::npos) {
    fail(ErrorCode::invalid_argument,
         "a name must be letters, digits, dots, hyphens and underscores");
  }
  return {std::string(name), *parts.after == host_gateway
                                 ? std::string(host_gateway)
                                 : netns::Ip::parse(without_brackets(*parts.after)).text()};
}

}  // namespace hutch::sandbox
