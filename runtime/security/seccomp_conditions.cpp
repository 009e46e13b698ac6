#include "runtime/security/seccomp_conditions.hpp"

#include <linux/seccomp.h>

#include <bit>
#include <cstddef>

#include "base/error.hpp"

// Jumps go forward only, so code is built from its end, when their lengths are known.
namespace hutch::security {
namespace {

using Operator = spec::SeccompCondition::Operator;

static_assert(std::endian::native == std::endian::little);
constexpr unsigned argument_count = 6;
/// So that a jump past all of them fits in a byte.
constexpr std::size_t most_conditions = 32;

/// BPF has "equal", "greater" and "at least". The others are their opposites.
std::pair<std::uint16_t, bool> test_for(Operator op) {
  switch (op) {
    case Operator::greater:
    case Operator::at_most:
      return {BPF_JGT, op == Operator::at_most};
    case Operator::at_least:
    case Operator::less:
      return {BPF_JGE, op == Operator::less};
    default:
      return {BPF_JEQ, op == Operator::not_equal};
  }
}

/// Puts a test before `code`, which is skipped unless it holds.
void prepend(SeccompFilter& code, const spec::SeccompCondition& condition, bool wide) {
  const auto [test, negated] = test_for(condition.op);
  const bool masked = condition.op == Operator::masked_equal;
  const std::uint64_t value = masked ? condition.masked_value & condition.value : condition.value;
  // Each place is known by how many instructions are left from there.
  const std::size_t if_true = negated ? 0 : code.size();
  const std::size_t if_false = negated ? code.size() : 0;

  const auto jump = [&](std::uint16_t kind, unsigned shift, std::size_t yes, std::size_t no) {
    code.insert(code.begin(), BPF_JUMP(BPF_JMP | kind, static_cast<std::uint32_t>(value >> shift),
                                       static_cast<std::uint8_t>(code.size() - yes),
                                       static_cast<std::uint8_t>(code.size() - no)));
  };
  const auto load = [&](unsigned shift) {
    if (masked) {
      code.insert(code.begin(), BPF_STMT(BPF_ALU | BPF_AND,
                                         static_cast<std::uint32_t>(condition.value >> shift)));
    }
    const std::size_t offset =
        offsetof(seccomp_data, args) + condition.argument * sizeof(std::uint64_t) + shift / 8;
    code.insert(code.begin(),
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<std::uint32_t>(offset)));
  };
  jump(test, 0, if_true, if_false);
  load(0);
  // The upper half decides, unless it is equal.
  if (wide) {
    jump(BPF_JEQ, 32, code.size(), if_false);
    if (test != BPF_JEQ) {
      jump(BPF_JGT, 32, if_true, code.size());
    }
    load(32);
  }
}

}  // namespace

SeccompFilter compile_conditions(std::span<const spec::SeccompCondition> conditions,
                                 spec::SeccompAction action, bool wide) {
  SeccompFilter code = {BPF_STMT(BPF_RET, action)};
  for (const spec::SeccompCondition& condition : conditions) {
    if (condition.argument >= argument_count || conditions.size() > most_conditions) {
      fail(ErrorCode::invalid_argument,
           "a seccomp rule can have {} conditions, on the arguments 0 to {}", most_conditions,
           argument_count - 1);
    }
    prepend(code, condition, wide);
  }
  return code;
}

}  // namespace hutch::security
