#pragma once

#include <linux/seccomp.h>

#include <array>
#include <string_view>
#include <utility>

#include "runtime/spec/spec.hpp"

namespace hutch::security {

#if defined(__x86_64__)
inline constexpr bool host_is_x86 = true;
#else
inline constexpr bool host_is_x86 = false;
#endif

// The names that Docker's profiles and OCI configs have in common.
inline constexpr auto seccomp_actions =
    std::to_array<std::pair<std::string_view, spec::SeccompAction>>({
        {"SCMP_ACT_ALLOW", SECCOMP_RET_ALLOW},
        {"SCMP_ACT_ERRNO", SECCOMP_RET_ERRNO},
        {"SCMP_ACT_KILL", SECCOMP_RET_KILL_THREAD},
        {"SCMP_ACT_KILL_PROCESS", SECCOMP_RET_KILL_PROCESS},
        {"SCMP_ACT_KILL_THREAD", SECCOMP_RET_KILL_THREAD},
        {"SCMP_ACT_LOG", SECCOMP_RET_LOG},
        {"SCMP_ACT_NOTIFY", SECCOMP_RET_USER_NOTIF},
        {"SCMP_ACT_TRACE", SECCOMP_RET_TRACE},
        {"SCMP_ACT_TRAP", SECCOMP_RET_TRAP},
    });

inline constexpr auto seccomp_operators =
    std::to_array<std::pair<std::string_view, spec::SeccompCondition::Operator>>({
        {"SCMP_CMP_EQ", spec::SeccompCondition::Operator::equal},
        {"SCMP_CMP_GE", spec::SeccompCondition::Operator::at_least},
        {"SCMP_CMP_GT", spec::SeccompCondition::Operator::greater},
        {"SCMP_CMP_LE", spec::SeccompCondition::Operator::at_most},
        {"SCMP_CMP_LT", spec::SeccompCondition::Operator::less},
        {"SCMP_CMP_MASKED_EQ", spec::SeccompCondition::Operator::masked_equal},
        {"SCMP_CMP_NE", spec::SeccompCondition::Operator::not_equal},
    });

/// Every process is new and has one thread, so TSYNC has nothing to do.
inline constexpr auto seccomp_flags = std::to_array<std::pair<std::string_view, unsigned>>({
    {"SECCOMP_FILTER_FLAG_LOG", SECCOMP_FILTER_FLAG_LOG},
    {"SECCOMP_FILTER_FLAG_SPEC_ALLOW", SECCOMP_FILTER_FLAG_SPEC_ALLOW},
    {"SECCOMP_FILTER_FLAG_TSYNC", 0},
    {"SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV", SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV},
});

/// An allow-list. A call that needs a capability which the container lacks gets EPERM. Any other
/// call that is not listed gets ENOSYS, so that programs fall back as on an older kernel.
spec::SeccompProfile default_seccomp_profile(spec::Capabilities capabilities);

/// The default profile, plus what Chromium needs for its own sandbox: user, pid and network
/// namespaces, and `chroot`.
spec::SeccompProfile browser_seccomp_profile(spec::Capabilities capabilities);

/// Makes a profile decide the calls of 32-bit x86 programs as it does their 64-bit counterparts.
void extend_to_32_bit_calls(spec::SeccompProfile& profile);

/// Denies `call` with EPERM if the argument with the index `pid_argument` is 1.
void deny_for_pid_one(spec::SeccompProfile& profile, const char* call, unsigned pid_argument);

/// Whether a profile with this default action denies a call that it does not list. Then calls that
/// are newer than the profile should get ENOSYS.
constexpr bool denies_unlisted_calls(spec::SeccompAction default_action) {
  const spec::SeccompAction kind = default_action & SECCOMP_RET_ACTION_FULL;
  return kind != SECCOMP_RET_ALLOW && kind != SECCOMP_RET_LOG && kind != SECCOMP_RET_TRACE;
}

/// Reads a profile in Docker's JSON format, and keeps the rules that apply to this host and to a
/// container with these capabilities.
spec::SeccompProfile parse_seccomp_profile(std::string_view json, spec::Capabilities capabilities);
/// Checks a profile that a user has just given. It also refuses what parsing would ignore, such as
/// a misspelt or repeated key.
void check_seccomp_profile(std::string_view json, spec::Capabilities capabilities);

}  // namespace hutch::security
