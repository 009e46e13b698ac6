#include "runtime/view/summary_text.hpp"

#include <array>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "runtime/view/template_value.hpp"

namespace hutch::view {
namespace {

std::string size_in_powers(std::uint64_t bytes, double base, std::span<const char* const> units,
                           int digits) {
  auto amount = static_cast<double>(bytes);
  for (; amount >= base && units.size() > 1; units = units.subspan(1)) {
    amount /= base;
  }
  return fmt::format("{:.{}g}{}", amount, digits, units.front());
}

}  // namespace

Json null_if_empty(Json value) {
  return value.empty() ? Json() : std::move(value);
}

std::string join_labels(const Labels& labels) {
  std::vector<std::string> pairs;
  pairs.reserve(labels.size());
  for (const auto& [name, value] : labels) {
    pairs.push_back(fmt::format("{}={}", name, value));
  }
  return join(pairs, ",");
}

std::string short_id(std::string_view id) {
  return std::string(cut(id, ':').after.value_or(id).substr(0, 12));
}

std::string with_ellipsis(std::string_view text, std::size_t most) {
  return first_characters(text, most) == text
             ? std::string(text)
             : fmt::format("{}…", first_characters(text, most - 1));
}

std::string decimal_size(std::uint64_t bytes, int digits) {
  return size_in_powers(bytes, 1000, std::array{"B", "kB", "MB", "GB", "TB", "PB"}, digits);
}

std::string binary_size(std::uint64_t bytes) {
  return size_in_powers(bytes, 1024, std::array{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}, 4);
}

std::string age_text(Timestamp time, Timestamp now) {
  using std::chrono::floor;
  const std::int64_t seconds =
      (floor<std::chrono::milliseconds>(now) - floor<std::chrono::milliseconds>(time)).count() /
      1000;
  const std::int64_t hours = (seconds + 1800) / 3600;
  if (seconds < 2) {
    return seconds < 1 ? "Less than a second" : "1 second";
  }
  if (seconds < 60) {
    return fmt::format("{} seconds", seconds);
  }
  if (seconds < 3600) {
    return seconds < 120 ? "About a minute" : fmt::format("{} minutes", seconds / 60);
  }
  if (hours == 1) {
    return "About an hour";
  }
  constexpr std::array<std::pair<const char*, int>, 4> units = {
      {{"years", 24 * 365}, {"months", 24 * 30}, {"weeks", 24 * 7}, {"days", 24}}};
  for (const auto& [name, length] : units) {
    if (hours >= 2 * length) {
      return fmt::format("{} {}", hours / length, name);
    }
  }
  return fmt::format("{} hours", hours);
}

std::string listed_time(Timestamp time) {
  const std::string text = object_time(time);
  return fmt::format("{} {} +0000 UTC", text.substr(0, 10), text.substr(11, 8));
}

std::string object_time(Timestamp time) {
  return time <= Timestamp()
             ? "0001-01-01T00:00:00Z"
             : format_time(std::chrono::nanoseconds(time.time_since_epoch()).count());
}

}  // namespace hutch::view
