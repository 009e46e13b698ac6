#include "images/build/mode_change.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::images {
namespace {

/// Returns the bits of the letter's place in `letters`, or `std::nullopt` if it is not there.
template <std::size_t size>
std::optional<mode_t> bits_of_letter(char letter, std::string_view letters,
                                     const std::array<mode_t, size>& bits) {
  const std::size_t place = letters.find(letter);
  return place < size ? std::optional(bits[place]) : std::nullopt;
}

mode_t bits_from_mode(char letter, mode_t mode) {
  if (letter == 'X') {
    return S_ISDIR(mode) || (mode & 0111) != 0 ? 0111 : 0;
  }
  return (mode >> 3 * std::string_view("ogu").find(letter) & 07) * 0111;
}

}  // namespace

ModeChange::ModeChange(std::string_view text) {
  const auto add = [&](std::string_view clause) { return add_clause(clause); };
  if (const auto octal = parse_integer<mode_t>(text, 8); octal && *octal <= ALLPERMS) {
    actions_.push_back({ALLPERMS, '=', *octal});
  } else if (!text.empty() && !std::ranges::all_of(split(text, ','), add)) {
    fail(ErrorCode::invalid_argument, "{} is not a mode such as 755 or u=rwX,go=rX", quote(text));
  }
}

bool ModeChange::add_clause(std::string_view clause) {
  constexpr std::array<mode_t, 4> scopes = {04700, 02070, 01007, ALLPERMS};
  constexpr std::array<mode_t, 5> permissions = {0444, 0222, 0111, 06000, 01000};
  mode_t scope = 0;
  bool has_action = false;
  for (const char letter : clause) {
    if (letter == '+' || letter == '-' || letter == '=') {
      actions_.push_back({scope != 0 ? scope : ALLPERMS, letter, 0});
      has_action = true;
    } else if (const auto who =
                   has_action ? std::nullopt : bits_of_letter(letter, "ugoa", scopes)) {
      scope |= *who;
    } else if (const auto bits = bits_of_letter(letter, "rwxst", permissions); bits && has_action) {
      actions_.back().bits |= *bits;
    } else if (has_action && std::string_view("Xugo").find(letter) != std::string_view::npos) {
      actions_.back().letters += letter;
    } else {
      return false;
    }
  }
  return has_action;
}

mode_t ModeChange::apply(mode_t mode) const {
  for (const Action& action : actions_) {
    mode_t bits = action.bits;
    for (const char letter : action.letters) {
      bits |= bits_from_mode(letter, mode);
    }
    bits &= action.scope;
    if (action.operation == '=') {
      mode &= ~action.scope;
    }
    mode = action.operation == '-' ? mode & ~bits : mode | bits;
  }
  return mode;
}

}  // namespace hutch::images
