#include "netns/policy/secret.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::netns {
namespace {

constexpr std::size_t largest_value = 64 << 10;

void check_name(const std::string& name) {
  const std::size_t misfit =
      to_lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789");
  if (name.empty() || misfit != std::string::npos || (name[0] >= '0' && name[0] <= '9')) {
    // Someone who writes NAME=VALUE has put the value here.
    fail(ErrorCode::invalid_argument,
         "a secret's name is that of a variable: letters, digits and underscores, and no digit "
         "first");
  }
}

void check_value(const Secret& secret) {
  const std::string& value = secret.value;
  if (value.empty() || value.size() > largest_value || !is_utf8(value) ||
      value.find('\0') != std::string::npos) {
    fail(ErrorCode::invalid_argument, "the value must be 1 to {} bytes of UTF-8, without NUL",
         largest_value);
  }
  const bool goes_in_headers = secret.in_headers || !secret.urls.empty();
  if (goes_in_headers && (printable(value) != value || trim(value) != value)) {
    fail(ErrorCode::invalid_argument,
         "a value for headers cannot hold line breaks or control characters, or begin or end with "
         "a space");
  }
}

Url parse_bearer_url(const std::string& text) {
  Url url = Url::parse(text);
  if (url.path.find_first_of("?#") != std::string::npos) {
    fail(ErrorCode::invalid_argument, "only its path is matched; leave out the query");
  }
  return url;
}

}  // namespace

Secret Secret::make(const std::string& name, const std::string& value, const SecretScope& scope) {
  check_name(name);
  const std::string where = scope.location.empty() ? "headers" : scope.location;
  if (where != "headers" && where != "body" && where != "both") {
    fail(ErrorCode::invalid_argument, "the location must be headers, body or both, not {}",
         quote(where));
  }
  const bool has_hosts = !scope.hosts.empty();
  if (!has_hosts && !scope.location.empty()) {
    fail(ErrorCode::invalid_argument, "a location needs hosts, for which it holds");
  }
  Secret secret{.name = name,
                .value = value,
                .placeholder = "hutch-secret-" + random_hex(32),
                .hosts = in_context("hosts", [&] { return parse_host_rules(scope.hosts); }),
                .in_headers = has_hosts && where != "body",
                .in_body = has_hosts && where != "headers"};
  for (const std::string& url : scope.urls) {
    secret.urls.push_back(in_context(fmt::format("URL {}", secret.urls.size() + 1),
                                     [&] { return parse_bearer_url(url); }));
  }
  if (secret.is_for_proxy() != scope.for_proxy) {
    fail(ErrorCode::invalid_argument,
         "say where {} may go: to hosts or URLs (--host, --url), or else to a proxy (--for-proxy)",
         name);
  }
  check_value(secret);
  return secret;
}

SecretScope Secret::scope() const {
  SecretScope scope{.hosts = texts_of(hosts), .for_proxy = is_for_proxy()};
  if (in_headers && in_body) {
    scope.location = "both";
  } else if (!hosts.empty()) {
    scope.location = in_body ? "body" : "headers";
  }
  std::ranges::transform(urls, std::back_inserter(scope.urls), &Url::text);
  return scope;
}

bool Secret::replaces_placeholder_for(const Target& target) const {
  return std::ranges::any_of(hosts, [&](const HostRule& rule) { return rule.covers(target); });
}

bool Secret::concerns(const Target& target) const {
  return replaces_placeholder_for(target) || std::ranges::count(urls, target, &Url::target) > 0;
}

bool Secret::concerns_host(std::string_view host) const {
  return std::ranges::any_of(hosts, [&](const HostRule& rule) { return rule.covers_host(host); }) ||
         std::ranges::any_of(urls, [&](const Url& url) { return url.target.host == host; });
}

}  // namespace hutch::netns
