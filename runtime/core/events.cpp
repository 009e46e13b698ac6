#include "hutch/events.hpp"

#include <deque>
#include <mutex>

#include "base/result.hpp"
#include "runtime/sandbox/client/change_watch.hpp"
#include "runtime/sandbox/state/journal.hpp"

namespace hutch {

struct EventReader::Impl {
  Impl(const std::string& root, const EventOptions& chosen)
      : store(StoreDirectory::open(root)), options(chosen), cursor(store.fd()) {
    if (options.follow) {
      changes.emplace(store.fd(), IN_MODIFY);
    }
    read_new();
  }

  void read_new() {
    // The clock is read first, so that nothing from before `until` is left unread.
    if (sandbox::time_until(options.until) == std::chrono::milliseconds(0)) {
      changes.reset();
    }
    cursor.read_new([this](Event event) {
      if (event.time >= options.since.value_or(event.time) &&
          event.time <= options.until.value_or(event.time)) {
        ready.push_back(std::move(event));
      }
    });
  }

  std::optional<Event> next() {
    const std::lock_guard lock(mutex);
    while (ready.empty() && changes) {
      changes->wait({}, sandbox::time_until(options.until));
      read_new();
    }
    if (ready.empty()) {
      return std::nullopt;
    }
    Event event = std::move(ready.front());
    ready.pop_front();
    return event;
  }

  const StoreDirectory store;
  const EventOptions options;
  std::mutex mutex;
  sandbox::JournalCursor cursor;
  /// Set while more events may come.
  std::optional<sandbox::ChangeWatch> changes;
  std::deque<Event> ready;
};

Result<EventReader> EventReader::open(const std::filesystem::path& root,
                                      const EventOptions& options) {
  return guarded([&] { return EventReader(std::make_shared<Impl>(root, options)); });
}

Result<std::optional<Event>> EventReader::read() const {
  return guarded([&] { return impl_->next(); });
}

}  // namespace hutch
