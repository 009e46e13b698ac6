#pragma once

#include <string>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/sandbox/client/remote_command.hpp"
#include "runtime/sandbox/plan/process.hpp"

namespace hutch {

/// Takes the arguments of `process` as the words of a script, and calls `start` with each shell in
/// turn until the sandbox has one.
auto start_script(spec::Process process, const auto& start) {
  sandbox::check_exec({.process = process});
  if (!process.extra_input.empty()) {
    fail(ErrorCode::invalid_argument, "a script for the shell cannot have extra input");
  }
  constexpr std::size_t longest_argument = (128 << 10) - 1;
  std::string script = join(process.args, " ");
  if (script.size() > longest_argument) {
    process.extra_input = "exec 3<&-; " + std::exchange(script, ". /proc/self/fd/3");
  }
  for (std::size_t index = 0;; ++index) {
    process.args = {sandbox::shell_programs.at(index), "-c", script};
    try {
      return start(process);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::command_not_found ||
          index + 1 == sandbox::shell_programs.size()) {
        throw;
      }
    }
  }
}

}  // namespace hutch
