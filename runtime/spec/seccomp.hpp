#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hutch::spec {

/// A SECCOMP_RET_ value, with its errno.
using SeccompAction = std::uint32_t;

struct SeccompCondition {
  enum class Operator { not_equal, less, at_most, equal, at_least, greater, masked_equal };

  unsigned argument = 0;
  Operator op = Operator::equal;
  /// For `masked_equal` this is the mask, and `masked_value` is what to compare with.
  std::uint64_t value = 0;
  std::uint64_t masked_value = 0;
};

struct SeccompRule {
  std::vector<std::string> calls;
  SeccompAction action = 0;
  /// All must hold.
  std::vector<SeccompCondition> conditions;
};

struct SeccompProfile {
  SeccompAction default_action = 0;
  /// A call's first rule without conditions is its last: it decides what those before it leave.
  std::vector<SeccompRule> rules;
  /// Which of the host's other ways to make a call follow the rules, as in "x86". The rest get
  /// ENOSYS.
  std::vector<std::string> further_architectures;
  /// Calls that are newer than any in the rules get ENOSYS, so that programs fall back.
  bool hides_newer_calls = false;
  /// SECCOMP_FILTER_FLAG_ bits.
  unsigned flags = 0;
};

}  // namespace hutch::spec
