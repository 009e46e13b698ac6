#pragma once

#include <chrono>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "base/spawn.hpp"

namespace hutch::test {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

/// How long anything may take before it counts as hung, even on a busy or emulated machine.
inline constexpr std::chrono::seconds test_timeout{120};

struct RunOptions {
  std::string input;
  /// NAME=VALUE, added to our environment.
  Words environment;
  std::chrono::seconds deadline = test_timeout;
  /// Passed on as descriptors 3 and up.
  std::vector<BorrowedFd> further_fds;
};

struct Outcome {
  std::string command;
  /// The exit code, or minus the signal that killed the program.
  int status = 0;
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

/// As `Outcome::status`.
int wait_for_status(Child& child);

/// A running program with pipes for its streams, killed with its owner. A wait that passes the
/// deadline throws, and shows the output so far.
class Subprocess {
 public:
  explicit Subprocess(const Words& argv, const RunOptions& options = {});

  [[nodiscard]] pid_t pid() const { return child_.pid(); }
  /// Queues input, which is sent during the next wait.
  void send(std::string_view input);
  void signal(int number) const;

  /// Waits until stdout contains `text`, and returns all of it so far.
  const std::string& await_output(std::string_view text);
  /// Closes the input once it is sent, and waits for the program and for the end of its output.
  Outcome finish();

 private:
  Child start(const Words& argv, const RunOptions& options);
  /// Waits for one event, and handles it.
  void step();

  std::chrono::steady_clock::time_point deadline_;
  Outcome outcome_;
  std::string input_;
  std::size_t input_sent_ = 0;
  Fd in_;
  Fd out_;
  Fd err_;
  Child child_;
  /// Open until the program has ended.
  Fd pidfd_;
};

Outcome run(const Words& argv, const RunOptions& options = {});
/// For steps that only prepare a test: throws unless the status is 0, and returns stdout without
/// the space around it.
std::string must_run(const Words& argv, const RunOptions& options = {});

/// Asks until `condition` holds. Returns false after `test_timeout`.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);

}  // namespace hutch::test
