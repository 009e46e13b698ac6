#include <array>

#include "runtime/cli/listing.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

int snapshot_create(CommandLine& line) {
  line.footer("It holds the sandbox's files and its workspace, and lasts as long as the sandbox.");
  const Words operands = line.parse("ID NAME", 2, 2);
  print_line(unwrap(find_sandbox(line, operands[0]).create_snapshot(operands[1])).name);
  return 0;
}

int snapshot_ls(CommandLine& line) {
  Listing listing(line);
  const Words operands = line.parse("ID", 1, 1);
  listing.show(unwrap(find_sandbox(line, operands[0]).snapshots()), {"NAME", "CREATED"},
               [](const SnapshotInfo& one) -> Row {
                 return {one.name, brief_time(one.created)};
               });
  return 0;
}

int snapshot_restore(CommandLine& line) {
  line.footer("A sandbox that is running is killed, and started again.");
  const Words operands = line.parse("ID NAME", 2, 2);
  unwrap(find_sandbox(line, operands[0]).restore_snapshot(operands[1]));
  print_line(operands[1]);
  return 0;
}

int snapshot_rm(CommandLine& line) {
  const Words operands = line.parse("ID NAME...", 2, CommandLine::any_number);
  const Sandbox sandbox = find_sandbox(line, operands[0]);
  return for_each_operand(std::span(operands).subspan(1), [&](const std::string& name) {
    unwrap(sandbox.remove_snapshot(name));
    print_line(name);
  });
}

}  // namespace

int fork(CommandLine& line) {
  std::optional<std::string> snapshot;
  line.option("--snapshot", "NAME", snapshot, "Take the files from this snapshot");
  line.footer(
      "Processes are not copied: the new sandbox runs its command from the start. Its\n"
      "published ports are free ones.");
  const Words operands = line.parse("ID NEW", 2, 2);
  print_line(unwrap(find_sandbox(line, operands[0]).fork(operands[1], snapshot)).container_id());
  return 0;
}

int diff(CommandLine& line) {
  bool json = false;
  line.flag("--json", json, "Print JSON");
  line.footer("Compares with the image, or with a snapshot. A is added, C changed and D deleted.");
  const Words operands = line.parse("ID [SNAPSHOT]", 1, 2);
  const std::vector<FileChange> changes =
      unwrap(find_sandbox(line, operands[0])
                 .diff(operands.size() > 1 ? std::optional(operands[1]) : std::nullopt));
  if (json) {
    print_json(describe(changes));
    return 0;
  }
  for (const FileChange& change : changes) {
    print_line(format_change(change));
  }
  return 0;
}

std::span<const Verb> snapshot_verbs() {
  static constexpr std::array verbs = {
      Verb{"create", "Keep a sandbox's files under a name", snapshot_create},
      Verb{"ls", "List a sandbox's snapshots", snapshot_ls},
      Verb{"restore", "Put a sandbox's files back as a snapshot has them", snapshot_restore},
      Verb{"rm", "Delete snapshots", snapshot_rm}};
  return verbs;
}

}  // namespace hutch::cli
