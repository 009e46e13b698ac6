#include "tests/integration/support/fixture.hpp"

namespace hutch::test {
namespace {

using testing::Each;
using Debug = SandboxTest;

const RunOptions debugging{.environment = {"HUTCH_DEBUG=1"}};

/// Each line has a time and a program, and these stages are among them.
void expect_stages(const Outcome& outcome, const Words& stages) {
  EXPECT_THAT(outcome, Succeeds());
  EXPECT_THAT(lines(outcome.err), Each(MatchesRegex(R"([0-9T:.-]+Z hutch[a-z-]*\[[0-9]+\]: .+)")));
  for (const std::string& stage : stages) {
    EXPECT_THAT(lines(outcome.err), Contains(ContainsRegex(stage)));
  }
}

TEST_F(Debug, TheFlagAndTheVariableLogEachStageOfARun) {
  const Words stages = {"hutch\\[.*resolved the image", "supervisor.*overlay",
                        "supervisor.*started the command", "supervisor.*ended with status 0"};
  expect_stages(hutch({"--debug", "run", "--rm", "probe", "true"}), stages);
  expect_stages(run_once({"--debug"}, {"true"}), stages);
  expect_stages(run_once({}, {"true"}, debugging), stages);
}

TEST_F(Debug, ASupervisorLogsOnlyForTheClientThatAsks) {
  // The harness waits for the end of stderr, so this also shows that the supervisor lets go of it.
  expect_stages(hutch({"--debug", "run", "-d", "--name", "box", "probe", "sleep", "1h"}),
                {"supervisor.*started the command"});
  EXPECT_EQ(exec("box", {"true"}).err, "");
  expect_stages(exec("box", {"sleep", "1h"}, {"--debug", "-d"}), {"supervisor.*request exec"});
  EXPECT_EQ(hutch({"exec", "box", "true"}, {.environment = {"HUTCH_DEBUG=0"}}).err, "");
}

TEST_F(Debug, BothHalvesOfACopyLog) {
  const std::string id = start();
  const std::string file = host.write("file", "text");
  const Words stages = {"hutch\\[.*asking for a copy-in", "supervisor.*copier"};
  expect_stages(hutch({"cp", file, id + ":/"}, debugging), stages);
  ASSERT_THAT(hutch({"kill", id}), Succeeds());
  expect_stages(hutch({"cp", file, id + ":/"}, debugging), stages + Words{"stopped sandbox"});
}

TEST_F(Debug, NoValueOrArgumentIsLogged) {
  const Words flags = {"--debug", "-e", "TOKEN=s3cret-variable"};
  const Words command = sh(": s3cret-argument");
  for (const Outcome& outcome :
       {run_once(flags + Words{"-l", "a=s3cret-label"}, command), exec(start(), command, flags)}) {
    expect_stages(outcome, {"supervisor"});
    EXPECT_THAT(outcome.err, Not(HasSubstr("s3cret")));
  }
}

TEST_F(Debug, ACommandGetsNothingOfTheLog) {
  const Words command = sh("env | grep HUTCH_; ls /proc/$$/fd");
  const std::string id = start();
  EXPECT_THAT(run_once({"--debug"}, command), Prints(run_once({}, command).out));
  EXPECT_THAT(exec(id, command, {"--debug"}), Prints(exec(id, command).out));
}

}  // namespace
}  // namespace hutch::test
