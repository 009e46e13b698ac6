#include "runtime/container/user.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::container {
namespace {

using Fields = std::vector<std::string_view>;

// Both files have the name first and the id third.
enum Field { name = 0, id = 2, primary_group = 3, members = 3, home = 5 };

constexpr std::size_t largest_file = 4 << 20;

/// Larger ids look negative to some programs, and the largest means "unchanged" to the kernel.
std::optional<uid_t> parse_id(std::string_view text) {
  const auto number = parse_integer<uid_t>(text);
  return number && *number <= INT32_MAX ? number : std::nullopt;
}

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::vector<Fields> entries_of(std::string_view file) {
  std::vector<Fields> entries;
  for (const std::string_view line : split(file, '\n')) {
    if (Fields fields = split(trim(line), ':'); fields.size() > id && !line.starts_with('#')) {
      fields.resize(std::max<std::size_t>(fields.size(), home + 1));
      entries.push_back(std::move(fields));
    }
  }
  return entries;
}

uid_t require_id(std::string_view text, std::string_view where) {
  const auto number = parse_id(text);
  if (!number) {
    fail(ErrorCode::invalid_argument, "{} in {} is not a valid id", quote(text), where);
  }
  return *number;
}

/// A number is never taken for a name, so an image cannot make "1000" mean root.
const Fields* find_entry(const std::vector<Fields>& entries, std::string_view wanted,
                         std::string_view kind, std::string_view file) {
  const bool by_id = is_number(wanted);
  const uid_t number = by_id ? require_id(wanted, "the user to run as") : 0;
  const auto found = std::ranges::find_if(entries, [&](const Fields& entry) {
    return by_id ? parse_id(entry[id]) == number : entry[name] == wanted;
  });
  if (found == entries.end() && !by_id) {
    fail(ErrorCode::invalid_argument, "there is no {} {} in the sandbox's {}; give a number", kind,
         quote(wanted), file);
  }
  return found != entries.end() ? &*found : nullptr;
}

gid_t find_group(const std::vector<Fields>& groups, std::string_view wanted) {
  const Fields* entry = find_entry(groups, wanted, "group", "/etc/group");
  return require_id(entry != nullptr ? (*entry)[id] : wanted, "/etc/group");
}

void join_group(User& user, gid_t gid) {
  if (std::ranges::count(user.groups, gid) == 0) {
    user.groups.push_back(gid);
  }
}

}  // namespace

User resolve_user(std::string_view wanted, std::string_view passwd, std::string_view group) {
  const Cut parts = cut(wanted, ':');
  const std::string_view wanted_user = parts.before.empty() ? "0" : parts.before;
  const std::string_view wanted_group = parts.after.value_or("");
  const std::vector<Fields> accounts = entries_of(passwd);
  const std::vector<Fields> groups = entries_of(group);

  User user;
  const Fields* account = find_entry(accounts, wanted_user, "user", "/etc/passwd");
  user.uid = require_id(account != nullptr ? (*account)[id] : wanted_user, "/etc/passwd");
  if (account != nullptr) {
    user.gid = require_id((*account)[primary_group], "/etc/passwd");
    user.home = (*account)[home].empty() ? "/" : (*account)[home];
  }
  if (!wanted_group.empty()) {
    user.gid = find_group(groups, wanted_group);
  }

  user.groups = {user.gid};
  if (account == nullptr || !wanted_group.empty()) {
    return user;
  }
  for (const Fields& entry : groups) {
    if (std::ranges::count(split(entry[members], ','), (*account)[name]) > 0) {
      join_group(user, require_id(entry[id], "/etc/group"));
    }
  }
  return user;
}

User resolve_user(std::string_view wanted, const Root& root) {
  return resolve_user(wanted, root.try_read_file("/etc/passwd", largest_file).value_or(""),
                      root.try_read_file("/etc/group", largest_file).value_or(""));
}

bool add_groups(User& user, const std::vector<std::string>& wanted, const Root& root) {
  const std::string file = root.try_read_file("/etc/group", largest_file).value_or("");
  const std::vector<Fields> groups = entries_of(file);
  const std::size_t before = user.groups.size();
  for (const std::string& group : wanted) {
    join_group(user, find_group(groups, group));
  }
  return user.groups.size() > before;
}

std::string find_home(uid_t uid, const Root& root) {
  const std::string passwd = root.try_read_file("/etc/passwd", largest_file).value_or("");
  for (const Fields& account : entries_of(passwd)) {
    if (parse_integer<uid_t>(account[id]) == uid && !account[home].empty()) {
      return std::string(account[home]);
    }
  }
  return "/";
}

}  // namespace hutch::container
