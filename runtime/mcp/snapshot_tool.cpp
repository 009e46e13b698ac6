#include <algorithm>

#include "base/result.hpp"
#include "hutch/interrupt.hpp"
#include "runtime/mcp/context.hpp"

namespace hutch::mcp {
namespace {

/// Each may be a whole copy of what the sandbox has written.
constexpr std::size_t max_snapshots = 8;

std::vector<SnapshotInfo> own_snapshots(const Context& context) {
  std::vector<SnapshotInfo> own;
  for (const SnapshotInfo& snapshot : unwrap(context.sandbox.snapshots())) {
    if (const auto name = context.short_name(snapshot.name)) {
      own.push_back({*name, snapshot.created});
    }
  }
  return own;
}

ToolResult restore(const Sandbox& sandbox, const std::string& name) {
  // A rollback starts the sandbox again, and so would undo a person's pause.
  if (const SandboxInfo info = unwrap(sandbox.info());
      info.status != SandboxStatus::running && !info.asleep) {
    fail(ErrorCode::conflict, "the sandbox is not running");
  }
  // A cancellation halfway would leave it stopped.
  const InterruptScope uninterrupted(nullptr);
  unwrap(sandbox.restore_snapshot(name));
  return {"restored; the shell, the kernel, jobs and the ports that you published are gone"};
}

ToolResult manage_snapshots(const Context& context, const Arguments& given) {
  const std::string& action = given.text("action");
  const std::vector<SnapshotInfo> own = own_snapshots(context);
  if (action == "list") {
    ToolResult result;
    for (const SnapshotInfo& snapshot : own) {
      result.text += fmt::format("{} {}\n", snapshot.name, snapshot.created);
    }
    return result;
  }
  const std::string name = context.full_name(given.text("name"));
  if (action == "create") {
    if (context.disk_limit()) {
      fail(ErrorCode::unsupported,
           "the sandbox has a disk limit, which a snapshot would pass; copy the files instead");
    }
    if (own.size() >= max_snapshots) {
      fail(ErrorCode::conflict, "you may keep {} snapshots; remove one first", max_snapshots);
    }
    unwrap(context.sandbox.create_snapshot(name));
    return {"done"};
  }
  if (std::ranges::count(own, given.text("name"), &SnapshotInfo::name) == 0) {
    fail(ErrorCode::not_found, "there is no snapshot {}", quote(given.text("name")));
  }
  if (action == "restore") {
    return restore(context.sandbox, name);
  }
  unwrap(context.sandbox.remove_snapshot(name));
  return {"done"};
}

}  // namespace

Tool snapshot_tool(const Context& context) {
  return {"snapshot",
          "Keep the sandbox's files before a risky step, or go back to them. Restoring ends every "
          "process. Folders that are shared with the user's machine are neither kept nor restored.",
          {{"action", "What to do", Text{{}, {"create", "restore", "remove", "list"}}},
           {"name", "The snapshot's, of your choice: letters, digits and hyphens", Text{""}}},
          [context](const Arguments& given) { return manage_snapshots(context, given); }};
}

}  // namespace hutch::mcp
