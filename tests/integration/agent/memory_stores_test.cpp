#include "tests/integration/agent/fixture.hpp"
#include "tests/integration/agent/tampering.hpp"

namespace hutch::test {
namespace {

class MemoryStores : public AgentTest {
 protected:
  /// "REVISION SESSION CHANGE" for each line of the log.
  [[nodiscard]] Words history() const {
    return lines(must_run(sh("awk 'NR > 1 { $2 = \"\"; $0 = $0; $1 = $1; print }'"),
                          {.input = store.must({"memory-store", "log", "notes"})}));
  }

  /// Makes the store "notes", and a session "job" that works in it.
  void start_writer() const {
    store.must({"memory-store", "create", "notes"});
    start_session("job", in_notes);
  }

  [[nodiscard]] Outcome show(const Words& arguments) const {
    return hutch(Words{"memory-store", "show", "notes"} + arguments);
  }

  [[nodiscard]] std::string stored(const std::string& name) const {
    return store.root() + "/memory-stores/notes/" + name;
  }

  const Words in_notes = {"--memory-store", "notes:rw", "-w", "/mnt/agents/memories/notes"};
};

TEST_F(MemoryStores, AreAllThatTwoSessionsShare) {
  store.must({"memory-store", "create", "notes"});
  start_session("writer", {"--memory-store", "notes:rw"});
  start_session("reader", {"--memory-store", "notes"});
  prepare("writer", "echo shared >memories/notes/fact; touch private /private");
  EXPECT_THAT(exec("reader", sh("cat memories/notes/fact; test ! -e private -a ! -e /private")),
              Prints("shared\n"));
  EXPECT_THAT(exec("reader", {"rm", "memories/notes/fact"}), Fails(1, "Read-only"));
  EXPECT_THAT(visit("stranger", "ls memories"), Prints(""));
  EXPECT_THAT(history(), ElementsAre("1 writer A fact"));
}

TEST_F(MemoryStores, KeepWhatEachSessionChanged) {
  host.write("seed/old", "seeded");
  store.must({"memory-store", "create", "notes", "--from", host / "seed"});
  EXPECT_THAT(visit("a", "mkdir d; echo one >d/file; touch old", in_notes), Succeeds());
  start_session("b", in_notes);
  prepare("b", "echo two >d/file");
  prepare("b", "echo 333 >d/file; rm old");
  start_session("c", in_notes);
  store.must({"cp", host.write("copied", ""), "c:/mnt/agents/memories/notes"});
  prepare("b", "ln -s /etc/passwd link; mkfifo pipe; truncate -s 100G large");

  EXPECT_THAT(history(),
              ElementsAre("1 (host) A old", "2 a A d/file", "3 b C d/file", "4 b C d/file",
                          "4 b D old", "5 c (or b) A copied", "6 b (or c) A large",
                          "6 b (or c) A link", "6 b (or c) A pipe"));
  EXPECT_THAT(show({"d/file"}), Prints("333\n"));
  EXPECT_THAT(show({"d/file", "--revision", "2"}), Prints("one\n"));
  EXPECT_THAT(show({"old", "--revision", "3"}), Prints("seeded"));
  EXPECT_THAT(show({"old"}), Fails(125, "no file 'old' at revision 6"));
  EXPECT_THAT(show({"old", "--revision", "7"}), Fails(125, "no revision 7"));
  EXPECT_THAT(show({"link"}), Fails(125, "only regular files"));
  EXPECT_THAT(show({"large"}), Fails(125, "only regular files"));
}

TEST_F(MemoryStores, ARevisionListsEverythingAndKeepsABoundedPart) {
  store.must({"memory-store", "create", "notes"});
  EXPECT_THAT(
      visit("job", "cd memories/notes; for i in $(seq 20); do echo $i >$i; done; truncate -s 1M *",
            {"--memory-store", "notes:rw"}),
      Succeeds());
  EXPECT_EQ(history().size(), 20);
  EXPECT_EQ(store.entries("memory-stores/notes/objects").size(), 16);
}

TEST_F(MemoryStores, KeepEachOfTenThousandSmallFiles) {
  start_writer();
  prepare("job", "for i in $(seq 10000); do echo $i >$i; done");
  EXPECT_EQ(history().size(), 10'000);
  for (int number = 1; number <= 10'000; number += 1'111) {
    EXPECT_THAT(show({std::to_string(number)}), Prints(std::to_string(number) + "\n"));
  }
}

TEST_F(MemoryStores, FilesThatWereOnlyTouchedAreNoChangeAndTakeNoRoom) {
  start_writer();
  for (const std::string batch : {"a", "b"}) {
    prepare("job",
            "b=" + batch + "; for i in $(seq 12); do echo $i >$b$i; done; truncate -s 1M $b*");
  }
  prepare("job", "touch *; echo new >new");
  const Words log = history();
  ASSERT_EQ(log.size(), 25);
  EXPECT_EQ(log.back(), "3 job A new");
  EXPECT_THAT(show({"new"}), Prints("new\n"));
}

TEST_F(MemoryStores, KeepNoMixtureOfAFileThatChangesDuringAScan) {
  REQUIRE_STRACE();
  REQUIRE_HOST_ROOT("look at a store without a helper");
  start_writer();
  store.must({"stop", "-t0", "job"});
  const std::string file = stored("files/file");
  must_run(sh("printf short >" + file));
  // It has the file's size by now, and has read nothing.
  HeldCommand look(store.command({"memory-store", "log", "notes"}), "statx,fstat,newfstatat", file);
  must_run(sh("printf 'much longer' >" + file));
  EXPECT_THAT(look.finish(), Succeeds());
  EXPECT_THAT(show({"file", "--revision", "1"}), Prints("much longer"));
}

TEST_F(MemoryStores, AScanThatIsHeldUpStallsNobody) {
  REQUIRE_STRACE();
  start_writer();
  prepare("job", "echo one >file");
  HeldCommand look(store.command({"memory-store", "log", "notes"}), "getdents64", stored("files"));
  prepare("job", "echo two >file");
  EXPECT_THAT(visit("reader", "cat memories/notes/file", {"--memory-store", "notes"}),
              Prints("two\n"));
  EXPECT_THAT(show({"file"}), Prints("two\n"));
  EXPECT_THAT(look.finish(), Succeeds());
  EXPECT_THAT(history(), ElementsAre("1 job A file", "2 job C file"));
}

TEST_F(MemoryStores, ASaveThatIsHeldUpStallsNoRemoval) {
  REQUIRE_STRACE();
  start_writer();
  prepare("job", "echo one >file");
  HeldCommand save(store.command({"memory-store", "log", "notes"}), "fsync", stored("history"));
  EXPECT_THAT(hutch({"rm", "-f", "job"}), Succeeds());
  EXPECT_THAT(save.finish(), Succeeds());
  EXPECT_THAT(history(), ElementsAre("1 job A file"));
}

TEST_F(MemoryStores, OutliveTheLossOfTheirIndex) {
  start_writer();
  prepare("job", "echo one >file; truncate -s 2M large; touch gone");
  prepare("job", "echo two >file; rm gone");
  const Words before = history();
  for (const std::string damage : {"rm ", "truncate -s 0 ", "truncate -s 20 "}) {
    must_run(sh(damage + stored("index") + "; truncate -s 3 " + stored("writers")));
    EXPECT_THAT(exec("job", {"true"}), Succeeds());
    EXPECT_EQ(history(), before);
    EXPECT_THAT(show({"file", "--revision", "1"}), Prints("one\n"));
  }
}

TEST_F(MemoryStores, NameADamagedRevisionAndKeepTheOthers) {
  start_writer();
  prepare("job", "echo one >file");
  prepare("job", "echo two >file");
  must_run({"truncate", "-s", "20", stored("history/1")});
  EXPECT_THAT(show({"file", "--revision", "1"}),
              Fails(125, "revision 1 of its history is damaged"));
  EXPECT_THAT(show({"file"}), Prints("two\n"));
}

TEST_F(MemoryStores, LogADamagedRevisionAmongTheOthers) {
  start_writer();
  prepare("job", "echo one | tee kept >edited");
  prepare("job", "echo two >edited");
  prepare("job", "echo three >new");
  ASSERT_EQ(history().size(), 4);
  for (const std::string& damage :
       Words{"truncate -s 20 ", "truncate -s 0 ", "rm ", "cp " + stored("history/1") + " "}) {
    SCOPED_TRACE(damage);
    must_run(sh(damage + stored("history/2")));
    EXPECT_THAT(history(),
                ElementsAre("1 job A edited", "1 job A kept", "2 (damaged) -", "3 job A new"));
    EXPECT_THAT(column({"memory-store", "log", "notes"}, "session_id"),
                ElementsAre("job", "(damaged)", "job"));
    EXPECT_THAT(show({"kept"}), Prints("one\n"));
    EXPECT_THAT(show({"edited", "--revision", "1"}), Prints("one\n"));
    // The older version must not pass for the one that was lost.
    EXPECT_THAT(show({"edited"}), Fails(125, "revision 2 of its history is damaged"));
  }
}

TEST_F(MemoryStores, HistoryCopesWithAnyOwnerModeAndName) {
  REQUIRE_MANY_IDS();
  store.must({"memory-store", "create", "notes"});
  start_session("job", {"--memory-store", "notes:rw", "-u", "app"});
  prepare("job", "cd memories/notes; umask 777; echo closed >$(printf 'a\\033\\377')");
  EXPECT_THAT(history(), ElementsAre("1 job A a\\x1b\\xff"));
  EXPECT_EQ(json({"memory-store", "log", "notes"}).text("/0/changes/0/kind"), "added");
  EXPECT_THAT(hutch({"memory-store", "show", "notes", "a\033\377"}), Prints("closed\n"));
}

TEST_F(MemoryStores, AreCreatedOnceAndRemovedOnlyWhenUnbound) {
  EXPECT_THAT(visit("job", "true", {"--memory-store", "notes"}), Fails(125, "no memory store"));
  EXPECT_THAT(visit("job", "true", {"--memory-store", "notes:x"}), Fails(125, "neither ro nor rw"));
  EXPECT_THAT(hutch({"memory-store", "create", "../notes"}), Fails(125, "the name"));
  store.must({"memory-store", "create", "notes"});
  EXPECT_THAT(hutch({"memory-store", "create", "notes"}), Fails(125, "exists already"));
  EXPECT_THAT(column({"memory-store", "ls"}, "name"), ElementsAre("notes"));

  EXPECT_THAT(visit("job", "touch memories/notes/a", {"--memory-store", "notes:rw"}), Succeeds());
  start_session("job", {"--memory-store", "notes:ro"});
  EXPECT_THAT(exec("job", {"touch", "memories/notes/b"}), Fails(1, "Read-only"));
  EXPECT_THAT(hutch({"memory-store", "rm", "notes"}), Fails(125, "'job' binds"));
  store.must({"rm", "-f", "job"});
  EXPECT_THAT(hutch({"memory-store", "rm", "notes"}), Succeeds());
  store.must({"memory-store", "create", "notes"});
  EXPECT_THAT(visit("job", "ls memories"), Prints(""));
}

}  // namespace
}  // namespace hutch::test
