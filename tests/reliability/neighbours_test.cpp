// A sandbox does its worst, while a neighbour with the same limits must go on working.

#include <filesystem>

#include "base/files.hpp"
#include "tests/images/support/tree.hpp"
#include "tests/integration/support/fixture.hpp"
#include "tests/integration/support/tcp.hpp"
#include "tests/reliability/support/effort.hpp"

namespace hutch::test {
namespace {

class Neighbours : public SandboxTest {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    REQUIRE_CGROUPS();
    start(limits + Words{"--name", "neighbour", "--agent", "-p", "0:80"},
          {"probe", "serve", "0.0.0.0", "80"});
    await_log("neighbour", "listening");
    start(limits + Words{"--name", "offender"});
    const JsonValue stats(store.must({"stats", "--no-stream", "--json", "offender"}));
    ASSERT_EQ(stats.integer("/0/memory_limit"), 32 * mebibyte);
    ASSERT_EQ(stats.integer("/0/pids_limit"), 32);
  }

  /// It can use what it was promised, and can be reached.
  void expect_neighbour_to_work() const {
    EXPECT_THAT(exec("neighbour", {"probe", "allocate", "16"}), Prints("ok\n"));
    EXPECT_THAT(exec("neighbour", {"probe", "fork", "16"}), Prints("16 ok\n"));
    const JsonValue neighbour = inspect("neighbour");
    EXPECT_EQ(ask(static_cast<int>(neighbour.integer("/network/ports/0/host")), "hi"), "echo:hi");
    EXPECT_EQ(neighbour.integer("/state/oom_kills"), 0);
    EXPECT_THAT(hutch({"logs", "neighbour"}), Prints("listening\n"));
  }

  /// The supervisor is outside the sandbox's limits, so the host pays for its memory.
  [[nodiscard]] std::size_t supervisors_peak(const std::string& id) const {
    const std::string status =
        read_file(current_directory,
                  fmt::format("/proc/{}/status", inspect(id).integer("/state/supervisor_pid")));
    return std::stoul(status.substr(status.find("VmHWM:") + 6)) * 1024;
  }

  const Words limits = {"-m", "32m", "--pids-limit", "32", "--cpus", "0.5"};
  const int rounds = soaking() ? 50 : 2;
};

TEST_F(Neighbours, OneFillsItsMemory) {
  // This half of it cannot be won back by killing.
  prepare("offender", "dd if=/dev/zero of=/dev/shm/ballast bs=1M count=16");
  for (int round = 0; round < rounds; ++round) {
    Subprocess hog(store.command({"exec", "offender", "probe", "allocate", "256"}));
    expect_neighbour_to_work();
    EXPECT_THAT(hog.finish(), Fails(137, "out of memory"));
  }
  EXPECT_EQ(status_of("offender"), "running");
  EXPECT_THAT(hutch({"rm", "-f", "offender"}), Succeeds());
}

TEST_F(Neighbours, OneFillsItsPids) {
  ASSERT_THAT(exec("offender", sh("for n in $(seq 200); do sleep 1000 & done")),
              Fails(2, "can't fork"));
  for (int round = 0; round < rounds; ++round) {
    expect_neighbour_to_work();
    EXPECT_THAT(run_once(limits, {"probe", "fork", "16"}), Prints("16 ok\n"));
  }
  const JsonValue stats(store.must({"stats", "--no-stream", "--json", "offender"}));
  EXPECT_THAT(stats.integer("/0/pids"), AllOf(testing::Ge(31), testing::Le(32)));
  EXPECT_THAT(hutch({"rm", "-f", "offender"}), Succeeds());
}

TEST_F(Neighbours, OneFillsItsLog) {
  // One line without end, which a follower never reads.
  const std::string id =
      start(limits, sh("until test -e /go; do usleep 10000; done; head -c $0 /dev/zero; "
                       "head -c $0 /dev/zero >&2; touch /done; exec sleep 1000") +
                        Words{std::to_string(mebibyte * 10 * rounds)});
  const std::size_t peak_at_first = supervisors_peak(id);
  const Subprocess follower(store.command({"logs", "-f", id}));
  prepare(id, "touch /go");
  EXPECT_TRUE(eventually([&] {
    expect_neighbour_to_work();
    return exec(id, {"test", "-e", "/done"}).status == 0;
  }));

  // AddressSanitizer holds freed memory back.
  if (!is_sanitized()) {
    EXPECT_LT(supervisors_peak(id), peak_at_first + 4 * mebibyte);
  }
  const std::string directory = store.root() + "/sandboxes/" + id;
  EXPECT_THAT(std::stoul(must_run({"du", "-sb", directory})),
              AllOf(testing::Gt(8 * mebibyte), testing::Lt(17 * mebibyte)));
}

TEST_F(Neighbours, OneSwapsLinksDuringCopies) {
  host.write("bait/secret", "the host's");
  prepare("neighbour", "echo \"the neighbour's\" >secret");
  const Words baits = {host / "bait",
                       JsonValue(store.must({"workspace", "ls", "--json"})).text("/0/path")};
  const auto survey = [&] { return std::pair(describe_tree(baits[0]), describe_tree(baits[1])); };
  const auto at_first = survey();

  // A directory and a file each keep changing places with a link to where the bait is.
  for (std::size_t index = 0; index < baits.size(); ++index) {
    const std::string tree = fmt::format("/tree/{}", index);
    prepare("offender", fmt::format("mkdir -p {0}/directory; cd {0}; echo own >directory/secret; "
                                    "echo own >file; ln -s {1} directory~; ln -s {1}/secret file~",
                                    tree, baits[index]));
    for (const std::string name : {"directory", "file"}) {
      store.must({"exec", "-d", "-w", tree, "offender", "probe", "swap", name, name + "~"});
    }
    host.write(fmt::format("in/{}/directory/planted", index), "own\n");
    host.write(fmt::format("in/{}/directory/secret", index), "own\n");
  }

  const std::string out = host.make_directory("out");
  int files_seen = 0;
  int attempts = 0;
  EXPECT_TRUE(eventually([&] {
    // A copy may fail, when it finds something else than it had looked at.
    (void)hutch({"cp", host / "in/.", "offender:/tree"});
    // Into the same place each time, where earlier copies have left their links.
    (void)hutch({"cp", "offender:/tree/.", out});
    for (const auto& entry : std::filesystem::recursive_directory_iterator(out)) {
      if (!entry.is_symlink() && entry.is_regular_file()) {
        EXPECT_EQ(read_file(current_directory, entry.path()), "own\n") << entry.path();
        ++files_seen;
      }
    }
    return ++attempts >= 10 * rounds && files_seen > 0;
  }));
  EXPECT_EQ(survey(), at_first);
  EXPECT_THAT(processes_in("offender"), Contains(StartsWith("probe swap")).Times(4));
  expect_neighbour_to_work();
}

}  // namespace
}  // namespace hutch::test
