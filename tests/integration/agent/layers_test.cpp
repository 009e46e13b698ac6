#include <algorithm>

#include "base/files.hpp"
#include "base/io.hpp"
#include "base/kernel.hpp"
#include "base/path.hpp"
#include "tests/integration/agent/large_snapshots.hpp"
#include "tests/integration/agent/tampering.hpp"

// Forks that share the files of a large snapshot.
namespace hutch::test {
namespace {

class Layers : public LargeSnapshots {
 protected:
  void SetUp() override {
    REQUIRE_HOST_ROOT("share a snapshot's files");
    LargeSnapshots::SetUp();
  }

  static bool shares_workspaces() { return running_kernel() >= KernelVersion{7, 3}; }
  static std::size_t shared_trees() { return shares_workspaces() ? 2 : 1; }

  [[nodiscard]] bool has_mount_in_store() const {
    return must_run({"cat", "/proc/self/mounts"}).find(store.root() + "/") != std::string::npos;
  }
};

#define REQUIRE_SHARED_WORKSPACES() REQUIRE_HOST(shares_workspaces(), "needs Linux 7.3")

TEST_F(Layers, AreStoredOnceAndGoWithTheirLastUser) {
  fork_after("echo one | tee /file >file");
  fork_from("source", "sibling");
  while_still("fork", [&] { store.must({"fork", "fork", "child"}); });
  // The source and its snapshot have both. Three forks have a workspace, which may be a copy.
  EXPECT_EQ(files_named("ballast"), shared_trees() == 2 ? 4 : 7);

  prepare("sibling", "echo two | tee -a /file file ballast /ballast");
  const std::string survey = "cat /file file; md5sum /ballast ballast";
  const std::string expected = prepare("source", survey);
  store.must({"snapshot", "rm", "source", "base"});
  store.must({"workspace", "rm", "-f", "source", "sibling", "fork"});
  store.must({"container", "prune", "-f"});
  store.must({"restart", "-t0", "child"});
  EXPECT_EQ(prepare("child", survey), expected);
  EXPECT_EQ(layers(), shared_trees());

  store.must({"rm", "-f", "child"});
  EXPECT_EQ(layers(), shared_trees() - 1);
  EXPECT_THAT(visit("child", "cat file; echo more >>file"), Prints("one\n"));
  EXPECT_THAT(visit("child", "cat file"), Prints("one\nmore\n"));
  store.must({"workspace", "rm", "child"});
  EXPECT_EQ(layers(), 0);
}

TEST_F(Layers, OutliveACopyOfTheStoreThatLostItsHardLinks) {
  fork_after("echo one | tee /file >file");
  const std::string part = "for id; do cp -p \"$id\" \"$id.new\"; mv \"$id.new\" \"$id\"; done";
  must_run({"find", store.root() + "/layers", "-maxdepth", "2", "-name", "id", "-exec", "sh", "-c",
            part, "sh", "{}", "+"});
  store.must({"container", "prune", "-f"});
  EXPECT_EQ(layers(), shared_trees());
  store.must({"workspace", "rm", "-f", "source"});
  store.must({"restart", "-t0", "fork"});
  EXPECT_THAT(exec("fork", {"cat", "/file", "file"}), Prints("one\none\n"));
  store.must({"workspace", "rm", "-f", "fork"});
  EXPECT_EQ(layers(), 0);
}

TEST_F(Layers, AreNotMadeOfASmallSnapshot) {
  start_session("job");
  prepare("job", "echo one | tee /file >file");
  snapshot("job");
  EXPECT_EQ(layers(), 0);
}

TEST_F(Layers, KeepHardLinksTogetherAndMetadataAsItWas) {
  const std::string in_both = "for top in /srv /mnt/agents/srv; do mkdir -p $top; cd $top;";
  fork_after(in_both +
             "mkdir -p a/b c; echo one >a/b/file; ln a/b/file c/link; echo x >a/plain;"
             "chown -R 1000:50 a; chmod 750 a/b; touch -d 2001-02-03 a a/b c; done");
  const std::string survey =
      in_both + "stat -c '%n %u:%g %a %y' a a/* c c/*; stat -c %h a/p*; done";
  EXPECT_EQ(prepare("fork", survey), prepare("source", survey));
  EXPECT_EQ(prepare("fork", in_both + "echo two >>a/b/file; cat c/link; stat -c %h c/link; done"),
            "one\ntwo\n2\none\ntwo\n2");
}

TEST_F(LargeSnapshots, LetDirectoriesBeRenamedInPlace) {
  fork_after("mkdir -p /old/deep old/deep");
  // mv copies a directory that it cannot rename, which gives it another inode.
  const auto is_renamed = [&](const std::string& top) {
    return exec("fork", sh("cd " + top + "; was=$(stat -c %i old/deep); mv old new;" +
                           "test $was = $(stat -c %i new/deep)"));
  };
  EXPECT_THAT(is_renamed("."), Succeeds());
  EXPECT_THAT(is_renamed("/"), Succeeds());
}

TEST_F(Layers, ShowAWholeWorkspaceOnTheHost) {
  fork_after("mkdir d; echo old >d/kept; touch d/gone");
  prepare("fork", "rm d/gone; echo new >d/added");
  const auto expect_whole = [&] {
    EXPECT_THAT(column({"workspace", "files", "fork", "d"}, "name"), ElementsAre("added", "kept"));
    const TempDir copy;
    store.must({"workspace", "get", "fork", "d", copy.path()});
    EXPECT_EQ(copy.read("d/kept") + copy.read("d/added"), "old\nnew\n");
  };
  const auto expect_whole_at_its_path = [&] {
    EXPECT_THAT(run(sh("cd " + path_of("fork") + "/d; ls; cat *")),
                Prints("added\nkept\nnew\nold\n"));
    EXPECT_THAT(must_run({"find", path_of("fork")}), HasSubstr("/d/kept"));
  };
  const std::size_t copies = files_named("kept");
  expect_whole();
  store.must({"stop", "-t0", "fork"});
  expect_whole();
  EXPECT_THAT(hutch({"workspace", "ls", "-q"}), Prints("fork\nsource\n"));
  EXPECT_EQ(files_named("kept"), copies);

  store.must({"start", "fork"});
  expect_whole_at_its_path();
  expect_whole();
  store.must({"stop", "-t0", "fork"});
  expect_whole_at_its_path();
  store.must({"workspace", "rm", "-f", "source"});
  EXPECT_EQ(layers(), 1);
  store.must({"start", "fork"});
  EXPECT_THAT(exec("fork", {"ls", "d"}), Prints("added\nkept\n"));
}

TEST_F(Layers, LetTheHostWriteAtOnePathForAsLongAsTheWorkspaceLives) {
  store.must({"memory-store", "create", "notes"});
  fork_after("echo old >file; echo secret >memories/notes/note", {"--memory-store", "notes:rw"});
  const std::string path = path_of("fork");
  EXPECT_EQ(must_run({"realpath", path}), path);
  EXPECT_THAT(run({"ls", "-A", path + "/memories"}), Prints(""));
  must_run(sh("cd " + path + "; mkdir d; echo host | tee d/new >>file"));
  EXPECT_THAT(exec("fork", sh("echo guest | tee -a d/new >d/more; stat -c %u:%g d d/new")),
              Prints("0:0\n0:0\n"));
  EXPECT_THAT(run({"stat", "-c", "%u:%g", path + "/d/more"}), Prints("0:0\n"));
  EXPECT_THAT(run_once({"-v", path + ":/work"}, {"cat", "/work/file"}), Prints("old\nhost\n"));

  const Fd log = open_file(current_directory, path + "/file", O_WRONLY | O_APPEND);
  store.must({"rm", "-f", "fork"});
  EXPECT_FALSE(has_mount_in_store());
  write_all(log, "late\n");
  EXPECT_THAT(run(sh("cd " + path + "; cat file d/new; stat -c %h file; wc -c <ballast")),
              Prints("old\nhost\nlate\nhost\nguest\n1\n2000000\n"));
}

TEST_F(Layers, KeepAPathThroughRestartsByPolicy) {
  fork_after("echo old >file", {"--restart", "always"});
  const std::string path = path_of("fork");
  ASSERT_EQ(::kill(static_cast<pid_t>(inspect("fork").integer("/state/pid")), SIGKILL), 0);
  ASSERT_TRUE(eventually([&] {
    return store.must({"inspect", "-f", "{{.RestartCount}} {{.State.Status}}", "fork"}) ==
           "1 running";
  }));
  prepare("fork", "test ! -e new");
  must_run(sh("echo new >" + path + "/new"));
  EXPECT_THAT(exec("fork", {"cat", "file", "new"}), Prints("old\nnew\n"));
  store.must({"workspace", "rm", "-f", "fork"});
  EXPECT_FALSE(has_mount_in_store());
}

TEST_F(Layers, KeepWhatWasWrittenAtAPathAfterItsMountWasLost) {
  REQUIRE_SHARED_WORKSPACES();
  fork_after("mkdir d; echo old >d/file; chown 1000 d; chmod 750 d");
  fork_from("source", "rebooted");
  const std::string kept = path_of("fork");
  const std::string lost = path_of("rebooted");
  kill_supervisor("fork");
  kill_supervisor("rebooted");
  must_run({"umount", lost});
  for (const std::string& path : {kept, lost}) {
    must_run(sh("cd " + path + "; mkdir -p d; echo new >d/later"));
  }
  ASSERT_TRUE(eventually([&] { return store.must({"ps", "--format", "{{.Names}}"}) == "source"; }));
  EXPECT_FALSE(has_mount_in_store());
  for (const std::string& path : {kept, lost}) {
    EXPECT_THAT(run({"cat", path + "/d/file", path + "/d/later"}), Prints("old\nnew\n"));
    EXPECT_THAT(run({"stat", "-c", "%u %a", path, path + "/d"}), Prints("0 777\n1000 750\n"));
  }
}

TEST_F(Layers, LoseNeitherOfTwoFilesThatWereWrittenAtOnePath) {
  REQUIRE_SHARED_WORKSPACES();
  fork_after("mkdir d; echo old | tee d/file host same; touch -d 2001-02-03 host");
  const std::string path = path_of("fork");
  const std::string unmounted = "umount " + path + "; cd " + path + ";";
  must_run(Words{"unshare", "--mount"} +
           sh(unmounted + "echo stale | tee guest host; echo old | tee same mode;" +
              "touch -d 2002-03-04 *; echo stale >d"));
  prepare("fork", "echo precious >guest; echo old >mode; chmod 755 mode");
  store.must({"stop", "-t0", "fork"});
  const auto in_path = [&](const std::string& script) {
    return run(sh("cd " + path + ";" + script));
  };
  EXPECT_THAT(in_path("cat guest guest.conflict-* d/file d.conflict-* host host.conflict-*"),
              Prints("precious\nstale\nold\nstale\nstale\nold\n"));
  EXPECT_THAT(in_path("echo same*; stat -c %a mode"), Prints("same\n755\n"));
}

TEST_F(Layers, AreCopiedOnlyForTheWorkspacesThatAListingNames) {
  REQUIRE_SHARED_WORKSPACES();
  fork_after("true");
  fork_from("source", "sibling");
  store.must({"stop", "-t0", "fork", "sibling"});
  const std::size_t copies = files_named("ballast");
  EXPECT_THAT(column({"workspace", "ls", "sibling"}, "session_id"), ElementsAre("sibling"));
  EXPECT_EQ(files_named("ballast"), copies + 1);
  EXPECT_THAT(hutch({"workspace", "ls", "-q", "source", "fork"}), Prints("fork\nsource\n"));
  EXPECT_THAT(hutch({"workspace", "ls", "fork", "none"}), Fails(125, "'none' has no workspace"));
  EXPECT_EQ(files_named("ballast"), copies + 1);
}

TEST_F(Layers, KeepACopyThatFollowsAKilledListing) {
  REQUIRE_SHARED_WORKSPACES();
  REQUIRE_STRACE();
  fork_after("echo old >file");
  store.must({"stop", "-t0", "fork"});
  // The files are at the path by then, but the workspace still counts as layered.
  const Tampering strace;
  (void)run(strace.wrapper("unlinkat", "signal=KILL") + store.command({"workspace", "ls"}));
  ASSERT_TRUE(strace.has_seen("killed by SIGKILL"));
  store.must({"cp", host.write("new", "new\n"), "fork:/mnt/agents/file"});
  store.must({"start", "fork"});
  EXPECT_THAT(exec("fork", {"cat", "file"}), Prints("new\n"));
}

TEST_F(Layers, KeepWhatIsWrittenAtAPathDuringItsCopy) {
  REQUIRE_SHARED_WORKSPACES();
  REQUIRE_STRACE();
  fork_after("mkdir d; echo old >d/file");
  prepare("fork", "touch own");
  store.must({"stop", "-t0", "fork"});
  const std::string own = must_run({"find", store.root() + "/workspaces", "-name", "own"});
  const std::string path = own.substr(0, own.rfind("/upper/")) + "/files";
  HeldCommand listing(store.command({"workspace", "ls"}), "linkat");
  must_run(sh(fmt::format("mkdir -p {0}/d; echo new >{0}/d/later", path)));
  EXPECT_THAT(listing.finish().out, HasSubstr(path));
  EXPECT_THAT(run({"cat", path + "/d/file", path + "/d/later"}), Prints("old\nnew\n"));
}

TEST_F(Layers, GetTheirPathBackAfterAKillDuringItsCopy) {
  REQUIRE_SHARED_WORKSPACES();
  REQUIRE_STRACE();
  fork_after("echo old >file");
  prepare("fork", "echo new >own");
  const std::string path = path_of("fork");
  kill_supervisor("fork");
  ASSERT_TRUE(eventually([&] {
    const Tampering strace;
    (void)run(strace.wrapper("linkat", "signal=KILL") + store.command({"ps"}));
    return strace.has_seen("killed by SIGKILL");
  }));
  store.must({"ps"});
  EXPECT_THAT(run({"cat", path + "/file", path + "/own"}), Prints("old\nnew\n"));
}

TEST_F(Layers, LeaveNoMountInTheWayOfAReset) {
  REQUIRE_SHARED_WORKSPACES();
  fork_after("true");
  // A listing that is suspended holds the workspace's lock like this.
  const std::string workspace = split_path(path_of("fork")).parent;
  must_run(Words{"flock", workspace} + store.command({"rm", "-f", "fork"}));
  ASSERT_TRUE(has_mount_in_store());
  EXPECT_THAT(hutch({"reset"}), Succeeds());
  EXPECT_FALSE(has_mount_in_store());
}

TEST_F(Layers, GiveAPathInEachMountNamespace) {
  fork_after("echo old >file");
  const std::string script = R"(cat "$("$@" | awk '$1 == "fork" { print $NF }')/file")";
  for (int count = 0; count < 2; ++count) {
    EXPECT_THAT(run(Words{"unshare", "--mount"} + sh(script) + Words{"sh"} +
                    store.command({"workspace", "ls"})),
                Prints("old\n"));
  }
  EXPECT_THAT(run({"cat", path_of("fork") + "/file"}), Prints("old\n"));
}

TEST_F(Layers, GiveNoPathThatLacksFiles) {
  REQUIRE_SHARED_WORKSPACES();
  REQUIRE_STRACE();
  fork_after("echo one >file");
  store.must({"stop", "-t0", "fork"});
  const Tampering strace;
  const std::string listing =
      must_run(strace.wrapper("renameat2", "error=ENOSPC") + store.command({"workspace", "ls"}));
  EXPECT_THAT(listing, ContainsRegex("fork [^\n]* /dev/null/unavailable"));
  store.must({"start", "fork"});
  EXPECT_THAT(exec("fork", {"cat", "file"}), Prints("one\n"));
}

TEST_F(Layers, ReportAPathThatAStopCouldNotKeep) {
  REQUIRE_SHARED_WORKSPACES();
  fork_after("echo one >file");
  const std::string path = path_of("fork");
  const std::string shared = store.root() + "/layers";
  must_run({"mv", shared, shared + ".away"});
  EXPECT_THAT(hutch({"stop", "-t0", "fork"}), Fails(125, "has stopped, but its workspace's path"));
  must_run({"mv", "-T", shared + ".away", shared});
  EXPECT_THAT(inspect("fork").text("/state/error"), HasSubstr("path is missing"));
  EXPECT_EQ(path_of("fork"), path);
  EXPECT_THAT(run({"cat", path + "/file"}), Prints("one\n"));
}

TEST_F(Layers, LeaveAnAttachedClientItsStatusWhenOnlyThePathIsLost) {
  REQUIRE_SHARED_WORKSPACES();
  fork_after("true");
  store.must({"stop", "-t0", "fork"});
  Subprocess attached(store.command({"start", "-a", "fork"}));
  store.must({"wait", "--condition=running", "fork"});
  (void)path_of("fork");
  const std::string shared = store.root() + "/layers";
  must_run({"mv", shared, shared + ".away"});
  EXPECT_THAT(hutch({"kill", "fork"}), Fails(125, "its workspace's path"));
  must_run({"mv", "-T", shared + ".away", shared});
  EXPECT_THAT(attached.finish(), Exits(137));
}

TEST_F(Layers, ServeCopiesWhileTheSandboxIsStopped) {
  fork_after("echo root >/file; echo work >file");
  store.must({"stop", "-t0", "fork"});
  store.must({"cp", "fork:/file", host / "root"});
  store.must({"cp", "fork:/mnt/agents/file", host / "work"});
  EXPECT_EQ(host.read("root") + host.read("work"), "root\nwork\n");
  store.must({"cp", host / "work", "fork:/file"});
  store.must({"cp", host / "root", "fork:/mnt/agents/file"});
  store.must({"start", "fork"});
  fork_from("source", "sibling");
  EXPECT_THAT(exec("fork", {"cat", "/file", "file"}), Prints("work\nroot\n"));
  EXPECT_THAT(exec("sibling", {"cat", "/file", "file"}), Prints("root\nwork\n"));
}

TEST_F(Layers, LeaveNoDeletedFileInACommitOrAnExport) {
  fork_after("echo secret >/deleted-later; touch /kept");
  prepare("fork", "rm /deleted-later");
  store.must({"stop", "-t0", "fork"});
  store.must({"export", "-o", host / "files.tar", "fork"});
  EXPECT_THAT(must_run({"tar", "-tf", host / "files.tar"}),
              AllOf(HasSubstr("kept"), Not(HasSubstr("deleted-later"))));
  store.must({"commit", "fork", "result"});
  EXPECT_THAT(must_run({"find", store.root() + "/images"}),
              AllOf(HasSubstr("/kept"), Not(HasSubstr("deleted-later"))));
}

TEST_F(Layers, KeepSetuidFilesOutOfTheWorkspace) {
  REQUIRE_SHARED_WORKSPACES();
  fork_after("touch /file file");
  EXPECT_THAT(exec("fork", sh("chmod u+s /file && ! chmod u+s file 2>/dev/null")), Succeeds());
  EXPECT_THAT(prepare("fork", "cat /proc/mounts"),
              HasSubstr(" /mnt/agents overlay rw,nosuid,nodev"));
}

TEST_F(Layers, GiveWayToAPlainWorkspaceForASandboxThatMayMount) {
  fork_after("echo one >file");
  store.must({"rm", "-f", "fork"});
  EXPECT_THAT(visit("fork", "cat file; ! grep ' /mnt/agents overlay rw,nosuid' /proc/mounts",
                    {"--cap-add", "SYS_ADMIN"}),
              Prints("one\n"));
}

TEST_F(Layers, AreCountedOnceAndPruned) {
  fork_after("true");
  EXPECT_LT(std::stoi(store.must({"inspect", "-s", "-f", "{{.SizeRw}}", "fork"})), 1'000'000);
  store.must({"stop", "-t0", "source", "fork"});
  store.must({"workspace", "rm", "-f", "source"});
  EXPECT_THAT(store.must({"system", "df"}),
              ContainsRegex(fmt::format("Containers +1 +0 +{}\\.[0-9]+ ?MB", 2 * shared_trees())));
  // The fork's workspace outlives a prune, and so does its layer.
  EXPECT_THAT(store.must({"system", "df", "--format", "{{.Type}} {{.Reclaimable}}"}),
              ContainsRegex("Containers 2\\.[0-9]+MB"));
  EXPECT_THAT(store.must({"container", "prune", "-f"}), ContainsRegex("2\\.[0-9]+ ?MB"));
  EXPECT_EQ(layers(), shared_trees() - 1);
}

TEST_F(Layers, AreNeverMoreThanEightDeep) {
  const auto depth = [&](const std::string& id) {
    const std::string line = prepare(id, "grep ' / ' /proc/mounts");
    return std::ranges::count(line, ':');
  };
  start_session("0");
  const auto of_image = depth("0");
  for (int generation = 1; generation <= 10; ++generation) {
    const std::string parent = std::to_string(generation - 1);
    prepare(parent, fmt::format("{} echo -n {} | tee -a /log log", add_ballast, parent));
    snapshot(parent);
    fork_from(parent, std::to_string(generation));
    store.must({"workspace", "rm", "-f", parent});
    EXPECT_EQ(depth(std::to_string(generation)) - of_image, (generation - 1) % 8 + 1);
  }
  EXPECT_THAT(exec("10", {"cat", "/log", "log"}), Prints("01234567890123456789"));
  EXPECT_EQ(layers(), 2 * shared_trees());
}

TEST_F(Layers, SurviveAKillAtEachStepThatChangesThem) {
  REQUIRE_STRACE();
  fork_after("echo one | tee /file >file");
  store.must({"stop", "-t0", "source", "fork"});
  // Returns false if the command made fewer than `count` such calls, and so was not killed.
  const auto kill_at = [&](const std::string& call, int count, const Words& arguments) {
    const Tampering strace;
    (void)run(strace.wrapper(call, fmt::format("signal=KILL:when={}", count)) +
              store.command(arguments));
    return strace.has_seen("killed by SIGKILL");
  };
  for (const char* call : {"link,linkat", "renameat2"}) {
    int count = 1;
    for (; kill_at(call, count, {"snapshot", "create", "source", "more"}); ++count) {
      (void)hutch({"snapshot", "rm", "source", "more"});
    }
    EXPECT_GT(count, 1) << "the command never called " << call;
    store.must({"snapshot", "rm", "source", "more"});
    EXPECT_EQ(layers(), shared_trees());
  }
  for (const char* call : {"renameat2", "unlinkat"}) {
    (void)kill_at(call, 1, {"workspace", "ls"});
    store.must({"workspace", "get", "fork", "file", host / call});
    EXPECT_EQ(host.read(call), "one\n");
  }
  store.must({"start", "fork"});
  EXPECT_THAT(exec("fork", {"cat", "/file", "file"}), Prints("one\none\n"));
  (void)kill_at("unlinkat", 3, {"rm", "source"});
  (void)hutch({"workspace", "rm", "-f", "source", "fork"});
  EXPECT_THAT(sandboxes(), IsEmpty());
  EXPECT_EQ(layers(), 0);
}

}  // namespace
}  // namespace hutch::test
