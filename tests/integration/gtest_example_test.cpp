// The program of examples/gtest, run as its users would run it.

#include <csignal>

#include "tests/integration/support/fixture.hpp"

namespace hutch::test {
namespace {

class GoogleTestExample : public SandboxTest {
 protected:
  const Words program = {built_file("examples/example_test")};
  const RunOptions in_our_store{.environment = {"HUTCH_ROOT=" + store.root()}};
};

TEST_F(GoogleTestExample, PassesAndLeavesNoSandbox) {
  EXPECT_THAT(run(program, in_our_store), Prints(HasSubstr("[  PASSED  ] 3 tests.")));
  EXPECT_THAT(store.entries("sandboxes"), IsEmpty());
}

TEST_F(GoogleTestExample, LeavesNoSandboxWhenItIsKilled) {
  REQUIRE_PROGRAM("strace");
  // A sandbox is running by the time that the program connects to its supervisor.
  const Outcome killed =
      run(Words{"strace", "-e", "trace=connect", "-e", "inject=connect:signal=KILL"} + program,
          in_our_store);
  ASSERT_THAT(killed, Fails(-SIGKILL, "connect("));
  EXPECT_TRUE(eventually([&] { return store.entries("sandboxes").empty(); }));
}

}  // namespace
}  // namespace hutch::test
