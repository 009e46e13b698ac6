#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/io.hpp"
#include "runtime/container/activity.hpp"
#include "runtime/container/children.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/supervisor/supervisor.hpp"

namespace hutch::sandbox {
namespace {

using namespace std::chrono_literals;
using container::Activity;
using Clock = std::chrono::steady_clock;

/// The key is the pid of the command's first process.
using Commands = std::multimap<pid_t, std::shared_ptr<const container::ProcessTree>>;

/// Returns `std::nullopt` if all commands are idle. `living` gets those that have not ended.
std::optional<std::string> why_not_idle(const Commands& commands, const IdleCondition& condition,
                                        pid_t init, std::vector<int>& living) {
  const container::WatchedFile file =
      container::watch_file(init, condition.path, condition.expects_path);
  for (const auto& [pid, process_tree] : commands) {
    const Activity activity = container::activity_of(*process_tree, file);
    if (activity == Activity::working) {
      return fmt::format("the command with pid {} is still working", pid);
    }
    if (activity == Activity::writing) {
      return fmt::format("the command with pid {} is still writing {}", pid, quote(condition.path));
    }
    if (activity == Activity::idle) {
      living.push_back(pid);
    }
  }
  return std::nullopt;
}

void watch(const Commands& commands, const protocol::WaitUntilIdle& request, pid_t init,
           const Channel& client) {
  const Clock::time_point start = Clock::now();
  for (auto pause = 1ms;; pause = std::min(2 * pause, 50ms)) {
    protocol::Idle answer;
    const auto obstacle = why_not_idle(commands, request.condition, init, answer.pids);
    if (!obstacle) {
      return client.send(answer);
    }
    if (std::chrono::floor<std::chrono::milliseconds>(Clock::now() - start) >= request.timeout) {
      fail(ErrorCode::timed_out, "{}", *obstacle);
    }
    if (wait_for(client.fd(), POLLIN, pause)) {
      return;  // The client has gone.
    }
  }
}

}  // namespace

void Supervisor::answer_when_idle(Connection& asker, protocol::WaitUntilIdle request) {
  IdleCondition& condition = request.condition;
  const std::set<pid_t> wanted(condition.pids.begin(), condition.pids.end());
  Commands commands;
  for (const Connection& connection : connections_) {
    if (const container::Exec* command = connection.command();
        command != nullptr && command->process_tree() && wanted.contains(command->pid())) {
      commands.emplace(command->pid(), command->process_tree());
    }
  }
  if (commands.empty()) {
    return asker.send(protocol::Idle{});
  }
  if (!condition.path.empty()) {
    condition.path = resolve_guest_path(record_, condition.path);
  }
  const Channel client = asker.hand_over();
  try {
    const pid_t watcher = container::fork_process({}, client, [&] {
      container::close_all_except({client.fd()});
      watch(commands, request, container_->pid(), client);
    });
    // The callback keeps `commands` alive, so no other command gets their cgroups meanwhile.
    reaper_.on_exit(watcher, [commands](int /*status*/) {});
  } catch (const Error& error) {
    client.send_error(error);
  }
}

}  // namespace hutch::sandbox
