#include "runtime/build/scheduler.hpp"

#include <algorithm>
#include <thread>

#include "base/interrupt.hpp"

namespace hutch::build {

void Scheduler::run(std::size_t threads, const std::function<void()>& work,
                    const EventSink& deliver) {
  std::vector<std::thread> started;
  try {
    while (started.size() < threads) {
      const std::lock_guard lock(mutex_);
      started.emplace_back([&] { run_thread(work); });
      ++running_threads_;
    }
    deliver_events(deliver);
  } catch (...) {
    // A callback may throw anything, and the threads must end before that leaves.
    fail();
  }
  {
    const std::lock_guard lock(mutex_);
    is_delivering_ = false;
  }
  events_changed_.notify_all();
  std::ranges::for_each(started, &std::thread::join);
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

void Scheduler::run_thread(const std::function<void()>& work) {
  const InterruptCheck check = [this] { return has_failed_.load(); };
  exchange_interrupt_check(&check);
  try {
    work();
  } catch (const std::exception&) {
    fail();
  }
  const std::lock_guard lock(mutex_);
  --running_threads_;
  events_changed_.notify_all();
}

void Scheduler::deliver_events(const EventSink& deliver) {
  for (bool is_over = false; !is_over;) {
    std::vector<BuildEvent> events;
    {
      std::unique_lock lock(mutex_);
      events_changed_.wait_for(lock, interrupt_latency,
                               [&] { return !events_.empty() || running_threads_ == 0; });
      events.swap(events_);
      is_over = running_threads_ == 0;
    }
    events_changed_.notify_all();
    std::ranges::for_each(events, std::cref(deliver));
    if (!is_over) {
      throw_if_interrupted();
    }
  }
}

std::optional<std::size_t> Scheduler::take() {
  const auto can_go_on = [this](const StageState& stage) {
    return !stage.is_taken && (!stage.needed || stages_[*stage.needed].is_finished);
  };
  std::unique_lock lock(mutex_);
  // The others are woken here and not by `finish`, so that a thread that already has a worker is
  // the first to choose.
  stages_changed_.notify_all();
  while (!has_failed_ && !std::ranges::all_of(stages_, &StageState::is_finished)) {
    if (const auto stage = std::ranges::find_if(stages_, can_go_on); stage != stages_.end()) {
      stage->is_taken = true;
      return stage - stages_.begin();
    }
    stages_changed_.wait(lock);
  }
  return std::nullopt;
}

void Scheduler::defer(std::size_t stage, std::size_t needed) {
  const std::lock_guard lock(mutex_);
  stages_[stage] = {.needed = needed};
}

void Scheduler::finish(std::size_t stage) {
  const std::lock_guard lock(mutex_);
  stages_[stage].is_finished = true;
}

bool Scheduler::is_finished(std::size_t stage) const {
  const std::lock_guard lock(mutex_);
  return stages_[stage].is_finished;
}

void Scheduler::post(const BuildEvent& event) {
  constexpr std::size_t most_undelivered = 256;
  std::unique_lock lock(mutex_);
  events_changed_.wait(lock, [&] { return events_.size() < most_undelivered || !is_delivering_; });
  if (is_delivering_) {
    events_.push_back(event);
    events_changed_.notify_all();
  }
}

void Scheduler::fail() {
  const std::lock_guard lock(mutex_);
  if (!has_failed_.exchange(true)) {
    failure_ = std::current_exception();
  }
  stages_changed_.notify_all();
}

}  // namespace hutch::build
