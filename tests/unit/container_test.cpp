#include "runtime/cgroup/paths.hpp"
#include "runtime/container/handshake.hpp"
#include "runtime/container/user.hpp"
#include "runtime/security/capabilities.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch {
namespace {

using container::resolve_user;
using Words = std::vector<std::string>;

TEST(Handshake, AStageThatHasEndedStillSaysWhy) {
  auto [ours, theirs] = Channel::open_to("the stage");
  container::Handshake handshake(std::move(ours));
  const Fd any = duplicate(handshake.fd());
  {
    const Channel stage(std::move(theirs), "the supervisor");
    stage.send(container::OverlayMounted{}, {any});
    stage.send_error({ErrorCode::invalid_argument, "no good"});
  }
  handshake.send_network(any);
  handshake.go_in_advance();
  handshake.advance();
  EXPECT_REFUSED(handshake.advance(), "no good");
}

TEST(CgroupPaths, OnPureV2AreBelowTheRoot) {
  EXPECT_EQ(cgroup::plan_paths("30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n",
                               "0::/user.slice/session-1.scope\n", "box"),
            cgroup::Paths{"/sys/fs/cgroup/box"});
}

TEST(CgroupPaths, OnAHybridHostAreBelowTheCallersOwn) {
  const cgroup::Paths paths = cgroup::plan_paths(
      "1 0 0:1 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
      "2 0 0:2 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
      "3 0 0:3 /job /sys/fs/cgroup/my\\040memory rw - cgroup cgroup rw,memory\n"
      "4 0 0:4 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n",
      "3:cpuset:/other\n2:cpu,cpuacct:/\n1:memory:/job/a:b\n0::/mine\n", "box");
  EXPECT_EQ(paths, (cgroup::Paths{.unified = "/sys/fs/cgroup/unified/mine/box",
                                  .memory = "/sys/fs/cgroup/my memory/a:b/box",
                                  .cpu = "/sys/fs/cgroup/cpu,cpuacct/box"}));
}

constexpr std::string_view passwd =
    "1000:x:0:0::/root:/bin/sh\nroot:x:0:0::/root:/bin/sh\napp:x:1000:100::/home/app:/bin/sh\n"
    "broken:x:oops:0::/:/bin/sh\nhuge:x:4294967296:0::/:/bin/sh\n";
constexpr std::string_view group = "users:x:100:\naudio:x:29:other,app\nvideo:x:44:apple\n";

TEST(User, ComesFromTheSandboxsFiles) {
  for (const char* wanted : {"app", "1000"}) {
    const container::User user = resolve_user(wanted, passwd, group);
    EXPECT_EQ(user.uid, 1000U);
    EXPECT_EQ(user.groups, (std::vector<gid_t>{100, 29}));
    EXPECT_EQ(user.home, "/home/app");
  }
  EXPECT_EQ(resolve_user("app:video", passwd, group).groups, std::vector<gid_t>{44});
  EXPECT_EQ(resolve_user("1234:5678", "", "").gid, 5678U);
}

TEST(User, NeverFallsBackToRoot) {
  for (const char* bad : {"nobody", "broken", "huge", "-1", "4294967296", "4294967295", "0x0",
                          "app:missing", "app:-1", " 0"}) {
    EXPECT_THROW(resolve_user(bad, passwd, group), Error) << bad;
  }
}

TEST(Capabilities, ANameWinsOverAll) {
  const auto adjust = [](const Words& add, const Words& drop) {
    return security::adjust_capabilities(0b11, 0b1111, add, drop);
  };
  EXPECT_EQ(adjust({"cap_fowner"}, {"CHOWN"}), 0b1010U);
  EXPECT_EQ(adjust({"FOWNER"}, {"all"}), 0b1000U);
  EXPECT_EQ(adjust({"ALL"}, {"CHOWN"}), 0b1110U);
}

}  // namespace
}  // namespace hutch
