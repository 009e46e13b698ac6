#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "base/file_lock.hpp"
#include "base/io.hpp"

// These wait for a lock whose holder may be slow or stopped, and obey the thread's interrupt check.
namespace hutch {

/// This is enough for a holder that only reads and renames a few files. An operation that must
/// proceed even if the holder is stopped waits no longer than this.
inline constexpr std::chrono::milliseconds short_lock_timeout{1000};

FileLock acquire_interruptibly(BorrowedFd directory);

/// Returns `std::nullopt` once `timeout` has passed or `is_wanted` returns false.
std::optional<FileLock> try_acquire_within(BorrowedFd directory, FileLock::Mode mode,
                                           Timeout timeout,
                                           const std::function<bool()>& is_wanted = {});

}  // namespace hutch
