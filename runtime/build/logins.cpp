#include "runtime/build/logins.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "images/url_parts.hpp"

namespace hutch::sandbox {
namespace {

using Kind = netns::Secret::Kind;

constexpr auto npos = std::string::npos;

bool is_web(const images::UrlParts& url) {
  const std::string scheme = to_lower(url.scheme);
  return scheme.ends_with("http") || scheme.ends_with("https");
}

/// No error repeats the URL.
std::optional<netns::Url> try_site_of(const images::UrlParts& url) {
  try {
    return netns::Url{to_lower(url.scheme).ends_with("https"),
                      netns::parse_target(fmt::format("{}:{}", url.host, url.effective_port()), 0)};
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Throws if `place` may hold a password that would reach the build.
void require_no_password(const images::UrlParts& url, std::string_view place, bool is_understood) {
  if (!is_understood && (is_web(url) ? place.find('@') : url.credentials.find(':')) != npos) {
    fail(ErrorCode::invalid_argument,
         "the password in a URL that begins with {} cannot be kept from the build; escape its "
         "special characters, use HTTP or SOCKS 5, or lend it with --network host",
         quote(fmt::format("{}://", url.scheme)));
  }
}

/// USER:PASSWORD, or nothing at all.
std::string login_of(const images::UrlParts& url) {
  if (url.credentials.empty()) {
    return {};
  }
  const auto [user, password] = cut(url.credentials.substr(0, url.credentials.size() - 1), ':');
  std::string login = netns::percent_decode(fmt::format("{}:{}", user, password.value_or("")));
  if (!is_utf8(login)) {
    fail(ErrorCode::invalid_argument, "the user or password for {} is not UTF-8", quote(url.host));
  }
  return login;
}

netns::Secret make_secret(Kind kind, std::string value, const netns::Url& url) {
  netns::Secret secret{.value = std::move(value),
                       .placeholder = netns::make_placeholder(),
                       .urls = {url},
                       .kind = kind};
  // Clients keep their credentials when a server sends them on to its own HTTPS.
  if (kind != Kind::proxy_login && !url.tls && url.target.port == 80) {
    secret.urls.push_back({true, {url.target.host, 443}, url.path});
  }
  return secret;
}

std::string without_credentials(const images::UrlParts& url, std::string_view path) {
  return fmt::format("{}://{}{}{}{}", url.scheme, url.host, url.port.empty() ? "" : ":", url.port,
                     path);
}

/// conda's channels keep a token in their path, as in /t/TOKEN/conda-forge.
std::string_view conda_token_in(std::string_view path) {
  const std::size_t start = path.find("/t/");
  const Cut parts = cut(start == npos ? "" : path.substr(start + 3), '/');
  return parts.after.value_or("").find("conda-forge") != npos ? parts.before : std::string_view();
}

}  // namespace

std::string Logins::take_from_mirror(const std::string& place) {
  const images::UrlParts url = images::split_url(place);
  auto site = is_web(url) ? try_site_of(url) : std::nullopt;
  require_no_password(url, place, site.has_value());
  if (!site) {
    return place;
  }
  std::string path(url.path);
  if (const std::string_view token = conda_token_in(url.path); !token.empty()) {
    secrets_.push_back(make_secret(Kind::path_token, std::string(token), *site));
    path.replace(token.data() - url.path.data(), token.size(), secrets_.back().placeholder);
  }
  if (!url.credentials.empty()) {
    site->path = path.starts_with('/') ? path.substr(0, path.find_first_of("?# ")) : "/";
    secrets_.push_back(make_secret(Kind::login, login_of(url), *site));
  }
  return without_credentials(url, path);
}

std::string Logins::take_from_proxy(const std::string& place) {
  const images::UrlParts url = images::split_url(place);
  const bool is_known = is_web(url) || to_lower(url.scheme).starts_with("socks5");
  const auto site = is_known ? try_site_of(url) : std::nullopt;
  require_no_password(url, place, site.has_value());
  if (!site) {
    return place;
  }
  // The gateway must know even a proxy without a login, since a mirror behind it may have one.
  secrets_.push_back(make_secret(Kind::proxy_login, login_of(url), *site));
  return without_credentials(url, url.path);
}

bool Logins::has_any_for_a_mirror() const {
  return std::ranges::any_of(
      secrets_, [](const netns::Secret& secret) { return secret.kind != Kind::proxy_login; });
}

netns::Secrets Logins::secrets() const {
  const auto has_value = [](const netns::Secret& secret) { return !secret.value.empty(); };
  return std::ranges::any_of(secrets_, has_value) ? secrets_ : netns::Secrets();
}

}  // namespace hutch::sandbox
