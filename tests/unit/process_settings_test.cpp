#include <sys/resource.h>

#include <gmock/gmock.h>

#include "images/layer/large_ids.hpp"
#include "runtime/config/settings.hpp"
#include "runtime/sandbox/state/record.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch::sandbox {
namespace {

using testing::ElementsAre;

TEST(Ulimits, TakeDockersForms) {
  EXPECT_THAT(
      make_settings({.ulimits = {"nofile=1", "core=-1", "nofile=2:unlimited"}}).process.ulimits,
      ElementsAre(spec::ResourceLimit{RLIMIT_CORE, "RLIMIT_CORE", RLIM_INFINITY, RLIM_INFINITY},
                  spec::ResourceLimit{RLIMIT_NOFILE, "RLIMIT_NOFILE", 2, RLIM_INFINITY}));
  for (const char* bad :
       {"", "nofile", "nofile=", "nofile=1:", "nofile=1:2:3", "nofile=-2", "nofile=1k"}) {
    EXPECT_REFUSED(make_settings({.ulimits = {bad}}), "NAME=SOFT[:HARD]") << bad;
  }
  EXPECT_REFUSED(make_settings({.ulimits = {"nofile=-1:5"}}), "above the hard");
  EXPECT_REFUSED(make_settings({.ulimits = {"files=1"}}), "nofile, nproc");
}

TEST(Sysctls, MustBelongToANamespace) {
  for (const char* name :
       {"vm.swappiness", "kernel.core_pattern", "net", "net.", "user.max_user_namespaces"}) {
    EXPECT_REFUSED(make_settings({.sysctls = {{name, "1"}}}), "set any other on the host") << name;
  }
  EXPECT_REFUSED(make_settings({.sysctls = {{"kernel.domainname", "a"}}}), "--domainname");
  EXPECT_REFUSED(make_settings({.sysctls = {{"kernel.sem", ""}}}), "NAME=VALUE");
  EXPECT_EQ(sysctl_path("net/../kernel/panic"), "net////kernel/panic");
}

TEST(NamespaceModes, AreCheckedWithWhatTheyExclude) {
  EXPECT_REFUSED(make_settings({.ipc = "container:"}), "--ipc takes");
  EXPECT_REFUSED(make_settings({.pid = "shareable"}), "--pid takes");
  EXPECT_REFUSED(make_settings({.uts = "container:a"}), "--uts takes");
  EXPECT_REFUSED(make_settings({.cgroupns = "none"}), "--cgroupns takes");
  EXPECT_REFUSED(make_settings({.hostname = "a", .uts = "host"}), "drop --hostname");
  EXPECT_REFUSED(make_settings({.shm_size = "1g", .ipc = "host"}), "drop --shm-size");
  EXPECT_REFUSED(make_settings({.domainname = "a b"}), "domainname");
  EXPECT_REFUSED(make_settings({.oom_score_adj = 1001}), "--oom-score-adj");
}

TEST(FurtherLimits, AreCheckedAgainstEachOther) {
  EXPECT_REFUSED(make_settings({.memswap_limit = "64m"}), "give both");
  EXPECT_REFUSED(make_settings({.mem_limit = "65m", .memswap_limit = "64m"}), "give both");
  EXPECT_REFUSED(make_settings({.mem_limit = "64m", .mem_reservation = "65m"}), "reservation");
  EXPECT_REFUSED(make_settings({.cpu_shares = 1}), "cpu shares");
  for (const char* bad : {"a", "1-", "-1", "2-1", "0,", "0 1", "0-1-2", "99999"}) {
    EXPECT_REFUSED(make_settings({.cpuset_cpus = bad}), "--cpuset-cpus takes") << bad;
  }
  for (const char* bad : {"/dev/sda", "sda:1", "/dev/sda:", "/dev/sda:1k", "/dev/sda:-1"}) {
    EXPECT_REFUSED(make_settings({.device_read_iops = {bad}}), "--device-read-iops") << bad;
  }
}

TEST(ProcessSettings, AreStoredAndCompared) {
  const SandboxConfig config{.mem_limit = "64m",
                             .userns = "keep-id",
                             .init = false,
                             .ulimits = {"nofile=9"},
                             .group_add = {"a"},
                             .oom_score_adj = 5,
                             .ipc = "none",
                             .pid = "container:a",
                             .uts = "host",
                             .cgroupns = "host",
                             .sysctls = {{"kernel.sem", "1"}},
                             .memswap_limit = "-1",
                             .mem_reservation = "8m",
                             .cpu_shares = 2,
                             .cpuset_cpus = "0",
                             .cpuset_mems = "1",
                             .device_read_bps = {"/dev/a:b:1k"},
                             .device_write_bps = {"/dev/a:2"},
                             .device_read_iops = {"/dev/a:3"},
                             .device_write_iops = {"/dev/a:4"}};
  const Settings stored = decode_record(encode(Record{.settings = make_settings(config)})).settings;
  EXPECT_EQ(find_difference(stored, make_settings(config)), std::nullopt);
  EXPECT_EQ(stored.limits.read_bps.at("/dev/a:b"), 1024U);

  const Settings usual = decode_record(R"({"settings": {}})").settings;
  EXPECT_TRUE(usual.process.init);
  EXPECT_TRUE(usual.namespaces.has_shm);
  EXPECT_EQ(find_difference(make_settings({}), make_settings({.ipc = "shareable", .pid = "host"})),
            "pid");
}

TEST(LargeIds, AreMappedInBlocksThatFitAnIdMap) {
  images::LargeIds ids;
  for (const uid_t id : {65535U, 100'000U, 100'001U, UINT32_MAX - 1}) {
    EXPECT_TRUE(ids.add(id));
  }
  EXPECT_EQ(ids.map_to(7000), (IdMap{{99'840, 7000, 512}, {UINT32_MAX - 511, 7512, 511}}));

  uid_t next = 4'000'000'000;
  while (ids.add(next)) {
    next += images::LargeIds::block_size;
  }
  EXPECT_TRUE(ids.add(100'002));
  IdMap map = ids.map_to(2'000'000'000);
  EXPECT_EQ(map.back().outside + images::LargeIds::block_size, 2'000'000'000 + ids_per_sandbox);
  map.push_back({0, 1'900'000'000, ids_per_sandbox});
  EXPECT_LT(format_id_map(map).size(), 4096U);
}

}  // namespace
}  // namespace hutch::sandbox
