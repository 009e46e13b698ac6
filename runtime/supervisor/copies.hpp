#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/channel.hpp"
#include "runtime/container/children.hpp"
#include "runtime/container/container.hpp"
#include "runtime/sandbox/state/protocol.hpp"

// The sandbox's half of a copy, whether the sandbox is running or stopped.
namespace hutch::sandbox {

/// The file calls count as copies.
bool is_copy_request(const Message& message);
/// Whether such a request writes to the sandbox's files.
bool changes_files(std::string_view request_name);

/// The processes that do the sandbox's half of copies, one for each. They stay out of its pid
/// namespace and cgroups, so it cannot see them and they are never frozen.
class Copiers {
 public:
  /// Files that are copied in belong to `user`.
  Copiers(container::Reaper& reaper, std::string user) : reaper_(reaper), user_(std::move(user)) {}
  Copiers(const Copiers&) = delete;
  Copiers& operator=(const Copiers&) = delete;
  ~Copiers() { kill_all(); }

  /// The copier answers `client`. Without a `container` to enter, it works on our own root.
  void start(const Channel& client, Message request, const container::Container* container,
             const std::function<void()>& on_exit = {});
  /// Returns when all copiers have ended.
  void kill_all();

  /// A watch does not count, since it only waits.
  [[nodiscard]] bool empty() const;
  [[nodiscard]] bool any_copies_in() const;

 private:
  container::Reaper& reaper_;
  std::string user_;
  /// The name of each copier's request.
  std::map<pid_t, std::string> requests_;
};

/// Mounts a stopped sandbox's files, and serves copies until no client is left. Two mounts of one
/// writable layer would disagree, so all copies share this one. Returns when the mount is gone.
void serve_stopped_sandbox(const protocol::Location& location, const Channel& starter);

}  // namespace hutch::sandbox
