#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "base/channel.hpp"
#include "base/disconnection.hpp"
#include "runtime/config/change.hpp"
#include "runtime/sandbox/state/store.hpp"

namespace hutch::sandbox {

/// A sandbox's record and state at one moment.
struct Observation {
  Record record;
  State state;
};

/// Refers to a sandbox, which anyone may change or remove at any time. It holds no resources.
class Handle {
 public:
  Handle(Store store, Record record) : store_(std::move(store)), record_(std::move(record)) {}

  /// These wrap what `Store` finds. The first throws if that is nothing.
  static Handle find(const Store& store, const std::string& text);
  static std::optional<Handle> try_find_session(const Store& store, const std::string& name);
  static std::vector<Handle> list(const Store& store);

  [[nodiscard]] const Store& store() const { return store_; }
  /// As it was when the handle was made.
  [[nodiscard]] const Record& record() const { return record_; }
  /// As it is now.
  [[nodiscard]] Record current_record() const;

  /// Returns `std::nullopt` if the sandbox is gone. Cleans up after a supervisor that died, and
  /// never waits for another command's work.
  [[nodiscard]] std::optional<Observation> try_observe() const;
  [[nodiscard]] Observation observe() const;
  [[nodiscard]] std::optional<State> try_state() const;
  [[nodiscard]] State state() const { return observe().state; }
  /// Throws unless it is running or paused.
  [[nodiscard]] State running_state() const;

  /// A sandbox that cannot start while this lives. It can still end, or be removed by force.
  struct Locked {
    Directory directory;
    FileLock lock;
    Record record;
    bool running;
  };
  /// Nothing if the sandbox is gone, or `timeout` passes. A shared lock is for reading its files.
  [[nodiscard]] std::optional<Locked> try_lock(FileLock::Mode mode = FileLock::Mode::exclusive,
                                               Timeout timeout = {}) const;
  [[nodiscard]] Locked lock(FileLock::Mode mode = FileLock::Mode::exclusive) const;

  [[nodiscard]] Directory directory() const;
  /// Waits for a start that is under way.
  [[nodiscard]] std::optional<Channel> try_connect() const;

  /// Sends a request, and returns the connection with its first answer. Nothing if the sandbox is
  /// not running, or stops before it answers.
  struct Answer {
    Channel channel;
    Message message;
  };
  template <class Request>
  [[nodiscard]] std::optional<Answer> try_ask(const Request& request) const {
    return try_exchange(try_connect(), [&](const Channel& channel) { channel.send(request); });
  }
  template <class Request>
  Answer ask(const Request& request) const {
    std::optional<Answer> answer = try_ask(request);
    if (!answer) {
      fail_not_running();
    }
    return std::move(*answer);
  }

  /// For a request that an older supervisor would take for another. `purpose` completes "cannot".
  void require_current_supervisor(std::string_view purpose) const;

  [[nodiscard]] ExitStatus wait(Timeout timeout = {}) const;
  /// Does nothing if it is not running. One that is starting ends as soon as it is up.
  void stop(std::chrono::milliseconds grace) const;
  /// As `stop`, for the holder of the lock, who will start it again.
  void stop_for_restart(const Locked& locked, std::chrono::milliseconds grace) const;
  void kill(int signal) const;
  void pause() const;
  void unpause() const;
  /// A running sandbox has cut the connections that it no longer allows when this returns.
  void update(const Change& change) const;
  /// Without `force`, refuses a sandbox that is running. With it, stops that first, and makes any
  /// other command that is using the sandbox fail.
  void remove(bool force, std::chrono::milliseconds grace = {}) const;

  [[noreturn]] void fail_gone() const;
  [[noreturn]] void fail_not_running() const;

 private:
  [[nodiscard]] static std::optional<Answer> try_exchange(
      std::optional<Channel> channel, const std::function<void(const Channel&)>& send);
  void remove_without_lock() const;

  Store store_;
  Record record_;
};

/// Makes a supervisor write to our debug log while it serves this channel, if the log is on.
void share_debug_output(const Channel& supervisor);

}  // namespace hutch::sandbox
