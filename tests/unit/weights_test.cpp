#include <gmock/gmock.h>

#include "runtime/cgroup/scope_properties.hpp"
#include "runtime/cgroup/tuning.hpp"
#include "tests/support/temp_dir.hpp"

namespace hutch::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

TEST(Weights, SharesBecomeTheWeightsThatRuncGives) {
  const std::map<std::int64_t, std::string> of_runc_1_4 = {
      {1, "1"},      {2, "1"},           {3, "2"},          {102, "17"},
      {512, "59"},   {1023, "100"},      {1024, "100"},     {1025, "101"},
      {2048, "174"}, {262'144, "10000"}, {262'145, "10000"}};
  for (const auto& [shares, weight] : of_runc_1_4) {
    EXPECT_EQ(cgroup::plan_settings({.cpu = {.shares = shares}}, {"v2"}).at(0).value, weight)
        << shares;
  }
}

TEST(Weights, AScopeIsGivenOnlyWhatItLacks) {
  const TempDir scope;
  for (const std::string directory : {"", "container/"}) {
    scope.write(directory + "cpu.weight", "100\n");
    scope.write(directory + "memory.low", "0\n");
    scope.write(directory + "io.weight", "default 100\n");
    scope.write(directory + "io.bfq.weight", "default 100\n");
  }
  const cgroup::Paths paths{scope / "container"};
  EXPECT_THAT(cgroup::properties_missing_above(paths), IsEmpty());

  scope.write("container/cpu.idle", "1\n");
  scope.write("container/memory.low", "max\n");
  scope.write("container/io.bfq.weight", "default 1000\n8:0 20\n");
  scope.write("io.bfq.weight", "default 100\n8:16 30\n");
  EXPECT_THAT(cgroup::properties_missing_above(paths),
              ElementsAre(Pair("CPUWeight", 0U), Pair("IODeviceWeight /dev/block/8:0", 20U),
                          Pair("IODeviceWeight /dev/block/8:16", 10'000U),
                          Pair("IOWeight", 10'000U), Pair("MemoryLow", UINT64_MAX)));
}

TEST(Weights, OnAHybridHostAScopeIsGivenShares) {
  const TempDir tree;
  tree.write("cpu/scope/cpu.shares", "1024\n");
  tree.write("cpu/scope/container/cpu.shares", "300\n");
  EXPECT_THAT(cgroup::properties_missing_above(
                  {.unified = tree / "v2/scope/container", .cpu = tree / "cpu/scope/container"}),
              ElementsAre(Pair("CPUShares", 300U)));
}

}  // namespace
}  // namespace hutch::test
