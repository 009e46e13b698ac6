#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hutch {

/// Takes digits with an optional fraction, and no sign, exponent or "inf".
std::optional<double> parse_decimal(std::string_view text);

/// Takes "512m", "2G", "1.5GiB", "512 MB" or bytes. Every unit is a power of 1024, as in Docker.
std::uint64_t parse_size(std::string_view text);
/// Returns a text such as "512 B" or "1.5 MiB".
std::string format_size(std::uint64_t bytes);

/// Takes seconds, or a number with ms, s, m or h.
std::chrono::milliseconds parse_duration(std::string_view text);

}  // namespace hutch
