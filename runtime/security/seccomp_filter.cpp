#include "runtime/security/seccomp_filter.hpp"

#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "base/error.hpp"

// The time that the kernel takes to load a filter grows with its length, and libseccomp spends an
// instruction on each call, after milliseconds of compiling. So it only tells us the numbers of
// calls, and the filter is a binary search over ranges of them.
namespace hutch::security {
namespace {

using spec::SeccompAction;
using spec::SeccompCondition;
using spec::SeccompRule;
using Operator = SeccompCondition::Operator;

/// An architecture, as one of libseccomp's SCMP_ARCH_ tokens.
using Architecture = std::uint32_t;

struct Verdict {
  /// The code of the rules that depend on arguments, which come before `action`.
  SeccompFilter exceptions;
  std::optional<SeccompAction> action;
};

/// The keys are the numbers of calls.
using Verdicts = std::map<std::uint32_t, Verdict>;

/// The calls from `first` up to the next range.
struct Range {
  std::uint32_t first = 0;
  SeccompFilter code;

  [[nodiscard]] bool only_returns() const { return code.size() == 1; }
};

/// From here on, numbers belong to x32 or to nothing.
constexpr std::uint32_t first_foreign_call = 0x40000000;
constexpr SeccompAction unknown_call_action = SCMP_ACT_ERRNO(ENOSYS);

static_assert(std::endian::native == std::endian::little);
constexpr unsigned argument_count = 6;
/// With this limit, a jump past all of a rule's conditions fits in a byte.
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

/// Puts a test before `code`, which is skipped unless it holds. Jumps go forward only, so code is
/// built from its end, when their lengths are known.
void prepend(SeccompFilter& code, const SeccompCondition& condition, bool wide) {
  const auto [test, negated] = test_for(condition.op);
  const bool masked = condition.op == Operator::masked_equal;
  const std::uint64_t value = masked ? condition.masked_value & condition.value : condition.value;
  // A jump's target is given as the number of instructions from there to the end.
  const std::size_t if_true = negated ? 0 : code.size();
  const std::size_t if_false = negated ? code.size() : 0;

  const auto jump = [&](std::uint16_t kind, unsigned shift, std::size_t yes, std::size_t no) {
    code.insert(code.begin(), BPF_JUMP(BPF_JMP | kind, static_cast<std::uint32_t>(value >> shift),
                                       static_cast<std::uint8_t>(code.size() - yes),
                                       static_cast<std::uint8_t>(code.size() - no)));
  };
  const auto load = [&](unsigned shift) {
    if (const auto mask = static_cast<std::uint32_t>(condition.value >> shift);
        masked && mask != UINT32_MAX) {
      code.insert(code.begin(), BPF_STMT(BPF_ALU | BPF_AND, mask));
    }
    const std::size_t offset =
        offsetof(seccomp_data, args) + condition.argument * sizeof(std::uint64_t) + shift / 8;
    code.insert(code.begin(),
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<std::uint32_t>(offset)));
  };
  jump(test, 0, if_true, if_false);
  load(0);
  // The upper half decides, unless it is equal or the mask leaves it out.
  if (wide && (!masked || condition.value > UINT32_MAX)) {
    jump(BPF_JEQ, 32, code.size(), if_false);
    if (test != BPF_JEQ) {
      jump(BPF_JGT, 32, if_true, code.size());
    }
    load(32);
  }
}

/// Returns code that returns `action` if every condition holds, and otherwise falls through. Unless
/// arguments are `wide`, only their lower 32 bits count.
SeccompFilter compile_conditions(std::span<const SeccompCondition> conditions, SeccompAction action,
                                 bool wide) {
  SeccompFilter code = {BPF_STMT(BPF_RET, action)};
  for (const SeccompCondition& condition : conditions) {
    if (condition.argument >= argument_count || conditions.size() > most_conditions) {
      fail(ErrorCode::invalid_argument,
           "a seccomp rule can have {} conditions, on the arguments 0 to {}", most_conditions,
           argument_count - 1);
    }
    prepend(code, condition, wide);
  }
  return code;
}

bool allows(SeccompAction action) {
  return action == SCMP_ACT_ALLOW || action == SCMP_ACT_LOG;
}

/// libseccomp hides the number of a call that x86 can also make through socketcall or ipc.
std::map<std::string, int> hidden_x86_numbers() {
  constexpr int recvmmsg = 337;
  constexpr int msgctl = 402;
  std::map<std::string, int> numbers;
  for (int number = recvmmsg; number <= msgctl; ++number) {
    const std::unique_ptr<char, void (*)(void*)> name(
        ::seccomp_syscall_resolve_num_arch(SCMP_ARCH_X86, number), ::free);
    if (name) {
      numbers[name.get()] = number;
    }
  }
  return numbers;
}

/// Numbers a call that libseccomp does not know, and that would be allowed if it were passed over.
/// Recent calls have one number on every architecture.
std::uint32_t number_of_denied_call(const std::string& name, Architecture architecture) {
  constexpr std::uint32_t first_recent = 451;
  constexpr auto recent = std::to_array<std::string_view>(
      {"cachestat", "fchmodat2", "map_shadow_stack", "futex_wake", "futex_wait", "futex_requeue",
       "statmount", "listmount", "lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules",
       "mseal", "setxattrat", "getxattrat", "listxattrat", "removexattrat", "open_tree_attr",
       "file_getattr", "file_setattr"});
  const auto* found = std::ranges::find(recent, name);
  if (found == recent.end()) {
    fail(ErrorCode::invalid_argument, "the seccomp profile denies {}, which is no known call",
         quote(name));
  }
  return (architecture == SCMP_ARCH_X32 ? first_foreign_call : 0) + first_recent +
         static_cast<std::uint32_t>(found - recent.begin());
}

void add_rule(Verdict& verdict, std::span<const SeccompCondition> conditions, SeccompAction action,
              bool wide) {
  if (!verdict.action && conditions.empty()) {
    verdict.action = action;
  } else if (!verdict.action) {
    const SeccompFilter code = compile_conditions(conditions, action, wide);
    verdict.exceptions.insert(verdict.exceptions.end(), code.begin(), code.end());
  }
}

/// Through socketcall or ipc, the first argument names the call, and its own arguments cannot be
/// seen. So a rule with conditions covers all of it if it denies, and none if it allows.
void add_multiplexed(Verdicts& verdicts, const SeccompRule& rule, const std::string& name,
                     int pseudo_number) {
  const int multiplexer = ::seccomp_syscall_resolve_name_rewrite(SCMP_ARCH_X86, name.c_str());
  if (multiplexer >= 0 && (rule.conditions.empty() || !allows(rule.action))) {
    // libseccomp's pseudo numbers count down from -101 for socketcall, and from -201 for ipc.
    const SeccompCondition is_it{0, Operator::masked_equal, 0xffff,
                                 static_cast<std::uint64_t>(-pseudo_number % 100)};
    add_rule(verdicts[multiplexer], {&is_it, 1}, rule.action, false);
  }
}

Verdicts verdicts_of(const spec::SeccompProfile& profile, Architecture architecture) {
  Verdicts verdicts;
  const bool wide = architecture == SCMP_ARCH_NATIVE;
  const bool multiplexes = architecture == SCMP_ARCH_X86;
  const auto hidden = multiplexes ? hidden_x86_numbers() : std::map<std::string, int>();
  for (const SeccompRule& rule : profile.rules) {
    for (const std::string& name : rule.calls) {
      const int number = ::seccomp_syscall_resolve_name_arch(architecture, name.c_str());
      if (number >= 0) {
        add_rule(verdicts[number], rule.conditions, rule.action, wide);
      } else if (number == __NR_SCMP_ERROR) {
        if (allows(profile.default_action) && rule.action != SCMP_ACT_ALLOW) {
          add_rule(verdicts[number_of_denied_call(name, architecture)], rule.conditions,
                   rule.action, wide);
        }
      } else if (multiplexes) {
        if (const auto direct = hidden.find(name); direct != hidden.end()) {
          add_rule(verdicts[direct->second], rule.conditions, rule.action, wide);
        }
        add_multiplexed(verdicts, rule, name, number);
      }
    }
  }
  return verdicts;
}

SeccompFilter compile_verdict(const Verdict& verdict, SeccompAction default_action) {
  const SeccompAction otherwise = verdict.action.value_or(default_action);
  const auto returns_another = [&](const sock_filter& one) {
    return one.code == BPF_RET && one.k != otherwise;
  };
  SeccompFilter code = std::ranges::any_of(verdict.exceptions, returns_another) ? verdict.exceptions
                                                                                : SeccompFilter();
  code.push_back(BPF_STMT(BPF_RET, otherwise));
  return code;
}

void append_range(std::vector<Range>& ranges, Range range) {
  if (!ranges.empty() && ranges.back().first == range.first) {
    ranges.pop_back();
  }
  if (ranges.empty() || !ranges.back().only_returns() || !range.only_returns() ||
      ranges.back().code[0].k != range.code[0].k) {
    ranges.push_back(std::move(range));
  }
}

/// Continues `ranges` with an architecture whose numbers begin at `first`.
void append_ranges(std::vector<Range>& ranges, const spec::SeccompProfile& profile,
                   Architecture architecture, std::uint32_t first) {
  const SeccompFilter unlisted = {BPF_STMT(BPF_RET, profile.default_action)};
  append_range(ranges, {first, unlisted});
  const Verdicts verdicts = verdicts_of(profile, architecture);
  for (const auto& [call, verdict] : verdicts) {
    append_range(ranges, {call, compile_verdict(verdict, profile.default_action)});
    append_range(ranges, {call + 1, unlisted});
  }
  if (profile.hides_newer_calls && !verdicts.empty()) {
    append_range(ranges, {verdicts.rbegin()->first + 1, {BPF_STMT(BPF_RET, unknown_call_action)}});
  }
}

/// Appends `code`, to be skipped when the outcome of the test is `skip_if`.
void append_unless(SeccompFilter& program, std::uint16_t test, std::uint32_t value, bool skip_if,
                   const SeccompFilter& code) {
  const auto jump = [&](std::uint8_t skip, std::uint8_t enter) {
    program.push_back(
        BPF_JUMP(BPF_JMP | test, value, skip_if ? skip : enter, skip_if ? enter : skip));
  };
  if (code.size() <= UINT8_MAX) {
    jump(static_cast<std::uint8_t>(code.size()), 0);
  } else {
    jump(0, 1);
    program.push_back(BPF_STMT(BPF_JMP | BPF_JA, static_cast<unsigned>(code.size())));
  }
  program.insert(program.end(), code.begin(), code.end());
}

SeccompFilter search(std::span<const Range> ranges) {
  if (ranges.size() == 1) {
    return ranges.front().code;
  }
  const std::size_t half = ranges.size() / 2;
  SeccompFilter code;
  append_unless(code, BPF_JGE, ranges[half].first, true, search(ranges.first(half)));
  const SeccompFilter upper = search(ranges.subspan(half));
  code.insert(code.end(), upper.begin(), upper.end());
  return code;
}

bool includes(const spec::SeccompProfile& profile, const char* architecture) {
  return std::ranges::count(profile.extra_architectures, architecture) > 0;
}

/// x32 shares its entry into the kernel with x86-64, and sets a high bit in its numbers.
SeccompFilter compile_entry(const spec::SeccompProfile& profile, Architecture architecture) {
  std::vector<Range> ranges;
  append_ranges(ranges, profile, architecture, 0);
  if (architecture == SCMP_ARCH_NATIVE && ::seccomp_arch_native() == SCMP_ARCH_X86_64 &&
      includes(profile, "x32")) {
    append_ranges(ranges, profile, SCMP_ARCH_X32, first_foreign_call);
  } else {
    append_range(ranges, {first_foreign_call, {BPF_STMT(BPF_RET, unknown_call_action)}});
  }
  SeccompFilter code = search(ranges);
  code.insert(code.begin(), BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)));
  return code;
}

}  // namespace

void add_as_runc_does(std::vector<SeccompRule>& rules, SeccompRule rule) {
  const auto shares_its_argument = [&](const SeccompCondition& condition) {
    return std::ranges::count(rule.conditions, condition.argument, &SeccompCondition::argument) > 1;
  };
  if (std::ranges::none_of(rule.conditions, shares_its_argument)) {
    rules.push_back(std::move(rule));
    return;
  }
  for (const SeccompCondition& condition : rule.conditions) {
    rules.push_back({rule.calls, rule.action, {condition}});
  }
}

void rank_as_libseccomp_does(spec::SeccompProfile& profile) {
  std::erase_if(profile.rules, [&](auto& rule) { return rule.action == profile.default_action; });
  // As a signed number, a stricter action is a lower one.
  const auto rank = [](const SeccompRule& rule) {
    return rule.conditions.empty()
               ? INT64_MIN
               : static_cast<std::int32_t>(rule.action & SECCOMP_RET_ACTION_FULL);
  };
  std::ranges::stable_sort(profile.rules, {}, rank);
}

SeccompFilter compile_filter(const spec::SeccompProfile& profile) {
  SeccompFilter code = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch))};
  const Architecture native = ::seccomp_arch_native();
  append_unless(code, BPF_JEQ, native, false, compile_entry(profile, SCMP_ARCH_NATIVE));
  if (const char* name = native == SCMP_ARCH_X86_64 ? "x86" : "arm"; includes(profile, name)) {
    const Architecture compatible = ::seccomp_arch_resolve_name(name);
    append_unless(code, BPF_JEQ, compatible, false, compile_entry(profile, compatible));
  }
  code.push_back(BPF_STMT(BPF_RET, unknown_call_action));
  if (code.size() > BPF_MAXINSNS) {
    fail(ErrorCode::invalid_argument, "the seccomp profile has more rules than the kernel takes");
  }
  return code;
}

std::string libseccomp_version() {
  const scmp_version* version = ::seccomp_version();
  return fmt::format("{}.{}.{}", version->major, version->minor, version->micro);
}

Fd load_filter(const SeccompFilter& filter, unsigned flags) {
  const sock_fprog program{static_cast<unsigned short>(filter.size()),
                           const_cast<sock_filter*>(filter.data())};
  const long result = check(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program),
                            "load the seccomp filter");
  return (flags & SECCOMP_FILTER_FLAG_NEW_LISTENER) != 0 ? Fd(result) : Fd();
}

}  // namespace hutch::security
