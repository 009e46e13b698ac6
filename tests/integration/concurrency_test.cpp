// Commands that overlap, stall or are stopped must neither hold others up nor spoil a result.

#include <chrono>
#include <csignal>
#include <functional>
#include <optional>

#include "base/error.hpp"
#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "tests/integration/support/fixture.hpp"

namespace hutch::test {
namespace {

/// As `eventually`, but without a pause, to catch a command at a stage that is soon over.
bool spin_until(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + test_timeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
  }
  return true;
}

class Concurrency : public SandboxTest {
 protected:
  [[nodiscard]] std::string directory_of(const std::string& id) const {
    return store.root() + "/sandboxes/" + id;
  }

  /// As a client does that is slow, or was stopped, in the middle of a call.
  [[nodiscard]] static FileLock lock(const std::string& directory) {
    return FileLock::acquire(open_directory(current_directory, directory),
                             FileLock::Mode::exclusive);
  }

  [[nodiscard]] pid_t supervisor_of(const std::string& id) const {
    return static_cast<pid_t>(inspect(id).integer("/state/supervisor_pid"));
  }

  /// A tar of the files "first" and "second". Its first half has all of the first.
  [[nodiscard]] std::string two_files() const {
    host.write("first", noise(mebibyte));
    host.write("second", noise(4 * mebibyte));
    return run({"tar", "-c", "-C", host.path(), "first", "second"}).out;
  }

  /// A copy into /opt that has put the first file in place, and goes on when "go" is created.
  void start_half_a_copy(const std::string& id, std::optional<Subprocess>& copy) const {
    const std::string tar = host.write("files.tar", two_files());
    copy.emplace(sh(R"(tar=$1 go=$2; shift 2
                       { head -c 3145728 "$tar"; until [ -e "$go" ] || [ ! -e "$tar" ]; do sleep 0.01; done
                         tail -c +3145729 "$tar"; } | "$@")") +
                 Words{"sh", tar, host / "go"} + store.command({"cp", "-", id + ":/opt"}));
    ASSERT_TRUE(eventually([&] {
      return try_status_of(current_directory, directory_of(id) + "/upper/opt/first").has_value();
    }));
  }
};

TEST_F(Concurrency, ListingsDoNotWaitForAFork) {
  REQUIRE_CGROUPS();
  const std::string source = start({"--name", "source"});
  std::optional held(lock(directory_of(source)));
  Subprocess forking(store.command({"fork", "source", "copy"}));
  ASSERT_TRUE(eventually([&] { return store.entries("sessions").size() == 2; }));

  EXPECT_TRUE(eventually([&] { return store.must({"ps"}).find("Starting") != std::string::npos; }));
  EXPECT_EQ(status_of("copy"), "starting");
  EXPECT_THAT(hutch({"snapshot", "ls", "source"}), Succeeds());
  EXPECT_THAT(hutch({"workspace", "ls"}), Succeeds());
  EXPECT_THAT(hutch({"start", "source"}), Succeeds());
  held.reset();
  EXPECT_THAT(forking.finish(), Succeeds());
  EXPECT_EQ(status_of("copy"), "running");
}

TEST_F(Concurrency, AStopEndsASandboxThatIsStillStartingAndAnExecWaitsForIt) {
  REQUIRE_CGROUPS();
  const std::string source = start({"--name", "source"});
  std::optional held(lock(directory_of(source)));
  Subprocess stopped(store.command({"fork", "source", "stopped"}));
  Subprocess used(store.command({"fork", "source", "used"}));
  ASSERT_TRUE(eventually([&] {
    return lines(store.must({"ps", "-q", "-f", "status=starting"})).size() == 2;
  }));

  Subprocess command(store.command({"exec", "used", "echo", "up"}));
  EXPECT_THAT(hutch({"stop", "stopped"}), Succeeds());
  held.reset();
  EXPECT_THAT(stopped.finish(), Succeeds());
  EXPECT_THAT(used.finish(), Succeeds());
  EXPECT_THAT(command.finish(), Prints("up\n"));
  EXPECT_THAT(hutch({"wait", "stopped"}), Prints("137\n"));
  store.must({"start", "stopped"});
  EXPECT_THAT(exec("stopped", {"true"}), Succeeds());
}

TEST_F(Concurrency, ListingsDoNotWaitForARemoval) {
  const std::string id = start({"--name", "large"});
  prepare(id, "mkdir /many; cd /many; seq 20000 | xargs touch");
  store.must({"stop", id});
  const std::string other = start();

  Subprocess removal(store.command({"rm", id}));
  ASSERT_TRUE(spin_until([&] { return store.entries("sessions").size() < 2; }));
  removal.signal(SIGSTOP);
  EXPECT_THAT(hutch({"ps", "-aq", "--no-trunc"}), Prints(other + "\n"));
  EXPECT_THAT(run_once({"--name", "large"}, {"true"}), Succeeds());
  removal.signal(SIGCONT);
  EXPECT_THAT(removal.finish(), Succeeds());
  EXPECT_THAT(store.entries("sandboxes"), ElementsAre(other));
}

TEST_F(Concurrency, StopAndForcedRemovalGoAheadWhateverLocksAClientHolds) {
  const std::string id = start({"--name", "box"});
  const FileLock sandbox = lock(directory_of(id));
  const FileLock names = lock(store.root() + "/sessions");
  EXPECT_THAT(hutch({"stop", "box"}), Succeeds());
  EXPECT_EQ(status_of("box"), "exited");
  EXPECT_THAT(exec("box", {"true"}), Fails(125, "not running"));
  EXPECT_THAT(hutch({"rm", "-f", "box"}), Succeeds());
  EXPECT_THAT(store.entries("sandboxes"), IsEmpty());
}

TEST_F(Concurrency, ACommitThatAStopOvertakesFailsAndLeavesNoImage) {
  REQUIRE_CGROUPS();
  const std::string id = start();
  prepare(id, "head -c 33554432 /dev/urandom >/large");
  Subprocess commit(store.command({"commit", id, "torn"}));
  // Its worker exists only once the commit has its hold and its lock.
  const std::string children = fmt::format("/proc/{0}/task/{0}/children", commit.pid());
  ASSERT_TRUE(spin_until([&] { return !read_file(current_directory, children).empty(); }));
  commit.signal(SIGSTOP);
  ASSERT_EQ(status_of(id), "paused");
  EXPECT_THAT(hutch({"stop", "-t", "1h", id}), Succeeds());
  commit.signal(SIGCONT);
  EXPECT_THAT(commit.finish(), Fails(125, "stopped meanwhile"));
  EXPECT_EQ(lines(store.must({"images", "-q"})).size(), 1);
}

TEST_F(Concurrency, AForcedRemovalEndsAStalledCopyIntoAStoppedSandbox) {
  const std::string id = start();
  store.must({"stop", id});
  std::optional<Subprocess> copy;
  start_half_a_copy(id, copy);
  EXPECT_THAT(hutch({"stop", id}), Succeeds());
  EXPECT_THAT(hutch({"rm", "-f", id}), Succeeds());
  EXPECT_THAT(store.entries("sandboxes"), IsEmpty());
  host.write("go", "");
  EXPECT_THAT(copy->finish(), Exits(125));
}

TEST_F(Concurrency, ACommitOrForkHasAllOfACopy) {
  REQUIRE_CGROUPS();
  const std::string id = start();
  std::optional<Subprocess> copy;
  start_half_a_copy(id, copy);
  Subprocess paused(store.command({"commit", id, "paused"}));
  Subprocess unpaused(store.command({"commit", "--pause=false", id, "unpaused"}));
  Subprocess forking(store.command({"fork", id, "forked"}));
  // They are given time to go wrong, and the sandbox goes on meanwhile.
  EXPECT_THAT(exec(id, {"sleep", "1"}), Succeeds());
  host.write("go", "");

  const std::string both = "first\nsecond\n";
  for (Subprocess* command : {&*copy, &paused, &unpaused, &forking}) {
    EXPECT_THAT(command->finish(), Succeeds());
  }
  EXPECT_THAT(hutch({"run", "--rm", "paused", "ls", "-A", "/opt"}), Prints(both));
  EXPECT_THAT(hutch({"run", "--rm", "unpaused", "ls", "-A", "/opt"}), Prints(both));
  EXPECT_THAT(exec("forked", {"ls", "-A", "/opt"}), Prints(both));
}

TEST_F(Concurrency, ACopyInWaitsForACommitAndACopyOutDoesNot) {
  REQUIRE_CGROUPS();
  const std::string id = start();
  std::optional held(lock(directory_of(id)));
  Subprocess commit(store.command({"commit", id, "before"}));
  ASSERT_TRUE(eventually([&] { return status_of(id) == "paused"; }));
  Subprocess copy(store.command({"cp", host.write("late", ""), id + ":/opt"}));
  EXPECT_THAT(hutch({"cp", id + ":/bin", host.path()}), Succeeds());
  held.reset();
  EXPECT_THAT(commit.finish(), Succeeds());
  EXPECT_THAT(copy.finish(), Succeeds());
  EXPECT_THAT(hutch({"run", "--rm", "before", "ls", "-A", "/opt"}), Prints(""));
  EXPECT_THAT(exec(id, {"ls", "-A", "/opt"}), Prints("late\n"));
}

TEST_F(Concurrency, ATarCanBePipedFromAStoppedSandboxIntoItself) {
  const std::string id = start();
  const std::string sum =
      prepare(id, "mkdir /a /b; head -c 8388608 /dev/urandom | tee /a/f | md5sum");
  ASSERT_EQ(prepare(id, "wc -c </a/f"), "8388608");
  store.must({"stop", id});
  EXPECT_THAT(run(sh(R"("$@" cp $0:/a - | "$@" cp - $0:/b)") + Words{id} + store.command({})),
              Succeeds());
  store.must({"start", id});
  EXPECT_EQ(prepare(id, "md5sum </b/a/f"), sum);
}

TEST_F(Concurrency, APauseThatAKillOvertakesDoesNotWaitForItsTimeout) {
  REQUIRE_CGROUPS();
  for (int round = 0; round < 5; ++round) {
    const std::string id = start();
    // The init cannot finish dying until the supervisor has reaped this.
    store.must({"exec", "-d", id, "sleep", "1000"});
    const pid_t supervisor = supervisor_of(id);
    // Both requests wait for the supervisor, which then sees the pause just after the kill.
    check(::kill(supervisor, SIGSTOP), "stop the supervisor");
    const auto await_request = [](const Subprocess& client) {
      const std::string status = fmt::format("/proc/{}/stat", client.pid());
      ASSERT_TRUE(eventually([&] {
        return read_file(current_directory, status).find("(hutch) S") != std::string::npos;
      }));
    };
    Subprocess kill(store.command({"kill", id}));
    await_request(kill);
    Subprocess pause(store.command({"pause", id}));
    await_request(pause);
    check(::kill(supervisor, SIGCONT), "continue the supervisor");
    EXPECT_THAT(kill.finish(), Succeeds());
    EXPECT_THAT(pause.finish().err, Not(HasSubstr("stuck")));
  }
}

TEST_F(Concurrency, AFileThatChangesDuringACopyIsOneVersionOrAnError) {
  const std::string id = start();
  const auto copy_while = [&](const std::string& change, bool is_at_rest = false) {
    prepare(id, "yes | head -c 16777216 >/file");
    if (is_at_rest) {
      prepare(id, "touch -d 2001-02-03 /file; sleep 0.1");
    }
    // Nobody reads this tar for now, so the copy stalls in the middle of the file.
    Subprocess copy(store.command({"cp", id + ":/file", "-"}));
    copy.await_output("y\ny\n");
    prepare(id, change);
    return copy.finish();
  };
  for (const char* change :
       {"truncate -s 100000 /file", "yes n | head -c 16777216 >/file",
        "yes n | head -c 20971520 >/file", "echo n 1<>/file; echo more >>/file"}) {
    for (const bool is_at_rest : {false, true}) {
      const Outcome copy = copy_while(change, is_at_rest);
      EXPECT_EQ(copy.status, 125) << change;
      EXPECT_THAT(copy.err, HasSubstr("changed while it was copied")) << change;
    }
  }
  // A log grows, and an editor replaces a file. Neither touches what was there.
  for (const char* change : {"echo more >>/file", "echo new >/new; mv /new /file"}) {
    const Outcome copy = copy_while(change);
    ASSERT_EQ(copy.status, 0) << change << copy.err;
    EXPECT_THAT(run(sh("tar -xO | md5sum"), {.input = copy.out}),
                Prints(run(sh("yes | head -c 16777216 | md5sum")).out));
  }
}

TEST_F(Concurrency, NoCopyOfAFileThatIsTruncatedAgainAndAgainHasZeros) {
  const std::string id = start({"--agent", "--name", "job"});
  prepare(id, "yes | head -c 4194304 >/whole; cp /whole /file");
  store.must(Words{"exec", "-d", "--timeout", "2m", id} +
             sh("while :; do truncate -s 1000001 /file; cat /whole 1<>/file; done"));
  for (int round = 0; round < 30; ++round) {
    const bool is_artifact = round % 3 == 0;
    const Outcome copy = is_artifact ? hutch({"artifact", "save", id, "/file"})
                                     : hutch({"cp", id + ":/file", host.path()});
    if (copy.status != 0) {
      EXPECT_THAT(copy, Fails(125, "changed while it was copied"));
      continue;
    }
    if (is_artifact) {
      store.must({"artifact", "get", "job", "file", host.path()});
    }
    EXPECT_EQ(host.read("file").find('\0'), std::string::npos);
  }
}

}  // namespace
}  // namespace hutch::test
