#include "netns/policy/http_url.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

namespace hutch::netns {
namespace {

bool may_traverse_up(std::string_view path) {
  const std::string lower = to_lower(path);
  const auto holds = [&](const char* text) { return lower.find(text) != std::string::npos; };
  return std::ranges::any_of(std::initializer_list<const char*>{"..", "%2e", "%25", "\\"}, holds);
}

}  // namespace

HttpUrl HttpUrl::parse(std::string_view text) {
  const Url url = Url::parse(text).value_or(Url());
  if (!url.is_http()) {
    fail(ErrorCode::invalid_argument, "expected a URL that begins with http:// or https://");
  }
  // A password with a '?' or '#' in it ends the authority early, and must not be shown as a port.
  const std::string_view before_path = cut(url.path, '/').before;
  if (url.userinfo || before_path.find('@') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "a URL must not hold a user or password; use a vault");
  }
  if (!before_path.empty()) {
    fail(ErrorCode::invalid_argument, "a URL must have a slash between its host and its query");
  }
  if (printable(url.path) != url.path || url.path.find(' ') != std::string::npos) {
    fail(ErrorCode::invalid_argument, "a URL must not hold spaces or control characters");
  }
  return {url.uses_tls(), parse_target(url.host_and_port(), url.port_number()),
          url.path.empty() ? "/" : url.path};
}

bool HttpUrl::covers(const HttpUrl& request) const {
  const std::string asked(cut(request.path, '?').before);
  const std::string directory = path.ends_with('/') ? path : path + "/";
  return request.tls == tls && request.target == target && (asked + "/").starts_with(directory) &&
         (path == "/" || !may_traverse_up(asked));
}

std::string HttpUrl::text() const {
  return fmt::format("{}://{}{}", tls ? "https" : "http", target.text(), path);
}

}  // namespace hutch::netns
