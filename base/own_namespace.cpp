#include "base/own_namespace.hpp"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/id_tools.hpp"
#include "base/io.hpp"
#include "base/privilege.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"

namespace hutch {
namespace {

/// A setuid tool has its privilege only outside the new namespace, so it is forked beforehand.
Child fork_waiting_tool(const std::string& tool, const IdMap& map, Pipe& ready, BorrowedFd errors) {
  const std::vector<std::string> argv = id_tool_command(tool, ::getpid(), map);
  const pid_t pid = check(::fork(), "start {}", tool);
  if (pid == 0) {
    ready.write.reset();
    if (char go = 0; ::read(ready.read.get(), &go, 1) == 1) {
      ::dup2(errors.get(), STDERR_FILENO);
      ::close_range(STDERR_FILENO + 1, ~0U, 0);
      ::execv(tool.c_str(), c_strings(argv).data());
    }
    ::_exit(EXIT_FAILURE);
  }
  return Child(pid);
}

void create_namespace() {
  check(::unshare(CLONE_NEWUSER), "create a user namespace");
}

void enter_with_tools(const NamespaceIds& ids, const std::string& uid_tool,
                      const std::string& gid_tool, const std::function<void()>& meanwhile) {
  Pipe ready = make_pipe();
  Pipe errors = make_pipe();
  std::array tools = {fork_waiting_tool(uid_tool, ids.uids, ready, errors.write),
                      fork_waiting_tool(gid_tool, ids.gids, ready, errors.write)};
  errors.write.reset();
  create_namespace();
  write_all(ready.write, std::string(tools.size(), '!'));
  meanwhile();
  const std::string error_text = read_all(errors.read, default_file_limit);
  for (Child& tool : tools) {
    if (tool.wait() != 0) {
      fail(ErrorCode::failed, "newuidmap or newgidmap refused your subordinate ids: {}",
           quote(trim(error_text)));
    }
  }
}

void enter_with_one_id(const std::function<void()>& meanwhile) {
  const IdMap uids = {{0, ::geteuid(), 1}};
  const IdMap gids = {{0, ::getegid(), 1}};
  create_namespace();
  meanwhile();
  write_setting(current_directory, "/proc/self/setgroups", "deny");
  write_setting(current_directory, "/proc/self/uid_map", format_id_map(uids));
  write_setting(current_directory, "/proc/self/gid_map", format_id_map(gids));
}

}  // namespace

void enter_own_user_namespace(const std::function<void()>& meanwhile) {
  const auto ids = subordinate_ids();
  const auto uid_tool = find_id_tool("newuidmap");
  const auto gid_tool = find_id_tool("newgidmap");
  try {
    const bool has_ids = ids && uid_tool && gid_tool;
    has_ids ? enter_with_tools(*ids, *uid_tool, *gid_tool, meanwhile)
            : enter_with_one_id(meanwhile);
    HUTCH_DEBUG("entered a user namespace with {} user ids", has_ids ? count_ids(ids->uids) : 1);
  } catch (const Error& error) {
    throw with_advice(error, "'hutch doctor' says how to allow user namespaces");
  }
}

}  // namespace hutch
