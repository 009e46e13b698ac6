#include <array>

#include "base/text.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

int memory_create(CommandLine& line) {
  std::string content;
  line.option("--from", "DIR", content, "Start with a copy of this directory");
  const std::string name = line.parse("NAME", 1, 1).front();
  unwrap(open_sessions(line).create_memory_store(name, content));
  print_line(name);
  return 0;
}

int memory_ls(CommandLine& line) {
  Listing listing(line);
  line.parse();
  listing.show(unwrap(open_sessions(line).memory_stores()), {"NAME", "CREATED"},
               [](const MemoryStoreInfo& one) -> Row {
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

int memory_log(CommandLine& line) {
  bool json = false;
  line.flag("--json", json, "Print JSON");
  const std::string name = line.parse("NAME", 1, 1).front();
  const std::vector<MemoryRevision> history = unwrap(open_sessions(line).memory_history(name));
  if (json) {
    print_json(describe(history));
    return 0;
  }
  std::vector<Row> rows = {{"REVISION", "TIME", "SESSION", "CHANGE"}};
  for (const MemoryRevision& revision : history) {
    if (revision.changes.empty()) {  // Only a damaged revision has none.
      rows.push_back({std::to_string(revision.number), "-", revision.session_id, "-"});
    }
    for (const FileChange& change : revision.changes) {
      rows.push_back({std::to_string(revision.number), brief_time(revision.time),
                      authors_of(revision), format_change(change)});
    }
  }
  print_table(std::move(rows));
  return 0;
}

int memory_show(CommandLine& line) {
  std::optional<std::string> text;
  line.option("--revision", "N", text, "As it was after this revision (default: the last)");
  const Words operands = line.parse("NAME PATH", 2, 2);
  const auto revision = parse_integer<int>(text.value_or(""));
  if (text && !revision) {
    fail(ErrorCode::invalid_argument, "the revision {} is not a number", quote(*text));
  }
  print(unwrap(open_sessions(line).read_memory(operands[0], operands[1], revision)));
  return 0;
}

int memory_rm(CommandLine& line) {
  const Words names = line.parse("NAME...", 1, CommandLine::any_number);
  const SessionStore store = open_sessions(line);
  return for_each_operand(names, [&](const std::string& name) {
    unwrap(store.remove_memory_store(name));
    print_line(name);
  });
}

}  // namespace

std::span<const Verb> memory_store_verbs() {
  static constexpr std::array verbs = {
      Verb{"create", "Make a memory store", memory_create},
      Verb{"ls", "List memory stores", memory_ls},
      Verb{"log", "Show what each session changed in a memory store", memory_log},
      Verb{"show", "Print a file of a memory store, as it is or was", memory_show},
      Verb{"rm", "Delete memory stores, with their history", memory_rm}};
  return verbs;
}

}  // namespace hutch::cli
