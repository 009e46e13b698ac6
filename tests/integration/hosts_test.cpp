#include <unistd.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "tests/integration/support/fixture.hpp"

namespace hutch::test {
namespace {

class Rootless : public SandboxTest {
 protected:
  void SetUp() override { REQUIRE_HOST(!test_user().empty(), "is for the rootless users"); }
};

TEST_F(Rootless, TheSandboxsRootIsTheUser) {
  const std::string id = start({"-v", host.path() + ":/data"});
  prepare(id, "touch /data/file");
  EXPECT_EQ(try_status_of(current_directory, host / "file")->st_uid, ::geteuid());
  EXPECT_THAT(exec(id, {"stat", "-c", "%u:%g", "/data/file"}), Prints("0:0\n"));
}

TEST_F(Rootless, CommitKeepsDeletionsAndOwners) {
  const std::string id = start();
  prepare(id,
          "rm -r /home; mkdir /home; echo new >/home/new; chown 50:50 /home/new; chmod 0 /home");
  if (test_user() == "single") {
    EXPECT_THAT(hutch({"commit", id, "changed"}), Fails(125, "cannot be frozen"));
    store.must({"commit", "--pause=false", id, "changed"});
  } else {
    store.must({"commit", id, "changed"});
  }
  store.must({"rm", "-f", id});
  EXPECT_THAT(hutch(Words{"run", "--rm", "changed"} + sh("ls /home; stat -c %u /home/new")),
              Prints(test_user() == "single" ? "new\n0\n" : "new\n50\n"));
  store.must({"rmi", "changed"});
  EXPECT_THAT(store.entries("images/layers"), IsEmpty());
}

TEST_F(Rootless, WithoutCgroupsLimitsAndPauseNameTheFix) {
  REQUIRE_HOST(test_user() == "single", "is for the user without cgroups");
  for (const Words& limit : {Words{"-m", "64m"}, {"--cpus", "1"}, {"--pids-limit", "10"}}) {
    EXPECT_THAT(run_once(limit, {"true"}), Fails(125, "systemd user session"));
  }
  EXPECT_THAT(store.entries("sandboxes"), IsEmpty());
  const std::string id = start();
  EXPECT_THAT(hutch({"pause", id}), Fails(125, "systemd user session"));
  EXPECT_THAT(hutch({"update", "-m", "64m", id}), Fails(125, "systemd user session"));
  EXPECT_EQ(status_of(id), "running");
}

TEST_F(Rootless, WithOneIdAnotherUserIsAnErrorAndNeverRoot) {
  REQUIRE_HOST(test_user() == "single", "is for the user without subordinate ids");
  EXPECT_THAT(run_once({"-u", "app"}, {"id"}), Fails(125, "subordinate ids"));
}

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

TEST_F(Rootless, AnImageWhoseRootIsNotWritableCanBeRemoved) {
  load_variant(store, "closed", {{".", S_IFDIR | 0555}}, "{}");
  EXPECT_THAT(hutch({"rmi", "closed"}), Succeeds());
  EXPECT_THAT(store.entries("images/layers"), IsEmpty());
}

TEST_F(Rootless, AStoreRefusesOtherSubordinateIdsThanItsOwn) {
  REQUIRE_MANY_IDS();
  ASSERT_THAT(run_once({}, {"true"}), Succeeds());
  must_run({"sed", "-i", "2s/ / 1/", store.root() + "/ids"});
  EXPECT_THAT(run_once({}, {"true"}), Fails(125, "other subordinate ids"));
}

}  // namespace
}  // namespace hutch::test
