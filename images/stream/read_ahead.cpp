#include "images/stream/read_ahead.hpp"

namespace hutch::images {

ReadAhead::ReadAhead(Source& input)
    : input_(input), thread_([this](const std::stop_token& stop) {
        std::exception_ptr error;
        try {
          fill_slots(stop);
        } catch (const std::exception&) {
          error = std::current_exception();
        }
        const std::lock_guard lock(mutex_);
        error_ = error;
        ended_ = true;
        changed_.notify_all();
      }) {}

void ReadAhead::fill_slots(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const std::string_view chunk = input_.next();
    if (chunk.empty()) {
      return;
    }
    slots_[filled_ % slots_.size()] = chunk;

    std::unique_lock lock(mutex_);
    ++filled_;
    changed_.notify_all();
    changed_.wait(lock, stop, [&] { return filled_ - taken_ + 1 < slots_.size(); });
  }
}

std::string_view ReadAhead::next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return taken_ < filled_ || ended_; });
  if (taken_ < filled_) {
    changed_.notify_all();
    return slots_[taken_++ % slots_.size()];
  }
  if (error_) {
    std::rethrow_exception(error_);
  }
  return {};
}

}  // namespace hutch::images
