#pragma once

#include <chrono>
#include <csignal>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/export.hpp"
#include "hutch/result.hpp"

namespace hutch {

struct TerminalSize {
  std::uint16_t rows = 24;
  std::uint16_t columns = 80;
};

/// Where a command's input comes from.
enum class Input { null, pipe };
/// Where a command's output goes. `merge` sends stderr wherever stdout goes.
enum class Output { null, pipe, merge };

struct ExecOptions {
  /// Added to the sandbox's environment.
  std::map<std::string, std::string> env{};
  /// Empty means the sandbox's working directory.
  std::string cwd{};
  /// As for `-u`. Empty means the sandbox's user.
  std::string user{};
  Input in = Input::null;
  Output out = Output::pipe;
  Output err = Output::merge;
  /// Runs the command on a terminal of this size. All its output then arrives as stdout.
  std::optional<TerminalSize> tty{};
  /// After this long the command is killed, with every process that it started. Time that the
  /// sandbox spends frozen does not count.
  std::optional<std::chrono::milliseconds> timeout{};
  /// Unless it is empty, the command can read this from descriptor 3. It suits a script that is too
  /// long for an argument.
  std::string extra_input{};
  /// Kills the command, with all that it started, when the last copy of its `Process` is dropped or
  /// this program ends.
  bool kill_on_drop = false;
  /// As in `RunOptions`. It cannot be combined with `extra_input`, and a prepared command has none.
  bool shell = false;
};

/// Which streams of a sandbox's own command the caller wants. Its output goes to the log as well.
struct AttachOptions {
  Input in = Input::null;
  Output out = Output::pipe;
  Output err = Output::merge;
  /// Used if the config asks for a terminal.
  TerminalSize terminal_size{};
  /// Saves a fork by leaving the sandbox's supervisor a child of this program, which nothing reaps.
  /// Set it only in a program that is about to exit, or that exits when the sandbox does.
  bool exits_first = false;
  /// The end of the caller's input is not passed on, so that others can attach later.
  bool keeps_input_open = false;
};

/// For `Sandbox::check_output`.
struct CheckOutputOptions {
  std::string_view input{};
  std::chrono::milliseconds timeout = std::chrono::minutes(1);
  /// More output than this is an error.
  std::size_t limit = 16 << 20;
  /// The exit code by which the command says that its arguments are wrong.
  std::optional<int> usage_error{};
  /// If the call fails or is interrupted, the command is sent this signal and is not killed.
  std::optional<int> stop_signal{};
};

/// What `Sandbox::wait_until_idle` waits for.
struct IdleCondition {
  /// The `Process::pid` of each command that must have ended, or have nothing to do.
  std::vector<int> pids{};
  /// A file or directory in the sandbox that they must have finished writing, if any.
  std::string path{};
  /// Gives a command that has just started a moment to create `path`.
  bool expects_path = false;
};

struct ExitStatus {
  /// As a shell reports it: the command's own code, 128 + `signal`, or 124 after a timeout.
  int code = 0;
  /// The signal that ended the command, or 0 if it exited.
  int signal = 0;
  bool timed_out = false;
  /// The kernel killed its first process to keep the sandbox within its memory limit.
  bool out_of_memory = false;

  bool operator==(const ExitStatus&) const = default;
};

/// For `Sandbox::start_exec`.
struct StartExecOptions {
  /// Runs the command with no streams, whichever it was prepared with.
  bool detached = false;
  /// Replaces the size of its terminal, if it has one.
  std::optional<TerminalSize> terminal_size{};
};

/// A command from `Sandbox::prepare_exec`.
struct ExecInfo {
  std::vector<std::string> argv;
  ExecOptions options;
  bool running = false;
  /// As `Process::pid`. It is 0 until the command has started.
  int pid = 0;
  /// Set once it has ended, or has failed to start.
  std::optional<ExitStatus> exit;
};

struct Completed {
  ExitStatus status;
  std::string out;
  std::string err;
};

/// Stream sockets, which their receiver must close. One that is not a `pipe` is -1.
struct StreamDescriptors {
  int in = -1;
  int out = -1;
  int err = -1;
};

/// A command in a sandbox. Copies refer to the same command, and every method is thread-safe.
/// Dropping the last copy closes the command's input, and by default leaves it running.
class HUTCH_EXPORT Process {
 public:
  /// Of the command's first process, as the host numbers it. 0 for a sandbox's own command.
  [[nodiscard]] int pid() const noexcept;

  /// Blocks until all of `data` is on its way to the command. Needs `Input::pipe`.
  Result<void> write(std::string_view data) const;
  /// Gives the command end of file.
  Result<void> close_input() const;
  /// Block until there is output, and return it. An empty string means the end.
  Result<std::string> read_out() const;
  Result<std::string> read_err() const;

  /// Blocks until the command ends. As with any pipe, one whose output nobody reads may never end.
  Result<ExitStatus> wait() const;
  /// Returns `std::nullopt` if the command is still running after `timeout`.
  Result<std::optional<ExitStatus>> wait_for(std::chrono::milliseconds timeout) const;
  /// Sends `input`, closes the input, collects all output and waits.
  Result<Completed> communicate(std::string_view input = {}) const;

  /// SIGKILL and SIGTERM reach every process that the command started, even after its first has
  /// ended. Any other signal is sent as by `send_signal`.
  Result<void> kill(int signal = SIGKILL) const;
  /// Signals the command's first process. Does nothing once that has ended.
  Result<void> send_signal(int signal) const;
  /// Signals its process group, as a terminal does for Ctrl-C.
  Result<void> signal_group(int signal) const;
  /// Needs `ExecOptions::tty`.
  Result<void> resize(TerminalSize size) const;

  /// Leaves the command running with its input open. It can no longer be signalled or waited for.
  Result<void> detach() const;

  /// For an event loop: becomes readable when `wait` would not block. It stays this object's.
  [[nodiscard]] int exit_descriptor() const noexcept;
  /// For an event loop: hands the streams over. From then on, this object has none.
  Result<StreamDescriptors> release_streams() const;

 private:
  friend struct Core;
  struct Impl;
  explicit Process(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

/// Takes "TERM", "SIGTERM", "RTMIN+3" or a number, in either case.
HUTCH_EXPORT Result<int> signal_number(std::string_view name);

/// Starts a child process that copies from the descriptor `source` to `sink` until either ends,
/// even if this program ends first. It joins a command's stream to a file. Returns its pid, which
/// the caller must reap. Its exit code is 0, or else the errno with which the copy failed.
HUTCH_EXPORT Result<int> spawn_relay(int source, int sink);

}  // namespace hutch
