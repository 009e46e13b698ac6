#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "base/files.hpp"
#include "tests/integration/support/api_fixture.hpp"

namespace hutch::test {
namespace {

using namespace std::chrono_literals;

class SandboxApi : public ApiTest {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    box = must(open_factory().run("box", {}, [](SandboxConfig& own) {
      own.mem_limit = test_user() == "single" ? std::nullopt : std::optional("64m");
    }));
  }

  [[nodiscard]] Completed complete(const Words& command, const ExecOptions& options = {}) const {
    return must(must(box->exec(command, options)).communicate());
  }

  std::optional<Sandbox> box;
};

void read_until(const Process& process, const std::string& text) {
  for (std::string seen; seen.find(text) == std::string::npos;) {
    const std::string chunk = must(process.read_out());
    ASSERT_FALSE(chunk.empty()) << text << " never came after " << seen;
    seen += chunk;
  }
}

TEST_F(SandboxApi, OutputGoesWhereTheOptionsSay) {
  const Words script = sh("echo out; echo err >&2");
  const auto streams = [&](const ExecOptions& options) {
    const Completed done = complete(script, options);
    return Words{done.out, done.err};
  };
  EXPECT_THAT(streams({}), ElementsAre("out\nerr\n", ""));
  EXPECT_THAT(streams({.err = Output::pipe}), ElementsAre("out\n", "err\n"));
  EXPECT_THAT(streams({.err = Output::null}), ElementsAre("out\n", ""));
  EXPECT_THAT(streams({.out = Output::null, .err = Output::pipe}), ElementsAre("", "err\n"));
}

TEST_F(SandboxApi, ExecTakesVariablesADirectoryAndAUser) {
  REQUIRE_MANY_IDS();
  EXPECT_EQ(output_of(*box, sh("echo $A $PWD $(id -un)"),
                      {.env = {{"A", "b"}}, .cwd = "/tmp", .user = "app"}),
            "b /tmp app\n");
}

TEST_F(SandboxApi, TheStatusTellsEndingsApart) {
  EXPECT_EQ(complete(sh("exit 137")).status, (ExitStatus{.code = 137}));
  EXPECT_EQ(complete(sh("kill -KILL $$")).status, (ExitStatus{.code = 137, .signal = SIGKILL}));

  const ExitStatus late = complete({"sleep", "1000"}, {.timeout = 50ms}).status;
  EXPECT_EQ(late.code, 124);
  EXPECT_TRUE(late.timed_out);
}

TEST_F(SandboxApi, TheStatusSaysThatMemoryRanOut) {
  REQUIRE_CGROUPS();
  ASSERT_EQ(inspect("box").integer("/limits/memory"), 64 * mebibyte);
  EXPECT_EQ(complete({"probe", "allocate", "128"}).status,
            (ExitStatus{.code = 137, .signal = SIGKILL, .out_of_memory = true}));
}

TEST_F(SandboxApi, AFailedLaunchIsAnError) {
  EXPECT_THAT(box->exec({"no-such"}), FailsWith(ErrorCode::command_not_found, "no-such"));
  EXPECT_THAT(box->exec({"/etc"}), FailsWith(ErrorCode::command_not_executable, "/etc"));
  EXPECT_THAT(box->exec({}), FailsWith(ErrorCode::invalid_argument, ""));
  EXPECT_THAT(box->exec({"echo", {"a\0b", 3}}), FailsWith(ErrorCode::invalid_argument, ""));
  EXPECT_THAT(box->exec({"true"}, {.env = {{"A=B", "c"}}}),
              FailsWith(ErrorCode::invalid_argument, "environment"));
}

TEST_F(SandboxApi, ALongCommandLineArrivesWhole) {
  const Words arguments(10, std::string(100'000, 'x'));
  EXPECT_EQ(output_of(*box, sh("echo -n $0$@ | tr -d ' ' | wc -c") + arguments), "1000000\n");
}

TEST_F(SandboxApi, AProcessStreamsBothWays) {
  const Process process =
      must(box->exec(sh("read a; echo $a; cat >&2"), {.in = Input::pipe, .err = Output::pipe}));
  must(process.write("one\n"));
  EXPECT_EQ(must(process.read_out()), "one\n");
  must(process.write("two"));
  EXPECT_EQ(must(process.read_err()), "two");
  EXPECT_EQ(must(process.wait_for(10ms)), std::nullopt);

  must(process.close_input());
  EXPECT_EQ(must(process.read_out()), "");
  EXPECT_EQ(must(process.wait()), ExitStatus{});
  EXPECT_EQ(must(process.wait_for(0ms)), ExitStatus{});
  EXPECT_FALSE(process.write("late"));
}

TEST_F(SandboxApi, CommunicateNeverDeadlocksOnFullPipes) {
  const std::string data = noise(8 * mebibyte);
  const Process process =
      must(box->exec({"tee", "/dev/stderr"}, {.in = Input::pipe, .err = Output::pipe}));
  const Completed done = must(process.communicate(data));
  EXPECT_TRUE(done.out == data);
  EXPECT_TRUE(done.err == data);
}

TEST_F(SandboxApi, ShortOutputCanBeReadAfterTheWait) {
  const Process process = must(box->exec({"echo", "kept"}));
  EXPECT_EQ(must(process.wait()).code, 0);
  EXPECT_EQ(must(process.read_out()), "kept\n");
}

TEST_F(SandboxApi, KillSignalsTheCommand) {
  const Process process = must(box->exec({"sleep", "1000"}));
  must(process.kill(SIGTERM));
  EXPECT_EQ(must(process.wait()), (ExitStatus{.code = 143, .signal = SIGTERM}));
  EXPECT_TRUE(process.kill()) << "it does nothing once the command has ended";
}

TEST_F(SandboxApi, ATerminalCanBeResized) {
  const Process process = must(box->exec(sh("stty size; read line; stty size"),
                                         {.in = Input::pipe, .tty = TerminalSize{31, 97}}));
  read_until(process, "31 97");
  must(process.resize({50, 132}));
  EXPECT_THAT(must(process.communicate("\n")).out, HasSubstr("50 132"));

  const Process plain = must(box->exec({"sleep", "1000"}));
  EXPECT_THAT(plain.resize({}), FailsWith(ErrorCode::invalid_argument, ""));
  EXPECT_THAT(plain.write("x"), FailsWith(ErrorCode::invalid_argument, ""));
}

TEST_F(SandboxApi, DroppingAProcessLeavesItRunningUnderItsTimeout) {
  must(box->exec(sh("cat; seq 100000 && exec sleep 1000"), {.in = Input::pipe}));
  must(box->exec({"sleep", "2000"}, {.timeout = 200ms}));
  EXPECT_TRUE(eventually([&] {
    return testing::Value(processes_in("box"),
                          AllOf(Contains(EndsWith("sleep 1000")), testing::SizeIs(2)));
  }));
}

TEST_F(SandboxApi, UploadPutsAFileOrTreeUnderItsName) {
  const std::string large = host.write("tree/sub/large", noise(3 * mebibyte));
  std::vector<std::uint64_t> reports;
  must(box->upload_file(large, "/new/dir", [&](std::uint64_t bytes) { reports.push_back(bytes); }));
  ASSERT_THAT(reports, Not(IsEmpty()));
  EXPECT_TRUE(std::ranges::is_sorted(reports));
  EXPECT_EQ(reports.back(), 3 * mebibyte);

  must(box->upload_file(host / "tree/", "/new"));
  EXPECT_EQ(output_of(*box, sh("cd /new; cmp dir/large tree/sub/large && wc -c <dir/large")),
            "3145728\n");
  EXPECT_THAT(box->upload_file(host / "absent", "/unmade"),
              FailsWith(ErrorCode::not_found, "absent"));
  EXPECT_THAT(exec("box", {"test", "-e", "/unmade"}), Exits(1));
}

TEST_F(SandboxApi, DownloadLandsByTheShapeOfItsDestination) {
  std::uint64_t reported = 0;
  must(box->download_file("/home/app/notes", host / "new/renamed",
                          [&](std::uint64_t bytes) { reported = bytes; }));
  must(box->download_file("/home/app/notes", host / "new"));
  must(box->download_file("/home/app/notes", host / "slash/"));
  must(box->download_file("/home/app", host / "tree"));
  must(box->download_file("/home/app", host / "tree"));
  for (const char* file :
       {"new/renamed", "new/notes", "slash/notes", "tree/notes", "tree/app/notes"}) {
    EXPECT_EQ(host.read(file), "from the image\n") << file;
  }
  EXPECT_EQ(reported, host.read("new/notes").size());

  EXPECT_THAT(box->download_file("/absent", host / "new/notes"),
              FailsWith(ErrorCode::not_found, "/absent"));
  EXPECT_EQ(host.read("new/notes"), "from the image\n");
  EXPECT_THAT(box->download_file("", host.path()), FailsWith(ErrorCode::invalid_argument, ""));
  EXPECT_THAT(box->download_file("/etc", ""), FailsWith(ErrorCode::invalid_argument, ""));
}

TEST_F(SandboxApi, WaitForPortNeedsAListenerButNoPublishing) {
  EXPECT_THAT(box->wait_for_port(80, 50ms), FailsWith(ErrorCode::timed_out, "80"));
  must(box->exec(sh("sleep 0.2; exec probe serve 127.0.0.1 80")));
  must(box->wait_for_port(80, test_timeout));
  EXPECT_EQ(output_of(*box, {"probe", "connect", "127.0.0.1", "80"}), "ok\n");

  store.must({"stop", "box"});
  EXPECT_THAT(box->wait_for_port(80, test_timeout), FailsWith(ErrorCode::not_running, ""));
}

TEST_F(SandboxApi, TheLibraryLeavesItsHostProcessAsItWas) {
  const auto state = [] {
    Words facts = list_directory(open_directory(current_directory, "/proc/self/fd"));
    for (const char* link : {"cwd", "ns/mnt", "ns/net", "ns/pid_for_children", "ns/user"}) {
      facts.push_back(read_link(current_directory, std::string("/proc/self/") + link));
    }
    for (const std::string& line : lines(read_file(current_directory, "/proc/self/status"))) {
      if (testing::Value(line, MatchesRegex("(Umask|Threads|Sig(Blk|Ign|Cgt)|[UG]id):.*"))) {
        facts.push_back(line);
      }
    }
    return facts;
  };
  const Words before = state();
  {
    const Sandbox sandbox = must(open_factory().run("second", 0));
    must(sandbox.upload_file(host.write("file", "x"), "/tmp"));
    must(sandbox.download_file("/tmp/file", host / "back"));
    EXPECT_EQ(output_of(sandbox, {"cat", "/tmp/file"}), "x");
    must(sandbox.remove());
  }
  EXPECT_EQ(state(), before);
  EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1) << "a child is left to be reaped";
}

}  // namespace
}  // namespace hutch::test
