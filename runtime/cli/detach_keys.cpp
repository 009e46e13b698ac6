#include "runtime/cli/detach_keys.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::cli {
namespace {

char parse_detach_key(std::string_view name) {
  if (name.size() == 1) {
    return name.front();
  }
  // Each is at the position of its code.
  constexpr std::string_view control_keys = "@abcdefghijklmnopqrstuvwxyz[\\]^_";
  constexpr std::string_view prefix = "ctrl-";
  const std::string lower = to_lower(name);
  if (lower.size() != prefix.size() + 1 || !lower.starts_with(prefix) ||
      control_keys.find(lower.back()) == std::string_view::npos) {
    fail(ErrorCode::invalid_argument,
         "{} is not a key; write one character, or ctrl- and a letter or one of @[\\]^_",
         quote(name));
  }
  return static_cast<char>(control_keys.find(lower.back()));
}

}  // namespace

DetachKeys::DetachKeys(std::string_view text) {
  if (text.empty()) {
    return;
  }
  for (const std::string_view name : split(text, ',')) {
    keys_ += parse_detach_key(name);
  }
}

std::string DetachKeys::filter(std::string_view typed) {
  std::string passed;
  for (; !typed.empty() && !were_typed(); typed.remove_prefix(1)) {
    for (held_ += typed.front(); !keys_.starts_with(held_); held_.erase(0, 1)) {
      passed += held_.front();
    }
  }
  return passed;
}

}  // namespace hutch::cli
