#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <memory>
#include <thread>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/variable.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

// The main process of a systemd unit.
namespace hutch::cli {
namespace {

/// Follows sd_notify(3). Does nothing if no service manager listens.
void notify_manager(std::string_view state) {
  const std::string name = secure_variable("NOTIFY_SOCKET");
  if (name.empty()) {
    return;
  }
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.copy(address.sun_path, sizeof address.sun_path) < name.size()) {
    fail(ErrorCode::invalid_argument, "NOTIFY_SOCKET is too long for a socket's address");
  }
  if (name.front() == '@') {
    address.sun_path[0] = '\0';
  }
  const Fd socket(check(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "create a socket"));
  check(::sendto(socket.get(), state.data(), state.size(), 0,
                 reinterpret_cast<const sockaddr*>(&address),
                 static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size())),
        "notify {}", quote(name));
}

/// Reports a failure and goes on, since one sandbox must not keep the others from starting or
/// stopping. Returns false after a failure.
bool attempt_for(const Sandbox& sandbox, const Result<void>& result) {
  if (!result) {
    report(with_context(quote(sandbox.session_id()), result.error()));
  }
  return static_cast<bool>(result);
}

/// Shuts the sandboxes down, side by side, when the service is told to stop.
class Shutdown {
 public:
  /// From here on, a signal waits until `watch` is called.
  Shutdown() {
    ::sigemptyset(&signals_);
    ::sigaddset(&signals_, SIGTERM);
    ::sigaddset(&signals_, SIGINT);
    ::pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  /// The thread ends with the program.
  void watch(const std::vector<Sandbox>& sandboxes) const {
    std::thread([sandboxes, signals = signals_, has_begun = has_begun_] {
      int number = 0;
      ::sigwait(&signals, &number);
      *has_begun = true;
      for (const Sandbox& sandbox : sandboxes) {
        std::thread([sandbox] { shut_down(sandbox); }).detach();
      }
    }).detach();
  }

  [[nodiscard]] bool has_begun() const { return *has_begun_; }

 private:
  static void shut_down(const Sandbox& sandbox) {
    if (const Result<void> done = sandbox.shut_down();
        !done && done.error().code() != ErrorCode::not_found) {
      attempt_for(sandbox, done);
    }
  }

  sigset_t signals_{};
  std::shared_ptr<std::atomic<bool>> has_begun_ = std::make_shared<std::atomic<bool>>();
};

/// Returns 0 if it was stopped on purpose, and otherwise its exit status.
int serve_one(const Sandbox& sandbox, const Shutdown& shutdown) {
  const bool has_check = unwrap(sandbox.info()).health_check.has_value();
  unwrap(sandbox.start());
  shutdown.watch({sandbox});
  const Result<ExitStatus> ready =
      has_check ? sandbox.wait_until(WaitCondition::healthy) : ExitStatus{};
  if (ready) {
    notify_manager("READY=1");
  } else {
    note(ready.error().message());
  }
  // Only `wait` still has the status of a sandbox that has removed itself.
  const Result<ExitStatus> stopped = sandbox.wait_until(WaitCondition::stopped);
  const ExitStatus status = stopped ? *stopped : unwrap(sandbox.wait());
  const Result<SandboxInfo> info = sandbox.info();
  return shutdown.has_begun() || (info && info->stopped_on_request) ? 0 : status.code;
}

std::vector<Sandbox> start_due_at_boot(const SandboxStore& store, bool& all_started) {
  std::vector<Sandbox> sandboxes = unwrap(store.list());
  // The oldest comes first, since later ones may depend on it.
  std::ranges::reverse(sandboxes);
  std::vector<Sandbox> started;
  for (const Sandbox& sandbox : sandboxes) {
    if (const Result<SandboxInfo> info = sandbox.info(); !info || !info->starts_at_boot) {
      continue;
    }
    if (attempt_for(sandbox, sandbox.start())) {
      print_line(sandbox.session_id());
      started.push_back(sandbox);
    } else {
      all_started = false;
    }
  }
  return started;
}

}  // namespace

int service(CommandLine& line) {
  bool boot = false;
  bool detach = false;
  line.flag("--boot", boot, "In place of ID: all whose restart policy starts them at boot");
  line.flag("-d,--detach", detach, "With --boot: only start them");
  line.footer("It tells systemd when they are ready, and stops them when it gets SIGTERM.");
  const Words ids = line.parse("[ID]", 0, 1);
  if (boot == !ids.empty() || (detach && !boot)) {
    line.refuse("expected either ID, or --boot [-d]");
  }
  const SandboxStore store = open_sandboxes(line);
  bool all_started = true;
  if (detach) {
    start_due_at_boot(store, all_started);
    return all_started ? 0 : exit_status_for(ErrorCode::failed);
  }

  const Shutdown shutdown;
  // Any other cgroup that we are in was delegated to somebody else.
  if (!secure_variable("NOTIFY_SOCKET").empty()) {
    unwrap(use_delegated_cgroup());
  }
  if (!boot) {
    return serve_one(unwrap(store.find(ids.front())), shutdown);
  }
  const std::vector<Sandbox> sandboxes = start_due_at_boot(store, all_started);
  shutdown.watch(sandboxes);
  notify_manager("READY=1");
  for (const Sandbox& sandbox : sandboxes) {
    (void)sandbox.wait_until(WaitCondition::stopped);  // It may have been removed.
  }
  return all_started ? 0 : exit_status_for(ErrorCode::failed);
}

}  // namespace hutch::cli
