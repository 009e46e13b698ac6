#pragma once

#include <csignal>
#include <string>

#include "tests/integration/support/fixture.hpp"

namespace hutch::test {

class AgentTest : public SandboxTest {
 protected:
  void start_session(const std::string& id, const Words& flags = {}) const {
    start(Words{"--agent", "--name", id} + flags);
  }

  /// Runs a script in a sandbox of the session, which goes when the script ends.
  [[nodiscard]] Outcome visit(const std::string& id, const std::string& script,
                              const Words& flags = {}) const {
    return run_once(Words{"--agent", "--name", id} + flags, sh(script));
  }

  [[nodiscard]] JsonValue json(const Words& arguments) const {
    return JsonValue(store.must(arguments + Words{"--json"}));
  }

  /// One field of each item of a listing.
  [[nodiscard]] Words column(const Words& arguments, const std::string& field) const {
    const JsonValue items = json(arguments);
    Words values;
    for (std::size_t index = 0; index < items.size(); ++index) {
      values.push_back(items.text("/" + std::to_string(index) + "/" + field));
    }
    return values;
  }

  [[nodiscard]] Words workspaces() const { return column({"workspace", "ls"}, "session_id"); }
  [[nodiscard]] Words sandboxes() const { return column({"ps", "-a"}, "name"); }

  /// Without cgroups, only the files of a sandbox that has stopped can be copied.
  void while_still(const std::string& id, const std::function<void()>& work) const {
    if (test_user() != "single") {
      return work();
    }
    store.must({"stop", "-t0", id});
    work();
    store.must({"start", id});
  }

  void kill_supervisor(const std::string& id) const {
    ASSERT_EQ(::kill(static_cast<pid_t>(inspect(id).integer("/state/supervisor_pid")), SIGKILL), 0);
  }
};

}  // namespace hutch::test
