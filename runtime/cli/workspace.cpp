#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

/// `all` is sorted, and so is the result.
Words choose_sessions(const SessionStore& store, const Words& all, const Words& operands) {
  std::set<std::string> chosen;
  for (const std::string& operand : operands) {
    std::string id = unwrap(store.find_session(operand));
    if (!std::ranges::binary_search(all, id)) {
      fail(ErrorCode::not_found, "the session {} has no workspace; see 'hutch workspace ls -q'",
           quote(id));
    }
    chosen.insert(std::move(id));
  }
  return {chosen.begin(), chosen.end()};
}

int workspace_ls(CommandLine& line) {
  Listing listing(line);
  bool quiet = false;
  line.flag("-q,--quiet", quiet, "Show only the ids");
  line.footer("To have a path, a listed workspace that shares a snapshot's files gets a copy.");
  const Words operands = line.parse("[ID...]", 0, CommandLine::any_number);
  const SessionStore store = open_sessions(line);
  Words ids = quiet || !operands.empty() ? unwrap(store.workspace_ids()) : Words();
  if (!operands.empty()) {
    ids = choose_sessions(store, ids, operands);
  }
  if (quiet) {
    std::ranges::for_each(ids, print_line);
    return 0;
  }
  listing.show(unwrap(store.workspaces(ids)), {"SESSION", "CREATED", "PATH"},
               [](const WorkspaceInfo& one) -> Row {
                 return {one.session_id, brief_time(one.created), one.path};
               });
  return 0;
}

int workspace_files(CommandLine& line) {
  Listing listing(line);
  line.footer("PATH is relative to /mnt/agents. The session needs no sandbox.");
  const Words operands = line.parse("ID [PATH]", 1, 2);
  const SessionStore store = open_sessions(line);
  const std::string path = operands.size() > 1 ? operands[1] : ".";
  listing.show_files(unwrap(store.list_files(unwrap(store.find_session(operands[0])), path)));
  return 0;
}

int workspace_get(CommandLine& line) {
  line.footer("PATH is relative to /mnt/agents. No link is followed out of the workspace.");
  const Words operands = line.parse("ID PATH DEST", 3, 3);
  const SessionStore store = open_sessions(line);
  unwrap(store.download_file(unwrap(store.find_session(operands[0])), operands[1], operands[2]));
  return 0;
}

int workspace_skills(CommandLine& line) {
  Listing listing(line);
  line.footer("VERSION is what SKILL.md states. DIGEST changes with any of the skill's files.");
  const Words operands = line.parse("ID", 1, 1);
  const SessionStore store = open_sessions(line);
  listing.show(unwrap(store.skills(unwrap(store.find_session(operands[0])))),
               {"NAME", "VERSION", "DIGEST"}, [](const SkillInfo& one) -> Row {
                 return {one.name, one.version, one.digest};
               });
  return 0;
}

int workspace_rm(CommandLine& line) {
  bool force = false;
  line.flag("-f,--force", force, "Also kill and delete the session's sandbox");
  line.footer("The session's artifacts and its memory stores stay.");
  const Words ids = line.parse("ID...", 1, CommandLine::any_number);
  const SessionStore store = open_sessions(line);
  return for_each_operand(ids, [&](const std::string& id) {
    unwrap(store.remove_workspace(unwrap(store.find_session(id)), force));
    print_line(id);
  });
}

}  // namespace

int upload(CommandLine& line) {
  line.footer("Each appears at once in /mnt/agents/upload, in place of any of its name.");
  const Words operands = line.parse("ID PATH...", 2, CommandLine::any_number);
  const SessionStore store = open_sessions(line);
  const std::string session_id = unwrap(store.find_session(operands[0]));
  return for_each_operand(std::span(operands).subspan(1), [&](const std::string& path) {
    print_line(printable(unwrap(store.attach(session_id, path))));
  });
}

std::span<const Verb> workspace_verbs() {
  static constexpr std::array verbs = {
      Verb{"ls", "List workspaces", workspace_ls},
      Verb{"files", "List a directory of a workspace", workspace_files},
      Verb{"get", "Copy a file or tree out of a workspace", workspace_get},
      Verb{"skills", "Show which version of each skill a session has", workspace_skills},
      Verb{"rm", "End sessions, and delete their workspaces", workspace_rm}};
  return verbs;
}

}  // namespace hutch::cli
