#include "netns/policy/policy.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "netns/address_plan.hpp"
#include "netns/ports/port.hpp"

namespace hutch::netns {
namespace {

const HostRule* find_rule(const HostRules& rules, const Target& target) {
  const auto found =
      std::ranges::find_if(rules, [&](const HostRule& rule) { return rule.covers(target); });
  return found != rules.end() ? &*found : nullptr;
}

bool opens_local_port(const Policy& policy, std::uint16_t port) {
  return std::ranges::count(policy.local_ports, port) > 0;
}

std::vector<std::uint16_t> parse_ports(const std::vector<int>& numbers) {
  std::vector<std::uint16_t> ports;
  std::ranges::transform(numbers, std::back_inserter(ports),
                         [](int number) { return parse_port_number(std::to_string(number)); });
  return ports;
}

std::string describe(const HostRule& rule) {
  return quote(rule.text());
}

std::string describe(std::uint16_t port) {
  return fmt::format("the local port {}", port);
}

template <class T>
std::vector<T> edited(std::vector<T> list, const std::vector<T>& added,
                      const std::vector<T>& removed) {
  for (const T& entry : removed) {
    if (std::erase(list, entry) == 0) {
      fail(ErrorCode::not_found, "{} is not an entry of the policy; 'hutch inspect' lists them",
           describe(entry));
    }
  }
  for (const T& entry : added) {
    if (std::ranges::count(list, entry) == 0) {
      list.push_back(entry);
    }
  }
  return list;
}

}  // namespace

bool Proxy::carries(const Target& target) const {
  const auto covers = [&](const HostRule& rule) {
    return rule.has_port() ? rule.covers(target) : rule.covers_host(target.host);
  };
  return target.host != host_alias && (hosts.empty() || std::ranges::any_of(hosts, covers));
}

bool Proxy::carries_host(std::string_view host) const {
  return hosts.empty() || any_covers_host(hosts, host);
}

std::optional<std::string> find_lookup_rule(const Policy& policy, const std::string& name) {
  if (policy.unrestricted) {
    return "unrestricted";
  }
  const auto covers = [&](const HostRule& rule) { return rule.covers_host(name); };
  if (const auto rule = std::ranges::find_if(policy.allowed_hosts, covers);
      rule != policy.allowed_hosts.end()) {
    return rule->text();
  }
  const auto rule = std::ranges::find_if(policy.package_hosts, covers);
  return rule != policy.package_hosts.end() ? std::optional("package host " + rule->text())
                                            : std::nullopt;
}

Verdict evaluate(const Policy& policy, const Target& target) {
  if (target.host == host_alias) {
    return opens_local_port(policy, target.port)
               ? Verdict{true, fmt::format("local port {}", target.port)}
               : Verdict{false, "not in allowed_local_ports"};
  }
  const auto address = target.address();
  if (const auto reservation = address ? find_reservation(*address) : std::nullopt) {
    return {false, std::string(*reservation)};
  }
  if (policy.unrestricted) {
    return {true, "unrestricted"};
  }
  if (const HostRule* rule = find_rule(policy.allowed_hosts, target)) {
    return {true, rule->text(), !address};
  }
  if (const HostRule* rule = find_rule(policy.package_hosts, target)) {
    return {true, "package host " + rule->text(), !address};
  }
  return {false, std::string(no_such_rule)};
}

std::optional<std::string_view> find_blocking_rule(const Policy& policy, const Ip& address,
                                                   std::uint16_t port, bool is_own) {
  const bool is_opened = opens_local_port(policy, port);
  if (const auto reservation = find_reservation(address)) {
    return *reservation == reserved::loopback && is_opened ? std::nullopt : reservation;
  }
  const auto names_it = [&](const HostRule& rule) {
    return rule.is_one_host() && rule.covers({address.text(), port});
  };
  if (is_own && !is_opened && std::ranges::none_of(policy.allowed_hosts, names_it)) {
    return reserved::host;
  }
  return std::nullopt;
}

void apply(const NetworkChange& change, Policy& policy) {
  HostRules hosts = edited(policy.allowed_hosts, parse_host_rules(change.allow_hosts),
                           parse_host_rules(change.revoke_hosts));
  policy.local_ports = edited(policy.local_ports, parse_ports(change.allow_local_ports),
                              parse_ports(change.revoke_local_ports));
  policy.allowed_hosts = std::move(hosts);
}

}  // namespace hutch::netns
