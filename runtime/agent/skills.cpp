#include "runtime/agent/skills.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/io.hpp"
#include "images/digest.hpp"
#include "runtime/config/front_matter.hpp"

namespace hutch::agent {
namespace {

constexpr std::size_t longest_front_matter = 64 << 10;

std::vector<std::string> sorted_names(BorrowedFd directory) {
  std::vector<std::string> names = list_directory(directory);
  std::ranges::sort(names);
  return names;
}

images::Digest digest_of(BorrowedFd file) {
  std::string buffer(64 << 10, '\0');
  return images::Digest::of_pieces([&] {
    throw_if_interrupted();
    return std::string_view(buffer.data(), read_some(file, buffer));
  });
}

/// A digest is that of this list, so its form must not change. It has only what a folder and its
/// zip have in common: no times, owners or empty directories.
void list_content(BorrowedFd directory, const std::string& prefix, std::string& list) {
  for (const std::string& name : sorted_names(directory)) {
    const auto add = [&](std::string_view kind, const images::Digest& content) {
      list += fmt::format("{} {} {}{}", kind, content.hex(), prefix, name) + '\0';
    };
    const mode_t mode = status_of(open_file(directory, name, O_PATH | O_NOFOLLOW)).st_mode;
    if (S_ISDIR(mode)) {
      list_content(open_directory(directory, name), prefix + name + "/", list);
    } else if (S_ISLNK(mode)) {
      add("link", images::Digest::of(read_link(directory, name)));
    } else if (S_ISREG(mode)) {
      add((mode & 0111) != 0 ? "program" : "file",
          digest_of(open_file(directory, name, O_RDONLY | O_NOFOLLOW)));
    }
  }
}

SkillInfo describe_skill(BorrowedFd skills, const std::string& name) {
  const Fd top = open_directory(skills, name);
  std::string start(longest_front_matter, '\0');
  start.resize(read_some(open_file(top, "SKILL.md", O_RDONLY | O_NOFOLLOW), start));
  std::string list;
  list_content(top, "", list);
  return {name, sandbox::version_in_front_matter(start), images::Digest::of(list).text()};
}

}  // namespace

std::vector<SkillInfo> list_skills(const workspace::Workspace& session) {
  const Fd directory = open_directory(current_directory, session.path() + "/skills");
  std::vector<SkillInfo> skills;
  for (const std::string& name : sorted_names(directory)) {
    skills.push_back(
        in_context("the skill " + quote(name), [&] { return describe_skill(directory, name); }));
  }
  return skills;
}

}  // namespace hutch::agent
