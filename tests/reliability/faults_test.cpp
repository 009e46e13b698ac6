// Each operation meets each fault at each of its steps: at all when soaking, and else at a few.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <map>
#include <numeric>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "tests/integration/support/fixture.hpp"
#include "tests/integration/support/leftovers.hpp"
#include "tests/reliability/support/disk.hpp"
#include "tests/reliability/support/effort.hpp"
#include "tests/reliability/support/operations.hpp"
#include "tests/reliability/support/tracer.hpp"

namespace hutch::test {
namespace {

using testing::AnyOf;
using StepFilter = bool (*)(const Step&);

constexpr std::size_t quick_trials = 1;
constexpr int killed = 128 + SIGKILL;

bool any_step(const Step& /*step*/) {
  return true;
}

bool is_write(const Step& step) {
  return step.writes;
}

bool is_the_clients(const Step& step) {
  return step.program == "hutch";
}

bool is_not_the_clients(const Step& step) {
  return !is_the_clients(step);
}

bool follows_a_fork(const Step& step) {
  return step.previous_call.starts_with("clone");
}

void kill_caller(const Step& step) {
  ::kill(step.caller, SIGKILL);
}

void kill_all(const Step& step) {
  for (const pid_t process : step.processes) {
    ::kill(process, SIGKILL);
  }
}

class Faults : public testing::TestWithParam<Operation> {
 public:
  static void TearDownTestSuite() {
    steps.clear();
    scene.reset();
    disk.reset();
  }

 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    REQUIRE_HOST_ROOT("mount a disk");
    REQUIRE_PROGRAM("mkfs." + Disk::filesystem());
    REQUIRE_HOST(try_status_of(current_directory, "/dev/loop-control"), "needs loop devices");
    if (!scene) {
      scene.emplace(disk.emplace().path());
      scene->furnish();
    }
    if (!steps.contains(GetParam().name)) {
      steps[GetParam().name] = rehearse(*scene, GetParam());
    }
  }

  /// A test that passes has left the scene as it found it, so the next can use it.
  void TearDown() override {
    if (HasFailure()) {
      TearDownTestSuite();
    }
  }

  /// Prepares the operation, lets `disturb` run its command, and checks what that has left.
  void trial(const std::function<Aftermath(const Words& command)>& disturb) {
    leftovers.emplace(scene->root());
    const Words command = scene->command(GetParam().prepare(*scene));
    scene->sync();
    where.clear();
    Aftermath aftermath;
    EXPECT_NO_THROW(aftermath = disturb(command)) << where;

    SCOPED_TRACE(where);
    EXPECT_THAT(scene->hutch({"ps", "-a"}), Succeeds());
    disk->make_room();
    EXPECT_NO_THROW(aftermath.lost_sandboxes ? clear_away(*scene)
                                             : GetParam().recover(*scene, aftermath));
    EXPECT_THAT(scene->changes(), IsEmpty());
    if (!HasFailure()) {
      EXPECT_THAT(leftovers->in_the_end(), IsEmpty());
    }
  }

  /// Calls `strike` before the step that has this number among those that `counts`, if it comes.
  Outcome run_and_strike(const Words& command, StepFilter counts, std::size_t number,
                         const std::function<void(const Step&)>& strike) {
    std::size_t seen = 0;
    Outcome outcome = run_stepwise(command, scene->supervisor(), [&](const Step& step) {
      if (!counts(step) || seen++ < number) {
        return true;
      }
      where = fmt::format("at step {}, {} by {}: ", number, step.call, step.program);
      strike(step);
      return false;
    });
    where += testing::PrintToString(outcome);
    return outcome;
  }

  static std::size_t count_steps(StepFilter counts) {
    return std::ranges::count_if(steps.at(GetParam().name), counts);
  }

  /// Makes a trial for all numbers below `count`, or for a few. Ends at the first that fails.
  void sweep(std::size_t count,
             const std::function<Aftermath(const Words& command, std::size_t number)>& disturb) {
    ASSERT_GT(count, 0);
    std::vector<std::size_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    if (!exhaustive) {
      std::ranges::shuffle(numbers, seeded_generator());
      numbers.resize(std::min(count, quick_trials));
    }
    for (const std::size_t number : numbers) {
      if (HasFailure()) {
        return;
      }
      trial([&](const Words& command) { return disturb(command, number); });
    }
    fmt::print("{} trials: {}\n", numbers.size(),
               testing::UnitTest::GetInstance()->current_test_info()->name());
  }

  void sweep_kills(StepFilter counts, const std::function<void(const Step&)>& strike) {
    sweep(count_steps(counts), [&](const Words& command, std::size_t number) {
      const Outcome outcome = run_and_strike(command, counts, number, strike);
      EXPECT_THAT(outcome, AnyOf(Succeeds(), Exits(killed), Fails(125, "hutch: "))) << where;
      return Aftermath{.succeeded = outcome.status == 0};
    });
  }

  /// Does to this test's processes and cgroups what a reboot would.
  void reboot() {
    const auto clear = [&] {
      Words left = leftovers->now();
      std::erase_if(left, [](const std::string& line) {
        return !line.starts_with("process ") && !line.starts_with("cgroup ");
      });
      for (const std::string& line : left) {
        const std::string subject(split(line, ' ').at(1));
        if (line.starts_with("process ")) {
          ::kill(std::stoi(subject), SIGKILL);
        } else {
          (void)run({"find", subject, "-type", "d", "-delete"});
        }
      }
      return left.empty();
    };
    EXPECT_TRUE(eventually(clear));
    disk->remount();
    leftovers.emplace(scene->root());
  }

  static inline std::optional<Disk> disk;
  static inline std::optional<Scene> scene;
  /// By the operation's name.
  static inline std::map<std::string, std::vector<Step>> steps;
  bool exhaustive = soaking();
  std::optional<Leftovers> leftovers;
  /// What happened in this trial, for a failure to show.
  std::string where;
};

TEST_P(Faults, TheProcessThatTakesAStepIsKilled) {
  sweep_kills(any_step, kill_caller);
}

TEST_P(Faults, TheClientIsKilledWhileOthersWork) {
  sweep_kills(is_not_the_clients, [](const Step& step) {
    if (std::ranges::count(step.processes, step.client) > 0) {
      ::kill(step.client, SIGKILL);
    }
  });
}

TEST_P(Faults, TheClientIsStoppedAndOthersGoAhead) {
  const auto go_ahead = [] {
    EXPECT_THAT(scene->hutch({"ps", "-a"}), Succeeds());
    const Words of_builds = lines(scene->must({"ps", "-aq", "--filter", "name=^build-"}));
    for (const std::string& id : Words{"job", "box"} + of_builds) {
      EXPECT_THAT(scene->hutch({"stop", "-t", "0", id}), AnyOf(Succeeds(), Fails(125, "hutch: ")));
      EXPECT_THAT(scene->hutch({"rm", "-f", id}), Succeeds());
    }
    EXPECT_THAT(scene->hutch({"ps", "-aq"}), Prints(""));
  };
  sweep(count_steps(is_the_clients), [&](const Words& command, std::size_t number) {
    // The tracer must go on meanwhile, or the helpers would be held too.
    std::future<void> others;
    const Outcome outcome = run_and_strike(command, is_the_clients, number, [&](const Step& step) {
      ::kill(step.client, SIGSTOP);
      others = std::async(std::launch::async, [&, client = step.client, at = where] {
        SCOPED_TRACE(at);
        EXPECT_NO_THROW(go_ahead());
        ::kill(client, SIGCONT);
      });
    });
    EXPECT_THAT(outcome, AnyOf(Succeeds(), Exits(killed), Fails(125, "hutch: "))) << where;
    return Aftermath{.lost_sandboxes = true};
  });
}

TEST_P(Faults, AllProcessesAreKilled) {
  sweep_kills(is_write, kill_all);
}

TEST_P(Faults, TheDiskFills) {
  sweep(count_steps(is_write), [&](const Words& command, std::size_t number) {
    const Outcome outcome =
        run_and_strike(command, is_write, number, [&](const Step& /*step*/) { disk->fill(); });
    // Removing is how a full disk is cured.
    const OutcomeMatcher refusal = GetParam().name == "remove" ? Succeeds() : Fails(125, " space ");
    EXPECT_THAT(outcome, AnyOf(Succeeds(), refusal)) << where;
    return Aftermath{.succeeded = outcome.status == 0};
  });
}

TEST_P(Faults, ThePowerFails) {
  sweep(count_steps(is_write), [&](const Words& command, std::size_t number) {
    bool struck = false;
    run_and_strike(command, is_write, number, [&](const Step& step) {
      disk->commit_journal();
      disk->cut_power();
      kill_all(step);
      struck = true;
    });
    if (!struck) {
      disk->cut_power();
    }
    reboot();
    return Aftermath{.lost_power = true};
  });
}

TEST_P(Faults, ThePowerFailsAfterASuccess) {
  exhaustive = true;
  sweep(2, [&](const Words& command, std::size_t number) {
    must_run(command);
    if (number == 1) {
      disk->commit_journal();
    }
    disk->cut_power();
    reboot();
    return Aftermath{.succeeded = true, .lost_power = true};
  });
}

/// More than any operation needs.
constexpr std::size_t enough_descriptors = 80;
const OutcomeMatcher runs_out = AnyOf(Fails(125, "open files"), Fails(125, "out of descriptors"));

TEST_P(Faults, DescriptorsRunOut) {
  REQUIRE_NO_SANITIZER("needs spare descriptors to check a pointer");
  // With fewer, the C library cannot be loaded.
  constexpr std::size_t fewest = 4;
  sweep(enough_descriptors - fewest + 1, [&](const Words& command, std::size_t number) {
    const std::size_t limit = fewest + number;
    const Outcome outcome = run(Words{"prlimit", fmt::format("--nofile={}", limit)} + command);
    where = testing::PrintToString(outcome);
    EXPECT_THAT(outcome, AnyOf(Succeeds(), runs_out));
    EXPECT_TRUE(outcome.status == 0 || limit < enough_descriptors) << where;
    // A new sandbox keeps the limit, and refuses commands, until its next start.
    (void)scene->hutch({"stop", "-t", "0", "job"});
    return Aftermath{.succeeded = outcome.status == 0};
  });
}

using FaultsOfALaunch = Faults;

// Its child is then alone, and perhaps unknown to all others.
TEST_P(FaultsOfALaunch, AProcessIsKilledRightAfterItHasForked) {
  exhaustive = true;
  sweep_kills(follows_a_fork, kill_caller);
}

using FaultsOfARunningSandbox = Faults;

TEST_P(FaultsOfARunningSandbox, ItsSupervisorsDescriptorsRunOut) {
  REQUIRE_NO_SANITIZER("needs spare descriptors to check a pointer");
  sweep(enough_descriptors, [&](const Words& command, std::size_t number) {
    const pid_t supervisor = scene->supervisor().value();
    const Fd in_use = open_directory(current_directory, fmt::format("/proc/{}/fd", supervisor));
    const Words prlimit = as_user() + Words{"prlimit", "--pid", std::to_string(supervisor)};
    const std::string usual = must_run(prlimit + Words{"--nofile", "--noheadings", "-o", "SOFT"});
    const std::size_t tight = list_directory(in_use).size() + 1 + number;
    must_run(prlimit + Words{fmt::format("--nofile={}:", tight)});
    const Outcome outcome = run(command);
    (void)run(prlimit + Words{fmt::format("--nofile={}:", usual)});  // It may have ended.
    where = fmt::format("with {} to spare: {}", 1 + number, testing::PrintToString(outcome));
    EXPECT_THAT(outcome, AnyOf(Succeeds(), runs_out)) << 1 + number << " to spare";
    return Aftermath{.succeeded = outcome.status == 0};
  });
}

INSTANTIATE_TEST_SUITE_P(, Faults, testing::ValuesIn(operations()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, FaultsOfALaunch, testing::ValuesIn(launches()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, FaultsOfARunningSandbox, testing::ValuesIn(operations_on_a_sandbox()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace hutch::test
