#include "runtime/container/reaper.hpp"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"

namespace hutch::container {

Reaper::Reaper(EventLoop& loop) {
  sigset_t child;
  ::sigemptyset(&child);
  ::sigaddset(&child, SIGCHLD);
  ::sigprocmask(SIG_BLOCK, &child, nullptr);
  signals_ = Fd(check(::signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK), "watch for children"));
  watch_ = loop.when_readable(signals_, [this] { reap(); });
}

void Reaper::reap() {
  signalfd_siginfo pending{};
  if (::read(signals_.get(), &pending, sizeof pending) < 0) {
    return;
  }
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    if (const auto entry = callbacks_.extract(pid)) {
      entry.mapped()(status);
    }
  }
}

}  // namespace hutch::container
