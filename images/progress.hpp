#pragma once

#include <chrono>
#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace hutch::images {

/// Tells a person how a job is going: in lines, and on a terminal with a bar below them for each
/// running task. Threads may share it. Output that cannot be written is dropped.
class Progress {
  struct Row {
    std::string label;
    std::uint64_t total;
    std::uint64_t done = 0;
  };

 public:
  /// Shown for as long as it lives. A `total` of 0 means that the size is not known.
  class Bar {
   public:
    Bar(Progress& progress, std::string label, std::uint64_t total);
    Bar(const Bar&) = delete;
    Bar& operator=(const Bar&) = delete;
    ~Bar();

    void advance(std::uint64_t bytes);

   private:
    Progress& progress_;
    std::list<Row>::iterator row_;
  };

  explicit Progress(BorrowedFd output);

  void say(std::string_view line);

 private:
  /// Needs the mutex.
  void draw(std::string_view new_lines = {}) noexcept;

  BorrowedFd output_;
  bool on_terminal_;
  std::mutex mutex_;
  std::list<Row> rows_;
  std::size_t rows_on_screen_ = 0;
  std::chrono::steady_clock::time_point last_drawn_;
};

}  // namespace hutch::images
