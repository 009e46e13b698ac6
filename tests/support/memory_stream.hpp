#pragma once

#include <algorithm>
#include <string>

#include "netns/gateway/stream.hpp"

namespace hutch::test {

/// Gives out its input in pieces of one size, and keeps what is written.
class MemoryStream final : public netns::Stream {
 public:
  explicit MemoryStream(std::string_view input = {}, std::size_t piece = 4096)
      : input_(input), piece_(piece) {}

  void write(std::string_view bytes) override { output += bytes; }
  void finish() noexcept override {}
  [[nodiscard]] BorrowedFd socket() const override { return {}; }

  std::string output;

 private:
  std::size_t receive(std::span<char> buffer) override {
    const std::size_t count = input_.copy(buffer.data(), std::min(piece_, buffer.size()), done_);
    done_ += count;
    return count;
  }

  std::string input_;
  std::size_t piece_;
  std::size_t done_ = 0;
};

}  // namespace hutch::test
