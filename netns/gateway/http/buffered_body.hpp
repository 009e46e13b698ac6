#pragma once

#include <cstdint>
#include <string>

#include "base/fd.hpp"
#include "netns/gateway/stream.hpp"

namespace hutch::netns::http {

/// Keeps a request's body, as the sandbox sent it, so that it can be read twice. A small one stays
/// in memory. A larger one goes to a file that has no name.
class BufferedBody {
 public:
  static constexpr std::uint64_t largest = 16 << 20;

  /// Waits briefly if other bodies have used up the gateway's quota of disk space.
  explicit BufferedBody(std::uint64_t size);
  BufferedBody(const BufferedBody&) = delete;
  BufferedBody& operator=(const BufferedBody&) = delete;
  ~BufferedBody();

  /// Returns false if no space came free, or the host has no directory for the file.
  [[nodiscard]] bool has_room() const;
  void append(std::string_view piece);
  void replay(const Sink& sink) const;

 private:
  std::uint64_t size_;
  std::string memory_;
  Fd file_;
};

}  // namespace hutch::netns::http
