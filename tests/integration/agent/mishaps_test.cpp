// What becomes of a session's files when they are damaged, change during a copy, or meet a failing
// disk.

#include "base/path.hpp"
#include "base/text.hpp"
#include "tests/integration/agent/fixture.hpp"
#include "tests/integration/agent/tampering.hpp"

namespace hutch::test {
namespace {

class Mishaps : public AgentTest {
 protected:
  /// Of the only workspace.
  [[nodiscard]] std::string workspace_directory() const {
    return split_path(column({"workspace", "ls"}, "path").at(0)).parent;
  }
};

TEST_F(Mishaps, AWorkspaceWithADamagedRecordKeepsItsFilesAndSpoilsNoOther) {
  for (const std::string damage : {"truncate -s 0", "truncate -s 20", "rm", "echo {} >"}) {
    SCOPED_TRACE(damage);
    ASSERT_THAT(visit("job", "echo kept >file"), Succeeds());
    must_run(sh(damage + " " + workspace_directory() + "/session.json"));
    EXPECT_THAT(visit("other", "true"), Succeeds());
    EXPECT_THAT(workspaces(), ElementsAre("(damaged)", "other"));
    store.must({"memory-store", "create", "notes"});
    EXPECT_THAT(hutch({"memory-store", "rm", "notes"}), Succeeds());

    EXPECT_THAT(visit("job", "true"), Fails(125, "the record of the session 'job' is damaged"));
    EXPECT_THAT(hutch({"workspace", "get", "job", "file", host / "saved"}), Succeeds());
    EXPECT_EQ(host.read("saved"), "kept\n");
    EXPECT_THAT(hutch({"workspace", "rm", "job", "other"}), Succeeds());
    EXPECT_THAT(store.entries("workspaces"), IsEmpty());
  }
}

TEST_F(Mishaps, AnArtifactWithADamagedRecordSpoilsNoOtherAndIsNotPassedOver) {
  start_session("job");
  for (const std::string damage : {"truncate -s 20", "echo {} >"}) {
    SCOPED_TRACE(damage);
    prepare("job", "echo old >report");
    const std::string old = store.must({"artifact", "save", "job", "report"});
    const std::string last = store.must({"artifact", "save", "job", "report"});
    must_run(
        sh(fmt::format("for f in {}/artifacts/*/*.{}/artifact.json; do chmod u+w $f; {} $f; done",
                       store.root(), trim(last).substr(sizeof "report"), damage)));

    const JsonValue listed = json({"artifact", "ls"});
    EXPECT_EQ(listed.text("/0/name"), "(damaged)");
    EXPECT_EQ(listed.text("/1/name"), "report");
    EXPECT_THAT(hutch({"artifact", "get", "job", "report", host / "saved"}),
                Fails(125, "is damaged"));
    store.must({"artifact", "get", "job", std::string(trim(old)), host / "saved"});
    EXPECT_EQ(host.read("saved"), "old\n");
    store.must({"artifact", "rm", "job", "report"});
    EXPECT_EQ(json({"artifact", "ls"}).size(), 0);
  }
}

TEST_F(Mishaps, AnUploadThatIsRewrittenMeanwhileArrivesAsOneVersion) {
  REQUIRE_STRACE();
  start_session("job");
  // The hole lets the copy be held between the two pieces of data.
  const auto write_both_ends = [&](const std::string& text) {
    must_run(sh("cd " + host.path() + "; for at in 0 1024; do echo " + text +
                " | dd of=file bs=1k seek=$at conv=notrunc; done"));
  };
  write_both_ends("old");
  REQUIRE_HOST(run({"cp", "--reflink=always", host / "file", host / "clone"}).status != 0,
               "needs a filesystem that cannot copy a file in one call");
  HeldCommand upload(store.command({"upload", "job", host / "file"}), "sendfile", "", 2);
  write_both_ends("new");
  EXPECT_THAT(upload.finish(), Succeeds());
  EXPECT_THAT(prepare("job", "tr -d '\\0' <upload/file"), testing::AnyOf("old\nold", "new\nnew"));
}

TEST_F(Mishaps, AMemoryStoreThatIsTooLargeToListStopsNoCommand) {
  store.must({"memory-store", "create", "notes"});
  start_session("job", {"--memory-store", "notes:rw"});
  // Each file's path has 3.7 kB.
  prepare("job",
          "cd memories/notes; mkdir d; (cd d; seq 19000 | xargs touch); name=$(printf %0250d 0);"
          "for level in $(seq 15); do mkdir top; mv d top/$name; mv top d; done");
  EXPECT_THAT(hutch({"memory-store", "log", "notes"}), Fails(125, "MiB of paths; delete some"));
  prepare("job", "cd memories/notes; mv d/*/*/*/*/*/*/*/*/*/*/*/*/*/*/*/1 kept; rm -r d");
  EXPECT_EQ(json({"memory-store", "log", "notes"}).at("/0/changes").size(), 1);
}

TEST_F(Mishaps, VeryLongPathsCostTheHostBoundedMemory) {
  store.must({"memory-store", "create", "notes"});
  start_session("job", {"--memory-store", "notes:rw"});
  // Each file's path has 50 kB.
  const std::string bury =
      "mkdir d; (cd d; touch $(seq 3000)); name=$(printf %0250d 0);"
      "for level in $(seq 200); do mkdir top; mv d top/$name; mv top d; done";
  prepare("job", bury + "; cd memories/notes; " + bury);
  EXPECT_EQ(json({"memory-store", "log", "notes"}).at("/0/changes").size(), 1);
  EXPECT_THAT(hutch({"diff", "job"}), Fails(125, "paths of the changes take more than"));
}

TEST_F(Mishaps, HolesCostNothingInASnapshotAForkOrADiff) {
  start_session("job");
  // To read these would take hours.
  prepare("job", "for f in /same same edited; do echo a >$f; truncate -s 8192G $f; done");
  while_still("job", [&] {
    store.must({"snapshot", "create", "job", "one"});
    store.must({"fork", "job", "copy"});
  });
  EXPECT_THAT(exec("copy", {"stat", "-c", "%s", "same"}), Prints("8796093022208\n"));
  EXPECT_THAT(hutch({"diff", "job", "one"}), Prints(""));

  // Only its content tells this one from the snapshot's.
  must_run(sh("cd " + column({"workspace", "ls"}, "path").at(1) +
              "; time=$(stat -c %y edited); echo b | dd of=edited bs=1G seek=4096 conv=notrunc; "
              "touch -d \"$time\" edited"));
  EXPECT_THAT(hutch({"diff", "job", "one"}), Prints("C /mnt/agents/edited\n"));
}

TEST_F(Mishaps, AStoppedClientDelaysNoRemovalOfAnotherSession) {
  REQUIRE_STRACE();
  ASSERT_THAT(visit("old", "true"), Succeeds());
  const std::string id = start({"--agent", "--rm"});
  HeldCommand other(store.command({"upload", "old", host.write("file", "")}), "flock",
                    store.root() + "/images/scratch");
  EXPECT_THAT(hutch({"rm", "-f", id}), Succeeds());
  EXPECT_THAT(workspaces(), ElementsAre("old"));
  EXPECT_THAT(other.finish(), Succeeds());
}

TEST_F(Mishaps, AnUndoThatFailsLeavesTheFirstErrorAndFreesTheName) {
  REQUIRE_STRACE();
  ASSERT_THAT(visit("job", "echo kept >file"), Succeeds());
  const Tampering strace;
  const Words doomed = store.command({"run", "--name", "job", "--upload", host.write("extra", ""),
                                      "-u", "stranger", "probe", "true"});
  EXPECT_THAT(run(strace.wrapper("renameat2", "error=EIO", workspace_directory()) + doomed),
              Fails(125, "stranger"));
  EXPECT_TRUE(strace.has_seen("(INJECTED)"));
  EXPECT_THAT(sandboxes(), IsEmpty());
  EXPECT_THAT(visit("job", "cat file"), Prints("kept\n"));
}

TEST_F(Mishaps, ARollbackThatFailsSaysThatTheSandboxIsStopped) {
  REQUIRE_STRACE();
  start_session("job");
  while_still("job", [&] { store.must({"snapshot", "create", "job", "one"}); });
  prepare("job", "echo later | tee file >/file");
  const Tampering strace;
  const Words restore = strace.wrapper("fsync,syncfs", "error=EIO") +
                        store.command({"snapshot", "restore", "job", "one"});
  EXPECT_THAT(
      run(restore),
      Fails(125, "Input/output error; the sandbox is stopped, and 'hutch start' starts it"));
  EXPECT_EQ(status_of("job"), "exited");
  // This time it was not running before, so there is no such news.
  EXPECT_THAT(run(restore).err, EndsWith("Input/output error\n"));
  store.must({"start", "job"});
  EXPECT_THAT(exec("job", {"cat", "file", "/file"}), Prints("later\nlater\n"));
}

}  // namespace
}  // namespace hutch::test
