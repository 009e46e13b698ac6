#include "runtime/build/logins.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "netns/ports/port.hpp"

namespace hutch::build {
namespace {

using Kind = netns::Secret::Kind;

constexpr auto npos = std::string::npos;

/// Returns `std::nullopt` for an invalid host or port, since an error might show a password.
std::optional<netns::HttpUrl> try_site_of(const Url& url) {
  try {
    const std::uint16_t port = netns::parse_port_number(std::to_string(url.port_number()));
    return netns::HttpUrl{url.uses_tls(), netns::parse_target(url.host, port)};
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// For a URL that the gateway cannot log in to. Throws if it may hold a password.
void require_no_password(const Url& url) {
  if ((url.uses_http() ? url.text().find('@') : url.userinfo.value_or("").find(':')) != npos) {
    fail(ErrorCode::invalid_argument,
         "the password in a URL that begins with {} cannot be kept from the build; escape its "
         "special characters, use HTTP or SOCKS 5, or let the build read it with --network host",
         quote(url.scheme + "://"));
  }
}

/// Returns USER:PASSWORD, or an empty string if the URL has no credentials.
std::string login_of(const Url& url) {
  if (!url.userinfo) {
    return {};
  }
  const auto [user, password] = cut(*url.userinfo, ':');
  std::string login = percent_decode(fmt::format("{}:{}", user, password.value_or("")));
  if (!is_utf8(login)) {
    fail(ErrorCode::invalid_argument, "the user or password for {} is not UTF-8", quote(url.host));
  }
  return login;
}

netns::Secret make_secret(Kind kind, std::string value, const netns::HttpUrl& url) {
  netns::Secret secret{.value = std::move(value),
                       .placeholder = netns::make_placeholder(),
                       .urls = {url},
                       .kind = kind};
  // Clients keep their credentials when a server redirects them to its own HTTPS port.
  if (kind != Kind::proxy_login && !url.tls && url.target.port == 80) {
    secret.urls.push_back({true, {url.target.host, 443}, url.path});
  }
  return secret;
}

/// conda's channels keep a token in their path, as in /t/TOKEN/conda-forge.
std::string_view conda_token_in(std::string_view path) {
  const std::size_t start = path.find("/t/");
  const Cut parts = cut(start == npos ? "" : path.substr(start + 3), '/');
  return parts.after.value_or("").find("conda-forge") != npos ? parts.before : std::string_view();
}

}  // namespace

std::string Logins::take_from_mirror(const std::string& place) {
  Url url = Url::parse(place).value_or(Url());
  auto site = url.uses_http() ? try_site_of(url) : std::nullopt;
  if (!site) {
    require_no_password(url);
    return place;
  }
  std::string& path = url.path;
  if (const std::string_view token = conda_token_in(path); !token.empty()) {
    secrets_.push_back(make_secret(Kind::path_token, std::string(token), *site));
    path.replace(token.data() - path.data(), token.size(), secrets_.back().placeholder);
  }
  if (url.userinfo) {
    site->path = path.starts_with('/') ? path.substr(0, path.find_first_of("?# ")) : "/";
    secrets_.push_back(make_secret(Kind::login, login_of(url), *site));
  }
  return url.text_without_userinfo();
}

std::string Logins::take_from_proxy(const std::string& place) {
  const Url url = Url::parse(place).value_or(Url());
  const bool is_known = url.uses_http() || url.scheme.starts_with("socks5");
  const auto site = is_known ? try_site_of(url) : std::nullopt;
  if (!site) {
    require_no_password(url);
    return place;
  }
  // The gateway must know even a proxy without a login, since a mirror behind it may have one.
  secrets_.push_back(make_secret(Kind::proxy_login, login_of(url), *site));
  return url.text_without_userinfo();
}

bool Logins::has_any_for_a_mirror() const {
  return std::ranges::any_of(
      secrets_, [](const netns::Secret& secret) { return secret.kind != Kind::proxy_login; });
}

netns::Secrets Logins::secrets() const {
  const auto has_value = [](const netns::Secret& secret) { return !secret.value.empty(); };
  return std::ranges::any_of(secrets_, has_value) ? secrets_ : netns::Secrets();
}

}  // namespace hutch::build
