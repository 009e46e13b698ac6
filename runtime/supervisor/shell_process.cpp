#include "runtime/supervisor/shell_process.hpp"

#include <unistd.h>

#include <csignal>
#include <ctime>
#include <map>

#include "base/pidfd.hpp"
#include "runtime/container/proc_files.hpp"

namespace hutch::sandbox {
namespace {

using container::proc_field;
using container::read_proc_file;

/// The process has a pid in each namespace from ours down to its own. This is the one at `depth`.
pid_t pid_at_depth(BorrowedFd process, std::size_t depth) {
  const std::string status = read_proc_file(process, "status");
  const std::vector<std::string_view> pids = split(proc_field(status, "NSpid"), '\t');
  return depth < pids.size() ? parse_integer<pid_t>(pids[depth]).value_or(-1) : -1;
}

std::size_t namespace_depth(BorrowedFd process) {
  const std::string status = read_proc_file(process, "status");
  return split(proc_field(status, "NSpid"), '\t').size() - 1;
}

struct Lineage {
  pid_t parent = 0;
  ShellProcess::Moment birth;
  bool is_zombie = false;
};

std::optional<Lineage> read_lineage(pid_t pid, BorrowedFd process) {
  // The fields are counted from the end of the name, which may hold anything.
  constexpr std::size_t state = 1;
  constexpr std::size_t parent = 2;
  constexpr std::size_t start_time = 20;
  const std::string stat = read_proc_file(process, "stat");
  const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
  if (fields.size() <= start_time) {
    return std::nullopt;
  }
  return Lineage{parse_integer<pid_t>(fields[parent]).value_or(0),
                 {parse_integer<std::uint64_t>(fields[start_time]).value_or(0), pid},
                 fields[state] == "Z"};
}

}  // namespace

ShellProcess::Moment ShellProcess::Moment::now() {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  const std::uint64_t rate = ::sysconf(_SC_CLK_TCK);
  // Its last field is the pid that was given out last.
  const std::string load = read_proc_file(current_directory, "/proc/loadavg");
  return {time.tv_sec * rate + time.tv_nsec * rate / 1'000'000'000,
          parse_integer<pid_t>(split(trim(load), ' ').back()).value_or(0)};
}

ShellProcess::ShellProcess(const ShellHost& host, spec::Process process,
                           std::vector<std::string> programs, std::array<Fd, 3> stdio)
    : host_(host),
      process_(std::move(process)),
      programs_(std::move(programs)),
      stdio_(std::move(stdio)) {
  launch();
}

void ShellProcess::launch() {
  const auto note_start = [this](Fd /*terminal*/) {
    stdio_ = {};
    // One that has ended already may have been reaped, and its end is reported next.
    directory_ = Fd(
        ::open(fmt::format("/proc/{}", exec_->pid()).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    inner_pid_ = pid_at_depth(directory_, namespace_depth(directory_));
    has_started_ = true;
  };
  const container::Exec::Events events{
      .failed = [this](const Error& error) { error_ = error; },
      .started = note_start,
      .exited = [this](const ExitStatus& status) { status_ = status; }};
  spec::Process process = process_;
  process.args.insert(process.args.begin(), program());
  try {
    exec_.emplace(host_.loop, host_.reaper, host_.container, process,
                  container::Stdio{stdio_[0], stdio_[1], stdio_[2]}, std::nullopt, events);
  } catch (const Error& error) {
    error_ = error;
  }
}

void ShellProcess::advance() {
  if (error_ && error_->code() == ErrorCode::command_not_found && programs_.size() > 1 &&
      !is_ending_) {
    error_.reset();
    programs_.erase(programs_.begin());
    launch();
  }
}

void ShellProcess::end() {
  if (!std::exchange(is_ending_, true) && exec_) {
    exec_->expire();
  }
}

void ShellProcess::set_frozen(bool frozen) {
  if (exec_) {
    exec_->set_frozen(frozen);
  }
}

bool ShellProcess::is_doomed() const {
  const std::string status = read_proc_file(directory_, "status");
  const auto pending = parse_integer<std::uint64_t>(proc_field(status, "ShdPnd"), 16);
  return (pending.value_or(0) & 1U << (SIGKILL - 1)) != 0;
}

std::int64_t ShellProcess::count_oom_kills() const {
  return exec_->process_tree()->count_oom_kills();
}

bool ShellProcess::signal_member(pid_t inner_pid, int number) const {
  const std::size_t depth = namespace_depth(directory_);
  bool found = false;
  exec_->process_tree()->for_each_member([&](pid_t /*pid*/, BorrowedFd process) {
    if (!found && pid_at_depth(process, depth) == inner_pid) {
      found = send_signal(process, number);
    }
  });
  return found;
}

bool ShellProcess::kill_work(pid_t worker, Moment since, pid_t spared) const {
  const container::ProcessTree& tree = *exec_->process_tree();
  const std::size_t depth = namespace_depth(directory_);
  bool found_any = false;
  const auto kill = [&](BorrowedFd process, const Lineage& lineage) {
    send_signal(process, SIGKILL);
    found_any = found_any || !lineage.is_zombie;
  };

  // The worker dies first. If it saw its child die, it would go on with the command.
  std::map<pid_t, Lineage> others;
  tree.for_each_member([&](pid_t pid, BorrowedFd process) {
    const std::optional<Lineage> lineage = read_lineage(pid, process);
    if (lineage && pid_at_depth(process, depth) == worker) {
      kill(process, *lineage);
    } else if (lineage && pid != exec_->pid()) {
      others.emplace(pid, *lineage);
    }
  });

  // What an earlier command left in the background is spared, with its new children. An orphan's
  // origin is unknown, so its age decides.
  const auto has_earlier_origin = [&](Lineage lineage) {
    for (std::size_t steps = 0; lineage.birth > since; ++steps) {
      const auto parent = others.find(lineage.parent);
      if (parent == others.end() || steps > others.size()) {
        return false;
      }
      lineage = parent->second;
    }
    return true;
  };
  tree.for_each_member([&](pid_t pid, BorrowedFd process) {
    const std::optional<Lineage> lineage = read_lineage(pid, process);
    if (!lineage || has_earlier_origin(*lineage) || pid_at_depth(process, depth) == spared) {
      return;
    }
    // One that was born after the first pass may have a parent that it missed too.
    if (others.contains(pid)) {
      kill(process, *lineage);
    } else {
      found_any = true;
    }
  });
  return found_any;
}

}  // namespace hutch::sandbox
