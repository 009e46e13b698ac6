#include "base/timestamp.hpp"

#include <algorithm>
#include <ctime>
#include <string>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace hutch {
namespace {

/// A `Timestamp` reaches 292 years to either side of 1970.
constexpr std::int64_t farthest_second = 9'000'000'000;

/// `fraction` is the digits after the point. A time that is out of range becomes the nearest.
std::optional<Timestamp> from_seconds(std::int64_t seconds, std::string_view fraction) {
  std::string digits(fraction);
  digits.resize(9, '0');
  const auto nanoseconds = parse_integer<std::uint32_t>(digits);
  if (!nanoseconds) {
    return std::nullopt;
  }
  return Timestamp(std::chrono::seconds(std::clamp(seconds, -farthest_second, farthest_second)) +
                   std::chrono::nanoseconds(*nanoseconds));
}

}  // namespace

std::optional<Timestamp> try_parse_rfc3339(std::string_view text) {
  const std::string whole(text);
  std::tm fields{};
  const char* rest = ::strptime(whole.c_str(), "%Y-%m-%d", &fields);
  if (rest == nullptr) {
    return std::nullopt;
  }
  for (const char* part : {"T%H", ":%M", ":%S"}) {
    const char* after = ::strptime(rest, part, &fields);
    if (after == nullptr) {
      break;
    }
    rest = after;
  }
  std::string_view fraction;
  if (*rest == '.') {
    fraction = ++rest;
    fraction = fraction.substr(0, fraction.find_first_not_of("0123456789"));
    rest += fraction.size();
  }
  if (*rest == '\0') {
    fields.tm_isdst = -1;
    return from_seconds(std::mktime(&fields), fraction);
  }
  std::tm zone{};
  rest = ::strptime(rest, "%z", &zone);
  if (rest == nullptr || *rest != '\0') {
    return std::nullopt;
  }
  return from_seconds(::timegm(&fields) - zone.tm_gmtoff, fraction);
}

Timestamp parse_timestamp(std::string_view text, Timestamp now) {
  if (text.ends_with('s') || text.ends_with('m') || text.ends_with('h')) {
    return text.starts_with('-') ? now + parse_duration(text.substr(1))
                                 : now - parse_duration(text);
  }
  const Cut parts = cut(text, '.');
  const auto seconds = parse_integer<std::int64_t>(parts.before);
  const std::optional<Timestamp> time =
      seconds ? from_seconds(*seconds, parts.after.value_or("")) : try_parse_rfc3339(text);
  if (!time) {
    fail(ErrorCode::invalid_argument,
         "{} is not a time; write it like 2024-05-01T10:00:00Z, 1714557600, or 1h30m for that long "
         "ago",
         quote(text));
  }
  return *time;
}

std::int64_t now_in_nanoseconds() {
  return to_nanoseconds(std::chrono::system_clock::now());
}

std::int64_t to_nanoseconds(Timestamp time) {
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

Timestamp from_nanoseconds(std::int64_t nanoseconds) {
  return Timestamp(std::chrono::nanoseconds(nanoseconds));
}

std::string format_time(std::int64_t nanoseconds) {
  constexpr std::int64_t per_second = 1'000'000'000;
  const std::time_t seconds = nanoseconds / per_second;
  std::tm time{};
  ::gmtime_r(&seconds, &time);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}Z", time.tm_year + 1900,
                     time.tm_mon + 1, time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec,
                     nanoseconds % per_second);
}

}  // namespace hutch
