#pragma once

#include <fcntl.h>

#include <string>
#include <utility>

namespace hutch {

/// A descriptor that someone else closes.
class BorrowedFd {
 public:
  constexpr BorrowedFd() = default;
  constexpr explicit BorrowedFd(int fd) : fd_(fd) {}

  [[nodiscard]] constexpr int get() const { return fd_; }
  constexpr explicit operator bool() const { return fd_ != -1; }

 private:
  int fd_ = -1;
};

inline constexpr BorrowedFd current_directory{AT_FDCWD};
inline constexpr BorrowedFd standard_input{0};
inline constexpr BorrowedFd standard_output{1};
inline constexpr BorrowedFd standard_error{2};

/// A descriptor that is closed with its owner. Hutch opens every one with O_CLOEXEC.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  explicit Fd(long fd) : fd_(static_cast<int>(fd)) {}  // What syscall() returns.
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept;
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd() { reset(); }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ != -1; }
  operator BorrowedFd() const { return BorrowedFd(fd_); }

  [[nodiscard]] int release() { return std::exchange(fd_, -1); }
  /// Keeps errno, so that it may run between a failed call and its report.
  void reset() noexcept;

 private:
  int fd_ = -1;
};

/// The copy's number is at least `lowest`.
Fd duplicate(BorrowedFd fd, int lowest = 3);

/// Returns "/proc/self/fd/N", for system calls that take only paths.
std::string proc_path(BorrowedFd fd);

/// Opens /dev/null as any of 0, 1 and 2 that is closed, so that no later file gets that number.
void fill_standard_fds();

/// Raises the soft limit to the hard one. It is only for our own programs, and children inherit it.
void raise_descriptor_limit();

}  // namespace hutch
