#pragma once

#include <linux/seccomp.h>

#include <array>
#include <string_view>
#include <utility>

#include "runtime/spec/seccomp.hpp"

// The words that Docker's profiles and OCI configs have in common.
namespace hutch::security {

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

}  // namespace hutch::security
