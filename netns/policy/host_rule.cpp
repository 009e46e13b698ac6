#include "netns/policy/host_rule.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "netns/address_plan.hpp"
#include "netns/ports/port.hpp"

namespace hutch::netns {
namespace {

constexpr auto npos = std::string_view::npos;

[[noreturn]] void refuse(std::string_view reason) {
  fail(ErrorCode::invalid_argument, "{}", reason);
}

/// Returns the host without its brackets, and the port if there is one.
std::pair<std::string_view, std::optional<std::uint16_t>> split_port(std::string_view text) {
  const auto [host, port] = split_host_and_port(text);
  if (host.starts_with('[') && (!host.ends_with(']') || host.find(':') == npos)) {
    refuse("brackets are for an IPv6 address, as in [2001:db8::1]:443");
  }
  return {without_brackets(host), port ? std::optional(parse_port_number(*port)) : std::nullopt};
}

/// The C library takes "127.1" and "0x7f000001" for addresses.
bool is_meant_as_address(std::string_view host) {
  const std::string last = to_lower(host.substr(host.rfind('.') + 1));
  const bool is_number = last.starts_with("0x")
                             ? last.find_first_not_of("0123456789abcdef", 2) == npos
                             : !last.empty() && last.find_first_not_of("0123456789") == npos;
  return is_number || host.find(':') != npos;
}

void check_reachable(const IpRange& range) {
  for (const ReservedRange& reserved : reserved_ranges()) {
    if (reserved.range.contains(range.first) && reserved.range.prefix <= range.prefix) {
      fail(ErrorCode::invalid_argument, "no sandbox may reach it ({}){}", reserved.rule,
           reserved.rule == reserved::loopback ? "; --allow-local-port opens a port of the host"
                                               : "");
    }
  }
}

}  // namespace

std::string normal_name(std::string_view text) {
  constexpr std::size_t longest_name = 253;
  constexpr std::size_t longest_label = 63;
  std::string name = to_lower(text.substr(0, text.size() - (text.ends_with('.') ? 1 : 0)));
  if (name.find('*') != npos) {
    refuse("a star can stand only at the front, as in *.example.com");
  }
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != npos) {
    refuse(
        "a name has only ASCII letters, digits, hyphens, underscores and dots; give one host "
        "in each entry, and an international one in its xn-- form");
  }
  const auto is_invalid = [](std::string_view label) {
    return label.empty() || label.size() > longest_label;
  };
  if (name.size() > longest_name || std::ranges::any_of(split(name, '.'), is_invalid)) {
    refuse("a name has up to 253 characters, and 1 to 63 between dots");
  }
  if (is_meant_as_address(name)) {
    refuse("a name cannot end in a number");
  }
  return name;
}

Target parse_target(std::string_view text, std::uint16_t default_port) {
  const auto [host, port] = split_port(text);
  return {is_meant_as_address(host) ? Ip::parse(host).text() : normal_name(host),
          port.value_or(default_port)};
}

HostRule HostRule::parse(std::string_view text) {
  if (Url::parse(text)) {
    refuse("expected a host and not a URL, as in example.com or example.com:8443");
  }
  auto [host, port] = split_port(text);
  HostRule rule;
  rule.port_ = port;
  if (is_meant_as_address(cut(host, '/').before)) {
    rule.range_ = IpRange::parse(host);
    check_reachable(*rule.range_);
  } else if (host.find('/') != npos) {
    refuse("a host is allowed as a whole; leave out the path");
  } else {
    rule.wildcard_ = host.starts_with("*.");
    rule.name_ = normal_name(host.substr(rule.wildcard_ ? 2 : 0));
  }
  return rule;
}

bool HostRule::covers_host(std::string_view host) const {
  if (range_) {
    const auto address = Ip::try_parse(host);
    return address && range_->contains(*address);
  }
  return wildcard_ ? host.ends_with("." + name_) : host == name_;
}

bool HostRule::covers(const Target& target) const {
  const bool by_default = range_ || target.port == 80 || target.port == 443;
  return (port_ ? target.port == *port_ : by_default) && covers_host(target.host);
}

bool HostRule::is_one_host() const {
  return range_ ? range_->is_one_address() : !wildcard_;
}

std::string HostRule::text() const {
  const std::string host = range_ ? range_->text() : (wildcard_ ? "*." : "") + name_;
  return port_ ? join_host_and_port(host, *port_) : host;
}

HostRules parse_host_rules(const std::vector<std::string>& entries) {
  HostRules rules;
  for (const std::string& entry : entries) {
    rules.push_back(in_context(fmt::format("entry {}, {}", rules.size() + 1, quote(entry)),
                               [&] { return HostRule::parse(entry); }));
  }
  return rules;
}

std::vector<std::string> texts_of(const HostRules& rules) {
  std::vector<std::string> texts;
  std::ranges::transform(rules, std::back_inserter(texts), &HostRule::text);
  return texts;
}

bool any_covers_host(const HostRules& rules, std::string_view host) {
  return std::ranges::any_of(rules, [&](const HostRule& rule) { return rule.covers_host(host); });
}

}  // namespace hutch::netns
