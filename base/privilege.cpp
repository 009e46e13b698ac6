#include "base/privilege.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/variable.hpp"

namespace hutch {
namespace {

std::string read_if_present(const char* path) {
  return try_read_file(current_directory, path).value_or("");
}

/// A static program has no NSS. A wrong guess is harmless, since newuidmap checks for itself.
std::string name_of_user(uid_t uid) {
  const std::string accounts = read_if_present("/etc/passwd");
  for (const std::string_view line : split(accounts, '\n')) {
    if (const auto fields = split(line, ':');
        fields.size() > 2 && parse_integer<uid_t>(fields[2]) == uid) {
      return std::string(fields[0]);
    }
  }
  return variable("USER");
}

}  // namespace

IdMap read_id_map(const char* file) {
  // A kernel without user namespaces has no such file.
  return parse_id_map(try_read_file(current_directory, fmt::format("/proc/self/{}", file))
                          .value_or(format_id_map({{0, 0, UINT32_MAX}})));
}

IdMap parse_id_map(std::string_view text) {
  IdMap map;
  for (const std::string_view line : split(text, '\n')) {
    auto fields = split(line, ' ');
    std::erase(fields, "");
    if (fields.size() == 3) {
      const auto number = [&](int index) { return parse_integer<uid_t>(fields[index]).value(); };
      map.push_back({number(0), number(1), number(2)});
    }
  }
  std::ranges::sort(map, {}, &IdExtent::inside);
  return map;
}

std::string format_id_map(const IdMap& map) {
  std::string text;
  for (const IdExtent& extent : map) {
    text += fmt::format("{} {} {}\n", extent.inside, extent.outside, extent.count);
  }
  return text;
}

uid_t count_ids(const IdMap& map) {
  uid_t count = 0;
  for (const IdExtent& extent : map) {
    count += extent.inside == count ? extent.count : 0;
  }
  return count;
}

bool is_host_root() {
  return ::geteuid() == 0 && read_id_map("uid_map") == IdMap{{0, 0, UINT32_MAX}};
}

IdMap plan_id_map(uid_t own, std::string_view ranges, uid_t uid, std::string_view user_name) {
  IdMap map = {{0, own, 1}};
  for (const std::string_view line : split(ranges, '\n')) {
    const auto fields = split(trim(line), ':');
    if (fields.size() != 3 || fields[0].empty() ||
        (fields[0] != user_name && parse_integer<uid_t>(fields[0]) != uid)) {
      continue;
    }
    const auto first = parse_integer<uid_t>(fields[1]);
    const uid_t count =
        std::min(parse_integer<uid_t>(fields[2]).value_or(0), ids_per_sandbox - count_ids(map));
    if (first && count > 0) {
      map.push_back({count_ids(map), *first, count});
    }
  }
  return map;
}

std::optional<NamespaceIds> subordinate_ids() {
  const uid_t uid = ::geteuid();
  const std::string name = name_of_user(uid);
  NamespaceIds ids{plan_id_map(uid, read_if_present("/etc/subuid"), uid, name),
                   plan_id_map(::getegid(), read_if_present("/etc/subgid"), uid, name)};
  return ids.uids.size() > 1 && ids.gids.size() > 1 ? std::optional(std::move(ids)) : std::nullopt;
}

}  // namespace hutch
