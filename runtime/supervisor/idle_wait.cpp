#include "runtime/supervisor/idle_wait.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/io.hpp"
#include "runtime/container/activity.hpp"
#include "runtime/container/children.hpp"
#include "runtime/sandbox/plan/process.hpp"

namespace hutch::sandbox {
namespace {

using namespace std::chrono_literals;
using container::Activity;
using Clock = std::chrono::steady_clock;

/// By the pid of the first process.
using Commands = std::multimap<pid_t, std::shared_ptr<const container::ProcessTree>>;

/// What holds the caller up, or nothing. `living` gets the commands that have not ended.
std::optional<std::string> find_obstacle(const Commands& commands, const IdleCondition& condition,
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
    const auto obstacle = find_obstacle(commands, request.condition, init, answer.pids);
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

void answer_when_idle(Connection& asker, protocol::WaitUntilIdle request,
                      const std::list<Connection>& connections, const Record& record,
                      const container::Container& container, container::Reaper& reaper) {
  IdleCondition& condition = request.condition;
  const std::set<pid_t> wanted(condition.pids.begin(), condition.pids.end());
  Commands commands;
  for (const Connection& connection : connections) {
    if (const container::Exec* command = connection.command();
        command != nullptr && command->process_tree() && wanted.contains(command->pid())) {
      commands.emplace(command->pid(), command->process_tree());
    }
  }
  if (commands.empty()) {
    return asker.tell(protocol::Idle{});
  }
  if (!condition.path.empty()) {
    condition.path = resolve_guest_path(record, condition.path);
  }
  const Channel client = asker.hand_over();
  try {
    const pid_t watcher = container::fork_process({}, client, [&] {
      container::close_all_except({client.fd()});
      watch(commands, request, container.pid(), client);
    });
    // Until then their cgroups must not pass to other commands.
    reaper.on_exit(watcher, [commands](int /*status*/) {});
  } catch (const Error& error) {
    client.send_error(error);
  }
}

}  // namespace hutch::sandbox
