#include <unistd.h>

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
