#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/json.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/cgroup/limits.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/oci/container.hpp"
#include "runtime/oci/verbs.hpp"

namespace hutch::oci {
namespace {

bool wants_json(const Call& call) {
  return call.arguments.choice("format", {"table", "json"}) == "json";
}

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words = split(line, ' ');
  std::erase(words, "");
  return words;
}

/// The heading of the host's `ps`, and its lines for these processes.
void print_processes(std::vector<std::string> options, const std::vector<pid_t>& pids) {
  if (options.empty()) {
    options = {"-ef"};
  }
  options.insert(options.begin(), "ps");
  Pipe output = make_pipe();
  Child child = spawn({.argv = options, .fds = {{}, output.write, standard_error}});
  output.write.reset();
  const std::string text = read_all(output.read, std::size_t{1} << 30);
  const std::vector<std::string_view> lines = split(text, '\n');
  const std::vector<std::string_view> titles = words_of(lines.front());
  const std::size_t column = std::ranges::find(titles, "PID") - titles.begin();
  if (child.wait() != 0 || column == titles.size()) {
    fail(ErrorCode::failed, "ps failed, or printed no column PID");
  }
  cli::print_line(lines.front());
  for (const std::string_view line : lines) {
    const std::vector<std::string_view> words = words_of(line);
    if (column < words.size() &&
        std::ranges::count(pids, parse_integer<pid_t>(words[column]).value_or(0)) > 0) {
      cli::print_line(line);
    }
  }
}

/// Returns the statistics in runc's format.
Json statistics_of(const cgroup::Paths& paths) {
  const cgroup::Statistics now = cgroup::read_statistics(paths);
  Json data;
  data["cpu"]["usage"] = {
      {"total", now.cpu_time}, {"user", now.user_time}, {"kernel", now.cpu_time - now.user_time}};
  data["cpu"]["throttling"] = {{"periods", now.periods},
                               {"throttledPeriods", now.throttled_periods},
                               {"throttledTime", now.throttled_time}};
  data["memory"]["usage"] = {
      {"usage", now.memory},
      {"max", now.peak_memory},
      {"limit", now.memory_limit ? static_cast<std::uint64_t>(*now.memory_limit) : UINT64_MAX}};
  data["memory"]["raw"] = now.memory_counters;
  data["pids"]["current"] = now.pids;
  if (now.pids_limit) {
    data["pids"]["limit"] = *now.pids_limit;
  }
  return data;
}

}  // namespace

int state(const Call& call) {
  const Container container = Container::open(call.root, call.id());
  cli::print_line(container.state(container.status()));
  return 0;
}

int list(const Call& call) {
  const Fd root = try_open_file(current_directory, call.root, O_RDONLY | O_DIRECTORY);
  std::vector<std::string> ids = root ? list_directory(root) : std::vector<std::string>();
  std::ranges::sort(ids);
  Json states = Json::array();
  for (const std::string& id : ids) {
    try {
      if (const auto container = Container::try_open(call.root, id)) {
        states.push_back(parse_json(container->state(container->status())));
      }
    } catch (const Error& error) {
      call.log.warn(error.message());
    }
  }
  if (call.arguments.has("quiet")) {
    for (const Json& state : states) {
      cli::print_line(state["id"].get<std::string>());
    }
  } else if (wants_json(call)) {
    cli::print_line(states.dump());
  } else {
    std::vector<cli::Row> rows = {{"ID", "PID", "STATUS", "BUNDLE", "CREATED"}};
    for (const Json& state : states) {
      rows.push_back(
          {state["id"], state["pid"].dump(), state["status"], state["bundle"], state["created"]});
    }
    cli::print_table(rows);
  }
  return 0;
}

int ps(const Call& call) {
  const Container container = Container::open(call.root, call.id());
  cgroup::require_cgroups(container.record.cgroups, "listing processes");
  const std::vector<pid_t> pids = cgroup::list_processes(container.record.cgroups);
  if (wants_json(call)) {
    cli::print_line(Json(pids).dump());
  } else {
    print_processes({call.arguments.operands().begin() + 1, call.arguments.operands().end()}, pids);
  }
  return 0;
}

int events(const Call& call) {
  const auto interval = parse_duration(call.arguments.value("interval", "5s"));
  if (interval.count() == 0) {
    fail(ErrorCode::invalid_argument, "--interval must be above 0");
  }
  const Container container = Container::open(call.root, call.id());
  container.require({Status::created, Status::running, Status::paused}, "watch");
  const cgroup::Paths& paths = container.record.cgroups;
  cgroup::require_cgroups(paths, "measuring usage");
  const Fd process = container.record.process.open();
  std::int64_t kills = cgroup::count_oom_kills(paths);
  for (bool ended = false; !ended;) {
    cli::print_line(
        Json{{"type", "stats"}, {"id", call.id()}, {"data", statistics_of(paths)}}.dump());
    ended = call.arguments.has("stats") || !process || wait_for(process, POLLIN, interval);
    for (const std::int64_t now = cgroup::count_oom_kills(paths); kills < now; ++kills) {
      cli::print_line(Json{{"type", "oom"}, {"id", call.id()}}.dump());
    }
  }
  return 0;
}

}  // namespace hutch::oci
