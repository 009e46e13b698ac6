#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/build/step_report.hpp"

namespace hutch::build {

/// Shares a build's stages among a few threads, and brings their events to the calling thread. A
/// stage that has to wait for another gives up its thread, so any number of threads is enough.
class Scheduler {
 public:
  explicit Scheduler(std::size_t stages) : stages_(stages) {}

  /// Calls `work` on each of `threads` new threads, and delivers events until all have returned.
  /// The first exception, here or there, interrupts the others and is thrown at the end.
  void run(std::size_t threads, const std::function<void()>& work, const EventSink& deliver);

  // The rest are for `work`.

  /// Waits for a stage that can go on. Returns `std::nullopt` if none is left, or after a failure.
  [[nodiscard]] std::optional<std::size_t> take();
  /// Gives a stage back until `needed` has finished.
  void defer(std::size_t stage, std::size_t needed);
  void finish(std::size_t stage);
  [[nodiscard]] bool is_finished(std::size_t stage) const;
  /// Waits while many events are undelivered, so a slow reader holds up the step's output.
  void post(const BuildEvent& event);
  /// Call it in a catch block, to interrupt the others before cleaning up.
  void fail();

 private:
  struct StageState {
    bool is_taken = false;
    bool is_finished = false;
    std::optional<std::size_t> needed;
  };

  void run_thread(const std::function<void()>& work);
  void deliver_events(const EventSink& deliver);

  mutable std::mutex mutex_;
  std::condition_variable stages_changed_;
  std::condition_variable events_changed_;
  std::vector<StageState> stages_;
  std::vector<BuildEvent> events_;
  std::size_t running_threads_ = 0;
  bool is_delivering_ = true;
  std::exception_ptr failure_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace hutch::build
