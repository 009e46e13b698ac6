#include "base/units.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch {
namespace {

constexpr std::string_view decimal_characters = "0123456789.";

struct Quantity {
  std::optional<double> number;
  std::string unit;
};

Quantity split_quantity(std::string_view text) {
  text = trim(text);
  const std::size_t end = std::min(text.find_first_not_of(decimal_characters), text.size());
  return {parse_decimal(text.substr(0, end)), to_lower(trim(text.substr(end)))};
}

std::optional<double> bytes_per(std::string_view unit) {
  if (unit.empty() || unit == "b") {
    return 1;
  }
  const std::size_t power = std::string_view("kmgtp").find(unit.front());
  const std::string_view rest = unit.substr(1);
  if (power == std::string_view::npos ||
      !(rest.empty() || rest == "b" || rest == "i" || rest == "ib")) {
    return std::nullopt;
  }
  return std::pow(1024.0, static_cast<double>(power + 1));
}

std::optional<double> milliseconds_per(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 7> units = {
      {{"ns", 1e-6}, {"us", 1e-3}, {"ms", 1}, {"", 1e3}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}}};
  for (const auto& [name, scale] : units) {
    if (name == unit) {
      return scale;
    }
  }
  return std::nullopt;
}

/// As in Go, "1m30s" is a sum. Only a number that stands alone may lack its unit.
std::optional<double> sum_milliseconds(std::string_view text) {
  text = trim(text);
  double total = 0;
  for (bool is_first = true; is_first || !text.empty(); is_first = false) {
    const std::string_view part = text.substr(
        0, text.find_first_of(decimal_characters, text.find_first_not_of(decimal_characters)));
    const Quantity quantity = split_quantity(part);
    const auto scale = milliseconds_per(quantity.unit);
    text.remove_prefix(part.size());
    if (!quantity.number || !scale || (quantity.unit.empty() && !(is_first && text.empty()))) {
      return std::nullopt;
    }
    total += *quantity.number * *scale;
  }
  return total;
}

}  // namespace

std::optional<double> parse_decimal(std::string_view text) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, std::chars_format::fixed);
  if (error != std::errc{} || stop != end ||
      text.find_first_not_of(decimal_characters) != std::string_view::npos) {
    return std::nullopt;
  }
  return value;
}

std::uint64_t parse_size(std::string_view text) {
  const auto [number, unit] = split_quantity(text);
  const auto scale = bytes_per(unit);
  if (!number || !scale || *number * *scale >= 0x1p62) {
    fail(ErrorCode::invalid_argument, "{} is not a size; write it like 512m, 2G or 1.5GiB",
         quote(text));
  }
  return static_cast<std::uint64_t>(*number * *scale);
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1024) {
    return fmt::format("{} B", bytes);
  }
  double amount = static_cast<double>(bytes) / 1024;
  std::string_view prefixes = "KMGTPE";
  for (; amount >= 1024; prefixes.remove_prefix(1)) {
    amount /= 1024;
  }
  return fmt::format("{:.4g} {}iB", std::round(amount * 10) / 10, prefixes.front());
}

std::chrono::milliseconds parse_duration(std::string_view text) {
  constexpr double longest = 100 * 365 * 24 * 3600e3;
  const std::optional<double> total = sum_milliseconds(text);
  if (!total || *total > longest) {
    fail(ErrorCode::invalid_argument, "{} is not a duration; write it like 30, 90s, 10m or 2h",
         quote(text));
  }
  return std::chrono::milliseconds(std::llround(*total));
}

}  // namespace hutch
