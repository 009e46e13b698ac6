#pragma once

#include <cerrno>

#include "hutch/error.hpp"

namespace hutch {

/// Returns true if an error says only that the other end of a connection has gone.
inline bool is_disconnection(const Error& error) {
  return error.error_number() == EPIPE || error.error_number() == ECONNRESET;
}

}  // namespace hutch
