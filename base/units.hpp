#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hutch {

/// Digits with an optional fraction: no sign, exponent or name of infinity.
std::optional<double> parse_decimal(std::string_view text);

/// "512m", "2G", "1.5GiB", "512 MB" or bytes. Every unit is a power of 1024, as in Docker.
std::uint64_t parse_size(std::string_view text);
/// "512 B", "1.5 MiB"
std::string format_size(std::uint64_t bytes);

/// Seconds, or a number with ms, s, m or h.
std::chrono::milliseconds parse_duration(std::string_view text);
/// "5 seconds", "1 hour": the largest unit only.
std::string format_age(std::chrono::seconds age);

/// Nanoseconds since 1970.
std::int64_t now_in_nanoseconds();
/// RFC 3339, in UTC.
std::string format_time(std::int64_t nanoseconds);

}  // namespace hutch
