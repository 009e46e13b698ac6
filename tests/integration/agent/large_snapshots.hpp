#pragma once

#include <algorithm>

#include "tests/integration/agent/fixture.hpp"

namespace hutch::test {

/// Makes the root filesystem and the workspace too large to be copied for each fork.
inline constexpr const char* add_ballast = "head -c 2000000 /dev/urandom | tee /ballast >ballast;";

class LargeSnapshots : public AgentTest {
 protected:
  void snapshot(const std::string& id, const std::string& name = "base") const {
    while_still(id, [&] { store.must({"snapshot", "create", id, name}); });
  }
  void fork_from(const std::string& id, const std::string& name,
                 const std::string& snapshot = "base") const {
    store.must({"fork", "--snapshot", snapshot, id, name});
  }
  /// Runs `script` in the session "source", and forks "fork" from a large snapshot of that.
  void fork_after(const std::string& script, const Words& flags = {}) const {
    start_session("source", flags);
    prepare("source", add_ballast + script);
    snapshot("source");
    fork_from("source", "fork");
  }

  [[nodiscard]] std::size_t layers() const { return store.entries("layers").size(); }
  [[nodiscard]] std::size_t files_named(const std::string& name) const {
    return lines(run({"find", store.root(), "-name", name}).out).size();
  }
  [[nodiscard]] std::string path_of(const std::string& id) const {
    const Words ids = workspaces();
    return column({"workspace", "ls"}, "path").at(std::ranges::find(ids, id) - ids.begin());
  }
};

}  // namespace hutch::test
