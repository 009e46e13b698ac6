#include "runtime/security/seccomp_filter.hpp"

#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/text.hpp"

// The time that the kernel takes to load a filter grows with its length, and libseccomp spends an
// instruction on each call. So the filter is a binary search over ranges of call numbers, and
// libseccomp compiles the leaves that test arguments.
namespace hutch::security {
namespace {

using spec::SeccompAction;
using spec::SeccompCondition;
using spec::SeccompRule;

struct Verdict {
  /// Rules with conditions, which come before `action`.
  std::vector<const SeccompRule*> exceptions;
  std::optional<SeccompAction> action;
};

/// The calls from `first` up to the next range.
struct Range {
  std::uint32_t first = 0;
  SeccompFilter code;
};

/// From here on, numbers belong to x32 or to nothing.
constexpr std::uint32_t first_foreign_call = 0x40000000;
constexpr SeccompAction not_implemented = SCMP_ACT_ERRNO(ENOSYS);

void check_libseccomp(int result, std::string_view operation) {
  if (result < 0) {
    throw system_error(-result, operation);
  }
}

scmp_compare comparison(SeccompCondition::Operator op) {
  using Operator = SeccompCondition::Operator;
  switch (op) {
    case Operator::not_equal:
      return SCMP_CMP_NE;
    case Operator::less:
      return SCMP_CMP_LT;
    case Operator::at_most:
      return SCMP_CMP_LE;
    case Operator::at_least:
      return SCMP_CMP_GE;
    case Operator::greater:
      return SCMP_CMP_GT;
    case Operator::masked_equal:
      return SCMP_CMP_MASKED_EQ;
    case Operator::equal:
      break;
  }
  return SCMP_CMP_EQ;
}

SeccompFilter compile_verdict(int call, const Verdict& verdict, SeccompAction default_action) {
  const SeccompAction otherwise = verdict.action.value_or(default_action);
  if (verdict.exceptions.empty()) {
    return {BPF_STMT(BPF_RET, otherwise)};
  }
  const std::unique_ptr<void, void (*)(scmp_filter_ctx)> context(::seccomp_init(otherwise),
                                                                 ::seccomp_release);
  if (!context) {
    fail(ErrorCode::unsupported, "this kernel lacks an action that the seccomp profile uses");
  }
  for (const SeccompRule* rule : verdict.exceptions) {
    std::vector<scmp_arg_cmp> tests;
    for (const SeccompCondition& test : rule->conditions) {
      tests.push_back({test.argument, comparison(test.op), test.value, test.masked_value});
    }
    if (rule->action != otherwise) {
      check_libseccomp(::seccomp_rule_add_array(context.get(), rule->action, call,
                                                static_cast<unsigned>(tests.size()), tests.data()),
                       fmt::format("add the seccomp rule for {}", quote(join(rule->calls, ", "))));
    }
  }
  const Fd file = make_memory_file("seccomp", "");
  check_libseccomp(::seccomp_export_bpf(context.get(), file.get()), "compile a seccomp filter");
  SeccompFilter code(status_of(file).st_size / sizeof(sock_filter));
  check(::pread(file.get(), code.data(), code.size() * sizeof(sock_filter), 0),
        "read a seccomp filter");
  return code;
}

/// Nothing if this architecture has no such call.
std::optional<int> number_of(const std::string& name, SeccompAction action,
                             SeccompAction default_action) {
  const int number = ::seccomp_syscall_resolve_name(name.c_str());
  const bool lets_through = default_action == SCMP_ACT_ALLOW || default_action == SCMP_ACT_LOG;
  if (number == __NR_SCMP_ERROR && lets_through && action != SCMP_ACT_ALLOW) {
    fail(ErrorCode::invalid_argument, "the seccomp profile denies {}, which is no known call",
         quote(name));
  }
  return number >= 0 ? std::optional(number) : std::nullopt;
}

std::map<std::uint32_t, Verdict> verdicts_of(const spec::SeccompProfile& profile) {
  std::map<std::uint32_t, Verdict> verdicts = {{first_foreign_call, {.action = not_implemented}}};
  for (const SeccompRule& rule : profile.rules) {
    for (const std::string& name : rule.calls) {
      const auto call = number_of(name, rule.action, profile.default_action);
      if (!call || verdicts[*call].action) {
        continue;
      }
      if (rule.conditions.empty()) {
        verdicts[*call].action = rule.action;
      } else {
        verdicts[*call].exceptions.push_back(&rule);
      }
    }
  }
  return verdicts;
}

std::vector<Range> ranges_of(const spec::SeccompProfile& profile) {
  std::vector<Range> ranges;
  const auto continue_with = [&](std::uint32_t call, const Verdict& verdict) {
    SeccompFilter code = compile_verdict(static_cast<int>(call), verdict, profile.default_action);
    const bool same_as_before = !ranges.empty() && ranges.back().code.size() == 1 &&
                                code.size() == 1 && ranges.back().code[0].k == code[0].k;
    if (!same_as_before) {
      ranges.push_back({call, std::move(code)});
    }
  };
  std::uint32_t next = 0;
  for (const auto& [call, verdict] : verdicts_of(profile)) {
    if (call != next) {
      continue_with(next, {});
    }
    continue_with(call, verdict);
    next = call + 1;
  }
  return ranges;
}

SeccompFilter search(std::span<const Range> ranges) {
  if (ranges.size() == 1) {
    return ranges.front().code;
  }
  const std::size_t half = ranges.size() / 2;
  const SeccompFilter lower = search(ranges.first(half));
  const SeccompFilter upper = search(ranges.subspan(half));
  const std::uint32_t pivot = ranges[half].first;

  SeccompFilter code;
  if (lower.size() <= UINT8_MAX) {
    code = {BPF_JUMP(BPF_JMP | BPF_JGE, pivot, static_cast<std::uint8_t>(lower.size()), 0)};
  } else {
    code = {BPF_JUMP(BPF_JMP | BPF_JGE, pivot, 0, 1),
            BPF_STMT(BPF_JMP | BPF_JA, static_cast<unsigned>(lower.size()))};
  }
  code.insert(code.end(), lower.begin(), lower.end());
  code.insert(code.end(), upper.begin(), upper.end());
  return code;
}

}  // namespace

SeccompFilter compile_filter(const spec::SeccompProfile& profile) {
  SeccompFilter code = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                        BPF_JUMP(BPF_JMP | BPF_JEQ, ::seccomp_arch_native(), 1, 0),
                        BPF_STMT(BPF_RET, not_implemented),
                        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  const SeccompFilter by_number = search(ranges_of(profile));
  code.insert(code.end(), by_number.begin(), by_number.end());
  if (code.size() > BPF_MAXINSNS) {
    fail(ErrorCode::invalid_argument, "the seccomp profile has more rules than the kernel takes");
  }
  return code;
}

void load_filter(const SeccompFilter& filter) {
  const sock_fprog program{static_cast<unsigned short>(filter.size()),
                           const_cast<sock_filter*>(filter.data())};
  check(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program), "load the seccomp filter");
}

}  // namespace hutch::security
