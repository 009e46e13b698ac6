#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hutch {

using Timestamp = std::chrono::system_clock::time_point;

/// Takes RFC 3339, or its start down to the date. Without a zone, the time is local.
std::optional<Timestamp> try_parse_rfc3339(std::string_view text);

/// Takes what Docker's `--since` and `until=` do: RFC 3339, seconds since 1970, or a duration such
/// as "1h30m", which counts back from `now`.
Timestamp parse_timestamp(std::string_view text, Timestamp now = std::chrono::system_clock::now());

/// Counts from the Unix epoch.
std::int64_t now_in_nanoseconds();
std::int64_t to_nanoseconds(Timestamp time);
Timestamp from_nanoseconds(std::int64_t nanoseconds);
/// Formats as RFC 3339, in UTC.
std::string format_time(std::int64_t nanoseconds);

}  // namespace hutch
