#include <linux/capability.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cstdint>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "tests/integration/support/fixture.hpp"
#include "tests/integration/support/tcp.hpp"

namespace hutch::test {
namespace {

using testing::AnyOf;
using testing::Each;

constexpr std::uint64_t capabilities(std::initializer_list<int> numbers) {
  std::uint64_t mask = 0;
  for (const int number : numbers) {
    mask |= std::uint64_t{1} << number;
  }
  return mask;
}

constexpr std::uint64_t default_capabilities =
    capabilities({CAP_AUDIT_WRITE, CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID, CAP_KILL,
                  CAP_NET_BIND_SERVICE, CAP_NET_RAW, CAP_SETFCAP, CAP_SETGID, CAP_SETPCAP,
                  CAP_SETUID, CAP_SYS_CHROOT});

/// The lines of /proc/PID/status for these sets. Inheritable and ambient ones are always empty.
std::string capability_lines(std::uint64_t held, std::uint64_t bounding) {
  return fmt::format(
      "CapInh:\t{0:016x}\nCapPrm:\t{1:016x}\nCapEff:\t{1:016x}\nCapBnd:\t{2:016x}\n"
      "CapAmb:\t{0:016x}\n",
      0, held, bounding);
}

Words system_call(std::initializer_list<long> number_and_arguments) {
  Words command = {"probe", "call"};
  for (const long word : number_and_arguments) {
    command.push_back(std::to_string(word));
  }
  return command;
}

const Words show_capabilities = {"grep", "^Cap", "/proc/self/status"};
const Words unconfined = {"--security-opt", "seccomp=unconfined"};
// This major number is reserved for local use, so no driver answers: opening it gives ENXIO.
constexpr int unused_major = 60;

enum class Entry { run, exec };

/// Every test holds for the first command and for one that is started later.
class Isolation : public SandboxTest, public testing::WithParamInterface<Entry> {
 protected:
  Outcome inside(const Words& flags, const Words& command, const RunOptions& options = {}) {
    return GetParam() == Entry::run ? run_once(flags, command, options)
                                    : hutch(Words{"exec", start(flags)} + command, options);
  }
};

INSTANTIATE_TEST_SUITE_P(, Isolation, testing::Values(Entry::run, Entry::exec),
                         [](const auto& test) {
                           return test.param == Entry::run ? "run" : "exec";
                         });

TEST_P(Isolation, EveryNamespaceIsNew) {
  for (const std::string kind : {"cgroup", "ipc", "mnt", "net", "pid", "user", "uts"}) {
    const std::string path = "/proc/self/ns/" + kind;
    EXPECT_THAT(inside({}, {"readlink", path}),
                Prints(AllOf(StartsWith(kind), Not(read_link(current_directory, path) + "\n"))));
  }
}

TEST_P(Isolation, NoHostProcessIsVisible) {
  const Outcome outcome = inside({}, {"ps", "-o", "comm"});
  EXPECT_THAT(outcome, Prints(StartsWith("COMMAND\nhutch-init\n")));
  EXPECT_EQ(lines(outcome.out).size(), GetParam() == Entry::run ? 3 : 4) << outcome;
  EXPECT_THAT(inside({}, {"cat", "/proc/self/cgroup"}), Prints(Not(HasSubstr("hutch-"))));
}

TEST_P(Isolation, NoHostFileIsVisible) {
  const std::string file = host.write("secret", "");
  EXPECT_THAT(inside({}, {"probe", "open", "/../.." + file, "r"}), Prints("ENOENT\n"));
  EXPECT_THAT(inside({}, {"ls", "/.."}),
              Prints("bin\ndev\netc\nhome\nopt\nproc\nroot\nsys\ntmp\n"));
  const Outcome mounts = inside({}, {"cut", "-d", " ", "-f", "5", "/proc/self/mountinfo"});
  EXPECT_THAT(lines(mounts.out),
              AllOf(Contains("/"), Each(MatchesRegex("/|/(dev|proc|sys)(/.*)?|"
                                                     "/etc/(hosts|hostname|resolv.conf)"))));
}

TEST_P(Isolation, NoDescriptorOfTheCallerArrives) {
  const Fd directory = open_directory(current_directory, host.path());
  // The fourth is the directory that ls is reading.
  EXPECT_THAT(
      inside({}, {"ls", "/proc/self/fd"}, {.further_fds = std::vector<BorrowedFd>(9, directory)}),
      Prints("0\n1\n2\n3\n"));
}

TEST_P(Isolation, OnlyHarmlessDevicesExist) {
  EXPECT_THAT(lines(inside({}, sh("find /dev -type c -o -type b | grep -v ptmx")).out),
              UnorderedElementsAre("/dev/full", "/dev/null", "/dev/random", "/dev/tty",
                                   "/dev/urandom", "/dev/zero"));
  REQUIRE_MANY_IDS();
  EXPECT_THAT(inside({"-u", "app"}, sh("echo >/dev/null; head -c 4 /dev/urandom | wc -c; "
                                       "probe open /dev/ptmx w; touch /dev/shm/mine")),
              Prints("4\nok\n"));
}

TEST_P(Isolation, OtherDevicesStayClosedEvenWithANode) {
  REQUIRE_HOST_ROOT("make a device node");
  const Words open_node = sh(fmt::format("mknod /dev/x c {} 0; probe open /dev/x r", unused_major));
  EXPECT_THAT(inside({}, open_node), Prints("ENOENT\n"));
  EXPECT_THAT(inside({"--userns", "host", "--cap-add", "MKNOD"}, open_node), Prints("EPERM\n"));
  EXPECT_THAT(inside({"--privileged"}, open_node), Prints("ENXIO\n"));
}

TEST_P(Isolation, AGrantedDeviceHasTheGrantedAccess) {
  REQUIRE_HOST_ROOT("make a device node");
  const std::string node = host / "node";
  check(::mknod(node.c_str(), S_IFCHR, makedev(unused_major, 0)), "make a device node");
  check(::chmod(node.c_str(), 0666), "open up the node");
  const Words open_both_ways = sh("probe open /dev/x r; probe open /dev/x w");
  EXPECT_THAT(inside({"--device", node + ":/dev/x"}, open_both_ways), Prints("ENXIO\nENXIO\n"));
  EXPECT_THAT(inside({"--device", node + ":/dev/x:r"}, open_both_ways), Prints("ENXIO\nEPERM\n"));
}

TEST_P(Isolation, OnlyItsOwnLoopbackIsReachable) {
  const Listener service;
  EXPECT_THAT(inside({}, sh("ip -o link show up | cut -d : -f 2; ip route")), Prints(" lo\n"));
  EXPECT_THAT(inside({}, {"probe", "connect", "127.0.0.1", std::to_string(service.port())}),
              Prints("ECONNREFUSED\n"));
  EXPECT_FALSE(service.was_called());
}

TEST_P(Isolation, KernelSettingsAreMaskedOrReadOnly) {
  // Without the user namespace, only the mounts stand in the way.
  const Words flags = {"--userns", "host"};
  EXPECT_THAT(inside(flags, {"probe", "open", "/proc/sys/kernel/hostname", "w"}),
              Prints(test_user().empty() ? "EROFS\n" : "EACCES\n"));
  EXPECT_THAT(inside(flags, {"probe", "open", "/sys/class/net/lo/mtu", "w"}), Prints("EROFS\n"));
  EXPECT_THAT(inside(flags, sh("cat /proc/kcore /proc/keys /proc/timer_list | head -c 1; "
                               "ls -A /sys/firmware; ls -A /proc/acpi; true")),
              Prints(""));
}

TEST_P(Isolation, CapabilitiesAreDockersWithoutMknod) {
  EXPECT_THAT(inside({}, show_capabilities),
              Prints(capability_lines(default_capabilities, default_capabilities)));
  const std::uint64_t on_host_network = default_capabilities & ~capabilities({CAP_NET_RAW});
  EXPECT_THAT(inside({"--network", "host"}, show_capabilities),
              Prints(capability_lines(on_host_network, on_host_network)));
  REQUIRE_MANY_IDS();
  EXPECT_THAT(inside({"-u", "app"}, show_capabilities),
              Prints(capability_lines(0, default_capabilities)));
}

TEST_P(Isolation, CapabilitiesCanBeAddedAndDropped) {
  const std::uint64_t changed = default_capabilities ^ capabilities({CAP_NET_ADMIN, CAP_CHOWN});
  EXPECT_THAT(inside({"--cap-add", "net_admin", "--cap-drop", "CAP_CHOWN"}, show_capabilities),
              Prints(capability_lines(changed, changed)));
  const std::uint64_t kill_only = capabilities({CAP_KILL});
  EXPECT_THAT(inside({"--cap-drop", "ALL", "--cap-add", "KILL"}, show_capabilities),
              Prints(capability_lines(kill_only, kill_only)));
  EXPECT_THAT(inside({"--cap-add", "SYS_ADMIN"}, {"mount", "-t", "tmpfs", "none", "/tmp"}),
              Succeeds());
}

TEST_P(Isolation, SetuidGainsNothingUnlessAllowed) {
  const Words show = {"grep", "NoNewPrivs", "/proc/self/status"};
  EXPECT_THAT(inside({}, show), Prints("NoNewPrivs:\t1\n"));
  REQUIRE_MANY_IDS();
  EXPECT_THAT(inside({"-u", "app", "--security-opt", "no-new-privileges=false"},
                     {"grep", "-E", "^(NoNewPrivs|Seccomp):", "/proc/self/status"}),
              Prints("NoNewPrivs:\t0\nSeccomp:\t2\n"));
}

TEST_P(Isolation, FilteredCallsFail) {
  struct Case {
    Words command;
    std::string filtered;
    std::string unfiltered;
  };
  const std::vector<Case> cases = {
      {system_call({SYS_unshare, CLONE_NEWUSER}), "EPERM\n", "ok\n"},
      {system_call({SYS_clone, CLONE_NEWUSER | CLONE_FS}), "EPERM\n", "EINVAL\n"},
      {system_call({SYS_clone3}), "ENOSYS\n", "EINVAL\n"},
      {system_call({SYS_setns, -1}), "EPERM\n", "EBADF\n"},
      {system_call({SYS_mount}), "EPERM\n", "EFAULT\n"},
      {system_call({SYS_ioctl, -1, TIOCSTI}), "EPERM\n", "EBADF\n"},
      // The kernel ignores the upper half of a request, so the filter must too.
      {system_call({SYS_ioctl, -1, TIOCSTI | 1L << 32}), "EPERM\n", "EBADF\n"},
      {system_call({SYS_ioctl, -1, TIOCGWINSZ}), "EBADF\n", "EBADF\n"},
  };
  for (const Case& each : cases) {
    EXPECT_THAT(inside({}, each.command), Prints(each.filtered));
    EXPECT_THAT(inside(unconfined, each.command), Prints(each.unfiltered));
  }
  for (const long call : {SYS_add_key, SYS_bpf, SYS_io_uring_setup, SYS_keyctl, SYS_kexec_load,
                          SYS_open_by_handle_at, SYS_perf_event_open, SYS_userfaultfd}) {
    EXPECT_THAT(inside({}, system_call({call, -1})), Prints(AnyOf("EPERM\n", "ENOSYS\n")));
  }
  EXPECT_THAT(inside({}, system_call({999})), Prints("ENOSYS\n"));
}

#ifdef __x86_64__
TEST_P(Isolation, AnotherAbiIsNoWayAroundTheFilter) {
  // Asked outside a sandbox, so that no fault of Hutch's can pass for a reason to skip.
  const Words getpid = {built_file("tests/probe/probe"), "call-i386", "20", "0"};
  REQUIRE_HOST(run(getpid).out == "ok\n", "the kernel has no 32-bit calls");
  const Words unshare = {"probe", "call-i386", "310", std::to_string(CLONE_NEWUSER)};
  ASSERT_THAT(inside(unconfined, unshare), Prints("ok\n"));
  EXPECT_THAT(inside({}, unshare),
              AnyOf(Prints(AnyOf("EPERM\n", "ENOSYS\n")), Exits(128 + SIGSYS)));
}
#endif

TEST_P(Isolation, ADockerSeccompProfileReplacesTheDefault) {
  const std::string profile = host.write("profile.json", R"({
    "defaultAction": "SCMP_ACT_ALLOW",
    "syscalls": [{"names": ["fsync"], "action": "SCMP_ACT_ERRNO", "errnoRet": 18,
                  "args": [{"index": 0, "value": 77, "op": "SCMP_CMP_EQ"}]}]})");
  const Words flags = {"--security-opt", "seccomp=" + profile};
  EXPECT_THAT(inside(flags, system_call({SYS_fsync, 77})), Prints("EXDEV\n"));
  EXPECT_THAT(inside(flags, system_call({SYS_fsync, 78})), Prints("EBADF\n"));
  EXPECT_THAT(inside(flags, system_call({SYS_clone3})), Prints("EINVAL\n"));
}

TEST_P(Isolation, PodmansSeccompProfileWorks) {
  const std::string profile = "/usr/share/containers/seccomp.json";
  REQUIRE_SETUP(try_status_of(current_directory, profile), "needs " + profile);
  const Words flags = {"--security-opt", "seccomp=" + profile};
  EXPECT_THAT(inside(flags, system_call({SYS_unshare, CLONE_NEWUSER})), Prints("ok\n"));
  EXPECT_THAT(inside(flags, system_call({SYS_vmsplice, -1})), Prints("EPERM\n"));
  EXPECT_THAT(inside(flags, system_call({SYS_io_uring_setup})), Prints("ENOSYS\n"));
}

TEST_P(Isolation, AMisspeltKeyInASeccompProfileIsNamed) {
  const std::string profile = host.write("profile.json", R"({"defaultAction": "SCMP_ACT_ALLOW",
      "syscall": [{"names": ["mkdir"], "action": "SCMP_ACT_ERRNO"}]})");
  EXPECT_THAT(run_once({"--security-opt", "seccomp=" + profile}, {"true"}),
              Fails(125, "unknown key 'syscall'"));
}

TEST_P(Isolation, PrivilegedLiftsTheRestrictions) {
  REQUIRE_HOST_ROOT("make a sandbox's root the host's");
  const Words flags = {"--privileged"};
  const std::uint64_t all =
      std::stoull(must_run({"awk", "/^CapBnd/ {print $2}", "/proc/self/status"}), nullptr, 16);
  EXPECT_THAT(inside(flags, show_capabilities), Prints(capability_lines(all, all)));
  EXPECT_THAT(inside(flags, system_call({SYS_clone3})), Prints("EINVAL\n"));
  EXPECT_THAT(inside(flags, sh("echo mine >/proc/sys/kernel/hostname; hostname")),
              Prints("mine\n"));
  EXPECT_THAT(inside(flags, {"cat", "/proc/self/mountinfo"}), Prints(Not(HasSubstr(" /proc/"))));
  EXPECT_THAT(inside(flags, {"test", "-c", "/dev/kmsg"}), Succeeds());
}

class UserNamespace : public SandboxTest {
 protected:
  [[nodiscard]] std::string host_uid_of_init(const std::string& id) const {
    return must_run({"awk", "/^Uid/ {print $2, $3, $4, $5}",
                     fmt::format("/proc/{}/status", inspect(id).integer("/state/pid"))});
  }
};

TEST_F(UserNamespace, SandboxRootIsAnUnprivilegedIdOnTheHost) {
  REQUIRE_HOST_ROOT("give each sandbox its own ids");
  const std::string id = start();
  ASSERT_TRUE(inspect(id).flag("/user_namespace/enabled"));
  const std::int64_t base = inspect(id).integer("/user_namespace/host_id");
  EXPECT_GE(base, 65536);
  EXPECT_EQ(host_uid_of_init(id), fmt::format("{0} {0} {0} {0}", base));
  EXPECT_THAT(exec(id, sh("id -u; id -G; echo $(cat /proc/self/uid_map /proc/self/gid_map)")),
              Prints(fmt::format("0\n0\n0 {0} 65536 0 {0} 65536\n", base)));
}

TEST_F(UserNamespace, RunningSandboxesShareNoIdEvenAcrossStores) {
  REQUIRE_HOST_ROOT("give each sandbox its own ids");
  const TestStore other({"--image-store", probe_image_store()});
  const std::string foreign = other.must(Words{"run", "-d", "probe"} + idle);
  const std::int64_t theirs =
      JsonValue(other.must({"inspect", foreign})).integer("/0/user_namespace/host_id");
  const std::int64_t first = inspect(start()).integer("/user_namespace/host_id");
  const std::int64_t second = inspect(start()).integer("/user_namespace/host_id");
  EXPECT_GE(std::abs(first - second), 65536);
  EXPECT_GE(std::abs(first - theirs), 65536);
  EXPECT_GE(std::abs(second - theirs), 65536);
}

TEST_F(UserNamespace, InspectSaysWhyThereIsNone) {
  REQUIRE_HOST_ROOT("make a sandbox's root the host's");
  for (const Words& flags : {Words{"--userns", "host"}, Words{"--privileged"}}) {
    const std::string id = start(flags);
    EXPECT_EQ(host_uid_of_init(id), "0 0 0 0");
    EXPECT_FALSE(inspect(id).flag("/user_namespace/enabled"));
    EXPECT_THAT(inspect(id).text("/user_namespace/reason"), HasSubstr(flags[0].substr(2)));
  }
}

}  // namespace
}  // namespace hutch::test
