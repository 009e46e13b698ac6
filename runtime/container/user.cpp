#include "runtime/container/user.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::container {
namespace {

// Both files have the name first and the id third.
enum Field { name = 0, id = 2, primary_group = 3, members = 3, home = 5 };
using Entry = std::array<std::string_view, home + 1>;

constexpr std::size_t largest_file = 4 << 20;

/// Larger ids look negative to some programs, and the largest means "unchanged" to the kernel.
std::optional<uid_t> parse_id(std::string_view text) {
  const auto number = parse_integer<uid_t>(text);
  return number && *number <= INT32_MAX ? number : std::nullopt;
}

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Removes the text up to the first `separator`, and returns it.
std::string_view take_until(std::string_view& text, char separator) {
  const Cut parts = cut(text, separator);
  text = parts.after.value_or("");
  return parts.before;
}

/// Removes the first entry of `file`, and returns it. No more than one is held at a time, because
/// the container writes these files, and a copy reads them outside its memory limit.
std::optional<Entry> take_entry(std::string_view& file) {
  while (!file.empty()) {
    const std::string_view line = take_until(file, '\n');
    if (!line.starts_with('#') && std::ranges::count(line, ':') >= id) {
      Entry entry;
      std::string_view fields = trim(line);
      std::ranges::generate(entry, [&] { return take_until(fields, ':'); });
      return entry;
    }
  }
  return std::nullopt;
}

uid_t require_id(std::string_view text, std::string_view where) {
  const auto number = parse_id(text);
  if (!number) {
    fail(ErrorCode::invalid_argument, "{} in {} is not a valid id", quote(text), where);
  }
  return *number;
}

/// A number is never taken for a name, so an image cannot make "1000" mean root.
std::optional<Entry> find_entry(std::string_view file, std::string_view wanted,
                                std::string_view kind, std::string_view path) {
  const bool by_id = is_number(wanted);
  const uid_t number = by_id ? require_id(wanted, "the user to run as") : 0;
  while (const auto entry = take_entry(file)) {
    if (by_id ? parse_id((*entry)[id]) == number : (*entry)[name] == wanted) {
      return entry;
    }
  }
  if (!by_id) {
    fail(ErrorCode::invalid_argument, "there is no {} {} in the sandbox's {}; give a number", kind,
         quote(wanted), path);
  }
  return std::nullopt;
}

gid_t find_group(std::string_view file, std::string_view wanted) {
  const auto entry = find_entry(file, wanted, "group", "/etc/group");
  return require_id(entry ? (*entry)[id] : wanted, "/etc/group");
}

bool has_member(const Entry& group, std::string_view user) {
  for (std::string_view names = group[members]; !names.empty();) {
    if (take_until(names, ',') == user) {
      return true;
    }
  }
  return false;
}

std::string read_if_there(const Root& root, const char* path) {
  return root.try_read_file(path, largest_file).value_or("");
}

}  // namespace

User resolve_user(std::string_view wanted, std::string_view passwd, std::string_view group) {
  const Cut parts = cut(wanted, ':');
  const std::string_view wanted_user = parts.before.empty() ? "0" : parts.before;
  const std::string_view wanted_group = parts.after.value_or("");

  User user;
  const auto account = find_entry(passwd, wanted_user, "user", "/etc/passwd");
  user.uid = require_id(account ? (*account)[id] : wanted_user, "/etc/passwd");
  if (account) {
    user.gid = require_id((*account)[primary_group], "/etc/passwd");
    user.home = (*account)[home].empty() ? "/" : (*account)[home];
  }
  if (!wanted_group.empty()) {
    user.gid = find_group(group, wanted_group);
  }

  user.groups = {user.gid};
  if (!account || !wanted_group.empty()) {
    return user;
  }
  std::set<gid_t> joined = {user.gid};
  while (const auto entry = take_entry(group)) {
    if (has_member(*entry, (*account)[name])) {
      if (const gid_t gid = require_id((*entry)[id], "/etc/group"); joined.insert(gid).second) {
        user.groups.push_back(gid);
      }
    }
  }
  return user;
}

User resolve_user(std::string_view wanted, const Root& root) {
  return resolve_user(wanted, read_if_there(root, "/etc/passwd"),
                      read_if_there(root, "/etc/group"));
}

bool add_groups(User& user, const std::vector<std::string>& wanted, const Root& root) {
  const std::string file = read_if_there(root, "/etc/group");
  const std::size_t before = user.groups.size();
  for (const std::string& group : wanted) {
    if (const gid_t gid = find_group(file, group); std::ranges::count(user.groups, gid) == 0) {
      user.groups.push_back(gid);
    }
  }
  return user.groups.size() > before;
}

std::string find_home(uid_t uid, const Root& root) {
  const std::string passwd = read_if_there(root, "/etc/passwd");
  for (std::string_view rest = passwd; const auto account = take_entry(rest);) {
    if (parse_integer<uid_t>((*account)[id]) == uid && !(*account)[home].empty()) {
      return std::string((*account)[home]);
    }
  }
  return "/";
}

}  // namespace hutch::container
