#include "images/build/file_owner.hpp"

#include <limits>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "images/layer/large_ids.hpp"

namespace hutch::images {
namespace {

/// The largest number is no id, since chown takes it to mean "unchanged".
std::optional<uid_t> parse_owner_id(std::string_view text) {
  const auto id = text == "root" ? 0 : parse_integer<uid_t>(text);
  return id == std::numeric_limits<uid_t>::max() ? std::nullopt : id;
}

/// Returns the third and fourth fields of the line for `name`.
FileOwner find_account(std::string_view name, const char* file, const SourceTree& image) {
  const std::string text = image.try_read_file(file, largest_account_file).value_or("");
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

}  // namespace hutch::images
