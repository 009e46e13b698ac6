#pragma once

#include <chrono>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/channel.hpp"
#include "base/fd.hpp"
#include "hutch/images.hpp"

namespace hutch::images {

/// Prints a job's progress as lines, and on a terminal also a bar for each running task. It is
/// thread-safe. Output that cannot be written is dropped.
class Progress {
  struct Row {
    std::string label;
    std::uint64_t total;
    std::uint64_t done = 0;
  };

 public:
  /// A bar is shown while it lives. A `total` of 0 means that the size is unknown.
  class Bar {
   public:
    Bar(Progress& progress, std::string label, std::uint64_t total);
    Bar(const Bar&) = delete;
    Bar& operator=(const Bar&) = delete;
    ~Bar();

    void advance(std::uint64_t bytes);
    /// An upload that starts again moves back.
    void move_to(std::uint64_t done);

   private:
    Progress& progress_;
    std::list<Row>::iterator row_;
  };

  explicit Progress(BorrowedFd output);

  void say(std::string_view line);

  /// Sends what `report` gets to the caller, as images/jobs/registry_jobs.hpp says. Call it before
  /// any thread starts.
  void send_notes_to(Fd socket);
  /// Leaves out the counts of bytes that come too fast.
  void report(const TransferEvent& event);
  void report(const RemoteImage& image) const;

 private:
  /// The mutex must be held.
  void draw(std::string_view new_lines = {}) noexcept;

  BorrowedFd output_;
  bool on_terminal_;
  std::mutex mutex_;
  std::list<Row> rows_;
  std::size_t rows_on_screen_ = 0;
  std::chrono::steady_clock::time_point last_drawn_;

  std::optional<Channel> notes_;
  std::map<std::pair<TransferEvent::Kind, std::string>, std::chrono::steady_clock::time_point>
      last_counted_;
};

}  // namespace hutch::images
