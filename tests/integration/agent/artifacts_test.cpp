#include <list>

#include "tests/integration/agent/fixture.hpp"

namespace hutch::test {
namespace {

using Artifacts = AgentTest;

TEST_F(Artifacts, AreNumberedImmutableAndOutliveTheWorkspace) {
  start_session("job");
  prepare("job", "printf abc >report");
  EXPECT_THAT(hutch({"artifact", "save", "job", "report"}), Prints("report@1\n"));
  prepare("job", "printf second >report");
  store.must({"stop", "-t0", "job"});
  EXPECT_THAT(hutch({"artifact", "save", "job", "/mnt/agents/report"}), Prints("report@2\n"));
  store.must({"workspace", "rm", "-f", "job"});

  const JsonValue first = json({"artifact", "ls"}).at("/0");
  EXPECT_EQ(first.integer("/size"), 3);
  EXPECT_EQ(first.text("/digest"),
            "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  store.must({"artifact", "get", "job", "report@1", host / "new/first"});
  store.must({"artifact", "get", "job", "report", host.path()});
  EXPECT_EQ(host.read("new/first"), "abc");
  EXPECT_EQ(host.read("report"), "second");
  EXPECT_THAT(hutch({"artifact", "get", "job", "report@3", host.path()}), Fails(125, "last is 2"));
  EXPECT_THAT(hutch({"artifact", "get", "other", "report", host.path()}),
              Fails(125, "no artifact"));

  store.must({"artifact", "rm", "job", "report"});
  EXPECT_EQ(json({"artifact", "ls"}).size(), 0);
  start_session("job");
  EXPECT_THAT(hutch({"artifact", "save", "--name", "report", "job", "/etc/passwd"}),
              Prints("report@3\n"));
}

TEST_F(Artifacts, AreOnlyRegularFilesOfTheSandbox) {
  start_session("job");
  prepare("job", "ln -s " + host.write("secret", "") + " link; mkfifo pipe; truncate -s 5G huge");
  const auto save = [&](const Words& arguments) {
    return hutch(Words{"artifact", "save", "job"} + arguments);
  };
  EXPECT_THAT(save({"link"}), Fails(125, "No such file"));
  EXPECT_THAT(save({"pipe"}), Fails(125, "not a file"));
  EXPECT_THAT(save({"/etc"}), Fails(125, "not a regular file"));
  EXPECT_THAT(save({"huge"}), Fails(125, "larger than the limit"));
  EXPECT_THAT(save({"/etc/passwd", "--name", "../up"}), Fails(125, "must be a file's name"));
  EXPECT_THAT(save({"/etc/passwd", "--name", "r@1"}), Fails(125, "read as a version"));
  EXPECT_EQ(json({"artifact", "ls"}).size(), 0);
}

TEST_F(Artifacts, SavedAtOnceGetANumberEach) {
  start_session("job");
  std::list<Subprocess> savers;
  for (int count = 0; count < 4; ++count) {
    savers.emplace_back(store.command({"artifact", "save", "job", "/bin/probe"}));
  }
  Words printed;
  for (Subprocess& saver : savers) {
    printed.push_back(saver.finish().out);
  }
  EXPECT_THAT(printed, UnorderedElementsAre("probe@1\n", "probe@2\n", "probe@3\n", "probe@4\n"));
}

TEST_F(Artifacts, OfManyPiecesComeOutWholeInAFileOrAPipe) {
  start_session("job");
  const std::string sum = prepare("job", "head -c 13000001 /dev/urandom | tee large | md5sum");
  store.must({"artifact", "save", "job", "large"});
  store.must({"artifact", "get", "job", "large", host.path()});
  EXPECT_THAT(run(sh("md5sum <" + host / "large")), Prints(sum + "\n"));
  EXPECT_THAT(run(sh("\"$@\" | md5sum") + Words{"sh"} +
                  store.command({"artifact", "get", "job", "large", "/proc/self/fd/1"})),
              Prints(sum + "\n"));
}

TEST_F(Artifacts, AreCheckedAgainstTheirDigest) {
  start_session("job");
  store.must({"artifact", "save", "job", "/etc/passwd"});
  must_run(sh("cd " + store.root() + "/artifacts/*/*; chmod 600 content; echo more >>content"));
  host.write("passwd", "good");
  EXPECT_THAT(hutch({"artifact", "get", "job", "passwd", host.path()}), Fails(125, "damaged"));
  EXPECT_EQ(host.read("passwd"), "good");
}

}  // namespace
}  // namespace hutch::test
