#include "runtime/supervisor/end_of_input.hpp"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/io.hpp"

namespace hutch::sandbox {
namespace {

using namespace std::chrono_literals;

/// A shell that has read a line leaves raw mode to run it. A key that came sooner would reach that
/// command as data.
constexpr auto time_to_change_mode = 20ms;

}  // namespace

EndOfInput::EndOfInput(EventLoop& loop, BorrowedFd master)
    : loop_(loop),
      master_(master),
      slave_(::ioctl(master.get(), TIOCGPTPEER, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)),
      uses_(::epoll_create1(EPOLL_CLOEXEC)) {
  // A read wakes those who wait to write to the master, and a change of mode those at the slave.
  const auto watch_end = [this](BorrowedFd end) {
    epoll_event event{.events = EPOLLOUT | EPOLLET};
    return ::epoll_ctl(uses_.get(), EPOLL_CTL_ADD, end.get(), &event) == 0;
  };
  if (watch_end(master_) && watch_end(slave_)) {
    watch_ = loop_.when_readable(uses_, [this] { notice_use(); });
  } else {
    type_key();  // The command has made its terminal exclusive.
  }
}

void EndOfInput::notice_use() {
  std::array<epoll_event, 2> events;
  ::epoll_wait(uses_.get(), events.data(), events.size(), 0);
  if (!timer_ && !wait_for(slave_, POLLIN, 0ms)) {
    timer_ = loop_.after(time_to_change_mode, [this] {
      timer_.reset();
      type_key();
    });
  }
}

void EndOfInput::type_key() {
  termios settings{};
  if (::tcgetattr(master_.get(), &settings) < 0 || settings.c_cc[VEOF] == _POSIX_VDISABLE) {
    return;
  }
  if ((settings.c_lflag & ICANON) == 0) {
    if (raw_keys_left_ == 0) {
      return;
    }
    --raw_keys_left_;
  }
  [[maybe_unused]] const ssize_t written = ::write(master_.get(), &settings.c_cc[VEOF], 1);
}

}  // namespace hutch::sandbox
