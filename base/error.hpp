#pragma once

#include <cerrno>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "hutch/error.hpp"

namespace hutch {

/// Throws an Error with a formatted message.
template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(code, fmt::format(message, std::forward<Args>(args)...));
}

/// Returns "cannot <operation>: <reason>", with a code that suits `error_number`.
Error system_error(int error_number, std::string_view operation);

/// Throws for the current errno. `operation` completes "cannot ...", and names what it acted on.
template <class... Args>
[[noreturn]] void fail_errno(fmt::format_string<Args...> operation, Args&&... args) {
  const int error_number = errno;
  throw system_error(error_number, fmt::format(operation, std::forward<Args>(args)...));
}

/// Returns the result of a system call, or throws if it is negative.
template <class T, class... Args>
T check(T result, fmt::format_string<Args...> operation, Args&&... args) {
  if (result < 0) {
    fail_errno(operation, std::forward<Args>(args)...);
  }
  return result;
}

/// Repeats a system call that a signal interrupted.
template <class Call>
auto retry_interrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) {
    result = call();
  }
  return result;
}

/// Returns true if an error says only that the other end of a connection has gone.
inline bool is_disconnection(const Error& error) {
  return error.error_number() == EPIPE || error.error_number() == ECONNRESET;
}

/// Returns "<context>: <message>".
Error with_context(std::string_view context, const Error& error);
/// Returns "<message>; <advice>".
Error with_advice(const Error& error, std::string_view advice);

/// Returns the exception being handled, as an Error. Call it only in a catch block.
Error current_error();

/// Runs `work`, and puts `context` before the message of anything that it throws.
template <class Work>
decltype(auto) in_context(std::string_view context, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const std::exception&) {
    throw with_context(context, current_error());
  }
}

/// Puts untrusted text in quotes, and makes it safe to print on a terminal.
std::string quote(std::string_view text);

}  // namespace hutch
