#pragma once

#include <array>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <string>
#include <thread>

#include "images/stream/source.hpp"

namespace hutch::images {

/// Runs the stages before it on a thread of their own, at most a few megabytes ahead of the reader.
/// Their error arrives in its place in the stream.
class ReadAhead final : public Source {
 public:
  explicit ReadAhead(Source& input);
  std::string_view next() override;

 private:
  void fill_slots(const std::stop_token& stop);

  Source& input_;
  std::array<std::string, 32> slots_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::size_t filled_ = 0;
  /// The reader may still be looking at the last slot that it took.
  std::size_t taken_ = 0;
  bool ended_ = false;
  std::exception_ptr error_;

  std::jthread thread_;
};

}  // namespace hutch::images
