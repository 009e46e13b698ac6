#include <algorithm>
#include <chrono>
#include <thread>

#include "base/files.hpp"
#include "tests/integration/support/fixture.hpp"

namespace hutch::test {
namespace {

using testing::AnyOf;

class Limits : public SandboxTest {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    REQUIRE_CGROUPS();
  }

  /// The path on the host of a file in the sandbox's cgroups, by its name in v2 or else in v1.
  [[nodiscard]] std::string cgroup_file(const std::string& id, const Words& names) const {
    for (const std::string& cgroup : inspect(id).texts("/cgroups")) {
      for (const std::string& name : names) {
        std::string path = cgroup + '/' += name;
        if (try_status_of(current_directory, path)) {
          return path;
        }
      }
    }
    throw std::runtime_error("the sandbox's cgroups have no " + names.front());
  }

  [[nodiscard]] std::string setting(const std::string& id, const Words& names) const {
    return lines(read_file(current_directory, cgroup_file(id, names))).at(0);
  }

  [[nodiscard]] std::size_t memory_limit(const std::string& id) const {
    return std::stoull(setting(id, {"memory.max", "memory.limit_in_bytes"}));
  }

  /// The cores that the sandbox used over the next second, by its cgroup's accounting.
  [[nodiscard]] double measure_cores(const std::string& id) const {
    const std::string file = cgroup_file(id, {"cpu.stat"});
    const auto used = [&] {
      const std::string text = read_file(current_directory, file);
      return std::chrono::microseconds(std::stoll(text.substr(text.find("usage_usec ") + 11)));
    };
    const auto began = std::chrono::steady_clock::now();
    const auto used_before = used();
    std::this_thread::sleep_for(std::chrono::seconds(1));
    const std::chrono::duration<double> used_since = used() - used_before;
    return used_since / (std::chrono::steady_clock::now() - began);
  }

  /// A busy machine can only lower a reading, so none may pass the quota and one must come near.
  void expect_to_use_cores(const std::string& id, double cores) const {
    const std::string weight = cgroup_file(id, {"cpu.weight", "cpu.shares"});
    write_setting(current_directory, weight, "10000");
    double most = 0;
    EXPECT_TRUE(
        eventually([&] { return (most = std::max(most, measure_cores(id))) > cores * 0.85; }));
    EXPECT_LT(most, cores * 1.25);
  }

  static inline const Words spin = sh("while :; do :; done");
};

TEST_F(Limits, TheOffenderDiesOfAMemoryLimitAndTheSandboxLives) {
  const std::string id = start({"-m", "32m"});
  ASSERT_EQ(memory_limit(id), 32 * mebibyte);
  EXPECT_THAT(exec(id, {"probe", "allocate", "8"}), Prints("ok\n"));
  EXPECT_EQ(inspect(id).integer("/state/oom_kills"), 0);

  EXPECT_THAT(exec(id, {"probe", "allocate", "128"}), Fails(137, "out of memory"));

  const JsonValue state = inspect(id).at("/state");
  EXPECT_EQ(state.text("/status"), "running");
  EXPECT_EQ(state.integer("/oom_kills"), 1);
  EXPECT_THAT(exec(id, {"echo", "alive"}), Prints("alive\n"));
  const Outcome plain_kill = exec(id, sh("kill -KILL $$"));
  EXPECT_THAT(plain_kill, Exits(137));
  EXPECT_THAT(plain_kill.err, Not(HasSubstr("out of memory")));
}

TEST_F(Limits, InspectSaysThatTheMainCommandRanOutOfMemory) {
  const std::string id = start({"-m", "32m"}, sh("trap 'exec probe allocate 128' HUP; echo ready; "
                                                 "sleep 1000 & wait"));
  ASSERT_EQ(memory_limit(id), 32 * mebibyte);
  await_log(id, "ready");
  store.must({"kill", "-s", "HUP", id});
  EXPECT_THAT(hutch({"wait", id}), Prints("137\n"));
  EXPECT_TRUE(inspect(id).flag("/state/oom_killed"));

  EXPECT_THAT(run_once({"-m", "32m"}, {"probe", "allocate", "128"}), Fails(137, "out of memory"));
}

TEST_F(Limits, AScriptThatOutlivesItsChildDidNotRunOutOfMemory) {
  const std::string id = start({"-m", "32m"});
  ASSERT_EQ(memory_limit(id), 32 * mebibyte);
  const Words script = sh("probe allocate 128; echo $?; exit 137");
  for (const Outcome& outcome : {exec(id, script), run_once({"-m", "32m"}, script)}) {
    EXPECT_THAT(outcome, Exits(137));
    EXPECT_EQ(outcome.out, "137\n");
    EXPECT_THAT(outcome.err, Not(HasSubstr("out of memory")));
  }
}

TEST_F(Limits, CommandsShareOneMemoryLimit) {
  const std::string id = start({"-m", "48m"});
  ASSERT_EQ(memory_limit(id), 48 * mebibyte);
  EXPECT_THAT(exec(id, {"probe", "allocate", "28"}), Prints("ok\n"));
  prepare(id, "dd if=/dev/zero of=/dev/shm/ballast bs=1M count=28");
  EXPECT_THAT(exec(id, {"probe", "allocate", "28"}), Fails(137, "out of memory"));
}

TEST_F(Limits, ASwarmOfSmallOffendersDoesNotCostTheSandboxItsInit) {
  const std::string id = start({"-m", "16m", "--pids-limit", "500"});
  ASSERT_EQ(memory_limit(id), 16 * mebibyte);
  ASSERT_EQ(setting(id, {"pids.max"}), "500");
  // The swarm's parent may or may not be among the victims.
  (void)exec(id, {"probe", "fork", "490"});
  const JsonValue state = inspect(id).at("/state");
  EXPECT_GT(state.integer("/oom_kills"), 0);
  EXPECT_EQ(state.text("/status"), "running");
}

TEST_F(Limits, SwapDoesNotExtendTheMemoryLimit) {
  // The file of v2 limits swap alone, and that of v1 limits memory and swap together.
  const std::string file =
      cgroup_file(start({"-m", "32m"}), {"memory.swap.max", "memory.memsw.limit_in_bytes"});
  EXPECT_EQ(read_file(current_directory, file), file.ends_with(".max") ? "0\n" : "33554432\n");
}

TEST_F(Limits, AHalfQuotaGivesHalfACore) {
  expect_to_use_cores(start({"--cpu-period", "100000", "--cpu-quota", "50000"}, spin), 0.5);
}

TEST_F(Limits, CommandsShareOneCpuQuota) {
  const std::string id = start({"--cpus", "0.5"});
  store.must(Words{"exec", "-d", id} + spin);
  store.must(Words{"exec", "-d", id} + spin);
  expect_to_use_cores(id, 0.5);
}

TEST_F(Limits, AForkLoopStopsAtThePidsLimit) {
  const std::string id = start({"--pids-limit", "20"});
  ASSERT_EQ(setting(id, {"pids.max"}), "20");
  // Init, the main command and the probe itself take three.
  EXPECT_THAT(exec(id, {"probe", "fork", "100"}), Prints("17 EAGAIN\n"));
  EXPECT_THAT(exec(id, {"echo", "alive"}), Prints("alive\n"));
  EXPECT_THAT(run_once({"--pids-limit", "20"}, {"probe", "fork", "100"}), Prints("18 EAGAIN\n"));
}

TEST_F(Limits, ASandboxAtItsPidsLimitRefusesExecAndCanBeRemoved) {
  const std::string id = start({"--pids-limit", "2"});
  EXPECT_THAT(exec(id, {"true"}), Fails(125, "pids"));
  EXPECT_THAT(hutch({"rm", "-f", id}), Succeeds());
}

TEST_F(Limits, PidsAreLimitedUnlessAskedOtherwise) {
  EXPECT_EQ(setting(start(), {"pids.max"}), "4096");
  EXPECT_EQ(setting(start({"--pids-limit", "-1"}), {"pids.max"}), "max");
}

TEST_F(Limits, TheSandboxSeesItsLimitsAndCannotChangeThem) {
  const Words flags = {"-m", "64m", "--cpus", "0.5", "--pids-limit", "50"};
  const Words read = sh(R"(
      cd /sys/fs/cgroup
      cat memory.max memory/memory.limit_in_bytes pids.max pids/pids.max 2>/dev/null
      cut -d ' ' -f 1 cpu.max cpu/cpu.cfs_quota_us 2>/dev/null
      probe open $(ls pids.max pids/pids.max 2>/dev/null) w)");
  const std::string limits = "67108864\n50\n50000\n";
  // A rootless sandbox's root owns the files, and only the mount stands in the way.
  const std::string refusal = test_user().empty() ? "EACCES\n" : "EROFS\n";
  EXPECT_THAT(run_once(flags, read), Prints(limits + refusal));
  EXPECT_THAT(exec(start(flags), read), Prints(limits + refusal));
  EXPECT_THAT(run_once(flags + Words{"--userns", "host"}, read), Prints(limits + "EROFS\n"));
}

TEST_F(Limits, UpdateChangesLimitsAtOnceAndForGood) {
  const std::string id = start({"-m", "32m", "--pids-limit", "10"});
  EXPECT_THAT(hutch({"update", "-m", "128m", "--pids-limit", "30", id}), Succeeds());
  ASSERT_EQ(memory_limit(id), 128 * mebibyte);
  ASSERT_EQ(setting(id, {"pids.max"}), "30");
  EXPECT_THAT(exec(id, {"probe", "allocate", "64"}), Prints("ok\n"));
  EXPECT_THAT(exec(id, {"probe", "fork", "100"}), Prints("27 EAGAIN\n"));

  EXPECT_THAT(hutch({"update", "-m", "1k", id}), Fails(125, "memory"));
  store.must({"stop", id});
  EXPECT_THAT(hutch({"update", "--cpu-period", "50000", "--cpu-quota", "40000", id}), Succeeds());
  store.must({"start", id});
  EXPECT_EQ(memory_limit(id), 128 * mebibyte);
  EXPECT_THAT(setting(id, {"cpu.max", "cpu.cfs_quota_us"}), AnyOf("40000 50000", "40000"));

  EXPECT_THAT(hutch({"update", "-m", "24m", id}), Succeeds());
  ASSERT_EQ(memory_limit(id), 24 * mebibyte);
  EXPECT_THAT(exec(id, {"probe", "allocate", "64"}), Fails(137, "out of memory"));
  const JsonValue limits = inspect(id).at("/limits");
  EXPECT_EQ(limits.integer("/memory"), 24 * mebibyte);
  EXPECT_EQ(limits.integer("/cpu_quota"), 40000);
  EXPECT_EQ(limits.integer("/cpu_period"), 50000);
  EXPECT_EQ(limits.integer("/pids"), 30);
}

TEST_F(Limits, UpdateCanAddAndLiftLimits) {
  const std::string id = start({"--pids-limit", "10"});
  EXPECT_THAT(hutch({"update", "-m", "32m", "--pids-limit", "-1", id}), Succeeds());
  ASSERT_EQ(memory_limit(id), 32 * mebibyte);
  EXPECT_THAT(exec(id, {"probe", "allocate", "64"}), Fails(137, "out of memory"));
  EXPECT_THAT(exec(id, {"probe", "fork", "20"}), Prints("20 ok\n"));
  EXPECT_THAT(hutch({"update", "-m", "-1", id}), Succeeds());
  EXPECT_THAT(exec(id, {"probe", "allocate", "64"}), Prints("ok\n"));
}

TEST_F(Limits, UpdateReachesCommandsThatAlreadyRun) {
  const std::string id = start({"--cpus", "0.1"}, spin);
  EXPECT_THAT(hutch({"update", "--cpus", "0.5", id}), Succeeds());
  expect_to_use_cores(id, 0.5);
  EXPECT_THAT(hutch({"update", "--cpus", "0.25", id}), Succeeds());
  expect_to_use_cores(id, 0.25);
}

TEST_F(Limits, ASandboxStartsUnderASmallLimitOnTheStack) {
  REQUIRE_NO_SANITIZER("needs more stack");
  const Words limited = {"prlimit", "--stack=131072"};
  must_run(limited + store.command(Words{"run", "-d", "--name", "box", "probe"} + idle));
  EXPECT_THAT(run(limited + store.command({"exec", "box", "echo", "ran"})), Prints("ran\n"));
}

TEST_F(Limits, LookingUpAUserTakesLittleMoreMemoryThanItsFile) {
  REQUIRE_NO_SANITIZER("needs more memory");
  const std::string id = start({"-m", "64m"});
  ASSERT_EQ(memory_limit(id), 64 * mebibyte);
  prepare(id, "yes :: | head -c 3900000 >>/etc/passwd; echo last:x:0:0::/last: >>/etc/passwd");
  EXPECT_THAT(exec(id, sh("echo $HOME"), {"-u", "last"}), Prints("/last\n"));
}

TEST_F(Limits, StatsShowUseAgainstLimits) {
  const std::string id = start({"--name", "box", "-m", "64m", "--pids-limit", "50"});
  prepare(id, "dd if=/dev/zero of=/dev/shm/ballast bs=1M count=16");
  const JsonValue stats = JsonValue(store.must({"stats", "--no-stream", "--json", id})).at("/0");
  EXPECT_EQ(stats.text("/id"), id);
  EXPECT_EQ(stats.text("/name"), "box");
  EXPECT_GT(stats.integer("/cpu_usage_usec"), 0);
  EXPECT_LT(stats.number("/cpu_percent"), 10);
  EXPECT_GE(stats.integer("/memory_bytes"), 16 * mebibyte);
  EXPECT_LT(stats.integer("/memory_bytes"), 32 * mebibyte);
  EXPECT_EQ(stats.integer("/memory_limit"), 64 * mebibyte);
  EXPECT_EQ(stats.integer("/pids"), 2);
  EXPECT_EQ(stats.integer("/pids_limit"), 50);
  EXPECT_THAT(hutch({"stats", "--no-stream"}), Prints(AllOf(HasSubstr("box"), HasSubstr("64"))));
}

TEST_F(Limits, StatsStreamReadings) {
  Subprocess stats(store.command({"stats", "--json", start({"--cpus", "0.5"}, spin)}));
  const Words readings = lines(stats.await_output("]\n["));
  EXPECT_GT(JsonValue(readings.at(0)).number("/0/cpu_percent"), 0);
}

}  // namespace
}  // namespace hutch::test
