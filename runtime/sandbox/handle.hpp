#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "base/channel.hpp"
#include "base/disconnection.hpp"
#include "runtime/sandbox/config/limits.hpp"
#include "runtime/sandbox/store.hpp"

namespace hutch::sandbox {

/// Refers to a sandbox, which anyone may change or remove at any time. It holds no resources.
class Handle {
 public:
  Handle(Store store, Record record) : store_(std::move(store)), record_(std::move(record)) {}

  [[nodiscard]] const Store& store() const { return store_; }
  /// As it was when the handle was made.
  [[nodiscard]] const Record& record() const { return record_; }

  /// Nothing if the sandbox is gone. Clears up after a supervisor that died.
  [[nodiscard]] std::optional<State> try_state() const;
  [[nodiscard]] State state() const;
  /// Throws unless it is running or paused.
  [[nodiscard]] State running_state() const;

  /// A sandbox that can neither start, end nor be removed while this lives.
  struct Locked {
    Directory directory;
    FileLock lock;
    Record record;
    bool running;
  };
  [[nodiscard]] std::optional<Locked> try_lock() const;
  [[nodiscard]] Locked lock() const;

  [[nodiscard]] Directory directory() const;
  [[nodiscard]] std::optional<Channel> try_connect() const;

  /// Sends a request, and returns the connection with its first answer. Nothing if the sandbox is
  /// not running, or stops before it answers.
  struct Answer {
    Channel channel;
    Message message;
  };
  template <class Request>
  [[nodiscard]] std::optional<Answer> try_ask(const Request& request) const {
    return try_exchange([&](const Channel& channel) { channel.send(request); });
  }
  template <class Request>
  Answer ask(const Request& request) const {
    std::optional<Answer> answer = try_ask(request);
    if (!answer) {
      fail_not_running();
    }
    return std::move(*answer);
  }

  [[nodiscard]] ExitStatus wait() const;
  /// Does nothing if it is not running.
  void stop(std::chrono::milliseconds grace) const;
  void kill(int signal) const;
  void pause() const;
  void unpause() const;
  void update(const LimitRequest& request) const;
  /// A running sandbox has cut the connections that it no longer allows when this returns.
  void change_network(const NetworkChange& edit) const;
  /// Each counts from now. Nothing lifts the limit.
  void set_ttl(std::optional<std::chrono::milliseconds> limit) const;
  void set_idle_timeout(std::optional<std::chrono::milliseconds> limit) const;
  /// Without `force`, refuses a sandbox that is running.
  void remove(bool force) const;

 private:
  [[nodiscard]] std::optional<Answer> try_exchange(
      const std::function<void(const Channel&)>& send) const;
  /// Asks the supervisor, or if there is none, edits the record.
  template <class Request>
  void change(const Request& request, const std::function<void(Record&)>& edit) const;
  [[noreturn]] void fail_gone() const;
  [[noreturn]] void fail_not_running() const;

  Store store_;
  Record record_;
};

}  // namespace hutch::sandbox
