#include "base/error.hpp"

#include <cstring>

#include "base/text.hpp"

namespace hutch {

Error system_error(int error_number, std::string_view operation) {
  ErrorCode code = ErrorCode::failed;
  if (error_number == ENOENT) {
    code = ErrorCode::not_found;
  } else if (error_number == EADDRINUSE) {
    code = ErrorCode::conflict;
  }
  // Unlike strerror, this is thread-safe and never loads a translation.
  const char* reason = ::strerrordesc_np(error_number);
  return {code,
          fmt::format("cannot {}: {}", operation, reason != nullptr ? reason : "unknown error"),
          error_number};
}

Error with_context(std::string_view context, const Error& error) {
  return {error.code(), fmt::format("{}: {}", context, error.message()), error.error_number()};
}

Error with_advice(const Error& error, std::string_view advice) {
  return {error.code(), fmt::format("{}; {}", error.message(), advice), error.error_number()};
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& other) {
    return {ErrorCode::failed, printable(other.what())};
  }
}

std::string quote(std::string_view text) {
  return fmt::format("'{}'", printable(text));
}

}  // namespace hutch
