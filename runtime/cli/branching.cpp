#include <array>

#include "runtime/agent/diff.hpp"
#include "runtime/agent/fork.hpp"
#include "runtime/agent/snapshots.hpp"
#include "runtime/cli/agent_verbs.hpp"

namespace hutch::cli {
namespace {

using Words = std::vector<std::string>;

sandbox::Handle find(const CommandLine& line, const std::string& id) {
  return sandbox::Store(line.global().root).find(id);
}

int create(CommandLine& line) {
  line.footer("It holds the sandbox's files and its workspace, and lasts as long as the sandbox.");
  const Words operands = line.parse("ID NAME", 2, 2);
  print_line(agent::create_snapshot(find(line, operands[0]), operands[1]).name);
  return 0;
}

int ls(CommandLine& line) {
  Listing listing(line);
  const Words operands = line.parse("ID", 1, 1);
  listing.show(agent::list_snapshots(find(line, operands[0])), {"NAME", "CREATED"},
               [](const SnapshotInfo& one) -> Row {
                 return {one.name, brief_time(one.created)};
               });
  return 0;
}

int restore(CommandLine& line) {
  line.footer("A sandbox that is running is killed, and started again.");
  const Words operands = line.parse("ID NAME", 2, 2);
  agent::restore_snapshot(find(line, operands[0]), operands[1]);
  print_line(operands[1]);
  return 0;
}

int rm(CommandLine& line) {
  const Words operands = line.parse("ID NAME...", 2, CommandLine::any_number);
  const sandbox::Handle handle = find(line, operands[0]);
  return for_each_operand(std::span(operands).subspan(1), [&](const std::string& name) {
    agent::remove_snapshot(handle, name);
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
  print_line(agent::fork(find(line, operands[0]), operands[1], snapshot).record().id);
  return 0;
}

int diff(CommandLine& line) {
  bool json = false;
  line.flag("--json", json, "Print JSON");
  line.footer("Compares with the image, or with a snapshot. A is added, C changed and D deleted.");
  const Words operands = line.parse("ID [SNAPSHOT]", 1, 2);
  const std::vector<FileChange> changes = agent::diff(
      find(line, operands[0]), operands.size() > 1 ? std::optional(operands[1]) : std::nullopt);
  if (json) {
    print_line(agent::report_as_json(changes));
    return 0;
  }
  for (const FileChange& change : changes) {
    print_line(describe(change));
  }
  return 0;
}

std::span<const Verb> snapshot_verbs() {
  static constexpr std::array verbs = {
      Verb{"create", "Keep a sandbox's files under a name", create},
      Verb{"ls", "List a sandbox's snapshots", ls},
      Verb{"restore", "Put a sandbox's files back as a snapshot has them", restore},
      Verb{"rm", "Delete snapshots", rm}};
  return verbs;
}

}  // namespace hutch::cli
