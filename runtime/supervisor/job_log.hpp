#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "hutch/jobs.hpp"

namespace hutch::sandbox {

/// The last bytes of a job's output. Offsets count from its first byte, kept or not.
class JobLog {
 public:
  explicit JobLog(std::size_t limit) : limit_(limit) {}

  void append(std::string_view data);
  /// Returns what is kept from `offset` on.
  [[nodiscard]] JobOutput read(std::uint64_t offset) const;
  /// Frees what is kept, and keeps nothing from now on.
  void discard();

  [[nodiscard]] std::uint64_t start() const { return end_ - ring_.size(); }
  [[nodiscard]] std::uint64_t end() const { return end_; }

 private:
  std::size_t limit_;
  /// It grows to `limit_`. The byte at an offset is at that offset modulo `limit_`.
  std::string ring_;
  std::uint64_t end_ = 0;
};

}  // namespace hutch::sandbox
