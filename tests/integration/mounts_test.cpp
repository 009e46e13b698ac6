#include <sys/mount.h>

#include "base/error.hpp"
#include "tests/integration/support/fixture.hpp"

namespace hutch::test {
namespace {

/// A mount in the test's own mount namespace.
class Tmpfs {
 public:
  explicit Tmpfs(std::string path) : path_(std::move(path)) {
    check(::mount("none", path_.c_str(), "tmpfs", 0, nullptr), "mount a tmpfs");
  }
  Tmpfs(const Tmpfs&) = delete;
  Tmpfs& operator=(const Tmpfs&) = delete;
  ~Tmpfs() { ::umount2(path_.c_str(), MNT_DETACH); }

 private:
  std::string path_;
};

using Mounts = SandboxTest;

TEST_F(Mounts, ImageFilesHaveTheImagesOwners) {
  REQUIRE_MANY_IDS();
  const Words script = sh("echo more >>notes; touch new; stat -c '%u:%g %a' / /tmp . notes new");
  for (const Words& flags : {Words{}, Words{"--userns", "host"}}) {
    EXPECT_THAT(run_once(flags + Words{"-u", "app", "-w", "/home/app"}, script),
                Prints("0:0 755\n0:0 1777\n1000:1000 755\n1000:1000 600\n1000:1000 644\n"));
  }
}

TEST_F(Mounts, LayersHideWhatTheyDeleted) {
  load_variant(store, "pruned", {{"etc/.wh.group"}, {"home/.wh..wh..opq"}, {"home/new"}});
  EXPECT_THAT(hutch(Words{"run", "--rm", "pruned"} + sh("test ! -e /etc/group && ls /home")),
              Prints("new\n"));
}

TEST_F(Mounts, ImageDirectoriesCanBeMovedAndReplaced) {
  EXPECT_THAT(run_once({}, sh("mv /home/app /srv; rm -r /home; mkdir /home; ls /home /srv")),
              Prints("/home:\n\n/srv:\nnotes\n"));
}

TEST_F(Mounts, BindMountsKeepOwnersBothWays) {
  REQUIRE_HOST_ROOT("map the owners of a bind");
  must_run({"chown", "1000:50", host.write("shared/theirs", "from the host\n", 0600)});
  const std::string id = start({"-v", host / "shared" + ":/new/place"});
  EXPECT_THAT(exec(id, sh("cd /new/place; stat -c %u:%g . theirs; cat theirs")),
              Prints("0:0\n1000:50\nfrom the host\n"));

  prepare(id, "cd /new/place; touch roots apps; chown app:app apps");
  EXPECT_THAT(run({"stat", "-c", "%u:%g", host / "shared/roots", host / "shared/apps"}),
              Prints("0:0\n1000:1000\n"));
}

TEST_F(Mounts, AFileCanBeBoundOverAFileOrNothing) {
  const std::string file = host.write("file", "bound\n");
  EXPECT_THAT(run_once({"-v", file + ":/home/app/notes", "-v", file + ":/new/file"},
                       sh("cat /home/app/notes; echo more >>/new/file")),
              Prints("bound\n"));
  EXPECT_EQ(host.read("file"), "bound\nmore\n");
}

TEST_F(Mounts, ARelativeSourceIsFixedWhenTheSandboxIsMade) {
  host.write("shared/file", "found\n");
  must_run(Words{"env", "-C", host.path()} +
           store.command(
               {"run", "--name", "box", "-v", "./shared:/data", "probe", "cat", "/data/file"}));
  EXPECT_THAT(hutch({"start", "-a", "box"}), Prints("found\n"));
}

TEST_F(Mounts, NestedTargetsAreMountedParentFirst) {
  host.write("inner/file", "inner\n");
  EXPECT_THAT(run_once({"-v", host / "inner" + ":/data/sub", "--tmpfs", "/data"},
                       {"cat", "/data/sub/file"}),
              Prints("inner\n"));
}

TEST_F(Mounts, ReadOnlyCoversMountsBelowTheSource) {
  REQUIRE_HOST_ROOT("mount on the host");
  const Tmpfs below(host.make_directory("shared/below"));
  host.write("shared/file", "");
  host.write("shared/below/file", "");
  EXPECT_THAT(run_once({"--userns", "host", "-v", host / "shared" + ":/data:ro"},
                       sh("probe open /data/file w; probe open /data/below/file w")),
              Prints("EROFS\nEROFS\n"));
}

TEST_F(Mounts, SandboxRootCannotLiftReadOnly) {
  host.write("file", "");
  EXPECT_THAT(run_once({"--cap-add", "SYS_ADMIN", "-v", host.path() + ":/data:ro"},
                       sh("mount -o remount,bind,rw /data; probe open /data/file w")),
              Prints("EROFS\n"));
}

TEST_F(Mounts, MountsInsideDoNotReachTheHost) {
  host.make_directory("point");
  prepare(start({"--privileged", "-v", host.path() + ":/data"}),
          "mount -t tmpfs none /data/point; touch /data/point/inside");
  EXPECT_FALSE(host.has("point/inside"));
}

TEST_F(Mounts, ASourceThatCannotBeIdMappedNamesTheWayOut) {
  REQUIRE_HOST_ROOT("map the owners of a bind");
  const Words bind = {"-v", "/proc/sys/fs:/data"};
  EXPECT_THAT(run_once(bind, {"true"}), Fails(125, "--userns host"));
  EXPECT_THAT(run_once(bind + Words{"--userns", "host"}, {"ls", "/data"}),
              Prints(HasSubstr("file-max")));
}

TEST_F(Mounts, TmpfsTakesOptions) {
  REQUIRE_MANY_IDS();
  EXPECT_THAT(run_once({"--tmpfs", "/a", "--tmpfs", "/b:size=1m,mode=700,exec,uid=1000"}, sh(R"(
      stat -c '%u %a' /a /b
      echo $(($(stat -f -c '%b * %S' /b)))
      cp /bin/probe /a; cp /bin/busybox /b/true 2>/dev/null || echo full
      /a/probe 2>/dev/null; echo $?)")),
              Prints("0 1777\n1000 700\n1048576\nfull\n126\n"));
}

TEST_F(Mounts, SharedMemoryHasTheSizeAskedFor) {
  const Words show_size = sh("echo $(($(stat -f -c '%b * %S' /dev/shm) >> 20))");
  EXPECT_THAT(run_once({}, show_size), Prints("64\n"));
  EXPECT_THAT(run_once({"--shm-size", "1g"}, show_size), Prints("1024\n"));
}

TEST_F(Mounts, AReadOnlyRootLeavesOtherMountsWritable) {
  EXPECT_THAT(run_once({"--read-only", "--tmpfs", "/run", "-v", host.path() + ":/data", "-w", "/w"},
                       sh("touch /run/a /data/b /dev/shm/c && probe open /etc/passwd w")),
              Prints("EROFS\n"));
  EXPECT_TRUE(host.has("b"));
}

TEST_F(Mounts, ARestartFollowsNoLinkThatHasReplacedASource) {
  host.write("other/secret", "secret");
  const std::string id = start({"-v", host.make_directory("shared") + ":/data"});
  store.must({"stop", id});
  must_run({"rmdir", host / "shared"});
  EXPECT_THAT(hutch({"cp", id + ":/etc/passwd", host / "rescued"}), Succeeds());

  host.make_link("shared", host / "other");
  EXPECT_THAT(hutch({"start", id}), Fails(125, "through a link"));
  EXPECT_THAT(hutch({"cp", id + ":/data/secret", host / "leaked"}), Fails(125, "through a link"));
}

}  // namespace
}  // namespace hutch::test
