#include "base/timestamp.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <string>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace hutch {
namespace {

/// A `Timestamp` reaches 292 years to either side of 1970. This leaves room to add a duration.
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

std::optional<Timestamp> try_count_back(std::string_view text, Timestamp now) {
  constexpr std::array<std::pair<std::string_view, double>, 6> units = {
      {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}}};
  constexpr std::string_view digits = "0123456789.";
  const double sign = text.starts_with('-') ? -1 : 1;
  text.remove_prefix(sign < 0 ? 1 : 0);
  double total = 0;
  do {
    const std::string_view number = text.substr(0, text.find_first_not_of(digits));
    text.remove_prefix(number.size());
    const std::string_view name = text.substr(0, text.find_first_of(digits));
    text.remove_prefix(name.size());
    const auto* unit = std::ranges::find(units, name, &decltype(units)::value_type::first);
    const std::optional<double> count = parse_decimal(number);
    if (unit == units.end() || !count) {
      return std::nullopt;
    }
    total += *count * unit->second;
  } while (!text.empty());
  constexpr double a_century = 100 * 365 * 24 * 3600e9;
  return now - std::chrono::nanoseconds(std::llround(sign * std::min(total, a_century)));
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
  const Cut parts = cut(text, '.');
  std::optional<Timestamp> time = try_count_back(text, now);
  if (const auto seconds = parse_integer<std::int64_t>(parts.before); seconds && !time) {
    time = from_seconds(*seconds, parts.after.value_or(""));
  }
  if (!time && !(time = try_parse_rfc3339(text))) {
    fail(ErrorCode::invalid_argument,
         "{} is not a time; write it like 2024-05-01T10:00:00Z, 1714557600, or 1h30m for that long "
         "ago",
         quote(text));
  }
  return *time;
}

}  // namespace hutch
