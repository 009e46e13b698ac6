#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "base/fd.hpp"

namespace hutch::container {

/// A thread in a container that waits for us to make a system call in its place. Each failure
/// throws with the errno that the call should get.
class Caller {
 public:
  /// A path, and the directory that it starts from. An empty path means `start` itself.
  struct Place {
    Fd start;
    std::string path;
  };

  explicit Caller(pid_t thread);

  [[nodiscard]] std::string read_bytes(std::uint64_t address, std::size_t size) const;
  [[nodiscard]] std::string read_string(std::uint64_t address) const;
  /// `directory` is one of its descriptors, or AT_FDCWD.
  [[nodiscard]] Place locate(int directory, std::string path) const;

  /// Permanently switches to its root directory, umask, ids, user namespace and capabilities. We
  /// stay outside its pid namespace, so the container cannot see or signal us.
  void impersonate() const;

 private:
  [[nodiscard]] Fd open_descriptor(int number) const;

  /// Its directory in /proc.
  Fd thread_;
  Fd memory_;
};

}  // namespace hutch::container
