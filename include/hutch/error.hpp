#pragma once

#include <exception>
#include <string>
#include <utility>

#include "hutch/export.hpp"

namespace hutch {

/// What a program may branch on. The numbers are stable.
enum class ErrorCode {
  failed = 1,                  ///< The kernel, a helper or a peer refused, or broke.
  invalid_argument = 2,        ///< The request is malformed or contradicts itself.
  not_found = 3,               ///< No such sandbox, image or file.
  conflict = 4,                ///< A name or port is taken, or the state forbids the request.
  unsupported = 5,             ///< This host or this version cannot do it.
  not_running = 6,             ///< The sandbox has stopped.
  timed_out = 7,               ///< A wait reached its deadline.
  command_not_found = 8,       ///< The sandbox has no such program.
  command_not_executable = 9,  ///< The program is there, but cannot be run.
};

/// The exit status that stands for a failure, as in Docker and in shells.
constexpr int exit_status_for(ErrorCode code) {
  if (code == ErrorCode::command_not_found) {
    return 127;
  }
  return code == ErrorCode::command_not_executable ? 126 : 125;
}

/// The one error type. The public API returns it in a `Result` and never throws it.
class HUTCH_EXPORT Error : public std::exception {
 public:
  Error(ErrorCode code, std::string message, int error_number = 0)
      : code_(code), message_(std::move(message)), error_number_(error_number) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }
  /// What failed, on what, why, and what to do next.
  [[nodiscard]] const std::string& message() const noexcept { return message_; }
  /// The `errno` of the system call that failed, or 0.
  [[nodiscard]] int error_number() const noexcept { return error_number_; }
  [[nodiscard]] const char* what() const noexcept override { return message_.c_str(); }

 private:
  ErrorCode code_;
  std::string message_;
  int error_number_;
};

}  // namespace hutch
