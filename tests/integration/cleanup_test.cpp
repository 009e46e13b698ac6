#include <sys/mount.h>

#include <csignal>
#include <optional>
#include <thread>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/pidfd.hpp"
#include "tests/integration/support/fixture.hpp"
#include "tests/integration/support/leftovers.hpp"
#include "tests/integration/support/tcp.hpp"

namespace hutch::test {
namespace {

/// Every test ends by checking that its sandboxes left nothing on the host.
class Cleanup : public SandboxTest {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    store.must(Words{"run", "--rm"} + equipped + Words{"probe", "true"});
    leftovers.emplace(store.root());
  }

  void TearDown() override {
    if (leftovers) {
      EXPECT_THAT(leftovers->in_the_end(), IsEmpty());
    }
  }

  void expect_failed_start(const Words& arguments, int status, const std::string& cause) {
    for (const Words& verb : {Words{"run"}, Words{"run", "-d"}}) {
      EXPECT_THAT(hutch(verb + Words{"--name", "box", "-p", "0:80"} + arguments),
                  Fails(status, cause));
      EXPECT_THAT(leftovers->in_the_end(), IsEmpty()) << "after " << cause;
    }
  }

  void kill_supervisor(const std::string& id) {
    check(::kill(static_cast<pid_t>(inspect(id).integer("/state/supervisor_pid")), SIGKILL),
          "kill the supervisor");
    ASSERT_TRUE(eventually([&] { return status_of(id) == "exited"; }));
  }

  /// Flags that make a sandbox take one of everything.
  const Words equipped =
      Words{"--name", "box", "-p", "0:80", "-v", host.path() + ":/data", "--tmpfs", "/mem"} +
      (test_user() == "single" ? Words{} : Words{"-m", "64m", "--cpus", "1"});
  std::optional<Leftovers> leftovers;
};

TEST_F(Cleanup, TheCheckSeesEachKindOfLeftover) {
  REQUIRE_HOST_ROOT("make a veth pair");
  const std::string id = start(equipped);
  EXPECT_THAT(leftovers->now(),
              AllOf(Contains(MatchesRegex("process .* hutch-supervis.*")),
                    Contains(MatchesRegex("cgroup .*" + id)), Contains(StartsWith("link ")),
                    Contains(MatchesRegex("file .*" + id))));
  EXPECT_THAT(leftovers->now(), Not(Contains(StartsWith("mount "))));
  store.must({"rm", "-f", id});

  check(::mount("none", host.path().c_str(), "tmpfs", 0, nullptr), "mount a tmpfs");
  EXPECT_THAT(leftovers->now(), Contains(StartsWith("mount ")));
  check(::umount(host.path().c_str()), "unmount the tmpfs");
}

TEST_F(Cleanup, RmOfABusySandbox) {
  start(equipped, {"probe", "serve", "0.0.0.0", "80"});
  await_log("box", "listening");
  const Fd client = try_connect(static_cast<int>(inspect("box").integer("/network/ports/0/host")));
  prepare("box", "setsid sleep 1000 &");
  store.must({"exec", "-d", "-t", "box", "sleep", "1000"});
  store.must({"cp", "box:/etc", host.path()});
  EXPECT_THAT(hutch({"rm", "-f", "box"}), Succeeds());
}

TEST_F(Cleanup, AStoppedSandboxHoldsOnlyFiles) {
  start(equipped);
  store.must({"stop", "box"});
  store.must({"cp", "box:/etc", host.path()});
  const auto only_files = testing::Each(StartsWith("file "));
  EXPECT_TRUE(eventually([&] { return testing::Value(leftovers->now(), only_files); }))
      << testing::PrintToString(leftovers->now());
  EXPECT_THAT(hutch({"rm", "box"}), Succeeds());
}

TEST_F(Cleanup, ALongLivedSandboxAccumulatesNothing) {
  start(equipped, {"probe", "serve", "0.0.0.0", "80"});
  await_log("box", "listening");
  const JsonValue box = inspect("box");
  const auto holdings = [&] {
    const std::string script =
        "ls /proc/$0/fd; grep -ls \"^PPid:.$0$\" /proc/*/status; find $@ -type d";
    return run(sh(script) + Words{std::to_string(box.integer("/state/supervisor_pid"))} +
               box.texts("/cgroups"))
        .out;
  };
  const std::size_t at_first = lines(holdings()).size();
  constexpr std::size_t rounds = 32;
  for (std::size_t round = 0; round < rounds; ++round) {
    prepare("box", "usleep 1000 &");
    store.must({"exec", "-t", "--timeout", "1h", "box", "true"});
    store.must({"exec", "-d", "box", "true"});
    EXPECT_THAT(exec("box", {"no-such-program"}), Exits(127));
    store.must({"cp", "box:/etc/passwd", host.path()});
    EXPECT_EQ(ask(static_cast<int>(box.integer("/network/ports/0/host")), ""), "echo:");
  }
  // A few cgroups are kept for reuse, with four lines each. A leak would leave something from every
  // round.
  EXPECT_TRUE(eventually([&] { return lines(holdings()).size() < at_first + rounds; }))
      << holdings();
  store.must({"rm", "-f", "box"});
}

TEST_F(Cleanup, RunRmInTheForeground) {
  EXPECT_THAT(run_once(equipped, sh("sleep 1000 & exit 3")), Exits(3));
  EXPECT_THAT(store.entries("sandboxes"), IsEmpty());
}

TEST_F(Cleanup, RunRmInTheBackground) {
  start(equipped + Words{"--rm"});
  EXPECT_THAT(hutch({"kill", "box"}), Succeeds());
  EXPECT_TRUE(eventually([&] { return store.entries("sandboxes").empty(); }));
}

TEST_F(Cleanup, AMissingImage) {
  expect_failed_start({"--pull", "never", "no-such-image"}, 125, "no-such-image");
}

TEST_F(Cleanup, ATakenPort) {
  const Listener rival;
  const std::string port = std::to_string(rival.port());
  expect_failed_start({"-p", port + ":81", "probe"}, 125, port);
}

TEST_F(Cleanup, ABadLimit) {
  expect_failed_start({"-m", "lots", "probe"}, 125, "lots");
  expect_failed_start({"-m", "1m", "probe"}, 125, "memory");
  expect_failed_start({"--cpu-quota", "10", "probe"}, 125, "quota");
  expect_failed_start({"--cpu-quota", "50000", "--cpu-period", "2000000", "probe"}, 125, "period");
  expect_failed_start({"--cpus", "1", "--cpu-quota", "50000", "probe"}, 125, "cpus");
  expect_failed_start({"--pids-limit", "1", "probe"}, 125, "pids");
  expect_failed_start({"--pids-limit", "99999999999", "probe"}, 125, "pids");
}

TEST_F(Cleanup, ACommandThatCannotStart) {
  expect_failed_start({"probe", "no-such-program"}, 127, "no-such-program");
  expect_failed_start({"probe", "/etc/passwd"}, 126, "/etc/passwd");
  expect_failed_start({"-u", "stranger", "probe"}, 125, "stranger");
  expect_failed_start({"-w", "/etc/passwd", "probe"}, 125, "/etc/passwd");
}

TEST_F(Cleanup, ABadMount) {
  expect_failed_start({"--mount", "type=bind,dst=/data,src=" + host / "absent", "probe"}, 125,
                      "absent");
  expect_failed_start({"-v", host.path() + ":/etc/passwd", "probe"}, 125, "/etc/passwd");
  expect_failed_start({"-v", host.path() + ":relative", "probe"}, 125, "relative");
  expect_failed_start({"--tmpfs", "/mem:size=lots", "probe"}, 125, "lots");
  expect_failed_start({"--device", host / "absent", "probe"}, 125, "absent");
}

TEST_F(Cleanup, ABadPolicy) {
  expect_failed_start({"--cap-add", "FLY", "probe"}, 125, "FLY");
  expect_failed_start({"--network", "mesh", "probe"}, 125, "mesh");
  expect_failed_start({"-p", "70000:80", "probe"}, 125, "70000");
  expect_failed_start({"--security-opt", "magic", "probe"}, 125, "magic");
  expect_failed_start({"--security-opt", "seccomp=" + host.write("bad.json", "{"), "probe"}, 125,
                      "bad.json");
  const std::string typo = host.write("typo.json", R"({"defaultAction": "SCMP_ACT_ALLOW",
      "syscalls": [{"names": ["mkdri"], "action": "SCMP_ACT_ERRNO"}]})");
  expect_failed_start({"--security-opt", "seccomp=" + typo, "probe"}, 125, "mkdri");
}

TEST_F(Cleanup, RmAfterTheSupervisorWasKilled) {
  start(equipped);
  Subprocess client(store.command(Words{"exec", "box"} + sh("echo ready; exec sleep 1000")));
  client.await_output("ready");
  kill_supervisor("box");
  EXPECT_THAT(client.finish(), Not(Succeeds()));
  EXPECT_THAT(hutch({"wait", "box"}), Prints(Not("0\n")));
  EXPECT_THAT(hutch({"rm", "box"}), Succeeds());
}

TEST_F(Cleanup, StartAfterTheSupervisorOfAPausedSandboxWasKilled) {
  REQUIRE_CGROUPS();
  start(equipped);
  prepare("box", "echo kept >/tmp/file; sleep 1000 &");
  store.must({"pause", "box"});
  kill_supervisor("box");
  EXPECT_THAT(hutch({"start", "box"}), Succeeds());
  EXPECT_THAT(exec("box", {"cat", "/tmp/file"}), Prints("kept\n"));
  EXPECT_EQ(processes_in("box").size(), 2);
  EXPECT_THAT(hutch({"rm", "-f", "box"}), Succeeds());
}

TEST_F(Cleanup, NoProcessOutlivesAKilledSupervisor) {
  REQUIRE_MANY_IDS();
  start(equipped + Words{"-u", "app"});
  prepare("box", "setsid sleep 1000 &");
  const JsonValue box = inspect("box");
  check(::kill(static_cast<pid_t>(box.integer("/state/supervisor_pid")), SIGKILL),
        "kill the supervisor");
  // No command of Hutch's runs meanwhile, so it is the kernel that ends them.
  const std::string events = box.text("/cgroups/0") + "/cgroup.events";
  EXPECT_TRUE(
      eventually([&] { return read_file(current_directory, events).starts_with("populated 0"); }));
  EXPECT_THAT(hutch({"rm", "box"}), Succeeds());
}

TEST_F(Cleanup, NoCopyOutlivesAKilledSupervisor) {
  start({"--name", "box"});
  const Subprocess stalled(store.command({"cp", "-", "box:/tmp"}));
  const JsonValue box = inspect("box");
  const std::string list =
      fmt::format("/proc/{0}/task/{0}/children", box.integer("/state/supervisor_pid"));
  Words children;
  ASSERT_TRUE(eventually([&] {
    children = lines(must_run(sh("tr ' ' '\\n' <" + list)));
    std::erase(children, std::to_string(box.integer("/state/pid")));
    return children.size() == 1;
  }));
  const Fd copier = open_pidfd(std::stoi(children.front()));
  kill_supervisor("box");
  EXPECT_TRUE(wait_for(copier, POLLIN, test_timeout));
  EXPECT_THAT(hutch({"rm", "box"}), Succeeds());
}

TEST_F(Cleanup, RmAfterInitWasKilled) {
  start(equipped);
  check(::kill(static_cast<pid_t>(inspect("box").integer("/state/pid")), SIGKILL), "kill init");
  EXPECT_THAT(hutch({"wait", "box"}), Prints("137\n"));
  EXPECT_THAT(hutch({"rm", "box"}), Succeeds());
}

TEST_F(Cleanup, AClientKilledAtAnyMomentLeavesANameThatCanBeUsedAgain) {
  const auto kill_during = [&](const Words& arguments, std::chrono::microseconds delay) {
    Subprocess client(store.command(arguments));
    std::this_thread::sleep_for(delay);
    client.signal(SIGKILL);
    client.finish();
    // Whether there is anything to remove depends on the moment.
    (void)hutch({"rm", "-f", "box"});
  };
  for (int step = 0; step < 25; ++step) {
    const std::chrono::microseconds delay(step * step * 40);
    kill_during(Words{"run", "-d"} + equipped + Words{"probe"} + idle, delay);
    ASSERT_THAT(hutch(Words{"run", "-d"} + equipped + Words{"probe"} + idle), Succeeds());
    kill_during({"rm", "-f", "box"}, delay);
  }
  EXPECT_THAT(hutch({"ps", "-aq"}), Prints(""));
}

}  // namespace
}  // namespace hutch::test
