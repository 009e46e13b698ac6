// The store that release 0.1 made is converted, and meets a fault at each step.

#include <csignal>
#include <filesystem>
#include <functional>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "base/files.hpp"
#include "tests/integration/support/fixture.hpp"
#include "tests/reliability/support/disk.hpp"
#include "tests/reliability/support/effort.hpp"
#include "tests/reliability/support/tracer.hpp"
#include "tests/support/matchers.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/test_store.hpp"

namespace hutch::test {
namespace {

class StoreConversion : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    REQUIRE_HOST_ROOT("mount a disk");
    REQUIRE_PROGRAM("mkfs." + Disk::filesystem());
    REQUIRE_PROGRAM("xz");
    REQUIRE_HOST(try_status_of(current_directory, "/dev/loop-control"), "needs loop devices");
    disk.emplace();
    restore();
    saved = run(save()).out;
    ASSERT_GT(saved.size(), 100'000);
  }

  [[nodiscard]] std::string root() const { return disk->path() + "/store"; }
  [[nodiscard]] Words hutch(const Words& arguments) const {
    return Words{built_file("bin/hutch"), "--root", root()} + arguments;
  }
  [[nodiscard]] Words save() const { return hutch({"save", "app:1", "committed:1", "desktop:1"}); }

  [[nodiscard]] std::size_t count(const std::string& area) const {
    const Fd directory = try_open_file(current_directory, root() + "/images/" + area, O_DIRECTORY);
    return directory ? list_directory(directory).size() : 0;
  }

  void restore() const {
    std::filesystem::remove_all(root());
    must_run({"tar", "-xf", RELEASE_STORE, "--numeric-owner", "--xattrs", "--xattrs-include=*",
              "-C", disk->path(), "./store/format", "./store/images"});
    must_run({"sync", "-f", root()});
  }

  /// Calls `strike` before each step that writes, and when soaking before every step, in a trial
  /// of its own. Then calls `recover`, and checks the store.
  void sweep(
      const std::function<void(const Step&)>& strike,
      const std::function<void()>& recover = [] {}) {
    std::size_t number = 0;
    for (bool struck = true; struck && !HasFailure(); ++number) {
      restore();
      struck = false;
      std::size_t seen = 0;
      std::string where = "at the end";
      const Outcome outcome = run_stepwise(hutch({"prune"}), {}, [&](const Step& step) {
        struck = (step.writes || soaking()) && seen++ == number;
        if (struck) {
          where = fmt::format("at step {}, {} by {}", number, step.call, step.program);
          strike(step);
        }
        return !struck;
      });
      SCOPED_TRACE(where + ": " + testing::PrintToString(outcome));
      recover();
      expect_whole();
    }
    fmt::print("{} trials\n", number);
    EXPECT_GT(number, 20);
  }

  void expect_whole() const {
    // An older Hutch takes the store for its own exactly while it has all that it needs.
    if (read_file(current_directory, root() + "/format") == "hutch-store 1\n") {
      EXPECT_EQ(count("archives"), 3);
    }
    EXPECT_TRUE(run(save()).out == saved);
    EXPECT_THAT(run(hutch({"prune"})), Succeeds());
    EXPECT_EQ(count("archives") + count("scratch"), 0);
    EXPECT_EQ(count("splits"), count("layers"));
    EXPECT_TRUE(run(save()).out == saved);
  }

  static void kill_everything(const Step& step) {
    for (const pid_t process : step.processes) {
      ::kill(process, SIGKILL);
    }
  }

  std::optional<Disk> disk;
  std::string saved;
};

TEST_F(StoreConversion, SurvivesTheKillOfTheProcessThatTakesAStep) {
  sweep([](const Step& step) { ::kill(step.caller, SIGKILL); });
}

TEST_F(StoreConversion, SurvivesAKillOfAllProcesses) {
  sweep(kill_everything);
}

TEST_F(StoreConversion, SurvivesAFullDisk) {
  sweep([&](const Step& /*step*/) { disk->fill(); },
        [&] {
          EXPECT_TRUE(run(save()).out == saved);
          disk->make_room();
        });
}

// The release made none of the newer areas, and there is no room to make them.
TEST_F(StoreConversion, DoesNotKeepAnImageFromBeingRemovedFromAFullDisk) {
  must_run(hutch({"ps"}));  // This makes the directories of sandboxes, which we have not unpacked.
  disk->fill();
  EXPECT_THAT(run(hutch({"rmi", "committed:1"})), Succeeds());
  EXPECT_EQ(count("layers"), 2);
}

TEST_F(StoreConversion, SurvivesAPowerCut) {
  bool has_power = true;
  const auto cut_power = [&] {
    if (std::exchange(has_power, false)) {
      disk->commit_journal();
      disk->cut_power();
    }
  };
  sweep(
      [&](const Step& step) {
        cut_power();
        kill_everything(step);
      },
      [&] {
        cut_power();
        disk->remount();
        has_power = true;
      });
}

}  // namespace
}  // namespace hutch::test
