#include "runtime/cli/attach.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>
#include <thread>

#include "base/error.hpp"
#include "runtime/cli/output.hpp"

// Our own streams are shared with other programs, so they stay blocking, and whatever may block has
// a thread to itself. Those threads end with the program.
namespace hutch::cli {
namespace {

using Command = std::shared_ptr<const sandbox::RemoteCommand>;
using Buffer = std::array<char, 64 << 10>;

sigset_t take_over_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH}) {
    // One that we were told to ignore, as by nohup, is not meant for the command either.
    if (struct sigaction action{};
        ::sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
      ::sigaddset(&signals, number);
    }
  }
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  (void)std::signal(SIGPIPE, SIG_IGN);
  return signals;
}

void forward_signals(const Command& command, sigset_t signals) {
  for (int number = 0; ::sigwait(&signals, &number) == 0;) {
    try {
      const bool from_terminal = number == SIGINT || number == SIGQUIT || number == SIGHUP;
      number == SIGWINCH ? command->resize(terminal_size())
                         : command->signal(number, from_terminal);
    } catch (const std::exception&) {
      report(current_error());
    }
  }
}

void forward_input(const Command& command) {
  try {
    Buffer buffer;
    while (const std::size_t count = read_some(standard_input, buffer)) {
      send_all(command->in, {buffer.data(), count});
    }
  } catch (const Error& error) {
    if (!is_disconnection(error)) {
      report(with_context("stdin", error));
    }
  }
  ::shutdown(command->in.get(), SHUT_WR);
}

/// False at the end of the stream.
bool forward_chunk(const Command& command, BorrowedFd source, BorrowedFd sink) {
  Buffer buffer;
  const std::size_t count = read_some(source, buffer);
  try {
    write_all(sink, {buffer.data(), count});
  } catch (const Error& error) {
    // As in a pipeline of the host's, `... yes | head` ends.
    command->signal(SIGPIPE, true);
    if (error.error_number() != EPIPE) {
      throw with_context("the command's output", error);
    }
    ::shutdown(source.get(), SHUT_RDWR);
    return false;
  }
  return count > 0;
}

void forward_output(const Command& command) {
  std::array<pollfd, 2> sources = {{{command->out.get(), POLLIN}, {command->err.get(), POLLIN}}};
  const std::array sinks = {standard_output, standard_error};
  while (sources[0].fd >= 0 || sources[1].fd >= 0) {
    wait_for_any(sources);
    for (std::size_t index = 0; index < sources.size(); ++index) {
      pollfd& source = sources[index];
      if (source.revents != 0 && !forward_chunk(command, BorrowedFd(source.fd), sinks[index])) {
        source.fd = -1;
      }
    }
  }
}

ExitStatus run_attached(const Command& command, bool terminal) {
  std::thread(forward_signals, command, take_over_signals()).detach();
  std::optional<RawTerminal> raw;
  if (terminal && command->in && ::isatty(STDIN_FILENO) == 1) {
    raw.emplace();
  }
  if (command->in) {
    std::thread(forward_input, command).detach();
  }
  forward_output(command);
  return command->receive_status();
}

}  // namespace

int attach(sandbox::RemoteCommand command, bool terminal) {
  const ExitStatus status =
      run_attached(std::make_shared<sandbox::RemoteCommand>(std::move(command)), terminal);
  if (status.out_of_memory) {
    note("the command was killed because the sandbox ran out of memory; raise its limit with -m");
  } else if (status.timed_out) {
    note("the command timed out, and was killed");
  }
  return status.code;
}

}  // namespace hutch::cli
