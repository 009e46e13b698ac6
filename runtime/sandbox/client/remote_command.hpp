#pragma once

#include "base/channel.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/state/protocol.hpp"

namespace hutch::sandbox {

/// A client's view of a command that a supervisor runs. Destroying it leaves the command running,
/// unless the request set `ends_with_client`.
class RemoteCommand {
 public:
  RemoteCommand(Channel channel, Message started, const protocol::StreamOptions& streams);

  /// A socket for each stream that was requested. The others are empty.
  Fd in;
  Fd out;
  Fd err;
  pid_t pid;

  /// Becomes readable when the command has ended.
  [[nodiscard]] BorrowedFd ended() const { return channel_.fd(); }
  /// Blocks until the command ends, and can be interrupted. Any thread or forked child may call it,
  /// any number of times.
  [[nodiscard]] ExitStatus receive_status() const { return receive_exit().status; }
  /// The same, but it throws if the sandbox ended with the command and its files were not saved.
  [[nodiscard]] ExitStatus receive_synced_status() const;
  [[nodiscard]] protocol::Exited receive_exit() const;

  /// These do nothing once the command has ended.
  void signal(int number, bool to_group = false) const;
  void resize(TerminalSize size) const;
  /// Signals every process that the command started, even after its first has ended.
  void signal_all(int number) const;
  /// See `Process::detach`.
  void detach() const;

 private:
  Channel channel_;
};

protocol::StreamOptions stream_options(Input in, Output out, Output err);
protocol::StreamOptions stream_options(const AttachOptions& attach);

/// Throws if no sandbox could run it.
void check_exec(const protocol::Exec& request);
/// These two return when the command has started.
RemoteCommand exec(const Handle& sandbox, const protocol::Exec& request);
RemoteCommand start_prepared(const Handle& sandbox, const protocol::StartPrepared& request);

/// See `Sandbox::check_output`.
std::string check_output(const Handle& sandbox, const std::vector<std::string>& argv,
                         const CheckOutputOptions& options);

/// Validates the names, and returns a NAME=VALUE entry for each variable.
std::vector<std::string> to_checked_entries(const Variables& variables);

}  // namespace hutch::sandbox
