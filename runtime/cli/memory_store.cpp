#include <array>

#include "base/text.hpp"
#include "runtime/agent/sessions.hpp"
#include "runtime/cli/agent_verbs.hpp"

namespace hutch::cli {
namespace {

using Words = std::vector<std::string>;

int create(CommandLine& line) {
  std::string content;
  line.option("--from", "DIR", content, "Start with a copy of this directory");
  const std::string name = line.parse("NAME", 1, 1).front();
  workspace::MemoryStore::create(StoreDirectory::open(line.global().root), name, content);
  print_line(name);
  return 0;
}

int ls(CommandLine& line) {
  Listing listing(line);
  line.parse();
  listing.show(workspace::MemoryStore::list(StoreDirectory::open(line.global().root)),
               {"NAME", "CREATED"}, [](const MemoryStoreInfo& one) -> Row {
                 return {one.name, brief_time(one.created)};
               });
  return 0;
}

std::string authors_of(const MemoryRevision& revision) {
  if (revision.session_id.empty()) {
    return "(host)";
  }
  const Words& others = revision.concurrent_sessions;
  return revision.session_id + (others.empty() ? "" : fmt::format(" (or {})", join(others, ", ")));
}

int log(CommandLine& line) {
  bool json = false;
  line.flag("--json", json, "Print JSON");
  const std::string name = line.parse("NAME", 1, 1).front();
  const sandbox::Store store(line.global().root);
  const std::vector<MemoryRevision> history = agent::open_memory_store(store, name).history();
  if (json) {
    print_line(agent::report_as_json(history));
    return 0;
  }
  std::vector<Row> rows = {{"REVISION", "TIME", "SESSION", "CHANGE"}};
  for (const MemoryRevision& revision : history) {
    if (revision.changes.empty()) {  // Only a damaged revision has none.
      rows.push_back({std::to_string(revision.number), "-", revision.session_id, "-"});
    }
    for (const FileChange& change : revision.changes) {
      rows.push_back({std::to_string(revision.number), brief_time(revision.time),
                      authors_of(revision), describe(change)});
    }
  }
  print_table(rows);
  return 0;
}

int show(CommandLine& line) {
  std::optional<std::string> text;
  line.option("--revision", "N", text, "As it was after this revision (default: the last)");
  const Words operands = line.parse("NAME PATH", 2, 2);
  const auto revision = parse_integer<int>(text.value_or(""));
  if (text && !revision) {
    fail(ErrorCode::invalid_argument, "the revision {} is not a number", quote(*text));
  }
  const sandbox::Store store(line.global().root);
  const std::string content =
      agent::open_memory_store(store, operands[0]).read(operands[1], revision);
  print(content);
  return 0;
}

int rm(CommandLine& line) {
  const Words names = line.parse("NAME...", 1, CommandLine::any_number);
  const sandbox::Store store(line.global().root);
  return for_each_operand(names, [&](const std::string& name) {
    agent::remove_memory_store(store, name);
    print_line(name);
  });
}

}  // namespace

std::span<const Verb> memory_store_verbs() {
  static constexpr std::array verbs = {
      Verb{"create", "Make a memory store", create}, Verb{"ls", "List memory stores", ls},
      Verb{"log", "Show what each session changed in a memory store", log},
      Verb{"show", "Print a file of a memory store, as it is or was", show},
      Verb{"rm", "Delete memory stores, with their history", rm}};
  return verbs;
}

}  // namespace hutch::cli
