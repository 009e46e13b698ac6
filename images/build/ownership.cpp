#include "images/build/ownership.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::images {
namespace {

/// The largest number is no id, since chown takes it to mean "unchanged".
std::optional<uid_t> parse_owner_id(std::string_view text) {
  const auto id = text == "root" ? 0 : parse_integer<uid_t>(text);
  return id == std::numeric_limits<uid_t>::max() ? std::nullopt : id;
}

/// Returns the third and fourth fields of the line for `name`.
FileOwner find_account(std::string_view name, const char* file, const SourceTree& image) {
  // No command can start with a larger file.
  constexpr std::size_t largest_accounts = 4 << 20;
  const std::string text = image.try_read_file(file, largest_accounts).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> fields = split(trim(line), ':');
    const auto id =
        fields.size() > 2 && fields[0] == name ? parse_owner_id(fields[2]) : std::nullopt;
    if (id) {
      return {*id, fields.size() > 3 ? parse_owner_id(fields[3]).value_or(*id) : *id};
    }
  }
  fail(ErrorCode::not_found, "the image's {} has no {}", file, quote(name));
}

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

FileOwner resolve_owner(std::string_view text, const SourceTree& image) {
  const auto [user, group] = cut(text, ':');
  const std::optional<uid_t> uid = user.empty() ? 0 : parse_owner_id(user);
  FileOwner owner = uid ? FileOwner{*uid, *uid} : find_account(user, "/etc/passwd", image);
  if (group && !group->empty()) {
    const std::optional<gid_t> gid = parse_owner_id(*group);
    owner.gid = gid ? *gid : find_account(*group, "/etc/group", image).uid;
  }
  return owner;
}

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
