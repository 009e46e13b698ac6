// Reads profiles, and has the kernel run their filters. seccomp_test.cpp tests the compiler.

#include "runtime/security/seccomp_profile.hpp"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>

#include "runtime/security/capabilities.hpp"
#include "runtime/security/seccomp_filter.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch {
namespace {

using security::capability;

/// The errno with which the real kernel answers a call under the profile.
int errno_under(const spec::SeccompProfile& profile, long call, long first = 0, long second = 0) {
  const security::SeccompFilter filter = security::compile_filter(profile);
  const pid_t child = check(::fork(), "fork");
  if (child == 0) {
    ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    security::load_filter(filter);
    // Before _exit, AddressSanitizer makes calls of its own.
    ::syscall(SYS_exit_group, ::syscall(call, first, second, 0, 0, 0) < 0 ? errno : 0);
  }
  int status = 0;
  check(::waitpid(child, &status, 0), "wait for the child");
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST(Seccomp, TheDefaultProfileLooksAtArguments) {
  const auto profile = security::default_seccomp_profile(security::default_capabilities());
  constexpr long upper_half = 1L << 32;
  EXPECT_EQ(errno_under(profile, SYS_ioctl, -1, TIOCSTI), EPERM);
  EXPECT_EQ(errno_under(profile, SYS_ioctl, -1, TIOCSTI | upper_half), EPERM);
  EXPECT_EQ(errno_under(profile, SYS_ioctl, -1, TIOCGWINSZ), EBADF);
  EXPECT_EQ(errno_under(profile, SYS_unshare, CLONE_NEWUSER), EPERM);
  EXPECT_EQ(errno_under(profile, SYS_unshare, CLONE_FILES), 0);
  EXPECT_EQ(errno_under(profile, SYS_socket, AF_VSOCK | upper_half, SOCK_STREAM), EAFNOSUPPORT);
  EXPECT_EQ(errno_under(profile, SYS_socket, AF_UNIX, SOCK_STREAM), 0);
  EXPECT_EQ(errno_under(profile, SYS_clone3), ENOSYS);
}

TEST(Seccomp, ACapabilityOpensItsCalls) {
  EXPECT_EQ(errno_under(security::default_seccomp_profile(0), SYS_setns, -1), EPERM);
  EXPECT_EQ(
      errno_under(security::default_seccomp_profile(capability(CAP_SYS_ADMIN)), SYS_setns, -1),
      EBADF);
}

TEST(Seccomp, EachCallGetsItsOwnVerdictInALongFilter) {
  // Neighbours differ, so no two ranges merge, and the search needs its long jumps.
  spec::SeccompProfile profile = security::default_seccomp_profile(0);
  std::vector<spec::SeccompRule> rules = {{{"exit_group"}, SECCOMP_RET_ALLOW}};
  std::map<std::string, int> verdicts;
  for (const spec::SeccompRule& rule : profile.rules) {
    for (const std::string& call : rule.calls) {
      const int error_number = 1 + static_cast<int>(rules.size() % 200);
      verdicts.emplace(call, error_number);
      rules.push_back({{call}, SECCOMP_RET_ERRNO | error_number});
    }
  }
  profile.rules = rules;
  EXPECT_GT(security::compile_filter(profile).size(), 2U * UINT8_MAX);
  for (const auto& [name, number] : std::map<std::string, long>{{"read", SYS_read},
                                                                {"getpid", SYS_getpid},
                                                                {"gettid", SYS_gettid},
                                                                {"getrandom", SYS_getrandom},
                                                                {"openat2", SYS_openat2}}) {
    EXPECT_EQ(errno_under(profile, number, -1), verdicts[name]) << name;
  }
}

TEST(Seccomp, DockersFormatKeepsTheRulesThatApply) {
  constexpr std::string_view json = R"({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
    {"names": ["getpid"], "action": "SCMP_ACT_ERRNO", "errnoRet": 7, "args": null,
     "excludes": {"caps": ["CAP_CHOWN"]}},
    {"name": "getppid", "action": "SCMP_ACT_ERRNO", "includes": {"minKernel": "99.0"}},
    {"names": ["close"], "action": "SCMP_ACT_ERRNO",
     "args": [{"index": 0, "value": 900, "op": "SCMP_CMP_GE"}]}]})";
  const auto profile = security::parse_seccomp_profile(json, 0);
  EXPECT_EQ(errno_under(profile, SYS_getpid), 7);
  EXPECT_EQ(errno_under(profile, SYS_getppid), 0);
  EXPECT_EQ(errno_under(profile, SYS_close, 900), EPERM);
  EXPECT_EQ(errno_under(profile, SYS_close, 899), EBADF);
  EXPECT_EQ(errno_under(security::parse_seccomp_profile(json, capability(CAP_CHOWN)), SYS_getpid),
            0);
}

TEST(Seccomp, InDockersFormatTwoTestsOfOneArgumentAreAlternatives) {
  constexpr std::string_view json = R"({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
    {"names": ["close"], "action": "SCMP_ACT_ERRNO",
     "args": [{"index": 0, "value": 900, "op": "SCMP_CMP_EQ"},
              {"index": 0, "value": 902, "op": "SCMP_CMP_EQ"}]}]})";
  const auto profile = security::parse_seccomp_profile(json, 0);
  EXPECT_EQ(errno_under(profile, SYS_close, 900), EPERM);
  EXPECT_EQ(errno_under(profile, SYS_close, 901), EBADF);
  EXPECT_EQ(errno_under(profile, SYS_close, 902), EPERM);
}

TEST(Seccomp, ARangeThatIsAllowedStaysARange) {
  constexpr std::string_view json = R"({"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [
    {"names": ["exit_group"], "action": "SCMP_ACT_ALLOW"},
    {"names": ["close"], "action": "SCMP_ACT_ALLOW",
     "args": [{"index": 0, "value": 900, "op": "SCMP_CMP_GE"},
              {"index": 0, "value": 902, "op": "SCMP_CMP_LE"}]}]})";
  const auto profile = security::parse_seccomp_profile(json, 0);
  EXPECT_EQ(errno_under(profile, SYS_close, 899), EPERM);
  EXPECT_EQ(errno_under(profile, SYS_close, 901), EBADF);
  EXPECT_EQ(errno_under(profile, SYS_close, 903), EPERM);
}

TEST(Seccomp, NoKeyIsPassedOver) {
  const auto check_rule = [](const std::string& rest) {
    security::check_seccomp_profile(
        R"({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["mkdir"],
            "action": "SCMP_ACT_ERRNO", )" +
            rest + "}]}",
        0);
  };
  check_rule(R"("comment": "", "errno": "EPERM", "args": null, "includes": {}, "excludes": null)");
  EXPECT_REFUSED(check_rule(R"("arg": [])"), "syscalls[0] has the unknown key 'arg'");
  EXPECT_REFUSED(check_rule(R"("args": [{"index": 0, "op": "SCMP_CMP_EQ", "val": 1}])"),
                 "syscalls[0].args[0] has the unknown key 'val'");
  EXPECT_REFUSED(check_rule(R"("includes": {"arches": ["s390"], "cap": []})"),
                 "syscalls[0].includes has the unknown key 'cap'");
  EXPECT_REFUSED(check_rule(R"("excludes": {"caps": ["CAP_SYSADMIN"]})"), "CAP_SYSADMIN");
  EXPECT_REFUSED(check_rule(R"("excludes": {"caps": ["SYS_ADMIN"]})"), "as 'CAP_SYS_ADMIN'");
  EXPECT_REFUSED(check_rule(R"("names": ["rmdir"])"), "'names' is repeated");
  EXPECT_REFUSED(check_rule(R"("args": {})"), "syscalls[0].args must be a list");
  EXPECT_REFUSED(check_rule(R"("errno": "ENOPE")"), "ENOPE");
  EXPECT_REFUSED(check_rule(R"("errnoRet": "13")"), "'errnoRet' has the wrong type");
}

TEST(Seccomp, FlagsAndNamedErrorsCount) {
  const auto profile = security::parse_seccomp_profile(
      R"({"defaultAction": "SCMP_ACT_ALLOW", "flags": ["SECCOMP_FILTER_FLAG_LOG"],
          "syscalls": [{"names": ["getpid"], "action": "SCMP_ACT_ERRNO", "errno": "ENOSYS"}]})",
      0);
  EXPECT_EQ(profile.flags, SECCOMP_FILTER_FLAG_LOG);
  EXPECT_EQ(errno_under(profile, SYS_getpid), ENOSYS);
}

TEST(Seccomp, WhatCannotBeEnforcedIsRefused) {
  EXPECT_REFUSED(security::parse_seccomp_profile("{}", 0), "not a seccomp profile");
  EXPECT_REFUSED(security::parse_seccomp_profile(R"({"defaultAction": "SCMP_ACT_NOTIFY"})", 0),
                 "not supported");
  EXPECT_REFUSED(security::compile_filter({SECCOMP_RET_ALLOW, {{{"mkdri"}, SECCOMP_RET_ERRNO}}}),
                 "no known call");
}

}  // namespace
}  // namespace hutch
