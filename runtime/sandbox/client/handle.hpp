#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "base/channel.hpp"
#include "runtime/sandbox/state/protocol.hpp"
#include "runtime/sandbox/state/store.hpp"

namespace hutch::sandbox {

/// Runs `work`. Returns false if it failed only because the other end of a connection has closed.
bool unless_disconnected(const std::function<void()>& work);

/// A sandbox's record and state at one moment.
struct Observation {
  Record record;
  State state;
};

/// Refers to a sandbox, which anyone may change or remove at any time. It holds no resources.
class Handle {
 public:
  Handle(Store store, Record record) : store_(std::move(store)), record_(std::move(record)) {}

  /// These wrap what `Store` finds. `find` throws if there is no such sandbox.
  static Handle find(const Store& store, const std::string& text);
  static std::optional<Handle> try_find_session(const Store& store, const std::string& name);
  static std::vector<Handle> list(const Store& store);
  /// Observes each sandbox whose record `is_wanted`, in no order. Several threads may call the two
  /// functions at once, and neither may wait. `oom_kills` may be 0 for a sandbox that is running.
  static void observe_all(const Store& store, const std::function<bool(const Record&)>& is_wanted,
                          const std::function<void(Observation&&)>& take);

  [[nodiscard]] const Store& store() const { return store_; }
  /// The record as it was when the handle was made.
  [[nodiscard]] const Record& record() const { return record_; }
  /// Reads the record again.
  [[nodiscard]] Record current_record() const {
    return or_fail_gone(directory().try_read_record());
  }

  /// Returns `std::nullopt` if the sandbox is gone. Cleans up after a supervisor that died, and
  /// never waits for another command's work.
  [[nodiscard]] std::optional<Observation> try_observe() const;
  [[nodiscard]] Observation observe() const { return or_fail_gone(try_observe()); }
  [[nodiscard]] std::optional<State> try_state() const;
  [[nodiscard]] State state() const { return observe().state; }
  /// Throws unless it is running or paused.
  [[nodiscard]] State running_state() const;
  /// Throws unless it is running, paused or restarting.
  [[nodiscard]] State supervised_state() const;

  /// While this exists, the sandbox cannot start. It can still end, or be removed by force.
  struct Locked {
    Directory directory;
    FileLock lock;
    Record record;
    bool running;
  };
  /// Returns `std::nullopt` if the sandbox is gone, or on a timeout. Readers take a shared lock.
  [[nodiscard]] std::optional<Locked> try_lock(FileLock::Mode mode = FileLock::Mode::exclusive,
                                               Timeout timeout = {}) const;
  [[nodiscard]] Locked lock(FileLock::Mode mode = FileLock::Mode::exclusive) const {
    return or_fail_gone(try_lock(mode));
  }

  [[nodiscard]] Directory directory() const { return or_fail_gone(store_.try_open(record_.id)); }
  /// Connects to the supervisor. If the sandbox is starting, this waits for that first.
  [[nodiscard]] std::optional<Channel> try_connect() const;

  struct Answer {
    Channel channel;
    Message message;
  };
  /// Sends a request, and returns the connection with its first answer. Returns `std::nullopt` if
  /// the sandbox is not running, or stops before it answers.
  template <class Request>
  [[nodiscard]] std::optional<Answer> try_ask(const Request& request) const {
    std::optional<Answer> answer;
    if (std::optional<Channel> channel = try_connect()) {
      unless_disconnected([&] {
        channel->send(request);
        Message message = channel->receive();
        answer = Answer{std::move(*channel), std::move(message)};
      });
    }
    return answer;
  }
  template <class Request>
  Answer ask(const Request& request) const {
    std::optional<Answer> answer = try_ask(request);
    if (!answer) {
      fail_not_running();
    }
    return std::move(*answer);
  }

  /// Throws if the supervisor is too old to understand a request. `purpose` completes "cannot".
  void require_current_supervisor(std::string_view purpose) const;

  [[nodiscard]] ExitStatus wait(Timeout timeout = {}) const;
  /// Leaves out the gateway's, which are in the sandbox's namespace too.
  [[nodiscard]] std::set<std::uint16_t> listening_ports() const;
  /// Waits until something inside the sandbox listens on a TCP port.
  void wait_for_port(std::uint16_t port, std::chrono::milliseconds timeout) const;
  /// Does nothing if the sandbox is not running. One that is starting ends as soon as it is up.
  /// This and the other calls that end a run throw afterwards if its files could not be synced.
  void stop(const protocol::Stop& request) const;
  /// As `stop`, for a caller who will start it again. Throws if another call stops it meanwhile.
  void stop_for_restart(protocol::Stop request) const;
  void kill(int signal) const;
  void pause() const { ask(protocol::Pause{}); }
  void unpause() const { ask(protocol::Unpause{}); }
  /// A running sandbox has cut the connections that it no longer allows when this returns.
  void update(const Change& change) const;
  /// Without `force`, refuses a sandbox that is running. With it, stops that first, and makes any
  /// other command that is using the sandbox fail.
  void remove(bool force, std::chrono::milliseconds timeout = {},
              AnonymousVolumes volumes = AnonymousVolumes::remove) const;

  [[noreturn]] void fail_gone() const;
  [[noreturn]] void fail_not_running() const;

 private:
  struct Stopped {
    /// A removal keeps this open until it is done. See `protocol::Stop::removes`.
    std::optional<Channel> supervisor;
    std::string sync_error;
  };
  [[nodiscard]] Stopped ask_to_stop(const protocol::Stop& request) const;
  template <class T>
  [[nodiscard]] T or_fail_gone(std::optional<T> found) const {
    if (!found) {
      fail_gone();
    }
    return std::move(*found);
  }
  /// Returns false if the sandbox is running.
  [[nodiscard]] bool try_erase(bool force, AnonymousVolumes volumes) const;
  void remove_without_lock(AnonymousVolumes volumes) const;

  Store store_;
  Record record_;
};

/// Makes a supervisor write to our debug log while it serves this channel, if the log is on.
void share_debug_output(const Channel& supervisor);

}  // namespace hutch::sandbox
