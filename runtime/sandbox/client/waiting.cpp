#include "runtime/sandbox/client/waiting.hpp"

#include <algorithm>

#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "runtime/sandbox/client/change_watch.hpp"
#include "runtime/sandbox/state/service.hpp"
#include "runtime/sandbox/state/waiting_clients.hpp"

namespace hutch::sandbox {
namespace {

/// A new state is renamed into place. A removal renames the directory, or else empties it.
constexpr std::uint32_t state_changes = IN_MOVED_TO | IN_MOVE_SELF | IN_DELETE;

std::string describe_last_check(const State& state) {
  if (!state.health || state.health->log.empty()) {
    return "no health check has finished yet";
  }
  const HealthResult& last = state.health->log.back();
  const std::string_view output = trim(last.output);
  return fmt::format("its last health check ended with {}{}", last.exit_code,
                     output.empty() ? " and no output" : ": " + printable(output));
}

/// One call that waits, through all its steps.
class Waiter {
 public:
  Waiter(const Handle& sandbox, Timeout timeout, std::function<void()> on_waiting)
      : sandbox_(sandbox),
        directory_(sandbox.directory()),
        timeout_(timeout),
        on_waiting_(std::move(on_waiting)) {}

  /// Attaches to the run that is going on, or else to the next.
  RemoteCommand attach(const protocol::StreamOptions& streams) {
    Channel supervisor = reach_next_supervisor({streams});
    announce();
    await_answer(supervisor.fd(), "has not started");
    std::optional<Message> started;
    if (!unless_disconnected([&] { started = supervisor.receive(); })) {
      sandbox_.fail_not_running();
    }
    return {std::move(supervisor), std::move(*started), streams};
  }

  ExitStatus await_next_exit() {
    try {
      const RemoteCommand command = attach({});
      await_answer(command.ended(), "is still running");
      if (ExitStatus status; unless_disconnected([&] { status = command.receive_status(); })) {
        return status;
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::not_running) {
        throw;
      }
    }
    // The start failed, or the supervisor has ended without an answer.
    return sandbox_.state().exit;
  }

  ExitStatus await_removal() {
    ExitStatus status;
    try {
      // Only an attached client learns how a run ended if that run removes the sandbox.
      status = sandbox_.record().settings.auto_remove ? await_next_exit() : status;
      await_state([](const State&) { return false; }, [](const State&) { return "still exists"; },
                  status);
    } catch (const Error&) {
      if (directory_.exists()) {
        throw;
      }
    }
    return status;
  }

  /// Keeps how the last run ended in `status`. `describe` completes "the sandbox ..." on a timeout.
  void await_state(const std::function<bool(const State&)>& is_reached,
                   const std::function<std::string(const State&)>& describe, ExitStatus& status) {
    const ChangeWatch changes(directory_.fd(), state_changes);
    // Its connection tells us if the supervisor is killed, which changes no file.
    std::optional<Channel> supervisor;
    while (true) {
      supervisor = supervisor ? std::move(supervisor) : connect_and_await_exit();
      const State state = sandbox_.state();
      status = state.finished_at != 0 ? state.exit : status;
      if (!supervisor && !is_stopped(state.status)) {
        continue;
      }
      announce();
      if (is_reached(state)) {
        return;
      }
      require_time_left(describe(state));
      if (changes.wait(supervisor ? supervisor->fd() : BorrowedFd(), time_left()) && supervisor) {
        unless_disconnected([&] { status = supervisor->expect<protocol::Exited>().status; });
        supervisor.reset();
      }
    }
  }

  /// Returns when the current run ends, or else once the sandbox is stopped.
  ExitStatus await_exit() {
    const std::optional<Channel> supervisor = connect_and_await_exit();
    announce();
    if (supervisor) {
      await_answer(supervisor->fd(), "is still running");
      if (ExitStatus status;
          unless_disconnected([&] { status = supervisor->expect<protocol::Exited>().status; })) {
        return status;
      }
    }
    return sandbox_.wait(time_left());
  }

 private:
  Channel reach_next_supervisor(const protocol::Attach& request) {
    const ChangeWatch changes(directory_.fd(), state_changes);
    const WaitingRequest waiting(directory_, request);
    while (true) {
      // A supervisor that looked for waiting clients before we came is listening by now.
      std::optional<Channel> running = connect_in_time();
      if (std::optional<Channel> arrived = waiting.try_accept()) {
        return std::move(*arrived);
      }
      if (running && unless_disconnected([&] { running->send(request); })) {
        return std::move(*running);
      }
      if (!directory_.exists() && !wait_for(waiting.fd(), POLLIN, std::chrono::milliseconds(0))) {
        sandbox_.fail_gone();
      }
      announce();
      require_time_left("has not started");
      changes.wait(waiting.fd(), time_left());
    }
  }

  /// `try_connect` alone waits for a start that is under way, however long that takes.
  [[nodiscard]] std::optional<Channel> connect_in_time() const {
    if (timeout_ && directory_.read_state().status == Status::starting &&
        !sandbox_.try_lock(FileLock::Mode::shared, time_left()) && directory_.exists()) {
      require_time_left("is still starting");
    }
    return sandbox_.try_connect();
  }

  [[nodiscard]] std::optional<Channel> connect_and_await_exit() const {
    std::optional<Channel> supervisor = connect_in_time();
    const bool asked =
        supervisor && unless_disconnected([&] { supervisor->send(protocol::Wait{}); });
    return asked ? std::move(supervisor) : std::nullopt;
  }

  void announce() {
    if (const auto callback = std::exchange(on_waiting_, {})) {
      callback();
    }
  }

  void await_answer(BorrowedFd channel, std::string_view problem) const {
    for (pollfd answer{channel.get(), POLLIN}; !wait_interruptibly({&answer, 1}, time_left());) {
      require_time_left(problem);
    }
  }

  [[nodiscard]] Timeout time_left() const {
    using std::chrono::milliseconds;
    const auto passed = std::chrono::floor<milliseconds>(std::chrono::steady_clock::now() - start_);
    return timeout_ ? Timeout(std::max(*timeout_ - passed, milliseconds(0))) : std::nullopt;
  }

  void require_time_left(std::string_view problem) const {
    if (time_left() == std::chrono::milliseconds(0)) {
      fail(ErrorCode::timed_out, "after {} ms, the sandbox {} {}", timeout_->count(),
           quote(sandbox_.record().name), problem);
    }
  }

  const Handle& sandbox_;
  Directory directory_;
  Timeout timeout_;
  std::function<void()> on_waiting_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

void await_health(const Handle& sandbox, Waiter& waiter, HealthStatus wanted) {
  const std::string name = quote(sandbox.record().name);
  if (!health_check_of(sandbox.record())) {
    fail(ErrorCode::invalid_argument,
         "the sandbox {} has no health check; create it with --health-cmd", name);
  }
  std::string last_check = describe_last_check({});
  const auto is_reached = [&](const State& state) {
    last_check = describe_last_check(state);
    if (state.status == Status::exited) {
      fail(ErrorCode::not_running, "the sandbox {} has exited with {}; {}", name, state.exit.code,
           last_check);
    }
    return state.health && state.health->status == wanted;
  };
  const auto describe = [&](const State& /*state*/) {
    return fmt::format("is not {}; {}", name_of(wanted), last_check);
  };
  try {
    ExitStatus ignored;
    waiter.await_state(is_reached, describe, ignored);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) {
      throw;
    }
    // With `auto_remove`, nothing else is left to say what went wrong.
    fail(ErrorCode::not_found, "{}; {}", error.message(), last_check);
  }
}

ExitStatus await_stop(const Handle& sandbox, Waiter& waiter) {
  // With `auto_remove` there is no restart, and no state afterwards.
  if (sandbox.record().settings.auto_remove) {
    return waiter.await_exit();
  }
  ExitStatus status;
  waiter.await_state([](const State& state) { return is_stopped(state.status); },
                     [](const State&) { return "has not stopped"; }, status);
  return status;
}

}  // namespace

ExitStatus wait_until(const Handle& sandbox, WaitCondition condition, Timeout timeout,
                      const std::function<void()>& on_waiting) {
  Waiter waiter(sandbox, timeout, on_waiting);
  ExitStatus ignored;
  switch (condition) {
    case WaitCondition::not_running:
      return waiter.await_exit();
    case WaitCondition::stopped:
      return await_stop(sandbox, waiter);
    case WaitCondition::next_exit:
      return waiter.await_next_exit();
    case WaitCondition::removed:
      return waiter.await_removal();
    case WaitCondition::running:
      waiter.await_state([](const State& state) { return has_processes(state.status); },
                         [](const State&) { return "is not running"; }, ignored);
      break;
    case WaitCondition::healthy:
      await_health(sandbox, waiter, HealthStatus::healthy);
      break;
    case WaitCondition::unhealthy:
      await_health(sandbox, waiter, HealthStatus::unhealthy);
      break;
  }
  return {};
}

RemoteCommand attach(const Handle& sandbox, const protocol::StreamOptions& streams,
                     const std::function<void()>& on_waiting) {
  if (on_waiting) {
    return Waiter(sandbox, {}, on_waiting).attach(streams);
  }
  (void)sandbox.running_state();
  Handle::Answer answer = sandbox.ask(protocol::Attach{streams});
  return {std::move(answer.channel), std::move(answer.message), streams};
}

}  // namespace hutch::sandbox
