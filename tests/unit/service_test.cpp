#include "runtime/sandbox/state/service.hpp"

#include <algorithm>
#include <thread>

#include <gmock/gmock.h>

#include "base/files.hpp"
#include "base/io.hpp"
#include "runtime/cgroup/paths.hpp"
#include "runtime/cli/detach_keys.hpp"
#include "runtime/sandbox/state/journal.hpp"
#include "tests/support/temp_dir.hpp"

namespace hutch::test {
namespace {

using namespace std::chrono_literals;
using namespace sandbox;
using Mode = RestartPolicy::Mode;
using testing::ElementsAre;

TEST(RestartPolicies, TakeDockersSyntax) {
  EXPECT_EQ(parse_restart_policy("", true), RestartPolicy{});
  EXPECT_EQ(parse_restart_policy("no", true), RestartPolicy{});
  EXPECT_EQ(parse_restart_policy("on-failure:3", false), (RestartPolicy{Mode::on_failure, 3}));
  EXPECT_EQ(parse_restart_policy("unless-stopped", false).mode, Mode::unless_stopped);
  for (const char* wrong : {"yes", "always:2", "no:1", "on-failure:-1", "on-failure:", ":1"}) {
    EXPECT_THROW(parse_restart_policy(wrong, false), Error) << wrong;
  }
  EXPECT_THROW(parse_restart_policy("always", true), Error);
}

TEST(RestartPolicies, ThePauseDoublesUpToAMinuteUntilARunLastsTenSeconds) {
  std::vector<std::int64_t> delays;
  for (auto delay = 0ms; delays.size() < 12;) {
    delay = next_restart_delay(delay, 9999ms);
    delays.push_back(delay.count());
  }
  EXPECT_THAT(delays,
              ElementsAre(100, 200, 400, 800, 1600, 3200, 6400, 12800, 25600, 51200, 60000, 60000));
  EXPECT_EQ(next_restart_delay(1min, 10s), 100ms);
}

TEST(HealthChecks, OnlyFailuresInARowAfterTheStartPeriodCount) {
  Health health;
  const auto add = [&](int exit_code, bool in_start_period) {
    add_health_result(health, {.exit_code = exit_code}, {.retries = 2}, in_start_period);
    return std::pair(health.status, health.failing_streak);
  };
  using Is = std::pair<HealthStatus, std::int64_t>;
  EXPECT_EQ(add(1, true), Is(HealthStatus::starting, 0));
  EXPECT_EQ(add(1, false), Is(HealthStatus::starting, 1));
  EXPECT_EQ(add(0, true), Is(HealthStatus::healthy, 0));
  // A check that has passed ends the start period.
  EXPECT_EQ(add(2, true), Is(HealthStatus::healthy, 1));
  EXPECT_EQ(add(-1, true), Is(HealthStatus::unhealthy, 2));
  EXPECT_EQ(add(0, false), Is(HealthStatus::healthy, 0));
  ASSERT_EQ(health.log.size(), 5);
  EXPECT_EQ(health.log[2].exit_code, 2);
}

TEST(HealthChecks, TheStartIntervalAppliesOnlyInTheStartPeriod) {
  const HealthCheck check{.interval = 30s, .start_period = 12s, .start_interval = 5s};
  EXPECT_EQ(next_check_delay(check, HealthStatus::starting, 0s), 5s);
  EXPECT_EQ(next_check_delay(check, HealthStatus::starting, 10s), 2s);
  EXPECT_EQ(next_check_delay(check, HealthStatus::starting, 12s), 30s);
  EXPECT_EQ(next_check_delay(check, HealthStatus::healthy, 5s), 30s);
}

TEST(HealthChecks, SettingsWinOverTheImageFieldByField) {
  Record record{.settings = make_settings({.health_retries = 7})};
  EXPECT_EQ(health_check_of(record), std::nullopt);
  record.image_config.healthcheck = {.test = {"CMD", "true"}, .interval = 2s, .retries = 1};
  EXPECT_EQ(health_check_of(record), (HealthCheck{{"CMD", "true"}, 2s, 30s, 0s, 5s, 7}));
  record.settings = make_settings({.no_healthcheck = true});
  EXPECT_EQ(health_check_of(record), std::nullopt);
}

TEST(ServiceCgroups, GoBesideTheLeafOfADelegatedService) {
  const char* mounts = "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n";
  EXPECT_EQ(cgroup::plan_paths(mounts, "0::/a.service/hutch-supervisors\n", "box").unified,
            "/sys/fs/cgroup/a.service/box");
  EXPECT_EQ(cgroup::plan_paths(mounts, "0::/a.service\n", "box").unified, "/sys/fs/cgroup/box");
}

TEST(DetachKeys, AreHeldBackOnlyWhileTheyMayStillDetach) {
  cli::DetachKeys keys("ctrl-P,q");
  EXPECT_EQ(keys.filter("a\x10"), "a");
  EXPECT_EQ(keys.filter("x\x10\x10"), "\x10x\x10");
  EXPECT_FALSE(keys.were_typed());
  EXPECT_EQ(keys.filter("qrest"), "");
  EXPECT_TRUE(keys.were_typed());
  EXPECT_EQ(cli::DetachKeys("").filter("\x10\x11"), "\x10\x11");
  for (const char* wrong : {"ctrl-", "ctrl-1", "alt-a", "a,,b"}) {
    EXPECT_THROW(cli::DetachKeys{wrong}, Error) << wrong;
  }
}

class Journal : public testing::Test {
 protected:
  std::vector<Event> read_new() {
    std::vector<Event> events;
    cursor.read_new([&](Event event) { events.push_back(std::move(event)); });
    return events;
  }

  TempDir directory;
  StoreDirectory store = StoreDirectory::open(directory.path());
  JournalCursor cursor{store.fd()};
};

TEST_F(Journal, IsBoundedAndAReaderMissesNothingAcrossRotations) {
  constexpr int writers = 4;
  constexpr int each = 20;
  const Event event{"volume", "create", "v", {{"label", std::string(8000, 'x')}}};
  for (int round = 0; round < 6; ++round) {
    std::vector<std::thread> threads(writers);
    for (std::thread& thread : threads) {
      thread = std::thread([&] {
        for (int count = 0; count < each; ++count) {
          record_event(store, event);
        }
      });
    }
    std::ranges::for_each(threads, &std::thread::join);
    EXPECT_EQ(read_new().size(), writers * each);
  }
  for (const char* name : {"events", "events.1"}) {
    EXPECT_LT(read_file(store.fd(), name).size(), journal_file_limit + each * writers * 8200);
  }
  cursor = JournalCursor(store.fd());
  EXPECT_LT(read_new().size(), 4 * writers * each);
}

TEST_F(Journal, SurvivesACutLineAndDropsHugeLabels) {
  record_event(store, {"image", "tag", "first"});
  write_all(open_file(store.fd(), "events", O_WRONLY | O_APPEND), R"({"time":1,"ty)");
  record_event(store,
               {"image", "tag", "\xff", {{"big", std::string(1 << 20, 'x')}, {"name", "n"}}});
  const std::vector<Event> events = read_new();
  ASSERT_EQ(events.size(), 2);
  EXPECT_THAT(events[1].attributes, ElementsAre(testing::Pair("name", "n")));
}

}  // namespace
}  // namespace hutch::test
