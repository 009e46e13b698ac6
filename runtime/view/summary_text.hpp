#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "base/timestamp.hpp"
#include "runtime/view/filters.hpp"

// Values as Docker writes them in its listings and objects.
namespace hutch::view {

/// Go writes a list that nothing was added to as null.
Json null_if_empty(Json value);

/// "a=1,b=2"
std::string join_labels(const Labels& labels);
/// The first 12 digits of an id, without "sha256:".
std::string short_id(std::string_view id);
/// Cuts `text` to `most` characters, the last of which is then an ellipsis.
std::string with_ellipsis(std::string_view text, std::size_t most);

/// "1.23MB", in powers of 1000.
std::string decimal_size(std::uint64_t bytes, int digits = 3);
/// "1.177MiB"
std::string binary_size(std::uint64_t bytes);

/// The time since then, as in "About a minute" or "3 weeks".
std::string age_text(Timestamp time, Timestamp now = std::chrono::system_clock::now());
/// "2024-05-01 10:00:00 +0000 UTC"
std::string listed_time(Timestamp time);
/// RFC 3339. The time 0, of what has not happened, is Go's "0001-01-01T00:00:00Z".
std::string object_time(Timestamp time);

}  // namespace hutch::view
