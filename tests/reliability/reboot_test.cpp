// For `scripts/in-vm --twice`. The first boot stops every operation at a step, and the guest loses
// its power. The second finds the stores on the disk.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <latch>
#include <list>
#include <thread>

#include "base/files.hpp"
#include "tests/integration/support/fixture.hpp"
#include "tests/integration/support/leftovers.hpp"
#include "tests/reliability/support/effort.hpp"
#include "tests/reliability/support/operations.hpp"
#include "tests/reliability/support/tracer.hpp"

namespace hutch::test {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string directory_for(const Operation& operation) {
  return variable("TMPDIR") + "/" + operation.name;
}

/// An operation that is ready to run, and the step at which it is to stop.
struct Doomed {
  Doomed(const Operation& operation, std::mt19937& generator)
      : name(operation.name), scene(directory_for(operation)) {
    scene.furnish();
    const std::size_t writes = std::ranges::count_if(rehearse(scene, operation), &Step::writes);
    // It must have begun, and some runs take a few steps less than others.
    writes_left = 1 + generator() % ((writes - 1) * 9 / 10);
    command = scene.command(operation.prepare(scene));
    supervisor = scene.supervisor();
  }

  /// Never returns.
  void run_to_its_step(std::latch& held) {
    run_stepwise(command, supervisor, [&](const Step& step) {
      if (!step.writes || writes_left-- > 0) {
        return true;
      }
      for (const pid_t process : step.processes) {
        ::kill(process, SIGSTOP);
      }
      fmt::print("{} stops at {} by {}\n", name, step.call, step.program);
      held.count_down();
      std::latch(1).wait();
      return false;
    });
    fmt::print("{} has ended before its step\n", name);
    held.count_down();
    std::latch(1).wait();
  }

  std::string name;
  Scene scene;
  Words command;
  std::optional<pid_t> supervisor;
  std::size_t writes_left;
};

[[noreturn]] void stop_each_operation_halfway() {
  std::mt19937 generator = seeded_generator();
  std::list<Doomed> all;
  for (const Operation& operation : operations()) {
    all.emplace_back(operation, generator);
  }
  all.front().scene.sync();
  std::latch held(std::ssize(all));
  for (Doomed& one : all) {
    std::thread([&] { one.run_to_its_step(held); }).detach();
  }
  held.wait();
  // Nothing may be tidied up.
  ::_exit(testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
}

TEST(Reboot, EveryStoreRecovers) {
  REQUIRE_HOST(!variable("VM_BOOT").empty(), "needs scripts/in-vm --twice");
  if (variable("VM_BOOT") == "1") {
    stop_each_operation_halfway();
  }
  for (const Operation& operation : operations()) {
    SCOPED_TRACE(operation.name);
    const Scene scene(directory_for(operation));
    Leftovers leftovers(scene.root());
    EXPECT_THAT(scene.hutch({"ps", "-q"}), Prints(""));
    EXPECT_NO_THROW(operation.recover(scene, {.lost_power = true}));
    EXPECT_THAT(scene.changes(), IsEmpty());
    EXPECT_THAT(leftovers.in_the_end(), IsEmpty());
  }
}

}  // namespace
}  // namespace hutch::test
