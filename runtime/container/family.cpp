#include "runtime/container/family.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/pidfd.hpp"
#include "base/text.hpp"

namespace hutch::container {
namespace {

bool is_in_namespace(BorrowedFd process, ino_t wanted) {
  struct stat status {};
  if (::fstatat(process.get(), "ns/cgroup", &status, 0) == 0 || errno != ENOENT) {
    return status.st_ino == wanted;
  }
  // Its first thread has ended, and others may live on.
  try {
    const Fd threads = open_directory(process, "task");
    return std::ranges::any_of(list_directory(threads), [&](const std::string& thread) {
      return ::fstatat(threads.get(), (thread + "/ns/cgroup").c_str(), &status, 0) == 0 &&
             status.st_ino == wanted;
    });
  } catch (const Error&) {
    return false;
  }
}

bool kill_if_in_namespace(BorrowedFd processes, const std::string& pid, ino_t wanted) {
  // The directory stands for this process alone, even if its pid is reused.
  const Fd process(::openat(processes.get(), pid.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!process || !is_in_namespace(process, wanted)) {
    return false;
  }
  send_signal(process, SIGKILL);
  return true;
}

}  // namespace

void Family::found(pid_t first_member) {
  if (!leaf_) {
    namespace_ =
        open_file(current_directory, fmt::format("/proc/{}/ns/cgroup", first_member), O_RDONLY);
  }
}

void Family::kill() {
  if (leaf_) {
    leaf_->kill();
  } else if (namespace_) {
    kill_by_namespace();
  }
}

bool Family::ended() {
  return leaf_ ? !leaf_->populated() : !kill_by_namespace();
}

EventLoop::Watch Family::watch(EventLoop& loop, EventLoop::Callback callback) const {
  return leaf_ ? loop.when_changed(leaf_->events(), std::move(callback))
               : loop.after(std::chrono::milliseconds(2), std::move(callback));
}

bool Family::kill_by_namespace() const {
  const ino_t ours = status_of(namespace_).st_ino;
  const Fd processes = open_directory(current_directory, "/proc");
  std::set<std::string> seen;
  bool found_any = false;
  // A member may fork and exit before we look at it, so go on until a listing has nothing new.
  for (std::size_t known = 1, rounds_left = 64; known != seen.size() && rounds_left > 0;
       --rounds_left) {
    known = seen.size();
    std::vector<std::string> names = list_directory(processes);
    std::ranges::reverse(names);  // The newest are the likeliest to slip away.
    for (const std::string& name : names) {
      if (parse_integer<pid_t>(name) && seen.insert(name).second) {
        found_any = kill_if_in_namespace(processes, name, ours) || found_any;
      }
    }
  }
  return found_any;
}

}  // namespace hutch::container
