#include <sys/mman.h>
#include <unistd.h>

#include "tests/integration/support/api_fixture.hpp"

namespace hutch::test {
namespace {

using namespace std::chrono_literals;
using enum SandboxStatus;

class LifecycleApi : public ApiTest {
 protected:
  [[nodiscard]] SandboxConfig config_for(const std::string& script) const {
    SandboxConfig own = config();
    own.command = sh(script);
    return own;
  }
};

TEST_F(LifecycleApi, ASandboxGoesFromCreatedToExited) {
  const SandboxFactory factory = must(SandboxFactory::open(config_for("cat input; exit 3")));
  const Sandbox box = must(factory.create("job"));
  EXPECT_EQ(must(box.status()), created);
  must(box.write_file("input", "given"));
  must(box.start());
  EXPECT_EQ(must(box.wait()), ExitStatus{.code = 3});
  EXPECT_EQ(must(box.status()), exited);
  must(box.restart());
  must(box.wait());
  EXPECT_EQ(must(box.logs()), "givengiven");
  EXPECT_EQ(JsonValue(must(box.inspect())).text("/state/status"), "exited");
  must(box.remove());
  EXPECT_THAT(box.status(), FailsWith(ErrorCode::not_found, "removed"));
}

TEST_F(LifecycleApi, GetAndListFindWhatTheCommandMade) {
  const std::string id = start({"--name", "theirs", "-l", "team=red"});
  const SandboxFactory factory = open_factory();
  EXPECT_EQ(must(factory.get("theirs")).value().container_id(), id);
  EXPECT_FALSE(must(factory.get("nobody")).has_value());
  EXPECT_THAT(must(factory.list()), IsEmpty());
  EXPECT_EQ(must(factory.list(true, {{"team", "red"}})).at(0).labels().at("team"), "red");
  EXPECT_THAT(must(factory.list(true, {{"team", "blue"}})), IsEmpty());
  EXPECT_EQ(must(must(SandboxStore::open(store.root())).find(id.substr(0, 12))).session_id(),
            "theirs");
}

TEST_F(LifecycleApi, LimitsChangeAndAreMeasured) {
  REQUIRE_CGROUPS();
  const Sandbox box = must(open_factory().run("box"));
  must(box.update({.mem_limit = "64m", .pids_limit = 50}));
  must(box.pause());
  EXPECT_EQ(must(box.status()), paused);
  const SandboxStats stats = must(box.stats(1ms));
  EXPECT_EQ(stats.memory_limit, 64 * mebibyte);
  EXPECT_EQ(stats.pids_limit, 50);
  EXPECT_EQ(stats.pids, 1);
  must(box.unpause());
  EXPECT_THAT(box.wait(1ms), FailsWith(ErrorCode::timed_out, "still running"));
  EXPECT_THAT(box.remove({.force = false}), FailsWith(ErrorCode::conflict, "running"));
  must(box.kill());
  EXPECT_EQ(must(box.wait()).signal, SIGKILL);
}

TEST_F(LifecycleApi, ALogIsFollowedAndTellsItsStreamsApart) {
  const auto [box, process] =
      must(run_sandbox(config_for("echo one; read line; echo $line"), {}, {.in = Input::pipe}));
  const LogReader log = must(box.open_logs({.follow = true}));
  EXPECT_EQ(must(log.read()).data, "one\n");
  EXPECT_EQ(must(process.communicate("two\n")).out, "one\ntwo\n");
  EXPECT_EQ(must(log.read()).data, "two\n");
  EXPECT_EQ(must(log.read()).data, "");
  EXPECT_THAT(box.logs({.follow = true}), FailsWith(ErrorCode::invalid_argument, "open_logs"));

  const Sandbox other = must(create_sandbox(config_for("echo oops >&2")));
  EXPECT_EQ(must(must(other.start_attached({.err = Output::pipe})).communicate()).err, "oops\n");
  EXPECT_TRUE(must(must(other.open_logs()).read()).is_stderr);
}

TEST_F(LifecycleApi, ATarTravelsThroughADescriptor) {
  const Sandbox from = must(create_sandbox(config_for("true")));
  const Sandbox to = must(create_sandbox(config_for("true")));
  must(from.write_file("/tree/file", "text"));
  const Fd tar(::memfd_create("tar", MFD_CLOEXEC));
  must(from.copy_tar_out("/tree", tar.get()));
  ASSERT_EQ(::lseek(tar.get(), 0, SEEK_SET), 0);
  must(to.copy_tar_in(tar.get(), "/tmp"));
  EXPECT_EQ(must(to.read_file("/tmp/tree/file")), "text");
}

TEST_F(LifecycleApi, ACommandCanEndWithItsHandle) {
  const Sandbox box = must(open_factory().run("box"));
  EXPECT_EQ(must(box.check_output({"cat"}, {.input = "text"})), "text");
  EXPECT_THAT(box.check_output(sh("echo why >&2; exit 1")), FailsWith(ErrorCode::failed, "why"));
  must(box.exec({"sleep", "1001"}));
  must(box.exec({"sleep", "1002"}, {.kill_on_drop = true}));
  EXPECT_TRUE(eventually(
      [&] { return !testing::Value(processes_in("box"), Contains(HasSubstr("1002"))); }));
  EXPECT_THAT(processes_in("box"), Contains(HasSubstr("1001")));
}

}  // namespace
}  // namespace hutch::test
