#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/error.hpp"
#include "base/units.hpp"
#include "runtime/cgroup/limits.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/sandbox_verbs.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/client/report.hpp"

namespace hutch::cli {
namespace {

using namespace std::chrono_literals;
using sandbox::Statistics;
using Clock = std::chrono::steady_clock;

/// The named sandboxes, or else all, that are running now.
std::vector<Statistics> sample(const sandbox::Store& store, const std::vector<std::string>& ids) {
  std::vector<Statistics> sandboxes;
  for (const sandbox::Handle& handle : store.list()) {
    const sandbox::Record& record = handle.record();
    const auto directory = store.try_open(record.id);
    if ((ids.empty() || std::ranges::count(ids, record.id) > 0) && !record.damaged && directory &&
        directory->try_connect()) {
      cgroup::require_cgroups(record.cgroups, "measuring a sandbox");
      sandboxes.push_back({record, cgroup::read_usage(record.cgroups)});
    }
  }
  return sandboxes;
}

/// A share of the CPU takes two readings.
std::vector<Statistics> measure(const sandbox::Store& store, const std::vector<std::string>& ids,
                                std::chrono::milliseconds interval) {
  std::map<std::string, std::int64_t> before;
  const auto start = Clock::now();
  for (const Statistics& one : sample(store, ids)) {
    before[one.record.id] = one.usage.cpu_microseconds;
  }
  std::this_thread::sleep_for(interval);
  const std::chrono::duration<double, std::micro> elapsed = Clock::now() - start;
  std::vector<Statistics> sandboxes = sample(store, ids);
  for (Statistics& one : sandboxes) {
    const auto used = std::max<std::int64_t>(one.usage.cpu_microseconds - before[one.record.id], 0);
    one.cpu_percent = 100 * static_cast<double>(used) / elapsed.count();
  }
  return sandboxes;
}

void print_as_table(const std::vector<Statistics>& sandboxes) {
  std::vector<Row> rows = {{"CONTAINER ID", "NAME", "CPU %", "MEMORY / LIMIT", "PIDS"}};
  for (const Statistics& one : sandboxes) {
    const auto limit = one.record.settings.limits.memory;
    rows.push_back({one.record.id.substr(0, sandbox::short_id_length), one.record.name,
                    fmt::format("{:.2f}%", one.cpu_percent),
                    fmt::format("{} / {}", format_size(one.usage.memory_bytes),
                                limit ? format_size(*limit) : "none"),
                    std::to_string(one.usage.pids)});
  }
  print_table(rows);
}

}  // namespace

int stats(CommandLine& line) {
  bool once = false;
  bool json = false;
  line.flag("--no-stream", once, "Show one reading, and return");
  line.flag("--json", json, "Show each reading as a line of JSON");
  std::vector<std::string> ids = line.parse("[ID...]", 0, CommandLine::any_number);
  const sandbox::Store store(line.global().root);
  for (std::string& id : ids) {
    const sandbox::Handle handle = store.find(id);
    handle.record().require_intact();
    (void)handle.running_state();
    id = handle.record().id;
  }

  const bool redraw = !once && !json && ::isatty(STDOUT_FILENO) == 1;
  for (auto interval = 300ms;; interval = 1s) {
    const std::vector<Statistics> sandboxes = measure(store, ids, interval);
    if (redraw) {
      print("\x1b[H\x1b[J");
    }
    json ? print_line(report_as_json(sandboxes)) : print_as_table(sandboxes);
    if (once || (!ids.empty() && sandboxes.empty())) {
      return 0;
    }
  }
}

}  // namespace hutch::cli
