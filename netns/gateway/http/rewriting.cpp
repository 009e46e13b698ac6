#include "netns/gateway/http/rewriting.hpp"

#include <algorithm>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "netns/gateway/denial.hpp"

namespace hutch::netns::http {
namespace {

void require_same_host(const Site& site, const Target& named) {
  if (named.host != site.target.host) {
    throw Denial(fmt::format("the request is for {}", named.host));
  }
}

/// A placeholder is short and a value may be long, so a head could grow beyond reason.
class FieldFiller {
 public:
  explicit FieldFiller(const Replacements& values) : values_(values) {}

  std::string fill(std::string_view text) {
    for (const auto& [placeholder, value] : values_) {
      for (auto at = text.find(placeholder); at != std::string_view::npos;
           at = text.find(placeholder, at + 1)) {
        growth_ += value.size();
      }
    }
    if (growth_ > most_growth) {
      fail(ErrorCode::invalid_argument, "the request's headers hold too many placeholders");
    }
    return replace_in(text, values_);
  }

 private:
  static constexpr std::size_t most_growth = 128 << 10;
  const Replacements& values_;
  std::size_t growth_ = 0;
};

/// A client that is given a placeholder as a password hides it in base64.
std::string replace_in_credentials(const std::string& value, FieldFiller& filler,
                                   Replacements& masks) {
  const Cut words = cut(value, ' ');
  const std::string sent(trim(words.after.value_or("")));
  const std::string decoded =
      to_lower(words.before) == "basic" ? from_base64(sent).value_or("") : "";
  const std::string real = filler.fill(decoded);
  if (real == decoded) {
    return filler.fill(value);
  }
  masks[to_base64(real)] = sent;
  return "Basic " + to_base64(real);
}

}  // namespace

void bind_to_site(const Site& site, Head& request) {
  if (request.method == "CONNECT") {
    throw Denial("the request is for a tunnel");
  }
  if (!request.target.starts_with('/') && request.target != "*") {
    const Url named = Url::parse(request.target);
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

bool keep_only_websocket_upgrade(Head& request) {
  // After a switch to HTTP/2 there would be requests that we do not see.
  if (request.items_of("upgrade") != std::vector<std::string>{"websocket"}) {
    request.erase("upgrade");
    return false;
  }
  return true;
}

void add_masks(const std::string& value, const std::string& stand_in, Replacements& masks) {
  constexpr std::size_t shortest_telling = 12;
  masks[value] = stand_in;
  // In base64 it can begin at three places in a group. The letters at each end mix with others'.
  for (const std::size_t before : {0, 1, 2}) {
    const std::string encoded = to_base64(std::string(before, ' ') + value);
    const std::size_t first = (before * 8 + 5) / 6;
    const std::size_t end = (before + value.size()) * 8 / 6;
    if (end >= first + shortest_telling) {
      masks[encoded.substr(first, end - first)] = stand_in;
    }
  }
}

Replacements insert_secrets(const Site& site, const Secrets& secrets, Head& request,
                            Replacements& masks) {
  Replacements in_headers;
  Replacements in_body;
  for (const Secret& secret : secrets) {
    if (secret.in_headers && secret.replaces_placeholder_for(site.target)) {
      in_headers[secret.placeholder] = secret.value;
    }
    if (secret.in_body && secret.replaces_placeholder_for(site.target)) {
      in_body[secret.placeholder] = secret.value;
    }
  }
  FieldFiller filler(in_headers);
  for (Head::Field& field : request.fields) {
    field.value = to_lower(field.name) == "authorization"
                      ? replace_in_credentials(field.value, filler, masks)
                      : filler.fill(field.value);
  }

  const Url asked{site.tls, site.target, request.target};
  std::size_t longest_match = 0;
  for (const Secret& secret : secrets) {
    for (const Url& url : secret.urls) {
      if (url.covers(asked) && url.path.size() > longest_match) {
        longest_match = url.path.size();
        request.set("Authorization", "Bearer " + secret.value);
      }
    }
  }
  return in_body;
}

}  // namespace hutch::netns::http
