#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "base/event_loop.hpp"
#include "base/fd.hpp"
#include "base/io.hpp"
#include "base/relay.hpp"
#include "runtime/container/command.hpp"
#include "runtime/sandbox/state/log.hpp"
#include "runtime/sandbox/state/protocol.hpp"

namespace hutch::sandbox {

/// Opening /dev/stdout opens the pipe anew, so this one's mode allows that to any user.
Pipe make_open_pipe();

/// Signals the end of input to the program that reads a terminal.
///
/// A terminal has no such state, only an EOF key that ends one read. That key is lost if the
/// terminal changes its mode before it is read, so this sends it whenever nothing is left to read.
/// It wakes up only when the terminal is used.
class EndOfInput {
 public:
  /// `master` must outlive this.
  EndOfInput(EventLoop& loop, BorrowedFd master);
  EndOfInput(const EndOfInput&) = delete;
  EndOfInput& operator=(const EndOfInput&) = delete;

 private:
  void on_terminal_activity();
  void send_eof_key();

  EventLoop& loop_;
  BorrowedFd master_;
  Fd slave_;
  /// An edge-triggered epoll instance for both ends.
  Fd activity_;
  /// In raw mode the key is an ordinary character, which a program may take for data.
  int raw_keys_left_ = 8;
  EventLoop::Watch watch_;
  EventLoop::Watch timer_;
};

/// The standard streams of one command. The command holds only pipes or a terminal of its own, and
/// never anything of its client's, so it can neither type into the client's terminal nor keep the
/// client waiting by way of a process that it leaves behind.
class Streams {
 public:
  struct Options {
    /// What the client that starts the command wants.
    protocol::StreamOptions wanted;
    bool terminal = false;
    /// Gives the command an input that never ends, if the client sends none.
    bool open_stdin = false;
    /// If these are set, the first gets a copy of all output, and the second hears of all input.
    std::function<void(Stream, std::string_view)> on_output;
    std::function<void()> on_input;
  };

  Streams(EventLoop& loop, const Options& options);

  /// The command's ends of the streams.
  [[nodiscard]] container::Stdio stdio() const;

  /// Call it once the command has started.
  void connect(Fd terminal);
  /// Adds a client, and returns its ends as `Started` carries them. When its input ends, so does
  /// the command's if `ends_input` is true by then.
  std::vector<Fd> attach(const protocol::StreamOptions& wanted,
                         const std::shared_ptr<const bool>& ends_input);
  /// Disconnects every client, and leaves the input open. What is on its way is lost.
  void drop_clients();
  void resize(TerminalSize size) const;
  /// Whether neither a client nor the command has closed the input.
  [[nodiscard]] bool takes_input() const;
  void end_input();
  /// Writes at most PIPE_BUF bytes to the input's pipe, unless that is full.
  void offer_input(std::string_view data) const;

  /// Call it when the command has ended. Its output is delivered, and later output is discarded.
  void finish();
  [[nodiscard]] bool delivered() const;
  /// Whether no process can write any more, and all output has been delivered.
  [[nodiscard]] bool closed() const;

 private:
  void relay_input(Fd source, const std::shared_ptr<const bool>& ends_input);
  void relay_output(std::optional<Relay>& relay, Stream stream, Fd source);

  EventLoop& loop_;
  Options options_;
  Pipe in_;
  Pipe out_;
  Pipe err_;
  Fd terminal_;
  std::optional<EndOfInput> end_of_input_;
  std::list<Relay> inputs_;
  std::optional<Relay> output_;
  std::optional<Relay> errors_;
};

}  // namespace hutch::sandbox
