#pragma once

#include "base/terminal.hpp"
#include "hutch/sandbox.hpp"
#include "runtime/cli/command_line.hpp"
#include "runtime/cli/detach_keys.hpp"

namespace hutch::cli {

/// Sets `in`, `out` and `err` of the options with which a command is started.
void choose_streams(bool attached, bool with_input, auto& options) {
  options.in = attached && with_input ? Input::pipe : Input::null;
  options.out = options.err = attached ? Output::pipe : Output::null;
}

/// How we are joined to a command.
struct AttachFlags {
  /// They count only if both the command and our stdin have a terminal.
  DetachKeys detach_keys{"ctrl-p,ctrl-q"};
  bool proxies_signals = true;
  /// We did not start the command, so the end of our output is no reason to end it.
  bool is_guest = false;

  void declare_detach_keys(CommandLine& line);
  void declare_sig_proxy(CommandLine& line);
};

/// Joins a command to our streams and signals until it ends, and returns our exit status, which is
/// 0 if the user detaches. `terminal` says whether the command has one. If ours closes, the command
/// gets SIGHUP, and the status is 129 however it ends.
int join_command(const Process& process, bool terminal, const AttachFlags& flags);

/// The streams to ask for of a command that we did not start.
AttachOptions guest_streams(bool with_input);
/// As `join_command`, for such a command. Its terminal takes the size of ours.
int join_as_guest(const Process& process, bool terminal, AttachFlags flags);
/// The same for the command of a sandbox that is running already.
int join_sandbox(const Sandbox& sandbox, bool with_input, AttachFlags flags);

}  // namespace hutch::cli
