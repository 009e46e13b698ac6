#include "tests/integration/support/fixture.hpp"

namespace hutch::test {
namespace {

class Create : public SandboxTest {
 protected:
  void create(const Words& flags, const Words& command = idle) const {
    ASSERT_THAT(hutch(Words{"create", "--name", "box"} + flags + Words{"probe"} + command),
                Prints(MatchesRegex("[0-9a-f]{64}\n")));
  }

  [[nodiscard]] std::string note() const { return host.write("note", "given"); }
};

using Restart = SandboxTest;

TEST_F(Create, MakesASandboxThatDoesNotRun) {
  create({"-l", "team=red"});
  const JsonValue box = inspect("box");
  EXPECT_EQ(box.text("/state/status"), "created");
  EXPECT_EQ(box.integer("/state/supervisor_pid"), 0);
  EXPECT_THAT(hutch({"ps", "-q"}), Prints(""));
  EXPECT_THAT(hutch({"ps", "-a"}), Prints(HasSubstr("Created")));
  EXPECT_THAT(hutch({"ps", "--filter", "status=created"}), Prints(HasSubstr("box")));
  EXPECT_THAT(exec("box", {"true"}), Fails(125, "start it first"));
  EXPECT_THAT(hutch({"wait", "box"}), Prints("0\n"));
  EXPECT_THAT(hutch({"stop", "box"}), Succeeds());
  EXPECT_EQ(status_of("box"), "created");
  EXPECT_THAT(hutch({"create", "--name", "box", "probe", "true"}), Fails(125, "in use"));
  EXPECT_THAT(hutch({"rm", "box"}), Succeeds());
  EXPECT_THAT(hutch({"ps", "-aq"}), Prints(""));
}

TEST_F(Create, ACopyFindsTheWorkingDirectoryThatAStartWouldMake) {
  REQUIRE_MANY_IDS();
  create({"-u", "app", "-w", "/new/place"}, sh("cat note; stat -c ' %U' . note"));
  EXPECT_THAT(hutch({"cp", note(), "box:/new/place"}), Succeeds());
  EXPECT_EQ(status_of("box"), "created");
  EXPECT_THAT(hutch({"start", "-a", "box"}), Prints("given app\n app\n"));
  EXPECT_EQ(status_of("box"), "exited");
}

TEST_F(Create, AnAgentsWorkspaceIsThereAtOnce) {
  create({"--upload", note()}, sh("cat upload/note note"));
  EXPECT_THAT(hutch({"cp", note(), "box:/mnt/agents"}), Succeeds());
  EXPECT_THAT(hutch({"start", "-a", "box"}), Prints("givengiven"));
}

TEST_F(Create, RmAppliesOnlyAfterARun) {
  create({"--rm", "-i"}, sh("cat /note -; exit 3"));
  EXPECT_THAT(hutch({"cp", note(), "box:/"}), Succeeds());
  EXPECT_EQ(status_of("box"), "created");
  const Outcome ran = hutch({"start", "-ai", "box"}, {.input = " typed"});
  EXPECT_THAT(ran, Exits(3));
  EXPECT_EQ(ran.out, "given typed");
  EXPECT_THAT(hutch({"ps", "-aq"}), Prints(""));
}

TEST_F(Create, AFailedStartCanBeMendedAndTriedAgain) {
  create({"--rm"}, {"/late"});
  EXPECT_THAT(hutch({"start", "box"}), Fails(127, "/late"));
  EXPECT_EQ(status_of("box"), "created");
  EXPECT_THAT(inspect("box").text("/state/error"), HasSubstr("/late"));
  EXPECT_THAT(hutch({"wait", "box"}), Prints("127\n"));
  const std::string script = host.write("late", "#!/bin/sh\necho mended\n", 0755);
  EXPECT_THAT(hutch({"cp", script, "box:/"}), Succeeds());
  EXPECT_THAT(hutch({"start", "-a", "box"}), Prints("mended\n"));
}

TEST_F(Create, ItsTimeToLiveCountsFromNow) {
  create({"--ttl", "1ms"});
  EXPECT_TRUE(eventually([&] { return hutch({"ps", "-aq"}).out.empty(); }));
}

TEST_F(Restart, SendsTheStopSignalAndRunsTheCommandAgain) {
  const std::string id =
      start({}, sh("trap 'echo stopped; exit' TERM; echo started; sleep 1h & wait"));
  await_log(id, "started");
  EXPECT_THAT(hutch({"restart", id}), Prints(id + "\n"));
  await_log(id, "started\nstopped\nstarted");
  EXPECT_EQ(status_of(id), "running");
}

TEST_F(Restart, KeepsASandboxWithRmWhileOthersLookAtIt) {
  const std::string id = start({"--rm"});
  prepare(id, "echo kept > /file");
  Subprocess watcher(Words{"sh", "-c", R"(for i in $(seq 40); do "$@" ps -a || exit; done)", "sh"} +
                     store.command({}));
  for (int round = 0; round < 5; ++round) {
    ASSERT_THAT(hutch({"restart", "-t", "0", id}), Succeeds());
  }
  EXPECT_THAT(watcher.finish(), Succeeds());
  EXPECT_THAT(exec(id, {"cat", "/file"}), Prints("kept\n"));
  EXPECT_THAT(hutch({"stop", id}), Succeeds());
  EXPECT_THAT(hutch({"ps", "-aq"}), Prints(""));
}

TEST_F(Restart, KeepsASandboxWithRmIfTheStartFails) {
  const std::string id = start({"--rm"});
  prepare(id, "echo kept > /file; mv $(which tail) /tail");
  EXPECT_THAT(hutch({"restart", "-t", "0", id}), Fails(127, "tail"));
  EXPECT_EQ(status_of(id), "exited");
  EXPECT_THAT(hutch({"cp", id + ":/file", host.path()}), Succeeds());
  EXPECT_EQ(host.read("file"), "kept\n");
}

TEST_F(Restart, StartsASandboxThatIsPausedOrHasStopped) {
  REQUIRE_CGROUPS();
  const std::string id = start();
  for (const char* verb : {"pause", "kill"}) {
    ASSERT_THAT(hutch({verb, id}), Succeeds());
    EXPECT_THAT(hutch({"restart", id}), Succeeds());
    EXPECT_EQ(status_of(id), "running");
  }
}

}  // namespace
}  // namespace hutch::test
