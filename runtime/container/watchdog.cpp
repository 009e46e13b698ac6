#include "runtime/container/watchdog.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/debug.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/pidfd.hpp"

namespace hutch::container {

Watchdog::Watchdog(Reaper& reaper, BorrowedFd first_process, BorrowedFd cgroup)
    : reaper_(reaper),
      first_process_(first_process),
      kill_file_(cgroup ? open_file(cgroup, "cgroup.kill", O_WRONLY) : Fd()) {
  const Fd supervisor = open_pidfd(::getpid());
  process_.emplace(fork_process({}, Channel(Fd(), "nobody"), [&] {
    // A signal to the supervisor's process group must not take both.
    ::setsid();
    ::prctl(PR_SET_NAME, "hutch-watchdog");
    set_debug_output({});
    close_all_except({supervisor, first_process_, kill_file_});
    wait_for(supervisor, POLLIN);
    kill_container();
  }));
  // The container must never run unwatched.
  reaper_.on_exit(process_->pid(), [this](int /*status*/) {
    process_->release();
    kill_container();
  });
}

Watchdog::~Watchdog() {
  kill_container();
  reaper_.forget(process_->pid());
}

void Watchdog::kill_container() const noexcept {
  send_signal(first_process_, SIGKILL);
  if (kill_file_) {
    [[maybe_unused]] const ssize_t written = ::write(kill_file_.get(), "1", 1);
  }
}

}  // namespace hutch::container
