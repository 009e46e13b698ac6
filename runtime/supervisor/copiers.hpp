#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/channel.hpp"
#include "runtime/container/children.hpp"
#include "runtime/container/container.hpp"

namespace hutch::sandbox {

bool is_copy_request(const Message& message);

/// The processes that do the sandbox's half of copies, one for each. They stay out of its pid
/// namespace and cgroups, so it cannot see them and they are never frozen.
class Copiers {
 public:
  /// What is copied in belongs to `user`.
  Copiers(container::Reaper& reaper, std::string user) : reaper_(reaper), user_(std::move(user)) {}
  Copiers(const Copiers&) = delete;
  Copiers& operator=(const Copiers&) = delete;
  ~Copiers() { kill_all(); }

  /// The copier answers `client`. Without a `container` to enter, it works on our own root.
  void start(const Channel& client, Message request, const container::Container* container,
             const std::function<void()>& on_exit = {});
  /// Returns when they have ended.
  void kill_all();

  [[nodiscard]] bool empty() const { return requests_.empty(); }
  [[nodiscard]] bool any_copies_in() const;

 private:
  container::Reaper& reaper_;
  std::string user_;
  /// The name of each one's request.
  std::map<pid_t, std::string> requests_;
};

}  // namespace hutch::sandbox
