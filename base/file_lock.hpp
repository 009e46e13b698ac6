#pragma once

#include <optional>

#include "base/fd.hpp"

namespace hutch {

/// An flock(2) on a directory. It excludes other threads as well as other processes, and a killed
/// holder releases it.
class FileLock {
 public:
  enum class Mode { shared, exclusive };

  static FileLock acquire(BorrowedFd directory, Mode mode);
  /// Returns `std::nullopt` if someone else holds it.
  static std::optional<FileLock> try_acquire(BorrowedFd directory, Mode mode);
  /// Takes over a lock whose descriptor another process sent.
  explicit FileLock(Fd locked) : fd_(std::move(locked)) {}

  FileLock(FileLock&&) noexcept = default;
  FileLock& operator=(FileLock&&) = delete;
  ~FileLock();

  /// A process that is sent this descriptor keeps the lock held even if we die.
  [[nodiscard]] BorrowedFd fd() const { return fd_; }
  /// Closes the descriptor without unlocking, so that the other process keeps the lock.
  void hand_over() { fd_.reset(); }

 private:
  Fd fd_;
};

}  // namespace hutch
