#include "runtime/container/activity.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/root.hpp"
#include "base/text.hpp"
#include "runtime/container/proc_files.hpp"

namespace hutch::container {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

/// A script may sleep for less than this between two writes, and still count as writing.
constexpr nanoseconds longest_pause = 3s;
/// A command that is younger than this, and sleeps for less, counts as still starting.
constexpr nanoseconds longest_startup_sleep = 500ms;
constexpr nanoseconds forever = nanoseconds::max();

nanoseconds read_clock(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return to_duration(now);
}

/// The system call that a thread is blocked in.
struct Call {
  long number = -1;
  std::vector<std::uint64_t> arguments;
};

Call call_of(BorrowedFd thread) {
  const std::string line = read_proc_file(thread, "syscall");
  const std::vector<std::string_view> words = split(trim(line), ' ');
  Call call{parse_integer<long>(words.front()).value_or(-1)};
  for (const std::string_view word : std::span(words).subspan(1)) {
    call.arguments.push_back(
        parse_integer<std::uint64_t>(cut(word, 'x').after.value_or(""), 16).value_or(0));
  }
  return call;
}

/// `fraction` is the unit of the second field, which a timeval has in microseconds.
nanoseconds read_time(BorrowedFd thread, std::uint64_t address, nanoseconds fraction = 1ns) {
  const Fd memory(::openat(thread.get(), "mem", O_RDONLY | O_CLOEXEC));
  timespec time{};
  if (::pread(memory.get(), &time, sizeof time, static_cast<off_t>(address)) != sizeof time) {
    return forever;
  }
  // The container chose these values, so they must not overflow a duration.
  constexpr std::time_t a_century = 100LL * 365 * 24 * 3600;
  time.tv_sec = std::clamp<std::time_t>(time.tv_sec, 0, a_century);
  time.tv_nsec = time.tv_nsec % std::nano::den * fraction.count() % std::nano::den;
  return to_duration(time);
}

/// How long a thread has asked to sleep.
nanoseconds sleep_of(BorrowedFd thread, const Call& call) {
  if (call.number != SYS_clock_nanosleep) {
    return call.number == SYS_nanosleep ? read_time(thread, call.arguments.at(0)) : forever;
  }
  const bool absolute = (call.arguments.at(1) & TIMER_ABSTIME) != 0;
  const nanoseconds start = absolute ? read_clock(static_cast<clockid_t>(call.arguments[0])) : 0ns;
  return read_time(thread, call.arguments.at(2)) - start;
}

/// The timeout of a wait for descriptors, which is how shells and event loops pause.
nanoseconds timeout_of(BorrowedFd thread, const Call& call) {
  const auto in_milliseconds = [&](std::size_t index) -> nanoseconds {
    const auto count = static_cast<int>(call.arguments.at(index));
    return count < 0 ? forever : std::chrono::milliseconds(count);
  };
  switch (call.number) {
#ifdef SYS_poll
    case SYS_poll:
      return in_milliseconds(2);
    case SYS_select:
      return read_time(thread, call.arguments.at(4), 1us);
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
      return in_milliseconds(3);
    case SYS_ppoll:
      return read_time(thread, call.arguments.at(2));
    case SYS_pselect6:
      return read_time(thread, call.arguments.at(4));
    default:
      return forever;
  }
}

bool has_open_for_writing(BorrowedFd process, const std::string& path) {
  const Fd descriptors = open_directory(process, "fd");
  const std::string below = path == "/" ? path : path + "/";
  return std::ranges::any_of(list_directory(descriptors), [&](const std::string& name) {
    // The mode of the link itself tells how the file was opened.
    const auto link = try_status_of(descriptors, name);
    if (!link || (link->st_mode & S_IWUSR) == 0) {
      return false;
    }
    struct stat file {};
    return (read_link(descriptors, name) + "/").starts_with(below) &&
           ::fstatat(descriptors.get(), name.c_str(), &file, 0) == 0 && S_ISREG(file.st_mode) &&
           file.st_nlink > 0;
  });
}

/// The state of all of a command's threads at one time.
struct Sample {
  /// Each thread, with the number of times that it has been scheduled.
  std::vector<std::string> threads;
  bool running = false;
  nanoseconds shortest_sleep = forever;
  nanoseconds shortest_timeout = forever;
  bool has_written = false;
  bool has_file_open = false;

  void add_thread(BorrowedFd thread) {
    const std::string status = read_proc_file(thread, "status");
    const std::string_view state = proc_field(status, "State");
    const Call call = call_of(thread);
    threads.push_back(fmt::format("{} {} {} {}", proc_field(status, "Pid"), state,
                                  proc_field(status, "voluntary_ctxt_switches"),
                                  proc_field(status, "nonvoluntary_ctxt_switches")));
    // A thread that is blocked in a write is waiting for room in a pipe, and has more to do.
    running = running || state.starts_with('R') || state.starts_with('D') ||
              call.number == SYS_write || call.number == SYS_writev;
    shortest_sleep = std::min(shortest_sleep, sleep_of(thread, call));
    shortest_timeout = std::min(shortest_timeout, timeout_of(thread, call));
  }

  void add_process(BorrowedFd process, const WatchedFile& file) {
    const Fd directory = open_directory(process, "task");
    for (const std::string& name : list_directory(directory)) {
      add_thread(open_directory(directory, name));
    }
    has_written = has_written || proc_field(read_proc_file(process, "io"), "wchar") != "0";
    has_file_open =
        has_file_open || (!file.path.empty() && has_open_for_writing(process, file.path));
  }
};

Sample take_sample(const ProcessTree& process_tree, const WatchedFile& file) {
  Sample sample;
  process_tree.for_each_member([&](pid_t pid, BorrowedFd process) {
    try {
      sample.add_process(process, file);
    } catch (const Error& error) {
      // A thread ended while we read its files, which counts as activity. EACCES only means that
      // the process does not let us look.
      sample.running = sample.running || error.error_number() != EACCES;
      sample.threads.push_back(std::to_string(pid));
    }
  });
  return sample;
}

}  // namespace

WatchedFile watch_file(pid_t init, const std::string& path, bool expected) {
  if (path.empty()) {
    return {.is_tree = true};
  }
  try {
    const Fd file = Root::at(fmt::format("/proc/{}/root", init)).try_open(path, O_PATH);
    if (!file) {
      return {.awaited = expected};
    }
    const struct stat status = status_of(file);
    WatchedFile watched{.path = read_link(current_directory, proc_path(file)),
                        .is_tree = expected && S_ISDIR(status.st_mode)};
    if (expected && S_ISREG(status.st_mode)) {
      watched.age = read_clock(CLOCK_REALTIME) - to_duration(status.st_ctim);
    }
    return watched;
  } catch (const Error&) {
    return {};  // The copy that follows says what is wrong with the path.
  }
}

Activity activity_of(const ProcessTree& process_tree, const WatchedFile& file) {
  const Sample first = take_sample(process_tree, file);
  if (first.threads.empty() && !first.running) {
    return Activity::ended;
  }
  // A server's event loop has timeouts too, so those count only just after the file has changed.
  const bool is_between_writes =
      file.is_tree ? first.shortest_sleep < longest_pause && process_tree.age() < longest_pause
                   : std::min(first.shortest_sleep, first.shortest_timeout) < longest_pause &&
                         file.age < longest_pause;
  if (first.has_file_open || (first.has_written && is_between_writes)) {
    return Activity::writing;
  }
  if (first.running || (file.awaited && process_tree.age() < longest_pause) ||
      (first.shortest_sleep < longest_startup_sleep &&
       process_tree.age() < longest_startup_sleep)) {
    return Activity::working;
  }
  // Threads wake each other, so one sample can find each of them asleep although they never all
  // were at once. If none has been scheduled by the second sample, they really all were.
  const Sample second = take_sample(process_tree, {});
  return second.running || second.threads != first.threads ? Activity::working : Activity::idle;
}

}  // namespace hutch::container
