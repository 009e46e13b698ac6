#include "tests/integration/support/api_fixture.hpp"

namespace hutch::test {
namespace {

using namespace std::chrono_literals;

using SessionApi = ApiTest;

void as_agent(SandboxConfig& config) {
  config.agent = true;
}

TEST_F(SessionApi, AWorkspaceLastsUntilItIsPurged) {
  const SandboxFactory factory = open_factory();
  const SessionStore sessions = must(SessionStore::open(store.root()));
  EXPECT_EQ(output_of(must(factory.run("job", {}, as_agent)), sh("pwd | tee file")),
            "/mnt/agents\n");
  EXPECT_THAT(sessions.remove_workspace("job"), FailsWith(ErrorCode::conflict, "has a sandbox"));
  must(factory.remove("job"));
  must(sessions.download_file("job", "file", host.path()));
  EXPECT_EQ(host.read("file"), "/mnt/agents\n");
  EXPECT_EQ(output_of(must(factory.run("job")), {"cat", "file"}), "/mnt/agents\n");
  must(factory.remove("job"));
  must(factory.remove("job", true));
  EXPECT_THAT(must(sessions.workspaces()), IsEmpty());
  EXPECT_THAT(factory.remove("job", true), FailsWith(ErrorCode::not_found, "no session"));
}

TEST_F(SessionApi, AKnownIdGetsWhatItAsksForOrFails) {
  const SandboxFactory factory = open_factory();
  must(must(SessionStore::open(store.root())).create_memory_store("notes"));
  must(factory.run("plain"));
  EXPECT_THAT(factory.run("plain", {}, as_agent), FailsWith(ErrorCode::conflict, "agent"));
  must(factory.run("job", {}, [](SandboxConfig& config) { config.memory_stores = {"notes:rw"}; }));
  EXPECT_THAT(factory.run("job", {}, [](auto& config) { config.memory_stores = {"notes:ro"}; }),
              FailsWith(ErrorCode::conflict, "memory_stores"));
  EXPECT_THAT(factory.run("job", {}, [](auto& config) { config.ttl = "1h"; }),
              FailsWith(ErrorCode::conflict, "ttl"));
  const Sandbox job = must(factory.run(
      "job", {}, [&](SandboxConfig& config) { config.uploads = {host.write("brief", "late")}; }));
  EXPECT_EQ(output_of(job, {"cat", "upload/brief"}), "late");
}

TEST_F(SessionApi, ForksAreTheFactorysAndTimeLimitsChange) {
  REQUIRE_CGROUPS();
  const SandboxFactory factory = open_factory();
  const Sandbox source = must(factory.run("a", {}, as_agent));
  must(source.write_file("/mnt/agents/file", "content"));
  const Sandbox copy = must(source.fork("b"));
  EXPECT_THAT(must(copy.diff()),
              ElementsAre(FileChange{FileChange::Kind::added, "/mnt/agents/file"}));
  EXPECT_EQ(must(factory.list()).size(), 2);
  EXPECT_THAT(copy.set_ttl(0ms), FailsWith(ErrorCode::invalid_argument, "more than 0"));
  must(copy.set_ttl(1ms));
  EXPECT_TRUE(eventually([&] { return must(factory.list()).size() == 1; }));
}

}  // namespace
}  // namespace hutch::test
