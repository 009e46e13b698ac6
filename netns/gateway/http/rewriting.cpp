#include "netns/gateway/http/rewriting.hpp"

#include <algorithm>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "netns/gateway/http/decoder.hpp"
#include "netns/gateway/policy_enforcer.hpp"

namespace hutch::netns::http {
namespace {

using Kind = Secret::Kind;

/// Fewer letters of base64 could turn up by chance.
constexpr std::size_t shortest_base64_mask = 12;

void require_same_host(const Site& site, const Target& named) {
  if (named.host != site.target.host) {
    throw Denial(fmt::format("the request is for {}", named.host));
  }
}

bool names_a_url(const Head& request) {
  return request.method != "CONNECT" && !request.target.starts_with('/') && request.target != "*";
}

/// Leaves the request with one Host, and a target that is a path.
void bind_to_site(const Site& site, Head& request) {
  if (request.method == "CONNECT") {
    throw Denial("the request is for a tunnel");
  }
  if (names_a_url(request)) {
    const HttpUrl named = HttpUrl::parse(request.target);
    require_same_host(site, named.target);
    request.target = named.path;
  }
  const std::vector<std::string> hosts = request.values_of("host");
  if (hosts.size() > 1) {
    throw Denial("the request names more than one host");
  }
  if (hosts.empty()) {
    request.set("Host", site.target.text());
  } else {
    require_same_host(site, parse_target(hosts[0], 0));
  }
}

void mask_value(const std::string& value, const std::string& placeholder, Replacements& masks) {
  if (!is_distinctive(value)) {
    return;
  }
  masks[value] = placeholder;
  // In base64 it can begin at three places in a group. The letters at each end mix with others'.
  for (const std::size_t before : {0, 1, 2}) {
    const std::string encoded = to_base64(std::string(before, ' ') + value);
    const std::size_t first = (before * 8 + 5) / 6;
    const std::size_t end = (before + value.size()) * 8 / 6;
    if (end >= first + shortest_base64_mask) {
      masks[encoded.substr(first, end - first)] = placeholder;
    }
  }
}

void mask_encoded_login(const std::string& login, const std::string& placeholder,
                        Replacements& masks) {
  const std::string encoded = to_base64(login);
  const std::string context = encoded.size() < shortest_base64_mask ? "Basic " : "";
  masks[context + encoded] = context + placeholder;
}

/// Returns a Basic authorization value, and masks any echo of it with `placeholder`.
std::string basic_credentials(const std::string& login, const std::string& placeholder,
                              Replacements& masks) {
  mask_encoded_login(login, placeholder, masks);
  return "Basic " + to_base64(login);
}

/// The colon makes any login look distinctive, even "user:pass". So only the secret half is
/// checked: the password, or the user if there is no password.
void mask_login(const std::string& login, const std::string& placeholder, Replacements& masks) {
  const auto [user, password] = cut(login, ':');
  mask_value(std::string(password.value_or("").empty() ? user : *password), placeholder, masks);
  mask_encoded_login(login, placeholder, masks);
}

/// Replaces the placeholders in the parts of one head.
class PlaceholderReplacer {
 public:
  explicit PlaceholderReplacer(Replacements& masks) : masks_(masks) {}

  std::string fill(const std::string& text, const Replacements& values) {
    std::string filled = replace(text, values);
    const auto needs_context = [&](const auto& entry) {
      return !is_distinctive(entry.second) && text.find(entry.first) != std::string::npos;
    };
    // An older vault may hold a value that has no mask of its own.
    if (std::ranges::any_of(values, needs_context)) {
      masks_[filled] = text;
    }
    return filled;
  }

  /// A client that is given a placeholder as a password hides it in base64.
  std::string fill_credentials(const std::string& text, const Replacements& values) {
    const Cut words = cut(text, ' ');
    const std::string sent(trim(words.after.value_or("")));
    const std::string decoded =
        to_lower(words.before) == "basic" ? from_base64(sent).value_or("") : "";
    const std::string real = replace(decoded, values);
    return real == decoded ? fill(text, values) : basic_credentials(real, sent, masks_);
  }

 private:
  /// A placeholder is short and a value may be long, so a head could grow beyond reason.
  std::string replace(std::string_view text, const Replacements& values) {
    constexpr std::size_t most_growth = 128 << 10;
    growth_ += growth_of(text, values);
    if (growth_ > most_growth) {
      fail(ErrorCode::invalid_argument, "the request's head holds too many placeholders");
    }
    return replace_in(text, values);
  }

  Replacements& masks_;
  std::size_t growth_ = 0;
};

/// Returns the token whose URL covers the request most closely.
const Secret* find_bearer_token(const Secrets& secrets, const HttpUrl& asked) {
  const Secret* closest = nullptr;
  std::size_t longest_match = 0;
  for (const Secret& secret : secrets) {
    for (const HttpUrl& url : secret.urls) {
      if (secret.kind == Kind::bearer_token && url.covers(asked) &&
          url.path.size() > longest_match) {
        longest_match = url.path.size();
        closest = &secret;
      }
    }
  }
  return closest;
}

/// An index often keeps its files beside its own path, so a login serves the whole server. Of
/// several, the one whose path begins most like the request's is taken.
const Secret* find_login(const Secrets& secrets, const HttpUrl& asked) {
  const Secret* closest = nullptr;
  std::ptrdiff_t longest_match = -1;
  for (const Secret& secret : secrets) {
    if (secret.kind == Kind::login && secret.has_url_at(asked)) {
      const std::string& path = secret.urls.front().path;
      const std::ptrdiff_t match = std::ranges::mismatch(path, asked.path).in1 - path.begin();
      if (match > longest_match) {
        longest_match = match;
        closest = &secret;
      }
    }
  }
  return closest;
}

void authorize(const Site& site, const Secrets& secrets, Head& request, Replacements& masks) {
  const HttpUrl asked{site.tls, site.target, request.target};
  if (const Secret* token = find_bearer_token(secrets, asked)) {
    request.set("Authorization", "Bearer " + token->value);
    if (!is_distinctive(token->value)) {
      masks["Bearer " + token->value] = "Bearer " + token->placeholder;
    }
  } else if (const Secret* login = find_login(secrets, asked);
             login != nullptr && request.values_of("authorization").empty()) {
    request.set("Authorization", basic_credentials(login->value, login->placeholder, masks));
  }
}

/// Returns what to replace in the body.
Replacements insert_secrets(const Site& site, const Secrets& secrets, Head& request,
                            Replacements& masks) {
  Replacements in_headers;
  Replacements in_path;
  Replacements in_query;
  Replacements in_body;
  for (const Secret& secret : secrets) {
    if (secret.kind == Kind::path_token && secret.has_url_at(site)) {
      in_path[secret.placeholder] = secret.value;
    }
    if (!secret.replaces_placeholder_for(site)) {
      continue;
    }
    if (secret.in_headers) {
      in_headers[secret.placeholder] = secret.value;
    }
    if (secret.in_query) {
      in_query[secret.placeholder] = percent_encode(secret.value);
    }
    if (secret.in_body && request.framing != Framing::no_body) {
      in_body[secret.placeholder] = secret.value;
      masks[secret.value] = secret.placeholder;
    }
  }
  PlaceholderReplacer replacer(masks);
  for (Head::Field& field : request.fields) {
    field.value = to_lower(field.name) == "authorization"
                      ? replacer.fill_credentials(field.value, in_headers)
                      : replacer.fill(field.value, in_headers);
  }
  authorize(site, secrets, request, masks);
  const std::string path(cut(request.target, '?').before);
  const std::string query = request.target.substr(path.size());
  request.target = replacer.fill(path, in_path) + replacer.fill(query, in_query);
  return in_body;
}

/// Returns an item of Accept-Encoding without its weight.
std::string coding_of(std::string_view item) {
  return std::string(trim(cut(item, ';').before));
}

Rewrites rewrite_for_site(const Site& site, SiteSecrets secrets, Head& request) {
  bind_to_site(site, request);
  Masking masking{.masks = std::move(secrets.masks),
                  .path = std::string(cut(request.target, '?').before)};
  std::ranges::transform(request.items_of("accept-encoding"),
                         std::back_inserter(masking.accepted_codings), coding_of);
  Replacements in_body = insert_secrets(site, secrets.current, request, masking.masks);
  return {std::move(in_body), std::move(masking)};
}

}  // namespace

std::optional<std::string> SiteSecrets::proxy_login_for(const Site& site) const {
  std::optional<std::string> login;
  for (const Secret& secret : current) {
    if (secret.kind == Kind::proxy_login && secret.has_url_at(site) && login.value_or("").empty()) {
      login = secret.value;
    }
  }
  return login;
}

Rewrites rewrite_request(const Site& site, const SecretSource& secrets, Head& request) {
  SiteSecrets own = secrets(site.target);
  const auto proxy_login = own.proxy_login_for(site);
  if (!proxy_login || !names_a_url(request)) {
    return rewrite_for_site(site, std::move(own), request);
  }
  // The proxy reads this request, so it counts as plain HTTP whatever its URL says.
  const Site named{false, HttpUrl::parse(request.target).target};
  const std::string origin = Url::parse(request.target).value().origin();
  Rewrites rewrites = rewrite_for_site(named, secrets(named.target), request);
  request.target.insert(0, origin);
  rewrites.masking.masks.merge(own.masks);
  add_proxy_login(*proxy_login, request, rewrites.masking.masks);
  return rewrites;
}

bool keep_only_websocket_upgrade(Head& request) {
  // After a switch to HTTP/2 there would be requests that we do not see.
  if (request.items_of("upgrade") != std::vector<std::string>{"websocket"}) {
    request.erase("upgrade");
    return false;
  }
  return true;
}

void keep_only_readable_encodings(Head& request) {
  std::vector<std::string> offers = request.items_of("accept-encoding");
  // A part of a compressed body cannot be decoded, and its head need not name the encoding.
  const bool asks_for_part = !request.values_of("range").empty();
  const auto is_unreadable = [&](const std::string& item) {
    return asks_for_part || !Decoder::knows(coding_of(item));
  };
  if (std::erase_if(offers, is_unreadable) > 0) {
    request.set("Accept-Encoding", offers.empty() ? "identity" : join(offers, ", "));
  }
  request.erase("sec-websocket-extensions");
}

void add_proxy_login(const std::string& login, Head& request, Replacements& masks) {
  if (!login.empty() && request.values_of("proxy-authorization").empty()) {
    // A proxy repeats a request in answer to TRACE, and in its error pages.
    const std::string placeholder = "hutch-proxy-credentials";
    mask_login(login, placeholder, masks);
    request.set("Proxy-Authorization", basic_credentials(login, placeholder, masks));
  }
}

void add_masks(const Secret& secret, Replacements& masks) {
  if (secret.kind != Kind::login && secret.kind != Kind::proxy_login) {
    mask_value(secret.value, secret.placeholder, masks);
  } else if (!secret.value.empty()) {
    mask_login(secret.value, secret.placeholder, masks);
  }
  if (secret.in_query) {
    mask_value(percent_encode(secret.value), secret.placeholder, masks);
  }
}

}  // namespace hutch::netns::http
