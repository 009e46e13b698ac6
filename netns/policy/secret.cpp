#include "netns/policy/secret.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

namespace hutch::netns {
namespace {

constexpr std::size_t largest_value = 64 << 10;
constexpr std::size_t shortest_value = 8;
/// This applies to a value that has only letters, or only digits.
constexpr std::size_t shortest_plain_value = 16;

void check_name(const std::string& name) {
  const std::size_t invalid =
      to_lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789");
  if (name.empty() || invalid != std::string::npos || (name[0] >= '0' && name[0] <= '9')) {
    // The name is not shown, since a user who writes NAME=VALUE has put the value in it.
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
  if (!secret.is_for_proxy() && !is_distinctive(value)) {
    fail(ErrorCode::invalid_argument,
         "the value is too short to be masked, since a response could hold it by chance; it needs "
         "{} bytes, or {} if it has only letters or only digits",
         shortest_value, shortest_plain_value);
  }
}

HttpUrl parse_bearer_url(const std::string& text) {
  HttpUrl url = HttpUrl::parse(text);
  if (url.path.find_first_of("?#") != std::string::npos) {
    fail(ErrorCode::invalid_argument, "only its path is matched; leave out the query");
  }
  return url;
}

void add_host(std::string_view entry, Secret& secret) {
  const Url url = Url::parse(entry).value_or(Url());
  const std::string host =
      url.is_http() && !url.userinfo ? url.host_and_port() + url.path : std::string(entry);
  (url.scheme == "http" ? secret.http_hosts : secret.hosts).push_back(HostRule::parse(host));
}

void set_location(std::string_view location, Secret& secret) {
  for (const std::string_view part : split(location, ',')) {
    if (part != "headers" && part != "body" && part != "query" && part != "both") {
      fail(ErrorCode::invalid_argument,
           "the location must be headers, body, query, or several with commas between, not {}",
           quote(location));
    }
    secret.in_headers |= part == "headers" || part == "both";
    secret.in_body |= part == "body" || part == "both";
    secret.in_query |= part == "query";
  }
}

std::string location_of(const Secret& secret) {
  if (secret.in_headers && secret.in_body && !secret.in_query) {
    return "both";
  }
  std::vector<std::string> parts = {secret.in_headers ? "headers" : "",
                                    secret.in_body ? "body" : "", secret.in_query ? "query" : ""};
  std::erase(parts, "");
  return join(parts, ",");
}

bool any_covers(const HostRules& rules, const Target& target) {
  return std::ranges::any_of(rules, [&](const HostRule& rule) { return rule.covers(target); });
}

}  // namespace

std::string make_placeholder() {
  return "hutch-secret-" + random_hex(32);
}

bool is_distinctive(std::string_view value) {
  const std::string lower = to_lower(value);
  const auto has_only = [&](const char* letters) {
    return lower.find_first_not_of(letters) == std::string::npos;
  };
  const bool is_plain = has_only("abcdefghijklmnopqrstuvwxyz") || has_only("0123456789");
  return value.size() >= (is_plain ? shortest_plain_value : shortest_value);
}

Secret Secret::make(const std::string& name, const std::string& value, const SecretScope& scope) {
  check_name(name);
  Secret secret{.name = name, .value = value, .placeholder = make_placeholder()};
  if (!scope.hosts.empty()) {
    set_location(scope.location.empty() ? "headers" : scope.location, secret);
  } else if (!scope.location.empty()) {
    fail(ErrorCode::invalid_argument, "a location needs hosts, for which it holds");
  }
  for (std::size_t index = 0; index < scope.hosts.size(); ++index) {
    // The entry is not shown, since it may be a URL with a password.
    in_context(fmt::format("host {}", index + 1), [&] { add_host(scope.hosts[index], secret); });
  }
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
  SecretScope scope{
      .hosts = texts_of(hosts), .location = location_of(*this), .for_proxy = is_for_proxy()};
  for (const HostRule& rule : http_hosts) {
    scope.hosts.push_back("http://" + rule.text());
  }
  std::ranges::transform(urls, std::back_inserter(scope.urls), &HttpUrl::text);
  return scope;
}

bool Secret::replaces_placeholder_for(const HttpUrl& site) const {
  return any_covers(http_hosts, site.target) || (site.tls && any_covers(hosts, site.target));
}

bool Secret::has_url_at(const HttpUrl& site) const {
  return std::ranges::any_of(
      urls, [&](const HttpUrl& url) { return url.tls == site.tls && url.target == site.target; });
}

bool Secret::concerns(const Target& target) const {
  return any_covers(hosts, target) || any_covers(http_hosts, target) ||
         std::ranges::count(urls, target, &HttpUrl::target) > 0;
}

bool Secret::concerns_host(std::string_view host) const {
  return any_covers_host(hosts, host) || any_covers_host(http_hosts, host) ||
         std::ranges::any_of(urls, [&](const HttpUrl& url) { return url.target.host == host; });
}

}  // namespace hutch::netns
