#pragma once

#include "base/terminal.hpp"
#include "hutch/process.hpp"

namespace hutch::cli {

/// Sets `in`, `out` and `err` of the options with which a command is started.
void choose_streams(bool attached, bool with_input, auto& options) {
  options.in = attached && with_input ? Input::pipe : Input::null;
  options.out = options.err = attached ? Output::pipe : Output::null;
}

/// Joins a command to our streams and signals until it ends, and returns our exit status.
/// `terminal` says whether the command has one. If ours closes, the command gets SIGHUP, and the
/// status is 129 however it ends.
int attach(const Process& process, bool terminal);

}  // namespace hutch::cli
