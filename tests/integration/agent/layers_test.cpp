#include <algorithm>
#include <map>
#include <random>

#include "base/files.hpp"
#include "base/io.hpp"
#include "base/kernel.hpp"
#include "base/path.hpp"
#include "tests/integration/agent/fixture.hpp"
#include "tests/integration/agent/tampering.hpp"

// Forks that share the files of a large snapshot.
namespace hutch::test {
namespace {

/// Makes the root filesystem and the workspace too large to be copied for each fork.
constexpr const char* add_ballast = "head -c 2000000 /dev/urandom | tee /ballast >ballast;";

class LargeSnapshots : public AgentTest {
 protected:
  void snapshot(const std::string& id, const std::string& name = "base") const {
    while_still(id, [&] { store.must({"snapshot", "create", id, name}); });
  }
  void fork_from(const std::string& id, const std::string& name,
                 const std::string& snapshot = "base") const {
    store.must({"fork", "--snapshot", snapshot, id, name});
  }
  /// Runs `script` in the session "source", and forks "fork" from a large snapshot of that.
  void fork_after(const std::string& script, const Words& flags = {}) const {
    start_session("source", flags);
    prepare("source", add_ballast + script);
    snapshot("source");
    fork_from("source", "fork");
  }

  [[nodiscard]] std::size_t layers() const { return store.entries("layers").size(); }
  [[nodiscard]] std::size_t files_named(const std::string& name) const {
    return lines(run({"find", store.root(), "-name", name}).out).size();
  }
  [[nodiscard]] std::string path_of(const std::string& id) const {
    const Words ids = workspaces();
    return column({"workspace", "ls"}, "path").at(std::ranges::find(ids, id) - ids.begin());
  }
};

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

/// Does random things to sandboxes, and the same to plain copies in the sandbox "model".
class LayersAgainstCopies : public LargeSnapshots {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    load_variant(store, "tree", {{"srv/a/a/a"}, {"srv/a/b"}, {"srv/b/a/b/c"}, {"srv/c"}});
    store.must(Words{"run", "-d", "--name", "model", "tree"} + idle);
    store.must(Words{"run", "-d", "--agent", "--name", "s0", "tree"} + idle);
    prepare("s0", "cp -a /srv srv");
    prepare("model", "mkdir -p /m/s0/mnt/agents; cp -a /srv /m/s0; cp -a /srv /m/s0/mnt/agents");
  }

  void step() {
    const std::string id = std::next(sessions_.begin(), pick(std::ssize(sessions_)))->first;
    Words& snapshots = sessions_[id];
    const std::string old = snapshots.empty() ? "" : snapshots.at(pick(std::ssize(snapshots)));
    const std::string name = fmt::format("s{}", ++names_);
    change(id);
    const int choice = pick(10);
    if (choice < 6) {
      snapshot(id, name);
      copy_model(id, id + name);
      snapshots.push_back(name);
      ASSERT_THAT(hutch({"diff", id, name}), Prints(""));
      fork_from(id, name, name);
      ASSERT_EQ(store.must({"diff", name}), store.must({"diff", id}));
      add_fork(id, name);
    } else if (choice == 6) {
      while_still(id, [&] { store.must({"fork", id, name}); });
      add_fork(id, name);
    } else if (!old.empty() && choice < 9) {
      store.must({"snapshot", "restore", id, old});
      copy_model(id + old, id);
      expect_like_model(id);
    } else if (!old.empty()) {
      store.must({"snapshot", "rm", id, old});
      std::erase(snapshots, old);
    }
    // Removing the oldest makes for long lines of forks.
    if (sessions_.size() > 2) {
      finish(std::ranges::min_element(sessions_, {}, [](const auto& session) {
               return std::stoi(session.first.substr(1));
             })->first);
    }
  }

  /// Checks every other view of a session's files, and removes it.
  void finish(const std::string& id) {
    expect_like_model(id);
    store.must({"stop", "-t0", id});
    store.must({"commit", id, "result"});
    EXPECT_EQ(store.must(Words{"run", "--rm", "result"} + sh(survey("/srv"))),
              store.must(Words{"exec", "model"} + sh(survey("/m/" + id + "/srv"))));
    EXPECT_EQ(must_run(sh(survey(path_of(id) + "/srv"))),
              prepare("model", survey("/m/" + id + "/mnt/agents/srv")));
    store.must({"workspace", "rm", "-f", id});
    sessions_.erase(sessions_.find(id));
  }

  std::map<std::string, Words> sessions_ = {{"s0", {}}};

 private:
  int pick(std::ptrdiff_t count) { return static_cast<int>(random_() % count); }

  std::string random_path() {
    std::string path = ".";
    for (int depth = pick(3); depth >= 0; --depth) {
      path += fmt::format("/{:c}", 'a' + pick(3));
    }
    return path;
  }

  std::string random_command() {
    const std::string one = random_path();
    const std::string other = random_path();
    const bool are_apart = !one.starts_with(other) && !other.starts_with(one);
    switch (pick(are_apart ? 9 : 5)) {
      case 0:
        return "rm -rf " + one;
      case 1:
        return "mkdir -p " + one;
      case 2:
        return fmt::format("test -e {0} && chmod 7{1}5 {0}", one, pick(8));
      case 3:
      case 4:
        return fmt::format("echo {} >>{}", pick(1000), one);
      case 5:
        // Rootless, mv may copy a directory, and so part a link in it from one outside.
        return test_user().empty() ? fmt::format("test -e {1} || ln {0} {1}", one, other) : ":";
      default:
        return fmt::format("test -e {0} && rm -rf {1} && mv {0} {1}", one, other);
    }
  }

  void change(const std::string& id) {
    std::string commands;
    for (int count = 0; count < 25; ++count) {
      commands += fmt::format("{{ {}; }} 2>/dev/null;", random_command());
    }
    const auto script = [&](const std::string& top) {
      return fmt::format(
          "set +e; umask 22; for d in {0}/srv {0}/mnt/agents/srv; do cd $d; {1} done; true", top,
          commands);
    };
    prepare(id, (pick(4) > 0 ? add_ballast : "") + script(""));
    prepare("model", script("/m/" + id));
    expect_like_model(id);
  }

  static std::string survey(const std::string& top) {
    return "cd " + top +
           "; export LC_ALL=C; { find . -type d -exec stat -c '%n %a' {} +;"
           "find . ! -type d -exec stat -c '%n %a %h' {} + -exec md5sum {} +; } | sort";
  }

  void expect_like_model(const std::string& id) const {
    const auto both = [](const std::string& top) {
      return survey(top + "/srv") + "; " + survey(top + "/mnt/agents/srv");
    };
    EXPECT_EQ(prepare(id, both("")), prepare("model", both("/m/" + id))) << id;
  }

  void copy_model(const std::string& from, const std::string& to) const {
    prepare("model", fmt::format("cd /m; rm -rf {1}; cp -a {0} {1}", from, to));
  }

  void add_fork(const std::string& source, const std::string& name) {
    copy_model(source, name);
    sessions_[name];
    expect_like_model(name);
  }

  /// The seed is the same in each run, unless --gtest_random_seed gives another.
  std::mt19937 random_{static_cast<unsigned>(GTEST_FLAG_GET(random_seed))};
  int names_ = 0;
};

TEST_F(LayersAgainstCopies, ShowTheSameFiles) {
  for (int count = 0; count < 12 && !HasFailure(); ++count) {
    step();
  }
  while (!sessions_.empty()) {
    finish(sessions_.begin()->first);
  }
  EXPECT_EQ(layers(), 0);
}

}  // namespace
}  // namespace hutch::test
