#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/error.hpp"
#include "base/fd.hpp"

// Helpers for what stat(2) and statx(2) report about a file.
namespace hutch {

inline constexpr mode_t set_id_bits = S_ISUID | S_ISGID;

/// A sandbox can give a file any time. One beyond 2116 is cut, so that differences cannot overflow.
constexpr std::chrono::nanoseconds to_duration(const timespec& time) {
  constexpr std::time_t latest = INT64_MAX / 2 / 1'000'000'000 - 1;
  return std::chrono::seconds(std::clamp(time.tv_sec, -latest, latest)) +
         std::chrono::nanoseconds(time.tv_nsec);
}

/// Identifies the mount through which `file` was opened. Two bind mounts of one filesystem differ.
inline std::uint64_t mount_id_of(BorrowedFd file) {
  struct statx status {};
  check(::statx(file.get(), "", AT_EMPTY_PATH, STATX_MNT_ID, &status), "examine a mount");
  return status.stx_mnt_id;
}

}  // namespace hutch
