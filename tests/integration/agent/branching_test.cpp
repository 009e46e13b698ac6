#include "base/files.hpp"
#include "tests/integration/agent/fixture.hpp"

namespace hutch::test {
namespace {

class Branching : public AgentTest {
 protected:
  void fork(const std::string& source, const std::string& name) const {
    while_still(source, [&] { store.must({"fork", source, name}); });
  }
  void snapshot(const std::string& id, const std::string& name) const {
    while_still(id, [&] { store.must({"snapshot", "create", id, name}); });
  }
  [[nodiscard]] std::string directory_of(const std::string& id) const {
    return store.root() + "/sandboxes/" + inspect(id).text("/id");
  }
};

using Fork = Branching;

TEST_F(Fork, HasTheFilesAndResourcesAndThenGoesItsOwnWay) {
  store.must({"memory-store", "create", "notes"});
  start_session("a", {"--upload", host.write("brief", "upload\n"), "--memory-store", "notes:rw",
                      "-e", "CHOSEN=yes"});
  prepare("a", "echo layer >/file; echo work >file; rm /etc/group; rm -r /home; mkdir /home");
  store.must({"exec", "-d", "a", "sleep", "1234"});
  fork("a", "b");
  EXPECT_THAT(exec("b", sh("cat /file file upload/brief; echo $CHOSEN; ls /home; ! ls /etc/group")),
              Prints("layer\nwork\nupload\nyes\n"));
  EXPECT_THAT(processes_in("b"), Not(Contains("sleep 1234")));
  EXPECT_EQ(status_of("a"), "running");

  prepare("b", "echo b >>/file; echo b >>file; echo shared >memories/notes/file");
  store.must({"upload", "b", host.write("brief", "other\n")});
  EXPECT_THAT(exec("a", sh("cat /file file upload/brief memories/notes/file")),
              Prints("layer\nwork\nupload\nshared\n"));
  store.must({"workspace", "rm", "-f", "a"});
  EXPECT_THAT(exec("b", {"cat", "/file", "file"}), Prints("layer\nb\nwork\nb\n"));
}

TEST_F(Fork, KeepsOwnersModesTimesLinksAndHoles) {
  REQUIRE_MANY_IDS();
  start({"--name", "a"});
  prepare(
      "a",
      "mkdir /t; cd /t; echo x >file; ln file hard; ln -s nowhere link; mkfifo pipe; mkdir shut;"
      "truncate -s 1G holes; echo x >>holes; truncate -s 2G holes; touch shut/in;"
      "chown -h 1000:50 *; chmod 6751 file; chmod 0 shut; touch -d 2001-02-03 file shut");
  fork("a", "b");
  const std::string survey = "cd /t; stat -c '%n %u:%g %a %F %h %s %y' * shut/*; du holes";
  EXPECT_EQ(prepare("b", survey), prepare("a", survey));
  EXPECT_THAT(prepare("b", survey), HasSubstr("hard 1000:50 6751 regular file 2 2 2001-02-03"));
}

TEST_F(Fork, CopiesNothingOfTheImage) {
  load_variant(store, "large", {{"large", S_IFREG | 0644, noise(4 * mebibyte)}});
  store.must(Words{"run", "-d", "--name", "a", "large"} + idle);
  fork("a", "b");
  EXPECT_THAT(exec("b", {"stat", "-c", "%s", "/large"}), Prints("4194304\n"));
  EXPECT_FALSE(try_status_of(current_directory, directory_of("b") + "/upper/large"));
}

TEST_F(Fork, SeesOneMomentOfABusySandbox) {
  REQUIRE_CGROUPS();
  start_session("a");
  prepare("a", "dd if=/dev/urandom of=/ballast bs=1M count=8");
  // At any moment, the workspace's count is the layer's or one behind.
  store.must(Words{"exec", "-d", "a"} +
             sh("for i in $(seq 200000); do echo >>/count; echo >>count; done"));
  prepare("a", "until test -s count; do :; done");
  store.must({"fork", "a", "b"});
  EXPECT_THAT(prepare("b", "echo $(($(wc -l </count) - $(wc -l <count)))"),
              testing::AnyOf("0", "1"));
}

TEST_F(Fork, LeavesAPausedSourcePaused) {
  REQUIRE_CGROUPS();
  start_session("a");
  store.must({"pause", "a"});
  store.must({"fork", "a", "b"});
  EXPECT_EQ(status_of("a"), "paused");
  EXPECT_EQ(status_of("b"), "running");
}

TEST_F(Fork, NeedsAStoppedSourceWithoutCgroups) {
  REQUIRE_HOST(test_user() == "single", "needs a user without cgroups");
  start_session("a");
  EXPECT_THAT(hutch({"fork", "a", "b"}), Fails(125, "stop it first"));
  EXPECT_THAT(hutch({"snapshot", "create", "a", "s"}), Fails(125, "stop it first"));
  EXPECT_THAT(workspaces(), ElementsAre("a"));
}

TEST_F(Fork, PublishesOnFreePorts) {
  REQUIRE_CGROUPS();
  start({"--name", "a", "--network", "none", "-p", "18080:80"});
  store.must({"fork", "a", "b"});
  EXPECT_THAT(inspect("b").integer("/network/ports/0/host"), testing::Gt(18080));
}

TEST_F(Fork, NeverTakesAnotherSessionsPlace) {
  start_session("a");
  start({"--name", "plain"});
  store.must({"stop", "-t0", "a", "plain"});
  EXPECT_THAT(visit("b", "echo mine >file"), Succeeds());
  for (const char* source : {"a", "plain"}) {
    EXPECT_THAT(hutch({"fork", source, "a"}), Fails(125, "'a' exists"));
    EXPECT_THAT(hutch({"fork", source, "b"}), Fails(125, "'b' exists"));
  }
  EXPECT_THAT(hutch({"fork", "a", ""}), Fails(125, "session id"));
  EXPECT_THAT(visit("b", "cat file"), Prints("mine\n"));
}

TEST_F(Fork, RefusesATreeThatIsTooDeepAndLeavesNothing) {
  start_session("a");
  prepare("a", "mkdir -p $(printf 'd/%.0s' $(seq 300))");
  store.must({"stop", "-t0", "a"});
  EXPECT_THAT(hutch({"fork", "a", "b"}), Fails(125, "nested more than 256 deep"));
  EXPECT_THAT(sandboxes(), ElementsAre("a"));
  EXPECT_THAT(workspaces(), ElementsAre("a"));
}

TEST_F(Fork, ThatIsKilledIsUndoneByTheNextCommand) {
  REQUIRE_CGROUPS();
  start_session("a");
  prepare("a", "dd if=/dev/urandom of=file bs=1M count=1");
  const std::string sum = prepare("a", "md5sum file");
  // A supervisor that cannot answer holds the fork up, once that has made its sandbox and
  // workspace.
  const auto supervisor = static_cast<pid_t>(inspect("a").integer("/state/supervisor_pid"));
  ASSERT_EQ(::kill(supervisor, SIGSTOP), 0);
  Subprocess forking(store.command({"fork", "a", "b"}));
  EXPECT_TRUE(eventually([&] { return store.entries("workspaces").size() == 2; }));
  forking.signal(SIGKILL);
  EXPECT_THAT(forking.finish(), Exits(-SIGKILL));
  ASSERT_EQ(::kill(supervisor, SIGCONT), 0);

  EXPECT_THAT(sandboxes(), ElementsAre("a"));
  EXPECT_THAT(workspaces(), ElementsAre("a"));
  EXPECT_EQ(prepare("a", "md5sum file"), sum);
  store.must({"fork", "a", "b"});
  EXPECT_EQ(prepare("b", "md5sum file"), sum);
}

using Snapshots = Branching;

TEST_F(Snapshots, RollBackTheLayerAndTheWorkspaceAgainAndAgain) {
  start_session("job");
  prepare("job", "echo one >/file; echo one >file");
  snapshot("job", "one");
  for (int round = 0; round < 2; ++round) {
    prepare("job", "echo two >/file; echo two >file; touch /new new; rm /etc/passwd");
    EXPECT_THAT(hutch({"snapshot", "restore", "job", "one"}), Succeeds());
    EXPECT_THAT(exec("job", sh("cat /file file; test ! -e /new -a ! -e new -a -e /etc/passwd")),
                Prints("one\none\n"));
  }
  store.must({"stop", "-t0", "job"});
  store.must({"snapshot", "restore", "job", "one"});
  EXPECT_EQ(status_of("job"), "exited");
}

TEST_F(Snapshots, AreListedForkedFromAndRemoved) {
  start({"--name", "job"});
  prepare("job", "echo early >/file");
  snapshot("job", "z-early");
  prepare("job", "echo late >/file");
  snapshot("job", "a-late");
  EXPECT_THAT(column({"snapshot", "ls", "job"}, "name"), ElementsAre("z-early", "a-late"));
  store.must({"fork", "--snapshot", "z-early", "job", "past"});
  EXPECT_THAT(exec("past", {"cat", "/file"}), Prints("early\n"));

  store.must({"snapshot", "rm", "job", "z-early"});
  const auto pid = inspect("job").integer("/state/pid");
  EXPECT_THAT(hutch({"snapshot", "restore", "job", "z-early"}), Fails(125, "no snapshot"));
  EXPECT_THAT(hutch({"snapshot", "rm", "job", "../upper"}), Fails(125, "the name"));
  EXPECT_EQ(inspect("job").integer("/state/pid"), pid);
  store.must({"stop", "-t0", "job"});
  EXPECT_THAT(hutch({"snapshot", "create", "job", "a-late"}), Fails(125, "has a snapshot"));
}

TEST_F(Snapshots, OfADisposableSandboxAreNotRestored) {
  REQUIRE_CGROUPS();
  start({"--name", "job", "--rm"});
  snapshot("job", "one");
  EXPECT_THAT(hutch({"snapshot", "restore", "job", "one"}), Fails(125, "fork it"));
  EXPECT_EQ(status_of("job"), "running");
}

TEST_F(Snapshots, ARollbackThatWasKilledIsFinishedByTheNextCommand) {
  start_session("job");
  prepare("job", "echo one >/file; echo one >file");
  snapshot("job", "one");
  prepare("job", "echo two >/file; echo two >file");
  store.must({"stop", "-t0", "job"});
  must_run(sh("cd " + directory_of("job") +
              "; mv snapshots/one rollback; mv upper rollback/upper.replaced"));
  store.must({"workspace", "get", "job", "file", host.path()});
  EXPECT_EQ(host.read("file"), "one\n");
  store.must({"start", "job"});
  EXPECT_THAT(exec("job", {"cat", "/file"}), Prints("one\n"));
}

using Diff = Branching;

TEST_F(Diff, ShowsWhatChangedSinceTheImage) {
  load_variant(store, "more", {{"srv/old"}, {"srv/stays"}, {"var/same/file"}});
  store.must(Words{"run", "-d", "--agent", "--name", "job", "more"} + idle);
  EXPECT_THAT(hutch({"diff", "job"}), Prints(""));
  prepare("job",
          "echo >>/etc/passwd; rm /etc/group; rm -r /srv; mkdir /srv; echo >/srv/stays;"
          "touch /var/same/gone; rm /var/same/gone; mkdir -p /new/deep; touch $(printf 'a\\033')");
  const std::string expected =
      "C /etc\nD /etc/group\nC /etc/passwd\nA /mnt/agents/a\\x1b\nA /new\nA /new/deep\n"
      "C /srv\nD /srv/old\nC /srv/stays\n";
  EXPECT_THAT(hutch({"diff", "job"}), Prints(expected));
  store.must({"stop", "-t0", "job"});
  EXPECT_THAT(hutch({"diff", "job"}), Prints(expected));
  EXPECT_EQ(json({"diff", "job"}).text("/1/kind"), "deleted");
}

TEST_F(Diff, ShowsWhatChangedSinceASnapshot) {
  start_session("job");
  prepare("job", "touch /kept /gone mode; echo one >sly; touch -d 2001-02-03 sly; rm /etc/group");
  snapshot("job", "one");
  EXPECT_THAT(hutch({"diff", "job", "one"}), Prints(""));
  prepare("job",
          "rm /gone; chmod +x mode; echo two >sly; touch -d 2001-02-03 sly; touch /etc/group");
  EXPECT_THAT(hutch({"diff", "job", "one"}),
              Prints("C /etc\nA /etc/group\nD /gone\nC /mnt/agents/mode\nC /mnt/agents/sly\n"));
}

}  // namespace
}  // namespace hutch::test
