#include <chrono>
#include <cstdlib>
#include <thread>

#include "tests/integration/agent/fixture.hpp"
#include "tests/integration/agent/tampering.hpp"

namespace hutch::test {
namespace {

using TimeLimits = AgentTest;

TEST_F(TimeLimits, TheSupervisorRemovesASandboxAtItsTime) {
  EXPECT_THAT(hutch(Words{"run", "--agent", "--name", "job", "--ttl", "0.2", "probe"} + idle),
              Exits(137));
  EXPECT_THAT(store.entries("sandboxes"), IsEmpty());
  EXPECT_THAT(workspaces(), ElementsAre("job"));
}

TEST_F(TimeLimits, AStoppedSandboxThatHasExpiredFreesItsName) {
  store.must({"run", "--name", "job", "--ttl", "1h", "probe", "true"});
  EXPECT_THAT(run_once({"--name", "job"}, {"true"}), Fails(125, "in use"));
  store.must({"update", "--ttl", "1ms", "job"});
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_THAT(run_once({"--name", "job"}, {"true"}), Succeeds());
}

TEST_F(TimeLimits, CanBeExtendedRemovedAndShortened) {
  start({"--name", "extended", "--ttl", "2", "--idle-timeout", "2"});
  store.must({"update", "--ttl", "1h", "--idle-timeout", "1h", "extended"});
  start({"--name", "lifted", "--ttl", "2", "--idle-timeout", "2"});
  store.must({"update", "--ttl", "-1", "--idle-timeout", "-1", "lifted"});
  EXPECT_THAT(run_once({"--ttl", "2"}, idle), Exits(137));
  EXPECT_EQ(status_of("extended"), "running");
  EXPECT_EQ(status_of("lifted"), "running");
  EXPECT_EQ(inspect("extended").number("/session/idle_timeout"), 3600);

  store.must({"update", "--ttl", "1ms", "extended"});
  EXPECT_TRUE(eventually([&] { return store.entries("sandboxes").size() == 1; }));
  EXPECT_THAT(hutch({"update", "--ttl", "0", "lifted"}), Fails(125, "more than 0"));
  EXPECT_THAT(run_once({"--idle-timeout", "soon"}, {"true"}), Fails(125, "not a duration"));
}

TEST_F(TimeLimits, AnIdleSandboxStopsAndKeepsItsFiles) {
  start({"--name", "job", "--idle-timeout", "1h"});
  prepare("job", "echo kept >/file");
  store.must({"exec", "-d", "job", "sleep", "1000"});
  store.must({"update", "--idle-timeout", "0.2", "job"});
  EXPECT_TRUE(eventually([&] { return status_of("job") == "exited"; }));
  store.must({"cp", "job:/file", host.path()});
  EXPECT_EQ(host.read("file"), "kept\n");
}

TEST_F(TimeLimits, ACommandThatAClientAwaitsIsNotIdleness) {
  start({"--name", "job"});
  Subprocess client(store.command(Words{"exec", "-i", "job"} + sh("echo begun; cat")));
  client.await_output("begun");
  store.must({"update", "--idle-timeout", "50ms", "job"});
  EXPECT_THAT(run_once({"--idle-timeout", "0.3"}, idle), Exits(143));
  EXPECT_EQ(status_of("job"), "running");
  EXPECT_THAT(client.finish(), Succeeds());
  EXPECT_THAT(hutch({"wait", "job"}), Prints("143\n"));
}

TEST_F(TimeLimits, OutputIsNotIdleness) {
  EXPECT_THAT(run_once({"--idle-timeout", "1"}, sh("for i in $(seq 15); do echo; sleep 0.1; done")),
              Succeeds());
}

TEST_F(TimeLimits, ASnapshotUnderWayIsNotIdleness) {
  REQUIRE_CGROUPS();
  REQUIRE_STRACE();
  start_session("job");
  HeldCommand snapshot(store.command({"snapshot", "create", "job", "one"}), "flistxattr");
  ASSERT_EQ(status_of("job"), "paused");
  store.must({"update", "--idle-timeout", "50ms", "job"});
  EXPECT_THAT(run_once({"--idle-timeout", "0.3"}, idle), Exits(143));
  store.must({"update", "--idle-timeout", "1h", "job"});
  EXPECT_THAT(snapshot.finish(), Succeeds());
  EXPECT_THAT(exec("job", {"true"}), Succeeds());
  EXPECT_EQ(status_of("job"), "running");
}

TEST_F(TimeLimits, ANewTimeToLiveDoesNotResetIdleness) {
  start({"--name", "job", "--idle-timeout", "2"});
  EXPECT_TRUE(eventually([&] {
    (void)hutch({"update", "--ttl", "1h", "job"});  // It is refused while the sandbox stops.
    return status_of("job") == "exited";
  }));
  EXPECT_NE(inspect("job").text("/session/expires_at"), "");
}

bool has_quotas() {
  return std::getenv("HUTCH_TEST_QUOTAS") != nullptr;
}

using DiskLimit = AgentTest;

#define REQUIRE_QUOTAS() REQUIRE_HOST(has_quotas(), "needs project quotas, and runs in the guest")

std::string fill(const std::string& path, int mebibytes) {
  return "dd if=/dev/zero of=" + path + " bs=1M count=" + std::to_string(mebibytes);
}

/// ext4 and XFS name the cause differently.
MATCHER(IsOutOfSpace, "") {
  return arg.status != 0 && (arg.err.find("quota exceeded") != std::string::npos ||
                             arg.err.find("No space left") != std::string::npos);
}

TEST_F(DiskLimit, IsRefusedWhereItCannotBeEnforced) {
  EXPECT_THAT(run_once({"--disk-limit", "1k"}, {"true"}), Fails(125, "at least 1"));
  if (!test_user().empty()) {
    EXPECT_THAT(visit("job", "true", {"--disk-limit", "8m"}), Fails(125, "only the host's root"));
  } else if (!has_quotas()) {
    EXPECT_THAT(visit("job", "true", {"--disk-limit", "8m"}), Fails(125, "prjquota"));
  } else {
    EXPECT_THAT(visit("job", "true", {"--disk-limit", "8m", "--userns", "host"}),
                Fails(125, "needs a user namespace"));
  }
  EXPECT_THAT(workspaces(), IsEmpty());
}

TEST_F(DiskLimit, CoversTheLayerAndTheWorkspaceTogether) {
  REQUIRE_QUOTAS();
  start_session("job", {"--disk-limit", "8m"});
  ASSERT_EQ(prepare("job", "echo $(($(stat -f -c '%b * %S' .)))"), std::to_string(8 * mebibyte));
  prepare("job", fill("/file", 5));
  EXPECT_THAT(exec("job", sh(fill("/etc/hosts", 5))), IsOutOfSpace());
  prepare("job", ": >/etc/hosts");
  EXPECT_THAT(exec("job", sh(fill("file", 5))), IsOutOfSpace());
  EXPECT_THAT(visit("neighbour", fill("file", 5), {"--disk-limit", "8m"}), Succeeds());

  EXPECT_THAT(exec("job", sh("for i in $(seq 3000); do true >e$i || exit; done")), IsOutOfSpace());
  store.must({"stop", "-t0", "job"});
  EXPECT_THAT(hutch({"cp", host.write("more", noise(mebibyte)), "job:/"}), IsOutOfSpace());
  EXPECT_THAT(hutch({"start", "job"}), Succeeds());
  EXPECT_THAT(exec("job", sh(fill("more", 1))), IsOutOfSpace());
  EXPECT_THAT(exec("job", sh("rm e* /file; sync; " + fill("file", 5))), Succeeds());
}

TEST_F(DiskLimit, CountsWhatAWorkspaceHadAndEndsWithTheSandbox) {
  REQUIRE_QUOTAS();
  EXPECT_THAT(visit("job", fill("old", 5) + "; ln -s old link"), Succeeds());
  const Outcome limited =
      visit("job", "mv link moved; echo $?; " + fill("/new", 5), {"--disk-limit", "8m"});
  EXPECT_THAT(limited, IsOutOfSpace());
  EXPECT_EQ(limited.out, "0\n");
  EXPECT_THAT(visit("job", fill("new", 10)), Succeeds());
}

TEST_F(DiskLimit, CoversAnonymousVolumesAlsoInAForkAndAfterARollback) {
  REQUIRE_QUOTAS();
  start_session("a", {"--disk-limit", "8m", "-v", "/home"});
  prepare("a", fill("/home/app/file", 5));
  store.must({"snapshot", "create", "a", "one"});
  store.must({"fork", "a", "b"});
  EXPECT_THAT(exec("a", sh(fill("/more", 5))), IsOutOfSpace());
  store.must({"snapshot", "restore", "a", "one"});
  for (const char* id : {"a", "b"}) {
    EXPECT_THAT(exec(id, sh("cat /home/app/notes && " + fill("/more", 2))), Succeeds());
    EXPECT_THAT(exec(id, sh(fill("/home/more", 2))), IsOutOfSpace());
  }
}

TEST_F(DiskLimit, HoldsForAForkAndAfterARollback) {
  REQUIRE_QUOTAS();
  start_session("a", {"--disk-limit", "8m"});
  prepare("a", fill("file", 5) + "; rm /etc/group");
  store.must({"snapshot", "create", "a", "one"});
  store.must({"fork", "a", "b"});
  store.must({"snapshot", "restore", "a", "one"});
  for (const char* id : {"a", "b"}) {
    EXPECT_THAT(exec(id, sh("touch /etc/group && " + fill("/more", 2))), Succeeds());
    EXPECT_THAT(exec(id, sh(fill("/more", 5))), IsOutOfSpace());
  }
}

}  // namespace
}  // namespace hutch::test
