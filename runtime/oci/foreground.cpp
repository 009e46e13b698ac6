#include "runtime/oci/foreground.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/pidfd.hpp"
#include "base/terminal.hpp"
#include "runtime/container/dev.hpp"

namespace hutch::oci {
namespace {

/// Our own streams are shared with other programs, so they stay blocking. The master is not.
class TerminalRelay {
 public:
  explicit TerminalRelay(BorrowedFd master) : master_(master), reads_input_(master) {}

  [[nodiscard]] pollfd input_request() const {
    return {reads_input_ && typed_.empty() ? STDIN_FILENO : -1, POLLIN};
  }
  [[nodiscard]] pollfd master_request() const {
    return {master_.get(), static_cast<short>(typed_.empty() ? POLLIN : POLLIN | POLLOUT)};
  }

  void read_input() {
    constexpr char end_of_file = 4;
    const ssize_t count = ::read(STDIN_FILENO, buffer_.data(), buffer_.size());
    reads_input_ = count > 0;
    typed_ = reads_input_ ? std::string(buffer_.data(), count) : std::string(1, end_of_file);
  }

  /// Returns false if the process had no output.
  bool serve_master() {
    if (const ssize_t count = ::write(master_.get(), typed_.data(), typed_.size()); count > 0) {
      typed_.erase(0, count);
    }
    const ssize_t count = ::read(master_.get(), buffer_.data(), buffer_.size());
    if (count > 0) {
      write_all(standard_output, {buffer_.data(), static_cast<std::size_t>(count)});
    } else if (count == 0 || errno != EAGAIN) {
      master_ = {};
    }
    return count > 0;
  }

  /// The loop is bounded, because a process that was left behind may keep writing.
  void drain() {
    for (int chunks_left = 256; master_ && chunks_left > 0 && serve_master(); --chunks_left) {
    }
  }

 private:
  BorrowedFd master_;
  bool reads_input_;
  std::string typed_;
  std::array<char, 4096> buffer_{};
};

void pass_on_signal(BorrowedFd signals, BorrowedFd process, BorrowedFd terminal) {
  signalfd_siginfo caught{};
  check(::read(signals.get(), &caught, sizeof caught), "receive a signal");
  if (caught.ssi_signo == SIGWINCH && terminal) {
    container::resize_terminal(terminal, terminal_size());
  } else {
    send_signal(process, static_cast<int>(caught.ssi_signo));
  }
}

}  // namespace

Fd take_over_signals() {
  sigset_t signals;
  ::sigfillset(&signals);
  // These signals concern hutch-oci itself.
  for (const int own : {SIGCHLD, SIGTTIN, SIGTTOU}) {
    ::sigdelset(&signals, own);
  }
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Fd(check(::signalfd(-1, &signals, SFD_CLOEXEC), "take over signals"));
}

void relay_until_end(pid_t child, BorrowedFd signals, BorrowedFd terminal) {
  const Fd process = open_pidfd(child);
  std::optional<RawTerminal> raw;
  if (terminal && ::isatty(STDIN_FILENO) == 1) {
    raw.emplace();
  }
  TerminalRelay relay(terminal);
  while (true) {
    std::array<pollfd, 4> requests = {{{process.get(), POLLIN},
                                       {signals.get(), POLLIN},
                                       relay.input_request(),
                                       relay.master_request()}};
    wait_for_any(requests);
    if (requests[0].revents != 0) {
      return relay.drain();
    }
    if (requests[1].revents != 0) {
      pass_on_signal(signals, process, terminal);
    }
    if (requests[2].revents != 0) {
      relay.read_input();
    }
    if (requests[3].revents != 0) {
      relay.serve_master();
    }
  }
}

}  // namespace hutch::oci
