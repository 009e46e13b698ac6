#include <gmock/gmock.h>

#include "runtime/cgroup/tuning.hpp"
#include "runtime/oci/config/config.hpp"
#include "tests/unit/refusal.hpp"

// These cover the cgroup controllers and layouts that the hosts of the other tests lack.
namespace hutch::test {
namespace {

using testing::ElementsAre;

const cgroup::Paths pure_v2{"v2"};
const cgroup::Paths hybrid{"v2",
                           "memory",
                           "cpu",
                           "pids",
                           {{"blkio", "blkio"},
                            {"hugetlb", "hugetlb"},
                            {"net_cls", "net"},
                            {"net_prio", "net"},
                            {"rdma", "rdma"}}};

std::vector<std::string> writes_for(std::string_view resources, const cgroup::Paths& paths) {
  std::vector<std::string> writes;
  for (const cgroup::Setting& one :
       cgroup::plan_settings(oci::parse_resources(resources).tuning, paths)) {
    writes.push_back(fmt::format("{}/{}={}", one.directory, one.file, one.value));
  }
  return writes;
}

TEST(OciResources, NetworkAndRealTimeAreForV1Alone) {
  constexpr std::string_view resources = R"({
    "cpu": {"realtimeRuntime": 5, "realtimePeriod": 10},
    "network": {"classID": 7, "priorities": [{"name": "eth0", "priority": 3}]}})";
  EXPECT_THAT(writes_for(resources, hybrid),
              ElementsAre("cpu/cpu.rt_period_us=10", "cpu/cpu.rt_runtime_us=5",
                          "net/net_cls.classid=7", "net/net_prio.ifpriomap=eth0 3"));
  EXPECT_REFUSED(writes_for(resources, pure_v2), "cpu.realtimePeriod: cgroup v2 has no such");
}

TEST(OciResources, WeightsHugePagesAndRdmaHaveFilesInBoth) {
  constexpr std::string_view resources = R"({
    "blockIO": {"weight": 10, "weightDevice": [{"major": 8, "minor": 16, "weight": 500}]},
    "hugepageLimits": [{"pageSize": "1GB", "limit": 0}],
    "rdma": {"mlx": {"hcaHandles": 3, "hcaObjects": 4}}})";
  EXPECT_THAT(writes_for(resources, hybrid),
              ElementsAre("blkio/blkio.bfq.weight=10", "blkio/blkio.bfq.weight_device=8:16 500",
                          "hugetlb/hugetlb.1GB.limit_in_bytes=0",
                          "hugetlb/hugetlb.1GB.rsvd.limit_in_bytes=0",
                          "rdma/rdma.max=mlx hca_handle=3 hca_object=4"));
  EXPECT_THAT(
      writes_for(resources, pure_v2),
      ElementsAre("v2/io.bfq.weight=10", "v2/io.bfq.weight=8:16 500", "v2/hugetlb.1GB.max=0",
                  "v2/hugetlb.1GB.rsvd.max=0", "v2/rdma.max=mlx hca_handle=3 hca_object=4"));
}

TEST(OciResources, ZeroSetsNothingAndMinusOneRemovesALimit) {
  EXPECT_THAT(writes_for(R"({"memory": {"limit": 0, "kernel": 0}, "cpu": {"shares": 0, "quota": 0},
                             "blockIO": {"weight": 0}})",
                         pure_v2),
              ElementsAre());
  EXPECT_THAT(
      writes_for(R"({"memory": {"limit": -1}, "cpu": {"quota": -1}, "pids": {"limit": -1}})",
                 pure_v2),
      ElementsAre("v2/memory.max=max", "v2/memory.swap.max=max", "v2/cpu.max=max",
                  "v2/pids.max=max"));
}

TEST(OciResources, ZeroIsALimitOnPids) {
  EXPECT_THAT(writes_for(R"({"pids": {"limit": 0}})", pure_v2), ElementsAre("v2/pids.max=0"));
  EXPECT_THAT(writes_for(R"({"pids": {}})", pure_v2), ElementsAre());
}

TEST(OciCgroups, ControllersThatShareAHierarchyShareADirectory) {
  constexpr std::string_view mounts =
      "1 0 0:1 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
      "2 0 0:2 / /sys/fs/cgroup/systemd rw - cgroup cgroup rw,name=systemd\n"
      "3 0 0:3 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n";
  constexpr std::string_view membership = "2:cpu,cpuacct:/own\n1:name=systemd:/own\n0::/own\n";
  const cgroup::Paths relative = cgroup::plan_all_paths(mounts, membership, "box");
  EXPECT_THAT(relative.legacy(),
              ElementsAre("/sys/fs/cgroup/cpu,cpuacct/own/box", "/sys/fs/cgroup/systemd/own/box"));
  EXPECT_EQ(relative.legacy_for("cpuacct"), relative.cpu);
  EXPECT_EQ(cgroup::plan_all_paths(mounts, membership, "/box").unified,
            "/sys/fs/cgroup/unified/box");
}

}  // namespace
}  // namespace hutch::test
