#include "runtime/cli/attach.hpp"

#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <memory>
#include <thread>
#include <vector>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/result.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

// Our own streams are shared with other programs, so they stay blocking, and whatever may block has
// a thread to itself. Those threads end with the program.
namespace hutch::cli {
namespace {

using Buffer = std::array<char, 64 << 10>;

constexpr int exit_hung_up = 128 + SIGHUP;

/// A signal that we were told to ignore, as by nohup, is not meant for the command either.
bool is_ignored(int number) {
  struct sigaction action {};
  return ::sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool has_hung_up(BorrowedFd terminal) {
  return wait_for(terminal, 0, std::chrono::milliseconds(0));
}

/// The command, and the user's terminal. When that closes, the end of our input, a failed write and
/// SIGHUP come in any order, and each has to lead to the same result.
class Attachment {
 public:
  Attachment(Process command, const StreamDescriptors& streams, AttachFlags chosen)
      : process(std::move(command)),
        flags(std::move(chosen)),
        in(streams.in),
        out(streams.out),
        err(streams.err) {
    for (const BorrowedFd stream :
         {in ? standard_input : BorrowedFd(), standard_output, standard_error}) {
      if (::isatty(stream.get()) == 1) {
        terminals_.push_back(stream);
      }
    }
  }

  [[nodiscard]] bool lost_terminal() const {
    return std::ranges::any_of(terminals_, has_hung_up) ||
           (hung_up_ && controlling_terminal_ && has_hung_up(controlling_terminal_));
  }

  /// Sends the command SIGHUP, the first time.
  void hang_up() {
    if (!hung_up_.exchange(true) && !is_ignored(SIGHUP) && flags.proxies_signals) {
      unwrap(process.signal_group(SIGHUP));
    }
  }

  void forward_hangup() {
    hung_up_ = true;
    unwrap(process.signal_group(SIGHUP));
  }

  /// Leaves the command running, and ends our reading of its output.
  void detach() {
    detached_ = true;
    unwrap(process.detach());
    ::shutdown(out.get(), SHUT_RDWR);
    ::shutdown(err.get(), SHUT_RDWR);
  }
  [[nodiscard]] bool has_detached() const { return detached_; }

  const Process process;
  const AttachFlags flags;
  const Fd in;
  const Fd out;
  const Fd err;

 private:
  /// Those of our streams that the command uses, and that are terminals.
  std::vector<BorrowedFd> terminals_;
  Fd controlling_terminal_{::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  std::atomic<bool> hung_up_ = false;
  std::atomic<bool> detached_ = false;
};

using Command = std::shared_ptr<Attachment>;

sigset_t take_over_signals(bool proxies) {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH}) {
    if (!is_ignored(number) && (proxies || number == SIGWINCH)) {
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
      if (number == SIGWINCH) {
        (void)command->process.resize(terminal_size());  // It fails if there is no terminal.
      } else if (number == SIGHUP) {
        command->forward_hangup();
      } else if (number == SIGINT || number == SIGQUIT) {
        unwrap(command->process.signal_group(number));
      } else {
        unwrap(command->process.send_signal(number));
      }
    } catch (const std::exception&) {
      report(current_error());
    }
  }
}

/// The thread for signals. Most short commands need none, so it starts with the first signal, or
/// before we do something that may block.
class SignalThread {
 public:
  explicit SignalThread(Command command)
      : command_(std::move(command)),
        signals_(take_over_signals(command_->flags.proxies_signals)),
        pending_(check(::signalfd(-1, &signals_, SFD_CLOEXEC), "watch for signals")) {}

  void start() {
    if (pending_) {
      pending_.reset();
      std::thread(forward_signals, command_, signals_).detach();
    }
  }

  /// Waits until one of two descriptors is readable, or a signal has come.
  std::array<bool, 2> wait_for_either(int first, int second) {
    std::array<pollfd, 3> sources = {{{first, POLLIN}, {second, POLLIN}, {pending_.get(), POLLIN}}};
    wait_for_any(sources);
    if (sources[2].revents != 0) {
      start();
    }
    return {sources[0].revents != 0, sources[1].revents != 0};
  }

 private:
  Command command_;
  sigset_t signals_;
  Fd pending_;
};

void forward_input(const Command& command, DetachKeys keys) {
  try {
    Buffer buffer;
    while (const std::size_t count = read_some(standard_input, buffer)) {
      send_all(command->in, keys.filter({buffer.data(), count}));
      if (keys.were_typed()) {
        return command->detach();
      }
    }
  } catch (const Error& error) {
    if (!is_disconnection(error) && !command->lost_terminal()) {
      report(with_context("stdin", error));
    }
  }
  if (command->lost_terminal()) {
    command->hang_up();
  }
  ::shutdown(command->in.get(), SHUT_WR);
}

/// False at the end of the stream.
bool forward_chunk(const Command& command, BorrowedFd source, BorrowedFd sink,
                   SignalThread& signals) {
  Buffer buffer;
  const std::size_t count = read_some(source, buffer);
  if (count == 0) {
    return false;
  }
  signals.start();
  try {
    write_all(sink, {buffer.data(), count});
  } catch (const Error& error) {
    if (error.error_number() == EIO && command->lost_terminal()) {
      command->hang_up();
      return true;
    }
    // As in a pipeline of the host's, `... yes | head` ends.
    command->flags.is_guest ? command->detach() : unwrap(command->process.signal_group(SIGPIPE));
    if (error.error_number() != EPIPE) {
      throw with_context("the command's output", error);
    }
    ::shutdown(source.get(), SHUT_RDWR);
    return false;
  }
  return true;
}

void forward_output(const Command& command, SignalThread& signals) {
  std::array sources = {command->out.get(), command->err.get()};
  const std::array sinks = {standard_output, standard_error};
  while (sources[0] >= 0 || sources[1] >= 0) {
    const std::array is_ready = signals.wait_for_either(sources[0], sources[1]);
    for (std::size_t index = 0; index < sources.size(); ++index) {
      if (is_ready[index] &&
          !forward_chunk(command, BorrowedFd(sources[index]), sinks[index], signals)) {
        sources[index] = -1;
      }
    }
  }
}

ExitStatus run_attached(const Command& command, bool terminal) {
  SignalThread signals(command);
  std::optional<RawTerminal> raw;
  if (terminal && command->in && ::isatty(STDIN_FILENO) == 1) {
    raw.emplace();
  }
  if (command->in) {
    std::thread(forward_input, command, raw ? command->flags.detach_keys : DetachKeys()).detach();
  }
  forward_output(command, signals);
  signals.wait_for_either(command->process.exit_descriptor(), -1);
  // A command that has closed its output may still be detached from, which ends this wait.
  Result<ExitStatus> status = command->process.wait();
  return command->has_detached() ? ExitStatus{} : unwrap(std::move(status));
}

}  // namespace

void AttachFlags::declare_detach_keys(CommandLine& line) {
  const auto set = [this](const std::string& text) {
    detach_keys = in_context("--detach-keys", [&] { return DetachKeys(text); });
  };
  line.option("--detach-keys", "KEYS", set,
              "On a terminal, these leave the command running (default: ctrl-p,ctrl-q)");
}

void AttachFlags::declare_sig_proxy(CommandLine& line) {
  line.flag("--sig-proxy", proxies_signals, "With --sig-proxy=false, our signals end only us");
}

int join_command(const Process& process, bool terminal, const AttachFlags& flags) {
  const auto attachment =
      std::make_shared<Attachment>(process, unwrap(process.release_streams()), flags);
  const ExitStatus status = run_attached(attachment, terminal);
  if (attachment->lost_terminal()) {
    return exit_hung_up;
  }
  if (status.out_of_memory) {
    note("the command was killed because the sandbox ran out of memory; raise its limit with -m");
  } else if (status.timed_out) {
    note("the command timed out, and was killed");
  }
  return status.code;
}

AttachOptions guest_streams(bool with_input) {
  AttachOptions streams{.keeps_input_open = true};
  choose_streams(true, with_input, streams);
  return streams;
}

int join_as_guest(const Process& process, bool terminal, AttachFlags flags) {
  if (terminal && ::isatty(STDOUT_FILENO) == 1) {
    unwrap(process.resize(terminal_size()));
  }
  flags.is_guest = true;
  return join_command(process, terminal, flags);
}

int join_sandbox(const Sandbox& sandbox, bool with_input, AttachFlags flags) {
  const bool terminal = unwrap(sandbox.info()).terminal;
  return join_as_guest(unwrap(sandbox.attach_streams(guest_streams(with_input))), terminal,
                       std::move(flags));
}

int attach(CommandLine& line) {
  bool no_stdin = false;
  AttachFlags flags;
  line.flag("--no-stdin", no_stdin, "Do not give the command our stdin");
  flags.declare_detach_keys(line);
  flags.declare_sig_proxy(line);
  const Words ids = line.parse("ID", 1, 1);
  return join_sandbox(find_sandbox(line, ids.front()), !no_stdin, std::move(flags));
}

}  // namespace hutch::cli
