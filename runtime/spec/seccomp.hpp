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
  /// The first rule that matches a call decides it.
  std::vector<SeccompRule> rules;
  /// The architectures that the rules apply to besides the native one, such as "x86". Calls of any
  /// other get ENOSYS.
  std::vector<std::string> extra_architectures;
  /// Calls that are newer than any in the rules get ENOSYS, so that programs fall back.
  bool hides_newer_calls = false;
  /// SECCOMP_FILTER_FLAG_ bits.
  unsigned flags = 0;
};

}  // namespace hutch::spec
