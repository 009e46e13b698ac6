#include "tests/integration/support/fixture.hpp"

#include <algorithm>
#include <random>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::test {

Words sh(const std::string& script) {
  return {"sh", "-c", script};
}

Words lines(const std::string& text) {
  Words found;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty()) {
      found.emplace_back(line);
    }
  }
  return found;
}

std::string noise(std::size_t size) {
  std::string bytes(size, '\0');
  std::minstd_rand generator(size);
  for (char& byte : bytes) {
    byte = static_cast<char>(generator() >> 8);
  }
  return bytes;
}

void SandboxTest::SetUp() {
  REQUIRE_ROOT();
}

Outcome SandboxTest::hutch(const Words& arguments, const RunOptions& options) const {
  return store.hutch(arguments, options);
}

Outcome SandboxTest::run_once(const Words& flags, const Words& command,
                              const RunOptions& options) const {
  return hutch(Words{"run", "--rm"} + flags + Words{"probe"} + command, options);
}

std::string SandboxTest::start(const Words& flags, const Words& command) const {
  return store.must(Words{"run", "-d"} + flags + Words{"probe"} + command);
}

Outcome SandboxTest::exec(const std::string& id, const Words& command, const Words& flags) const {
  return hutch(Words{"exec"} + flags + Words{id} + command);
}

std::string SandboxTest::prepare(const std::string& id, const std::string& script) const {
  return store.must({"exec", id, "sh", "-ec", script});
}

JsonValue SandboxTest::inspect(const std::string& id) const {
  return JsonValue(store.must({"inspect", id})).at("/0");
}

std::string SandboxTest::status_of(const std::string& id) const {
  return inspect(id).text("/state/status");
}

Words SandboxTest::processes_in(const std::string& id) const {
  Words table = lines(store.must({"exec", id, "ps", "-o", "args"}));
  std::erase(table, "COMMAND");
  std::erase(table, "ps -o args");
  return table;
}

void SandboxTest::await_log(const std::string& id, const std::string& text) const {
  if (!eventually([&] { return store.must({"logs", id}).find(text) != std::string::npos; })) {
    fail(ErrorCode::timed_out, "{} never came in the log of {}", quote(text), id);
  }
}

}  // namespace hutch::test
