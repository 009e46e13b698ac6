#include "runtime/view/process_table.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/result.hpp"
#include "base/text.hpp"
#include "hutch/host.hpp"

namespace hutch::view {
namespace {

using std::chrono::system_clock;

double cpu_share_of(const ProcessInfo& process) {
  const std::chrono::duration<double> age = system_clock::now() - process.started;
  return 100 * (process.cpu_time / std::max(age, std::chrono::duration<double>(0.01)));
}

std::string start_time_of(const ProcessInfo& process) {
  const std::time_t time = system_clock::to_time_t(process.started);
  const bool is_recent = system_clock::now() - process.started < std::chrono::hours(24);
  std::tm fields{};
  std::array<char, 16> text{};
  return {text.data(), std::strftime(text.data(), text.size(), is_recent ? "%H:%M" : "%b%d",
                                     ::localtime_r(&time, &fields))};
}

std::string cpu_time_of(const ProcessInfo& process) {
  const auto seconds = process.cpu_time.count() / 1000;
  return fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

std::string user_name_of(const ProcessInfo& process) {
  return process.uid == 0 ? "root" : std::to_string(process.uid);
}

std::string command_line_of(const ProcessInfo& process) {
  return process.arguments.empty() ? "[" + process.name + "]" : join(process.arguments, " ");
}

/// The names and headings are those of ps(1).
struct ProcessColumn {
  std::string_view name;
  std::string_view heading;
  std::string (*text)(const ProcessInfo&);
};

constexpr auto process_columns = std::to_array<ProcessColumn>({
    {"user", "USER", user_name_of},
    {"uid", "UID", [](const ProcessInfo& one) { return std::to_string(one.uid); }},
    {"pid", "PID", [](const ProcessInfo& one) { return std::to_string(one.pid); }},
    {"ppid", "PPID", [](const ProcessInfo& one) { return std::to_string(one.parent_pid); }},
    {"c", "C", [](const ProcessInfo& one) { return fmt::format("{:.0f}", cpu_share_of(one)); }},
    {"pcpu", "%CPU",
     [](const ProcessInfo& one) { return fmt::format("{:.1f}", cpu_share_of(one)); }},
    {"pmem", "%MEM",
     [](const ProcessInfo& one) {
       static const auto memory = static_cast<double>(unwrap(describe_host()).memory);
       return fmt::format("{:.1f}", 100 * static_cast<double>(one.resident_bytes) / memory);
     }},
    {"vsz", "VSZ", [](const ProcessInfo& one) { return std::to_string(one.virtual_bytes >> 10); }},
    {"rss", "RSS", [](const ProcessInfo& one) { return std::to_string(one.resident_bytes >> 10); }},
    {"tty", "TTY",
     [](const ProcessInfo& one) { return one.terminal.empty() ? "?" : one.terminal; }},
    {"stat", "STAT", [](const ProcessInfo& one) { return std::string{one.state}; }},
    {"stime", "STIME", start_time_of},
    {"time", "TIME", cpu_time_of},
    {"comm", "COMMAND", [](const ProcessInfo& one) { return one.name; }},
    {"args", "COMMAND", command_line_of},
    {"command", "COMMAND", command_line_of},
    {"cmd", "CMD", command_line_of},
});

/// Returns what `ps -o` would take for the same columns. Every process is always listed.
std::string columns_for(std::span<const std::string> options) {
  std::vector<std::string> lists;
  bool for_users = false;
  for (auto option = options.begin(); option != options.end(); ++option) {
    const Cut parts = cut(*option, 'o');
    if (parts.before.find_first_not_of("-Aaefuwx") != std::string_view::npos ||
        (parts.after == "" && option + 1 == options.end())) {
      fail(ErrorCode::invalid_argument, "{} is not supported: use -ef, aux or -o COLUMN,...",
           quote(*option));
    }
    for_users = for_users || parts.before.find('u') != std::string_view::npos;
    if (parts.after) {
      lists.emplace_back(parts.after->empty() ? *++option : *parts.after);
    }
  }
  if (!lists.empty()) {
    return join(lists, ",");
  }
  return for_users ? "user,pid,pcpu,pmem,vsz,rss,tty,stat,stime=START,time,args"
                   : "user=UID,pid,ppid,c,stime,tty,time,cmd";
}

}  // namespace

std::vector<std::string> process_column_names() {
  std::vector<std::string> names;
  names.reserve(process_columns.size());
  for (const ProcessColumn& column : process_columns) {
    names.emplace_back(column.name);
  }
  return names;
}

std::vector<std::vector<std::string>> process_table(const Sandbox& sandbox,
                                                    std::span<const std::string> options) {
  const std::string wanted = columns_for(options);
  const std::vector<ProcessInfo> processes = unwrap(sandbox.processes());
  std::vector<std::vector<std::string>> rows(1 + processes.size());
  for (const std::string_view entry : split(wanted, ',')) {
    const Cut parts = cut(entry, '=');
    const auto* column = std::ranges::find(process_columns, parts.before, &ProcessColumn::name);
    if (column == process_columns.end()) {
      fail(ErrorCode::invalid_argument, "unknown column {}; there are {}", quote(parts.before),
           join(process_column_names(), ", "));
    }
    rows[0].emplace_back(parts.after.value_or(column->heading));
    for (std::size_t index = 0; index < processes.size(); ++index) {
      rows[index + 1].push_back(column->text(processes[index]));
    }
  }
  return rows;
}

}  // namespace hutch::view
