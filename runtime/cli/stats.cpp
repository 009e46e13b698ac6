#include <unistd.h>

#include <chrono>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/cli/format.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"
#include "runtime/view/container.hpp"
#include "runtime/view/process_table.hpp"

// stats and top
namespace hutch::cli {
namespace {

using namespace std::chrono_literals;

void print_stats(const std::vector<SandboxStats>& readings, const ListFormat& format, bool whole) {
  const std::uint64_t host_memory = unwrap(describe_host()).memory;
  std::vector<ListRow> rows;
  rows.reserve(readings.size());
  for (const SandboxStats& one : readings) {
    rows.push_back({view::summarize(one, host_memory, whole)});
  }
  format.print(rows);
}

/// As in Docker, a sandbox that is not running uses nothing.
void add_stopped(std::vector<SandboxStats>& readings, const std::vector<Sandbox>& sandboxes) {
  std::set<std::string> measured;
  for (const SandboxStats& one : readings) {
    measured.insert(one.id);
  }
  for (const Sandbox& sandbox : sandboxes) {
    if (!measured.contains(sandbox.container_id())) {
      readings.push_back({.id = sandbox.container_id(), .name = sandbox.session_id()});
    }
  }
}

bool is_between_runs(const Sandbox& sandbox, const Error& error) {
  const SandboxStatus status = unwrap(sandbox.info()).status;
  return error.code() == ErrorCode::not_running &&
         (status == SandboxStatus::restarting || status == SandboxStatus::running);
}

}  // namespace

int stats(CommandLine& line) {
  bool once = false;
  bool json = false;
  bool all = false;
  bool whole = false;
  line.flag("-a,--all", all, "Include stopped sandboxes");
  line.flag("--no-trunc", whole, "Show ids in full");
  line.flag("--no-stream", once, "Show one reading, and return");
  line.flag("--json", json, "Show each reading as a line of JSON");
  ListFormat format(line,
                    "{{.ID}}\t{{.Name}}\t{{.CPUPerc}}\t{{.MemUsage}}\t{{.MemPerc}}\t{{.PIDs}}",
                    {{"ID", "CONTAINER ID"},
                     {"CPUPerc", "CPU %"},
                     {"MemUsage", "MEM USAGE / LIMIT"},
                     {"MemPerc", "MEM %"},
                     {"NetIO", "NET I/O"},
                     {"BlockIO", "BLOCK I/O"}});
  const Words ids = line.parse("[ID...]", 0, CommandLine::any_number);
  const SandboxStore store = open_sandboxes(line);
  std::vector<Sandbox> named;
  for (const std::string& id : ids) {
    named.push_back(unwrap(store.find(id)));
    // A short reading says why a sandbox cannot be measured. `ps -q` lists those that are
    // restarting too, and one of them must not hide the others.
    const Result<SandboxStats> reading = named.back().stats(1ms);
    if (!reading && !is_between_runs(named.back(), reading.error())) {
      throw Error(reading.error());
    }
  }
  const bool redraw = !once && !json && ::isatty(STDOUT_FILENO) == 1;
  for (auto interval = Sandbox::default_stats_interval;; interval = 1s) {
    const std::vector<Sandbox> sandboxes = ids.empty() ? unwrap(store.list()) : named;
    std::vector<SandboxStats> readings = unwrap(SandboxStore::stats(sandboxes, interval));
    if (all && ids.empty()) {
      add_stopped(readings, sandboxes);
    }
    if (redraw) {
      print("\x1b[H\x1b[J");
    }
    json ? print_json(describe(readings), on_one_line) : print_stats(readings, format, whole);
    if (once || (!ids.empty() && readings.empty())) {
      return 0;
    }
  }
}

int top(CommandLine& line) {
  line.footer("The options are -ef, aux or -o COLUMN,... with these columns:\n" +
              join(view::process_column_names(), ", "));
  const Words operands = line.parse_until_command("ID [PS_OPTION...]", 1);
  print_table(view::process_table(find_sandbox(line, operands[0]), std::span(operands).subspan(1)));
  return 0;
}

}  // namespace hutch::cli
