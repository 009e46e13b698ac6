#pragma once

#include <optional>
#include <vector>

#include "base/event_loop.hpp"
#include "base/io.hpp"
#include "base/relay.hpp"
#include "runtime/container/command.hpp"
#include "runtime/sandbox/state/log.hpp"
#include "runtime/sandbox/state/protocol.hpp"
#include "runtime/supervisor/end_of_input.hpp"

namespace hutch::sandbox {

/// The standard streams of one command. The command holds only pipes or a terminal of its own, and
/// never anything of its client's, so it can neither type into the client's terminal nor keep the
/// client waiting by way of a process that it leaves behind.
class Streams {
 public:
  struct Options {
    protocol::StreamOptions wiring;
    bool terminal = false;
    /// Gives the command an input that never ends, if the client sends none.
    bool open_stdin = false;
    /// Gets all output too.
    LogWriter* log = nullptr;
  };

  Streams(EventLoop& loop, const Options& options);

  /// For the command.
  [[nodiscard]] container::Stdio stdio() const;

  /// Call it once the command has started. Returns the client's ends, as `Started` carries them.
  std::vector<Fd> connect(Fd terminal);
  void resize(TerminalSize size) const;

  /// The command has ended: delivers what it wrote, and discards what others write later.
  void finish();
  [[nodiscard]] bool delivered() const;
  /// No process can write any more, and all has been delivered.
  [[nodiscard]] bool closed() const;

 private:
  void relay_input(Fd sink, std::vector<Fd>& client_ends);
  void relay_output(std::optional<Relay>& relay, Stream stream, Fd source, bool wanted,
                    std::vector<Fd>& client_ends);

  EventLoop& loop_;
  Options options_;
  Pipe in_;
  Pipe out_;
  Pipe err_;
  Fd terminal_;
  std::optional<EndOfInput> end_of_input_;
  std::optional<Relay> input_;
  std::optional<Relay> output_;
  std::optional<Relay> errors_;
};

}  // namespace hutch::sandbox
