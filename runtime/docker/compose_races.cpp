#include "runtime/docker/compose_races.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/interrupt.hpp"
#include "runtime/docker/listener.hpp"

namespace hutch::docker {
namespace {

constexpr const char* project_label = "com.docker.compose.project";

/// By the pid of a client, the first of its recent starts.
class RecentStarts {
 public:
  void add(pid_t client) {
    const std::lock_guard lock(mutex_);
    forget_old();
    // All clients outside our pid namespace have the pid 0.
    if (client != 0) {
      times_.try_emplace(client, std::chrono::system_clock::now());
    }
  }

  std::optional<Timestamp> take(pid_t client) {
    const std::lock_guard lock(mutex_);
    forget_old();
    const auto entry = times_.extract(client);
    return entry ? std::optional(entry.mapped()) : std::nullopt;
  }

 private:
  /// `up --detach` never subscribes, and another process may get its pid.
  void forget_old() {
    const Timestamp oldest = std::chrono::system_clock::now() - std::chrono::seconds(10);
    std::erase_if(times_, [&](const auto& entry) { return entry.second < oldest; });
  }

  std::mutex mutex_;
  std::map<pid_t, Timestamp> times_;
};

RecentStarts& recent_starts() {
  static RecentStarts starts;
  return starts;
}

}  // namespace

void note_compose_start(const Call& call, const Sandbox& sandbox) {
  if (sandbox.labels().contains(project_label)) {
    recent_starts().add(peer_of(call.response.socket()).pid);
  }
}

bool follows_compose_project(const view::Filters& filters) {
  return filters.has("label") && filters.any("label", [](const std::string& label) {
    return label.starts_with(std::string(project_label) + '=');
  });
}

std::optional<Timestamp> take_compose_start(const Call& call) {
  return recent_starts().take(peer_of(call.response.socket()).pid);
}

void let_compose_catch_up(const Engine& engine, const Event& event) {
  using std::chrono::milliseconds;
  constexpr milliseconds delay(200);
  const auto age = std::chrono::floor<milliseconds>(std::chrono::system_clock::now() - event.time);
  if (event.action != "die" || age >= delay) {
    return;
  }
  // Compose must hear of an earlier run's end at once, since it then asks if there will be another.
  if (const Result<Sandbox> sandbox = engine.sandboxes().find(event.id)) {
    if (const auto status = sandbox->status(); status && *status != SandboxStatus::exited) {
      return;
    }
  }
  wait_interruptibly({}, std::min(delay - age, delay));
}

}  // namespace hutch::docker
