#include "runtime/container/family.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::container {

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
  bool found_any = false;
  for (const std::string& name : list_directory(processes)) {
    if (!parse_integer<pid_t>(name)) {
      continue;
    }
    // The directory stands for this process alone, even if its pid is reused.
    const Fd process(::openat(processes.get(), name.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (struct stat status{}; process && ::fstatat(process.get(), "ns/cgroup", &status, 0) == 0 &&
                              status.st_ino == ours) {
      ::syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0);
      found_any = true;
    }
  }
  return found_any;
}

}  // namespace hutch::container
