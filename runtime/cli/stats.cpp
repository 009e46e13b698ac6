#include <unistd.h>

#include <chrono>

#include "base/error.hpp"
#include "base/units.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

using namespace std::chrono_literals;

void print_stats(const std::vector<SandboxStats>& readings) {
  std::vector<Row> rows = {{"CONTAINER ID", "NAME", "CPU %", "MEMORY / LIMIT", "PIDS"}};
  for (const SandboxStats& one : readings) {
    rows.push_back({brief_id(one.id), one.name, fmt::format("{:.2f}%", one.cpu_percent),
                    fmt::format("{} / {}", format_size(one.memory_bytes),
                                one.memory_limit ? format_size(*one.memory_limit) : "none"),
                    std::to_string(one.pids)});
  }
  print_table(rows);
}

}  // namespace

int stats(CommandLine& line) {
  bool once = false;
  bool json = false;
  line.flag("--no-stream", once, "Show one reading, and return");
  line.flag("--json", json, "Show each reading as a line of JSON");
  const Words ids = line.parse("[ID...]", 0, CommandLine::any_number);
  const SandboxStore store = open_sandboxes(line);
  std::vector<Sandbox> named;
  for (const std::string& id : ids) {
    named.push_back(unwrap(store.find(id)));
    // A short reading says why a sandbox cannot be measured.
    unwrap(named.back().stats(1ms));
  }
  const bool redraw = !once && !json && ::isatty(STDOUT_FILENO) == 1;
  for (auto interval = Sandbox::default_stats_interval;; interval = 1s) {
    const auto readings =
        unwrap(SandboxStore::stats(ids.empty() ? unwrap(store.list()) : named, interval));
    if (redraw) {
      print("\x1b[H\x1b[J");
    }
    json ? print_json(describe(readings), on_one_line) : print_stats(readings);
    if (once || (!ids.empty() && readings.empty())) {
      return 0;
    }
  }
}

}  // namespace hutch::cli
