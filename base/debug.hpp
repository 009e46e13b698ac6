#pragma once

#include <string>
#include <string_view>

#include <fmt/core.h>

#include "base/fd.hpp"

/// Logs a stage of the work, with the time and the program's name. The arguments are those of
/// `fmt::format`, and are not evaluated while the log is off. Never pass a secret, a variable's
/// value, a command's arguments or a URL, since any of those may hold a password.
#define HUTCH_DEBUG(...) \
  (::hutch::debug_output() ? ::hutch::write_debug_line(::fmt::format(__VA_ARGS__)) : void())

namespace hutch {

/// Where this process logs to. Empty while the log is off. At first it is stderr if $HUTCH_DEBUG
/// asks for that, or the descriptor that the parent passed with `SpawnOptions::logs`.
BorrowedFd debug_output();

/// An empty `output` turns the log off. The caller keeps it open until the next call.
void set_debug_output(BorrowedFd output);

/// The entry of a child's environment that makes it log to its descriptor `fd`.
std::string debug_variable_for_child(int fd);

/// A line that the output has no room for is dropped, so a slow reader cannot stall a supervisor.
void write_debug_line(std::string_view message);

}  // namespace hutch
