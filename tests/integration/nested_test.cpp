#include <filesystem>

#include <fmt/core.h>

#include "tests/integration/support/fixture.hpp"

namespace hutch::test {
namespace {

/// Hutch inside one of its own privileged sandboxes, whose root is an overlay.
class Nested : public SandboxTest {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    REQUIRE_HOST_ROOT("run a privileged container");
    REQUIRE_NO_SANITIZER("needs libraries that the image lacks");
  }

  [[nodiscard]] Outcome in_container(const std::string& script) const {
    host.make_directory("volume");
    return run_once(
        {"--privileged", "-m", "512m", "-v", built_file("bin") + ":/hutch/bin:ro", "-v",
         built_file("libexec") + ":/hutch/libexec:ro", "-v", probe_image_store() + ":/images:ro",
         "-v", host / "volume" + ":/var/lib/hutch"},
        sh("hutch() { /hutch/bin/hutch --image-store /images \"$@\"; }; " + script));
  }
};

/// It asks for far less than the outer limit, and only once it has seen its own in force.
constexpr const char* exceed_limit = R"(run --rm -m 32m probe sh -c '
    cd /sys/fs/cgroup; cat memory.max memory/memory.limit_in_bytes 2>/dev/null | grep -x 33554432 &&
    dd if=/dev/zero of=/dev/null bs=100M count=1')";

TEST_F(Nested, LimitsHoldInOneOfOurOwn) {
  EXPECT_THAT(in_container(fmt::format("hutch {}", exceed_limit)), Fails(137, "out of memory"));
}

TEST_F(Nested, TheInnerSandboxHasItsOwnUserNamespace) {
  EXPECT_THAT(in_container("hutch run --rm probe cat /proc/self/uid_map"),
              Prints(MatchesRegex(" +0 [0-9]{10} +65536\n")));
}

TEST_F(Nested, AStoreOnTheOverlayGetsADisk) {
  EXPECT_THAT(
      in_container("hutch --root /store run --rm probe true && grep ' /store ' /proc/mounts"),
      Prints(HasSubstr(" ext4 ")));
}

TEST_F(Nested, ProcessesInTheRootCgroupAreMovedToALeaf) {
  REQUIRE_HOST(std::filesystem::exists("/sys/fs/cgroup/cgroup.controllers"),
               "needs cgroup v2 alone, as the guest has");
  // As in Docker: the container's cgroup namespace begins at the cgroup that holds its processes.
  const std::string script = fmt::format(R"(
      probe enter-cgroup-namespace sh <<'END'
      umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && cat /proc/self/cgroup
      /hutch/bin/hutch --image-store /images {}
      echo $? && cat /proc/self/cgroup
END)",
                                         exceed_limit);
  EXPECT_THAT(in_container(script), Prints("0::/\n33554432\n137\n0::/init\n"));
}

}  // namespace
}  // namespace hutch::test
