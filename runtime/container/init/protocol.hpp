#pragma once

#include <cstdint>

// The init is started as `hutch-init FD hidden|readable [PROGRAM ARGV0 [ARG...]]`. Over the
// SEQPACKET socket FD it sends events, and receives requests. `spec::Init` explains the two words.
namespace hutch::container {

inline constexpr const char* readable_init = "readable";

/// Asks the init to send the command a signal.
struct InitRequest {
  std::int32_t signal = 0;
  std::int32_t to_group = 0;
};

struct InitEvent {
  enum class Kind : std::int32_t { started, exec_failed, exited };

  Kind kind = Kind::started;
  /// The errno for `exec_failed`, and the status from waitpid(2) for `exited`.
  std::int32_t value = 0;
};

}  // namespace hutch::container
