#include <sys/wait.h>
#include <unistd.h>

#include <chrono>

#include "base/error.hpp"
#include "base/spawn.hpp"
#include "tests/integration/support/api_fixture.hpp"

namespace hutch::test {
namespace {

using namespace std::chrono_literals;

class ProcessApi : public ApiTest {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    box = must(open_factory().run("box"));
  }

  [[nodiscard]] bool is_sleeping() const {
    return testing::Value(processes_in("box"), Contains(EndsWith("sleep 1000")));
  }

  std::optional<Sandbox> box;
};

TEST_F(ProcessApi, KillReachesAllThatTheCommandStarted) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    const Process process = must(box->exec(sh("setsid sleep 1000 & sleep 2000; true")));
    ASSERT_TRUE(eventually([&] { return is_sleeping(); }));
    must(process.kill(signal));
    EXPECT_EQ(must(process.wait()).signal, signal);
    ASSERT_TRUE(eventually([&] { return !is_sleeping(); }));
  }
}

TEST_F(ProcessApi, SendSignalReachesTheFirstProcessAlone) {
  const Process process = must(box->exec(sh("sleep 1000 & wait")));
  ASSERT_TRUE(eventually([&] { return is_sleeping(); }));
  must(process.send_signal(SIGKILL));
  EXPECT_EQ(must(process.wait()).signal, SIGKILL);
  EXPECT_TRUE(is_sleeping());
  must(process.kill());
  EXPECT_TRUE(eventually([&] { return !is_sleeping(); }));
}

TEST_F(ProcessApi, AForkedChildLeavesTheStatusForItsParent) {
  const Process process = must(box->exec(sh("exit 3")));
  const pid_t pid = check(::fork(), "fork");
  if (pid == 0) {
    ::_exit(process.wait() ? 0 : 1);
  }
  EXPECT_EQ(Child(pid).wait(), 0);
  EXPECT_EQ(must(process.wait()).code, 3);
}

TEST_F(ProcessApi, EachCallThatBlocksCanBeInterrupted) {
  const Process silent = must(box->exec({"sleep", "1000"}, {.in = Input::pipe}));
  const Process unwired = must(box->exec({"sleep", "1000"}, {.out = Output::null}));
  const InterruptScope scope([] { return true; });
  const auto cancelled = FailsWith(ErrorCode::failed, "interrupted");
  EXPECT_THAT(unwired.communicate(), cancelled);
  EXPECT_THAT(silent.wait(), cancelled);
  EXPECT_THAT(silent.wait_for(1h), cancelled);
  EXPECT_THAT(silent.read_out(), cancelled);
  EXPECT_THAT(silent.write(std::string(16 * mebibyte, 'x')), cancelled);
}

}  // namespace
}  // namespace hutch::test
