// `hutch doctor` and `hutch reset`. A host is made to lack something in a mount namespace of the
// command's own, or by strace failing a system call.

#include <csignal>
#include <filesystem>
#include <future>
#include <map>

#include "base/error.hpp"
#include "tests/integration/support/fixture.hpp"
#include "tests/integration/support/leftovers.hpp"
#include "tests/integration/support/terminal.hpp"

namespace hutch::test {
namespace {

Words after_script(const std::string& script) {
  return {"unshare", "--mount", "sh", "-ec", script + "\nexec \"$@\"", "sh"};
}

/// An unprivileged user of one of the kinds that scripts/as-user knows, with a store of their own.
class User {
 public:
  explicit User(std::string kind) : kind_(std::move(kind)) {
    std::filesystem::permissions(home_.path(), std::filesystem::perms{01777});
  }

  [[nodiscard]] const std::string& home() const { return home_.path(); }
  [[nodiscard]] std::string root() const { return home_ / "store"; }

  [[nodiscard]] Outcome hutch(const Words& arguments, const Words& wrapper = {}) const {
    return run(wrapper + Words{AS_USER, kind_, built_file("bin/hutch"), "--root", root()} +
               arguments);
  }

 private:
  std::string kind_;
  TempDir home_;
};

std::string outcome_of(const Outcome& doctor, const std::string& feature) {
  return JsonValue(doctor.out).text("/features/" + feature + "/outcome");
}

std::string fix_for(const Outcome& doctor, const std::string& feature) {
  return JsonValue(doctor.out).text("/features/" + feature + "/fix");
}

std::string trial_cgroups() {
  return must_run({"find", "/sys/fs/cgroup", "-ignore_readdir_race", "-name", "hutch-trial-*", "-o",
                   "-name", "hutch-*", "-prune", "-false"});
}

class Doctor : public SandboxTest {
 protected:
  void TearDown() override { EXPECT_TRUE(std::filesystem::is_empty(host.path())); }

  /// Of the tests' own network namespace.
  static void set_forwarding(bool on) {
    must_run({"sh", "-c", fmt::format("echo {:d} >/proc/sys/net/ipv4/ip_forward", on)});
  }

  [[nodiscard]] Outcome doctor(const Words& wrapper = {}, const std::string& root = "") const {
    return run(wrapper + Words{built_file("bin/hutch"), "doctor", "--json", "--root",
                               root.empty() ? host / "new/store" : root});
  }
};

TEST_F(Doctor, SaysWhatAHostThatDoesNotForwardLacks) {
  set_forwarding(false);
  const Outcome result = doctor();
  ASSERT_THAT(result, Succeeds());
  EXPECT_EQ(outcome_of(result, "gateway"), "works");
  EXPECT_THAT(fix_for(result, "nat"), HasSubstr("no other UDP"));
}

TEST_F(Doctor, FindsThatThisHostWorks) {
  set_forwarding(true);
  const Outcome result = doctor();
  ASSERT_THAT(result, Succeeds());
  EXPECT_THAT(result.out, Not(HasSubstr(R"("fails")")));
  for (const char* feature :
       {"id-mapped-mounts", "nat", "memory-limit", "cpu-limit", "freeze", "browser-sandbox"}) {
    EXPECT_EQ(outcome_of(result, feature), "works") << feature;
  }
  EXPECT_THAT(JsonValue(result.out).texts("/required_flags"), IsEmpty());
}

TEST_F(Doctor, LeavesAStoreInUseAsItWas) {
  set_forwarding(true);
  const std::string id = start();
  Leftovers leftovers(store.root());
  EXPECT_THAT(hutch({"doctor"}), Prints(EndsWith("\nSandboxes can run.\n")));
  EXPECT_THAT(leftovers.in_the_end(), IsEmpty());
  EXPECT_THAT(store.entries("."), Not(Contains(StartsWith("."))));
  EXPECT_EQ(trial_cgroups(), "");
  EXPECT_EQ(status_of(id), "running");
}

TEST_F(Doctor, ClearsUpBeforeAnInterruptEndsIt) {
  REQUIRE_PROGRAM("strace");
  EXPECT_THAT(doctor({"strace", "-o", "/dev/null", "-e", "inject=socketpair:signal=INT:when=5"}),
              Exits(-SIGINT));
}

TEST_F(Doctor, GivesUpOnATrialThatHangsAndClearsUpAfterIt) {
  REQUIRE_PROGRAM("strace");
  // strace follows every process, so it ends only if doctor leaves none.
  const auto stopping_at = [&](const std::string& call) {
    return std::async(std::launch::async, [this, call] {
      return doctor({"strace", "-f", "-o", "/dev/null", "-e", "inject=" + call + ":signal=STOP"});
    });
  };
  // Each takes the whole timeout, so they run side by side.
  std::map<std::string, std::future<Outcome>> runs;
  runs["device-rules"] = stopping_at("bpf");
  runs["sandbox"] = stopping_at("pivot_root");
  for (auto& [feature, run] : runs) {
    const Outcome result = run.get();
    ASSERT_THAT(result, Exits(1));
    const JsonValue report(result.out);
    EXPECT_EQ(report.text("/features/" + feature + "/detail"), "it did not finish in 30 seconds");
    EXPECT_THAT(fix_for(result, feature), HasSubstr("blocked task"));
    EXPECT_EQ(outcome_of(result, "veth"), "works");
    EXPECT_EQ(report.text("/left_behind"), "");
  }
  EXPECT_EQ(trial_cgroups(), "");
}

TEST_F(Doctor, BlamesTheFeatureWhoseSystemCallIsMissing) {
  REQUIRE_PROGRAM("strace");
  for (const auto& [call, feature, fix] : {std::tuple{"clone3", "system-calls", "Linux 5.15"},
                                           {"bpf", "device-rules", "CONFIG_CGROUP_BPF"},
                                           {"seccomp", "seccomp", "CONFIG_SECCOMP_FILTER"}}) {
    const Outcome result = doctor(
        {"strace", "-f", "-o", "/dev/null", "-e", fmt::format("inject={}:error=ENOSYS", call)});
    ASSERT_THAT(result, Exits(1));
    EXPECT_THAT(fix_for(result, feature), HasSubstr(fix)) << result;
    EXPECT_EQ(outcome_of(result, "sandbox"), "untried");
  }
}

TEST_F(Doctor, SendsAStoreOnOverlayfsToADirectoryThatWorks) {
  const TempDir disk;
  // It was made without a disk, as in a container that is not privileged.
  disk.write("lower/store/format", "hutch-store 2\n");
  const Words on_overlay = after_script(
      fmt::format("cd '{}'; mkdir -p lower upper work 'a b' lib; mount --bind lib /var/lib\n"
                  "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay 'a b'",
                  disk.path()));
  const Outcome result = doctor(on_overlay, disk / "a b/store");
  ASSERT_THAT(result, Exits(1));
  EXPECT_THAT(fix_for(result, "overlayfs"),
              AllOf(HasSubstr("is on overlay"), EndsWith("HUTCH_ROOT='/var/lib/hutch-0'")));
  EXPECT_THAT(doctor(on_overlay, "/var/lib/hutch-0"), Succeeds());
}

TEST_F(Doctor, SaysHowToMountCgroups) {
  const Outcome result = doctor(after_script("mount -t tmpfs -o ro tmpfs /sys/fs/cgroup"));
  ASSERT_THAT(result, Exits(1));
  EXPECT_THAT(fix_for(result, "cgroup-v2"), HasSubstr("mount -t cgroup2"));
  EXPECT_EQ(outcome_of(result, "overlayfs"), "works");
}

TEST_F(Doctor, RefusesADirectoryThatIsNoStore) {
  const TempDir documents;
  documents.write("letter", "");
  const Outcome result = doctor({}, documents.path());
  ASSERT_THAT(result, Exits(1));
  EXPECT_EQ(outcome_of(result, "store"), "fails");
}

TEST_F(Doctor, NamesTheLimitOnUserNamespaces) {
  // This limit belongs to the new user namespace, not to the machine.
  const Words confined = {"unshare", "--map-root-user"};
  const std::string forbid = "echo 0 >/proc/sys/user/max_user_namespaces\n";
  const Outcome limited = doctor(confined + after_script(forbid));
  ASSERT_THAT(limited, Exits(1));
  EXPECT_THAT(fix_for(limited, "user-namespaces"), HasSubstr("user.max_user_namespaces="));
}

TEST_F(Doctor, OffersAUserWithOneIdARangeThatIsFree) {
  const TempDir files;
  const std::string ranges = files.write("ranges", "other:100000:65536\n");
  const User user("single");
  const Outcome result =
      user.hutch({"doctor", "--json"},
                 after_script(fmt::format(
                     "for file in /etc/sub[ug]id; do mount --bind '{}' $file; done", ranges)));
  ASSERT_THAT(result, Succeeds());
  EXPECT_THAT(fix_for(result, "subordinate-ids"), HasSubstr("--add-subuids 165536-231071"));
  EXPECT_EQ(outcome_of(result, "cgroup-v2"), "fails");
  EXPECT_EQ(outcome_of(result, "memory-limit"), "untried");
  EXPECT_TRUE(std::filesystem::is_empty(user.home()));
}

TEST_F(Doctor, FindsAUsersSubordinateIdsAndDelegatedCgroups) {
  REQUIRE_PROGRAM("newuidmap");
  const User user("subordinate");
  const Outcome result = user.hutch({"doctor", "--json"});
  ASSERT_THAT(result, Succeeds());
  for (const char* feature : {"subordinate-ids", "cgroup-v2", "memory-limit", "cpu-limit"}) {
    EXPECT_EQ(outcome_of(result, feature), "works") << result;
  }
  EXPECT_TRUE(std::filesystem::is_empty(user.home()));
}

TEST_F(Doctor, NamesAProcThatTheHostCovers) {
  const Words covered = after_script("mount --bind -o ro /proc/sys /proc/sys");
  EXPECT_THAT(run(covered + store.command({"run", "--rm", "probe", "true"})),
              Fails(125, "this host covers parts of /proc"));
  EXPECT_THAT(run(covered + store.command({"run", "--rm", "--userns", "host", "probe", "true"})),
              Succeeds());
  EXPECT_THAT(run(covered + store.command({"doctor"})).out,
              HasSubstr("This host covers parts of /proc"));
}

using Reset = SandboxTest;

TEST_F(Reset, DeletesSandboxesInEveryStateAndTheStore) {
  host.write("kept", "");
  store.must({"pull", "hutch:busybox"});
  store.must({"run", "--name", "exited", "probe", "true"});
  Leftovers leftovers(store.root());
  start({"-v", host.path() + ":/mnt", "-p", "0:80"});
  start({"--rm"});
  store.must({"pause", start({"-m", "32m"})});
  std::filesystem::create_directory_symlink(host.path(), store.root() + "/link");
  ASSERT_THAT(leftovers.now(), Contains(StartsWith("cgroup")));

  EXPECT_THAT(hutch({"reset"}), Prints(""));
  EXPECT_FALSE(std::filesystem::exists(store.root()));
  EXPECT_TRUE(host.has("kept"));
  EXPECT_THAT(run_once({}, {"true"}), Succeeds());
  EXPECT_THAT(leftovers.in_the_end(), IsEmpty());
}

TEST_F(Reset, StopsASandboxWhoseRecordIsDamaged) {
  store.must({"run", "--rm", "probe", "true"});
  Leftovers leftovers(store.root());
  must_run({"truncate", "-s", "9", store.root() + "/sandboxes/" + start() + "/sandbox.json"});
  ASSERT_THAT(leftovers.now(), Contains(StartsWith("process")));
  EXPECT_THAT(hutch({"reset"}), Succeeds());
  EXPECT_FALSE(std::filesystem::exists(store.root()));
  store.must({"run", "--rm", "probe", "true"});
  EXPECT_THAT(leftovers.in_the_end(), IsEmpty());
}

TEST_F(Reset, NamesAMountThatStandsInItsWay) {
  store.must({"run", "--rm", "probe", "true"});
  const Words with_mount =
      after_script(fmt::format("mkdir {0}/vaults; mount -t tmpfs tmpfs {0}/vaults", store.root()));
  EXPECT_THAT(run(with_mount + store.command({"reset"})), Fails(125, "unmount it"));
  EXPECT_THAT(hutch({"reset"}), Succeeds());
}

TEST_F(Reset, RefusesADirectoryThatIsNoStore) {
  const Words reset = {built_file("bin/hutch"), "reset", "-f", "--root", host.path()};
  host.write("images/holiday.png", "");
  EXPECT_THAT(run(reset), Fails(125, "is not a Hutch store"));
  host.write("format", "A4\n");
  EXPECT_THAT(run(reset), Fails(125, "its format is 'A4'"));
  EXPECT_TRUE(host.has("images/holiday.png"));
}

TEST_F(Reset, CreatesNoStoreWhereThereIsNone) {
  EXPECT_THAT(hutch({"reset"}), Fails(0, "there is no store"));
  EXPECT_FALSE(std::filesystem::exists(store.root()));
}

TEST_F(Reset, AsksOnATerminal) {
  const std::string id = start();
  const auto answer = [&](const char* text) {
    Terminal terminal(store.command({"reset"}), {});
    terminal.await_output("[y/N]");
    terminal.type(text);
    return terminal.finish();
  };
  EXPECT_THAT(answer("\n"), Exits(125));
  EXPECT_EQ(status_of(id), "running");
  EXPECT_THAT(answer("y\n"), Succeeds());
  EXPECT_FALSE(std::filesystem::exists(store.root()));
}

TEST_F(Reset, DeletesTheFilesOfSubordinateIds) {
  REQUIRE_PROGRAM("newuidmap");
  const User user("subordinate");
  ASSERT_THAT(user.hutch(Words{"run", "hutch:busybox"} +
                         sh("mkdir -m 700 /secret && touch /secret/file && chown -R 70 /secret")),
              Succeeds());
  ASSERT_THAT(must_run({"find", user.root(), "-uid", "+65535"}), HasSubstr("secret/file"));
  EXPECT_THAT(user.hutch({"reset"}), Succeeds());
  EXPECT_FALSE(std::filesystem::exists(user.root()));
}

}  // namespace
}  // namespace hutch::test
