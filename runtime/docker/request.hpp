#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fd.hpp"
#include "base/json.hpp"
#include "base/timestamp.hpp"
#include "runtime/view/filters.hpp"

namespace hutch::docker {

struct ApiVersion {
  int first = 1;
  int second = 0;

  [[nodiscard]] std::string text() const;
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the comparison with 0 for a pointer.
  auto operator<=>(const ApiVersion&) const = default;
};

/// A path without a version means the newest.
inline constexpr ApiVersion newest_version{1, 44};
inline constexpr ApiVersion oldest_version{1, 24};

inline constexpr std::size_t largest_json = 1 << 20;
inline constexpr int deepest_json = 32;

/// Parses what a client sent. Text that is not JSON, or is past those limits, is an
/// `invalid_argument`.
Json parse_client_json(std::string_view text);

/// Headers, or the parameters of a query, in their order.
using Fields = std::vector<std::pair<std::string, std::string>>;

/// A client's request. Whatever is malformed in it is thrown as an `invalid_argument`.
class Request {
 public:
  /// Returns the next piece of the body, which lasts until the next call. It is empty at the end.
  using BodySource = std::function<std::string_view()>;

  Request(std::string method, std::string_view target, Fields headers, BodySource body);

  [[nodiscard]] const std::string& method() const { return method_; }
  /// Decoded, and without the version, as in "/containers/json".
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] ApiVersion version() const { return version_; }
  /// Empty if there is none. The case of the name does not matter.
  [[nodiscard]] std::string header(std::string_view name) const;

  // The parameters of the query. As in Docker, one that is empty counts as missing.

  [[nodiscard]] std::string text(std::string_view name) const;
  /// Each value of a parameter that may be repeated.
  [[nodiscard]] std::vector<std::string> texts(std::string_view name) const;
  /// Anything but "0", "no", "false" and "none" is true.
  [[nodiscard]] bool flag(std::string_view name, bool fallback = false) const;
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view name) const;
  /// Seconds since 1970, with an optional fraction. 0 counts as missing.
  [[nodiscard]] std::optional<Timestamp> time(std::string_view name) const;
  /// Adds the parameter "filters", in its map form or its list form, to `accepted`.
  [[nodiscard]] view::Filters filters(view::Filters accepted) const;
  [[nodiscard]] const Fields& query() const { return query_; }

  // The body can be read once, in one of these ways.

  /// The body must be a JSON object. An empty body, or null, gives an empty object.
  Json json();
  /// As `BodySource`. Throws if the client goes before the end.
  std::string_view read() { return body_(); }
  /// For a call that reads a descriptor: `consume` gets one that a second thread feeds with the
  /// body. If the body is cut short, `consume` gets an error in place of the end, and then this
  /// throws.
  void read_through(const std::function<void(BorrowedFd)>& consume);

 private:
  std::string method_;
  std::string path_;
  ApiVersion version_ = newest_version;
  Fields query_;
  Fields headers_;
  BodySource body_;
};

}  // namespace hutch::docker
